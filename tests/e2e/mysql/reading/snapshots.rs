//! Reading while the table changes, and while things go wrong.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{NUMBERS, lines, reader, reader_at};
use crate::mysql::interrupting::{SMALL_STEPS, kill_after, with_progress};
use crate::support::{Database, Fate, Profile, Proxy, Workspace};

const SUMS: &str = "SELECT COUNT(*), SUM(amount) FROM t";

fn accounts() -> String {
    format!(
        "{NUMBERS}; CREATE TABLE s (id INT PRIMARY KEY, amount INT); CREATE TABLE t LIKE s;
         INSERT INTO s SELECT n, 100 FROM numbers WHERE n < 1000"
    )
}

fn can_lock() -> bool {
    Profile::current() != Profile::RowGrants && std::thread::available_parallelism().unwrap().get() > 1
}

#[test]
fn money_that_moves_between_rows_and_tables_is_counted_once() {
    let db = Database::new(&accounts());
    db.execute("CREATE TABLE u LIKE s; INSERT INTO u SELECT id + 1000, amount FROM s");
    let (work, rival, is_done) = (Workspace::new(), db.rival(), &AtomicBool::new(false));
    // Leaves time for many commits between one connection's snapshot and the next's.
    let slow = Proxy::new(db.port, |statement| {
        std::thread::sleep(Duration::from_millis(if statement.text.starts_with("START") { 100 } else { 0 }));
        Fate::Pass
    });
    let from = reader_at(&db.url(slow.port), "tls = 'off'");
    let job = |keys: &str| format!("{from}{keys}\n{}", db.writer("pre_sql = 'DELETE FROM t'"));
    let tables = "table = ['s', 'u']\nsplit_rows = 20";
    let queries = "query = ['SELECT * FROM s', 'SELECT * FROM u']";
    let outcomes = std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut random = fastrand::Rng::with_seed(1);
            while !is_done.load(Ordering::Relaxed) {
                let (from, to) = (random.u32(..1000), random.u32(1000..2000));
                rival.succeeds(&format!(
                    "BEGIN; UPDATE s SET amount = amount - 1 WHERE id = {from};
                     UPDATE u SET amount = amount + 1 WHERE id = {to}; COMMIT"
                ));
            }
        });
        let run = |keys| (work.execute(work.job_command("run", &job(keys)).arg("-v")), db.value(SUMS));
        let outcomes = [tables, tables, queries].map(run);
        is_done.store(true, Ordering::Relaxed);
        outcomes
    });
    let is_shared = outcomes.iter().any(|(outcome, _)| outcome.stderr.contains(" connections\n"));
    for (outcome, sums) in outcomes {
        outcome.exits(0, &["; one snapshot"]);
        assert_eq!(sums, "2000|200000");
    }
    assert_eq!(is_shared, can_lock());
    assert_ne!(db.value("SELECT SUM(amount) FROM t WHERE id < 1000"), "100000");
}

#[test]
fn an_open_transaction_is_not_waited_for() {
    let db = Database::new(&accounts());
    let rival = db.rival();
    rival.execute("BEGIN; UPDATE s SET amount = 0");
    let outcome = Workspace::new().run(&(reader(&db, "table = 's'\nsplit_rows = 100") + &db.writer(""))).succeeds();
    assert_eq!(outcome.stderr.contains("a transaction kept its tables from being locked"), can_lock());
    rival.execute("ROLLBACK");
    assert_eq!(db.value(SUMS), "1000|100000");
}

#[test]
fn a_stored_function_is_read_over_one_connection() {
    let function = "CREATE FUNCTION Digits() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM digits)";
    let (work, db) = (Workspace::new(), Database::new(&format!("{}; {function}", accounts())));
    db.execute(&format!("GRANT EXECUTE ON {0}.* TO {0}", db.name));
    for (condition, is_shared) in [("id < digits()", false), ("id < ABS(10)", can_lock())] {
        let job = reader(&db, &format!("table = 's'\nsplit_rows = 2\nwhere = '{condition}'"));
        let outcome = work.execute(work.job_command("preview", &job).arg("-v")).succeeds();
        assert_eq!((outcome.rows().len(), outcome.stderr.contains(" connections\n")), (10, is_shared), "{condition}");
    }
}

