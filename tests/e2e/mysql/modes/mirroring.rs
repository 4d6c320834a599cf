//! Mode `mirror`.

use serde_json::{Value, json};

use crate::mysql::interrupting::{SMALL_STEPS, kill_after, with_progress};
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace};

const MIRROR: &str = "mode = 'mirror'\n";
const FREELY: &str = "mode = 'mirror'\nmax_deletes = '100%'\n";
const COUNTS: [&str; 3] = ["rows_written", "rows_unchanged", "rows_deleted"];

#[test]
fn only_what_differs_is_written_and_drift_is_repaired() {
    let work = Workspace::new();
    let db = Database::new(
        "CREATE TABLE t (n BIGINT AUTO_INCREMENT PRIMARY KEY, id INT NOT NULL UNIQUE, name VARCHAR(8),
         seen DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6))",
    );
    let job = people(&work, 0..3000) + &db.writer(MIRROR);
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [3000, 0, 0]);
    let untouched = "SELECT n, id, name, IF(id > 2, seen, 0) FROM t WHERE id <> 7 ORDER BY id";
    let before = db.rows(untouched);
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [0, 3000, 0]);

    db.execute("UPDATE t SET name = ELT(id + 1, 'N0', NULL, 'n2 ') WHERE id < 3; UPDATE t SET id = -1 WHERE id = 7");
    let diff = work.execute(work.job_command("check", &job).arg("--diff")).succeeds().stdout;
    for line in
        ["unchanged  2,996\ninsert     1\ndelete     1\nupdate     3\n", "delete: id = \"-1\"", "\"N0\" in the table"]
    {
        assert!(diff.contains(line), "{diff}");
    }
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [4, 2996, 1]);
    assert_eq!(db.rows(untouched), before);
    work.verify(&job).succeeds();
}

/// Random tables are mirrored one after another, and each must end as if it had been inserted.
#[test]
fn any_key_under_any_collation_ends_as_an_insert_would() {
    let texts = json!(["a", "A", "a ", "á", "i", "I", "ß", "ss", "", " ", "\t", "\\N", "'", "北"]);
    let cases = [
        ("string", "VARCHAR(4) COLLATE utf8mb4_general_ci", &texts),
        ("string", "VARCHAR(4) COLLATE utf8mb4_unicode_ci", &texts),
        ("string", "VARCHAR(4) COLLATE utf8mb4_turkish_ci", &texts),
        ("string", "VARCHAR(4) COLLATE utf8mb4_bin", &texts),
        ("string", "VARCHAR(4)", &texts),
        ("string", "CHAR(4) CHARSET gbk", &json!(["a", "A", "北", "京", "", "\\"])),
        ("binary", "VARBINARY(4)", &texts),
        ("string", "ENUM('2', '1', 'x')", &json!(["1", "2", "x"])),
        ("string", "BIGINT UNSIGNED", &json!(["18446744073709551615", "18446744073709551614", "0"])),
        ("string", "DECIMAL(30,10) ZEROFILL", &json!(["12345678901234567890.1", "12345678901234567890.2", "0", "0.5"])),
        ("string", "FLOAT", &json!(["0.1", "0.10000001", "16777216", "-0", "1e-30"])),
        ("string", "DOUBLE", &json!(["0.1", "0.10000000000000002", "1e300", "-5e-324"])),
        ("string", "BIT(9)", &json!(["0", "1", "49", "511"])),
        ("string", "DATETIME(3)", &json!(["2024-01-31", "2024-01-31 00:00:00.1", "2024-01-30 10:00:00"])),
        ("string", "TIMESTAMP(3) NULL", &json!(["2024-01-31", "2024-01-31 00:00:00.1"])),
    ];
    let random = &mut fastrand::Rng::with_seed(7);
    for (hive_type, sql_type, values) in cases {
        let id = if random.bool() { "id INT AUTO_INCREMENT PRIMARY KEY," } else { "" };
        let schema = format!(
            "CREATE TABLE t ({id} k {sql_type}, part INT, v {sql_type}, UNIQUE (k, part)); CREATE TABLE u LIKE t"
        );
        let (work, db) = (Workspace::new(), Database::new(&schema));
        let shown = if sql_type == "FLOAT" { "k + 0e0, part, v + 0e0" } else { "HEX(CONCAT(k)), part, HEX(CONCAT(v))" };
        let rows_of = |table| db.rows(&format!("SELECT {shown} FROM {table} ORDER BY 1, 2, 3"));
        for round in 0..3 {
            let mut value = || {
                random
                    .choice(values.as_array().unwrap().iter().chain([&Value::Null]).collect::<Vec<_>>())
                    .unwrap()
                    .clone()
            };
            let rows = Vec::from_iter((0..40).map(|row| json!([value(), (row % 3 > 0).then_some(row % 3), value()])));
            let reader = work.rows(&[&format!("k {hive_type}"), "part int", &format!("v {hive_type}")], rows);
            // The server drops the rows that repeat a key, and gives the rest back as a source.
            work.run(&(reader + &db.writer("mode = 'ignore'\npre_sql = 'DELETE FROM u'").replace("'t'", "'u'")))
                .succeeds();
            let source = format!(
                "[reader]\nplugin = 'mysql'\nurl = '{}'\nquery = 'SELECT k, part, v FROM u'\n",
                db.url(db.port)
            );
            let job = source + &db.writer(FREELY);
            work.run(&job).succeeds();
            assert_eq!(rows_of("t"), rows_of("u"), "{sql_type}, round {round}");
            if round == 2 {
                assert_eq!(work.run(&job).succeeds().counts(["rows_written", "rows_deleted"]), [0, 0], "{sql_type}");
            }
        }
    }
}

