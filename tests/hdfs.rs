//! Reading from a real HDFS.

use std::net::TcpListener;
use std::process::Command;

use crate::support::{Database, Workspace, assert_rows_are_hives, environment, fixture, hive_reader};

/// Uploads the workspace's folder `up`, and gives its URL.
fn upload(work: &Workspace) -> String {
    let url = format!("{}/rowferry-{:08x}", environment("ROWFERRY_TEST_HDFS"), fastrand::u32(..));
    let mut put = Command::new(environment("ROWFERRY_TEST_HDFS_SHELL"));
    // Blocks so small that reads cross them.
    put.args(["-D", "dfs.blocksize=1048576", "-put"]).arg(work.path("up")).arg(&url);
    let output = put.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    url
}

#[test]
fn tables_read_as_they_do_locally() {
    let work = Workspace::new();
    std::fs::create_dir_all(work.path("up/empty")).unwrap();
    for table in ["h12_orc_partitioned", "h23_orc_zlib", "h12_original"] {
        let copy =
            Command::new("cp").arg("-r").arg(fixture(table).join("table")).arg(work.path("up").join(table)).status();
        assert!(copy.unwrap().success());
    }
    work.write("up/h23_orc_zlib/_SUCCESS", "");
    work.write("up/h23_orc_zlib/000001_0", "");
    work.write("up/short/part", &std::fs::read(fixture("h23_orc_zlib/table/000000_0")).unwrap()[..1000]);
    let root = upload(&work);
    let preview = |table, path: &str| work.preview(&hive_reader(table, &format!("{root}/{path}")));

    for (table, path) in [("h12_orc_partitioned", "h12_orc_partitioned/city=*"), ("h23_orc_zlib", "h23_orc_zlib")] {
        assert_rows_are_hives(table, &preview(table, path).succeeds().rows());
    }
    assert_eq!(preview("h23_orc_zlib", "empty").succeeds().stdout, "");
    preview("h23_orc_zlib", "absent").refuses(&[&format!("{root}/absent does not exist")]);
    preview("h23_orc_zlib", "short").refuses(&[&format!("{root}/short/part: ")]);
    preview("h12_original", "h12_original").refuses(&["transactional Hive table"]);
}

#[test]
fn a_file_of_many_blocks_and_splits_reaches_mysql() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20))"));
    let reader =
        work.rows(&["id int", "name string"], (0..250_000).map(|id| serde_json::json!([id, format!("n{id}")])));
    std::fs::rename(work.path("rows"), work.path("up")).unwrap();
    let job = reader.replace("'rows'", &format!("'{}'", upload(&work))) + &db.writer("");
    work.run(&job).exits(0, &["250,000 rows from 1 file", "in 3 splits"]);
    assert_eq!(db.value("SELECT COUNT(*), MIN(id), MAX(id) FROM t WHERE name = CONCAT('n', id)"), "250000|0|249999");
}

#[test]
fn a_namenode_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let job = format!("[reader]\nplugin = 'orc'\npath = 'hdfs://{}/t'\ntimeout = '1s'", silent.local_addr().unwrap());
    Workspace::new().preview(&job).refuses(&["job.toml:3", "HDFS did not answer within 1s"]);
}
