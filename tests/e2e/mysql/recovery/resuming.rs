//! Which run a command goes on with, and when it cannot.

use serde_json::json;

use crate::mysql::interrupting::{NO_KEY, SMALL_STEPS, assert_has_each, hold, kill_after, with_progress};
use crate::mysql::{TABLE, people};
use crate::support::{Database, Fate, Profile, Workspace, fixture, plugin};

const COUNT: &str = "SELECT COUNT(*) FROM t";

#[test]
fn a_retry_resumes_under_another_name_and_tuning_and_the_next_run_is_new() {
    for schema in [NO_KEY, TABLE] {
        let work = Workspace::new();
        let (db, reader) = (with_progress(&work, schema), people(&work, (0..100).rev()));
        kill_after(&work, &db, &(reader.clone() + &db.writer(SMALL_STEPS)), 3);
        assert_eq!(db.value(COUNT), "30");

        let tuning = "timeout = '1m'\n[settings]\nchannels = 5\ntransaction_rows = 7\nmemory = '32MiB'\nsort = false";
        let reader = reader.replace("'rows'", "'../rows/'\nmin_rows = 1");
        work.write("attempt-2/retry.toml", reader + &db.administrators_writer(tuning));
        let retry =
            || work.execute(&mut work.command(&["run", "attempt-2/retry.toml", "-Dn=2", "--report=report.json"]));
        let outcome = retry().exits(0, &["resuming the unfinished run"]);
        assert_eq!(outcome.counts(["rows_read", "rows_written", "rows_resumed"]), [100, 100, 30]);
        assert_eq!(outcome.report["resumed"], true);
        assert_has_each(&db, 100);
        assert_eq!(db.rows("SELECT entry, version, status FROM _rowferry_progress"), ["0|2|finished"]);

        db.execute("DELETE FROM t");
        assert_eq!(retry().succeeds().report["resumed"], false);
        assert_has_each(&db, 100);
    }
}

fn two_days(work: &Workspace, db: &Database) -> [String; 2] {
    [("first", 0..50), ("second", 50..100)].map(|(day, ids)| {
        let reader = people(work, ids).replace("'rows'", &format!("'{day}'"));
        std::fs::rename(work.path("rows"), work.path(day)).unwrap();
        format!("name = '{day}'\n{reader}{}", db.writer(SMALL_STEPS))
    })
}

#[test]
fn two_dates_run_side_by_side() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let [first, second] = two_days(&work, &db);
    let held = hold(&work, &db, &first, 2, |statement| statement.commits_rows());
    assert!(!work.run(&second).succeeds().stderr.contains("warning"));
    held.die(&db, Fate::Cut);
    db.execute("DELETE FROM t WHERE id >= 50");
    work.run(&second).succeeds();
    assert_eq!(work.run(&first).succeeds().counts(["rows_resumed"]), [10]);
    assert_has_each(&db, 100);
}

#[test]
fn plugins_get_the_same_clock_and_randomness_again() {
    let work = Workspace::new();
    let db = with_progress(&work, "CREATE TABLE t (id INT, name TEXT)");
    let stamp = format!("[[transformer]]\nplugin = {:?}\nact = 'stamp'\n", plugin("unruly"));
    let job = people(&work, 0..50) + &stamp + &db.writer(SMALL_STEPS);
    kill_after(&work, &db, &job, 2);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [20]);
    assert_eq!(db.rows("SELECT COUNT(*) FROM t GROUP BY name"), ["50"]);
    work.verify(&job).succeeds();
    work.run(&job).succeeds();
    assert_eq!(db.rows("SELECT COUNT(*) FROM t GROUP BY name"), ["50", "50"]);
}

#[test]
fn rows_made_from_one_may_part_between_transactions() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let doubling = format!("[[transformer]]\nplugin = {:?}\nact = 'drop and double'\n", plugin("unruly"));
    let job = people(&work, 0..6) + &doubling + &db.writer(&SMALL_STEPS.replace("10", "2"));
    kill_after(&work, &db, &job, 1);
    let counts = work.run(&job).succeeds().counts(["rows_read", "rows_added", "rows_filtered", "rows_written"]);
    assert_eq!(counts, [6, 2, 2, 6]);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "2", "4", "5", "5"]);
}