#[test]
fn too_many_deletes_or_no_rows_change_nothing() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.run(&(people(&work, 0..10) + &db.writer(MIRROR))).succeeds();
    let (before, job) = (db.rows(ALL_ROWS), people(&work, 6..20) + &db.writer(MIRROR));
    work.run(&job).fails(&["would delete 6 rows of 10", "max_deletes = \"50%\""]);
    work.execute(work.job_command("check", &job).arg("--diff")).fails(&["would delete 6 rows"]);
    work.run(&(job.clone() + "max_deletes = 5")).fails(&["max_deletes = 5"]);
    work.run(&(job.clone() + "max_deletes = 10\n[[transformer]]\nplugin = 'map'\nfilter = 'FALSE'"))
        .fails(&["allow_empty"]);
    assert_eq!(db.rows(ALL_ROWS), before);
    assert_eq!(work.run(&(job + "max_deletes = 6")).succeeds().counts(COUNTS), [10, 4, 6]);
    assert_eq!(
        work.run(&(people(&work, []) + &db.writer(FREELY) + "allow_empty = true")).succeeds().counts(COUNTS),
        [0, 0, 14]
    );
}

#[test]
fn a_rejected_row_never_deletes_its_old_self() {
    let schema = "CREATE TABLE t (k VARCHAR(2) COLLATE utf8mb4_general_ci PRIMARY KEY, n TINYINT)";
    for (bad, left, withheld) in [
        (json!(["é", 999]), &["e|1", "x|2"][..], 1),
        (json!(["too long", 1]), &["e|1", "g|1", "x|2"], 2),
        (json!(["e", 99_999]), &["e|1", "g|1", "x|2"], 2),
    ] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        db.execute("INSERT INTO t VALUES ('e', 1), ('g', 1), ('x', 1)");
        let job = work.rows(&["k string", "n int"], [bad, json!(["x", 2])])
            + "[[transformer]]\nplugin = 'map'\nset.n = 'CAST(n AS SMALLINT)'\n"
            + &db.writer(FREELY);
        let outcome = work.run(&(job + "[settings]\nmax_rejects = 1")).succeeds();
        assert_eq!(db.rows(ALL_ROWS), left);
        assert_eq!(outcome.counts(["rows_rejected", "deletes_withheld"]), [1, withheld]);
    }
}

