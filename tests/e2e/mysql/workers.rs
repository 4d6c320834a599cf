//! `plan`, `run --worker`, `finish` and `status`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::interrupting::{NO_KEY, SMALL_STEPS, assert_has_each, with_progress};
use super::{ALL_ROWS, TABLE};
use crate::support::{Database, Fate, Outcome, Profile, Trap, Workspace};

const COUNT: &str = "SELECT COUNT(*) FROM t";
const SHARDS: &str = "shards = [{}, { table = 'u' }]\nshard_by = 'id % 2'\n";

/// Ids 0 to 119, in six files.
fn reader(work: &Workspace) -> String {
    for file in 0..6 {
        let rows = (0..20).map(|row| row * 6 + file).map(|id| format!("{}\n", json!([id, format!("n{id}")])));
        work.write(&format!("rows/{file}"), String::from_iter(rows));
    }
    work.rows(&["id int", "name string"], [])
}

fn command(work: &Workspace, verb: &str, job: &str, more: &[&str]) -> std::process::Command {
    let mut command = work.job_command(verb, job);
    command.args([if verb == "plan" { "--out" } else { "--plan" }, "plan.json"]).args(more);
    command
}

fn plan(work: &Workspace, job: &str) -> Outcome {
    work.execute(&mut command(work, "plan", job, &[]))
}

fn worker(work: &Workspace, job: &str, share: &str) -> Outcome {
    work.execute(&mut command(work, "run", job, &["--worker", share]))
}

fn finish(work: &Workspace, job: &str) -> Outcome {
    work.execute(&mut command(work, "finish", job, &["--report", "report.json"]))
}

fn status(work: &Workspace, job: &str) -> Value {
    work.execute(work.job_command("status", job).arg("--json")).succeeds().rows().remove(0)
}

#[test]
fn shares_add_up_and_scripts_run_once_however_often_a_step_is_repeated() {
    let work = Workspace::new();
    let db = with_progress(&work, &format!("{NO_KEY}; CREATE TABLE log (step TEXT)"));
    let scripts = "pre_sql = \"INSERT INTO log VALUES ('pre')\"\npost_sql = 'INSERT INTO log SELECT COUNT(*) FROM t'";
    let job = reader(&work) + &db.writer(scripts);
    assert_eq!(status(&work, &job)["state"], "none");
    plan(&work, &job).succeeds();
    let text = std::fs::read_to_string(work.path("plan.json")).unwrap();
    assert!(!text.contains("hunter2") && text.contains("\"version\": 1"), "{text}");
    assert_eq!(work.path("plan.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    finish(&work, &job).fails(&["no worker has begun"]);
    work.run(&job).refuses(&["belongs to a plan"]);

    assert_eq!(worker(&work, &job, "1/3").succeeds().counts(["rows_read", "rows_written"]), [40, 40]);
    worker(&work, &job, "1/3").exits(0, &["nothing left to do"]);
    worker(&work, &job, "0/2").refuses(&["into 3 shares"]);
    plan(&work, &job).exits(0, &["still open"]);
    finish(&work, &job).fails(&["lacks 2 shares of 3: 0, 2"]);
    let seen = status(&work, &job);
    assert_eq!(
        json!([seen["state"], seen["rows_written"], seen["shares"][0]["state"], seen["shares"][1]["state"]]),
        json!(["unfinished", 40, "none", "finished"])
    );

    let twins = ["0/3", "2/3", "0/3", "2/3"]
        .map(|share| work.command(&["run", "job.toml", "--plan=plan.json", "--worker", share]).spawn().unwrap());
    twins.into_iter().for_each(|child| drop(work.finish(child).succeeds()));
    for _ in 0..2 {
        assert_eq!(finish(&work, &job).succeeds().counts(["rows_read", "rows_written"]), [120, 120]);
    }
    worker(&work, &job, "2/3").exits(0, &["nothing left to do"]);
    assert_has_each(&db, 120);
    assert_eq!(db.rows("SELECT * FROM log ORDER BY 1"), ["120", "pre"]);
    assert!(work.execute(&mut work.job_command("status", &job)).succeeds().stdout.contains("rows       120 written"));
}

#[test]
fn a_killed_worker_resumes_and_a_stale_one_cannot_write() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = |port| {
        reader(&work)
            + &Database::writer_at(&db.url(port), &format!("tls = 'off'\npre_sql = 'DELETE FROM t'\n{SMALL_STEPS}"))
    };
    let held = |cue| {
        let trap = Trap::new(db.port, 3, cue);
        let child = command(&work, "run", &job(trap.proxy.port), &["--worker", "0/2"]).spawn().unwrap();
        (trap.wait(), child, trap)
    };
    let job = job(db.port);
    plan(&work, &job).succeeds();
    let (release, child, _trap) = held(|statement| statement.text == "BEGIN" && statement.previous == "COMMIT");
    let seen = status(&work, &job);
    assert_eq!(json!([seen["state"], seen["shares"][0]["state"]]), json!(["running", "running"]));
    work.execute(&mut command(&work, "plan", &job, &["--restart"])).succeeds();
    release.send(Fate::Pass).unwrap();
    work.finish(child).fails(&["no longer open"]);
    assert_eq!(db.value(COUNT), "0");

    let (release, mut child, _trap) = held(|statement| statement.commits_rows());
    child.kill().and_then(|()| child.wait()).unwrap();
    release.send(Fate::Cut).unwrap();
    assert_eq!(worker(&work, &job, "0/2").succeeds().counts(["rows_written", "rows_resumed"]), [60, 20]);
    worker(&work, &job, "1/2").succeeds();
    finish(&work, &job).succeeds();
    assert_has_each(&db, 120);
}

/// Only an administrator may overwrite under every profile.
fn overwriter(db: &Database, keys: &str) -> String {
    let keys = format!("mode = 'overwrite'\n{keys}");
    if Profile::current() == Profile::RowGrants { db.administrators_writer(&keys) } else { db.writer(&keys) }
}

/// Leaves share 0 of 2 with two transactions committed.
fn kill_worker(work: &Workspace, db: &Database, job: &str) {
    let trap = Trap::new(db.port, 3, |statement| statement.commits_rows());
    let job = job.replace(&format!(":{}/", db.port), &format!(":{}/", trap.proxy.port));
    let mut child = command(work, "run", &job, &["--worker", "0/2"]).spawn().unwrap();
    let release = trap.wait();
    child.kill().and_then(|()| child.wait()).unwrap();
    release.send(Fate::Cut).unwrap();
}

#[test]
fn a_worker_never_starts_over_into_doubled_rows() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = reader(&work) + &db.writer(&format!("tls = 'off'\npre_sql = 'DELETE FROM t'\n{SMALL_STEPS}"));
    plan(&work, &job).succeeds();
    kill_worker(&work, &db, &job);
    work.execute(&mut command(&work, "run", &job, &["--worker", "0/2", "--restart"])).refuses(&["plan --restart"]);
    for name in (0..6).map(|file| format!("rows/{file}")) {
        work.write(&name, std::fs::read_to_string(work.path(&name)).unwrap().replace('n', "x"));
    }
    worker(&work, &job, "0/2").refuses(&["cannot resume this share", "plan --restart"]);

    // As after a month, in which other runs delete the records that have stood still.
    let frozen: Value = serde_json::from_slice(&std::fs::read(work.path("plan.json")).unwrap()).unwrap();
    let begun = &frozen["run"]["chance"]["started_at"];
    db.execute(&format!(
        "DELETE FROM _rowferry_progress WHERE job IN
           (SELECT job FROM (SELECT DISTINCT job FROM _rowferry_progress WHERE body LIKE '%\"first\"%') shares);
         UPDATE _rowferry_progress SET body = REPLACE(body, ':{begun},', ':86400,')"
    ));
    worker(&work, &job, "0/2").refuses(&["days old", "plan --restart"]);
    assert_eq!(db.value(COUNT), "20");
}

