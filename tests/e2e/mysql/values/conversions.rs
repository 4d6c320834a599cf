//! `conversions = "datax"`. Where DataX sends a value's text, the server itself is the reference.

use serde_json::json;

use crate::support::{Database, Outcome, Workspace};

const DIRTY: &str = "(dirty)";
const SETTINGS: &str = "[settings]\ntime_zone = 'GMT+8'\nmax_rejects = '100%'\n";

/// A table with a column `v`, and a job that fills it.
struct Trial {
    work: Workspace,
    db: Database,
    sql_type: String,
    /// How a value is compared.
    shown: &'static str,
}

fn into(sql_type: &str) -> Trial {
    let db = Database::new(&format!("CREATE TABLE t (id INT PRIMARY KEY, v {sql_type})"));
    let shown = if sql_type.starts_with("BI") && !sql_type.starts_with("BIG") { "HEX(v)" } else { "CONCAT(v)" };
    Trial { work: Workspace::new(), db, sql_type: sql_type.to_owned(), shown }
}

impl Trial {
    fn job(&self, hive_type: &str, values: &[&str], keys: &str) -> String {
        let is_bare = matches!(hive_type, "int" | "bigint" | "boolean");
        let cell = |text: &str| if is_bare { text.parse().unwrap() } else { json!(text) };
        let rows = values.iter().enumerate().map(|(id, value)| json!([id, cell(value)]));
        let writer = self.db.writer(&format!("conversions = 'datax'\ncolumns = ['id', 'v']\n{keys}"));
        self.work.rows(&["id int", &format!("v {hive_type}")], rows) + &writer + SETTINGS
    }

    fn run(&self, hive_type: &str, values: &[&str], keys: &str) -> Outcome {
        self.db.execute("DELETE FROM t");
        self.work.run(&self.job(hive_type, values, keys))
    }

    fn stored(&self, rows: usize) -> Vec<String> {
        let of_row = |id| self.db.rows(&format!("SELECT {} FROM t WHERE id = {id}", self.shown)).pop();
        (0..rows).map(|id| of_row(id).unwrap_or(DIRTY.to_owned())).collect()
    }

