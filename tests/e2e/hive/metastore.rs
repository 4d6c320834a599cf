//! Tables that real Hive writes while the test runs, read by name.

use std::io::Read;
use std::net::TcpListener;

use super::ALL;
use super::orc::orc;
use crate::support::session::{Session, VERSIONS};
use crate::support::{Database, Workspace, environment};

pub const TRANSACTIONAL: &str = "CLUSTERED BY (id) INTO 1 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional'='true')";

pub fn on_each_version(test: impl Fn(Session, Workspace) + Sync) {
    std::thread::scope(|scope| {
        for version in VERSIONS {
            scope.spawn(|| test(Session::new(version), Workspace::new()));
        }
    });
}

#[test]
fn rolled_back_and_open_writes_are_left_out() {
    on_each_version(|mut hive, work| {
        hive.run(&format!(
            "CREATE TABLE t (id int, name string) {TRANSACTIONAL}
             INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')
             UPDATE t SET name = 'new' WHERE id = 2
             !abort DELETE FROM t WHERE id = 3
             !open INSERT INTO t VALUES (4, 'd')"
        ));
        let db = Database::new("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
        let job = hive.reader("T", "") + &db.writer("mode = 'upsert'");
        let outcome = work.run(&job).exits(0, &["transactional, under a read lock"]);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
        assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), ["1|a", "2|new", "3|c"]);

        hive.run("!commit");
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let both = format!("['thrift://{}', '{}']\ntimeout = '3s'", silent.local_addr().unwrap(), hive.metastore);
        let failing_over = hive.reader("t", "lock = false").replace(&format!("'{}'", hive.metastore), &both);
        hive.agrees("t", work.preview(&failing_over), 4);
        assert!(!hive.run("SHOW LOCKS").concat().contains(&hive.database));
    });
}

#[test]
fn the_cleaner_waits_for_a_run_that_is_reading() {
    on_each_version(|mut hive, work| {
        hive.run(&format!(
            "CREATE TABLE one (id int)
             INSERT INTO one VALUES (1)
             CREATE TABLE t (id int, name string) PARTITIONED BY (dt string) {TRANSACTIONAL}
             INSERT INTO t PARTITION (dt='1') SELECT 1, repeat('x', 200000) FROM one
             INSERT INTO t PARTITION (dt='1') VALUES (2, 'b')"
        ));
        // Each stalls on its first row, which is more than a pipe holds, before it opens the second file.
        let stalled = |keys| work.stalled_preview(&hive.reader("t", keys));
        let (locking, careless) = (stalled(""), stalled("lock = false"));
        hive.run("ALTER TABLE t PARTITION (dt='1') COMPACT 'major'\n!compact\n!clean");
        assert!(work.finish(locking).succeeds().stdout.ends_with("{\"id\":2,\"name\":\"b\",\"dt\":\"1\"}\n"));
        hive.run("!clean");
        work.finish(careless).fails(&["/dt=1/delta_", "vanished after it was listed"]);
        hive.agrees("t", work.preview(&hive.reader("t", "")), 2);
    });
}

#[test]
fn workers_outlast_a_compaction_but_not_the_cleaner() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    hive.run(&format!(
        "CREATE TABLE t (id int) PARTITIONED BY (dt string) {TRANSACTIONAL}
         INSERT INTO t PARTITION (dt='1') VALUES (1)
         INSERT INTO t PARTITION (dt='1') VALUES (2)"
    ));
    let db = Database::new("CREATE TABLE t (id INT, dt TEXT)");
    let job = hive.reader("t", "") + &db.administrators_writer("");
    let worker = |share| work.execute(work.job_command("run", &job).args(["--plan=plan.json", "--worker", share]));
    work.execute(work.job_command("plan", &job).arg("--out=plan.json")).succeeds();
    hive.run("ALTER TABLE t PARTITION (dt='1') COMPACT 'major'\n!compact\nINSERT INTO t PARTITION (dt='2') VALUES (3)");
    worker("0/2").succeeds();
    hive.run("!clean");
    worker("1/2").refuses(&["since the plan was made", "/dt=1/delta_", "Hive's cleaner"]);
    work.execute(work.job_command("finish", &job).arg("--plan=plan.json")).fails(&["lacks 1 share"]);
    assert_eq!(db.rows("SELECT * FROM t"), ["1|1"]);
}

