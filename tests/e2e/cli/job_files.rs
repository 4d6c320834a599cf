//! Job files, as people write and miswrite them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::support::{Database, Workspace};

fn one_row(work: &Workspace) -> String {
    work.rows(&["id int"], [json!([1])])
}

#[test]
fn errors_give_the_line_and_the_way_out() {
    let work = Workspace::new();
    let reader = one_row(&work);
    // Nothing is tried on this address: each job is refused first.
    let writer = |more| Database::writer_at("mysql://etl@127.0.0.1:1/crm", more);
    for (rest, line, cause) in [
        ("pth = 'x'\n".to_owned() + &writer(""), 5, "unknown key \"pth\" in [reader]; did you mean \"path\"?"),
        ("miscount = 'x'\n".to_owned() + &writer(""), 5, "invalid type"),
        ("[setings]".to_owned(), 5, "did you mean \"settings\"?"),
        ("[settings]\nchanels = 2".to_owned(), 6, "did you mean \"channels\"?"),
        ("[settings]\nchannels = 0".to_owned(), 6, "above zero"),
        ("[settings]\nmemory = 'lots'".to_owned(), 6, "such as \"512MiB\""),
        ("[settings]\nmemory = 512".to_owned(), 6, "at least 16 MiB"),
        ("[settings]\ntime_zone = 'Mars/Olympus'".to_owned(), 6, "is not a time zone"),
        ("[settings]\nspill_dir = '${nowhere}'".to_owned(), 6, "-D nowhere=VALUE"),
        ("[settings]\ntransaction_size = 8".to_owned(), 6, "give its unit"),
        ("[writer\n".to_owned(), 5, "not valid TOML"),
        ("[writer]\nplugin = 'mysqll'".to_owned(), 6, "did you mean \"mysql\"?"),
        ("[writer]\nplugin = 'mysql'\ntable = 't'".to_owned(), 5, "needs the key \"url\""),
        (writer("rund = true"), 9, "did you mean \"round\"?"),
        (writer("mode = 'upsrt'"), 9, "did you mean \"upsert\"?"),
        (writer("tls = 'sure'"), 9, "use one of off, preferred"),
        (writer("password_file = 'absent'"), 9, "absent cannot be read"),
        (writer("[[transformer]]\nplugin = 'map'\nselect = [\n'id',\n'idd',\n]"), 11, "idd"),
    ] {
        work.check(&format!("{reader}{rest}")).refuses(&[&format!("job.toml:{line}: "), cause]);
    }
    work.check(&reader).refuses(&["no [writer] section"]);
    work.execute(&mut work.command(&["run", "absent.toml"])).refuses(&["absent.toml cannot be read"]);
}

#[test]
fn no_error_shows_a_password() {
    let work = Workspace::new();
    for keys in [
        "url = 'mysql://etl:31337@db",
        "url = 'mysql://etl:31337@db:port/crm'",
        "url = 'etl:31337@db'",
        "url = 'mysql://etl@db/crm'\npassword = 31337",
        "url = 'mysql://etl@db/crm'\npasword = '31337'",
        "url = 'mysql://etl:31337@db/crm'\npassword = '31337'",
    ] {
        let outcome = work.run(&format!("{}[writer]\nplugin = 'mysql'\ntable = 't'\n{keys}", one_row(&work)));
        let outcome = outcome.refuses(&["job.toml:"]);
        assert!(!format!("{}{}", outcome.stderr, outcome.report).contains("31337"), "{}", outcome.stderr);
    }
    let stray = work.execute(&mut work.command(&["run", "job.toml", "PASSWORD=31337"])).refuses(&["put -D before"]);
    assert!(!stray.stderr.contains("31337"));
}

#[test]
fn variables_come_from_flags_then_the_environment_and_stay_text() {
    let work = Workspace::new();
    let job =
        one_row(&work) + "[[transformer]]\nplugin = 'map'\nconstants = { a = '${a}', b = '${b}', c = '${c:-usual}' }";
    let tricky = "x' }\n[writer] ${b}=";
    let mut preview = work.job_command("preview", &job);
    preview.args(["-D", &format!("a={tricky}")]).env("a", "hidden").env("b", "shown");
    assert_eq!(
        work.execute(&mut preview).succeeds().rows(),
        [json!({"id": 1, "a": tricky, "b": "shown", "c": "usual"})]
    );
}