#[test]
fn overwritten_shards_change_only_at_the_finish_which_needs_no_source() {
    let work = Workspace::new();
    let db = with_progress(&work, &format!("{TABLE}; CREATE TABLE u LIKE t; INSERT INTO t VALUES (-1, 'old')"));
    let job = reader(&work) + &overwriter(&db, SHARDS);
    plan(&work, &job).succeeds();
    (0..8).for_each(|index| drop(worker(&work, &job, &format!("{index}/8")).succeeds()));
    assert_eq!(db.rows(ALL_ROWS), ["-1|old"]);
    (0..6).for_each(|file| std::fs::remove_file(work.path(&format!("rows/{file}"))).unwrap());
    finish(&work, &job).succeeds();
    assert_eq!(
        db.rows("SELECT COUNT(*), SUM(id % 2) FROM t UNION ALL SELECT COUNT(*), SUM(id % 2) FROM u"),
        ["60|0", "60|60"]
    );
    assert_eq!(db.rows("SHOW TABLES").len(), 3);
}

#[test]
fn bad_rows_are_judged_over_all_shares() {
    let work = Workspace::new();
    let db = with_progress(&work, "CREATE TABLE t (id TINYINT, name VARCHAR(3))");
    let job = |most| reader(&work) + &db.writer(&format!("[settings]\nmax_rejects = {most}\nreject_file = 'bad'"));
    plan(&work, &job(19)).succeeds();
    ["0/2", "1/2"].into_iter().for_each(|share| drop(worker(&work, &job(19), share).succeeds()));
    finish(&work, &job(19)).fails(&["20 bad rows in all"]);
    assert_eq!(finish(&work, &job(20)).succeeds().counts(["rows_written", "rows_rejected"]), [100, 20]);
    assert_eq!(
        ["bad.0", "bad.1"].map(|file| std::fs::read_to_string(work.path(file)).unwrap().lines().count()),
        [10, 10]
    );
}