/// The server refuses an `n` of 9, and the writer one of 999. Of the other two rows, one changes and one goes.
#[test]
fn a_rejected_row_keeps_an_old_self_that_the_comparison_does_not_pair_it_with() {
    let cases = [
        ("UNIQUE (k, part)", "('e', 0, 1), ('a', 0, 2)", [json!("é"), json!("á")], "á|0|3 e|0|1"),
        ("UNIQUE (k(1), part)", "('ex', 0, 1), ('x', 0, 2)", [json!("éy"), json!("x")], "ex|0|1 g|0|4 x|0|3"),
        ("UNIQUE (k, part)", "(NULL, 0, 1), ('x', 0, 2)", [Value::Null, json!("x")], "NULL|0|1 x|0|3"),
    ];
    for ((key, old, [bad, good], left), n) in cases.iter().flat_map(|case| [(case, 9), (case, 999)]) {
        let db = Database::new(&format!(
            "CREATE TABLE known (n TINYINT PRIMARY KEY); INSERT INTO known VALUES (1), (2), (3), (4);
             CREATE TABLE t (k VARCHAR(2) COLLATE utf8mb4_general_ci, part INT, n TINYINT, {key},
             FOREIGN KEY (n) REFERENCES known (n)); INSERT INTO t VALUES {old}, ('g', 0, 4)"
        ));
        let work = Workspace::new();
        let job = work.rows(&["k string", "part int", "n int"], [json!([bad, 0, n]), json!([good, 0, 3])]);
        let outcome = work.run(&(job + &db.writer(FREELY) + "[settings]\nmax_rejects = 1")).succeeds();
        assert_eq!(db.rows(ALL_ROWS).join(" "), *left, "{key}, {n}");
        let withheld = 1 + u64::from(left.contains('g'));
        assert_eq!(outcome.counts(["rows_rejected", "rows_written", "deletes_withheld"]), [1, 1, withheld]);
    }
}

#[test]
fn a_row_leaves_its_shard_only_once_another_has_taken_it() {
    let work = Workspace::new();
    let db = Database::new(
        "CREATE TABLE t (id INT PRIMARY KEY, part INT, seat INT UNIQUE); CREATE TABLE u LIKE t;
         INSERT INTO t VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3); INSERT INTO u VALUES (4, 1, 4), (5, 1, 5)",
    );
    // The first meets a seat that stays taken, and the last one that is about to be free.
    let rows = [json!([1, 1, 4]), json!([2, 1, 6]), json!([4, 1, 4]), json!([5, 0, 2])];
    let job = work.rows(&["id int", "part int", "seat int"], rows)
        + &db.writer(&format!("{FREELY}shards = [{{}}, {{ table = 'u' }}]\nshard_by = 'part'"));
    let outcome = work.run(&(job.clone() + "[settings]\nmax_rejects = 1")).succeeds();
    assert_eq!((outcome.counts(COUNTS), outcome.counts(["deletes_withheld"])), ([2, 1, 3], [1]));
    work.run(&job).fails(&["Duplicate entry"]);
    assert_eq!(db.rows("SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY 1"), ["1|0|1", "2|1|6", "4|1|4", "5|0|2"]);
}

#[test]
fn a_row_with_a_null_key_takes_over_its_own_unique_value() {
    let work = Workspace::new();
    let db = Database::new(
        "CREATE TABLE t (k INT UNIQUE, seat INT UNIQUE, n INT); INSERT INTO t VALUES (NULL, 1, 0), (NULL, 2, 0), (7, 3, 0)",
    );
    let job = work.rows(&["k int", "seat int", "n int"], [json!([null, 1, 1]), json!([7, 2, 0])]) + &db.writer(FREELY);
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [2, 0, 2]);
    assert_eq!(db.rows(ALL_ROWS), ["NULL|1|1", "7|2|0"]);
}

#[test]
fn a_key_that_the_character_set_lacks_is_a_bad_row() {
    for n in [1, 999] {
        let work = Workspace::new();
        let db = Database::new(
            "CREATE TABLE t (k VARCHAR(2) CHARSET latin1 PRIMARY KEY, n TINYINT); INSERT INTO t VALUES ('g', 1)",
        );
        let job = work.rows(&["k string", "n int"], [json!(["北", n]), json!(["a", 1]), json!(["b", 1])])
            + &db.writer(&format!("{FREELY}where = 'n > 0'\n[settings]\nmax_rejects = 1"));
        assert_eq!(work.run(&job).succeeds().counts(["rows_rejected", "rows_written"]), [1, 2]);
        assert_eq!(db.rows("SELECT k FROM t WHERE k <> 'g' ORDER BY 1"), ["a", "b"]);
    }
}

