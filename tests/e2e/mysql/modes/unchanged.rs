//! `upsert` leaves out the rows that the table has already.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Fate, Proxy, Workspace};

const COUNTS: [&str; 2] = ["rows_written", "rows_unchanged"];

#[test]
fn only_changed_rows_are_sent_unless_the_job_wants_all() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let run = |keys| work.run(&(people(&work, 0..3000) + &db.writer(&format!("mode = 'upsert'\n{keys}")))).succeeds();
    assert_eq!(run("").counts(COUNTS), [3000, 0]);
    let expected = db.rows(ALL_ROWS);
    for keys in ["", "[settings]\nsort = false"] {
        db.execute("UPDATE t SET name = UPPER(name) WHERE id % 100 = 1; UPDATE t SET name = NULL WHERE id = 2");
        db.execute("UPDATE t SET name = 'n3 ' WHERE id = 3; DELETE FROM t WHERE id = 4");
        assert_eq!(run(keys).counts(COUNTS), [33, 2967]);
        assert_eq!(db.rows(ALL_ROWS), expected);
    }
    assert_eq!(run("skip_unchanged = false").counts(COUNTS), [3000, 0]);
}

#[test]
fn every_unchanged_row_is_found_whatever_order_the_server_gives_the_key() {
    // By their bytes é and ú come last, and by the collation among the others.
    let text = |n: u64| format!("{}{n:04}", ["a", "é", "F", "ú", "z"][n as usize % 5]);
    let keys = ["k", "day, k", "kind, k", "k(8)", "id"];
    let (work, columns) = (Workspace::new(), ["id int", "day date", "kind string", "k string", "n int"]);
    let row = |n: u64| json!([n, format!("2024-01-0{}", 1 + n / 1500), if n < 1500 { "y" } else { "x" }, text(n), 0]);
    let reader = work.rows(&columns, (0..3000).map(row));
    for key in keys {
        let db = Database::new(&format!(
            "CREATE TABLE t (id INT NOT NULL, day DATE NOT NULL, kind ENUM('y', 'x') NOT NULL,
             k VARCHAR(9) COLLATE utf8mb4_unicode_ci NOT NULL, n INT, PRIMARY KEY ({key}))"
        ));
        let job = reader.clone() + &db.writer("mode = 'upsert'\n[settings]\ntransaction_rows = 700");
        work.run(&job).succeeds();
        db.execute("UPDATE t SET n = 1 WHERE id % 100 = 1; DELETE FROM t WHERE id = 2");
        assert_eq!(work.run(&job).succeeds().counts(COUNTS), [31, 2969], "{key}");
        assert_eq!(db.value("SELECT SUM(n = 0) FROM t"), "3000");
    }
}

#[test]
fn a_stretch_is_scanned_only_if_the_source_has_much_of_it() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.run(&(people(&work, 0..3000) + &db.writer(""))).succeeds();
    for (step, lists) in [(1, 1), (10, 2)] {
        let asked = Arc::new(AtomicUsize::new(0));
        let heard = asked.clone();
        let proxy = Proxy::new(db.port, move |statement| {
            heard.fetch_add(statement.text.contains("WHERE `id` IN (").into(), Relaxed);
            Fate::Pass
        });
        let rows = (0..3000).step_by(step).map(|id| json!([id, format!("n{id}")]));
        let writer = Database::writer_at(&db.url(proxy.port), "mode = 'upsert'\ntls = 'off'");
        let outcome = work.run(&(work.rows(&["id int", "name string"], rows) + &writer)).succeeds();
        assert_eq!(outcome.counts(COUNTS), [0, 3000 / step as u64]);
        // The first list is the sample.
        assert_eq!(asked.load(Relaxed), lists);
    }
}

#[test]
fn a_row_that_undoes_an_earlier_one_is_written() {
    let (work, db) =
        (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'old'), (2, 'old')")));
    let rows = [json!([1, "new"]), json!([2, "old"]), json!([1, "old"]), json!([2, "new"])];
    let outcome = work.run(&(work.rows(&["id int", "name string"], rows) + &db.writer("mode = 'upsert'"))).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["1|old", "2|new"]);
    assert_eq!(outcome.counts(COUNTS), [3, 1]);
}

#[test]
fn a_small_source_does_not_scan_a_large_table() {
    let work = Workspace::new();
    let db = Database::new("CREATE TABLE t (a VARCHAR(8), b BIGINT, n INT, PRIMARY KEY (a, b)) CHARSET latin1");
    let reader = |rows: std::ops::Range<u64>| {
        work.rows(&["a string", "b bigint", "n int"], rows.map(|n| json!([format!("k{}", n % 7), (1 << 60) + n, 1])))
    };
    work.run(&(reader(0..20_000) + &db.writer(""))).succeeds();
    db.execute("ANALYZE TABLE t");

    let asked = Arc::new(Mutex::new(Vec::new()));
    let heard = asked.clone();
    let proxy = Proxy::new(db.port, move |statement| {
        heard.lock().unwrap().extend(statement.text.starts_with("SELECT `a`").then(|| statement.text.to_owned()));
        Fate::Pass
    });
    let writer = Database::writer_at(&db.url(proxy.port), "mode = 'upsert'\ntls = 'off'");
    assert_eq!(work.run(&(reader(100..120) + &writer)).succeeds().counts(COUNTS), [0, 20]);
    let [query] = &asked.lock().unwrap()[..] else { panic!("{asked:?}") };
    assert!(db.value(&format!("EXPLAIN {query}")).contains("|range|PRIMARY|"));
}
