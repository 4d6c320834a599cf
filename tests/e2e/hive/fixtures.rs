//! Every table that real Hive wrote, against Hive's own answer.

use serde_json::Value;

use super::{ALL, hive};
use crate::support::{Workspace, assert_rows_are_hives, fixture, hive_reader};

fn facts(table: &str, file: &str) -> Option<Value> {
    Some(serde_json::from_slice(&std::fs::read(fixture(table).join(file)).ok()?).unwrap())
}

/// The keys that say what a metastore would.
fn keys(table: &str, schema: &Value) -> String {
    let mut keys = format!("format = {}\n", schema["format"]);
    if let Some(ids) = facts(table, "txns.json") {
        let [high_watermark, open, aborted] = ["high_watermark", "open", "aborted"].map(|key| &ids[key]);
        keys += &format!("snapshot = {{ high_watermark = {high_watermark}, open = {open}, aborted = {aborted} }}\n");
    }
    if schema["format"] == "text" {
        let properties =
            ["serde_properties", "table_properties"].into_iter().flat_map(|key| schema[key].as_object().unwrap());
        keys.extend(properties.map(|(name, value)| format!("serde_properties.{name:?} = {value}\n")));
    }
    if schema["format"] == "parquet" {
        keys += &format!("assume_time_zone = {}\n", schema["writer_time_zone"]);
    }
    keys
}

#[test]
fn every_table_reads_as_hive_reads_it() {
    let names = fixture("").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let tables: Vec<_> = names.filter_map(|name| Some((facts(&name, "schema.json")?, name))).collect();
    assert_eq!(tables.len(), 54);
    for (schema, table) in tables {
        let work = Workspace::new();
        let path = Some(fixture(&table).join("table")).filter(|path| path.exists()).unwrap_or(work.path("empty"));
        std::fs::create_dir(work.path("empty")).unwrap();
        let job = hive_reader(&table, path.to_str().unwrap()).replace("'orc'", "'hive'") + &keys(&table, &schema);
        match schema["format"].as_str().unwrap() {
            "rcfile" => drop(work.preview(&job).refuses(&["job.toml:6", "does not read RCFile"])),
            "sequencefile" => drop(work.preview(&job).refuses(&["job.toml:6", "does not read SequenceFile"])),
            _ => {
                let outcome = work.preview(&job).succeeds();
                let lacks_a_column = outcome.stderr.contains("have no column");
                assert_eq!(lacks_a_column, table.ends_with("added_column"), "{table}: {}", outcome.stderr);
                assert_rows_are_hives(&table, &outcome.rows());
            }
        }
    }
}

#[test]
fn files_and_folders_tell_the_columns() {
    for table in ["h12_base_and_deltas", "h12_original", "h23_added_column", "split_merge", "split_acid_all_types"] {
        let outcome = Workspace::new().preview(&hive(fixture(table).join("table"), ALL)).succeeds();
        assert_rows_are_hives(table, &outcome.rows());
    }
    let table = "split_partitioned";
    let rows = Workspace::new().preview(&hive(fixture(table).join("table"), ALL)).succeeds().rows();
    assert_rows_are_hives(table, &rows);
    assert!(rows.iter().any(|row| row["region"] == "a/b=c:d %#" && row["day"] == "1"));
}

#[test]
fn a_projection_sees_the_same_rows() {
    let table = fixture("h12_multi_stripe");
    let job =
        hive(table.join("table"), ALL) + "[[transformer]]\nplugin = 'map'\nconstants = { one = 1 }\nselect = ['one']";
    assert_eq!(Workspace::new().preview(&job).succeeds().rows().len(), 14_651);
}
