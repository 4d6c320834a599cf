//! Writing files and Hive tables, printing, and reading tables by their paths.

mod folders;
mod hive;
mod kills;
mod partitions;
mod printing;
#[path = "../../../host/metastore/tests/metastore/relay.rs"]
mod relay;
mod round_trip;
mod tables_by_path;

use std::path::Path;

use serde_json::json;

use crate::support::{Workspace, environment};

/// The four lines of a `[reader]` for rows with these ids, whose `day` is `id % days`.
fn source(work: &Workspace, ids: std::ops::Range<i64>, days: i64) -> String {
    work.rows(&["id bigint", "day int"], ids.map(|id| json!([id, id % days])))
}

/// Three lines, and `more`.
fn writer(path: &str, more: &str) -> String {
    format!("[writer]\nplugin = 'jsonl'\npath = '{path}'\n{more}\n")
}

fn reader(path: &str) -> String {
    format!("[reader]\nplugin = 'text'\npath = '{path}'\ndialect = 'tsv'\nheader = false\ncolumns = ['line string']\n")
}

/// Of the JSON lines below a path, sorted.
#[track_caller]
fn ids(work: &Workspace, path: &str) -> Vec<i64> {
    let rows = work.preview(&reader(path)).succeeds().rows();
    let id =
        |row: &serde_json::Value| serde_json::from_str::<serde_json::Value>(row["line"].as_str()?).ok()?["id"].as_i64();
    let mut ids = Vec::from_iter(rows.iter().map(|row| id(row).unwrap()));
    ids.sort_unstable();
    ids
}

/// Runs a test with a new local folder, and with one on HDFS.
fn on_each_storage(test: impl Fn(&Workspace, &str) + Sync) {
    let hdfs = format!("{}/rowferry-{:08x}/out", environment("ROWFERRY_TEST_HDFS"), fastrand::u32(..));
    std::thread::scope(|scope| {
        for path in ["out", &hdfs] {
            scope.spawn(|| test(&Workspace::new(), path));
        }
    });
}

/// What a local folder holds, hidden or not, sorted.
fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.file_name().into_string().unwrap()));
    names.sort();
    names
}
