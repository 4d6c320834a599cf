//! The `hive` writer, judged by what real Hive then answers.

use serde_json::json;

use super::relay::relay;
use super::source;
use crate::support::session::{Session, VERSIONS};
use crate::support::{Workspace, environment};

fn on_each_version(test: impl Fn(Session, Workspace) + Sync) {
    std::thread::scope(|scope| {
        for version in VERSIONS {
            scope.spawn(|| test(Session::new(version), Workspace::new()));
        }
    });
}

/// It overwrites, unless `more` has a mode.
fn writer(hive: &Session, table: &str, more: &str) -> String {
    let mode = if more.contains("mode") { "" } else { "mode = 'overwrite'\n" };
    hive.reader(table, more).replace("[reader]", "[writer]") + mode
}

#[track_caller]
fn rows(hive: &mut Session, query: &str) -> Vec<String> {
    let mut rows = Vec::from_iter(hive.run(query).iter().map(|row| row.replace('\t', "|")));
    rows.sort();
    rows
}

#[test]
fn hive_reads_each_format_and_finds_the_new_partitions() {
    on_each_version(|mut hive, work| {
        let columns = ["CITY string", "amount decimal(5,2)", "id int", "seen timestamp"];
        let given = [json!(["a/b=c", "1.25", 1, "2024-01-31 08:00:00.5"]), json!([null, null, 2, null])];
        for (table, format) in
            [("o", "STORED AS ORC"), ("p", "STORED AS PARQUET"), ("t", "ROW FORMAT DELIMITED FIELDS TERMINATED BY ';'")]
        {
            hive.run(&format!(
                "CREATE TABLE {table} (id bigint, amount decimal(9,2), note string, seen string) PARTITIONED BY (day int, city string) {format}"
            ));
            let job = work.rows(&columns, given.clone()) + &writer(&hive, table, "partition = { Day = '07' }");
            let refused = work.run(&job).refuses(&["which will be NULL: note"]);
            let job = job + refused.stderr.split_once(", set ").unwrap().1;
            work.check(&job).succeeds();
            assert_eq!(hive.run(&format!("SHOW PARTITIONS {table}")), [""; 0]);
            for replaced in [0, 2] {
                assert_eq!(work.run(&job).succeeds().counts(["rows_replaced"]), [replaced], "{table}");
            }
            let expected =
                ["1|1.25|NULL|2024-01-31 08:00:00.5|7|a/b=c", "2|NULL|NULL|NULL|7|__HIVE_DEFAULT_PARTITION__"];
            assert_eq!(rows(&mut hive, &format!("SELECT * FROM {table}")), expected, "{table} at {}", hive.metastore);
        }
    });
}

#[test]
fn the_job_states_its_mode_and_the_report_what_was_replaced() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    hive.run(
        "CREATE TABLE t (id bigint, note string) PARTITIONED BY (day int)\nCREATE TABLE flat (id bigint, day int)",
    );
    let unstated = writer(&hive, "t", "").replace("mode = 'overwrite'", "");
    work.run(&(source(&work, 0..10, 3) + &unstated)).refuses(&["job.toml:5", "needs the key \"mode\""]);
    let appended = work.run(&(source(&work, 0..10, 3) + &writer(&hive, "t", "mode = 'append'")));
    assert_eq!(appended.exits(0, &["which will be NULL: note"]).report["partitions_replaced"], json!({}));

    let late = source(&work, 0..4, 4) + &writer(&hive, "t", "columns = ['id', 'day']");
    let outcome = work.run(&late).exits(0, &["replaced 4 rows of day=0"]);
    assert_eq!(outcome.report["partitions_replaced"], json!({"day=0": 4, "day=1": 3, "day=2": 3}));
    assert_eq!(outcome.counts(["rows_replaced", "rows_written"]), [10, 4]);

    let flat = source(&work, 0..4, 4) + &writer(&hive, "flat", "");
    for replaced in [json!({}), json!({"": 4})] {
        assert_eq!(work.run(&flat).succeeds().report["partitions_replaced"], replaced);
    }
    // Its text is then no longer readable.
    hive.run("ALTER TABLE flat SET FILEFORMAT PARQUET");
    assert_eq!(work.run(&flat).succeeds().report["partitions_replaced"], json!({"": null}));
    assert_eq!(rows(&mut hive, "SELECT * FROM flat"), ["0|0", "1|1", "2|2", "3|3"]);
}

