//! Finding and reading local files.

use serde_json::json;

use crate::support::{Workspace, assert_rows_are_hives, fixture, hive_reader};

const NAMED: &str = "h23_orc_zlib/table/000000_0";
const NAMELESS: &str = "h12_orc_partitioned/table/city=北京/000000_0";

fn orc(path: &str) -> String {
    format!("[reader]\nplugin = 'orc'\npath = {path:?}\n")
}

#[test]
fn plain_tables_read_as_hive_reads_them_in_any_zone() {
    let names = fixture("").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let tables: Vec<_> = names.filter(|name| name.contains("_orc_")).collect();
    assert_eq!(tables.len(), 9);
    for (table, zone) in tables.iter().zip(["UTC", "America/Los_Angeles", "Asia/Kolkata"].iter().cycle()) {
        let (work, path) = (Workspace::new(), fixture(table).join("table"));
        let mut preview = work.job_command("preview", &hive_reader(table, path.to_str().unwrap()));
        assert_rows_are_hives(table, &work.execute(preview.env("TZ", zone)).succeeds().rows());
    }
}

#[test]
fn transactional_tables_are_refused_however_they_are_named() {
    for path in [
        "h12_deltas_only/table",
        "h12_deltas_only/table/*/bucket_*",
        "split_update_delete/table/delta_0000004_0000004_0000",
        "h12_original/table/000000_0",
        "h12_original/table/0*",
    ] {
        Workspace::new().preview(&orc(fixture(path).to_str().unwrap())).refuses(&["transactional Hive table"]);
    }
    let work = Workspace::new();
    work.copy(fixture("split_update_delete/table/delta_0000004_0000004_0000/bucket_00000"), "moved/part");
    work.preview(&orc("moved")).refuses(&["moved/part", "transactional Hive table"]);
}

#[test]
fn marker_hidden_and_empty_files_are_skipped() {
    let work = Workspace::new();
    work.copy(fixture(NAMED), "t/part-0");
    for litter in ["_SUCCESS", ".part-0.crc", "_temporary/0/part-1", ".hive-staging_1/-ext-1/000000_0"] {
        work.write(&format!("t/{litter}"), "not ORC");
    }
    work.write("t/part-2", "");
    for path in ["t", "t/", "t/*", "t/part-?", "./t/part-*{0,9}", &format!("file://{}", work.path("t").display())] {
        assert_eq!(work.preview(&orc(path)).succeeds().rows().len(), 7, "{path}");
    }
    let overlapping = "[reader]\nplugin = 'orc'\npath = ['t', 't/part-0']";
    assert_eq!(work.preview(overlapping).succeeds().rows().len(), 7);
    std::os::unix::fs::symlink("part-0", work.path("t/latest")).unwrap();
    work.preview(&orc("t")).refuses(&["t/latest and ", "t/part-0 are one file"]);
}

#[test]
fn an_empty_folder_is_no_rows_and_a_missing_path_is_an_error() {
    let work = Workspace::new();
    work.write("empty/_SUCCESS", "");
    assert_eq!(work.preview(&orc("empty")).succeeds().stdout, "");
    work.preview(&orc("absent")).fails(&["job.toml:3", "absent does not exist"]);
    work.preview(&orc("empty/**/*.orc")).refuses(&["job.toml:3", "cannot hold **"]);
    work.preview(&orc("empty/dt=*")).fails(&["job.toml:3", "matches nothing"]);
}

#[test]
fn a_truncated_or_damaged_file_is_named() {
    let (work, whole) = (Workspace::new(), std::fs::read(fixture(NAMED)).unwrap());
    work.write("t/good", &whole);
    for length in [1, 3, 100, whole.len() / 2, whole.len() - 1] {
        work.write("t/short", &whole[..length]);
        work.preview(&orc("t")).refuses(&["t/short: "]);
    }
    let mut damaged = whole.clone();
    damaged[3..whole.len() / 2].fill(0xff);
    work.write("u/scarred", damaged);
    work.preview(&orc("u")).fails(&["u/scarred: ", "damaged"]);
}

#[test]
fn a_reader_that_gives_other_rows_than_it_counted_fails() {
    let work = Workspace::new();
    let reader = work.rows(&["id int"], (0..5).map(|id| json!([id])));
    work.preview(&format!("{reader}miscount = 1")).fails(&["rows/part", "should hold 6 rows", "read 5"]);
    work.preview(&format!("{reader}miscount = -1")).fails(&["rows/part", "should hold 4 rows", "read 5"]);
}

#[test]
fn declared_columns_name_widen_and_extend_a_file() {
    let work = Workspace::new();
    work.copy(fixture(NAMELESS), "t/dt=2024-01-31/hour=07/where=a%2Fb/part");
    let job = orc("t")
        + "columns = ['id bigint', 'name string', 'amount decimal(20,3)', 'later int']
           partition_columns = ['dt date', 'HOUR int', '`where` string']";
    let row =
        json!({"id": 3, "name": "n3", "amount": "3.000", "later": null, "dt": "2024-01-31", "HOUR": 7, "where": "a/b"});
    assert_eq!(work.preview(&job).exits(0, &["end before the column later"]).rows(), [row]);
}

#[test]
fn declared_columns_that_would_change_values_are_refused() {
    let work = Workspace::new();
    work.copy(fixture(NAMELESS), "t/dt=soon/part");
    work.copy(fixture(NAMED), "named/part");
    for (keys, cause) in [
        ("columns = ['id smallint', 'name string', 'amount decimal(12,2)']", "column 1 is int"),
        ("columns = ['id int', 'name string', 'amount decimal(12,1)']", "column 3 is decimal(12,2)"),
        ("columns = ['id int', 'name string']", "it has 3 columns"),
        ("columns = ['id int', 'ID string', 'amount double']", "listed twice"),
        ("columns = ['id itn']", "itn"),
        ("partition_columns = ['dt date']", "dt=soon holds no date"),
        ("partition_columns = ['day string']", "in no folder day="),
    ] {
        work.preview(&(orc("t") + keys)).refuses(&["job.toml:4", cause]);
    }
    let swapped =
        hive_reader("h23_orc_zlib", "named").replace("c_tiny tinyint\", \"c_small", "c_small int\", \"c_tiny");
    work.preview(&swapped).refuses(&["\"c_small\" is its column 4, not 3"]);
    let swapped = hive_reader("h23_orc_zlib", "named").replace("struct<a:int,b:string>", "struct<b:int,a:string>");
    work.preview(&swapped).refuses(&["\"b\" is its struct's member 2, not 1"]);
}

#[test]
fn files_that_differ_are_refused() {
    let work = Workspace::new();
    work.copy(fixture(NAMED), "t/a");
    work.copy(fixture(NAMELESS), "t/b");
    work.preview(&orc("t")).refuses(&["t/a and ", "t/b differ", "reader.columns"]);
}

#[test]
fn a_list_of_columns_does_not_paper_over_names_that_differ() {
    let (work, whole) = (Workspace::new(), std::fs::read(fixture("h23_orc_none/table/000000_0")).unwrap());
    let (mut renamed, at) = (whole.clone(), whole.windows(6).position(|bytes| bytes == b"c_tiny").unwrap());
    renamed[at] = b'd';
    work.write("t/a", whole);
    work.write("t/b", renamed);
    work.preview(&hive_reader("h23_orc_none", "t")).refuses(&["\"c_tiny\"", "\"d_tiny\"", "match_columns"]);
}
