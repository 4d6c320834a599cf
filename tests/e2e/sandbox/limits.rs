//! The sandbox, with plugins from `.wasm` paths.

use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

use super::unruly;
use crate::support::{Database, Outcome, Workspace, fixture, plugin, signal};

fn preview(act: &str, settings: &str) -> Outcome {
    let work = Workspace::new();
    work.preview(&format!("{}[settings]\n{settings}", unruly(&work, act)))
}

#[test]
fn map_selects_renames_and_adds_columns() {
    let job = format!(
        "[reader]\nplugin = 'orc'\npath = {:?}
         [[transformer]]\nplugin = 'map'\nrename = {{ C_STR = 'text' }}\nselect = ['text', 'id']
         [[transformer]]\nplugin = 'map'\nconstants = {{ source = 'hive' }}",
        fixture("h23_orc_zlib/table")
    );
    let shown = Workspace::new().preview(&job).succeeds().stdout;
    assert_eq!(shown.lines().next(), Some(r#"{"text":"plain","id":1,"source":"hive"}"#));

    let only_constants = job.replace("select = ['text', 'id']", "constants = { one = 1 }\nselect = ['one']");
    assert_eq!(
        Workspace::new().preview(&only_constants).succeeds().rows(),
        vec![json!({"one": 1, "source": "hive"}); 7]
    );
}

#[test]
fn dropped_and_added_rows_are_in_the_books() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    let outcome = work.run(&(unruly(&work, "drop and double") + &db.writer(""))).succeeds();
    assert_eq!(outcome.counts(["rows_read", "rows_added", "rows_filtered", "rows_written"]), [6, 2, 2, 6]);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "2", "4", "5", "5"]);
}

#[test]
fn a_row_keeps_its_origin_through_the_transformers() {
    let work = Workspace::new();
    let second = format!("[[transformer]]\nplugin = {:?}\nact = 'reject the second'", plugin("unruly"));
    let outcome = work.preview(&(unruly(&work, "drop and double") + &second));
    assert_eq!(outcome.fails(&["rows/part, row 3, column id: not wanted"]).rows(), [json!({"id": 1})]);
}

#[test]
fn a_readers_reject_is_named() {
    let work = Workspace::new();
    let reader = work.rows(&["id int"], [json!([1]), json!("oops"), json!([3])]);
    work.preview(&reader).fails(&["rows/part, row 2, value ", "oops", "not a JSON array"]);
}

#[test]
fn wrong_answers_are_caught() {
    for (act, how) in [
        ("lose a row", "returned 5 rows and accounts for 6"),
        ("reorder", "origin 4 is out of place"),
        ("reject a stranger", "reject of row 6 is out of place"),
        ("drop a column", "too few columns"),
        ("garble text", "column id: text is not UTF-8"),
        ("change a type", "column id: these buffers do not hold int"),
    ] {
        preview(act, "").fails(&["unruly.wasm gave a wrong answer", how]);
    }
}

#[test]
fn columns_must_stay_as_planned() {
    let work = Workspace::new();
    work.write("rows/second", "[9]\n");
    work.preview(&unruly(&work, "change its columns"))
        .fails(&["rows/second: plugin ", "unruly.wasm gave other columns"]);
}

#[test]
fn a_crash_names_the_plugin_the_file_and_the_cause() {
    preview("panic", "").fails(&["rows/part: plugin ", "unruly.wasm panicked: out of \\u{1b}[31mcheese"]);
    preview("overflow the stack", "").fails(&["rows/part: plugin ", "unruly.wasm crashed"]);
}

#[test]
fn time_memory_and_logging_are_limited() {
    preview("spin", "plugin_timeout = '1s'").fails(&["unruly.wasm was stopped", "settings.plugin_timeout"]);
    preview("hoard", "memory = '32MiB'").fails(&["unruly.wasm was stopped at its memory limit of 32 MiB"]);
    preview("hoard", "memory = '32MiB'\nplugin_memory = '48MiB'").fails(&["limit of 48 MiB", "settings.plugin_memory"]);
    preview("flood the log", "").fails(&["unruly.wasm was stopped after logging 16 MiB", "settings.plugin_log"]);
    preview("chatter", "plugin_log = '1KiB'").fails(&["unruly.wasm was stopped after logging 1 KiB"]);
    preview("swell", "plugin_output = '1MiB'").fails(&["unruly.wasm returned over 1 MiB", "settings.plugin_output"]);
    let chatter = preview("chatter", "").exits(0, &["line 999\n", "the rest are not shown"]);
    assert_eq!(chatter.stderr.lines().count(), 1001);
}

