//! Tables without a metastore: partitions, changed columns and the guards.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::orc::orc;
use super::{ALL, hive};
use crate::support::{Database, Workspace, fixture};

fn put(work: &Workspace, name: &str, id: i64) {
    work.write(name, orc(&[vec![id, 1]], false, 1, None));
}

#[test]
fn partitions_are_pruned_before_any_file_is_opened() {
    let work = Workspace::new();
    work.write("t/dt=2024-01-30/hour=9/000000_0", "not ORC");
    work.write("t/dt=2024-01-31/hour=9/000000_0", "not ORC");
    put(&work, "t/dt=2024-01-31/hour=10/000000_0", 1);
    put(&work, "t/dt=2024-02-01/hour=__HIVE_DEFAULT_PARTITION__/000000_0", 2);
    let condition = "partitions = \"dt >= '${day:-2024-01-31}' and (hour > 9 or hour is null)\"\n";
    let typed = work.preview(&hive("t", &format!("{condition}partition_columns = ['dt date', 'hour int']")));
    let row = |id, dt, hour| json!({"id": id, "version": 1, "dt": dt, "hour": hour});
    assert_eq!(typed.succeeds().rows(), [row(1, "2024-01-31", json!(10)), row(2, "2024-02-01", json!(null))]);
    assert_eq!(work.preview(&hive("t", condition)).succeeds().rows()[0], row(1, "2024-01-31", json!("10")));

    let inside = hive("t/dt=2024-01-31", "partitions = 'hour = 10'\npartition_columns = ['dt date', 'hour int']");
    assert_eq!(work.preview(&inside).succeeds().rows(), [row(1, "2024-01-31", json!(10))]);
    let late = hive("t", "partitions = \"dt = 'x'\"\n");
    work.preview(&late).fails(&["job.toml:4", "no partition of", "allow_no_partitions = true"]);
    assert_eq!(work.preview(&(late + "allow_no_partitions = true")).succeeds().stdout, "");
}

#[test]
fn a_job_that_does_not_suit_the_folders_is_refused() {
    let work = Workspace::new();
    put(&work, "t/dt=1/000000_0", 1);
    put(&work, "mixed/dt=1/000000_0", 1);
    put(&work, "mixed/000000_0", 2);
    put(&work, "lake/dt=1/part-0", 1);
    work.write("lake/_delta_log/0.json", "{}");
    put(&work, "odd/delta_0000002_0000002_old/000000_0", 1);
    put(&work, "overwritten/base_0000010/000000_0", 1);
    put(&work, "failed/delta_0000001_0000001/000000_0", 1);
    std::fs::create_dir(work.path("failed/base_0000007")).unwrap();
    for pattern in ["lake/*", "lake/dt=1", "lake/*/part-*"] {
        work.preview(&hive(pattern, "").replace("'hive'", "'orc'")).refuses(&["lake is a Delta Lake table"]);
    }
    for (path, keys, cause) in [
        ("lake/dt=1", "", "lake is a Delta Lake table"),
        ("odd", "", "is not named as Hive names its writes"),
        ("overwritten", "snapshot = { high_watermark = 5 }", "base_0000010 is past the snapshot"),
        ("failed", "snapshot = { high_watermark = 7, aborted = [7] }", "only a metastore can tell"),
        ("jdbc:hive2://h/;password=x", "", "a JDBC URL is no path"),
    ] {
        work.preview(&hive(path, keys)).refuses(&[cause]);
    }
    for (path, keys, line, cause) in [
        ("t", "partitions = 'day = 1'", 4, "\"day\" is no partition column; the table's are dt"),
        ("t/dt=1", "partitions = 'dt = 2'", 4, "\"dt\" is no partition column"),
        ("t", "partitions = 'dt ='", 4, "partitions: Expected"),
        ("t", "partition_columns = ['day int']", 4, "dt is not listed"),
        ("t", "partition_columns = ['dt date']", 4, "holds no date"),
        ("t", "snapshot = { high_watermark = 5, opne = [1] }", 4, "opne"),
        ("t", "partitons = ''", 4, "did you mean \"partitions\"?"),
        ("t", "table = 'crm.t'", 1, "either metastore and table, or path"),
        ("t", "hadoop_conf_dir = 'absent'", 4, "cannot read"),
        ("t", "format = 'Avro'", 4, "does not read Avro"),
        ("mixed", "", 3, "mixed/000000_0 stands where only dt=… folders should"),
        ("t/dt=*", "", 3, "use partitions"),
    ] {
        work.preview(&hive(path, keys)).refuses(&[&format!("job.toml:{line}:"), cause]);
    }
    work.preview(&hive("absent", "")).fails(&["job.toml:3:", "does not exist"]);
}

