//! The order in which rows are written never changes the outcome.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::mysql::ALL_ROWS;
use crate::mysql::interrupting::{SMALL_STEPS, kill_after, with_progress};
use crate::support::{Database, Fate, Outcome, Proxy, Workspace};

const SECRETS: &str = "CREATE TABLE t (id INT PRIMARY KEY, e VARCHAR(8) UNIQUE, secret VARCHAR(8));
    INSERT INTO t VALUES (2, 'a', 'of-2')";
const RANKS: &str = "CREATE TABLE t (id INT PRIMARY KEY, pos INT UNIQUE)";
const METHODS: [&str; 2] = ["", "load_data = false"];

fn tree(rule: &str) -> String {
    format!("CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE {rule})")
}

fn job(work: &Workspace, db: &Database, columns: [&str; 2], rows: Value, mode: &str, keys: &str) -> String {
    work.rows(&columns, rows.as_array().unwrap().clone()) + &db.writer(&format!("mode = '{mode}'\n{keys}"))
}

/// With the number of statements that it sends.
fn run_counted(work: &Workspace, db: &Database, reader: &str, keys: &str) -> (Outcome, usize) {
    let statements = Arc::new(AtomicUsize::new(0));
    let heard = statements.clone();
    let proxy = Proxy::new(db.port, move |_| {
        heard.fetch_add(1, Relaxed);
        Fate::Pass
    });
    let writer = Database::writer_at(&db.url(proxy.port), &format!("tls = 'off'\n{keys}"));
    (work.run(&format!("{reader}{writer}")), statements.load(Relaxed))
}

fn shuffled(count: usize) -> Vec<usize> {
    let mut numbers = Vec::from_iter(0..count);
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers
}

#[test]
fn replace_never_cascades_over_its_own_rows() {
    for rule in ["CASCADE", "SET NULL"] {
        let (work, db) = (Workspace::new(), Database::new(&tree(rule)));
        let rows = json!([[5, null], [1, 5], [2, 5]]);
        let run = |keys| work.run(&job(&work, &db, ["id int", "p int"], rows.clone(), "replace", keys));
        for _ in 0..2 {
            run("pre_sql = 'DELETE FROM t'").succeeds();
        }
        run("").refuses(&["job.toml:9", "would delete or change others of its rows", "use mode upsert"]);
        run("pre_sql = 'DELETE FROM t WHERE id = 1'").fails(&["would delete or change others of its rows"]);
        assert_eq!(db.rows(ALL_ROWS), ["2|5", "5|NULL"]);
        run("session = 'SET foreign_key_checks = 0'").succeeds();
        assert_eq!(db.rows(ALL_ROWS), ["1|5", "2|5", "5|NULL"]);
    }
}

#[test]
fn replace_writes_a_parent_before_its_new_child() {
    let (work, db) = (Workspace::new(), Database::new(&(tree("RESTRICT") + "; INSERT INTO t VALUES (1, NULL)")));
    work.run(&job(&work, &db, ["id int", "p int"], json!([[9, null], [1, 9], [0, 1]]), "replace", "")).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["0|1", "1|9", "9|NULL"]);
}

#[test]
fn a_child_waits_for_its_parent_in_any_order() {
    let ids = shuffled(300);
    let mut rows = Vec::from_iter(ids.iter().enumerate().map(|(place, id)| json!([id, ids.get(place + 1)])));
    fastrand::Rng::with_seed(2).shuffle(&mut rows);
    rows.push(json!([1000, 999]));
    for mode in ["insert", "ignore", "upsert", "mirror"] {
        let (work, db) = (Workspace::new(), Database::new(&tree("RESTRICT")));
        let keys = format!("mode = '{mode}'\n[settings]\nmax_rejects = 1");
        let (outcome, statements) = run_counted(&work, &db, &work.rows(&["id int", "p int"], rows.clone()), &keys);
        assert_eq!(outcome.succeeds().counts(["rows_written", "rows_rejected"]), [300, 1], "{mode}");
        assert_eq!(db.value("SELECT COUNT(*), COUNT(p) FROM t"), "300|299");
        assert!(statements < 10 * rows.len(), "{mode}: {statements}");
    }
}

