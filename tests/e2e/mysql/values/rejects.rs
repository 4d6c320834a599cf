//! Bad rows that a job tolerates.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::mysql::interrupting::{SMALL_STEPS, kill_after, with_progress};
use crate::mysql::{TABLE, people};
use crate::support::{Database, Fate, Proxy, Workspace, plugin};

const COLUMNS: [&str; 2] = ["id int", "name string"];
const KEEP: &str = "reject_file = 'rejects.jsonl'";

fn rejects(work: &Workspace, file: &str) -> Vec<Value> {
    let lines = std::fs::read_to_string(work.path(file)).unwrap();
    let mut rejects: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    rejects.sort_by_key(|reject| reject["row"].as_u64());
    rejects
}

fn rows_of(rejects: &[Value]) -> Vec<u64> {
    rejects.iter().map(|reject| reject["row"].as_u64().unwrap()).collect()
}

#[test]
fn each_bad_row_is_listed_once_across_resumes_and_the_good_ones_land() {
    let schema = "CREATE TABLE names (name VARCHAR(8) CHARACTER SET latin1 KEY); INSERT INTO names VALUES ('ok');
        CREATE TABLE t (id INT KEY, name VARCHAR(8) CHARACTER SET latin1, FOREIGN KEY (name) REFERENCES names (name))";
    for (mode, sort) in [("insert", true), ("ignore", false), ("upsert", true), ("replace", false)] {
        let work = Workspace::new();
        let db = with_progress(&work, schema);
        let name = |id| {
            [(3, "stranger"), (4, "北京"), (15, "far too long"), (41, "absent")].into_iter().find(|bad| bad.0 == id)
        };
        let reader = work.rows(&COLUMNS, (1..=50).map(|id| json!([id, name(id).map_or("ok", |bad| bad.1)])));
        let keys = format!(
            "mode = '{mode}'\nsession = \"SET sql_mode = ''\"\n{SMALL_STEPS}sort = {sort}\n{KEEP}\nmax_rejects"
        );
        let job = |limit| format!("{reader}{} = {limit}", db.writer(&keys).trim_end());
        kill_after(&work, &db, &job("4"), 2);
        work.run(&job("3")).fails(&["max_rejects = 3 allows 3 bad rows", "row 41"]);
        std::fs::remove_file(work.path("rejects.jsonl")).unwrap();

        let outcome = work.run(&job("'8%'")).exits(0, &["bad rows are in", "rejects.jsonl"]);
        assert_eq!(outcome.counts(["rows_read", "rows_written", "rows_rejected"]), [50, 46, 4], "{mode}");
        assert_eq!(db.value("SELECT COUNT(*) FROM t WHERE name = 'ok'"), "46");
        let listed = rejects(&work, "rejects.jsonl");
        assert_eq!(rows_of(&listed), [3, 4, 15, 41]);
        assert!(listed[0]["reason"].as_str().unwrap().contains("foreign key"));
        assert_eq!(listed[0]["values"], json!({"id": "3", "name": "stranger"}));
        assert_eq!([&listed[1]["column"], &listed[1]["value"]], ["name", "北京"]);
        let expected = json!({
            "version": 1, "source": work.path("rows/part"), "row": 15, "after_byte": 0, "column": "name",
            "value": "far too long", "values": {"id": 15, "name": "far too long"},
            "reason": "varchar(8) is too short for this value; use a longer column",
        });
        assert_eq!(listed[2], expected);
    }
}

#[test]
fn keys_that_only_the_collation_holds_equal_are_found_by_halving() {
    let schema = "CREATE TABLE t (id INT, name VARCHAR(8) COLLATE utf8mb4_general_ci UNIQUE)";
    let (work, db) = (Workspace::new(), Database::new(schema));
    let name = |id| if id == 4000 { "é7".to_owned() } else { format!("e{id}") };
    let job = work.rows(&COLUMNS, (0..5000).map(|id| json!([id, name(id)])))
        + &db.writer("tls = 'off'\n[settings]\nmax_rejects = 1");
    let savepoints = Arc::new(AtomicU32::new(0));
    let counter = savepoints.clone();
    let proxy = Proxy::new(db.port, move |statement| {
        counter.fetch_add(statement.text.starts_with("SAVEPOINT").into(), Ordering::Relaxed);
        Fate::Pass
    });
    let outcome = work.run(&job.replace(&db.url(db.port), &db.url(proxy.port))).succeeds();
    assert!((12..30).contains(&savepoints.load(Ordering::Relaxed)));
    let path = outcome.report["reject_file"].as_str().unwrap();
    assert!(path.starts_with(work.path("state/rowferry/rejects/job-").to_str().unwrap()), "{path}");
    assert_eq!(rows_of(&rejects(&work, path)), [4001]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "4999");
}

#[test]
fn repeated_keys_are_counted_across_resumes() {
    for (mode, written, rejected) in [("upsert", 39, 6), ("ignore", 13, 6), ("insert", 19, 26)] {
        let work = Workspace::new();
        let db = with_progress(&work, "CREATE TABLE t (id INT UNIQUE, name TEXT)");
        let row = |n: u32| json!([(n < 39).then_some(n % 13), format!("{}", n / 13)]);
        let job = work.rows(&COLUMNS, (0..45).map(row))
            + &db.writer(&format!("mode = '{mode}'\n{SMALL_STEPS}max_rejects = 26"));
        let predicted = work.execute(work.job_command("check", &job).arg("--data")).succeeds().stdout;
        assert!(predicted.contains(&format!("rows rejected  {rejected}\nkeys repeated  26\n")), "{predicted}");
        kill_after(&work, &db, &job, 2);
        let outcome = work.run(&job).exits(0, &["keys repeated: 26"]);
        assert_eq!(outcome.counts(["rows_written", "rows_rejected"]), [written, rejected]);
        let winner = if mode == "upsert" { "2" } else { "0" };
        assert_eq!(db.rows("SELECT DISTINCT name FROM t WHERE id IS NOT NULL"), [winner]);
        work.verify(&job).succeeds();
    }
}