#[test]
fn columns_follow_the_table_as_it_is_today() {
    let work = Workspace::new();
    put(&work, "t/000000_0", 300);
    let read = |keys| work.preview(&hive("t", keys));
    let reordered = read("columns = ['added date', 'VERSION string', 'id decimal(6,1)']\nmatch_columns = 'name'");
    assert_eq!(
        reordered.exits(0, &["no column added"]).rows(),
        [json!({"added": null, "VERSION": "1", "id": "300.0"})]
    );
    read("columns = ['cid int', 'version int']").refuses(&["has \"id\" where the table has \"cid\"", "match_columns"]);
    let renamed = read("columns = ['cid int', 'version int']\nmatch_columns = 'position'");
    assert_eq!(renamed.succeeds().rows(), [json!({"cid": 300, "version": 1})]);
    read("columns = ['id tinyint', 'version int']")
        .fails(&["t/000000_0, row 1, column id, value \"300\"", "tinyint cannot hold"]);
    read("columns = ['id date', 'version int']").refuses(&["\"id bigint\" cannot be read as \"id date\""]);
}

#[test]
fn min_rows_counts_live_rows_before_anything_is_written() {
    let (work, db) = (
        Workspace::new(),
        Database::new("CREATE TABLE t (id INT, name TEXT, amount DECIMAL(9,2)); INSERT INTO t (id) VALUES (0)"),
    );
    let writer = db.writer("columns = ['id', 'name', 'amount']\npre_sql = 'DELETE FROM t'");
    let run = |least| {
        work.run(&(hive(fixture("split_update_delete/table"), &format!("min_rows = {least}\n{ALL}")) + &writer))
    };
    run(12).fails(&["job.toml:4", "holds 11 rows, fewer than 12"]);
    assert_eq!(db.value("SELECT id FROM t"), "0");
    assert_eq!(run(11).succeeds().counts(["rows_written"]), [11]);

    put(&work, "plain/000000_0", 1);
    work.preview(&hive("plain", "min_rows = '2'").replace("'hive'", "'orc'")).fails(&["holds 1 row, fewer than 2"]);
}

#[test]
fn a_success_file_speaks_for_its_folder_and_for_older_partitions() {
    for plugin in ["'hive'", "'orc'"] {
        let work = Workspace::new();
        let read = |path| work.preview(&hive(path, "require_success_file = true").replace("'hive'", plugin));
        put(&work, "t/dt=1/000000_0", 1);
        put(&work, "t/dt=2/000000_0", 2);
        work.write("t/dt=1/_SUCCESS", "");
        read("t/dt=1").succeeds();
        read("t").fails(&["job.toml:4", "t/dt=2 has no _SUCCESS file"]);
        work.write("t/_SUCCESS", "");
        assert_eq!(read("t").succeeds().rows().len(), 2);
        let marker = std::fs::File::open(work.path("t/_SUCCESS")).unwrap();
        marker.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
        read("t").fails(&["t/dt=2 has no _SUCCESS file"]);
        work.write("empty/_temporary/0", "");
        read("empty").fails(&["empty has no _SUCCESS file"]);
    }
}
