//! Every type of MySQL goes to HDFS in each format, and comes back the same.

use super::{hdfs_folder, section};
use crate::support::{Database, Workspace};

/// MySQL's type, Hive's for the formats that carry none, and some values.
const COLUMNS: [(&str, &str, [&str; 3]); 38] = [
    ("BOOLEAN", "tinyint", ["0", "1", "2"]),
    ("TINYINT", "tinyint", ["-128", "127", "0"]),
    ("TINYINT UNSIGNED", "smallint", ["0", "255", "128"]),
    ("SMALLINT", "smallint", ["-32768", "32767", "-1"]),
    ("SMALLINT UNSIGNED", "int", ["0", "65535", "32768"]),
    ("MEDIUMINT", "int", ["-8388608", "8388607", "-1"]),
    ("MEDIUMINT UNSIGNED", "int", ["0", "16777215", "1"]),
    ("INT", "int", ["-2147483648", "2147483647", "-1"]),
    ("INT UNSIGNED", "bigint", ["0", "4294967295", "2147483648"]),
    ("BIGINT", "bigint", ["-9223372036854775808", "9223372036854775807", "9007199254740993"]),
    ("BIGINT UNSIGNED", "decimal(20,0)", ["0", "18446744073709551615", "9223372036854775808"]),
    ("FLOAT", "float", ["-1.401298464324817e-45", "3.4028234663852886e38", "0.12345679"]),
    ("DOUBLE", "double", ["5e-324", "-1.7976931348623157e308", "0.30000000000000004e0"]),
    ("DECIMAL(10,2)", "decimal(10,2)", ["-99999999.99", "99999999.99", "0.10"]),
    ("DECIMAL(38,30)", "decimal(38,30)", ["CONCAT('-99999999.', REPEAT(9, 30))", "CONCAT('.', REPEAT(0, 29), 1)", "0"]),
    ("DECIMAL(65,30)", "string", ["CONCAT('-', REPEAT(9, 35), '.', REPEAT(9, 30))", "'1e-30'", "0"]),
    ("BIT(1)", "bigint", ["0", "1", "1"]),
    ("BIT(13)", "bigint", ["0", "8191", "256"]),
    ("BIT(64)", "decimal(20,0)", ["0", "18446744073709551615", "9223372036854775808"]),
    ("CHAR(5)", "string", ["''", "'北京😀ab'", "' a'"]),
    ("VARCHAR(20)", "string", ["''", "'NULL'", "' padded '"]),
    ("VARCHAR(20) CHARACTER SET latin1", "string", ["'é€'", r"'\\N'", "'\"'"]),
    ("TINYTEXT", "string", [r"'tab\t, \\ \0'", r"'line\nfeed\r\n'", "CHAR(1, 2, 3)"]),
    ("MEDIUMTEXT", "string", ["REPEAT('长', 400000)", "'\u{feff}'", "'\u{10ffff}'"]),
    ("BINARY(3)", "binary", ["x'000000'", "x'ff80fe'", "x'0a2c22'"]),
    ("VARBINARY(8)", "binary", ["''", "x'00'", r"'\\N'"]),
    ("LONGBLOB", "binary", ["REPEAT(x'ff00', 600000)", "'abcd'", "x'c3'"]),
    ("ENUM('a', '', '中,b', '2')", "string", ["''", "'中,b'", "4"]),
    ("SET('x', 'y', 'z')", "string", ["''", "'x,y,z'", "'y'"]),
    ("JSON", "json", ["'null'", r#"'{"a": [1, 2.5, "é\\n", null], "b": 18446744073709551615}'"#, "'\"text\"'"]),
    ("YEAR", "smallint", ["1901", "2155", "0"]),
    ("DATE", "date", ["'0001-01-01'", "'9999-12-31'", "'1582-10-10'"]),
    ("DATETIME", "timestamp", ["'1000-01-01 00:00:00'", "'9999-12-31 23:59:59'", "'1969-12-31 23:59:59'"]),
    // The last is a time that the job's zone skipped.
    (
        "DATETIME(6)",
        "timestamp",
        ["'1969-12-31 23:59:58.000001'", "'9999-12-31 23:59:59.999999'", "'1986-05-04 02:30:00.5'"],
    ),
    ("TIMESTAMP NULL", "instant", ["'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'", "'1988-07-01 12:00:00'"]),
    (
        "TIMESTAMP(6) NULL",
        "instant",
        ["'1970-01-01 00:00:01.000001'", "'2038-01-19 03:14:07.999999'", "'2024-02-29 16:00:00.1'"],
    ),
    ("TIME", "string", ["'-838:59:59'", "'838:59:59'", "'00:00:00'"]),
    ("TIME(6)", "string", ["'-00:00:00.000001'", "'838:59:58.999999'", "'24:00:00.5'"]),
];

const INSTANT: &str = "timestamp with local time zone";

/// Takes the keys of the writer and of the reader. For a format with no types, the reader is told the
/// columns, with `instant` as the type of MySQL's TIMESTAMP.
fn comes_back(writer: &str, reader: &str, instant: Option<&str>) {
    let each = |spell: &dyn Fn(usize, &str, &str) -> String| {
        Vec::from_iter(COLUMNS.iter().enumerate().map(|(index, (sql, hive, _))| spell(index, sql, hive))).join(", ")
    };
    let rows = [0, 1, 2].map(|row| format!("({row}, {})", COLUMNS.map(|(.., values)| values[row]).join(", ")));
    let db = Database::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, {}); CREATE TABLE source LIKE t;
         INSERT INTO source VALUES {}; INSERT INTO source (id) VALUES (3)",
        each(&|index, sql, _| format!("c{index} {sql}")),
        rows.join(", "),
    ));
    let (work, folder, zone) = (Workspace::new(), hdfs_folder(), "[settings]\ntime_zone = 'Asia/Shanghai'\n");
    let source = format!("[reader]\nplugin = 'mysql'\nurl = '{}'\ntable = 'source'\n", db.url(db.port));
    work.run(&(source + &section("writer", writer, &folder) + zone)).succeeds();

    // MariaDB's JSON is text.
    let embeds_json = writer == "'jsonl'" && !db.value("SELECT VERSION()").contains("MariaDB");
    let columns = instant.map(|instant| {
        let json = if embeds_json { "json" } else { "string" };
        let columns =
            each(&|index, _, hive| format!("'c{index} {}'", hive.replace("instant", instant).replace("json", json)));
        format!("columns = ['id int', {columns}]\n")
    });
    let reader = section("reader", reader, &folder) + &columns.unwrap_or_default();
    assert_eq!(work.run(&(reader + &db.writer("") + zone)).succeeds().counts(["rows_written"]), [4]);

    for (index, (sql, ..)) in COLUMNS.iter().enumerate() {
        let is_same = format!("a.c{index} <=> b.c{index} AND HEX(a.c{index}) <=> HEX(b.c{index})");
        let same = db.rows(&format!("SELECT id FROM source a JOIN t b USING (id) WHERE {is_same} ORDER BY id"));
        // There, JSON's null and SQL's NULL are one.
        let first = usize::from(embeds_json && *sql == "JSON");
        assert_eq!(same, ["0", "1", "2", "3"][first..], "{sql}");
    }
}

#[test]
fn through_orc() {
    comes_back("'orc'", "'orc'", None);
    comes_back("'orc'\nkeep_instants = true\ncompression = 'zstd'", "'orc'", None);
}

#[test]
fn through_parquet() {
    comes_back("'parquet'", "'parquet'", None);
    comes_back("'parquet'\ntimestamps = 'micros'\ncompression = 'zstd'", "'parquet'", None);
}

#[test]
fn through_hive_text() {
    let keys = "'text'\ndialect = 'hive'\nescape = '\\'";
    comes_back(keys, keys, Some("timestamp"));
}

#[test]
fn through_csv() {
    let keys = "'text'\nbinary = 'base64'";
    comes_back(keys, keys, Some(INSTANT));
}

#[test]
fn through_jsonl() {
    comes_back("'jsonl'", "'jsonl'", Some(INSTANT));
}