    #[track_caller]
    fn with(&self, keys: &str, hive_type: &str, cases: &[(&str, &str)]) -> &Self {
        let (values, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
        self.run(hive_type, &values, keys).succeeds();
        assert_eq!(self.stored(cases.len()), expected, "{hive_type} {values:?} into {}", self.sql_type);
        self
    }

    #[track_caller]
    fn gives(&self, hive_type: &str, cases: &[(&str, &str)]) -> &Self {
        self.with("", hive_type, cases)
    }

    /// The texts fare as they do in a strict INSERT.
    #[track_caller]
    fn agrees_with_server(&self, texts: &[&str]) {
        self.db.execute("SET sql_mode = 'STRICT_ALL_TABLES'");
        self.db.execute(
            "CREATE PROCEDURE put(id INT, v TEXT) BEGIN
             DECLARE CONTINUE HANDLER FOR SQLEXCEPTION, 1265 BEGIN END; INSERT INTO t VALUES (id, v); END",
        );
        for (id, text) in texts.iter().enumerate() {
            self.db.execute(&format!("CALL put({id}, '{text}')"));
        }
        let expected = self.stored(texts.len());
        assert!(expected.iter().any(|value| value == DIRTY) && expected.iter().any(|value| value != DIRTY));
        self.gives("string", &Vec::from_iter(texts.iter().copied().zip(expected.iter().map(String::as_str))));
    }
}

#[test]
fn text_meets_a_number_as_on_the_server() {
    let texts = [
        "19.5",
        "-19.5",
        "20.5",
        "19.4",
        "1.25",
        "1.35",
        "-0.4",
        "-0.5",
        "-0",
        "1e2",
        "1.5E1",
        " 5",
        ".5",
        "5.",
        "+5",
        "true",
        "  ",
        "NaN",
        "0x10",
        "12abc",
        "1,000",
        "99999",
        "18446744073709551615",
        "18446744073709551616",
    ];
    for sql_type in ["SMALLINT", "BIGINT UNSIGNED", "DECIMAL(5,1)", "DECIMAL(5,1) UNSIGNED", "DOUBLE", "FLOAT(7,1)"] {
        into(sql_type).agrees_with_server(&texts);
    }
}

#[test]
fn text_meets_text_and_members_as_on_the_server() {
    for sql_type in ["CHAR(3)", "VARCHAR(3)", "BINARY(3)"] {
        into(sql_type).agrees_with_server(&["", "a", "ab ", "北 ", "ab    ", "abc\t\n", "abcd", "abc d"]);
    }
    let names = ["a", "A", "a ", " a", "be", "BÉ", "é", "1", "02", "+3", "7", "5", "", "1.0", "x"];
    into("ENUM('a','Bé','3x','7')").agrees_with_server(&names);
    into("ENUM('a','Bé','3x','7') COLLATE utf8mb4_bin").agrees_with_server(&names);
    into("SET('a','b','c')").agrees_with_server(&["c,a", "a,a", "C,a", "a ", "a, b", "a,", "a,,b", "5", "0", "8", ""]);
}

#[test]
fn empty_text_is_null_in_a_number() {
    into("INT").gives("string", &[("", "NULL"), ("1", "1")]).with("empty_as_null = false", "string", &[("", DIRTY)]);
    into("DECIMAL(5,2) NOT NULL").gives("string", &[("", DIRTY), ("1", "1.00")]);
    into("DATE").gives("string", &[("", DIRTY), ("20240301", "2024-03-01")]);
}

#[test]
fn tinyint_year_and_bit_take_a_long_or_a_boolean() {
    into("TINYINT")
        .gives("string", &[("19.9", "19"), ("-19.9", "-19"), ("127.9", "127"), ("128", DIRTY)])
        .gives("double", &[("19.9", "19")])
        .gives("boolean", &[("true", "1")]);
    into("INT").gives("double", &[("2.5", "3"), ("-2.5", "-3")]).gives("boolean", &[("true", DIRTY)]);
    let years = [("2024.9", "2024"), ("0", "0000"), ("69", "2069"), ("70", "1970"), ("100", DIRTY)];
    let year = into("YEAR");
    year.gives("string", &years).work.verify(&year.job("string", &years.map(|(text, _)| text), "")).succeeds();
    into("BIT(1)").gives("int", &[("6", "1"), ("0", "0")]).gives("string", &[("TRUE", "1"), ("0", "0")]);
    into("BIT(8)").gives("int", &[("6", "6"), ("256", DIRTY)]).gives("boolean", &[("true", "1")]);
}

#[test]
fn what_fails_a_job_in_datax_fails_it_here() {
    for (sql_type, text) in [("TINYINT", ""), ("TINYINT", "true"), ("YEAR", "soon"), ("BIT(1)", "yes")] {
        let trial = into(sql_type);
        trial.run("string", &["1", text], "").fails(&["column v", "fails the whole job"]);
        assert_eq!(trial.db.value("SELECT COUNT(*) FROM t"), "0");
    }
    for (hive_type, sql_type) in [("double", "DATE"), ("decimal(8,0)", "DATE"), ("int", "BLOB"), ("date", "YEAR")] {
        into(sql_type).run(hive_type, &[], "").refuses(&["cannot go into column v", "DataX converts no"]);
    }
    let trial = into("INT");
    let job = trial.job("int", &[], "empty_as_null = true").replace("conversions = 'datax'", "");
    trial.work.check(&job).refuses(&["empty_as_null needs conversions"]);
}

#[test]
fn dates_go_into_any_date_type() {
    into("DATE")
        .gives("string", &[("2024-03-02 23:59:59.9", "2024-03-02"), ("2024-02-31", DIRTY), ("2024/03/01", DIRTY)])
        .with("formats = { extra = ['yyyy/MM/dd'] }", "string", &[("2024/03/01", "2024-03-01"), ("20240301", DIRTY)])
        .gives("timestamp", &[("2024-03-02 10:11:12", "2024-03-02")])
        .gives("bigint", &[("1709222400000", "2024-03-01"), ("1709222399999", "2024-02-29")]);
    into("TIME(1)")
        .gives("timestamp", &[("2024-03-02 10:11:12.59", "10:11:12.5")])
        .gives("string", &[("2024-03-02 10:11:12", "10:11:12.0"), ("-100:00:00", "-100:00:00.0"), ("10:11", DIRTY)]);
    into("TIMESTAMP(3) NULL")
        .gives("string", &[("2024-03-01 08:00:00.5", "2024-03-01 00:00:00.500"), ("1960-01-01", DIRTY)])
        .gives("bigint", &[("1500", "1970-01-01 00:00:01.500")]);
}

#[test]
fn a_fraction_of_a_second_is_kept_or_goes_as_it_did() {
    let late = "2024-03-01 23:59:59.9999";
    into("DATETIME(6)").gives("string", &[(late, "2024-03-01 23:59:59.999900")]);
    into("DATETIME(3)").gives("timestamp", &[(late, "2024-03-01 23:59:59.999")]);
    let whole = into("DATETIME");
    whole.db.execute("INSERT INTO t VALUES (0, '2024-03-01 23:59:59.999')");
    let by_server = whole.db.value("SELECT v FROM t");
    whole.gives("timestamp", &[(late, &by_server)]).gives("string", &[(late, "2024-03-01 23:59:59")]).with(
        "read_from = 'files'",
        "timestamp",
        &[(late, "2024-03-01 23:59:59")],
    );
    assert_eq!(whole.run("string", &[late, "2024-03-01"], "").counts(["values_rounded"]), [1]);
    into("VARCHAR(19)").gives("timestamp", &[(late, "2024-03-01 23:59:59")]);
    into("VARCHAR(30)").gives("timestamp", &[(late, late)]);
}

#[test]
fn a_text_column_takes_dataxs_text() {
    let trial = into("VARCHAR(40)");
    let doubles = ["100", "0.00012", "1e14", "1e15", "1234567890123456.8", "1.2345678901234568e17", "1e-15", "1e-16"];
    trial.db.execute("CREATE TABLE d (id INT AUTO_INCREMENT PRIMARY KEY, v DOUBLE)");
    trial.db.execute(&format!("INSERT INTO d (v) VALUES ({})", doubles.join("), (")));
    let by_server = trial.db.rows("SELECT v FROM d ORDER BY id");
    trial
        .gives("double", &Vec::from_iter(doubles.into_iter().zip(by_server.iter().map(String::as_str))))
        .with("read_from = 'files'", "double", &[("100", "100.0"), ("1e14", "1.0E14")])
        .gives("decimal(5,2)", &[("1.50", "1.50")])
        .gives("boolean", &[("true", "true")])
        .with("formats = { date = 'yyyyMMdd' }", "date", &[("2024-03-01", "20240301")]);
}

#[test]
fn the_transformers_kinds_reach_the_writer() {
    let db =
        Database::new("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, seen DATETIME, price TEXT, n INT, day TEXT)");
    let work = Workspace::new();
    let rows = [["18446744073709551615", "1709251200000", "1.50", "19.9", "2024-03-01"], ["x", "0", "0", "0", "0"]];
    let job = work.rows(&["a string", "b string", "c string", "d string", "e string"], rows.map(|row| json!(row)))
        + "[[transformer]]\nplugin = 'datax'\ncolumns = [{ index = 0, type = 'long' }, { index = 1, type = 'long' }, \
           { index = 2, type = 'double' }, { index = 3, type = 'double' }, { index = 4, type = 'date' }]\n"
        + &db.writer("conversions = 'datax'\ncolumns = ['id', 'seen', 'price', 'n', 'day']")
        + SETTINGS;
    assert_eq!(work.run(&job).succeeds().counts(["rows_written", "rows_rejected"]), [1, 1]);
    assert_eq!(
        db.rows(crate::mysql::ALL_ROWS),
        ["18446744073709551615|2024-03-01 08:00:00|1.50|20|2024-03-01 00:00:00"]
    );
}