#[test]
fn partitions_keep_their_own_place_format_and_columns() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    let elsewhere = format!("{}/{} else", environment("ROWFERRY_TEST_HDFS"), hive.database);
    hive.run(&format!(
        "CREATE TABLE t (id int, share float) PARTITIONED BY (city string, day int) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|'
         INSERT INTO t PARTITION (city, day) VALUES (1, 0.5, 'a/b=%', 9), (2, 1.5, NULL, 10)
         ALTER TABLE t SET FILEFORMAT ORC
         ALTER TABLE t ADD PARTITION (city='far', day=11) LOCATION '{elsewhere}' PARTITION (city='empty', day=12)
         INSERT INTO t PARTITION (city='far', day=11) VALUES (3, 0.1)
         ALTER TABLE t CHANGE id id bigint
         ALTER TABLE t CHANGE share share double
         ALTER TABLE t ADD COLUMNS (note string)
         INSERT INTO t PARTITION (city='new', day=13) VALUES (5000000000, 2.5, 'n')"
    ));
    hive.agrees("t", work.preview(&hive.reader("t", "")), 4);
    for (condition, count) in
        [("day > 9 AND city <> 'new' AND city IS NOT NULL", 1), ("city = 'a/b=%'", 1), ("day > 99", 0)]
    {
        let pruned =
            work.preview(&hive.reader("t", &format!("partitions = \"{condition}\"\nallow_no_partitions = true")));
        hive.agrees(&format!("(SELECT * FROM t WHERE {condition}) p WHERE day <> 10"), pruned, count);
    }
}

#[test]
fn old_files_follow_the_tables_later_settings_and_types() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    hive.run(
        "CREATE TABLE t (id int, name string) PARTITIONED BY (day int)
         INSERT INTO t PARTITION (day=1) VALUES (1, ''), (2, 'b')
         ALTER TABLE t SET SERDEPROPERTIES ('serialization.null.format'='')
         CREATE TABLE o (share float) STORED AS ORC
         INSERT INTO o VALUES (0.1)
         ALTER TABLE o CHANGE share share double",
    );
    hive.agrees("t", work.preview(&hive.reader("t", "")), 2);
    hive.agrees("o", work.preview(&hive.reader("o", "")), 1);
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let (mut hive, work) = (Session::new("1_2"), Workspace::new());
    hive.run("CREATE TABLE s (id int) STORED AS SEQUENCEFILE\nCREATE VIEW v AS SELECT * FROM s\nCREATE TABLE o (id int) STORED AS ORC");
    for (table, keys, line, cause) in [
        ("s", "", 4, "stored as SequenceFile"),
        ("v", "", 4, "is a view"),
        ("absent", "", 4, "has no table"),
        ("o", "partitions = 'id = 1'", 5, "the table has none"),
        ("o", "columns = ['id int']", 5, "comes from the metastore"),
        ("o", "delimiter = ','", 5, "unknown key"),
    ] {
        work.preview(&hive.reader(table, keys)).refuses(&[&format!("job.toml:{line}:"), cause]);
    }
    work.preview(&hive.reader("o", "min_rows = 1")).fails(&["job.toml:5:", "holds 0 rows"]);
}

#[test]
fn an_open_file_is_waited_for_or_refused_but_never_empty() {
    let (mut hive, work) = (Session::new("1_2"), Workspace::new());
    let root = format!("{}/{}", environment("ROWFERRY_TEST_HDFS"), hive.database);
    let event = |id| vec![0, 1, 0, id, 1, id, 1];
    let events = orc(&[event(0), event(1)], true, 1, None);
    let bucket = format!("{root}/streamed/delta_0000001_0000009/bucket_00000");
    hive.run(&format!(
        "!write {} {bucket}\n!write {:016x} {bucket}_flush_length\n!write {:016x} {bucket}_flush_length\n!write {} {root}/plain/000000_0",
        hex::encode(&events),
        3,
        events.len(),
        hex::encode(orc(&[vec![1, 1]], false, 1, None)),
    ));
    // Since Hive 3, a batch of one transaction has no side file.
    hive.run(&format!("!write {} {root}/single/delta_0000001_0000001/bucket_00000", hex::encode(&events)));
    work.preview(&super::hive(format!("{root}/plain"), "")).fails(&["plain/000000_0", "still being written"]);
    let streamed = |table, wait| super::hive(format!("{root}/{table}"), &format!("{ALL}streaming_wait = '{wait}'"));
    let waiting = ["streamed", "single"].map(|table| {
        work.preview(&streamed(table, "1s")).fails(&["a streaming writer has", "raise streaming_wait"]);
        let mut waiting = work.job_command("preview", &streamed(table, "1m")).spawn().unwrap();
        let mut said = [0; 22];
        waiting.stderr.as_mut().unwrap().read_exact(&mut said).unwrap();
        assert_eq!(&said, b"a streaming writer has");
        waiting
    });
    hive.run("!close");
    assert_eq!(waiting.map(|child| work.finish(child).succeeds().rows().len()), [2, 2]);
}
