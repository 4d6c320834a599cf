//! One job into several tables.

use serde_json::json;

use super::interrupting::{hold, with_progress};
use super::people;
use crate::support::{Database, Fate, Profile, Statement, Workspace};

type Cue = fn(Statement<'_>) -> bool;

const KEYED: &str = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8)); CREATE TABLE u LIKE t";
const KEYLESS: &str = "CREATE TABLE t (id INT, name VARCHAR(8)); CREATE TABLE u LIKE t";
const BY_ID: &str = "shards = [{}, { table = 'u' }]\nshard_by = 'id % 2'\n";

fn closes(statement: Statement<'_>) -> bool {
    statement.text.starts_with("UPDATE") && statement.text.contains("status = 'finished'")
}

fn ids(db: &Database) -> [String; 2] {
    ["t", "u"].map(|table| db.rows(&format!("SELECT id FROM {table} ORDER BY id")).join(" "))
}

#[test]
fn each_mode_leaves_each_shard_with_its_rows() {
    let modes = [("insert", "0 2 8"), ("upsert", "0 2 8"), ("mirror", "0 2"), ("overwrite", "0 2")];
    for (mode, even) in
        modes.into_iter().filter(|(mode, _)| *mode != "overwrite" || Profile::current() != Profile::RowGrants)
    {
        let (work, db) = (Workspace::new(), Database::new(&format!("{KEYED}; INSERT INTO t VALUES (8, 'old')")));
        let limit = if mode == "mirror" { "max_deletes = 1" } else { "" };
        let job = people(&work, 0..4) + &db.writer(&format!("{BY_ID}mode = '{mode}'\n{limit}"));
        work.run(&job).exits(0, &["2 shards"]);
        assert_eq!(ids(&db), [even, "1 3"], "{mode}");
        work.execute(work.job_command("verify", &job).arg("--allow-extra")).succeeds();
        db.execute("INSERT INTO t SELECT * FROM u WHERE id = 1; DELETE FROM u WHERE id = 1");
        assert!(work.verify(&job).fails(&[]).stdout.contains("missing: id = \"1\""));
    }
}

#[test]
fn a_row_with_no_shard_is_a_bad_row() {
    let (work, db) = (Workspace::new(), Database::new(KEYLESS));
    let job = work.rows(&["id int"], [json!([1]), json!([null]), json!([-1]), json!([4])]) + &db.writer(BY_ID);
    work.run(&job).fails(&["row 2", "shard_by must give a number from 0 to 1"]);
    assert_eq!(work.run(&(job + "[settings]\nmax_rejects = 2")).succeeds().counts(["rows_rejected"]), [2]);
    assert_eq!(ids(&db), ["4", "1"]);
}

#[test]
fn shards_that_make_no_sense_are_refused() {
    let (work, db) =
        (Workspace::new(), Database::new(&format!("{KEYED}; CREATE TABLE v (id INT PRIMARY KEY, name VARCHAR(4))")));
    for (keys, phrase) in [
        ("shards = [{}, { table = 'u' }]", "job.toml:9: shards needs either shard_by"),
        ("shard_by = 'id'", "job.toml:9: there are no shards"),
        ("shards = [{}, { tabel = 'u' }]", "did you mean \"table\""),
        ("shards = [{}, { mode = 'upsert' }]", "unknown key \"mode\" in a shard"),
        ("shards = [{}]\nshard_by = 'id'\nkey_scope = 'shards'", "job.toml:11: key_scope cannot be"),
        ("key_scope = 'shard'", "job.toml:9: key_scope is used only with shard_by"),
        ("shards = []", "must be a list"),
        ("shards = [{}]\nshard_by = 'name'", "job.toml:10: shard_by must give a whole number"),
        ("shards = [{}]\nshard_by = 'idd % 2'", "job.toml:10"),
        (
            "shards = [{},\n{ table = 'v' }]\nshard_by = 'id'",
            "job.toml:10: all shards must have the same columns, but name",
        ),
        ("shards = [{}, {}]\nshard_by = 'id'\nmode = 'mirror'", "two shards are the same table"),
        ("shards = [{}, { table = 'u' }]\npair_shards = true", "there are 1 for 2 tables"),
    ] {
        work.run(&(people(&work, 0..2) + &db.writer(keys))).refuses(&[phrase]);
    }
}

