//! Transactional tables that are named by their folders, for which a metastore must be found.

use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::hive;
use super::metastore::{TRANSACTIONAL, on_each_version};
use crate::support::session::Session;
use crate::support::{Database, Outcome, Workspace, assert_rows_are_hives, environment, fixture, hive_reader};

fn site(metastore: &str) -> String {
    format!(
        "<configuration><property><name>hive.metastore.uris</name><value>{metastore}</value></property></configuration>"
    )
}

fn location(hive: &mut Session, table: &str) -> String {
    let described = hive.run(&format!("DESCRIBE FORMATTED {table}")).join(" ");
    described.split_whitespace().skip_while(|word| *word != "Location:").nth(1).unwrap().to_owned()
}

fn advised_line(refusal: &Outcome) -> &str {
    refusal.stderr.split_once("this line there: ").unwrap().1.lines().next().unwrap()
}

fn as_table(paths: &[&str], more: &str) -> String {
    format!("[reader]\nplugin = 'orc'\npath = {paths:?}\nas_table = true\n{more}\n")
}

fn datax(work: &Workspace, url: &str, site_file: &str) -> Outcome {
    let column = json!([{"index": 0, "type": "long"}]);
    let parameter = json!({"defaultFS": "file:///", "path": url, "fileType": "orc", "column": column});
    let reader = json!({"name": "hdfsreader", "parameter": parameter});
    let writer = json!({"name": "streamwriter", "parameter": {"print": true}});
    let job = json!({"job": {"setting": {"speed": {"channel": 1}}, "content": [{"reader": reader, "writer": writer}]}});
    work.write("job.json", job.to_string());
    work.write("site.toml", site_file);
    work.execute(work.command(&["run", "job.json"]).env("ROWFERRY_CONFIG", work.path("site.toml")))
}

#[test]
fn the_machines_metastore_leaves_out_rolled_back_and_open_writes() {
    on_each_version(|mut session, work| {
        session.run(&format!(
            "CREATE TABLE t (id int) PARTITIONED BY (dt string) {TRANSACTIONAL}
             INSERT INTO t PARTITION (dt='1') VALUES (1), (2)
             !abort DELETE FROM t WHERE id = 2
             !abort INSERT INTO t PARTITION (dt='1') VALUES (3)
             !open INSERT INTO t PARTITION (dt='2') VALUES (4), (5)"
        ));
        let (folder, metastore) = (location(&mut session, "t"), session.metastore.clone());
        let ids = |outcome: Outcome| {
            let rows = outcome.succeeds().rows();
            Vec::from_iter(rows.iter().map(|row| row.as_object().unwrap().values().next().unwrap().as_i64().unwrap()))
        };
        let mut committed = ids(work.preview(&hive(&folder, &format!("metastore = '{metastore}'"))));
        let in_order = committed.clone();
        committed.sort();
        assert_eq!(committed, [1, 2]);
        let printed = String::from_iter(in_order.iter().map(|id| format!("{id}\n")));
        let sites = format!("[settings]\nmetastore = '{metastore}'\nsnapshot = 'all'");
        assert_eq!(datax(&work, &format!("{folder}/*/*"), &sites).succeeds().stdout, printed);

        work.write("hive-conf/hive-site.xml", site(&metastore));
        session.agrees("t", work.preview(&hive(&folder, "")), 2);
        assert_eq!(datax(&work, &format!("{folder}/dt=1"), "").succeeds().stdout, printed);
        // Another name of the same NameNode.
        let aliased = folder.replace("127.0.0.1", "localhost");
        assert_eq!(ids(work.preview(&as_table(&[&aliased], "lock = false"))), in_order);
        let by_name = format!("[reader]\nplugin = 'hive'\ntable = '{}.t'", session.database);
        session.agrees("t", work.preview(&by_name), 2);
        let plan = work.check(&(hive(&folder, "") + "[writer]\nplugin = 'print'")).succeeds();
        let facts = format!("with the committed writes of {}.t, under a read lock", session.database);
        assert!(plan.stdout.contains(&facts), "{}", plan.stdout);
        assert_eq!(ids(work.preview(&hive(&folder, "snapshot = 'all'"))).len(), 4);
        session.run("!commit");
        session.agrees("t", work.preview(&hive(&folder, "")), 4);
        assert!(!session.run("SHOW LOCKS").concat().contains(&session.database));
    });
}