#[test]
fn a_plugin_that_fails_late_leaves_nothing_that_a_rerun_doubles() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    let reader = work.rows(&["id int"], (0..15_000).map(|id| json!([id])));
    let job = |limit| {
        let settings = format!("[settings]\ntransaction_rows = 100\nplugin_log = '{limit}'");
        format!("{reader}[[transformer]]\nplugin = {:?}\nact = 'chatter'\n", plugin("unruly"))
            + &db.administrators_writer(&settings)
    };
    work.run(&job("700KB")).fails(&["unruly.wasm was stopped after logging"]);
    assert_ne!(db.value("SELECT COUNT(*) FROM t"), "15000");
    work.run(&job("1MB")).succeeds();
    assert_eq!(db.value("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), "15000|15000");
}

#[test]
fn wasi_links_with_nothing_granted() {
    preview("look around", "").exits(0, &["sees [] [] 1000 true"]);
}

#[test]
fn a_file_that_is_no_such_plugin_is_explained() {
    let work = Workspace::new();
    work.write("text.wasm", "hello");
    work.write("core.wasm", b"\0asm\x01\0\0\0");
    work.write("stump.wasm", b"\0asm\x01\0\0\0\x0a\x40\x01");
    work.write("bare.wasm", b"\0asm\x0d\0\x01\0");
    let component = std::fs::read(plugin("lines")).unwrap();
    work.write("cut.wasm", &component[..component.len() / 2]);
    work.copy(plugin("map"), "map.wasm");
    let mut future = component;
    for at in 0..future.len() {
        if future[at..].starts_with(b"@1.0.0") {
            future[at + 1] = b'2';
        }
    }
    work.write("future.wasm", future);
    for (name, cause) in [
        ("absent.wasm", "cannot be read"),
        ("text.wasm", "is not a WASM file"),
        ("core.wasm", "exports no reader, transformer or writer"),
        ("stump.wasm", "is not a valid WASM module"),
        ("cut.wasm", "is not a valid WASM component"),
        ("bare.wasm", "exports no reader, transformer or writer"),
        ("map.wasm", "is a transformer, not a reader"),
        ("future.wasm", "version 2.0.0 of the plugin interface"),
    ] {
        work.preview(&format!("[reader]\nplugin = '{name}'\npath = '.'")).refuses(&["job.toml:2", name, cause]);
    }
}

#[test]
fn time_in_which_the_process_does_not_run_is_not_computing() {
    let work = Workspace::new();
    let job = unruly(&work, "spin") + "[settings]\nplugin_timeout = '5s'";
    let mut child = work.job_command("preview", &job).spawn().unwrap();
    // As on a busy machine, it gets a little of each tenth of a second: under 5 s in all.
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(8) {
        signal(child.id(), "STOP");
        std::thread::sleep(Duration::from_millis(100));
        signal(child.id(), "CONT");
        assert!(child.try_wait().unwrap().is_none(), "{}", work.finish(child).stderr);
    }
    child.kill().unwrap();
    work.finish(child);
}

/// A preview of `job` under `ulimit -v`.
fn preview_within(mebibytes: usize, work: &Workspace, job: &str) -> Outcome {
    let (preview, mut limited) = (work.job_command("preview", job), Command::new("sh"));
    limited.args(["-c", &format!("ulimit -v {}; exec \"$@\"", mebibytes << 10), "sh"]);
    limited.arg(preview.get_program()).args(preview.get_args()).current_dir(work.path(""));
    limited.envs(preview.get_envs().filter_map(|(name, value)| Some((name, value?))));
    work.execute(limited.stdout(Stdio::piped()).stderr(Stdio::piped()))
}

#[test]
fn plugins_run_in_little_address_space() {
    let work = Workspace::new();
    let stage = format!("[[transformer]]\nplugin = {:?}\nact = 'look around'\n", plugin("unruly"));
    let job = unruly(&work, "drop and double") + &stage.repeat(3);
    assert_eq!(preview_within(2048, &work, &job).succeeds().rows().len(), 6);
    let hoarding = |memory| unruly(&work, "hoard") + &format!("[settings]\nmemory = '{memory}'");
    preview_within(2048, &work, &hoarding("200MiB")).fails(&["was stopped at its memory limit of 200 MiB"]);
    preview_within(1024, &work, &hoarding("2GiB")).fails(&["was refused memory by the system", "ulimit -v"]);
}

#[test]
fn under_yarn_the_virtual_size_stays_small() {
    let work = Workspace::new();
    let job = work.rows(&["id int"], (0..100_000).map(|id| json!([id])));
    let mut child =
        work.job_command("preview", &job).env("CONTAINER_ID", "container_1_0001_01_000002").spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmPeak:")?.strip_suffix("kB")).unwrap();
    // One instance alone would otherwise reserve 4 GiB.
    assert!(peak.trim().parse::<u64>().unwrap() < 2 << 20, "{peak} kB");
    work.finish(child).succeeds();
}

#[test]
fn cached_code_is_used_only_if_it_is_whole_and_the_users_own() {
    let work = Workspace::new();
    let job = work.rows(&["id int"], [json!([1])]);
    let compiles = |cache| {
        let mut preview = work.job_command("preview", &job);
        let outcome = work.execute(preview.arg("-v").env("XDG_CACHE_HOME", work.path(cache))).succeeds();
        assert_eq!(outcome.rows().len(), 1);
        outcome.stderr.contains("compiling a plugin")
    };
    let compiles_once = || assert_eq!([compiles("cache"), compiles("cache")], [true, false]);
    compiles_once();

    work.write("other/notes", "");
    work.write("linked/rowferry/.keep", "");
    std::os::unix::fs::symlink(work.path("other"), work.path("linked/rowferry/code")).unwrap();
    assert!(compiles("linked"));
    assert_eq!(work.path("other").read_dir().unwrap().count(), 1);

    let folder = work.path("cache/rowferry/code");
    let entry = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let mut code = std::fs::read(&entry).unwrap();
    let middle = code.len() / 2;
    std::fs::write(&entry, &code[..middle]).unwrap();
    compiles_once();
    code[middle] ^= 1;
    std::fs::write(&entry, code).unwrap();
    compiles_once();

    let unused = File::create(folder.join("unused")).unwrap();
    unused.set_modified(SystemTime::now() - Duration::from_secs(31 * 24 * 3600)).unwrap();
    for path in [&entry, &folder] {
        std::fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    compiles_once();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(folder.read_dir().unwrap().count(), 1);

    work.write("file", "");
    assert!(compiles("file/cache"));
}
