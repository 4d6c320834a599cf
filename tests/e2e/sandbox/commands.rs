//! Finding a plugin by name, and `rowferry plugin`.

use serde_json::json;

use super::unruly;
use crate::support::{Database, Outcome, Workspace, fixture, plugin};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/plugins/rust");

fn command(work: &Workspace, arguments: &[&str]) -> Outcome {
    work.execute(&mut work.command(&[&["plugin"], arguments].concat()))
}

fn domain_job(work: &Workspace, keys: &str) -> String {
    work.rows(&["email string"], [json!(["a@B.org"])]) + "[[transformer]]\nplugin = 'Email-Domain'\n" + keys
}

#[test]
fn a_name_is_sought_beside_the_job_then_on_the_path_then_among_the_installed() {
    let work = Workspace::new();
    let job = domain_job(&work, "column = 'email'");
    let preview = || work.execute(work.job_command("preview", &job).env("ROWFERRY_PLUGIN_PATH", "absent:shared"));
    preview().refuses(&["job.toml:6", "there is no plugin", "shared"]);
    command(&work, &["install", &plugin("email-domain")]).succeeds();
    assert_eq!(preview().succeeds().rows(), [json!({"email": "a@B.org", "domain": "b.org"})]);
    work.copy(plugin("lines"), "shared/email-domain.wasm");
    preview().refuses(&["is a reader, not a transformer"]);
    work.write("plugins/email-domain.wasm", "");
    preview().refuses(&["is not a WASM file"]);

    let listed = command(&work, &["list"]).exits(0, &["\"email-domain\" is not a WASM file"]).stdout;
    let orc = ["orc", "0.1.0", "file-reader", &origin("orc")];
    assert!(listed.lines().any(|line| line.split_whitespace().take(4).eq(orc)), "{listed}");
}

/// The bundled plugins come from files only while `host/bundled` is stale.
fn origin(name: &str) -> String {
    let is_embedded = name != "lines" && std::env::var_os("ROWFERRY_BUNDLED_DIR").is_none();
    if is_embedded { "bundled".to_owned() } else { plugin(name) }
}

fn sha256sum(file: &str) -> String {
    let output = std::process::Command::new("sha256sum").arg(file).output().unwrap().stdout;
    String::from_utf8_lossy(&output[..64]).into_owned()
}

#[test]
fn no_file_takes_the_place_of_a_bundled_plugin() {
    let db = Database::new("CREATE TABLE t (phone TEXT)");
    for file in ["plugins/map", "shared/map", "data/rowferry/plugins/map", "plugins/mysql-writer"] {
        let work = Workspace::new();
        work.copy(plugin("discard"), &format!("{file}.wasm"));
        let job = work.rows(&["phone string"], [json!(["13812345678"])])
            + "[[transformer]]\nplugin = 'Map'\nset = { phone = 'mask(phone, 3, 4)' }\n"
            + &db.writer("pre_sql = 'DELETE FROM t'");
        let outcome = work.execute(work.job_command("run", &job).env("ROWFERRY_PLUGIN_PATH", "shared")).succeeds();
        assert_eq!(db.rows("SELECT * FROM t"), ["138****5678"]);
        assert!(outcome.report["warnings"].to_string().contains(&format!("{file}.wasm is not used")), "{file}");
        for (entry, name) in outcome.report["plugins"].as_array().unwrap().iter().zip(["lines", "map", "mysql"]) {
            assert_eq!([&entry["origin"], &entry["sha256"]], [&json!(origin(name)), &json!(sha256sum(&plugin(name)))]);
        }
    }
}

#[test]
fn a_file_with_a_bundled_name_is_used_by_its_path() {
    let work = Workspace::new();
    work.copy(plugin("email-domain"), "plugins/map.wasm");
    let job = domain_job(&work, "column = 'email'").replace("Email-Domain", "plugins/map.wasm");
    assert_eq!(work.preview(&job).succeeds().rows()[0]["domain"], "b.org");
}

#[test]
fn the_origin_of_an_embedded_plugin_is_bundled() {
    let work = Workspace::new();
    let shown = work.execute(work.command(&["plugin", "inspect", "generate"]).env_remove("ROWFERRY_BUNDLED_DIR"));
    assert!(shown.succeeds().stdout.contains("from     bundled\n"));
}

#[test]
fn inspect_shows_the_hosts_keys_too() {
    for (name, keys) in [
        ("mysql", ["round", "url", "mode", "sha256"]),
        ("text", ["delimiter", "path", "columns", "grants"]),
        ("text-writer", ["delimiter", "path", "mode", "grants"]),
    ] {
        let shown = command(&Workspace::new(), &["inspect", name]).succeeds().stdout;
        assert!(keys.iter().all(|key| shown.contains(&format!("\n| {key} "))), "{shown}");
    }
}