#[test]
fn statistics_never_answer_for_the_old_rows() {
    on_each_version(|mut hive, work| {
        hive.run(
            "SET hive.compute.query.using.stats=true
             CREATE TABLE flat (id bigint, day int) STORED AS ORC
             CREATE TABLE parted (id bigint) PARTITIONED BY (day int) STORED AS ORC
             INSERT INTO flat VALUES (100, 0)
             INSERT INTO parted PARTITION (day=0) VALUES (100)
             ANALYZE TABLE flat COMPUTE STATISTICS
             ANALYZE TABLE parted PARTITION (day=0) COMPUTE STATISTICS",
        );
        for table in ["flat", "parted"] {
            let described =
                format!("DESCRIBE FORMATTED {table} {}", if table == "flat" { "" } else { "PARTITION (day=0)" });
            assert!(hive.run(&described).iter().any(|line| line.split_whitespace().eq(["numRows", "1"])), "{table}");
            let count = format!("SELECT count(*) FROM {table}");
            work.run(&(source(&work, 0..5, 2) + &writer(&hive, table, "mode = 'append'"))).succeeds();
            assert_eq!(hive.run(&count), ["6"], "{table} at {}", hive.metastore);
            work.run(&(source(&work, 0..3, 2) + &writer(&hive, table, ""))).succeeds();
            assert_eq!(rows(&mut hive, &format!("SELECT * FROM {table}")), ["0|0", "1|1", "2|0"]);
        }
    });
}

#[test]
fn partitions_keep_their_own_place_and_format() {
    on_each_version(|mut hive, work| {
        let elsewhere = format!("{}/{} else", environment("ROWFERRY_TEST_HDFS"), hive.database);
        hive.run(&format!(
            "CREATE TABLE t (id bigint) PARTITIONED BY (day int)
             ALTER TABLE t ADD PARTITION (day=0)
             ALTER TABLE t SET FILEFORMAT ORC
             ALTER TABLE t ADD PARTITION (day=1) LOCATION '{elsewhere}'"
        ));
        work.run(&(source(&work, 0..4, 4) + &writer(&hive, "t", ""))).succeeds();
        work.run(&(source(&work, 4..7, 4) + &writer(&hive, "t", ""))).succeeds();
        assert_eq!(rows(&mut hive, "SELECT * FROM t"), ["3|3", "4|0", "5|1", "6|2"], "{}", hive.metastore);
        assert_eq!(
            work.preview(&format!("[reader]\nplugin = 'orc'\npath = '{elsewhere}'")).succeeds().rows(),
            [json!({"id": 5})]
        );

        let nothing = work.rows(&["id bigint"], []) + &writer(&hive, "t", "partition = { day = 2 }");
        work.run(&nothing).refuses(&["allow_empty"]);
        work.run(&(nothing + "allow_empty = true")).succeeds();
        work.run(&(hive.reader("t", "") + &writer(&hive, "t", ""))).fails(&["is this job's source"]);
        assert_eq!(rows(&mut hive, "SELECT * FROM t"), ["3|3", "4|0", "5|1"]);

        hive.run("ALTER TABLE t ADD COLUMNS (note string)");
        work.run(&(source(&work, 0..1, 1) + &writer(&hive, "t", "columns = ['id', 'day']")))
            .fails(&["t day=0", "CASCADE"]);
    });
}

#[test]
fn a_folder_that_another_partition_owns_is_refused() {
    on_each_version(|mut hive, work| {
        hive.run("CREATE EXTERNAL TABLE t (id bigint) PARTITIONED BY (day int)");
        work.run(&(source(&work, 0..2, 2) + &writer(&hive, "t", ""))).succeeds();
        hive.run("ALTER TABLE t PARTITION (day=0) RENAME TO PARTITION (day=7)");
        for mode in ["", "mode = 'append'"] {
            work.run(&(source(&work, 2..4, 2) + &writer(&hive, "t", mode)))
                .fails(&["t day=0", "to the partition day=7"]);
        }
        assert_eq!(rows(&mut hive, "SELECT * FROM t"), ["0|7", "1|1"]);
        work.run(&(source(&work, 7..8, 8) + &writer(&hive, "t", ""))).succeeds();
        assert_eq!(rows(&mut hive, "SELECT * FROM t"), ["1|1", "7|7"]);
    });
}

#[test]
fn a_run_that_cannot_register_its_partitions_leaves_none() {
    on_each_version(|mut hive, work| {
        hive.run("CREATE TABLE t (id bigint) PARTITIONED BY (city string)");
        let job = |hive: &Session, cities: &[&str]| {
            let given = cities.iter().map(|city| json!([cities.len(), city]));
            work.rows(&["id int", "city string"], given) + &writer(hive, "t", "")
        };
        work.run(&job(&hive, &["a"])).succeeds();
        for cities in [["a ", "b"], ["b", "b  "]] {
            work.run(&job(&hive, &cities)).fails(&["differ only in their last spaces"]);
        }
        let server = hive.metastore.trim_start_matches("thrift://");
        let unanswering = relay(server, |reply| (reply.name != "add_partitions_req").then_some(reply));
        work.run(&job(&hive, &["a", "b"]).replace(server, &unanswering)).fails(&["did not answer add_partitions_req"]);
        assert_eq!(hive.run("SHOW PARTITIONS t"), ["city=a"]);
        assert_eq!(rows(&mut hive, "SELECT * FROM t"), ["1|a"]);
    });
}

