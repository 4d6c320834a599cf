//! A real HDFS.

mod addresses;
mod policies;

use std::net::TcpListener;
use std::process::Command;

use crate::support::{
    Database, FarHdfs, Workspace, assert_rows_are_hives, environment, fixture, hive_reader, signal, wait_until,
};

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

/// The same, but gives its URL by way of 10 ms of delay.
fn upload_far(work: &Workspace) -> (FarHdfs, String) {
    let near = environment("ROWFERRY_TEST_HDFS");
    let far = FarHdfs::new(near.rsplit(':').next().unwrap().parse().unwrap());
    let url = upload(work).replace(&near, &far.url);
    (far, url)
}

/// One file of a number and of random text of this length.
fn generate(work: &Workspace, format: &str, rows: usize, length: usize) -> Vec<u8> {
    let job = format!(
        "[reader]\nplugin = 'generate'\nrows = {rows}\nseed = 1\n\
         columns = [{{ name = 'id', type = 'bigint', start = 0 }}, {{ name = 'text', min = {length}, max = {length} }}]\n\
         [writer]\nplugin = '{format}'\nfile = 'made.{format}'"
    );
    work.run(&job).succeeds();
    std::fs::read(work.path(&format!("made.{format}"))).unwrap()
}

/// One of Hadoop's configuration files.
fn xml(properties: &[(&str, &str)]) -> String {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    format!("<configuration>{}</configuration>", String::from_iter(properties.iter().map(property)))
}

fn print(format: &str, path: &str) -> String {
    format!("[reader]\nplugin = '{format}'\npath = '{path}'\n[writer]\nplugin = 'print'\n")
}

#[test]
fn small_files_are_fetched_ahead_with_one_read_each() {
    const FILES: usize = 300;
    let work = Workspace::new();
    // The first fills the pipe, so a run stalls in it.
    work.write("up/day=0/000", generate(&work, "orc", 5000, 10));
    std::fs::remove_file(work.path("made.orc")).unwrap();
    let small = generate(&work, "orc", 20, 10);
    (1..FILES).for_each(|file| work.write(&format!("up/day={}/{file:03}", file / 30), &small));
    let (far, url) = upload_far(&work);
    let stalled = || {
        let run = work.start(&print("orc", &url));
        wait_until("files are fetched past the one that is read", || far.reads() > FILES + 100);
        run
    };

    assert!(work.finish(stalled()).succeeds().stdout == work.run(&print("orc", "up")).succeeds().stdout);
    // Once to plan, and once to read.
    let traffic = far.take_traffic();
    assert!(traffic.reads == 2 * FILES && traffic.calls < 4 * FILES + 40, "{traffic:?}");

    let run = stalled();
    signal(run.id(), "INT");
    assert_ne!(work.finish(run).code, Some(0));
    assert!(far.take_traffic().reads < FILES + 200);

    let (run, last) = (stalled(), format!("{url}/day=9/299"));
    let removal = Command::new(environment("ROWFERRY_TEST_HDFS_SHELL")).args(["-rm", &last]).output().unwrap();
    assert!(removal.status.success());
    work.finish(run).fails(&[&last, "the file vanished after it was listed"]);
}

#[test]
fn large_splits_take_few_reads_and_unwanted_columns_stay_behind() {
    const FILES: usize = 6;
    let work = Workspace::new();
    let sizes = ["orc", "parquet", "text"].map(|format| {
        let content = generate(&work, format, 3000, 1000);
        (0..FILES).for_each(|file| work.write(&format!("up/{format}/{file}"), &content));
        (format, FILES * content.len())
    });
    let (far, url) = upload_far(&work);
    for (format, size) in sizes {
        let job = print(format, &format!("{url}/{format}")) + "limit = 0\n";
        let job = if format == "text" {
            job.replace("[writer]", "columns = ['id int', 'text string']\n[writer]")
        } else {
            job
        };
        work.run(&job).succeeds();
        // One to plan, and one for each block of 1 MiB.
        let traffic = far.take_traffic();
        assert!(traffic.reads <= FILES * (1 + (size / FILES).div_ceil(1 << 20)), "{format}: {traffic:?} for {size}");
        assert!((size..size + size / 5).contains(&traffic.bytes), "{format}: {traffic:?} for {size}");

        if format != "text" {
            let narrow = work.run(&(job + "[[transformer]]\nplugin = 'map'\nselect = ['id']")).succeeds();
            assert_eq!(narrow.counts(["rows_read"]), [FILES as u64 * 3000]);
            let traffic = far.take_traffic();
            assert!(traffic.reads <= 3 * FILES && traffic.bytes < size / 4, "{format}: {traffic:?} for {size}");
        }
    }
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
    preview("h23_orc_zlib", "absent").fails(&[&format!("{root}/absent does not exist")]);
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
    Workspace::new().preview(&job).fails(&["job.toml:3", "HDFS did not answer within 1s"]);
}
