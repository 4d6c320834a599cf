//! Whatever the key, the splits are even, and hold each row once.

use super::{NUMBERS, lines, reader};
use crate::support::{Database, Workspace};

/// Makes `s` of `n` and these columns, with so many rows.
fn fill(db: &Database, columns: &str, values: &str, rows: u32) {
    db.execute(&format!(
        "DROP TABLE IF EXISTS s; CREATE TABLE s (n INT NOT NULL, {columns});
         INSERT INTO s SELECT n, {values} FROM numbers WHERE n < {rows}"
    ));
}

/// Checks that a job gives each `n` once and in that `order`, and tells how it is split.
#[track_caller]
fn read(db: &Database, keys: &str, order: &str) -> String {
    let (work, job) = (Workspace::new(), reader(db, &format!("table = 's'\ncolumns = 'n'\n{keys}")));
    let (mut found, mut expected) =
        (lines(work.preview(&job)), db.rows(&format!("SELECT CONCAT('{{\"n\":', n, '}}') FROM s ORDER BY {order}")));
    if order == "NULL" {
        [&mut found, &mut expected].into_iter().for_each(|rows| rows.sort());
    }
    assert!(found == expected, "{} of {} rows: {}", found.len(), expected.len(), db.value("SHOW CREATE TABLE s"));
    let plan = work.check(&(job + &db.writer(""))).succeeds().stdout;
    plan.split_once(", in ").and_then(|(_, rest)| rest.split_once(';')).unwrap().0.to_owned()
}

fn database() -> Database {
    Database::new(&format!("{NUMBERS}; CREATE TABLE t (n INT)"))
}

#[test]
fn any_type_of_key_splits_evenly() {
    let db = database();
    let letters = "CONCAT(ELT(n % 7 + 1, 'a', 'B', 'é', 'E', '''', '\\\\', ''), ELT(n % 3 + 1, '\\t', ' ', 'ß'), n)";
    let members = Vec::from_iter((0..100).rev().map(|member| format!("'{member}'"))).join(",");
    for (sql_type, value) in [
        ("BIGINT", "IF(n < 95, n - 50, 9223372036854775807 - n)"),
        ("BIGINT UNSIGNED", "18446744073709551615 - n"),
        ("DECIMAL(65,30)", "10000000000000000000000000000000000 + n * 0.000000000000000000000000000001"),
        ("FLOAT", "1 + n * 1.2e-7"),
        ("FLOAT(7,2)", "n / 100"),
        ("DOUBLE", "POW(-1.1e0, n * 70)"),
        ("BIT(64)", "18446744073709551615 - n * 90000000000000000"),
        ("YEAR", "IF(n, 1950 + n, 0)"),
        ("DATE", "'0001-01-01' + INTERVAL n * n * 300 DAY"),
        ("DATETIME(6)", "'2024-01-01' + INTERVAL n MICROSECOND"),
        ("TIMESTAMP(3)", "'2024-01-01' + INTERVAL n * 1000 MICROSECOND"),
        ("TIME(1)", "SEC_TO_TIME((n - 50) * 30000.5)"),
        (&format!("ENUM({members})"), "n + 1"),
        ("SET('g','f','e','d','c','b','a')", "n"),
        ("VARBINARY(20)", "CONCAT(UNHEX(LEFT(MD5(n), 8)), REPEAT(X'00', n % 3))"),
        ("BINARY(16)", "UNHEX(MD5(n))"),
        ("VARCHAR(20)", letters),
        ("VARCHAR(20) COLLATE utf8mb4_bin", letters),
        ("CHAR(20) CHARACTER SET latin1 COLLATE latin1_german2_ci", letters),
        ("VARCHAR(20) CHARACTER SET utf16", letters),
        ("VARCHAR(20) CHARACTER SET gbk", "CONCAT(ELT(n % 3 + 1, '数', '啊', '据'), n)"),
    ] {
        fill(&db, &format!("k {sql_type} PRIMARY KEY"), value, 100);
        let keys = "split_rows = 10\nsession = \"SET time_zone = '+05:45', sql_mode = 'NO_BACKSLASH_ESCAPES'\"";
        assert_eq!(read(&db, keys, "k"), "10 splits by k", "{sql_type}");
    }
}

