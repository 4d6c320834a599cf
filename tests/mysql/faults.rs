use std::process::Child;

use super::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Mishap, Proxy, Workspace, wait_until};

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
    let child = start_blocked(&work, &db, "session = 'SET innodb_lock_wait_timeout = 1'");
    let outcome = work.finish(child).fails(&["after 6 attempts", "Lock wait timeout"]);
    assert_eq!(outcome.counts(["retries", "rows_written", "rows_rejected"]), [5, 0, 0]);
    db.execute("ROLLBACK");
    assert_eq!(db.rows(ALL_ROWS), ["1|old", "2|old"]);
}

#[test]
fn a_killed_connection_is_made_again() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let child = start_blocked(&work, &db, "");
    db.execute(&format!("KILL {}; COMMIT", db.running("")[0]));
    assert_eq!(work.finish(child).succeeds().counts(["retries", "rows_written"]), [1, 3]);
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}

#[test]
fn a_stalled_network_times_out_and_the_transaction_is_retried() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT, name TEXT)"));
    let proxy = Proxy::new(db.port, "BEGIN", Mishap::Silence);
    let writer = Database::writer_at(&db.url(proxy.port), "tls = 'off'\ntimeout = '3s'");
    work.run(&(people(&work, 1..4) + &writer)).exits(0, &["MySQL did not answer within 3s"]);
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}

#[test]
fn a_commit_with_no_answer_is_never_sent_twice() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT, name TEXT)"));
    let proxy = Proxy::new(db.port, "COMMIT", Mishap::CutAfterSending);
    let writer = Database::writer_at(&db.url(proxy.port), "tls = 'off'");
    work.run(&(people(&work, 1..4) + &writer)).fails(&["lost during COMMIT"]);
    wait_until("the commit has landed", || !db.rows(ALL_ROWS).is_empty());
    assert_eq!(db.rows(ALL_ROWS), RIGHT);
}