#[test]
fn a_plugins_number_may_come_from_a_variable() {
    let work = Workspace::new();
    work.preview(&(one_row(&work) + "miscount = '${more:-1}'")).fails(&["should hold 2 rows"]);
}

#[test]
fn a_job_saved_on_windows_works_from_any_folder() {
    let work = Workspace::new();
    let job = one_row(&work).replace("'rows'", "'../rows'").replace('\n', "\r\n");
    work.write("jobs [new]/job.toml", format!("\u{feff}{job}"));
    let outcome = work.execute(&mut work.command(&["preview", "jobs [new]/job.toml", "--format", "jsonl"]));
    assert_eq!(outcome.succeeds().rows(), [json!({"id": 1})]);
}

#[test]
fn the_site_file_gives_defaults_that_a_job_overrides() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    work.write("site.toml", "[settings]\nchannels = 3\ntime_zone = 'Asia/Shanghai'");
    let mut check = work.job_command("check", &(one_row(&work) + &db.writer("[settings]\nchannels = '5'")));
    let plan = work.execute(check.env("ROWFERRY_CONFIG", "site.toml")).succeeds().stdout;
    assert!(plan.contains("5 channels") && plan.contains("Asia/Shanghai"), "{plan}");
}

#[test]
fn jobs_past_the_limits_are_refused() {
    let work = Workspace::new();
    work.preview(&"# padding\n".repeat(500_000)).refuses(&["larger than the limit of 4 MiB"]);
    work.preview(&format!("name = {}", "[".repeat(100_000))).refuses(&["job.toml:1"]);
    let deep = format!("id {}int{}", "array<".repeat(10_000), ">".repeat(10_000));
    work.preview(&work.rows(&[&deep], [])).refuses(&["job.toml:4", "64"]);
}

#[test]
fn a_plugin_says_how_its_settings_are_filled_whatever_it_is_named() {
    let work = Workspace::new();
    let (map, script) = (crate::support::plugin("map"), crate::support::plugin("script"));
    let job = work.rows(&["city string"], ["Xi'an", "Wuhan"].map(|city| serde_json::json!([city])))
        + &format!("[[transformer]]\nplugin = '{map}'\nfilter = \"city = '${{city}}'\"\n")
        + &format!(
            "[[transformer]]\nplugin = '{script}'\ncode = 'const city = 1; row.city += `${{city}}${{1 + 1}}`; return row'"
        );
    let outcome = work.execute(work.job_command("preview", &job).arg("-Dcity=Xi'an")).succeeds();
    assert_eq!(outcome.stdout, "{\"city\":\"Xi'an12\"}\n");
    work.preview(&job).refuses(&["job.toml:7: the variable \"city\" is not set"]);
}

#[test]
fn a_job_has_a_limited_number_of_transformers() {
    let work = Workspace::new();
    let job = |count| one_row(&work) + &"[[transformer]]\nplugin = 'map'\n".repeat(count);
    assert_eq!(work.preview(&job(64)).succeeds().rows(), [json!({"id": 1})]);
    work.preview(&job(1000)).refuses(&["job.toml:133: ", "at most 64 [[transformer]]"]);
}

#[test]
fn no_message_is_huge() {
    let work = Workspace::new();
    let (word, words, number) = ("k".repeat(3 << 20), "k ".repeat(3 << 19), "9".repeat(3 << 20));
    for (rest, cause, most) in [
        (format!("{word} = 1"), "unknown key", 2000),
        (format!("'{words}' = 1"), "unknown key", 2000),
        (format!("[settings]\nchannels = {number}"), "too large a number", 2000),
        (format!("[settings]\nchannels = '{number}'"), "a whole number", 2000),
        (format!("[settings]\nmemory = '{words}'"), "a size such as", 2000),
        (format!("[settings]\nmemory = '${{{word}}}'"), "is not set", 2000),
        (format!("[settings]\ntime_zone = '{words}'"), "is not a time zone", 10_000),
        (format!("[[transformer]]\nplugin = '{word}'"), "there is no plugin", 2000),
        (format!("[[transformer]]\nplugin = 'map'\nselect = ['{word}']"), "column", 2000),
    ] {
        let outcome = work.run(&format!("{}{rest}\n[writer]\nplugin = 'print'", one_row(&work)));
        let lengths = [outcome.stderr.len(), outcome.report["error"].as_str().unwrap().len()];
        assert!(lengths.iter().all(|&length| length < most), "{cause}: {lengths:?}");
        outcome.refuses(&["job.toml:", cause]);
    }
}

