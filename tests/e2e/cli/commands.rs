//! What the commands print, and how they end.

use std::io::Read;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Database, Workspace, wait_until};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8))";

fn people(work: &Workspace, count: usize) -> String {
    work.rows(&["id int", "name string"], (0..count).map(|id| json!([id, format!("n\t{id}")])))
}

#[test]
fn the_example_runs_on_the_embedded_plugins() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/demo");
    let job = std::fs::read_to_string(format!("{example}/job.toml")).unwrap();
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let job = job.replace("root:", &format!("{}:", db.name)).replace("/demo", &format!("/{}", db.name));
    let mut run = work.job_command("run", &job.replace("path = \"", &format!("path = \"{example}/")));
    run.env_remove("ROWFERRY_BUNDLED_DIR")
        .env("MYSQL_PASSWORD", Database::PASSWORD)
        .env("MYSQL_PORT", db.port.to_string());
    work.execute(&mut run).succeeds();
    let rows = db.rows("SELECT id, customer, amount, source FROM orders WHERE id IN (2, 4, 7, 8) ORDER BY id");
    assert_eq!(rows, ["2|changed|102.25|hive", "7|version 2|7.25|hive", "8|back again|NULL|hive"]);
}

#[test]
fn check_prints_the_plan_and_writes_nothing() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (9, 'old')")));
    let plan = work.check(&(people(&work, 3) + &db.writer("pre_sql = 'DELETE FROM t'"))).succeeds().stdout;
    let plan = plan.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in ["3 rows from 1 file", "key PRIMARY (id)", "time zone UTC", "| name | string | name | varchar(8) |"] {
        assert!(plan.contains(fact) && !plan.contains("hunter2"), "{fact} in {plan}");
    }
    assert_eq!(db.rows("SELECT * FROM t"), ["9|old"]);
}

#[test]
fn preview_needs_no_writer_and_stops_at_its_limit() {
    let work = Workspace::new();
    work.write("job.toml", people(&work, 50_000) + "[writer]\nurl = '${unset}'");
    let table = work.execute(&mut work.command(&["preview", "job.toml"])).succeeds().stdout;
    assert!(table.contains("| 19 | n\\t19 |") && !table.contains("| 20 "), "{table}");
    let lines = work.execute(&mut work.command(&["preview", "job.toml", "--format", "jsonl", "--limit", "2"]));
    assert_eq!(lines.succeeds().stdout, "{\"id\":0,\"name\":\"n\\t0\"}\n{\"id\":1,\"name\":\"n\\t1\"}\n");

    let mut piped = work.command(&["preview", "job.toml", "--limit", "0"]).spawn().unwrap();
    piped.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(work.finish(piped).succeeds().stderr, "");
}

#[test]
fn the_report_is_written_however_the_run_ends() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let job = format!("name = 'people'\n{}{}", people(&work, 3), db.writer(""));
    let done = work.run(&job).exits(0, &["people succeeded in ", "3 rows read, 3 written"]);
    let mut report = done.report.as_object().unwrap().clone();
    assert!(done.stdout.is_empty() && report.shift_remove("seconds").unwrap().as_f64().unwrap() > 0.0);
    assert_eq!(report.shift_remove("plugins").unwrap()[1]["name"], "mysql");
    assert!(report.shift_remove("bytes_read").unwrap().as_u64().unwrap() > 0);
    assert!(report.shift_remove("phases").unwrap()["writing"].is_f64());
    assert!(report.shift_remove("work").unwrap()["waiting_for_target"].is_f64());
    let expected = json!({
        "version": 1, "job": "people", "status": "succeeded", "exit_code": 0, "error": null, "resumed": false,
        "rows_read": 3, "rows_added": 0, "rows_written": 3, "rows_filtered": 0, "rows_rejected": 0, "rows_ignored": 0,
        "rows_unchanged": 0, "rows_deleted": 0, "values_rounded": 0, "transactions": 1, "deadlocks": 0, "retries": 0,
        "bytes_spilled": 0, "rows_resumed": 0, "keys_repeated": 0, "reject_file": null, "deletes_withheld": 0,
        "channels": 1, "hints": [], "error_kind": null, "warnings": [], "values_cut": 0, "values_nulled": 0,
        "rows_replaced": 0, "partitions_replaced": {},
    });
    assert_eq!(json!(report), expected);

    for (job, code, cause) in [(&*job, 1, "Duplicate entry"), ("nonsense", 2, "not valid TOML")] {
        let report = work.run(job).exits(code, &[cause]).report;
        assert_eq!((&report["status"], &report["exit_code"]), (&json!("failed"), &json!(code)));
        assert!(report["error"].as_str().unwrap().contains(cause));
    }
    work.execute(&mut work.command(&["run", "job.toml", "--report", "absent/r.json"])).refuses(&["absent/r.json"]);
}

#[test]
fn a_long_run_prints_a_line_now_and_then() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.run(&(people(&work, 3) + &db.writer("post_sql = 'DO SLEEP(11)'")))
        .exits(0, &["\nwriting 3 of 3 rows (100%), "]);
}

#[test]
fn a_signal_stops_a_blocked_run_promptly() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let (work, db) = (Workspace::new(), Database::new(TABLE));
        db.execute("BEGIN; INSERT INTO t VALUES (1, 'held')");
        let child = work.start(&(people(&work, 3) + &db.writer("load_data = false")));
        wait_until("the job is blocked", || !db.running("INSERT INTO%`t` ").is_empty());
        let sent = Instant::now();
        crate::support::signal(child.id(), signal);
        let outcome = work.finish(child).exits(code, &[&format!("stopped by SIG{signal}")]);
        assert!(sent.elapsed() < Duration::from_secs(3));
        assert_eq!(outcome.report["status"], "stopped");
        db.execute("ROLLBACK");
        assert_eq!(db.value("SELECT COUNT(*) FROM t"), "0");
    }
}