#[test]
fn a_transactional_table_is_finished_as_it_was() {
    let work = Workspace::new();
    let db = with_progress(&work, "CREATE TABLE t (id INT, name TEXT, amount DECIMAL(9,2))");
    let copy = |is_wanted: fn(&str) -> bool| {
        for folder in fixture("split_update_delete/table").read_dir().unwrap().map(|entry| entry.unwrap()) {
            let name = folder.file_name().into_string().unwrap();
            for file in folder.path().read_dir().unwrap().map(|entry| entry.unwrap()).filter(|_| is_wanted(&name)) {
                work.copy(file.path(), &format!("t/{name}/{}", file.file_name().display()));
            }
        }
    };
    copy(|name| name.contains("0000004_"));
    let reader = "[reader]\nplugin = 'hive'\npath = 't'\nsnapshot = 'all'\ncolumns = ['id int', 'name string', 'amount decimal(12,2)']\n";
    let job = reader.to_owned() + &db.writer(&SMALL_STEPS.replace("10", "3"));
    kill_after(&work, &db, &job, 1);
    copy(|name| !name.contains("0000004_"));
    work.run(&job).exits(0, &["as it was then"]);
    assert_eq!(db.rows("SELECT name FROM t ORDER BY id"), Vec::from_iter((1..=8).map(|id| format!("n{id}"))));
}

/// Checks what each kind of job does when, after a kill, `change` has made resuming wrong.
/// If it `empties` the table, each starts over.
fn assert_starts_over_or_refuses(change: fn(&Workspace, &Database), cause: &str, first_name: &str, empties: bool) {
    for (schema, keys, is_safe) in [
        (NO_KEY, "", false),
        (TABLE, "", false),
        (TABLE, "mode = 'ignore'", false),
        (NO_KEY, "pre_sql = 'DELETE FROM t WHERE id < 5'", false),
        (TABLE, "mode = 'upsert'", true),
        (NO_KEY, "pre_sql = 'DELETE FROM t'", true),
    ] {
        let work = Workspace::new();
        let db = with_progress(&work, schema);
        let job = people(&work, 0..50) + &db.writer(&format!("{keys}\n{SMALL_STEPS}"));
        kill_after(&work, &db, &job, 2);
        change(&work, &db);
        let outcome = if is_safe || empties {
            work.run(&job).exits(0, &[cause, "starting over"])
        } else {
            let before = db.value(COUNT);
            work.run(&job).refuses(&[cause, "--restart"]);
            assert_eq!(db.value(COUNT), before);
            db.execute("DELETE FROM t");
            work.execute(work.job_command("run", &job).arg("--restart")).succeeds()
        };
        assert_eq!(
            (&outcome.report["resumed"], [outcome.counts(["rows_written", "rows_unchanged"]).iter().sum::<u64>()]),
            (&json!(false), [50])
        );
        assert_eq!([db.value(COUNT), db.value("SELECT name FROM t WHERE id = 0")], ["50", first_name]);
    }
}

#[test]
fn a_changed_source_is_noticed() {
    fn rename(work: &Workspace, name: &str) {
        work.write("rows/part", std::fs::read_to_string(work.path("rows/part")).unwrap().replacen("n0", name, 1));
    }
    assert_starts_over_or_refuses(|work, _| rename(work, "x0"), "its rows are not those", "x0", false);
    assert_starts_over_or_refuses(|work, _| rename(work, "longer"), "the source has changed", "longer", false);
}

#[test]
fn an_emptied_or_replaced_target_is_noticed() {
    assert_starts_over_or_refuses(|_, db| db.execute("DELETE FROM t"), "emptied or replaced", "n0", true);
    let replace = |_: &Workspace, db: &Database| {
        // Servers keep a table's age in seconds.
        db.execute("DO SLEEP(1.1); CREATE TABLE u LIKE t; INSERT INTO u SELECT id + 20, 'other' FROM t");
        db.execute("DROP TABLE t; RENAME TABLE u TO t");
    };
    assert_starts_over_or_refuses(replace, "replaced since", "n0", false);
}

#[test]
fn rows_with_null_in_their_key_are_not_started_over() {
    for (first_id, code, phrase) in [(json!(null), 2, "--restart"), (json!(-1), 0, "starting over")] {
        let work = Workspace::new();
        let db = with_progress(&work, "CREATE TABLE t (id INT UNIQUE)");
        let job = |count| {
            let ids = (0..count).map(|id| json!(id)).chain([first_id.clone()]);
            let keys = format!("mode = 'upsert'\npre_sql = 'DELETE FROM t WHERE id > 99'\n{SMALL_STEPS}");
            work.rows(&["id int"], ids.map(|id| json!([id]))) + &db.writer(&keys)
        };
        kill_after(&work, &db, &job(30), 1);
        work.run(&job(31)).exits(code, &["the source has changed", phrase]);
    }
}

