//! No new run doubles the rows of a failed one, and no retry leaves any out.

use serde_json::{Value, json};

use crate::mysql::interrupting::{NO_KEY, SMALL_STEPS, assert_has_each, hold, kill_after, with_progress};
use crate::mysql::{TABLE, people};
use crate::support::{Database, Fate, Outcome, Trap, Workspace, environment};

const COUNT: &str = "SELECT COUNT(*) FROM t";

fn restart(work: &Workspace, job: &str) -> Outcome {
    work.execute(work.job_command("run", job).arg("--restart"))
}

#[track_caller]
fn assert_cannot_resume(work: &Workspace, db: &Database, job: &str, phrases: &[&str]) {
    let before = db.value("CHECKSUM TABLE t");
    assert_eq!(work.run(job).refuses(phrases).report["error_kind"], "cannot_resume");
    assert_eq!(db.value("CHECKSUM TABLE t"), before);
}

/// Kills a run once it is recorded as finished, and before it has exited.
fn kill_at_the_end(work: &Workspace, db: &Database, job: &str) {
    hold(work, db, job, 1, |statement| statement.text == "SELECT CONNECTION_ID()").die(db, Fate::Cut);
}

#[test]
fn a_run_starts_over_only_if_pre_sql_is_seen_to_remove_the_unfinished_runs_rows() {
    for (condition, is_enough) in [("id < 100", true), ("id < 15", false), ("id > 999", false)] {
        let work = Workspace::new();
        let db = with_progress(&work, &format!("{NO_KEY}; INSERT INTO t VALUES (100, 'n100')"));
        let writer = db.writer(&format!("pre_sql = 'DELETE FROM t WHERE {condition}'\n{SMALL_STEPS}"));
        kill_after(&work, &db, &(people(&work, 0..50) + &writer), 2);
        let job = people(&work, (0..100).rev()) + &writer;
        if !is_enough {
            assert_cannot_resume(&work, &db, &job, &["left 20 rows", "pre_sql is not seen to remove", "--restart"]);
            db.execute("DELETE FROM t WHERE id < 100");
        }
        if is_enough { work.run(&job) } else { restart(&work, &job) }.succeeds();
        assert_has_each(&db, 101);
    }
}

#[test]
fn an_edited_job_does_not_add_the_rows_of_its_unfinished_run_again() {
    let edits: [fn(&str) -> String; 4] = [
        |job| job.replace("[writer]\n", "[writer]\ncolumns = ['id', 'name']\n"),
        |job| job.replace("[writer]", "[[transformer]]\nplugin = 'map'\nfilter = 'id < 99'\n[writer]"),
        |job| job.replace("'rows'", "'copy'"),
        |job| "name = 'renamed'\n".to_owned() + &job.replace("'rows'", "'rows/*'"),
    ];
    for edit in edits {
        let work = Workspace::new();
        let db = with_progress(&work, &format!("{NO_KEY}; INSERT INTO t VALUES (50, 'n50')"));
        let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
        work.copy(work.path("rows/part"), "copy/part");
        kill_after(&work, &db, &job, 2);
        assert_cannot_resume(&work, &db, &edit(&job), &["the job \"job\" has left 20 rows", "edit", "--restart"]);
        db.execute("DELETE FROM t WHERE id < 50");
        restart(&work, &edit(&job)).succeeds();
        assert_has_each(&db, 51);
        // The rows that are there now are not those of the old job's run.
        assert_cannot_resume(&work, &db, &job, &["an edited job has written to the table since"]);
        work.run(&edit(&job)).succeeds();
    }
}

#[test]
fn an_edited_job_goes_ahead_where_the_old_rows_go_or_are_replaced() {
    for (schema, keys) in [(NO_KEY, "pre_sql = 'DELETE FROM t WHERE id < 50'"), (TABLE, "mode = 'upsert'")] {
        let work = Workspace::new();
        let db = with_progress(&work, &format!("{schema}; INSERT INTO t VALUES (50, 'n50')"));
        let (reader, writer) = (people(&work, 0..50), db.writer(&format!("{keys}\n{SMALL_STEPS}")));
        kill_after(&work, &db, &(reader.clone() + &writer), 2);
        work.run(&format!("{reader}[[transformer]]\nplugin = 'map'\nset = {{ name = \"'x'\" }}\n{writer}")).succeeds();
        assert_eq!(db.value("SELECT COUNT(*), SUM(name = 'x') FROM t"), "51|50");
        assert_eq!(work.run(&(reader + &writer)).succeeds().report["resumed"], false);
        assert_has_each(&db, 51);
    }
}

