use serde_json::json;

use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Profile, Workspace};

const SURROGATE: &str = "CREATE TABLE t (
    id BIGINT AUTO_INCREMENT PRIMARY KEY, cid VARCHAR(8) NOT NULL UNIQUE, n INT, note VARCHAR(8) DEFAULT 'new')";

#[test]
fn each_mode_meets_an_old_row_in_its_way() {
    for (mode, met, written, ignored) in
        [("ignore", "1|a|0|old", 1, 1), ("upsert", "1|a|1|old", 2, 0), ("replace", "0|a|1|new", 2, 0)]
    {
        let (work, db) = (Workspace::new(), Database::new(SURROGATE));
        db.execute("INSERT INTO t VALUES (1, 'a', 0, 'old'), (2, 'z', 0, 'old')");
        let reader = work.rows(&["cid string", "n int"], [json!(["b", 2]), json!(["a", 1])]);
        let outcome = work.run(&(reader + &db.writer(&format!("mode = '{mode}'\ncolumns = ['cid', 'n']")))).succeeds();
        assert_eq!(db.rows("SELECT id = 1, cid, n, note FROM t ORDER BY cid"), [met, "0|b|2|new", "0|z|0|old"]);
        assert_eq!(outcome.counts(["rows_read", "rows_written", "rows_ignored"]), [2, written, ignored]);
    }
}

#[test]
fn the_fastest_allowed_method_is_used_and_a_slower_one_explained() {
    let (work, db) =
        (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8), other INT)"));
    let run = |keys| work.run(&(people(&work, 0..3) + &db.writer(keys)));
    let (plain, upsert): (&[_], &[_]) = match Profile::current() {
        Profile::AllGrants => (&["by LOAD DATA"], &["by LOAD DATA through a temporary table"]),
        Profile::RowGrants => (&["by LOAD DATA"], &["by multi-row INSERT", "the grant CREATE TEMPORARY TABLES"]),
        Profile::NoLocalInfile => (&["by multi-row INSERT", "local_infile is off"], &["by multi-row INSERT"]),
    };
    for (keys, phrases) in [("", plain), ("mode = 'upsert'", upsert), ("mode = 'replace'", plain)] {
        run(keys).exits(0, phrases);
    }
    run("mode = 'replace'\nload_data = false").exits(0, &["by multi-row INSERT"]);
}

#[test]
fn of_repeated_keys_the_last_wins_or_the_first() {
    for (mode, winner) in [("upsert", 2), ("replace", 2), ("ignore", 0)] {
        let (work, db) = (Workspace::new(), Database::new(SURROGATE));
        // Each key comes three times, in as many spellings that the server holds equal.
        let row = |n: u32| json!([format!("{}{}", ["key", "KEY", "Key"][n as usize / 1000], n * 7 % 1000), n / 1000]);
        let reader = work.rows(&["cid string", "n int"], (0..3000).map(row));
        let job = reader + &db.writer(&format!("mode = '{mode}'\n[settings]\ntransaction_rows = 100"));
        let ignored = if mode == "ignore" { 2000 } else { 0 };
        assert_eq!(work.run(&job).succeeds().counts(["rows_written", "rows_ignored"]), [3000 - ignored, ignored]);
        assert_eq!(db.rows("SELECT n, COUNT(*) FROM t GROUP BY n"), [format!("{winner}|1000")], "{mode}");
    }
}

#[test]
fn new_keys_among_old_ones_all_arrive() {
    for (mode, old) in [("ignore", 0), ("upsert", 1), ("replace", 1)] {
        let (work, db) = (Workspace::new(), Database::new(SURROGATE));
        let load = |step, n: u32, keys: &str| {
            let rows = (0..6000).step_by(step).map(|key| json!([format!("{key:05}"), n]));
            work.run(&(work.rows(&["cid string", "n int"], rows) + &db.writer(keys))).succeeds()
        };
        load(2, 0, "");
        load(1, 1, &format!("mode = '{mode}'\n[settings]\ntransaction_rows = 100"));
        let found = db.rows("SELECT cid % 2, n, COUNT(*) FROM t GROUP BY 1, 2 ORDER BY 1");
        assert_eq!(found, [format!("0|{old}|3000"), "1|1|3000".to_owned()], "{mode}");
    }
}

#[test]
fn sixteen_channels_refresh_a_table_without_deadlocks() {
    let (work, db) = (Workspace::new(), Database::new(SURROGATE));
    for (n, mode) in ["insert", "replace", "upsert"].into_iter().enumerate() {
        let reader =
            work.rows(&["cid string", "n int"], (0..16_000).map(|id| json!([format!("{:x}", id * 7919 % 16_001), n])));
        let job = reader + &db.writer(&format!("mode = '{mode}'\n[settings]\ntransaction_rows = 250"));
        let [written, deadlocks] = work.run(&job).succeeds().counts(["rows_written", "deadlocks"]);
        // InnoDB locks the gap at the border of two ranges, so one is rare but possible.
        assert!(written == 16_000 && deadlocks <= 1, "{mode}: {written} rows, {deadlocks} deadlocks");
        assert_eq!(db.rows("SELECT n, COUNT(*) FROM t GROUP BY n"), [format!("{n}|16000")]);
    }
}

#[test]
fn ignore_counts_more_old_rows_than_the_server_keeps_warnings() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.run(&(people(&work, 0..5000) + &db.writer(""))).succeeds();
    let outcome = work.run(&(people(&work, 0..6000) + &db.writer("mode = 'ignore'"))).succeeds();
    assert_eq!(outcome.counts(["rows_written", "rows_ignored"]), [1000, 5000]);
}