#[test]
fn a_run_killed_at_any_step_writes_each_row_once() {
    let cues: [(usize, Cue); 4] = [
        (2, |statement| statement.text.contains("status = 'preparing'")),
        (2, |statement| statement.commits_rows()),
        (5, |statement| statement.commits_rows()),
        (2, closes),
    ];
    for (nth, cue) in cues {
        let work = Workspace::new();
        let db = with_progress(&work, KEYLESS);
        let job = people(&work, 0..6) + &db.writer(&format!("{BY_ID}[settings]\nchannels = 1\ntransaction_rows = 1"));
        hold(&work, &db, &job, nth, cue).die(&db, Fate::Cut);
        assert_eq!(work.run(&job).succeeds().counts(["rows_written"]), [6]);
        assert_eq!(ids(&db), ["0 2 4", "1 3 5"]);
        assert_eq!(db.rows("SELECT entry, status FROM _rowferry_progress"), ["0|finished"; 2]);
    }
}

#[test]
fn a_mirror_that_was_closed_on_one_shard_starts_over() {
    let work = Workspace::new();
    let db = with_progress(&work, KEYED);
    let job = people(&work, 0..6) + &db.writer(&format!("{BY_ID}mode = 'mirror'"));
    hold(&work, &db, &job, 2, closes).die(&db, Fate::Cut);
    db.execute("DELETE FROM t WHERE id = 2");
    work.run(&job).exits(0, &["closed on only some shards", "starting over"]);
    assert_eq!(ids(&db), ["0 2 4", "1 3 5"]);
}

#[test]
fn what_post_sql_did_to_a_closed_shard_is_no_loss() {
    let work = Workspace::new();
    let db = with_progress(&work, KEYLESS);
    let keys = "shards = [{ post_sql = 'DELETE FROM t' }, { table = 'u' }]\nshard_by = 'id % 2'";
    let job = people(&work, 0..6) + &db.writer(keys);
    hold(&work, &db, &job, 2, closes).die(&db, Fate::Cut);
    work.run(&job).succeeds();
    assert_eq!(ids(&db), ["", "1 3 5"]);
}

#[test]
fn shard_by_shows_no_sensitive_value() {
    for name in ["x5550123", "5550123"] {
        let (work, db) = (Workspace::new(), Database::new(KEYLESS));
        let keys = "shards = [{}, { table = 'u' }]\nshard_by = 'CAST(name AS INT)'\n\
                    [settings]\nsensitive = ['name']\nreject_file = 'bad'";
        let outcome = work.run(&(work.rows(&["name string"], [json!([name])]) + &db.writer(keys))).fails(&["shard_by"]);
        let shown = outcome.stderr + &std::fs::read_to_string(work.path("bad")).unwrap();
        assert!(shown.contains("(sensitive)") && !shown.contains("5550123"), "{shown}");
    }
}

const PARTED: &str = "CREATE TABLE t (id INT PRIMARY KEY, part INT); CREATE TABLE u LIKE t;
    INSERT INTO t VALUES (1, 0), (2, 0), (8, 0); INSERT INTO u VALUES (3, 1)";
const BY_PART: &str = "shards = [{}, { table = 'u' }]\nshard_by = 'part'\nkey_scope = 'all_shards'\n";

fn parted(work: &Workspace, db: &Database, rows: &[[u8; 2]], keys: &str) -> String {
    work.rows(&["id int", "part int"], rows.iter().map(|row| json!(row))) + &db.writer(&format!("{BY_PART}{keys}"))
}

