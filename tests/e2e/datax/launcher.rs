//! Its flags and exit codes, and what is refused.

use serde_json::json;

use super::*;
use crate::support::Service;

const ECHO: &str = r#"{"job": {"content": [{
    "reader": {"name": "streamreader", "parameter": {"sliceRecordCount": 1, "column": [{"value": "<${a}|${b}>"}]}},
    "writer": {"name": "streamwriter"}}]}}"#;

fn launch(work: &Workspace, arguments: &[&str]) -> Outcome {
    finish(work, launcher(work, arguments).env("a", "from the environment").spawn().unwrap())
}

#[test]
fn flags_are_taken_as_schedulers_spell_them() {
    let work = Workspace::new();
    work.write("job.json", ECHO);
    for (flags, row) in [
        (&["-p-Da=1 -Db='x  y'"][..], "<1|x  y>"),
        (&["--params=-Da=\"it's\" -Db=", "--jobid", "-1", "-m", "standalone", "-d"], "<it's|${b}>"),
        (&["-j", "-Xmx1g -Da=jvm -Db=jvm", "--param", "-Db=p", "--loglevel", "ERROR"], "<jvm|p>"),
        (&["-p", "-Da=first", "-p", "-Db=last"], "<${a}|last>"),
    ] {
        launch(&work, &[flags, &["job.json"]].concat()).exits(0, &[&format!("{row}\n")]);
    }
    launch(&work, &["job.json", "-p", "-Da=$(hunter2)"]).fails(&["DataX's shell would expand"]);
    launch(&work, &[]).exits(255, &["Usage: datax.py"]);
    launch(&work, &["job.json", "job.json"]).exits(255, &["name one job"]);
    work.execute(&mut launcher(&work, &["--bogus", "job.json"])).exits(2, &["--bogus"]);
    for url in ["http://u:hunter2@127.0.0.1:port/job", "htp://u:hunter2@127.0.0.1/job"] {
        launch(&work, &[url]).fails(&["the job's URL"]);
    }
    launch(&work, &["absent.json"]).fails(&["absent.json cannot be read"]);
}

#[test]
fn a_missing_program_is_named() {
    let work = Workspace::new();
    work.execute(launcher(&work, &["job.json"]).env("ROWFERRY_BIN", work.path("absent")))
        .fails(&["cannot start", "absent"]);
}

#[test]
fn a_job_may_be_at_a_url() {
    let work = Workspace::new();
    let service = Service::new(|request, _| match request.path.starts_with("/job") {
        true => ("200 OK".into(), ECHO.into()),
        false => ("404 Not Found".into(), String::new()),
    });
    launch(&work, &["-p", "-Da=1 -Db=2", &format!("{}/job?token=hunter2", service.url)]).exits(0, &["<1|2>"]);
    launch(&work, &[&format!("{}/none?token=hunter2", service.url)]).fails(&["/none cannot be read", "404"]);
}

#[test]
fn a_blank_job_has_the_keys_that_are_needed() {
    let work = Workspace::new();
    for kind in ["hdfs", "txtfile", "mysql", "stream"] {
        let printed =
            launch(&work, &["-r", &format!("{kind}reader"), "-w", &format!("{kind}writer")]).succeeds().stdout;
        let blank = &printed[printed.find('{').unwrap()..];
        work.write("blank.json", blank);
        let refusal = launch(&work, &["blank.json"]).fails(&["needs \""]).stdout;
        assert!(!refusal.contains("warning"), "{refusal}");
        for missing in refusal.split("needs \"").skip(1) {
            assert!(blank.contains(&format!("\"{}\":", missing.split('"').next().unwrap())), "{refusal}");
        }
    }
    launch(&work, &["-r", "oraclereader", "-w", "mysqlwriter"]).fails(&["\"oraclereader\" is not supported"]);
}

