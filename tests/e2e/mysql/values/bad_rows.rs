use serde_json::json;

use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace};

const MODES: [&str; 4] = ["insert", "ignore", "upsert", "replace"];
const LAX_SERVER: &str = "session = \"SET sql_mode = '', sql_notes = 0\"";

#[test]
fn a_value_that_does_not_fit_fails_the_job_before_pre_sql() {
    for (sql_type, hive_type, good, bad, shown) in [
        ("VARCHAR(3)", "string", json!("abc"), json!("abcd"), "abcd"),
        ("TINYINT", "int", json!(127), json!(128), "128"),
        ("DECIMAL(5,1)", "decimal(5,2)", json!("1.20"), json!("1.25"), "1.25"),
        (
            "DATETIME",
            "timestamp",
            json!("2024-01-31 08:00:00"),
            json!("2024-01-31 08:00:00.5"),
            "2024-01-31 08:00:00.5",
        ),
        ("DOUBLE", "double", json!("1"), json!("NaN"), "NaN"),
        ("TEXT CHARACTER SET utf8", "string", json!("北"), json!("😀"), "😀"),
        ("INT NOT NULL DEFAULT 0", "int", json!(1), json!(null), "NULL"),
    ] {
        let schema = format!("CREATE TABLE t (id INT PRIMARY KEY, v {sql_type}); INSERT INTO t (id) VALUES (-1)");
        let (work, db) = (Workspace::new(), Database::new(&schema));
        let rows = (1..=1500).map(|id| json!([id, if id == 1234 { &bad } else { &good }]));
        let job = work.rows(&["id int", &format!("v {hive_type}")], rows) + &db.writer("pre_sql = 'DELETE FROM t'");
        work.run(&job).fails(&["rows/part, row 1234, column v", shown]);
        assert_eq!(db.rows("SELECT id FROM t"), ["-1"], "{sql_type}");
    }
}

#[test]
fn round_rounds_and_counts() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (n DECIMAL(3,1), at DATETIME)"));
    let rows = [json!(["-1.25", "2024-12-31 23:59:59.5"]), json!(["1.20", "2024-01-31 08:00:00.4"])];
    let job = work.rows(&["n decimal(5,2)", "at timestamp"], rows) + &db.writer("round = true");
    work.run(&job).exits(0, &["values rounded: 3"]);
    assert_eq!(db.rows(ALL_ROWS), ["-1.3|2025-01-01 00:00:00", "1.2|2024-01-31 08:00:00"]);
}

#[test]
fn a_duplicate_key_is_traced_to_its_row() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (700, 'old')")));
    let outcome = work.run(&(people(&work, (0..1000).rev()) + &db.writer("")));
    let outcome = outcome.fails(&["rows/part, row 300: Duplicate entry '700'", "use mode upsert"]);
    assert_eq!(outcome.counts(["rows_written", "rows_rejected"]), [0, 1]);
    assert_eq!(db.rows(ALL_ROWS), ["700|old"]);

    work.run(&(people(&work, [5, 6, 5]) + &db.writer(""))).fails(&["rows/part, row 3: Duplicate entry '5'"]);
}

#[test]
fn what_only_the_server_knows_is_traced_in_every_mode() {
    let trigger = "CREATE TABLE t (id INT PRIMARY KEY, name TEXT);
        CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW
        IF NEW.id = 77 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not that one'; END IF";
    let foreign_key = "CREATE TABLE names (name VARCHAR(8) PRIMARY KEY); INSERT INTO names VALUES ('ok');
        CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8), FOREIGN KEY (name) REFERENCES names (name))";
    let latin = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8) CHARACTER SET latin1)";
    for (schema, cause) in
        [(trigger, "not that one"), (foreign_key, "foreign key"), (latin, "column name, value \"北京\"")]
    {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let rows = (1..=200).map(|id| json!([id, if id == 77 { "北京" } else { "ok" }]));
        let reader = work.rows(&["id int", "name string"], rows);
        for mode in MODES {
            let job = reader.clone() + &db.writer(&format!("mode = '{mode}'\n{LAX_SERVER}"));
            work.run(&job).fails(&["rows/part, row 77", cause]);
            assert_eq!(db.value("SELECT COUNT(*) FROM t"), "0", "{mode}");
        }
    }
}

#[test]
fn a_row_larger_than_a_packet_is_named() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (v LONGBLOB)"));
    let job = work.rows(&["v binary"], [json!(["x"]), json!(["x".repeat(33 << 20)])]) + &db.writer("load_data = false");
    work.run(&job).fails(&["rows/part, row 2", "max_allowed_packet"]);
}

#[test]
fn a_value_that_the_tables_own_expression_cannot_take_is_a_bad_row() {
    let point = |srid: &str| format!("{srid}\0\0\0\u{1}\u{1}\0\0\0{}", "\0".repeat(16));
    let (plane, unknown) = (point("\0"), point("\u{7}"));
    for (server, column, hive_type, good, bad) in [
        ("ROWFERRY_TEST_MYSQL", "TEXT, g DATE AS (STR_TO_DATE(v, '%Y%m%d')) STORED", "string", "20240131", "x"),
        ("ROWFERRY_TEST_MYSQL", "TEXT, g TEXT AS (JSON_EXTRACT(v, '$.a')) STORED", "string", "{}", "{"),
        ("ROWFERRY_TEST_MYSQL_8_4", "TEXT, g INT AS ('a' REGEXP v) STORED", "string", "a", "("),
        ("ROWFERRY_TEST_MYSQL_8_4", "TEXT, g VARBINARY(16) AS (INET6_ATON(v)) STORED", "string", "::1", "x"),
        ("ROWFERRY_TEST_MYSQL_8_4", "POINT NOT NULL SRID 0", "binary", &plane, &unknown),
    ] {
        let work = Workspace::new();
        let db = Database::on(server, &format!("CREATE TABLE t (id INT PRIMARY KEY, v {column})"));
        let rows = (1..=9).map(|id| json!([id, if id == 4 { bad } else { good }]));
        let reader = work.rows(&["id int", &format!("v {hive_type}")], rows);
        work.run(&(reader.clone() + &db.writer(""))).fails(&["rows/part, row 4"]);
        for mode in MODES {
            db.execute("DELETE FROM t");
            let job = reader.clone() + &db.writer(&format!("mode = '{mode}'\n[settings]\nmax_rejects = 1"));
            assert_eq!(work.run(&job).succeeds().counts(["rows_written", "rows_rejected"]), [8, 1], "{mode} {column}");
        }
    }
}