#[test]
fn a_table_is_found_wherever_it_lies_but_a_copy_is_not_taken_for_it() {
    on_each_version(|mut session, work| {
        let root = format!("{}/{}", environment("ROWFERRY_TEST_HDFS"), session.database);
        let at =
            |folder: &str| TRANSACTIONAL.replace("TBLPROPERTIES", &format!("LOCATION '{root}/{folder}' TBLPROPERTIES"));
        session.run(&format!(
            "CREATE TABLE a (id int) {}
             CREATE TABLE b (id int) PARTITIONED BY (dt string) {}
             INSERT INTO a VALUES (1)
             !abort INSERT INTO a VALUES (2)
             INSERT INTO b PARTITION (dt='1') VALUES (3)",
            at("a"),
            at("other-name")
        ));
        for (from, to) in [("a", "copy/a"), ("other-name/dt=1", "other-name/dt=2")] {
            let (from, to) = (format!("{root}/{from}"), format!("{root}/{to}"));
            for arguments in [["-mkdir", "-p", to.rsplit_once('/').unwrap().0], ["-cp", &from, &to]] {
                super::cluster::call("ROWFERRY_TEST_HDFS_SHELL", &arguments);
            }
        }
        let keys = format!("columns = ['id int']\nmetastore = '{}'", session.metastore);
        let read = |folder: &str| work.preview(&hive(format!("{root}/{folder}"), &keys));
        let named_after_it = read("a");
        assert!(!named_after_it.stderr.contains("all tables are searched"), "{}", named_after_it.stderr);
        session.agrees("a", named_after_it, 1);
        session.agrees("b", read("other-name").exits(0, &["all tables are searched", "dt=2 is no partition of"]), 1);
        let both = work.preview(&as_table(&[&format!("{root}/a"), &format!("{root}/other-name")], &keys));
        assert_eq!(both.succeeds().rows(), [json!({"id": 1}), json!({"id": 3})]);
        read("copy/a").refuses(&["the metastore of the job has no such table", "snapshot = \"all\""]);
    });
}

#[test]
fn its_partitions_are_locked_and_a_plan_keeps_its_snapshot() {
    let (mut session, work) = (Session::new("2_3"), Workspace::new());
    session.run(&format!(
        "CREATE TABLE one (id int)
         INSERT INTO one VALUES (1)
         CREATE TABLE t (id int, name string) PARTITIONED BY (dt string) {TRANSACTIONAL}
         INSERT INTO t PARTITION (dt='1') SELECT 1, repeat('x', 200000) FROM one
         INSERT INTO t PARTITION (dt='1') VALUES (2, 'b')"
    ));
    work.write("hive-conf/hive-site.xml", site(&session.metastore));
    let reader = hive(location(&mut session, "t"), "columns = ['id int', 'name string']");
    // It stalls on its first row, which is more than a pipe holds.
    let reading = work.stalled_preview(&reader);
    let locks = session.run("SHOW LOCKS");
    assert!(locks.iter().any(|lock| lock.contains(&session.database) && lock.contains("dt=1")), "{locks:?}");
    work.finish(reading).succeeds();

    session.run("!open DELETE FROM t WHERE id = 2");
    let db = Database::new("CREATE TABLE t (id INT, name LONGTEXT, dt TEXT)");
    let job = reader + &db.administrators_writer("");
    work.execute(work.job_command("plan", &job).arg("--out=plan.json")).succeeds();
    session.run("!commit");
    // A worker's machine may name no metastore.
    std::fs::remove_file(work.path("hive-conf/hive-site.xml")).unwrap();
    work.execute(work.job_command("run", &job).args(["--plan=plan.json", "--worker", "0/1"])).succeeds();
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["1", "2"]);
}