#[test]
fn a_mirror_prunes_and_grafts_a_tree() {
    let old = "; INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, 2)";
    let (work, db) = (Workspace::new(), Database::new(&(tree("RESTRICT") + old)));
    let run = |rows| work.run(&job(&work, &db, ["id int", "p int"], rows, "mirror", "max_deletes = 4"));
    assert_eq!(run(json!([[5, 6], [6, 7], [7, null]])).succeeds().counts(["rows_written", "rows_deleted"]), [3, 4]);
    assert_eq!(db.rows(ALL_ROWS), ["5|6", "6|7", "7|NULL"]);
    run(json!([[5, 6], [6, 7]])).fails(&["foreign key constraint fails"]);
    assert_eq!(db.rows(ALL_ROWS), ["5|6", "6|7", "7|NULL"]);
}

#[test]
fn a_unique_value_passes_to_a_new_row_and_the_old_keeps_its_own() {
    let sources = [json!([[2, "b"], [1, "a"]]), json!([[1, "a"], [2, "b"]]), json!([[2, "b"], [1, "a"], [1, "a"]])];
    for (rows, method) in sources.iter().flat_map(|rows| METHODS.map(|method| (rows, method))) {
        let (work, db) = (Workspace::new(), Database::new(SECRETS));
        db.execute(
            "CREATE TABLE orders (owner INT, FOREIGN KEY (owner) REFERENCES t (id) ON UPDATE CASCADE);
             INSERT INTO orders VALUES (2)",
        );
        let outcome = work.run(&job(&work, &db, ["id int", "e string"], rows.clone(), "upsert", method)).succeeds();
        assert_eq!(db.rows(ALL_ROWS), ["1|a|NULL", "2|b|of-2"], "{rows}");
        assert_eq!(db.rows("SELECT * FROM orders"), ["2"]);
        assert_eq!(outcome.counts(["rows_written"]), [rows.as_array().unwrap().len() as u64]);
    }
}

#[test]
fn an_upsert_never_rewrites_a_primary_key() {
    for keys in ["", "load_data = false", "keep_order = true", "[settings]\nsort = false"] {
        let (work, db) = (Workspace::new(), Database::new(SECRETS));
        work.run(&job(&work, &db, ["id int", "e string"], json!([[1, "a"]]), "upsert", keys))
            .fails(&["row 1: a row with another id has one of its unique values", "leave id out"]);
        assert_eq!(db.rows(ALL_ROWS), ["2|a|of-2"], "{keys}");
    }
}

#[test]
fn a_row_that_asks_for_a_new_id_keeps_the_one_it_has() {
    for method in METHODS {
        let (work, db) = (Workspace::new(), Database::new(&SECRETS.replace("id INT", "id INT AUTO_INCREMENT")));
        let (rows, keys) = (json!([[3, "c"], [null, "a"], [0, "d"]]), format!("generate_ids = true\n{method}"));
        work.run(&job(&work, &db, ["id int", "e string"], rows, "upsert", &keys)).succeeds();
        assert_eq!(db.rows("SELECT LEAST(id, 4), e, secret FROM t ORDER BY e"), ["2|a|of-2", "3|c|NULL", "4|d|NULL"]);
    }
}

#[test]
fn without_its_id_a_row_is_found_by_the_first_unique_key() {
    let schema =
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, mail VARCHAR(8) NOT NULL UNIQUE, phone INT UNIQUE);
        INSERT INTO t VALUES (1, 'm', 7)";
    let (work, db) = (Workspace::new(), Database::new(schema));
    let run = |rows, keys| work.run(&job(&work, &db, ["mail string", "phone int"], rows, "upsert", keys));
    let rows = || db.rows("SELECT id = 1, mail, phone FROM t ORDER BY id");
    run(json!([["m", 8], ["a", 7]]), "").succeeds();
    assert_eq!(rows(), ["1|m|8", "0|a|7"]);
    run(json!([["z", 8]]), "").fails(&["a row with another mail", "keep_order = true"]);
    run(json!([["z", 8]]), "keep_order = true").succeeds();
    assert_eq!(rows(), ["1|z|8", "0|a|7"]);
}