#[test]
fn another_days_run_of_one_file_is_no_edit_but_may_overtake_it() {
    for (schema, keys, resumes) in
        [(NO_KEY, "", true), (NO_KEY, "pre_sql = 'DELETE FROM t'", false), (TABLE, "mode = 'upsert'", false)]
    {
        let work = Workspace::new();
        let db = with_progress(&work, schema);
        let reader = people(&work, 0..50).replace("'rows'", "'${day}'");
        work.copy(work.path("rows/part"), "next/part");
        let trap = Trap::new(db.port, 2, |statement| statement.commits_rows());
        let job =
            reader + &Database::writer_at(&db.url(trap.proxy.port), &format!("tls = 'off'\n{keys}\n{SMALL_STEPS}"));
        let start = |day| work.job_command("run", &job).arg(format!("-Dday={day}")).spawn().unwrap();
        let (mut first, release) = (start("rows"), trap.wait());
        first.kill().and_then(|()| first.wait()).unwrap();
        release.send(Fate::Cut).unwrap();
        work.finish(start("next")).succeeds();
        assert_eq!(work.finish(start("rows")).succeeds().report["resumed"], resumes);
        assert_eq!(db.value(COUNT), if resumes { "100" } else { "50" });
    }
}

#[test]
fn a_run_that_was_killed_at_the_very_end_is_not_repeated() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = |rows| people(&work, 0..rows) + &db.writer(SMALL_STEPS);
    kill_at_the_end(&work, &db, &job(50));
    assert!(work.check(&job(50)).succeeds().stdout.contains("writes nothing if the rows are still those"));
    assert_cannot_resume(&work, &db, &job(51), &["before it could report its success", "the source has changed"]);
    assert_eq!(work.run(&job(50)).exits(0, &["nothing left to do"]).counts(["rows_written"]), [50]);
    assert_has_each(&db, 50);
    work.run(&job(50)).succeeds();
    assert_eq!(db.value(COUNT), "100");

    kill_at_the_end(&work, &db, &job(50));
    db.execute("DELETE FROM t");
    work.run(&job(50)).exits(0, &["emptied or replaced"]);
    assert_has_each(&db, 50);
}

#[test]
fn with_no_progress_table_rows_that_could_be_a_failed_runs_stop_the_job() {
    let (work, db, elsewhere) = (Workspace::new(), Database::new(NO_KEY), Database::new("DO 0"));
    let job = |keys: &str| {
        people(&work, 0..50) + &db.writer(&format!("{keys}\n{SMALL_STEPS}state_table = '{}.progress'", elsewhere.name))
    };
    hold(&work, &db, &job(""), 3, |statement| statement.text.contains("`.`t` ") && !statement.text.contains("SELECT"))
        .die(&db, Fate::Cut);
    assert_ne!(db.value(COUNT), "0");
    assert_cannot_resume(&work, &db, &job(""), &["with no progress table", "rowferry check", "state_table = \"\""]);
    assert_cannot_resume(&work, &db, &job("pre_sql = 'DO 0'"), &["pre_sql is not seen to remove"]);

    db.execute("INSERT INTO t VALUES (50, 'n50')");
    work.run(&job("pre_sql = 'DELETE FROM t WHERE id < 50'")).succeeds();
    assert_has_each(&db, 51);
    work.run(&job("pre_sql = 'DELETE FROM t WHERE id < 40'")).refuses(&["deletes only 40 of the 50 rows"]);
    work.run(&(people(&work, 0..50) + &db.writer("[settings]\nstate_table = ''"))).succeeds();
}

