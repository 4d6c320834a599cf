//! pyarrow reads from our files the rows that went into them.

use std::process::Command;

use serde_json::Value;

use super::sample::{self, COLUMNS, FLAT_COLUMNS};
use super::section;
use crate::support::{Workspace, environment};

/// `condition` is a column and a value that it must equal, or nothing.
fn read(work: &Workspace, format: &str, condition: &[&str]) -> Vec<Value> {
    let mut python = Command::new(environment("ROWFERRY_TEST_PYTHON"));
    python.args(["-B", "-c", include_str!("read.py"), format]).arg(work.path("out")).args(condition);
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

/// Leaves the last writer's files, and gives the rows.
fn reads_what_went_in(format: &str, columns: usize, writers: &[&str]) -> (Workspace, Vec<Value>) {
    let work = Workspace::new();
    let reader = sample::reader(&work, columns, 5);
    let expected = work.preview(&reader).succeeds().rows();
    for keys in writers {
        work.run(&(reader.clone() + &section("writer", keys, "out") + "mode = 'overwrite'")).succeeds();
        let rows = read(&work, format, &[]);
        let difference = rows.iter().zip(&expected).find(|(ours, theirs)| ours != theirs);
        assert_eq!((rows.len(), difference), (5004, None), "{keys}");
    }
    (work, expected)
}

#[test]
fn reads_our_orc() {
    let writers = ["'orc'", "'orc'\ncompression = 'zstd'", "'orc'\ncompression = 'lz4'\nstripe_size = '1KiB'"];
    reads_what_went_in("orc", COLUMNS.len(), &writers);
}

#[test]
fn reads_our_parquet_and_filters_by_its_statistics() {
    let writers = [
        "'parquet'",
        "'parquet'\ncompression = 'zstd'\ntimestamps = 'micros'",
        "'parquet'\ncompression = 'lz4'\nrow_group_size = '1KiB'",
    ];
    let (work, rows) = reads_what_went_in("parquet", COLUMNS.len(), &writers);
    let long = "é".repeat(900);
    for condition in [["id", "24005"], ["c_wide", "-0.0000000001"], ["c_varchar", "😀表情"], ["c_str", &long]] {
        let is_wanted = |row: &&Value| row[condition[0]].to_string().trim_matches('"') == condition[1];
        let expected = Vec::from_iter(rows.iter().filter(is_wanted).cloned());
        assert_eq!((expected.len(), read(&work, "parquet", &condition)), (1, expected));
    }
}

#[test]
fn reads_our_csv() {
    reads_what_went_in("csv", FLAT_COLUMNS, &["'text'\nbinary = 'hex'"]);
}