#[test]
fn running_out_of_ids_is_never_taken_for_a_conflict() {
    for mode in ["insert", "ignore", "upsert", "replace"] {
        let schema = "CREATE TABLE t (n TINYINT AUTO_INCREMENT PRIMARY KEY, id INT UNIQUE, name TEXT)";
        let (work, db) = (Workspace::new(), Database::new(&format!("{schema}; INSERT INTO t VALUES (120, -1, 'old')")));
        work.run(&(people(&work, 0..20) + &db.writer(&format!("mode = '{mode}'")))).fails(&["make it a BIGINT"]);
        assert_eq!(db.rows(ALL_ROWS), ["120|-1|old"], "{mode}");
    }
}

#[test]
fn a_mode_that_needs_a_key_is_refused_without_one() {
    let schema = "CREATE TABLE t (n INT AUTO_INCREMENT PRIMARY KEY, id INT, name TEXT, other INT, UNIQUE (id, other));
        CREATE TABLE u (id INT)";
    for mode in ["ignore", "upsert", "replace"] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let run = |sql| work.run(&(people(&work, 0..2) + &db.writer(&format!("mode = '{mode}'\npre_sql = '{sql}'"))));
        for sql in ["", "DELETE FROM u", "UPDATE t SET name = \"delete\""] {
            run(sql).refuses(&["job.toml:9", "fills no unique key", "mode insert"]);
        }
        for sql in ["delete from `t` where id < 2", "DO 0; DELETE t FROM t"] {
            run(sql).succeeds();
            assert_eq!(db.rows("SELECT id, name FROM t ORDER BY id"), ["0|n0", "1|n1"]);
        }
    }
}

#[test]
fn a_key_that_the_server_completes_or_a_view_hides_will_do() {
    for schema in [
        "CREATE TABLE t (id INT, name TEXT, shop INT DEFAULT 1, UNIQUE (shop, id))",
        "CREATE TABLE t (id INT, name TEXT, twice INT AS (2 * id) STORED UNIQUE)",
        "CREATE TABLE u (id INT PRIMARY KEY, name TEXT); CREATE VIEW t AS SELECT * FROM u",
    ] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        for _ in 0..2 {
            work.run(&(people(&work, 0..2) + &db.writer("mode = 'upsert'"))).succeeds();
        }
        assert_eq!(db.rows("SELECT id, name FROM t ORDER BY id"), ["0|n0", "1|n1"], "{schema}");
    }
    let (work, db) =
        (Workspace::new(), Database::new("CREATE TABLE u (id INT, name TEXT); CREATE VIEW t AS SELECT * FROM u"));
    work.run(&(people(&work, 0..2) + &db.writer("mode = 'upsert'"))).refuses(&["fills no unique key"]);
}

#[test]
fn a_row_with_null_in_every_key_is_a_bad_row() {
    for mode in ["ignore", "upsert", "replace"] {
        let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (a INT UNIQUE, b INT UNIQUE)"));
        let reader = work.rows(&["a int", "b int"], [json!([1, null]), json!([null, null]), json!([null, 2])]);
        let run = |keys| work.run(&(reader.clone() + &db.writer(&format!("mode = '{mode}'\n{keys}"))));
        run("").fails(&["row 2, column a", "every run would add it again"]);
        for _ in 0..2 {
            assert_eq!(run("[settings]\nmax_rejects = 1").succeeds().counts(["rows_rejected"]), [1]);
        }
        assert_eq!(db.rows("SELECT * FROM t ORDER BY a, b"), ["NULL|2", "1|NULL"], "{mode}");
        run("pre_sql = 'DELETE FROM t'").succeeds();
        assert_eq!(db.value("SELECT COUNT(*) FROM t"), "3");
    }
}

#[test]
fn statement_logging_and_myisam_fall_back_to_one_channel() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let job =
        people(&work, 0..50) + &db.administrators_writer("mode = 'upsert'\nsession = 'SET binlog_format = STATEMENT'");
    work.run(&job).exits(0, &["binlog_format is STATEMENT"]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "50");

    db.execute("ALTER TABLE t ENGINE = MyISAM");
    work.run(&(people(&work, 50..60) + &db.writer(""))).exits(0, &["has no transactions"]);
    work.run(&(people(&work, 59..61) + &db.writer(""))).fails(&["Duplicate entry", "with no transactions"]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "60");
}

#[test]
fn an_upsert_of_whole_rows_goes_in_place_and_never_sets_off_a_delete() {
    let (work, db, elsewhere) = (Workspace::new(), Database::new(TABLE), Database::new("DO 0"));
    let run = || {
        db.execute("INSERT INTO t VALUES (1, 'old') ON DUPLICATE KEY UPDATE name = 'old'");
        let outcome = work.run(&(people(&work, 0..3) + &db.writer("mode = 'upsert'"))).succeeds();
        assert_eq!(db.rows(ALL_ROWS), ["0|n0", "1|n1", "2|n2"]);
        outcome.stderr.contains("in place") && !outcome.stderr.contains("rows go by INSERT")
    };
    assert_eq!(run(), Profile::current() == Profile::AllGrants);

    // The job's account cannot see this table.
    for action in ["CASCADE", "RESTRICT"] {
        elsewhere.execute(&format!(
            "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES {}.t (id) ON DELETE {action}); INSERT INTO child VALUES (1)",
            db.name
        ));
        assert!(!run());
        assert_eq!(elsewhere.rows("SELECT * FROM child"), ["1"]);
        elsewhere.execute("DROP TABLE child");
    }
    db.execute("CREATE TRIGGER noted AFTER UPDATE ON t FOR EACH ROW SET @noted = 1");
    assert!(!run());
}
