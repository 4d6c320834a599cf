use serde_json::json;

use crate::mysql::interrupting::{SMALL_STEPS, assert_has_each, hold, kill_after};
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Fate, Profile, Workspace, wait_until};

const OLD: [&str; 1] = ["99|old"];

fn filled() -> Database {
    Database::new(&format!("{TABLE}; CREATE INDEX by_name ON t (name); INSERT INTO t VALUES (99, 'old')"))
}

fn writer(db: &Database, keys: &str) -> String {
    db.administrators_writer(&format!("mode = 'overwrite'\n{keys}\n{SMALL_STEPS}"))
}

#[track_caller]
fn assert_is_overwritten(db: &Database, count: u32) {
    assert_has_each(db, count);
    assert_eq!(db.rows("SHOW TABLES"), ["_rowferry_progress", "t"]);
    assert!(db.value("SHOW CREATE TABLE t").contains("KEY `by_name`"));
}

#[test]
fn a_kill_on_either_side_of_the_swap_leaves_one_whole_table() {
    for fate in [Fate::Cut, Fate::CutAfter] {
        let (work, db) = (Workspace::new(), filled());
        let job = people(&work, 0..50) + &writer(&db, "");
        kill_after(&work, &db, &job, 2);
        assert_eq!(db.rows(ALL_ROWS), OLD);
        hold(&work, &db, &job, 1, |statement| statement.text.contains("`.`t` TO ")).die(&db, fate.clone());
        if fate == Fate::Cut {
            assert_eq!(db.rows(ALL_ROWS), OLD)
        } else {
            assert_has_each(&db, 50)
        }
        assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [50]);
        assert_is_overwritten(&db, 50);
    }
}

#[test]
fn no_litter_outlives_a_restart_another_job_or_a_lost_staging_table() {
    let (work, db) = (Workspace::new(), filled());
    let job = people(&work, 0..50) + &writer(&db, "");
    kill_after(&work, &db, &job, 2);
    assert_eq!(work.execute(work.job_command("run", &job).arg("--restart")).succeeds().counts(["rows_resumed"]), [0]);
    assert_is_overwritten(&db, 50);

    kill_after(&work, &db, &job, 2);
    work.run(&job.replace("'rows'", "'rows/part'")).succeeds();
    assert_is_overwritten(&db, 50);

    kill_after(&work, &db, &job, 2);
    db.execute(&format!("DROP TABLE {}", db.value("SHOW TABLES LIKE '%new'")));
    work.run(&job).exits(0, &["is gone; starting over"]);

    hold(&work, &db, &job, 1, |statement| statement.text.starts_with("DROP TABLE")).die(&db, Fate::Cut);
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [0]);
    assert_is_overwritten(&db, 50);
}

#[test]
fn the_swap_gives_way_to_readers() {
    let (work, db) = (Workspace::new(), filled());
    let (reader, rival) = (people(&work, 0..5), db.rival());
    rival.execute("BEGIN; SELECT * FROM t");
    work.run(&(reader.clone() + &writer(&db, "swap_timeout = '1s'"))).fails(&["swap_timeout", "is left as it is"]);

    let child = work.start(&(reader + &writer(&db, "")));
    let renaming = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'RENAME%'";
    wait_until("it tries to swap", || db.value(renaming) == "1");
    db.execute("SET lock_wait_timeout = 3");
    assert_eq!(db.rows(ALL_ROWS), OLD);
    rival.execute("COMMIT");
    assert_eq!(work.finish(child).succeeds().counts(["rows_resumed"]), [5]);
    assert_is_overwritten(&db, 5);
}

#[test]
fn a_table_that_is_altered_meanwhile_keeps_its_change() {
    let (work, db) = (Workspace::new(), filled());
    let job = people(&work, 0..50) + &writer(&db, "");
    let held = hold(&work, &db, &job, 2, |statement| statement.commits_rows());
    db.execute("CREATE INDEX later ON t (name, id)");
    held.release.send(Fate::Pass).unwrap();
    work.finish(held.child).fails(&["was altered during the run"]);
    assert_eq!(db.rows(ALL_ROWS), OLD);
    work.run(&job).exits(0, &["starting over"]);
    assert_is_overwritten(&db, 50);
    assert!(db.value("SHOW CREATE TABLE t").contains("KEY `later`"));
}