#[test]
fn keys_that_only_the_collation_holds_equal_keep_their_order() {
    for (collation, one, other) in [
        ("utf8mb4_general_ci", "Jose", "José"),
        ("utf8mb4_unicode_ci", "ss ", "ß"),
        ("utf8mb4_turkish_ci", "a", "A"),
        ("latin1_german1_ci", "Ö", "o"),
    ] {
        for (first, last) in [(one, other), (other, one)] {
            for (mode, winner) in [("upsert", "2"), ("replace", "2"), ("ignore", "1")] {
                let schema = format!("CREATE TABLE t (k VARCHAR(8) COLLATE {collation} PRIMARY KEY, n INT)");
                let (work, db) = (Workspace::new(), Database::new(&schema));
                let job = job(&work, &db, ["k string", "n int"], json!([[first, 1], [last, 2]]), mode, "");
                for _ in 0..if mode == "upsert" { 2 } else { 1 } {
                    work.run(&job).exits(0, &["writing in source order"]);
                    assert_eq!(db.rows("SELECT n FROM t"), [winner], "{mode} of {first} and {last}");
                }
            }
        }
    }
}

#[test]
fn rows_that_do_not_collide_stay_sorted() {
    let schema = "CREATE TABLE t (k VARCHAR(8) PRIMARY KEY, e VARCHAR(8) COLLATE utf8mb4_bin UNIQUE)";
    let (work, db) = (Workspace::new(), Database::new(schema));
    let rows = json!([["北", "a"], ["京", "A"], ["北", "a"], ["é", null], ["f", null]]);
    let outcome = work.run(&job(&work, &db, ["k string", "e string"], rows, "replace", "")).succeeds();
    assert!(!outcome.stderr.contains("source order"), "{}", outcome.stderr);
    assert_eq!(outcome.counts(["keys_repeated"]), [1]);
}

/// The server itself, given one row at a time, is the model.
#[test]
fn rows_that_meet_on_any_key_end_as_in_source_order() {
    let random = &mut fastrand::Rng::with_seed(3);
    let keys = [
        ", PRIMARY KEY (id), UNIQUE (e)",
        ", PRIMARY KEY (id), UNIQUE (e(1))",
        ", g VARCHAR(8) AS (REVERSE(e)) STORED UNIQUE, PRIMARY KEY (id)",
        ", shop INT DEFAULT 1, UNIQUE (shop, e)",
    ];
    for (keys, (mode, verb)) in keys.iter().flat_map(|keys| {
        [("insert", "INSERT IGNORE"), ("ignore", "INSERT IGNORE"), ("replace", "REPLACE")].map(|mode| (keys, mode))
    }) {
        let schema = format!("CREATE TABLE t (id INT NOT NULL, e VARCHAR(8) NOT NULL{keys}); CREATE TABLE u LIKE t");
        let (work, db) = (Workspace::new(), Database::new(&schema));
        let mut letter = || random.choice(['a', 'A', 'á', 'b', 'c', 'd', 'e', 'f']).unwrap();
        let rows =
            Vec::from_iter(shuffled(60).into_iter().map(|id| (id % 50, String::from_iter([letter(), letter()]))));
        rows.iter().for_each(|(id, e)| db.execute(&format!("{verb} INTO u (id, e) VALUES ({id}, '{e}')")));
        let settings = "[settings]\ntransaction_rows = 7\nmax_rejects = '100%'";
        work.run(&job(&work, &db, ["id int", "e string"], json!(rows), mode, settings)).succeeds();
        assert_eq!(db.rows("SELECT * FROM t ORDER BY 1, 2"), db.rows("SELECT * FROM u ORDER BY 1, 2"), "{mode}{keys}");
    }
}

