//! A file reader with `as_table`, and `allow_no_files`.

use serde_json::json;

use super::{names, writer};
use crate::support::{Workspace, assert_rows_are_hives, fixture, hive_reader};

fn job(table: &str, inside: &str) -> String {
    hive_reader(table, &format!("{}/{inside}", fixture(table).join("table").display()))
        + "as_table = true\nsnapshot = 'all'\n"
}

#[test]
fn a_pattern_inside_a_transactional_table_means_the_table() {
    let work = Workspace::new();
    let flat = ["", "*", "*/*", "*/bucket_*", "delta_*", "delta_*/bucket_*", "base_*"];
    let partitioned = ["", "*", "*/*", "region=*/*/*", "*/*/*/bucket_*", "*/*/delta_*"];
    for (table, patterns) in [
        ("split_base_and_deltas", &flat[..]),
        ("h12_major_uncleaned", &flat),
        ("split_original", &flat),
        ("split_partitioned", &partitioned),
        ("h12_orc_partitioned", &["", "*/*"]),
    ] {
        for pattern in patterns {
            assert_rows_are_hives(table, &work.preview(&job(table, pattern)).succeeds().rows());
            let unstated = work.preview(&job(table, pattern).replace("snapshot = 'all'", ""));
            let is_refused = unstated.stderr.contains("rolled-back and open writes");
            assert_eq!(is_refused, !table.contains("orc"), "{table}/{pattern}");
        }
    }
}

#[test]
fn partitions_may_be_listed_and_may_overlap() {
    let (work, table) = (Workspace::new(), "split_partitioned");
    let root = fixture(table).join("table");
    let regions = names(&root).into_iter().map(|region| format!("{}/{region}", root.display()));
    let paths = Vec::from_iter(regions.flat_map(|region| [format!("{region}/*/*"), region]));
    let listed = job(table, "").replace(&format!("\"{}/\"", root.display()), &format!("{paths:?}"));
    assert_rows_are_hives(table, &work.preview(&listed).succeeds().rows());
}

#[test]
fn a_part_of_a_partition_is_refused() {
    let (work, table) = (Workspace::new(), "split_original");
    let inside = names(fixture(table).join("table"));
    let (original, delta) = (&inside[0], inside.last().unwrap());
    for part in [original, delta, &format!("{delta}/*"), "delta_0*", "*/bucket_00000"] {
        work.preview(&job(table, part)).refuses(&["job.toml:3", "only a part of the transactional table"]);
    }
}

#[test]
fn files_meet_by_position_whatever_their_names() {
    let work = Workspace::new();
    for (name, columns, row) in
        [("a", &["id int"][..], json!([1])), ("b", &["name bigint", "note string"], json!([5_000_000_000_i64, "x"]))]
    {
        let target = writer("t", &format!("file_name = '{name}'")).replace("jsonl", "orc");
        work.run(&(work.rows(columns, [row]) + &target)).succeeds();
    }
    let reader = "[reader]\nplugin = 'orc'\npath = 't'\n";
    work.preview(reader).refuses(&["differ"]);
    let rows = work.preview(&format!("{reader}as_table = true")).succeeds().rows();
    assert_eq!(rows, [json!({"name": 1, "note": null}), json!({"name": 5_000_000_000_i64, "note": "x"})]);
}

#[test]
fn no_file_at_all_can_be_an_error() {
    let work = Workspace::new();
    work.write("t/_SUCCESS", "");
    for keys in ["", "as_table = true\n"] {
        let reader = format!("[reader]\nplugin = 'orc'\npath = 't/*'\n{keys}");
        assert_eq!(work.preview(&reader).succeeds().stdout, "");
        work.preview(&(reader + "allow_no_files = false")).fails(&["job.toml:3", "holds no data file"]);
    }
}