#[test]
fn all_causes_of_a_refusal_are_named_before_anything_is_written() {
    let site = Site::new("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    let reader = hdfsreader("text", "${dir}/in", json!({ "compress": "lzo", "skipheader": true }));
    let writer = mysqlwriter("t", json!({ "writeMode": "merge", "preSql": ["DELETE FROM t"] }));
    let job = with_step(job(reader, writer), "dx_groovy", 0, &[]);
    site.launch(&job).fails(&[
        "for 3 reasons",
        "compress \"lzo\"",
        "\"merge\"",
        "dx_groovy",
        "did you mean \"skipHeader\"",
    ]);
    assert_eq!(site.db.value("SELECT * FROM t"), "1");
}

#[test]
fn later_errors_name_the_line_in_the_json() {
    let site = Site::new("CREATE TABLE t (id INT)");
    site.work.write("in/rows", "1,2\n");
    let job = job(txtfilereader(&["long", "long"], json!({})), mysqlwriter("t", json!({ "column": ["id", "absent"] })));
    let line = format!("{job:#}").lines().position(|line| line.contains("absent")).unwrap() + 1;
    site.launch(&job).fails(&[&format!("job.json:{line}: "), "no column \"absent\""]);
}

#[test]
fn every_command_takes_a_job_by_its_content() {
    let site = Site::new("CREATE TABLE t (id INT PRIMARY KEY)");
    site.work.write("in/rows", "1\n2.9\n");
    let job = job(txtfilereader(&["long"], json!({})), mysqlwriter("t", json!({})));
    site.work.write("job", format!("\u{feff}// nightly\n{job}"));
    site.work.write("dry", with_setting(job, "dryRun", true.into()).to_string());
    assert_eq!(site.rowferry(&["preview", "job", "--format", "jsonl"]).succeeds().rows().len(), 2);
    assert!(site.rowferry(&["check", "job"]).succeeds().stdout.contains("GMT+8"));
    site.rowferry(&["run", "dry"]).exits(0, &["dry run"]);
    site.rowferry(&["verify", "job"]).fails(&["differs"]);
    site.rowferry(&["run", "job"]).succeeds();
    site.rowferry(&["verify", "job"]).succeeds();
    assert_eq!(site.db.rows("SELECT * FROM t"), ["1", "2"]);
}

#[test]
fn the_site_file_stands_between_dataxs_defaults_and_the_job() {
    let site = Site::new("");
    site.work.write("site.toml", "[settings]\ntime_zone = 'UTC'\nmax_rejects = 0\n");
    site.work.write("in/rows", "3600000\n");
    let writer = hdfswriter("text", &[("at", "timestamp")], json!({}));
    let mut job = job(txtfilereader(&["long"], json!({})), writer);
    let with_site = |job: &Value| {
        site.work.write("job.json", job.to_string());
        finish(&site.work, site.command("job.json").env("ROWFERRY_CONFIG", "site.toml").spawn().unwrap())
    };
    site.launch(&job).succeeds();
    assert_eq!(site.lines_written(), ["1970-01-01 09:00:00"]);
    with_site(&job).succeeds();
    assert_eq!(site.lines_written(), ["1970-01-01 01:00:00"]);
    job["common"] = json!({ "column": { "timeZone": "GMT+2" } });
    with_site(&job).succeeds();
    assert_eq!(site.lines_written(), ["1970-01-01 03:00:00"]);

    site.work.write("in/rows", "soon\n");
    with_site(&job).fails(&["soon"]);
    with_site(&with_setting(job, "errorLimit", json!({ "record": 1 }))).succeeds();
}

#[test]
fn dirty_rows_are_reported_whatever_the_limit() {
    let site = Site::new("CREATE TABLE t (id INT)");
    site.work.write("in/rows", "1\nx\n3\n");
    let job = job(txtfilereader(&["long"], json!({})), mysqlwriter("t", json!({})));
    for (limit, code) in [(json!({}), 1), (json!({ "record": 1, "percentage": 0 }), 0), (json!({ "percentage": 0 }), 1)]
    {
        let log =
            site.launch(&with_setting(job.clone(), "errorLimit", limit)).exits(code, &["bad rows are in "]).stdout;
        let path = log.lines().find_map(|line| line.split_once("bad rows are in ")).unwrap().1;
        assert!(std::fs::read_to_string(path).unwrap().contains(r#""value":"x""#));
    }
    site.launch(&with_setting(job, "errorLimit", json!({ "record": 0 }))).fails(&["row 2", "\"x\""]);
}

#[test]
fn a_rate_limit_holds() {
    let site = Site::new("");
    let reader = plugin("streamreader", json!({ "sliceRecordCount": 1000, "column": [{ "value": "x" }] }), json!({}));
    let mut job = with_setting(job(reader, txtfilewriter(json!({}))), "speed", json!({ "channel": 9, "record": 1000 }));
    job["core"] = json!({ "transport": { "channel": { "speed": { "record": 300 } } } });
    let started = std::time::Instant::now();
    // The two rates make three channels.
    assert_eq!(totals(&site.launch(&job).succeeds()), [3000, 0]);
    assert!(started.elapsed().as_secs() >= 2);
}

#[test]
fn gbk_may_stand_in_a_comment_but_not_in_a_value() {
    let work = Workspace::new();
    let (before, after) = ECHO.split_once('|').unwrap();
    work.write("job.json", [b"// \xd6\xd0\xce\xc4\n", ECHO.as_bytes()].concat());
    launch(&work, &["-p-Da=1 -Db=2", "job.json"]).exits(0, &["<1|2>"]);
    work.write("job.json", [before.as_bytes(), b"\xd6\xd0", after.as_bytes()].concat());
    launch(&work, &["job.json"]).fails(&["job.json:2: value is not UTF-8"]);
}

#[test]
fn dirty_rows_are_saved_without_a_home() {
    let site = Site::new("");
    site.work.write("in/rows", "1\nx\n");
    site.work.write("state", "a file, in which no folder can be made");
    site.work.write("job.json", job(txtfilereader(&["long"], json!({})), txtfilewriter(json!({}))).to_string());
    let child = site.command("job.json").env("TMPDIR", site.work.path("")).spawn().unwrap();
    let log = finish(&site.work, child).fails(&["taking a temporary file"]).stdout;
    let path = log.lines().find_map(|line| line.split_once("bad rows are in ")).unwrap().1;
    assert!(std::fs::read_to_string(path).unwrap().contains(r#""value":"x""#));
}