#[test]
fn what_cannot_be_divided_or_does_not_match_is_refused() {
    let work = Workspace::new();
    let db = with_progress(&work, TABLE);
    let job = |keys| reader(&work) + &db.writer(keys);
    plan(&work, &job("mode = 'mirror'")).refuses(&["mirror cannot be divided"]);
    plan(&work, &job("[settings]\nstate_table = ''")).refuses(&["need a progress table"]);
    plan(&work, &job("pre_sql = 'DELETE FROM t'\n[[transformer]]\nplugin = 'map'\nfilter = 'FALSE'"))
        .refuses(&["allow_empty"]);
    assert!(!work.path("plan.json").exists());

    let same = job("");
    plan(&work, &same).succeeds();
    worker(&work, &job("mode = 'upsert'"), "0/1").refuses(&["made for another job"]);
    worker(&work, &same, "1/1").refuses(&["I from 0"]);
    work.write("rows/0", "[1, \"other\"]\n");
    worker(&work, &same, "0/1").refuses(&["changed"]);
    work.write("plan.json", "{\"version\": 2}");
    worker(&work, &same, "0/1").refuses(&["a later rowferry"]);
    assert_eq!(db.value(COUNT), "0");
}

#[test]
fn rows_that_a_complete_share_has_lost_are_missed() {
    // Servers keep a table's age in seconds.
    let replace = "DO SLEEP(1.1); CREATE TABLE v LIKE t; INSERT INTO v SELECT id, 'other' FROM t; DROP TABLE t;
        RENAME TABLE v TO t";
    let two_keys = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8) UNIQUE)";
    for (table, keys, harm, starts_over) in [
        (TABLE, "mode = 'upsert'", "DELETE FROM t", true),
        (TABLE, "mode = 'upsert'", replace, true),
        (two_keys, "mode = 'replace'", "DELETE FROM t", true),
        (TABLE, "", "UPDATE t SET id = id + 1000", false),
        (NO_KEY, "", replace, false),
        (NO_KEY, SHARDS, "DELETE FROM t", false),
    ] {
        let work = Workspace::new();
        let db = with_progress(&work, &format!("{table}; CREATE TABLE u LIKE t"));
        let job = reader(&work) + &db.writer(keys);
        plan(&work, &job).succeeds();
        worker(&work, &job, "0/2").succeeds();
        db.execute(harm);
        worker(&work, &job, "1/2").succeeds();
        finish(&work, &job).refuses(&["replaced since", "plan --restart"]);
        plan(&work, &job).exits(if starts_over { 0 } else { 2 }, &["replaced since"]);
    }
}

#[test]
fn rows_that_the_run_itself_ignores_or_displaces_are_not_missed() {
    for mode in ["ignore", "replace"] {
        let work = Workspace::new();
        let db = with_progress(&work, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8) UNIQUE)");
        let job = reader(&work) + &db.writer(&format!("mode = '{mode}'\n[settings]\nsensitive = ['name']"));
        work.write("rows/1", std::fs::read_to_string(work.path("rows/1")).unwrap().replacen("n1", "n0", 1));
        plan(&work, &job).succeeds();
        ["0/2", "1/2"].into_iter().for_each(|share| drop(worker(&work, &job, share).succeeds()));
        let samples = db.value("SELECT body FROM _rowferry_progress WHERE body LIKE '%samples%'");
        assert!(samples.contains("\"samples\":[\"") && !samples.contains("n0"), "{samples}");
        finish(&work, &job).succeeds();
        assert_eq!(db.value(COUNT), "119");
    }
}

#[test]
fn a_mysql_source_is_divided_only_if_the_job_gives_up_one_snapshot() {
    let work = Workspace::new();
    let rows = Vec::from_iter((0..30).map(|id| format!("({id}, 'n{id}')"))).join(",");
    let db = with_progress(&work, &format!("{TABLE}; CREATE TABLE s LIKE t; INSERT INTO s VALUES {rows}"));
    let reader = format!("[reader]\nplugin = 'mysql'\nurl = '{}'\ntable = 's'\nsplit_rows = 10\n", db.url(db.port));
    plan(&work, &(reader.clone() + &db.writer(""))).refuses(&["job.toml:1:", "set consistent = false"]);
    let job = reader + "consistent = false\n" + &db.writer("");
    plan(&work, &job).succeeds();
    for share in ["0/2", "1/2"] {
        assert!((1..30).contains(&worker(&work, &job, share).succeeds().counts(["rows_written"])[0]));
    }
    finish(&work, &job).succeeds();
    assert_has_each(&db, 30);
}

#[test]
fn workers_read_just_the_planned_files() {
    for keys in ["", "as_table = true\n"] {
        let work = Workspace::new();
        let db = with_progress(&work, NO_KEY);
        let job = reader(&work) + keys + &db.writer("");
        plan(&work, &job).succeeds();
        ["rows/00", "rows/day=2/0"].into_iter().for_each(|name| work.write(name, "[-1, \"late\"]\n"));
        worker(&work, &job, "0/2").succeeds();
        std::fs::rename(work.path("rows/1"), work.path("aside")).unwrap();
        worker(&work, &job, "1/2").refuses(&["has lost 1 path since the plan was made", "rows/1"]);
        std::fs::rename(work.path("aside"), work.path("rows/1")).unwrap();
        worker(&work, &job, "1/2").succeeds();
        finish(&work, &job).succeeds();
        assert_has_each(&db, 120);
    }
}