#[test]
fn rows_that_the_server_refused_are_tried_again() {
    for (mend, sort) in [("TRUNCATE t", true), ("TRUNCATE t", false), ("DELETE FROM t WHERE name = 'old'", true)] {
        let work = Workspace::new();
        let old = Vec::from_iter(
            (0..100).filter(|id| mend == "TRUNCATE t" || id % 3 == 0).map(|id| format!("({id}, 'old')")),
        );
        let db = with_progress(&work, &format!("{TABLE}; INSERT INTO t VALUES {}", old.join(",")));
        let settings = format!("[settings]\nmax_rejects = 10\ntransaction_rows = 5\nchannels = 1\nsort = {sort}");
        let job = people(&work, 0..100) + &db.writer(&settings);
        for _ in 0..2 {
            assert_eq!(work.run(&job).fails(&["Duplicate entry"]).report["error_kind"], "bad_rows");
        }
        db.execute(mend);
        kill_after(&work, &db, &job, 1);
        assert_eq!(work.run(&job).exits(0, &["resuming"]).counts(["rows_written", "rows_rejected"]), [100, 0]);
        assert_has_each(&db, 100);
    }
}

#[test]
fn a_refused_row_is_not_tried_again_over_a_later_one_with_its_key() {
    let work = Workspace::new();
    let schema = "CREATE TABLE known (id INT PRIMARY KEY); INSERT INTO known VALUES (2);
                  CREATE TABLE t (id INT PRIMARY KEY, kind INT, FOREIGN KEY (kind) REFERENCES known (id))";
    let db = with_progress(&work, schema);
    let rows = [json!([0, 1])].into_iter().chain((0..30).map(|id| json!([id, 2])));
    let job = work.rows(&["id int", "kind int"], rows)
        + &db.writer(&format!("mode = 'upsert'\n{SMALL_STEPS}max_rejects = 1"));
    kill_after(&work, &db, &job, 2);
    db.execute("INSERT INTO known VALUES (1)");
    work.run(&job).succeeds();
    assert_eq!(db.value("SELECT COUNT(*), SUM(kind = 2) FROM t"), "30|30");
}

#[test]
fn a_run_resumes_once_a_bad_line_after_its_rows_is_mended() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = |last: &str| {
        let lines = String::from_iter((0..49).map(|id| format!("{id},n{id}\n")));
        work.write("in.csv", format!("id,name\n{lines}{last}\n"));
        let writer = db.writer(&format!("{SMALL_STEPS}count_rejects = 'last'"));
        format!("[reader]\nplugin = 'text'\npath = 'in.csv'\ncolumns = ['id int', 'name string']\n{writer}")
    };
    work.run(&job("forty-nine,n49")).fails(&["The first: ", "in.csv, row "]);
    assert!(work.check(&job("49,n49")).succeeds().stdout.contains("with 49 rows written"));
    assert_eq!(work.run(&job("49,n49")).succeeds().counts(["rows_resumed"]), [49]);
    assert_has_each(&db, 50);
}

#[test]
fn rows_with_no_key_are_missed_among_older_ones() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    work.run(&(people(&work, 100..200) + &db.writer(""))).succeeds();
    let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
    kill_after(&work, &db, &job, 2);
    db.execute("DELETE FROM t WHERE id < 100");
    assert_cannot_resume(&work, &db, &job, &["lacks rows that it wrote"]);
}

#[test]
fn last_nights_clock_does_not_stamp_tonights_rows() {
    let work = Workspace::new();
    let db = with_progress(&work, "CREATE TABLE t (id INT, name TEXT)");
    let stamp = "[[transformer]]\nplugin = 'map'\nset = { name = 'cast(unix_timestamp() as string)' }\n";
    let job = people(&work, 0..50) + stamp + &db.writer(&format!("{SMALL_STEPS}time_zone = 'UTC'"));
    kill_after(&work, &db, &job, 2);
    db.execute("DO SLEEP(1); UPDATE _rowferry_progress SET updated_at = updated_at - INTERVAL 1 DAY");
    assert_cannot_resume(&work, &db, &job, &["its rows are not those"]);
}