#[test]
fn keys_of_several_columns_are_cut_within_one_value() {
    let db = database();
    let columns = "a ENUM('z', 'a') NOT NULL, b VARCHAR(9) NOT NULL, c INT NOT NULL";
    let values = "IF(n < 3, 'a', 'z'), ELT(n % 3 + 1, 'x', 'X', 'y'), n";
    for (key, splits) in [
        ("PRIMARY KEY (a, b, c)", "15 splits by a, b, c"),
        ("UNIQUE (b, a, c)", "15 splits by b, a, c"),
        ("PRIMARY KEY (a, b DESC, c)", "15 splits by a, b, c"),
        ("PRIMARY KEY (b(1), c)", "8 splits by b, c"),
        ("KEY (c)", "1 split"),
    ] {
        fill(&db, &format!("{columns}, {key}"), values, 100);
        assert_eq!(read(&db, "split_rows = 7", "NULL"), splits, "{key}");
    }
}

#[test]
fn zero_dates_in_a_key_are_read_once() {
    let db = database();
    db.execute("SET sql_mode = 'ALLOW_INVALID_DATES'");
    let dates = "CASE WHEN n < 25 THEN '0000-00-00' WHEN n < 45 THEN '2024-00-00' WHEN n < 60 THEN '2024-02-31'
        ELSE CONCAT('2024-03-', n DIV 10) END";
    fill(&db, "d DATE NOT NULL, PRIMARY KEY (d, n)", dates, 100);
    assert_ne!(read(&db, "split_rows = 10\nzero_dates = 'null'", "d, n"), "1 split");
}

#[test]
fn split_by_may_repeat_and_hold_nulls() {
    let db = database();
    let values = "IF(n % 3 = 0, NULL, IF(n < 80, 5, n))";
    for (indexes, order, splits) in [
        (", PRIMARY KEY (n), KEY (g)", "g, n", "10 splits by g, n"),
        (", PRIMARY KEY (n)", "NULL", "8 splits by g, n"),
        (", KEY (g)", "NULL", "4 splits by g"),
    ] {
        fill(&db, &format!("g INT{indexes}"), values, 100);
        assert_eq!(read(&db, "split_rows = 10\nsplit_by = 'G'", order), splits);
    }
}

#[test]
fn dense_ids_with_gaps_and_very_many_splits_lose_nothing() {
    let db = database();
    fill(&db, "k BIGINT PRIMARY KEY", "IF(n < 3000, n, IF(n < 6000, n * 1000, n + 100000000))", 10_000);
    assert_eq!(read(&db, "split_rows = 500", "k"), "20 splits by k");
    db.execute("DELETE FROM s WHERE n >= 1100");
    assert_eq!(read(&db, "split_rows = 1", "k"), "550 splits by k");
}

#[test]
fn only_the_rows_that_are_wanted_count_for_the_splits() {
    let db = database();
    fill(&db, "k INT PRIMARY KEY", "n", 1000);
    let job =
        reader(&db, "table = 's'\ncolumns = '-n AS n'\nsplit_rows = 10\nwhere = 'n < 15 OR n >= 985 -- both ends'");
    Workspace::new().run(&(job + &db.writer(""))).exits(0, &["in 3 splits by k; one snapshot"]);
    assert_eq!(db.value("SELECT COUNT(DISTINCT n), COUNT(*), MIN(n) FROM t"), "30|30|-999");
}

#[test]
fn a_where_cannot_leave_its_parentheses() {
    let db = database();
    fill(&db, "k INT PRIMARY KEY", "n", 100);
    let read =
        |sql: &str| Workspace::new().preview(&reader(&db, &format!("table = 's'\nsplit_rows = 10\nwhere = '{sql}'")));
    assert_eq!(lines(read("n < 5) OR (n >= 70")).len(), 35);
    for sql in ["n < 5)) OR ((n >= 70", "n < 5) ORDER BY (n"] {
        read(sql).refuses(&["job.toml:6", "with this where"]);
    }
}

#[test]
fn views_and_columns_that_need_all_rows_are_one_split() {
    let db = database();
    fill(&db, "k INT PRIMARY KEY", "n", 100);
    let read = |keys: &str| lines(Workspace::new().preview(&reader(&db, &format!("split_rows = 10\n{keys}"))));
    assert_eq!(read("table = 's'\ncolumns = 'COUNT(*) c'"), [r#"{"c":100}"#]);
    assert_eq!(read("table = 's'\ncolumns = 'DISTINCT n % 2'").len(), 2);
    assert_eq!(read("table = 's'\ncolumns = '/* both */ SQL_SMALL_RESULT DISTINCT n % 2'").len(), 2);
    assert_eq!(read("table = 'numbers'").len(), 10_000);
    assert_eq!(read("table = 'numbers'\nsplit_by = 'n'").len(), 10_000);
}
