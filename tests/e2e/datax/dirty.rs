//! Dirty rows in a job with no `errorLimit`.

use serde_json::json;

use super::*;

#[test]
fn the_good_rows_are_written_and_the_job_fails() {
    let site = Site::new("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(2))");
    site.work.write("in/rows", "1,a\n2,long\n3,c\n4,longer\n");
    let writer = mysqlwriter("t", json!({ "preSql": ["DELETE FROM t"] }));
    let job = job(txtfilereader(&["long", "string"], json!({})), writer);
    site.work.write("job.json", job.to_string());
    site.work.write("job.toml", site.work.execute(&mut site.work.command(&["convert", "job.json"])).succeeds().stdout);
    let attempt = |start: &dyn Fn() -> Outcome, code| {
        site.db.execute("DELETE FROM t; INSERT INTO t VALUES (9, 'z')");
        let outcome = start().exits(code, &[]);
        assert_eq!(site.db.rows("SELECT * FROM t"), ["1|a", "3|c"]);
        outcome
    };
    attempt(&|| site.launch(&job), 1).fails(&["dirty: ", "row 2", "row 4", "errorLimit"]);
    for name in ["job.json", "job.toml"] {
        let outcome = attempt(&|| site.rowferry(&["run", name, "--report", "report.json"]), 1);
        assert_eq!(outcome.counts(["rows_written", "rows_rejected"]), [2, 2]);
        assert_eq!(outcome.report["error_kind"], "bad_rows");
    }

    for (allowed, code) in [(1, 1), (2, 0)] {
        site.work.write("site.toml", format!("[settings]\nmax_rejects = {allowed}"));
        let start = || site.command("job.json").env("ROWFERRY_CONFIG", "site.toml").spawn().unwrap();
        attempt(&|| finish(&site.work, start()), code);
    }
    attempt(&|| site.launch(&with_setting(job.clone(), "errorLimit", json!({ "record": 2 }))), 0);
}

#[test]
fn a_retry_fails_again_and_doubles_no_row() {
    let site = Site::new("CREATE TABLE t (id INT); CREATE TABLE done (id INT)");
    site.work.write("in/rows", "1\nx\n3\n");
    let writer = mysqlwriter("t", json!({ "postSql": ["INSERT INTO done VALUES (1)"] }));
    let job = job(txtfilereader(&["long"], json!({})), writer);
    let rows = || ["t", "done"].map(|table| site.db.rows(&format!("SELECT * FROM {table} ORDER BY id")).join(","));
    for _ in 0..2 {
        site.launch(&job).fails(&["row 2"]);
        assert_eq!(rows(), ["1,3", ""]);
    }
    assert_eq!(totals(&site.launch(&with_setting(job, "errorLimit", json!({ "record": 1 }))).succeeds()), [3, 1]);
    assert_eq!(rows(), ["1,3", "1"]);
}

#[test]
fn files_get_the_good_rows_only_where_a_retry_replaces_them() {
    let site = Site::new("");
    let job = |mode| job(txtfilereader(&["long"], json!({})), txtfilewriter(json!({ "writeMode": mode })));
    site.work.write("in/rows", "1\nx\n3\n");
    for mode in ["append", "nonConflict"] {
        site.launch(&job(mode)).fails(&["row 2", "no file was published"]);
        assert!(site.files_written().is_empty());
    }
    site.work.write("out/part__old", "0\n");
    site.launch(&with_setting(job("truncate"), "errorLimit", json!({ "percentage": 0.1 }))).fails(&["row 2"]);
    assert_eq!(site.lines_written(), ["0"]);
    for rows in ["1\nx\n3\n", "1\nx\n3\n", "none\n"] {
        site.work.write("in/rows", rows);
        site.launch(&job("truncate")).fails(&["dirty: "]);
        assert_eq!(site.lines_written(), ["1", "3"]);
    }
}