#[test]
fn what_windows_and_word_processors_do_to_a_job_is_named() {
    let work = Workspace::new();
    for (line, cause) in [
        (r#"path = "C:\Users\me\a.csv""#, "a backslash starts an escape"),
        (r#"path = "data\in.csv""#, "a backslash starts an escape"),
        (r#"path = "data\""#, "a backslash starts an escape"),
        (r#"path = "C:\temp\new.csv""#, "a Windows path"),
        (r"path = 'C:\Users\me\a.csv'", "a Windows path"),
        ("path = “a.csv”", "curly quotes"),
        ("path = ‘my data.csv’", "curly quotes"),
        ("path = \"a.csv”", "curly quotes"),
        ("path = “a.csv\"", "curly quotes"),
        ("path = ['a.csv', “b.csv”]", "curly quotes"),
        ("path\u{a0}= 'a.csv'", "invisible space"),
        ("path =\u{3000}'a.csv'", "invisible space"),
        ("path = ['a.csv'，'b.csv']", "full-width punctuation"),
        ("```toml", "a fence of Markdown"),
        ("path ＝ 'a.csv'", "full-width punctuation"),
    ] {
        work.preview(&format!("[reader]\nplugin = 'text'\n{line}\n")).refuses(&["job.toml:3: ", cause]);
    }
    let other = work.preview("[reader]\nplugin = 'text'\npath = '“a”，b' c # “d”").refuses(&["not valid TOML"]);
    assert!(!other.stderr.contains("the line has"), "{}", other.stderr);
}

#[test]
fn every_command_names_its_job_in_the_log() {
    let work = Workspace::new();
    let job = format!("name = 'nightly'\n{}unknown = 1\n[writer]\nplugin = 'print'", one_row(&work));
    for verb in ["run", "check", "verify", "preview", "status"] {
        let log = work.execute(work.job_command(verb, &job).args(["--log-format", "json", "-Dunused=1"])).stderr;
        let names_it = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["job"] == "nightly";
        assert!(log.contains("unused") && log.lines().all(names_it), "{verb}: {log}");
    }
}

#[test]
fn no_value_that_was_given_gives_way_to_a_default() {
    let work = Workspace::new();
    let job = one_row(&work) + "[[transformer]]\nplugin = 'map'\nconstants = { day = '${biz_date:-none}' }";
    let preview = |flags: &[&str]| work.execute(work.job_command("preview", &job).args(flags));
    preview(&["-DbizDate=1"]).refuses(&["the job uses ${biz_date}, but -D sets \"bizDate\""]);
    assert_eq!(preview(&["-DbizDate=1", "-Dbiz_date=2"]).succeeds().rows()[0]["day"], "2");
    assert_eq!(preview(&["-Dbiz_date2=1"]).succeeds().rows()[0]["day"], "none");
    work.execute(work.job_command("preview", &job).env("biz_date", OsStr::from_bytes(b"\xb1\xb1")))
        .refuses(&["job.toml:7", "\"biz_date\" is not UTF-8"]);
}

#[test]
fn a_date_outside_quotes_is_no_subtraction() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT, dt VARCHAR(10))"));
    let job = one_row(&work) + &db.writer("pre_sql = 'DELETE FROM t WHERE dt = ${day}'");
    work.execute(work.job_command("run", &job).arg("-Dday=2024-01-31"))
        .refuses(&["job.toml:9", "write '${day}' in quotes"]);
    work.execute(work.job_command("run", &job).arg("-Dday=20240131")).succeeds();
}
