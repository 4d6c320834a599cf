//! A source that lacks a part of what the job names would empty that part of a target.

use super::hive;
use super::orc::orc;
use crate::support::session::Session;
use crate::support::{Database, Outcome, Workspace, environment};

#[track_caller]
fn is_not_ready(outcome: Outcome, phrases: &[&str]) {
    assert_eq!(outcome.fails(phrases).report["error_kind"], "not_ready");
}

fn with_partitions(names: &[&str]) -> Workspace {
    let work = Workspace::new();
    (0..)
        .zip(names)
        .for_each(|(id, name)| work.write(&format!("t/{name}/000000_0"), orc(&[vec![id, 1]], false, 1, None)));
    work
}

#[test]
fn a_partition_whose_folder_is_gone_destroys_no_rows() {
    let (mut session, work) = (Session::new("2_3"), Workspace::new());
    let root = format!("{}/{}", environment("ROWFERRY_TEST_HDFS"), session.database);
    session.run(&format!(
        "CREATE EXTERNAL TABLE t (id int) PARTITIONED BY (dt int) LOCATION '{root}'
         INSERT INTO t PARTITION (dt) VALUES (1, 1), (2, 2), (3, 3)"
    ));
    let db = Database::new("CREATE TABLE t (id INT PRIMARY KEY, dt INT)");
    let job = |keys: &str, mode: &str| session.reader("t", keys) + &db.writer(&format!("mode = '{mode}'"));
    work.run(&job("", "overwrite")).succeeds();
    super::cluster::call("ROWFERRY_TEST_HDFS_SHELL", &["-rm", "-r", &format!("{root}/dt=2")]);
    for mode in ["overwrite", "mirror"] {
        is_not_ready(work.run(&job("", mode)), &["job.toml:4", "/dt=2", "allow_missing_partitions = true"]);
        is_not_ready(work.run(&job("partitions = 'dt in (1, 3, 4)'", mode)), &["job.toml:5", "has dt=4"]);
    }
    work.verify(&job("", "mirror")).fails(&["/dt=2"]);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "3"]);
    work.run(&job("partitions = 'dt in (1, 2, 4)'\nallow_missing_partitions = true", "overwrite")).succeeds();
    assert_eq!(db.rows("SELECT id FROM t"), ["1"]);
}

#[test]
fn each_partition_that_a_condition_lists_must_exist() {
    let work = with_partitions(&["dt=2024-01-01/h=1", "dt=2024-01-01/h=2", "dt=2024-01-02/h=1"]);
    let job = |condition: &str| {
        let condition = condition.replace('@', "'2024-01-0");
        hive("t", &format!("partition_columns = ['dt date', 'h int']\npartitions = \"{condition}\""))
    };
    for (condition, missing, rows) in [
        ("dt in (@1', @3')", "dt=2024-01-03", 2),
        ("dt = @1' or @3' = dt", "dt=2024-01-03", 2),
        ("dt in (@1', @2') and h = 2", "dt=2024-01-02 and h=2", 1),
        ("dt in (@1', @2') and h > 1", "dt=2024-01-02", 1),
        ("dt in (@1', @2') and h in (1, 2)", "dt=2024-01-02 and h=2", 3),
        ("(dt = @1' and h = 2) or (dt = @2' and h = 3)", "dt=2024-01-02 and h=3", 1),
        ("h = 9 or dt > @1'", "h=9", 1),
    ] {
        is_not_ready(work.run(&(job(condition) + "[writer]\nplugin = 'print'")), &[&format!("has {missing};")]);
        for key in ["allow_missing_partitions", "allow_no_partitions"] {
            assert_eq!(work.preview(&format!("{}{key} = true", job(condition))).succeeds().rows().len(), rows);
        }
    }
    for (condition, rows) in [
        ("dt in (@1', '2024-1-2', NULL) and h in ('01', 1.0)", 2),
        ("dt in (@1', @3') and dt < @3'", 2),
        ("h in (1, 7) and h in (1, 8)", 2),
        ("h not in (2, 9)", 2),
        ("h = 2 and (dt = @1' or dt is null or dt > @8')", 1),
        ("dt between @1' and @9'", 3),
    ] {
        assert_eq!(work.preview(&job(condition)).succeeds().rows().len(), rows, "{condition}");
    }
}

#[test]
fn each_place_that_a_path_lists_must_match() {
    let work = with_partitions(&["dt=1", "dt=2"]);
    for keys in ["", "as_table = true\n"] {
        let job = |path: &str| format!("[reader]\nplugin = 'orc'\npath = {path}\n{keys}");
        for path in
            ["['t/dt=1', 't/dt=3']", "['t/dt=1/*', 't/dt=3/*']", "'t/dt={1,3}'", "'t/dt={1,3}/0*'", "'*/dt={3,2}'"]
        {
            is_not_ready(work.run(&(job(path) + "[writer]\nplugin = 'print'")), &["job.toml:3", "/dt=3"]);
        }
        assert_eq!(work.preview(&(job("'t/dt={1,3}'") + "allow_no_match = true")).succeeds().rows().len(), 1);
        for path in ["'t/dt={2,1,2}'", "'t/*/*{_0,.orc}'"] {
            assert_eq!(Vec::from_iter(work.preview(&job(path)).succeeds().rows().iter().map(|row| &row["id"])), [0, 1]);
        }
    }
}

#[test]
fn a_listed_column_that_no_file_has_replaces_no_values() {
    let work = with_partitions(&["dt=1"]);
    let db = Database::new("CREATE TABLE t (id INT PRIMARY KEY, version INT, note TEXT)");
    let listed = hive("t/dt=1", "columns = ['id bigint', 'version bigint', 'note string']");
    for reader in [listed.replace("'hive'", "'orc'\nas_table = true"), listed] {
        db.execute("REPLACE INTO t VALUES (0, 1, 'kept')");
        let writer = db.writer("mode = 'overwrite'");
        work.run(&(reader.clone() + &writer)).refuses(&["no file has the column note"]);
        assert_eq!(db.rows("SELECT * FROM t"), ["0|1|kept"]);
        work.run(&(reader + "allow_missing_columns = true\n" + &writer)).succeeds();
        assert_eq!(db.rows("SELECT * FROM t"), ["0|1|NULL"]);
    }
}

#[test]
fn what_is_not_finished_asks_for_another_try() {
    let work = with_partitions(&["dt=1"]);
    work.write("uploading/000000_0._COPYING_", "x");
    for (path, keys) in [
        ("absent", ""),
        ("uploading", ""),
        ("t", "partitions = 'dt = 2'"),
        ("t", "min_rows = 2"),
        ("t", "require_success_file = true"),
    ] {
        is_not_ready(work.run(&(hive(path, keys) + "[writer]\nplugin = 'print'")), &[]);
    }
}