#[test]
fn with_no_metastore_the_job_must_say_which_writes_count() {
    let (work, table) = (Workspace::new(), "split_aborted_and_open");
    let folder = fixture(table).join("table").display().to_string();
    let files = hive_reader(table, &folder);
    work.write("site.toml", "[settings]\nsnapshot = 'all'");
    for job in [files.replace("'orc'", "'hive'"), files + "as_table = true\n"] {
        // The site speaks only for DataX's jobs.
        let refused = work.execute(work.job_command("preview", &job).env("ROWFERRY_CONFIG", work.path("site.toml")));
        let refused = refused.refuses(&["job.toml:3", "none is named", "in [reader]"]);
        let line = advised_line(&refused);
        assert_eq!(work.preview(&(job.clone() + line)).succeeds().rows().len(), 12);

        let ids: serde_json::Value =
            serde_json::from_slice(&std::fs::read(fixture(table).join("txns.json")).unwrap()).unwrap();
        let [last, open, aborted] = ["high_watermark", "open", "aborted"].map(|key| &ids[key]);
        let stated = format!("{job}snapshot = {{ high_watermark = {last}, open = {open}, aborted = {aborted} }}");
        assert_rows_are_hives(table, &work.preview(&stated).succeeds().rows());
        work.preview(&(job + "snapshot = 'latest'")).refuses(&["snapshot: expected \"all\""]);
    }
    let refused = datax(&work, &folder, "").refuses(&["in the site file's [settings]"]);
    let site_file = format!("[settings]\n{}", advised_line(&refused));
    assert_eq!(datax(&work, &folder, &site_file).succeeds().stdout.lines().count(), 12);
}

#[test]
fn hive_site_is_looked_for_where_the_environment_says() {
    let work = Workspace::new();
    let job = hive(fixture("split_update_delete/table"), "");
    // It is refused before any connection, and stands before the machine's own folders.
    let not_thrift = site("http://127.0.0.1:1");
    for (variable, below) in [
        ("HIVE_CONF_DIR", ""),
        ("HIVE_HOME", "/conf"),
        ("HADOOP_CONF_DIR", ""),
        ("HADOOP_HOME", "/etc/hadoop"),
        ("SPARK_HOME", "/conf"),
    ] {
        let file = format!("{variable}{below}/hive-site.xml");
        work.write(&file, &not_thrift);
        let mut command = work.job_command("preview", &job);
        for name in ["HIVE_CONF_DIR", "HIVE_HOME", "HADOOP_CONF_DIR", "HADOOP_HOME", "SPARK_CONF_DIR", "SPARK_HOME"] {
            command.env_remove(name);
        }
        work.execute(command.env(variable, work.path(variable))).refuses(&[&file, "is not a metastore URI"]);
    }
    work.preview(&(job.clone() + "hadoop_conf_dir = 'HIVE_CONF_DIR'")).refuses(&["HIVE_CONF_DIR/hive-site.xml"]);
    work.preview(&(job.clone() + "hadoop.hive.metastore.uris = 'http://127.0.0.1:1'")).refuses(&["Hadoop properties"]);

    work.write("hive-conf/hive-site.xml", &not_thrift);
    work.preview(&(job + "[settings]\nmetastore = []")).refuses(&["none is named"]);
    work.preview(&hive(fixture("h23_orc_zlib/table"), "")).succeeds();
}

#[test]
fn a_metastore_that_is_down_is_waited_for_and_never_passed_over() {
    let (mut session, work) = (Session::new("2_3"), Workspace::new());
    session.run("CREATE TABLE t (id int)");
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), session.metastore.replace("thrift://", ""));
    let address = listener.local_addr().unwrap().to_string();
    let job = session.reader("t", "").replace(&server, &address);
    let waiting = work.job_command("preview", &job).spawn().unwrap();
    // It hangs up twice, and then is back.
    listener.incoming().take(2).for_each(drop);
    let ours = listener.accept().unwrap().0;
    let theirs = std::net::TcpStream::connect(&server).unwrap();
    for (from, to) in [(&ours, &theirs), (&theirs, &ours)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        from.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
    work.finish(waiting).succeeds();

    std::thread::spawn(move || listener.incoming().for_each(drop));
    work.write("hive-conf/hive-site.xml", site(&format!("thrift://{address}")));
    for reader in [job, hive(fixture("split_update_delete/table"), "")] {
        let outcome = work.run(&(reader + "timeout = '1s'\n[writer]\nplugin = 'print'"));
        assert_eq!(outcome.fails(&["cannot reach the Hive metastore"]).report["error_kind"], "unavailable");
    }
}