#[test]
fn partitions_are_named_as_hive_names_them() {
    on_each_version(|mut hive, work| {
        let columns = ["id int", "d decimal(5,2)", "x double", "f float", "t timestamp"];
        let given = [
            json!(["1", "1.50", "1e10", "0.1", "2024-01-31 08:00:00"]),
            json!(["2", "100.00", "100", "-1.5e-4", "2024-01-31 08:00:00.5"]),
            json!(["3", "0.00", "0.001", "12345678", "2024-01-31 00:00:00.000001"]),
        ];
        let texts = ["id string", "d string", "x string", "f string", "t string"];
        hive.run(&format!(
            "SET hive.exec.dynamic.partition.mode=nonstrict
             CREATE TABLE flat ({})
             CREATE TABLE ours (id int) PARTITIONED BY ({})
             CREATE TABLE hives LIKE ours",
            columns.join(", "),
            columns[1..].join(", ")
        ));
        for table in ["flat", "ours"] {
            work.run(&(work.rows(&texts, given.clone()) + &writer(&hive, table, ""))).succeeds();
        }
        hive.run("INSERT INTO hives PARTITION (d, x, f, t) SELECT * FROM flat");
        assert_eq!(
            rows(&mut hive, "SHOW PARTITIONS ours"),
            rows(&mut hive, "SHOW PARTITIONS hives"),
            "{}",
            hive.metastore
        );
    });
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    hive.run(
        "CREATE TABLE acid (id bigint, day int) CLUSTERED BY (id) INTO 1 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional'='true')
         CREATE TABLE hashed (id bigint, day int) CLUSTERED BY (id) INTO 4 BUCKETS
         CREATE TABLE sequenced (id bigint, day int) STORED AS SEQUENCEFILE
         CREATE TABLE skewed (id bigint, day int) SKEWED BY (id) ON (1) STORED AS DIRECTORIES
         CREATE VIEW seen AS SELECT * FROM hashed
         CREATE TABLE t (id bigint) PARTITIONED BY (day int, hour int)",
    );
    for (table, keys, cause) in [
        ("acid", "", "is transactional"),
        ("hashed", "", "is bucketed"),
        ("sequenced", "", "SequenceFileInputFormat"),
        ("skewed", "", "is skewed"),
        ("seen", "", "is a view"),
        ("absent", "", "has no table"),
        ("t", "", "is partitioned by hour"),
        ("t", "partition = { hour = 'noon' }", "int cannot hold noon"),
        ("t", "partition = { hour = 1, day = 1 }", "but so do the rows"),
        ("t", "partition = { hours = 1 }", "did you mean \"hour\""),
        ("t", "columns = ['id', 'month']", "has no column \"month\""),
        ("t", "partition = { hour = 1 }\npath = 'x'", "unknown key"),
    ] {
        work.run(&(source(&work, 0..1, 1) + &writer(&hive, table, keys))).refuses(&["job.toml:", cause]);
    }
}

#[test]
fn kerberos_works_as_for_the_reader() {
    let kerberos = |name: &str| environment(&format!("ROWFERRY_TEST_KERBEROS_{name}"));
    let [metastore, principal, keytab, folder] = ["METASTORE", "PRINCIPAL", "KEYTAB", "CONF_DIR"].map(kerberos);
    let table = format!(
        "plugin = 'hive'\nmetastore = '{metastore}'\ntable = 'visits'\nmetastore_principal = 'hive/_HOST@ROWFERRY.TEST'\n\
         kerberos_principal = '{principal}'\nkerberos_keytab = '{keytab}'\nhadoop_conf_dir = '{folder}'"
    );
    let work = Workspace::new();
    let execute = |verb, job: String| {
        let mut command = work.job_command(verb, &job);
        work.execute(command.env("KRB5_CONFIG", kerberos("CONFIG")).env("KRB5CCNAME", work.path("no tickets")))
            .succeeds()
    };
    for ids in [0..4, 4..6] {
        execute("run", format!("{}[writer]\nmode = 'overwrite'\n{table}", source(&work, ids, 2)));
    }
    let rows = execute("preview", format!("[reader]\n{table}")).rows();
    assert_eq!(rows, [json!({"id": 4, "day": 0}), json!({"id": 5, "day": 1})]);
}
