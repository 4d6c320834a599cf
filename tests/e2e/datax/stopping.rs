//! Signals to the launcher, and the run after one.

use std::process::Child;

use serde_json::{Value, json};

use super::*;
use crate::support::{Fate, Trap, signal, wait_until};

/// It would run for days.
fn endless(site: &Site) -> Value {
    let reader =
        plugin("streamreader", json!({ "sliceRecordCount": 1u64 << 39, "column": [{ "value": "x" }] }), json!({}));
    let writer = json!({ "name": "streamwriter", "parameter": { "print": false } });
    let job = with_setting(job(reader, writer), "speed", json!({ "channel": 1, "record": 1000 }));
    site.work.write("job.json", job.to_string());
    job
}

/// Returns once it listens for SIGTERM, and so for the others.
fn listening(child: Child) -> Child {
    let is_listening = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
        u64::from_str_radix(caught, 16).unwrap() >> 14 & 1 == 1
    };
    wait_until("it listens for signals", is_listening);
    child
}

#[test]
fn a_signal_to_the_launcher_stops_the_job() {
    let site = Site::new("");
    for name in ["TERM", "INT", "QUIT"] {
        let child = listening(site.start(&endless(&site)));
        signal(child.id(), name);
        // Its output ends only once no process is left that could write to it.
        let outcome = finish(&site.work, child).exits(143, &[&format!("stopped by SIG{name}")]);
        assert!(!outcome.stdout.contains("读出记录总数"));
    }
}

#[test]
fn a_hangup_stops_a_run_in_order_unless_it_is_ignored() {
    let site = Site::new("");
    endless(&site);
    // Python sets the signal's action for the program that it turns into, as `nohup` does.
    let start = |action: &str| {
        let code =
            format!("import os, signal, sys; signal.signal(1, signal.{action}); os.execv(sys.argv[1], sys.argv[1:])");
        let run = site.work.command(&["run", "job.json", "--report", "report.json"]);
        listening(python(&site.work).args(["-c", &code]).arg(run.get_program()).args(run.get_args()).spawn().unwrap())
    };
    let child = start("SIG_DFL");
    signal(child.id(), "HUP");
    assert_eq!(site.work.finish(child).exits(129, &["stopped by SIGHUP"]).report["status"], "stopped");

    let child = start("SIG_IGN");
    signal(child.id(), "HUP");
    signal(child.id(), "TERM");
    site.work.finish(child).exits(143, &["stopped by SIGTERM"]);
}

#[test]
fn an_insert_that_was_killed_writes_each_row_once() {
    let mut site = Site::new("CREATE TABLE t (id INT)");
    site.work.write("in/rows", String::from_iter((0..25_000).map(|id| format!("{id}\n"))));
    let job = job(txtfilereader(&["long"], json!({})), mysqlwriter("t", json!({})));
    // Not every account may create the progress table.
    let plan = site.launch(&with_setting(job.clone(), "dryRun", true.into())).succeeds().stdout;
    site.db.execute(plan[plan.find("CREATE TABLE").unwrap()..].split_once(";\n").unwrap().0);

    let trap = Trap::new(site.db.port, 2, |statement| statement.commits_rows());
    site.set(&[("port", &trap.proxy.port.to_string())]);
    let mut child = site.start(&job);
    let release = trap.wait();
    child.kill().unwrap();
    child.wait().unwrap();
    release.send(Fate::CutAfter).unwrap();
    let count = |site: &Site| site.db.value("SELECT COUNT(*), COUNT(DISTINCT id) FROM t");
    wait_until("its last commit has landed", || count(&site) == "20000|20000");

    site.set(&[("port", &site.db.port.to_string())]);
    assert_eq!(totals(&site.launch(&job).exits(0, &["before resuming: 20,000"])), [25_000, 0]);
    assert_eq!(count(&site), "25000|25000");
}

#[test]
fn a_failed_insert_is_not_started_over_on_another_source_without_a_word_from_its_owner() {
    let site = Site::new("CREATE TABLE t (id INT)");
    site.work.write("in/rows", "1\n");
    let job = job(txtfilereader(&["long"], json!({})), mysqlwriter("t", json!({ "postSql": ["DELETE FROM gate"] })));
    let plan = site.launch(&with_setting(job.clone(), "dryRun", true.into())).succeeds().stdout;
    site.db.execute(plan[plan.find("CREATE TABLE").unwrap()..].split_once(";\n").unwrap().0);
    site.launch(&job).fails(&["post_sql"]);
    site.launch(&job).fails(&["resuming", "post_sql"]);

    site.work.write("in/rows", "22\n");
    site.db.execute("CREATE TABLE gate (id INT)");
    site.launch(&job).fails(&["the source has changed", "could double", "--restart"]);
    assert_eq!(site.db.rows("SELECT * FROM t"), ["1"]);
    finish(&site.work, site.command("job.json").arg("--restart").spawn().unwrap()).succeeds();
    assert_eq!(site.db.rows("SELECT * FROM t"), ["1", "22"]);
}
