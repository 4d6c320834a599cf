//! Tables written by Hive, against Hive's own answers.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rowferry_sdk::{DataType, Decimal, Schema, Value};
use serde_json::Value as Json;

use super::{Read, fixture_path, json, json_lines};

const DELTA: &str = "hive/h12_deltas_only/table/delta_0000001_0000001/bucket_00000";
const DELETE_DELTA: &str = "hive/split_update_delete/table/delete_delta_0000005_0000005_0000/bucket_00000";

#[test]
fn plain_tables_read_as_in_hive() {
    for table in ["h12_orc_zlib", "h12_orc_snappy", "h23_orc_zlib", "h23_orc_none", "h12_orc_partitioned"] {
        assert_reads_as_in_hive(table, &[]);
    }
}

#[test]
fn zones_and_old_dates_read_as_in_hive() {
    for table in ["h12_orc_zone_shanghai", "h23_orc_zone_shanghai", "h12_orc_zone_gmt8", "h12_orc_old_dates"] {
        assert_reads_as_in_hive(table, &[]);
    }
}

#[test]
fn the_rows_inside_insert_events_are_those_of_the_table() {
    assert_reads_as_in_hive("h12_deltas_only", &[&[5, 0], &[5, 1], &[5, 2]]);
}

#[test]
fn a_transactional_file_shows_its_events_and_its_metadata() {
    let layout = Read::fixture(DELTA).layout().unwrap();
    let names: Vec<_> = layout.schema.iter().map(|field| field.name.as_str()).collect();
    assert_eq!(names, ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]);
    assert!(layout.properties.contains(&("hive.acid.stats".into(), "2,0,0".into())), "{:?}", layout.properties);
}

#[test]
fn a_delete_event_has_no_row() {
    let events = Read::fixture(DELETE_DELTA).wanting(&[&[0], &[5]]).rows();
    assert!(!events.is_empty() && events.iter().all(|event| *event == [2.into(), Json::Null]), "{events:?}");
}

/// `wanted` is empty for all columns.
fn assert_reads_as_in_hive(table: &str, wanted: &[&[usize]]) {
    let (mut rows, mut types) = (Vec::new(), Vec::new());
    for path in files_below(&fixture_path(format!("hive/{table}/table"))) {
        let read = if wanted.is_empty() { Read::fixture(path) } else { Read::fixture(path).wanting(wanted) };
        types = wanted_types(read.layout().unwrap().schema, wanted);
        rows.extend(read.rows());
    }
    // Partition columns come last, and are in no file.
    let convert = |row: Vec<Json>| row.iter().zip(&types).map(|(cell, kind)| from_hive(cell, kind)).collect();
    let mut expected: Vec<Vec<_>> =
        json_lines(format!("hive/{table}/expected.jsonl")).into_iter().map(convert).collect();
    for side in [&mut rows, &mut expected] {
        side.sort_by_key(|row| row[0].to_string());
    }
    assert!(!rows.is_empty());
    assert_eq!(rows, expected, "{table}");
}

fn wanted_types(schema: Schema, wanted: &[&[usize]]) -> Vec<DataType> {
    let root = DataType::Struct(schema);
    if wanted.is_empty() {
        return root.children().into_iter().cloned().collect();
    }
    wanted.iter().map(|path| path.iter().fold(&root, |parent, &step| parent.children()[step]).clone()).collect()
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// From Hive's text form to our JSON.
fn from_hive(cell: &Json, data_type: &DataType) -> Json {
    let Some(text) = cell.as_str() else { return Json::Null };
    match *data_type {
        DataType::Float32 => json(Value::Float32(text.parse().unwrap())),
        DataType::Float64 => json(Value::Float64(text.parse().unwrap())),
        DataType::Decimal { scale, .. } => {
            json(Value::Decimal(Decimal::parse(text).unwrap().with_scale(scale).unwrap()))
        }
        DataType::Binary => json(Value::Binary(&BASE64_STANDARD.decode(text).unwrap())),
        DataType::Date | DataType::Timestamp | DataType::Text | DataType::Varchar(_) | DataType::Char(_) => {
            cell.clone()
        }
        _ => serde_json::from_str(text).unwrap(),
    }
}
