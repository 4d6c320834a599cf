use std::process::Child;

use crate::mysql::interrupting::{NO_KEY, SMALL_STEPS, assert_has_each, hold, with_progress};
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Fate, Proxy, Statement, Workspace, wait_until};

const RIGHT: [&str; 3] = ["1|n1", "2|n2", "3|n3"];

/// Starts a job that writes row 1 and then waits for row 2, which `db` holds in an open transaction.
fn start_blocked(work: &Workspace, db: &Database, keys: &str) -> Child {
    db.execute("INSERT INTO t VALUES (1, 'old'), (2, 'old'); BEGIN; UPDATE t SET name = 'held' WHERE id = 2");
    let child = work.start(&(people(work, 1..4) + &db.writer(&format!("mode = 'replace'\n{keys}"))));
    let watcher = db.rival();
    watcher.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
    wait_until("the job is blocked", || watcher.value("SELECT name FROM t WHERE id = 1") == "n1");
    child
}

#[test]
fn a_deadlock_victim_is_written_again_whole() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; CREATE TABLE ballast (n INT)")));
    let child = start_blocked(&work, &db, "");
    // The server ends the lighter transaction.
    db.execute(&format!("INSERT INTO ballast VALUES {}", ["(0)"; 100].join(",")));
    db.execute("UPDATE t SET name = 'held' WHERE id = 1; COMMIT");
    assert_eq!(work.finish(child).succeeds().counts(["deadlocks", "retries", "rows_written"]), [1, 1, 3]);
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}

#[test]
fn a_lock_that_is_never_freed_ends_the_job_and_is_no_bad_row() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let child = start_blocked(&work, &db, "session = 'SET innodb_lock_wait_timeout = 1'\n[settings]\nmax_rejects = 9");
    let outcome = work.finish(child).fails(&["after 6 attempts", "Lock wait timeout"]);
    assert_eq!(outcome.counts(["retries", "rows_written", "rows_rejected"]), [5, 0, 0]);
    db.execute("ROLLBACK");
    assert_eq!(db.rows(ALL_ROWS), ["1|old", "2|old"]);
}

#[test]
fn a_killed_connection_is_made_again() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let child = start_blocked(&work, &db, "");
    db.execute(&format!("KILL {}; COMMIT", db.running("%`t` ")[0]));
    assert_eq!(work.finish(child).succeeds().counts(["retries", "rows_written"]), [1, 3]);
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}

#[test]
fn a_commit_with_no_answer_is_settled_whether_or_not_it_landed() {
    for fate in [Fate::Cut, Fate::CutAfter, Fate::Stall, Fate::StallAfter] {
        let work = Workspace::new();
        let db = with_progress(&work, NO_KEY);
        let proxy = Proxy::once(db.port, |statement| statement.commits_rows(), fate);
        let writer = Database::writer_at(&db.url(proxy.port), &format!("tls = 'off'\ntimeout = '3s'\n{SMALL_STEPS}"));
        assert_eq!(work.run(&(people(&work, 0..30) + &writer)).succeeds().counts(["retries", "rows_written"]), [1, 30]);
        assert_has_each(&db, 30);
    }
}

#[test]
fn with_no_progress_table_it_is_never_sent_twice() {
    let (work, db) = (Workspace::new(), Database::new(NO_KEY));
    let cue = |statement: Statement<'_>| statement.text == "COMMIT" && statement.previous.contains("`t` ");
    let proxy = Proxy::once(db.port, cue, Fate::CutAfter);
    let writer = Database::writer_at(&db.url(proxy.port), "tls = 'off'\n[settings]\nstate_table = ''");
    work.run(&(people(&work, 1..4) + &writer)).fails(&["lost during COMMIT"]);
    wait_until("the commit has landed", || !db.rows(ALL_ROWS).is_empty());
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}

#[test]
fn a_server_that_stays_away_ends_the_job_and_a_retry_resumes() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..30) + &db.writer(&format!("reconnect_timeout = '2s'\n{SMALL_STEPS}"));
    let child = hold(&work, &db, &job, 2, |statement| statement.commits_rows()).unplug();
    work.finish(child).fails(&["gave up writing", "raise reconnect_timeout", "the same command goes on"]);
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [10]);
    assert_has_each(&db, 30);
}

#[test]
fn transactions_that_the_server_has_lost_are_written_again() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..30) + &db.writer(&format!("post_sql = 'DO 7'\n{SMALL_STEPS}"));
    let during_rows: fn(Statement<'_>) -> bool = |statement| statement.text.contains("`.`t` ");
    for (nth, cue) in [(3, during_rows), (1, |statement| statement.text == "DO 7")] {
        db.execute("DELETE FROM t");
        let held = hold(&work, &db, &job, nth, cue);
        // As on a replica that was behind.
        db.execute("DELETE FROM t WHERE id >= 10; DELETE FROM _rowferry_progress WHERE entry > 1");
        held.release.send(Fate::Cut).unwrap();
        work.finish(held.child).exits(0, &["no longer has what it had committed"]);
        assert_has_each(&db, 30);
    }
}

#[test]
fn another_client_may_update_the_table_throughout() {
    let schema = "CREATE TABLE t (n INT AUTO_INCREMENT KEY, id INT UNIQUE, name TEXT, visits INT NOT NULL DEFAULT 0)";
    let (work, db) = (Workspace::new(), Database::new(schema));
    work.run(&(work.rows(&["id int"], (0..20_000).map(|id| serde_json::json!([id]))) + &db.writer(""))).succeeds();
    let job = people(&work, 0..30_000) + &db.writer("mode = 'upsert'\n[settings]\ntransaction_rows = 200");
    let (mut child, rng, mut visits) = (work.start(&job), &mut fastrand::Rng::with_seed(1), 0);
    while child.try_wait().unwrap().is_none() {
        let updates = String::from_iter(
            (0..3).map(|_| format!("UPDATE t SET visits = visits + 1 WHERE id = {};", rng.u32(..20_000))),
        );
        visits += 3 * u32::from(db.succeeds(&format!("BEGIN; {updates} COMMIT")));
    }
    work.finish(child).succeeds();
    assert!(visits > 0);
    assert_eq!(db.value("SELECT SUM(visits) FROM t"), visits.to_string());
    work.verify(&job).succeeds();
}

#[test]
fn a_connection_that_is_closing_is_not_killed() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let no_kills = |statement: Statement<'_>| if statement.text.starts_with("KILL") { Fate::Cut } else { Fate::Pass };
    let proxy = Proxy::with_goodbyes_after(std::time::Duration::from_millis(100), db.port, no_kills);
    let job = people(&work, 1..4) + &Database::writer_at(&db.url(proxy.port), "tls = 'off'");
    assert_eq!(work.run(&job).succeeds().counts(["retries", "rows_written"]), [0, 3]);
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}