#[test]
fn neither_the_progress_table_nor_a_plan_holds_a_sensitive_key() {
    let work = Workspace::new();
    let schema = "CREATE TABLE t (tel VARCHAR(20) PRIMARY KEY); CREATE TABLE u (phone VARCHAR(20) PRIMARY KEY)";
    let db = with_progress(&work, schema);
    let phones = Vec::from_iter((0..50).map(|number| format!("('555{number:04}')")));
    db.execute(&format!("INSERT INTO u VALUES {}; INSERT INTO t VALUES ('5550003')", phones.join(",")));
    let job = format!(
        "[reader]\nplugin = 'mysql'\nurl = '{}'\ntable = '{}.u'\nsplit_rows = 10\nconsistent = false\n{}",
        environment("ROWFERRY_TEST_MYSQL"),
        db.name,
        db.writer(&format!("columns = ['tel']\n{SMALL_STEPS}sensitive = 'tel'\nmax_rejects = 1"))
    );
    let assert_hidden = |text: String| assert!(!text.contains("5550") && !text.contains("35353530"), "{text}");
    let progress = || db.value("SELECT body FROM _rowferry_progress");
    kill_after(&work, &db, &job, 2);
    assert_hidden(progress());
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed", "rows_written", "rows_rejected"]), [19, 49, 1]);

    db.execute("DELETE FROM t");
    let step = |verb, more: &[&str]| work.execute(work.job_command(verb, &job).args(more)).succeeds();
    step("plan", &["--out", "plan.json"]);
    step("run", &["--plan", "plan.json", "--worker", "0/1"]);
    assert_hidden(progress() + &std::fs::read_to_string(work.path("plan.json")).unwrap());
    step("finish", &["--plan", "plan.json"]);
    assert_eq!(db.value(COUNT), "50");
}

#[test]
fn status_tells_of_no_run_before_the_table_is_created() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let job = people(&work, 0..3) + &db.administrators_writer("create_table = true");
    let status = work.execute(work.job_command("status", &job).arg("--json")).succeeds().stdout;
    assert_eq!(serde_json::from_str::<Value>(&status).unwrap()["state"], "none");
}

#[test]
fn a_link_that_leads_to_a_mended_copy_makes_no_other_job() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..50).replace("'rows'", "'latest'") + &db.writer(SMALL_STEPS);
    work.copy(work.path("rows/part"), "mended/part");
    std::os::unix::fs::symlink("rows", work.path("latest")).unwrap();
    // Both runs go through the proxy, so that their files are the same.
    let trap = Trap::new(db.port, 2, |statement| statement.commits_rows());
    let job = job.replace(&format!(":{}/", db.port), &format!(":{}/", trap.proxy.port));
    let job = job.replace("[writer]\n", "[writer]\ntls = 'off'\n");
    let (mut first, release) = (work.start(&job), trap.wait());
    first.kill().and_then(|()| first.wait()).unwrap();
    release.send(Fate::Cut).unwrap();
    std::fs::remove_file(work.path("latest")).unwrap();
    std::os::unix::fs::symlink("mended", work.path("latest")).unwrap();
    assert_cannot_resume(&work, &db, &job, &["has left 10 rows"]);
}

#[test]
fn an_upsert_replaces_an_edited_jobs_rows_only_if_they_had_keys() {
    for had_keys in [true, false] {
        let work = Workspace::new();
        let db = with_progress(&work, "CREATE TABLE t (id INT UNIQUE, name VARCHAR(8))");
        let reader = people(&work, 0..50);
        let select = if had_keys { "" } else { "[[transformer]]\nplugin = 'map'\nselect = ['name']\n" };
        kill_after(&work, &db, &(reader.clone() + select + &db.writer(SMALL_STEPS)), 2);
        let job = reader + &db.writer("mode = 'upsert'");
        if had_keys {
            work.run(&job).succeeds();
            assert_has_each(&db, 50);
        } else {
            assert_cannot_resume(&work, &db, &job, &["has left 20 rows"]);
        }
    }
}

#[test]
fn rows_that_post_sql_has_moved_are_not_written_again_after_a_kill_at_the_end() {
    let work = Workspace::new();
    let db = with_progress(&work, &format!("{NO_KEY}; CREATE TABLE final LIKE t"));
    let job = people(&work, 0..50) + &db.writer("post_sql = ['INSERT INTO final SELECT * FROM t', 'DELETE FROM t']");
    kill_at_the_end(&work, &db, &job);
    assert_cannot_resume(&work, &db, &job, &["post_sql may have moved", "--restart"]);
    assert_eq!(db.value("SELECT COUNT(*) FROM final"), "50");
}
