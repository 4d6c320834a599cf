//! `upsert` leaves out the rows that the table has already.

use serde_json::json;

use super::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace};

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

    let asked = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let heard = asked.clone();
    let proxy = crate::support::Proxy::new(db.port, move |statement| {
        heard.lock().unwrap().extend(statement.text.starts_with("SELECT `a`").then(|| statement.text.to_owned()));
        crate::support::Fate::Pass
    });
    let writer = Database::writer_at(&db.url(proxy.port), "mode = 'upsert'\ntls = 'off'");
    assert_eq!(work.run(&(reader(100..120) + &writer)).succeeds().counts(COUNTS), [0, 20]);
    let [query] = &asked.lock().unwrap()[..] else { panic!("{asked:?}") };
    assert!(db.value(&format!("EXPLAIN {query}")).contains("|range|PRIMARY|"));
}