#[test]
fn check_takes_no_lock_and_says_when_there_is_no_one_snapshot() {
    let db = Database::new(&(accounts() + "; CREATE TABLE m ENGINE = MyISAM SELECT * FROM s"));
    let is_hold = |text: &str| text.contains("LOCK") || text.starts_with("START");
    let proxy = Proxy::new(db.port, move |statement| if is_hold(statement.text) { Fate::Cut } else { Fate::Pass });
    let two_servers = format!("shards = [{{ table = 's' }}, {{ url = '{}', table = 's' }}]", db.url(db.port));
    for (keys, phrase) in [
        ("table = 's'", "10 splits by id; one snapshot"),
        ("table = 's'\nconsistent = false", "not one snapshot: consistent is false"),
        ("table = ['s', 'm']", ".m has no transactions"),
        (&two_servers, "not one snapshot: each server"),
    ] {
        let job = reader_at(&db.url(proxy.port), &format!("tls = 'off'\nsplit_rows = 100\n{keys}")) + &db.writer("");
        let plan = Workspace::new().check(&job).succeeds().stdout;
        assert!(plan.contains(phrase), "{plan}");
    }
}

#[test]
fn a_table_can_be_rewritten_from_itself() {
    let db = Database::new(&(accounts() + "; INSERT INTO t SELECT * FROM s"));
    let from = reader(&db, "table = 't'\nsplit_rows = 100\ncolumns = ['id', 'amount * 2 amount']");
    let work = Workspace::new();
    for keys in ["pre_sql = 'TRUNCATE t'", "mode = 'overwrite'", "mode = 'overwrite'\n[settings]\nsort = false"] {
        work.run(&(from.clone() + &db.administrators_writer(&format!("timeout = '20s'\n{keys}")))).succeeds();
    }
    assert_eq!(db.value(SUMS), "1000|800000");
}

/// Far more than pipes and sockets hold.
const WIDE: &str = "table = 's'\ncolumns = ['id', 'REPEAT(amount, 10000) text']";

#[test]
fn a_lost_connection_fails_the_run() {
    let db = Database::new(&accounts());
    let work = Workspace::new();
    for kill in ["KILL", "KILL QUERY"] {
        let preview = work.stalled_preview(&reader(&db, WIDE));
        db.execute(&format!("{kill} {}", db.running("SELECT").concat()));
        work.finish(preview).fails(&[&format!("{}.s: ", db.name)]);
    }
}

#[test]
fn a_stalled_consumer_is_waited_for() {
    let db = Database::new(&accounts());
    let work = Workspace::new();
    let keys = WIDE.replace("'id'", "'@@net_write_timeout > 86400 AND @@wait_timeout > 86400 AS waits'");
    let preview = work.stalled_preview(&reader(&db, &format!("{keys}\ntimeout = '2s'")));
    std::thread::sleep(Duration::from_millis(2500));
    assert_eq!(lines(work.finish(preview)).iter().filter(|line| line.contains("\"waits\":1")).count(), 1000);
}

#[test]
fn a_run_resumes_with_its_own_splits_unless_the_rows_have_changed() {
    let work = Workspace::new();
    let db = with_progress(&work, "CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
    db.execute(&format!("{NUMBERS}; CREATE TABLE s LIKE t; INSERT INTO s SELECT n, n FROM numbers WHERE n < 100"));
    // With no database in it, the URL is not led through the trap, which would make it another source.
    let url = db.url(db.port).replace(&format!("{}/{}", db.port, db.name), &db.port.to_string());
    let job = |keys: &str| reader_at(&url, &format!("table = '{}.s'\n{keys}", db.name)) + &db.writer(SMALL_STEPS);
    kill_after(&work, &db, &job("split_rows = 7"), 3);
    db.execute("INSERT INTO s VALUES (100, 'late')");
    let outcome = work.run(&job("split_rows = 50\nconnections = 1\ntimeout = '1m'")).succeeds();
    assert_eq!(outcome.counts(["rows_written", "rows_resumed"]), [101, 30]);

    db.execute("DELETE FROM t");
    kill_after(&work, &db, &job("split_rows = 7"), 3);
    work.run(&job("where = 'id >= 90'")).refuses(&["has left 30 rows", "before an edit"]);
    db.execute("UPDATE s SET name = 'changed' WHERE id = 5");
    assert!(work.run(&job("")).stderr.contains("the source has changed"));
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "30");
    let other = work.execute(work.job_command("run", &job("where = 'id >= 90'")).arg("--restart"));
    assert_eq!(other.succeeds().counts(["rows_written", "rows_resumed"]), [11, 0]);
}
