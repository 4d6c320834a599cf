use serde_json::{Value, json};

use crate::mysql::ALL_ROWS;
use crate::support::{Database, Workspace, fixture, hive_reader};

/// Writes the values into a column `v`, and gives what `shown` makes of each.
fn round_trip(hive_type: &str, sql_type: &str, values: Value, shown: &str, keys: &str) -> Vec<String> {
    let (work, db) = (Workspace::new(), Database::new(&format!("CREATE TABLE t (id INT PRIMARY KEY, v {sql_type})")));
    let rows = values.as_array().unwrap().iter().enumerate().map(|(id, value)| json!([id, value]));
    let job = work.rows(&["id int", &format!("v {hive_type}")], rows) + &db.writer(keys);
    let outcome = work.execute(work.job_command("run", &job).arg("-v"));
    assert!(!outcome.succeeds().stderr.contains("looking for the row"), "{sql_type} left the fast path");
    let verified = work.verify(&job);
    assert_eq!(verified.code, Some(0), "{sql_type}: {}{}", verified.stdout, verified.stderr);
    db.rows(&format!("SELECT {shown} FROM t ORDER BY id"))
}

#[test]
fn a_table_from_hive_arrives_exactly_in_every_mode() {
    let db = Database::new(
        "CREATE TABLE t (id INT PRIMARY KEY, c_bool BOOLEAN, c_tiny TINYINT, c_small SMALLINT, c_big BIGINT,
         c_float FLOAT, c_double DOUBLE, c_dec DECIMAL(10,2), c_wide DECIMAL(38,10), c_str TEXT, c_char CHAR(5),
         c_varchar VARCHAR(8), c_bin VARBINARY(8), c_date DATE, c_ts DATETIME(6), c_list JSON, c_map JSON, c_struct JSON)",
    );
    let reader = hive_reader("h12_orc_zlib", fixture("h12_orc_zlib/table").to_str().unwrap());
    let work = Workspace::new();
    work.run(&(reader.clone() + &db.writer("")))
        .fails(&["000000_0, row 2, column c_ts, value \"2038-01-19 03:14:08.123456789\"", "round = true"]);

    for mode in ["insert", "ignore", "upsert", "replace"] {
        db.execute("DELETE FROM t");
        let outcome = work.run(&(reader.clone() + &db.writer(&format!("mode = '{mode}'\nround = true")))).succeeds();
        assert_eq!(outcome.counts(["rows_written", "values_rounded"]), [7, 2]);
        let rows = db.rows(
            "SELECT c_bool, c_tiny, c_small, c_big, c_float + 0e0, c_double, c_dec, c_wide, c_str, c_char, c_varchar, HEX(c_bin),
             c_date, c_ts, REPLACE(CONCAT(c_list, c_map, c_struct), ' ', '') FROM t WHERE id IN (2, 3, 4) ORDER BY id",
        );
        let expected = [
            "0|127|32767|9223372036854775807|3.4028234663852886e38|1.7976931348623157e308|99999999.99|\
             9999999999999999999999999999.9999999999|中文，数据同步😀|中文|😀表情|00FF80FE|9999-12-31|\
             2038-01-19 03:14:08.123457|[7,null]{\"键\":\"值\"}{\"a\":2,\"b\":\"中\"}",
            "1|-128|-32768|-9223372036854775808|-1.401298464324817e-45|5e-324|-99999999.99|-0.0000000001|\
             tab\tquote\"'back\\slash,comma|abcde|12345678|00|1969-12-31|1969-12-31 23:59:58.500000|\
             [0]{\"k\":null}{\"a\":null,\"b\":null}",
            &["NULL"; 15].join("|"),
        ];
        assert_eq!(rows, expected, "{mode}");
    }
    work.verify(&(reader + &db.writer("round = true"))).succeeds();
}

#[test]
fn text_stays_text_whatever_the_session_says() {
    let alphabet =
        ["\\", "'", "\"", "\t", "\n", "\r", "\0", "\u{1a}", "\\N", "NULL", " ", "%", "?", ":a", "北", "😀", "');--"];
    let rng = &mut fastrand::Rng::with_seed(5);
    let texts: Vec<String> =
        (0..2000).map(|_| (0..rng.usize(..4)).map(|_| rng.choice(alphabet).unwrap()).collect()).collect();
    let expected: Vec<_> = texts.iter().map(hex::encode_upper).collect();
    let session = "session = [\"SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'\", 'SET NAMES gbk']";
    for (hive_type, sql_type, mode) in
        [("string", "TEXT", "insert"), ("string", "TEXT", "upsert"), ("binary", "BLOB", "replace")]
    {
        let keys = format!("mode = '{mode}'\n{session}");
        assert_eq!(round_trip(hive_type, sql_type, json!(texts), "HEX(v)", &keys), expected);
    }
}