#[test]
fn a_trigger_sees_rows_in_source_order() {
    let schema = "CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE last (n INT); INSERT INTO last VALUES (0);
        CREATE TRIGGER latest AFTER INSERT ON t FOR EACH ROW UPDATE last SET n = NEW.n";
    for (keys, last) in [("", "2"), ("keep_order = false", "1")] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let reader = work.rows(&["id int", "n int"], [json!([9, 1]), json!([3, 2])]);
        work.run(&(reader + &db.administrators_writer(keys))).succeeds();
        assert_eq!(db.rows("SELECT n FROM last"), [last]);
    }
}

#[test]
fn a_shift_of_ranks_in_random_order_takes_statements_in_proportion() {
    let ranks = shuffled(1000);
    for mode in ["mirror", "upsert"] {
        let (work, db) = (Workspace::new(), Database::new(RANKS));
        let reader = |by: usize| work.rows(&["id int", "pos int"], (0..1000).map(|id| json!([id, ranks[id] + by])));
        work.run(&(reader(0) + &db.writer(""))).succeeds();
        let (outcome, statements) = run_counted(&work, &db, &reader(1), &format!("mode = '{mode}'"));
        assert_eq!(outcome.succeeds().counts(["rows_written"]), [1000]);
        assert!(statements < 5 * ranks.len(), "{mode}: {statements}");
        work.verify(&(reader(1) + &db.writer(""))).succeeds();
    }
}

#[test]
fn a_killed_run_writes_the_rows_that_were_waiting() {
    let ranks = shuffled(40);
    for transactions in [2, 4, 6] {
        let work = Workspace::new();
        let db = with_progress(&work, RANKS);
        let source = |by: usize| json!(Vec::from_iter((0..40).map(|id| [id, ranks[id] + by])));
        work.run(&job(&work, &db, ["id int", "pos int"], source(0), "insert", "")).succeeds();
        let job = job(&work, &db, ["id int", "pos int"], source(1), "upsert", SMALL_STEPS);
        kill_after(&work, &db, &job, transactions);
        assert_eq!(work.run(&job).exits(0, &["resuming"]).counts(["rows_written", "rows_unchanged"]), [40, 0]);
        work.verify(&job).succeeds();
    }
}

#[test]
fn a_killed_run_goes_on_in_source_order() {
    let work = Workspace::new();
    let db = with_progress(&work, RANKS);
    let rows = json!(Vec::from_iter((0..40).rev().map(|id| [id, id % 20])));
    let job = job(&work, &db, ["id int", "pos int"], rows, "ignore", SMALL_STEPS);
    kill_after(&work, &db, &job, 1);
    assert_eq!(work.run(&job).exits(0, &["resuming"]).counts(["rows_resumed", "rows_ignored"]), [10, 20]);
    assert_eq!(db.value("SELECT COUNT(*), MIN(id) FROM t"), "20|20");
}

#[test]
fn repeats_of_a_key_are_rejected_without_a_statement_each() {
    let schema = "CREATE TABLE known (n INT PRIMARY KEY); INSERT INTO known VALUES (1), (2);
        CREATE TABLE t (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES known (n))";
    let (work, db) = (Workspace::new(), Database::new(schema));
    // The first row of the key -1 has no parent, so its second wins.
    let rows = (0..3000).map(|row| json!([row / 2 % 500 * (row % 2), if row < 1000 { 1 } else { 2 }]));
    let reader = work.rows(&["id int", "n int"], rows.chain([json!([-1, 9]), json!([-1, 2]), json!([-1, 1])]));
    let keys = "[settings]\nmax_rejects = '100%'\ntransaction_rows = 700\nreject_file = 'bad'";
    let (outcome, statements) = run_counted(&work, &db, &reader, keys);
    assert_eq!(outcome.succeeds().counts(["rows_written", "rows_rejected"]), [501, 2502]);
    assert_eq!(db.rows("SELECT n, COUNT(*), MIN(id) FROM t GROUP BY n ORDER BY n"), ["1|500|0", "2|1|-1"]);
    assert_eq!(std::fs::read_to_string(work.path("bad")).unwrap().matches("Duplicate entry").count(), 2501);
    assert!(statements < 600, "{statements}");
}