#[test]
fn too_many_bad_rows_fail_the_job_before_pre_sql() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (0, 'old')")));
    let reader =
        work.rows(&COLUMNS, (1..=1000).map(|id| json!([id, if id % 500 == 0 { "far too long" } else { "ok" }])));
    let job =
        |limit| reader.clone() + &db.writer(&format!("pre_sql = 'DELETE FROM t'\n[settings]\nmax_rejects = '{limit}'"));
    work.run(&job("0.1%")).fails(&["max_rejects = \"0.1%\" allows 1 bad row"]);
    let predicted = work.execute(work.job_command("check", &job("0.1%")).arg("--data")).fails(&["fail on 2 bad rows"]);
    assert!(predicted.stdout.contains("row 500, column name, value \"far too long\""), "{}", predicted.stdout);
    assert_eq!(db.rows("SELECT * FROM t"), ["0|old"]);
    assert_eq!(work.run(&job("0.2 %")).succeeds().counts(["rows_written"]), [998]);
    work.run(&job("0.2")).refuses(&["job.toml:11", "a share such as"]);
}

#[test]
fn rows_that_readers_and_transformers_refuse_are_tolerated_too() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.write("people.csv", "id,name\n1,a\n2,b\nthree,c\n4,d\n");
    let job = format!(
        "[reader]\nplugin = 'text'\npath = 'people.csv'\ncolumns = {COLUMNS:?}\n\
         [[transformer]]\nplugin = {:?}\nact = 'reject the second'\n{}",
        plugin("unruly"),
        db.writer(&format!("[settings]\nmax_rejects = 2\n{KEEP}"))
    );
    work.run(&job).succeeds();
    let listed = rejects(&work, "rejects.jsonl");
    assert_eq!((&listed[0]["values"], &listed[1]["value"]), (&json!({"id": 2, "name": "b"}), &json!("three")));
    assert_eq!(db.rows("SELECT id FROM t"), ["1", "4"]);

    work.run(&(people(&work, [9]) + &db.writer(&format!("[settings]\n{KEEP}")))).succeeds();
    assert!(rejects(&work, "rejects.jsonl").is_empty());
    work.run(&(people(&work, [8]) + &db.writer("[settings]\nreject_file = 'job.toml'")))
        .refuses(&["overwrite the job"]);
}

#[test]
fn sensitive_values_show_nowhere_under_any_name() {
    let schema = "CREATE TABLE t (id INT KEY, tel VARCHAR(8) CHARACTER SET latin1 UNIQUE)";
    let rename = "[[transformer]]\nplugin = 'map'\nrename = { name = 'phone' }\n";
    for listed in ["NAME", "phone", "tel"] {
        let work = Workspace::new();
        let db = with_progress(&work, schema);
        let names = ["se'cret1", "se'cret1", "secret, too long", "secret北"];
        let reader = work.rows(&COLUMNS, (0..).zip(names).map(|(id, name)| json!([id, name]))) + rename;
        let job = |limit| {
            let keys =
                format!("columns = ['id', 'tel']\n[settings]\nsensitive = ['{listed}']\nmax_rejects = {limit}\n{KEEP}");
            reader.clone() + &db.writer(&keys)
        };
        let mut outcomes = vec![work.run(&job(0)).fails(&["row 3, column tel"]), work.run(&job(1)).fails(&["row 2"])];
        kill_after(&work, &db, &job(3), 1);
        let stored = db.value("SELECT body FROM _rowferry_progress");
        outcomes.push(work.run(&job(3)).succeeds());
        db.execute("UPDATE t SET tel = 'secret2'; INSERT INTO t VALUES (9, 'secret3')");
        outcomes.extend([work.verify(&job(3)), work.execute(work.job_command("check", &job(3)).arg("--data"))]);
        let said = outcomes.iter().map(|outcome| format!("{}{}{}", outcome.stdout, outcome.stderr, outcome.report));
        let all = String::from_iter(said) + &std::fs::read_to_string(work.path("rejects.jsonl")).unwrap() + &stored;
        assert!(!all.contains("cret") && !all.contains("\\xE5"), "{all}");
        assert!(all.contains("Duplicate entry (sensitive) for key") && all.contains("\"id\":2,"), "{all}");
    }
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.check(&(people(&work, [1]) + &db.writer("[settings]\nsensitive = 'nmae'")))
        .refuses(&["job.toml:10", "is no column"]);
}

#[test]
fn rejects_that_are_counted_last_let_the_good_rows_land_but_not_post_sql() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let rows = (0..10).map(|id| json!([id, if id < 2 { "far too long" } else { "ok" }]));
    let job = work.rows(&["id int", "name string"], rows) + "[[transformer]]\nplugin = 'map'\nfilter = 'id < 5'\n";
    let keys = |share| {
        let settings = format!("[settings]\ncount_rejects = 'last'\nmax_rejects = '{share}%'");
        // With no progress table, the second run writes the rows again.
        format!("mode = 'replace'\npost_sql = 'DELETE FROM t WHERE id = 4'\n{settings}")
    };
    work.run(&(job.clone() + &db.writer(&keys(39)))).fails(&["allows 1 bad row"]);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["2", "3", "4"]);
    work.run(&(job + &db.writer(&keys(40)))).succeeds();
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["2", "3"]);
}