#[test]
fn what_a_swap_would_break_is_refused() {
    for (schema, cause) in [
        ("CREATE TABLE u (id INT, CONSTRAINT child FOREIGN KEY (id) REFERENCES t (id))", "break the foreign key child"),
        ("CREATE TABLE u (id INT KEY); ALTER TABLE t ADD CONSTRAINT own FOREIGN KEY (id) REFERENCES u (id)", "key own"),
        ("CREATE TRIGGER audit AFTER INSERT ON t FOR EACH ROW SET @a = 1", "lose the trigger audit"),
        ("RENAME TABLE t TO u; CREATE VIEW t AS SELECT * FROM u", "it is a view"),
    ] {
        let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; {schema}")));
        work.check(&(people(&work, [1]) + &writer(&db, ""))).refuses(&["job.toml:9", cause]);
    }

    let (work, db) = (Workspace::new(), filled());
    let run = || work.run(&(people(&work, 0..5) + &db.writer("mode = 'overwrite'")));
    if Profile::current() == Profile::RowGrants {
        run().refuses(&["the grant CREATE, DROP, ALTER"]);
        db.execute(&format!("GRANT CREATE, DROP, ALTER ON {0}.* TO {0}", db.name));
        run().refuses(&["the grant TRIGGER"]);
        db.execute(&format!("GRANT TRIGGER ON {0}.* TO {0}", db.name));
    }
    run().succeeds();
    assert_is_overwritten(&db, 5);
}

#[test]
fn an_account_that_could_not_see_a_trigger_may_not_swap() {
    let (work, db) = (Workspace::new(), filled());
    let (job, name) = (people(&work, 0..5) + &db.writer("mode = 'overwrite'"), &db.name);
    let grant = |grants: &str, database: &str| {
        db.execute(&format!("REVOKE ALL, GRANT OPTION FROM {name}; GRANT {grants} ON `{database}`.* TO {name}"));
    };
    grant("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER", name);
    work.check(&job).refuses(&["the grant TRIGGER"]);
    grant("ALL", &format!("{}%", name.replace('_', "\\_")));
    work.run(&job).succeeds();
    assert_is_overwritten(&db, 5);
}

#[test]
fn a_source_with_no_good_row_or_a_repeated_key_leaves_the_old_table() {
    let (work, db) = (Workspace::new(), filled());
    work.run(&(people(&work, [1, 2, 1]) + &writer(&db, ""))).fails(&["row 3: Duplicate entry '1'", "repeats this key"]);
    let all_bad = work.rows(&["id int", "name string"], [json!([1, "far too long"])]);
    work.run(&(all_bad + &writer(&db, "") + "max_rejects = 1")).fails(&["allow_empty = true"]);
    work.run(&(people(&work, []) + &writer(&db, ""))).refuses(&["job.toml:9", "allow_empty = true"]);
    assert_eq!(db.rows(ALL_ROWS), OLD);
    work.run(&(people(&work, []) + &writer(&db, "allow_empty = true"))).succeeds();
    assert_is_overwritten(&db, 0);
}

#[test]
fn a_zero_date_as_a_default_is_no_obstacle() {
    let work = Workspace::new();
    let db = Database::new(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, day DATE NOT NULL DEFAULT '0000-00-00', other INT)",
    );
    for (mode, day) in [("overwrite", "2024-01-30"), ("upsert", "2024-01-31")] {
        let keys = format!("mode = '{mode}'\nsession = \"SET sql_mode = 'TRADITIONAL'\"");
        let outcome =
            work.run(&(work.rows(&["id int", "day date"], [json!([1, day])]) + &db.administrators_writer(&keys)));
        assert!(!outcome.succeeds().stderr.contains("Invalid default"));
        assert_eq!(db.rows(ALL_ROWS), [format!("1|{day}|NULL")]);
    }
    assert!(db.value("SHOW CREATE TABLE t").contains("DEFAULT '0000-00-00'"));
}