#[test]
fn a_pin_admits_one_file() {
    let work = Workspace::new();
    work.copy(plugin("email-domain"), "plugins/email-domain.wasm");
    let shown = command(&work, &["inspect", "email-domain"]).succeeds().stdout;
    assert!(
        shown.contains("kind     transformer") && shown.contains("| string, required | The column that"),
        "{shown}"
    );
    let hash = shown.lines().find_map(|line| line.strip_prefix("sha256")).unwrap().trim();
    assert_eq!(hash, sha256sum(&plugin("email-domain")));

    let job = domain_job(&work, &format!("sha256 = '{}'\ncolumn = 'email'", hash.to_uppercase()));
    work.preview(&job).succeeds();
    work.preview(&job.replace("column = 'email'", "colunm = 'email'"))
        .refuses(&["job.toml:8", "did you mean \"column\""]);
    work.copy(plugin("unruly"), "plugins/email-domain.wasm");
    work.preview(&job).refuses(&["job.toml:7", "is not the pinned plugin"]);
}

#[test]
fn install_replaces_and_hides_nothing_unasked() {
    let work = Workspace::new();
    work.write("text.wasm", "hello");
    command(&work, &["install", "text.wasm"]).refuses(&["is not a WASM file"]);
    command(&work, &["install", "--force", &plugin("text")]).refuses(&["always means a bundled plugin"]);
    work.write("data/rowferry/plugins/lines.wasm", "older");
    command(&work, &["install", &plugin("lines")]).refuses(&["another lines is installed", "--force"]);
    command(&work, &["install", "--force", &plugin("lines")]).succeeds();
    command(&work, &["install", &plugin("lines")]).succeeds();

    // A plugin's own name must not choose where it is written.
    let mut sly = std::fs::read(plugin("lines")).unwrap();
    for at in 0..sly.len() {
        if sly[at..].starts_with(b"rowferry-plugin-lines") {
            sly[at + 16..at + 19].copy_from_slice(b"../");
        }
    }
    work.write("sly.wasm", sly);
    command(&work, &["install", "sly.wasm"]).refuses(&["a plugin's name must be"]);
}

#[test]
fn new_leaves_an_existing_folder_alone() {
    let work = Workspace::new();
    command(&work, &["new", "mine", "--kind", "writer"]).succeeds();
    work.write("mine/src/lib.rs", "mine");
    command(&work, &["new", "mine"]).refuses(&["cannot make the folder mine"]);
    command(&work, &["new", "../mine"]).refuses(&["a plugin's name must be"]);
    assert_eq!(std::fs::read(work.path("mine/src/lib.rs")).unwrap(), b"mine");
}

#[test]
fn the_bundled_plugins_and_the_examples_conform() {
    let work = Workspace::new();
    let passes = |arguments: &[&str], checks| {
        let report = command(&work, &[&["test"], arguments].concat());
        assert!(report.stdout.lines().all(|line| line.starts_with("ok")), "{arguments:?}: {}", report.stdout);
        assert_eq!(report.succeeds().stdout.lines().count(), checks, "{arguments:?}");
    };
    passes(&["map"], 5);
    passes(&["mysql"], 5);
    let orc = format!("plugin = 'orc'\npath = {:?}", fixture("h23_orc_zlib/table"));
    for (name, reader, checks) in [
        ("orc", orc.clone(), 6),
        (
            "parquet",
            format!("plugin = 'parquet'\nassume_time_zone = 'UTC'\npath = {:?}", fixture("h23_parquet/table")),
            6,
        ),
        ("text", format!("plugin = 'text'\npath = '{EXAMPLES}/email-domain/sample.txt'"), 6),
        ("script", format!("{orc}\n[[transformer]]\nplugin = 'script'\ncode = 'return [row, {{ ...row }}]'"), 5),
        ("map", format!("{orc}\n[[transformer]]\nplugin = 'map'\nfilter = 'id > 1'\nselect = ['c_str']"), 6),
    ] {
        work.write("job.toml", format!("[reader]\n{reader}"));
        passes(&[name, "--job", "job.toml"], checks);
    }
    for (name, checks) in [("email-domain", 5), ("fixed-width", 6), ("http-writer", 2)] {
        passes(&[&plugin(name), "--job", &format!("{EXAMPLES}/{name}/job.toml")], checks);
    }
}

#[test]
fn a_plugin_that_breaks_a_rule_fails_its_test() {
    let work = Workspace::new();
    command(&work, &["test", &plugin("unruly")]).refuses(&["missing field `act`", "--job"]);
    command(&work, &["test", "orc"]).refuses(&["--job"]);
    for (act, rule) in [("lose a row", "takes its rows"), ("drop and double", "gives the same rows from smaller")] {
        work.write("job.toml", unruly(&work, act));
        let report = command(&work, &["test", &plugin("unruly"), "--job", "job.toml"]).fails(&["failed 1 of"]).stdout;
        assert!(report.contains(&format!("FAILED  {rule}")), "{report}");
    }
}

#[test]
fn a_transformer_in_python_runs() {
    let work = Workspace::new();
    let reader =
        work.rows(&["id int", "name string"], [json!([1, "ada lovelace"]), json!([2, null]), json!([3, "éva"])]);
    let job = format!("{reader}[[transformer]]\nplugin = {:?}\ncolumn = 'NAME'", plugin("title-case"));
    let names = Vec::from_iter(work.preview(&job).succeeds().rows().into_iter().map(|row| row["name"].clone()));
    assert_eq!(names, [json!("Ada Lovelace"), json!(null), json!("Éva")]);
    work.preview(&job.replace("NAME", "id")).refuses(&["job.toml:7", "there is no text column"]);
}