#[test]
fn an_open_transaction_holds_up_no_other_job() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let [first, second] = two_days(&work, &db);
    // Either's progress may lie just before the other's.
    for (stalled, other) in [(&first, &second), (&second, &first)] {
        let held = hold(&work, &db, stalled, 2, |statement| statement.commits_rows());
        assert!(!work.run(other).succeeds().stderr.contains("warning"));
        held.release.send(Fate::Pass).unwrap();
        assert!(held.child.wait_with_output().unwrap().status.success());
    }
    assert_eq!(db.value(COUNT), "200");
}

#[test]
fn last_nights_run_is_not_passed_off_as_tonights_and_old_progress_goes() {
    let work = Workspace::new();
    let (db, reader) = (with_progress(&work, TABLE), people(&work, 0..50));
    let job = |mode| reader.clone() + &db.writer(&format!("mode = '{mode}'\n{SMALL_STEPS}"));
    let age = |hours: u64| {
        let microseconds = hours * 3_600_000_000;
        db.execute(&format!(
            "UPDATE _rowferry_progress SET updated_at = updated_at - INTERVAL {hours} HOUR, epoch = epoch - {microseconds}"
        ));
    };
    kill_after(&work, &db, &job("upsert"), 2);
    age(13);
    work.run(&job("upsert")).exits(0, &["stood still for over 12h", "starting over"]);

    kill_after(&work, &db, &job("replace"), 1);
    let statuses = || db.rows("SELECT status FROM _rowferry_progress ORDER BY status");
    db.execute("CREATE TABLE u LIKE t");
    let other = job("ignore").replace("table = 't'", "table = 'u'");
    age(8 * 24);
    work.run(&other).succeeds();
    assert_eq!(statuses(), ["", "finished", "writing"]);
    age(23 * 24);
    work.run(&other).succeeds();
    assert_eq!(statuses(), ["finished"]);
}

#[test]
fn a_table_without_transactions_never_resumes_by_position() {
    let work = Workspace::new();
    let (db, reader) = (with_progress(&work, &format!("{TABLE} ENGINE = MyISAM")), people(&work, 0..50));
    for (mode, code, phrase) in [("insert", 2, "--restart"), ("replace", 0, "starting over")] {
        db.execute("DELETE FROM t");
        let job = reader.clone() + &db.writer(&format!("mode = '{mode}'\n{SMALL_STEPS}"));
        hold(&work, &db, &job, 3, |statement| statement.text.contains("`.`t` (")).die(&db, Fate::CutAfter);
        work.run(&job).exits(code, &["has no transactions", phrase]);
    }
    assert_has_each(&db, 50);
}

#[test]
fn pre_sql_repeats_until_it_is_recorded_and_post_sql_runs_at_least_once() {
    let work = Workspace::new();
    let db = with_progress(&work, &format!("{NO_KEY}; CREATE TABLE log (line TEXT)"));
    let scripts = "pre_sql = \"INSERT INTO log VALUES ('pre')\"\npost_sql = \"INSERT INTO log VALUES ('post')\"\n";
    let job = people(&work, 0..50) + &db.writer(&(scripts.to_owned() + SMALL_STEPS));
    hold(&work, &db, &job, 1, |statement| statement.text.ends_with("('pre')")).die(&db, Fate::CutAfter);
    hold(&work, &db, &job, 1, |statement| statement.commits_rows()).die(&db, Fate::Cut);
    kill_after(&work, &db, &job, 2);
    hold(&work, &db, &job, 1, |statement| statement.text.ends_with("('post')")).die(&db, Fate::CutAfter);
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [50]);
    assert_eq!(db.rows("SELECT * FROM log"), ["pre", "pre", "post", "post"]);
    assert_has_each(&db, 50);
}

#[test]
fn progress_goes_where_it_can_or_the_job_warns() {
    let (work, db, elsewhere) = (Workspace::new(), Database::new(TABLE), Database::new("DO 0"));
    let (reader, keys) = (people(&work, 0..3), format!("[settings]\nstate_table = '{}.runs'", elsewhere.name));
    let run = |writer: String| work.run(&(reader.clone() + &writer.replace("[writer]", "[writer]\nmode = 'upsert'")));
    run(db.writer(&keys)).exits(0, &["warning: this run cannot resume", ".runs"]);
    assert!(!run(db.administrators_writer(&keys)).succeeds().stderr.contains("warning"));
    assert_eq!((elsewhere.value("SELECT status FROM runs"), db.value("SHOW TABLES")), ("finished".into(), "t".into()));
    run(db.writer("[settings]\nstate_table = 't'")).refuses(&["is no progress table"]);

    let has_warned = run(db.writer("")).succeeds().stderr.contains("cannot resume");
    assert_eq!(has_warned, Profile::current() == Profile::RowGrants);
    elsewhere.execute("UPDATE runs SET version = 3");
    run(db.administrators_writer(&keys)).refuses(&["a later rowferry"]);
}
