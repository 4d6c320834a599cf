//! `rowferry verify`. The tests of types also verify each of their tables.

use serde_json::json;

use super::interrupting::NO_KEY;
use super::{TABLE, people};
use crate::support::{Database, Fate, Proxy, Workspace};

#[test]
fn each_kind_of_difference_is_counted_and_shown() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let job = people(&work, 0..100) + &db.writer("");
    work.run(&job).succeeds();
    assert_eq!(work.verify(&job).succeeds().stdout, "equal      100\nmissing    0\nextra      0\ndifferent  0\n");

    db.execute("INSERT INTO t VALUES (100, 'new')");
    work.verify(&job).fails(&["differs"]);
    work.execute(work.job_command("verify", &job).arg("--allow-extra")).succeeds();
    db.execute(
        "DELETE FROM t WHERE id IN (9, 10, 11); UPDATE t SET name = 'N20' WHERE id = 20;
         UPDATE t SET name = 'n21 ' WHERE id = 21; UPDATE t SET name = NULL WHERE id = 22",
    );
    let shown = work.execute(work.job_command("verify", &job).args(["--limit", "2"])).fails(&["differs"]).stdout;
    let expected = "equal      94\nmissing    3\nextra      1\ndifferent  3\n\n\
        missing: id = \"9\" (FILE, row 10)\nmissing: id = \"10\" (FILE, row 11)\n\n\
        extra: id = \"100\"\n\n\
        different: id = \"20\" (FILE, row 21): name is \"n20\" in the source and \"N20\" in the table\n\
        different: id = \"21\" (FILE, row 22): name is \"n21\" in the source and \"n21 \" in the table\n";
    assert_eq!(shown, expected.replace("FILE", work.path("rows/part").to_str().unwrap()));
}

#[test]
fn without_a_key_rows_are_matched_as_often_as_they_come() {
    for schema in [NO_KEY, "CREATE TABLE t (id INT, name VARCHAR(8), none INT UNIQUE)"] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let constant = if schema == NO_KEY { "" } else { ", \"none int\"" };
        let row = |id| if schema == NO_KEY { json!([id, "a"]) } else { json!([id, "a", null]) };
        let reader =
            work.rows(&["id int", "name string"], [1, 1, 1, 2].map(row)).replace("\"]", &format!("\"{constant}]"));
        let job = reader + &db.writer("");
        work.run(&job).succeeds();
        work.verify(&job).succeeds();
        db.execute("UPDATE t SET id = 2 WHERE id = 1 LIMIT 2");
        let shown = work.verify(&job).fails(&[]).stdout;
        assert!(shown.starts_with("equal      2\nmissing    2\nextra      2\n"), "{shown}");
        assert!(shown.contains("extra: id = \"2\", name = \"a\""), "{shown}");
    }
}

#[test]
fn a_table_larger_than_memory_needs_only_select() {
    let schema = "CREATE TABLE t (a VARCHAR(8), b VARBINARY(4), note TEXT, UNIQUE (a, b))";
    let (work, db) = (Workspace::new(), Database::new(schema));
    let row = |n: u32| json!([format!("é{}", n % 250), format!("{}", n / 250), format!("{n:>400}")]);
    let job = work.rows(&["a string", "b binary", "note string"], []) + &db.writer("[settings]\nmemory = '16MiB'");
    for part in 0..10 {
        let lines = (part..30_000).step_by(10).map(|n| format!("{}\n", row(n)));
        work.write(&format!("rows/part-{part}"), String::from_iter(lines));
    }
    work.run(&job).succeeds();
    db.execute(&format!("REVOKE INSERT, UPDATE, DELETE ON {0}.* FROM {0}", db.name));
    db.execute("UPDATE t SET note = CONCAT(note, '!') WHERE a = 'é7' AND b = '100'");
    let shown = work.verify(&job).fails(&[]).stdout;
    assert!(shown.starts_with("equal      29,999\nmissing    0\nextra      0\ndifferent  1\n"), "{shown}");
    assert!(shown.contains(" 25007\" in the source") && shown.contains(" 25007!\" in the table"), "{shown}");
}

#[test]
fn bad_rows_count_as_differences_unless_the_job_tolerates_them() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let reader = work.rows(&["id int", "name string"], [json!([1, "ok"]), json!([2, "far too long"])]);
    let job = |limit| reader.clone() + &db.writer(&format!("[settings]\nmax_rejects = {limit}"));
    work.run(&job(1)).succeeds();
    assert!(work.verify(&job(1)).succeeds().stdout.contains("bad        1"));
    work.verify(&job(0)).fails(&["than max_rejects allows"]);
    work.verify(&(people(&work, []) + &db.writer("pre_sql = 'DELETE FROM t'"))).fails(&["differs"]);
}

/// The proxy answers a SELECT outside a transaction from a copy that lags.
#[test]
fn the_table_is_read_where_it_is_written() {
    let schema = format!("{TABLE}; CREATE TABLE lagging LIKE t; INSERT INTO lagging VALUES (1, 'n1')");
    let (work, db) = (Workspace::new(), Database::new(&schema));
    let (scans, scanned) = std::sync::mpsc::channel();
    let proxy = Proxy::new(db.port, move |statement| {
        let is_scan = statement.text.starts_with("SELECT `id`, `name`") && scans.send(()).is_ok();
        match is_scan && statement.previous != "BEGIN" {
            true => Fate::Replace(statement.text.replace(".`t`", ".`lagging`")),
            false => Fate::Pass,
        }
    });
    // With a colon it is not prepared, and so the proxy sees it.
    let keys = "tls = 'off'\nmode = 'mirror'\nwhere = \"name <> ':a'\"";
    let job = people(&work, [1]) + &Database::writer_at(&db.url(proxy.port), keys);
    work.verify(&job).fails(&["differs"]);
    work.run(&job).succeeds();
    assert_eq!(db.rows("SELECT * FROM t"), ["1|n1"]);
    assert_eq!(scanned.try_iter().count(), 2);
}