#[test]
fn a_row_with_a_zero_date_is_deleted() {
    let work = Workspace::new();
    let db = Database::new(
        "CREATE TABLE t (d DATE UNIQUE, seen DATETIME); SET sql_mode = 'ALLOW_INVALID_DATES';
         INSERT INTO t VALUES ('0000-00-00', NULL), ('2024-00-00', NULL), ('2024-02-31', NULL), (NULL, '0000-00-00')",
    );
    let job = work.rows(&["d date", "seen string"], [json!(["2024-01-31", null])]) + &db.writer(FREELY);
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [1, 0, 4]);
    assert_eq!(db.rows(ALL_ROWS), ["2024-01-31|NULL"]);
}

#[test]
fn status_tells_of_each_slice() {
    let work = Workspace::new();
    let db = with_progress(&work, TABLE);
    let job = |ids: std::ops::Range<u32>| {
        let slice = format!("where = 'id >= {} AND id < {}'\n", ids.start, ids.end);
        people(&work, ids) + &db.writer(&format!("{MIRROR}allow_empty = true\n{slice}{SMALL_STEPS}"))
    };
    let status = |job: &str| {
        let status = work.execute(work.job_command("status", job).arg("--json")).succeeds().rows().remove(0);
        json!([status["state"], status["rows_written"]])
    };
    work.run(&job(0..30)).succeeds();
    work.run(&job(30..32)).succeeds();
    assert_eq!([status(&job(0..30)), status(&job(30..32))], [json!(["finished", 30]), json!(["finished", 2])]);

    db.execute("DELETE FROM t");
    kill_after(&work, &db, &job(0..30), 1);
    work.run(&job(30..32)).succeeds();
    assert_eq!(status(&job(0..30)), json!(["none", 0]));
}

#[test]
fn a_repeated_key_is_a_bad_row() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'b')")));
    let job = work.rows(&["id int", "name string"], [json!([1, "a"]), json!([1, "b"])]) + &db.writer(MIRROR);
    work.run(&job).fails(&["row 2: it repeats the key of", "row 1"]);
    work.run(&(job + "[settings]\nmax_rejects = 1")).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["1|a"]);
}

#[test]
fn where_limits_it_to_a_slice() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT UNIQUE, dt DATE, n INT)"));
    let (today, before) = ("2024-01-31", "2024-01-30");
    db.execute(&format!(
        "INSERT INTO t VALUES (1, '{before}', 0), (NULL, '{before}', 0), (2, '{today}', 0), (3, '{today}', 0), (4, '{today}', 0)"
    ));
    let rows =
        [(Some(1), today), (Some(2), today), (Some(3), before), (Some(5), before), (None, today), (None, before)];
    let keys = format!(
        "{MIRROR}where = \"dt = '${{day:-{today}}}' -- today\"\n[settings]\nmax_rejects = 4\nreject_file = 'bad'"
    );
    let job = work.rows(&["id int", "dt date", "n int"], rows.map(|(id, dt)| json!([id, dt, 1]))) + &db.writer(&keys);
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [2, 0, 1]);
    let expected = ["NULL|30|0", "NULL|31|1", "1|30|0", "2|31|1", "3|31|0"];
    assert_eq!(db.rows("SELECT id, DAY(dt), n FROM t ORDER BY 1, 2"), expected);
    assert_eq!(
        std::fs::read_to_string(work.path("bad")).unwrap().matches("does not meet the writer's where").count(),
        3
    );
}

#[test]
fn a_unique_value_may_move_to_another_row() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, seat INT UNIQUE)"));
    let run = |seats: [u8; 4]| {
        work.run(&(work.rows(&["id int", "seat int"], (0..4).map(|id| json!([id, seats[id]]))) + &db.writer(MIRROR)))
    };
    run([1, 2, 3, 4]).succeeds();
    assert_eq!(run([2, 3, 4, 5]).succeeds().counts(COUNTS), [4, 0, 0]);
    run([3, 2, 4, 5]).fails(&["Duplicate entry"]);
    assert_eq!(db.rows(ALL_ROWS), ["0|2", "1|3", "2|4", "3|5"]);
}

#[test]
fn a_long_shift_of_unique_values_takes_few_passes() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, seat INT UNIQUE)"));
    for shift in [0, 1, 0] {
        let job = work.rows(&["id int", "seat int"], (0..3000).map(|id| json!([id, id + shift]))) + &db.writer(MIRROR);
        let [written, transactions] = work.run(&job).succeeds().counts(["rows_written", "transactions"]);
        assert!(written == 3000 && transactions <= 2, "{written} rows in {transactions} transactions");
        assert_eq!(db.value(&format!("SELECT SUM(seat = id + {shift}) FROM t")), "3000");
    }
}