#[test]
fn a_key_in_another_shard_stops_the_run_unless_the_job_says_what_it_means() {
    for mode in ["ignore", "upsert", "replace"] {
        let (work, db) = (Workspace::new(), Database::new(PARTED));
        let job = parted(&work, &db, &[[4, 1], [1, 1]], &format!("mode = '{mode}'"));
        work.run(&job.replace("key_scope = 'all_shards'", "")).fails(&[
            "row 2: shard 0 has this row's key",
            "key_scope = \"all_shards\"",
            "key_scope = \"shard\"",
        ]);
        assert_eq!(ids(&db), ["1 2 8", "3"]);
        work.run(&job.replace("all_shards", "shard")).succeeds();
        assert_eq!(ids(&db), ["1 2 8", "1 3 4"], "{mode}");
    }
}

#[test]
fn a_row_that_moves_leaves_its_old_shard() {
    for (mode, key) in [("upsert", "id INT"), ("replace", "id INT"), ("upsert", "id VARCHAR(8)")] {
        let (work, db) = (Workspace::new(), Database::new(&PARTED.replace("id INT", key)));
        let job = parted(&work, &db, &[[1, 1], [2, 0], [3, 0], [1, 1], [4, 1]], &format!("mode = '{mode}'"));
        for deleted in [2, 0] {
            assert_eq!(work.run(&job).succeeds().counts(["rows_deleted"]), [deleted], "{mode}");
            assert_eq!(ids(&db), ["2 3 8", "1 4"]);
        }
    }
}

#[test]
fn a_row_stays_if_its_new_shard_refuses_it_and_moves_after_a_kill() {
    let work = Workspace::new();
    let db = with_progress(&work, PARTED);
    db.execute(
        "CREATE TABLE known (id INT PRIMARY KEY); INSERT INTO known VALUES (1), (3);
         ALTER TABLE u ADD FOREIGN KEY (id) REFERENCES known (id)",
    );
    let job = parted(&work, &db, &[[1, 1], [2, 1]], "mode = 'upsert'\n[settings]\nmax_rejects = 1");
    hold(&work, &db, &job, 1, |statement| statement.text.contains("`.`t` WHERE TRUE AND")).die(&db, Fate::Cut);
    assert_eq!(ids(&db), ["1 2 8", "1 3"]);
    assert_eq!(work.run(&job).exits(0, &["resuming"]).counts(["rows_rejected", "rows_deleted"]), [1, 1]);
    assert_eq!(ids(&db), ["2 8", "1 3"]);
}

#[test]
fn a_move_that_would_lose_something_is_refused() {
    let child = "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)";
    for (change, rows, mode, cause) in [
        ("DO 0", &[[1, 1]][..], "ignore", "mode ignore neither moves"),
        ("ALTER TABLE t ADD note TEXT", &[[1, 1]], "upsert", "would lose its column note"),
        (child, &[[1, 1]], "upsert", "would set off the foreign key"),
        ("DO 0", &[[5, 0], [5, 1]], "replace", "sends them to different shards"),
    ] {
        let (work, db) = (Workspace::new(), Database::new(&format!("{PARTED}; {change}")));
        let mode = format!("mode = '{mode}'");
        work.run(&parted(&work, &db, rows, &mode)).fails(&["row 1", cause]);
        work.run(&parted(&work, &db, &[[1, 0], [3, 1]], &mode)).succeeds();
        assert_eq!(ids(&db), ["1 2 8", "3"]);
    }
}

#[test]
fn a_table_that_is_two_shards_keeps_its_rows() {
    let (work, db) = (Workspace::new(), Database::new(PARTED));
    let job = parted(&work, &db, &[[1, 1], [2, 0]], "mode = 'upsert'").replace("{ table = 'u' }", "{}");
    assert_eq!(work.run(&job).succeeds().counts(["rows_deleted"]), [0]);
    assert_eq!(ids(&db), ["1 2 8", "3"]);
}