#[test]
fn a_lone_column_keeps_empty_text_and_null_apart() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (v TEXT)"));
    work.run(&(work.rows(&["v string"], [json!([""]), json!([null]), json!([""])]) + &db.writer(""))).succeeds();
    assert_eq!(db.rows("SELECT QUOTE(v) FROM t ORDER BY v"), ["NULL", "''", "''"]);
}

#[test]
fn mysqls_own_types_are_filled() {
    let wide = format!("{}.{}", "9".repeat(35), "9".repeat(30));
    for mode in ["mode = 'insert'", "mode = 'upsert'"] {
        let check = |hive_type, sql_type, values, shown, expected: &[&str]| {
            assert_eq!(round_trip(hive_type, sql_type, values, shown, mode), expected, "{sql_type}");
        };
        check("string", "BIGINT UNSIGNED", json!(["18446744073709551615"]), "v", &["18446744073709551615"]);
        check(
            "string",
            "BIT(64)",
            json!(["0", "101", "18446744073709551615", null]),
            "HEX(v)",
            &["0", "65", &"F".repeat(16), "NULL"],
        );
        check("boolean", "BIT(1)", json!([true, false]), "v + 0", &["1", "0"]);
        check("string", "DECIMAL(65,30)", json!([wide]), "v", &[&wide]);
        check("int", "YEAR", json!([1901, 2155]), "v", &["1901", "2155"]);
        check("string", "ENUM('2','1','it''s')", json!(["1", "it's"]), "v", &["1", "it's"]);
        check("string", "SET('a','b')", json!(["a,b", ""]), "v", &["a,b", ""]);
        check("string", "TIME(3)", json!(["-838:59:59", "08:00:00.5"]), "v", &["-838:59:59.000", "08:00:00.500"]);
        check("string", "VARCHAR(4) CHARACTER SET gbk", json!(["北京"]), "HEX(v)", &["B1B1BEA9"]);
        check("int", "INT(5) ZEROFILL", json!([0, 70]), "v + 0", &["0", "70"]);
        check("string", "FLOAT(7,2)", json!(["0.1", "-12345.67"]), "v", &["0.10", "-12345.67"]);
        let document = r#"{"bb": 1.0, "a": [1e2, 0.1, 18446744073709551615, "\u00e9\n"]}"#;
        check("string", "JSON", json!([document]), "JSON_LENGTH(v)", &["2"]);
        check("double", "DOUBLE", json!(["0.30000000000000004"]), "v", &["0.30000000000000004"]);
    }
}

#[test]
fn only_timestamp_columns_follow_the_jobs_zone() {
    let times = || json!(["2024-01-31 08:00:00", "1988-07-01 09:00:00"]);
    let keys = "session = \"SET time_zone = '-03:30'\"\n[settings]\ntime_zone = 'Asia/Shanghai'";
    assert_eq!(round_trip("timestamp", "DATETIME", times(), "v", keys), ["2024-01-31 08:00:00", "1988-07-01 09:00:00"]);
    let in_utc = ["2024-01-31 00:00:00", "1988-07-01 00:00:00"];
    assert_eq!(round_trip("timestamp", "TIMESTAMP NULL", times(), "v", keys), in_utc);
    assert_eq!(round_trip("timestamp", "TIMESTAMP NULL", json!(in_utc), "v", ""), in_utc);
}

#[test]
fn a_zero_id_is_kept() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)"));
    work.run(&(work.rows(&["id int"], [json!([0]), json!([1])]) + &db.writer(""))).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["0", "1"]);
}

#[test]
fn values_of_many_megabytes_arrive_whole() {
    let lengths = [9 << 20, 1, 17 << 20];
    let values = json!(lengths.map(|length| "x".repeat(length)));
    assert_eq!(round_trip("string", "LONGTEXT", values, "LENGTH(v)", ""), lengths.map(|length| length.to_string()));
}