#[test]
fn updates_that_cannot_meet_are_spread_over_channels() {
    let table = "CREATE TABLE t (own_id INT AUTO_INCREMENT PRIMARY KEY, id INT UNIQUE, seat INT)";
    let (work, db) = (Workspace::new(), Database::new(table));
    let job =
        |shift| work.rows(&["id int", "seat int"], (0..3000).map(|id| json!([id, id + shift]))) + &db.writer(MIRROR);
    work.run(&job(0)).succeeds();
    assert_eq!(work.run(&job(1)).succeeds().counts(["rows_written", "transactions"]), [3000, 3]);
    assert_eq!(db.value("SELECT SUM(seat = id + 1) FROM t"), "3000");
}

#[test]
fn a_killed_run_compares_again_and_keeps_its_books() {
    let work = Workspace::new();
    let db = with_progress(&work, TABLE);
    work.run(&(people(&work, 0..100) + &db.writer(""))).succeeds();
    let job = people(&work, 20..150) + &db.writer(&format!("{MIRROR}{SMALL_STEPS}"));
    kill_after(&work, &db, &job, 4);
    let outcome = work.run(&job).exits(0, &["resuming"]);
    assert_eq!((outcome.counts(COUNTS), outcome.counts(["rows_resumed"])), ([50, 80, 20], [20]));
    work.verify(&job).succeeds();
}

#[test]
fn pre_sql_comes_before_the_comparison() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'n1'), (2, 'n2')")));
    let job = people(&work, 1..3) + &db.writer(MIRROR) + "pre_sql = 'DELETE FROM t WHERE id = 1'";
    assert_eq!(work.run(&job).succeeds().counts(COUNTS), [1, 1, 0]);
    assert_eq!(db.rows(ALL_ROWS), ["1|n1", "2|n2"]);
}

#[test]
fn pre_sql_does_not_run_when_no_row_is_good() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'n1')")));
    let job = work.rows(&["id int", "name string"], [json!([1, "much too long"])]) + &db.writer(MIRROR);
    work.run(&(job + "pre_sql = 'DELETE FROM t'\n[settings]\nmax_rejects = 1")).fails(&["allow_empty"]);
    assert_eq!(db.rows(ALL_ROWS), ["1|n1"]);
}

#[test]
fn a_foreign_key_that_carries_deletes_back_to_the_table_is_refused() {
    let schema = |parent: &str, rule: &str, rule_of_u: &str| {
        Database::new(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8), parent INT);
             CREATE TABLE u (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE {rule_of_u});
             ALTER TABLE t ADD CONSTRAINT up FOREIGN KEY (parent) REFERENCES {parent} (id) ON DELETE {rule}"
        ))
    };
    let work = Workspace::new();
    let run = |db: &Database, keys: &str| work.run(&(people(&work, 0..1) + &db.writer(MIRROR) + keys));
    for (parent, rule) in [("t", "CASCADE"), ("t", "SET NULL"), ("u", "SET NULL")] {
        let db = schema(parent, rule, "CASCADE");
        run(&db, "").refuses(&["the foreign key up", "RESTRICT"]);
        run(&db, "session = 'SET foreign_key_checks = 0'").succeeds();
    }
    run(&schema("t", "RESTRICT", "CASCADE"), "").succeeds();
    run(&schema("u", "CASCADE", "SET NULL"), "").succeeds();
}

#[test]
fn what_cannot_be_mirrored_is_refused() {
    for (schema, keys, phrase) in [
        ("CREATE TABLE t (id INT, name TEXT)", MIRROR, "has no primary or unique key that the source fills"),
        (&format!("{TABLE} ENGINE = MyISAM"), MIRROR, "has no transactions"),
        (TABLE, "mode = 'mirror'\nwhere = 'day = 1'", "job.toml:10: where cannot be used"),
        (TABLE, "mode = 'mirror'\nwhere = '${day:-}'", "where is empty"),
        (
            "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT)",
            "mode = 'mirror'\nwhere = 'id > 0'\ngenerate_ids = true",
            "where cannot be used with generate_ids",
        ),
        (TABLE, "where = 'id = 1'", "used only with mode = \"mirror\""),
    ] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        work.run(&(people(&work, 0..1) + &db.writer(keys))).refuses(&[phrase]);
    }
}
