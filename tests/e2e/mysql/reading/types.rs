use serde_json::json;

use super::{lines, reader};
use crate::support::{Database, Workspace};

/// A column's type, and values at its edges.
const EDGES: &[(&str, &[&str])] = &[
    ("TINYINT(1)", &["-128", "127", "2"]),
    ("TINYINT UNSIGNED", &["0", "255"]),
    ("SMALLINT UNSIGNED", &["65535"]),
    ("MEDIUMINT", &["-8388608", "8388607"]),
    ("MEDIUMINT UNSIGNED", &["16777215"]),
    ("INT(12) ZEROFILL", &["7", "4294967295"]),
    ("BIGINT", &["-9223372036854775808", "9223372036854775807"]),
    ("BIGINT UNSIGNED", &["18446744073709551615"]),
    ("DECIMAL(65,30)", &["-99999999999999999999999999999999999.999999999999999999999999999999", "1e-30"]),
    ("DECIMAL(8,2) ZEROFILL", &["1.5", "999999.99"]),
    ("DECIMAL(3,3)", &["-0.999", "0"]),
    ("DECIMAL(20,0)", &["-99999999999999999999"]),
    ("FLOAT", &["16777216", "1.2345678", "-3.4028234e38", "1.4e-45"]),
    ("FLOAT(9,2)", &["123456.78"]),
    ("DOUBLE", &["0.1e0 + 0.2e0", "1.7976931348623157e308", "5e-324"]),
    ("BIT(1)", &["0", "1"]),
    ("BIT(8)", &["6", "200"]),
    ("BIT(64)", &["18446744073709551615", "1"]),
    ("YEAR", &["1901", "2155", "0", "2000"]),
    ("DATE", &["'0001-01-01'", "'1582-10-10'", "'9999-12-31'"]),
    ("DATETIME(6)", &["'0001-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.999999'", "'2024-02-29'"]),
    ("TIMESTAMP(6) NULL", &["'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999999'"]),
    ("TIME(6)", &["'-838:59:59'", "'-00:00:00.000001'", "'838:59:59'", "'0:0:0'"]),
    ("ENUM('b', '1', '中')", &["'中'", "2"]),
    ("SET('a', 'b', 'c')", &["''", "'a,c'"]),
    ("JSON", &[r#"'{"a": [1, 2.5, null, "😀"], "b": 18446744073709551615}'"#, "'null'", r#"'"text"'"#]),
    ("CHAR(3)", &["''", "' a'"]),
    ("VARCHAR(9)", &["'a\\0\\t\\n\\\\ '", "'😀'", "'NULL'"]),
    ("VARCHAR(4) CHARACTER SET latin1", &["X'E98081FF'"]),
    ("VARCHAR(4) CHARACTER SET gbk", &["'数据'"]),
    ("TEXT CHARACTER SET utf16", &["'数😀'"]),
    ("TEXT COLLATE utf8mb4_bin", &["'é'"]),
    ("BINARY(3)", &["X'00'", "X'FF80'"]),
    ("BLOB", &["''", "X'00FF5C4E'"]),
    ("GEOMETRY", &["ST_GeomFromText('LINESTRING(0 0, 1.5 2)')"]),
    ("POINT", &["ST_GeomFromText('POINT(1 2)', 4326)"]),
    ("GEOMETRYCOLLECTION", &["ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2))')"]),
];

#[test]
fn every_type_arrives_in_another_table_unchanged() {
    let columns = String::from_iter(EDGES.iter().enumerate().map(|(at, (sql_type, _))| format!(", c{at} {sql_type}")));
    let db = Database::new(&format!("CREATE TABLE s (id INT PRIMARY KEY{columns}); CREATE TABLE t LIKE s"));
    for id in 0..5 {
        let values =
            String::from_iter(EDGES.iter().map(|(_, values)| format!(", {}", values.get(id).unwrap_or(&"NULL"))));
        db.execute(&format!("INSERT INTO s VALUES ({id}{values})"));
    }
    let work = Workspace::new();
    let zone = "session = \"SET time_zone = '-09:30', sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'\"";
    for rows in [
        "table = 's'",
        "query = 'SELECT * FROM s;'",
        "query = 'SELECT * FROM s WHERE id < 2 UNION ALL SELECT * FROM s WHERE id >= 2'",
    ] {
        db.execute("DELETE FROM t");
        work.run(&(reader(&db, &format!("{rows}\n{zone}")) + &db.writer(""))).succeeds();
        for (at, (sql_type, _)) in EDGES.iter().enumerate() {
            let exact = if sql_type.starts_with("FLOAT") { format!("c{at} + 0e0") } else { format!("c{at}") };
            let of = |table| db.rows(&format!("SELECT HEX(CAST({exact} AS BINARY)) FROM {table} ORDER BY id"));
            assert_eq!(of("t"), of("s"), "{sql_type} by {rows}");
        }
    }
}

#[test]
fn the_zero_year_and_shapes_are_found_again_and_other_bytes_are_no_shape() {
    let db = Database::new(
        "CREATE TABLE s (y YEAR PRIMARY KEY, g POINT); CREATE TABLE t LIKE s;
         INSERT INTO s VALUES (0, POINT(1, 2)), (2000, POINT(3, 4)); INSERT INTO t VALUES (0, POINT(9, 9))",
    );
    let (work, job) = (Workspace::new(), reader(&db, "table = 's'") + &db.writer("mode = 'upsert'"));
    work.run(&job).succeeds();
    work.verify(&job).succeeds();
    for bytes in ["X'0102'", "ST_AsBinary(g)", "ST_GeomFromText('LINESTRING(0 0, 1 1)')"] {
        let query = format!("query = \"SELECT 1999 y, {bytes} g FROM s LIMIT 1\"");
        work.run(&(reader(&db, &query) + &db.writer(""))).fails(&["row 1"]);
    }
    assert_eq!(db.rows("SELECT y + 0, ST_AsText(g) FROM t ORDER BY y"), ["0|POINT(1 2)", "2000|POINT(3 4)"]);
}

#[test]
fn expressions_have_exact_values_and_distinct_names() {
    let db = Database::new(
        "CREATE TABLE s (id INT, f FLOAT, b BIT(8), w BIT(64), y YEAR, d DECIMAL(5,2), at TIMESTAMP NULL);
         INSERT INTO s VALUES (1, 1.2345678, 6, 18446744073709551615, 2024, 999.99, '2024-07-01 12:00:00'),
                              (2, NULL, 54, 5, 0, 999.99, NULL)",
    );
    let work = Workspace::new();
    let rows = |query: &str| work.preview(&reader(&db, &format!("query = '''{query}'''"))).succeeds().rows();
    assert_eq!(
        rows(
            "SELECT id, id AS ID, 7 AS id_2, NULL, '' AS ``, f, d / 7, -d * d AS e, 'a:b' AS t, at FROM s LIMIT 1 -- end"
        ),
        [json!({
            "id": 1, "ID_3": 1, "id_2": 7, "NULL": null, "_col4": "", "f": 1.2345678, "d / 7": "142.855714",
            "e": "-999980.0001", "t": "a:b", "at": "2024-07-01 12:00:00Z"
        })]
    );
    assert_eq!(
        rows("SELECT SUM(d) s, AVG(id) a, COUNT(*) c, MAX(w) w, MIN(y) y, MAX(f) f FROM s"),
        [json!({ "s": "1999.98", "a": "1.5000", "c": 2, "w": u64::MAX, "y": 0, "f": 1.2345678 })]
    );
}

/// Some servers send 6 as the digit, which is also the byte 54.
#[test]
fn a_computed_bit_is_exact_or_a_bad_row() {
    let db = Database::new("CREATE TABLE s (id INT, b BIT(8)); INSERT INTO s VALUES (6, 6), (54, 54), (200, 200)");
    let work = Workspace::new();
    for bits in ["b", "IFNULL(b, b)", "IF(id, b, b)", "GREATEST(b, b)", "(SELECT b FROM s i WHERE i.id = s.id)"] {
        for (id, shape) in [6, 54, 200].into_iter().flat_map(|id| [(id, "{}"), (id, "SELECT * FROM ({}) x")]) {
            let query = shape.replace("{}", &format!("SELECT {bits} v FROM s WHERE id = {id}"));
            let outcome = work.preview(&reader(&db, &format!("query = '{query}'")));
            if outcome.code == Some(0) || bits == "b" {
                assert_eq!(outcome.succeeds().rows(), [json!({ "v": id })], "{query}");
            } else {
                outcome.fails(&["add + 0"]);
            }
        }
    }
}

#[test]
fn a_timestamp_is_an_instant_and_the_jobs_sql_keeps_the_sessions_zone() {
    let db = Database::new("CREATE TABLE s (at TIMESTAMP NULL); INSERT INTO s VALUES ('2024-01-01 20:00:00')");
    let job = reader(&db, "table = 's'\nwhere = \"DATE(at) = '2024-01-02'\"\nsession = \"SET time_zone = '+08:00'\"");
    let work = Workspace::new();
    assert_eq!(lines(work.preview(&job)), [r#"{"at":"2024-01-01 20:00:00Z"}"#]);
    assert_eq!(lines(work.preview(&(job + "timestamp_as_datetime = true"))), [r#"{"at":"2024-01-02 04:00:00"}"#]);
}

#[test]
fn dates_that_are_no_day_are_bad_rows_or_null() {
    let db = Database::new(
        "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE s (id INT PRIMARY KEY, d DATE, dt DATETIME, ts TIMESTAMP NULL);
         INSERT INTO s VALUES (1, '2024-01-31', NULL, NULL), (2, '0000-00-00', 0, 0), (3, '2023-02-30', NULL, NULL),
            (4, NULL, '2024-00-01 10:00:00', NULL), (5, NULL, NULL, 0), (6, '2024-02-29', NULL, NULL);
         CREATE TABLE t LIKE s",
    );
    let (work, from) = (Workspace::new(), reader(&db, "table = 's'"));
    work.run(&(from.clone() + &db.writer(""))).fails(&[".s, row 2, column d, value \"0000-00-00\"", "zero_dates"]);
    let outcome = work.run(&(from.clone() + &db.writer("[settings]\nmax_rejects = 4"))).succeeds();
    assert_eq!(outcome.counts(["rows_read", "rows_rejected"]), [6, 4]);
    assert_eq!(db.rows("SELECT id, d FROM t"), ["1|2024-01-31", "6|2024-02-29"]);
    let job =
        |kind| format!("{from}zero_dates = '{kind}'\n{}", db.writer("mode = 'replace'\n[settings]\nmax_rejects = 2"));
    let nulled = "SELECT id FROM t WHERE COALESCE(d, dt, ts) IS NULL";
    let outcome = work.run(&job("null")).succeeds();
    assert_eq!(outcome.counts(["rows_rejected", "values_nulled"]), [2, 4]);
    assert_eq!(db.rows(nulled), ["2", "5"]);
    assert_eq!(work.run(&job("null_invalid")).succeeds().counts(["rows_rejected", "values_nulled"]), [0, 6]);
    assert_eq!(db.rows(nulled), ["2", "3", "4", "5"]);
}

#[test]
fn a_datax_job_makes_null_only_a_date_of_all_zeros() {
    let db = Database::new(
        "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE s (id INT PRIMARY KEY, born DATE, seen DATETIME);
         INSERT INTO s VALUES (1, '0000-00-00', 0), (2, '1985-00-00', NULL), (3, '0000-00-00', '0000-00-00 12:00:00'),
            (4, '1985-06-00', '1985-06-00 08:30:00'), (5, '2023-02-30', '2023-02-30 01:00:00');
         CREATE TABLE t LIKE s",
    );
    let work = Workspace::new();
    let run = |dirty: u32| {
        work.write(
            "job.json",
            super::datax_copy(&db, json!({ "errorLimit": { "record": dirty } }), json!({}), json!({})),
        );
        work.execute(&mut work.command(&["run", "job.json", "--report", "report.json"]))
    };
    run(0).fails(&["1985-00-00"]);
    assert_eq!(run(4).succeeds().counts(["rows_written", "rows_rejected", "values_nulled"]), [1, 4, 2]);
    assert_eq!(db.rows("SELECT * FROM t"), ["1|NULL|NULL"]);
}

#[test]
fn a_row_may_be_larger_than_any_packet() {
    let db = Database::new("CREATE TABLE s (id INT PRIMARY KEY); INSERT INTO s VALUES (1), (2)");
    let bytes = db.value("SELECT LEAST(@@max_allowed_packet, 16777216)");
    let columns = format!("columns = [\"REPEAT(id, {bytes}) a\", \"REPEAT('x', {bytes}) b\", 'id']");
    let rows = Workspace::new().preview(&reader(&db, &format!("table = 's'\n{columns}"))).succeeds().rows();
    let long = |text: &str| text.repeat(bytes.parse().unwrap());
    assert!(rows == [1, 2].map(|id| json!({ "a": long(&id.to_string()), "b": long("x"), "id": id })));
}

#[test]
fn what_the_server_cuts_is_not_cut_in_silence() {
    let db = Database::new("CREATE TABLE s (a TEXT); INSERT INTO s VALUES (REPEAT('a', 2000)), ('b')");
    let (work, keys) = (Workspace::new(), "query = 'SELECT GROUP_CONCAT(a ORDER BY a) g FROM s'");
    assert_eq!(work.preview(&reader(&db, keys)).succeeds().rows(), [json!({ "g": "a".repeat(2000) + ",b" })]);
    let limited = format!("{keys}\nsession = 'SET group_concat_max_len = 8'");
    work.preview(&reader(&db, &limited)).fails(&["warning 1260", "GROUP_CONCAT", "raise group_concat_max_len"]);
    let too_long = "query = 'SELECT REPEAT(a, @@max_allowed_packet) FROM s LIMIT 1'";
    work.preview(&reader(&db, too_long)).fails(&["raise max_allowed_packet"]);
    work.preview(&reader(&db, "query = 'SELECT CAST(a AS SIGNED) FROM s'")).exits(0, &["warning 1292"]);
}

#[test]
fn an_invisible_column_is_read_when_it_is_named_and_can_be_the_key() {
    let db = Database::on(
        "ROWFERRY_TEST_MYSQL_8_4",
        "CREATE TABLE s (id INT INVISIBLE PRIMARY KEY, a INT); INSERT INTO s (id, a) VALUES (1, 30), (2, 20), (3, 10)",
    );
    let rows = |keys| {
        Workspace::new().preview(&reader(&db, &format!("table = 's'\nsplit_rows = 1\n{keys}"))).succeeds().rows()
    };
    assert_eq!(rows(""), [30, 20, 10].map(|a| json!({ "a": a })));
    assert_eq!(rows("columns = ['*', 'id']"), [1, 2, 3].map(|id| json!({ "a": 40 - 10 * id, "id": id })));
}
