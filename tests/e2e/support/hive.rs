//! The tables in `tests/fixtures/hive`, and Hive's answers for them.

use std::path::PathBuf;

use base64::Engine;
use serde_json::Value;

pub fn fixture(path: &str) -> PathBuf {
    super::repository("tests/fixtures/hive").join(path)
}

fn read(table: &str, file: &str) -> String {
    std::fs::read_to_string(fixture(table).join(file)).unwrap()
}

/// Names and types.
fn fields(table: &str, key: &str) -> Vec<[String; 2]> {
    let schema: Value = serde_json::from_str(&read(table, "schema.json")).unwrap();
    let field = |field: &Value| ["name", "type"].map(|part| field[part].as_str().unwrap().to_owned());
    schema[key].as_array().unwrap().iter().map(field).collect()
}

/// A `[reader]` with the table's columns, for a copy of it at `path`.
pub fn hive_reader(table: &str, path: &str) -> String {
    let [columns, partitions] = ["columns", "partition_columns"]
        .map(|key| fields(table, key).iter().map(|field| field.join(" ")).collect::<Vec<_>>());
    format!("[reader]\nplugin = 'orc'\npath = {path:?}\ncolumns = {columns:?}\npartition_columns = {partitions:?}\n")
}

/// Compares the rows of a preview with Hive's, in any order.
#[track_caller]
pub fn assert_rows_are_hives(table: &str, rows: &[Value]) {
    let fields = [fields(table, "columns"), fields(table, "partition_columns")].concat();
    let spell = |cells: Vec<&Value>, is_hives| -> Vec<_> {
        assert_eq!(cells.len(), fields.len());
        cells.into_iter().zip(&fields).map(|(cell, [_, hive_type])| canonical(cell, hive_type, is_hives)).collect()
    };
    let mut ours: Vec<_> = rows.iter().map(|row| spell(row.as_object().unwrap().values().collect(), false)).collect();
    let answers: Vec<Vec<Value>> =
        read(table, "expected.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut hives: Vec<_> = answers.iter().map(|row| spell(row.iter().collect(), true)).collect();
    ours.sort();
    hives.sort();
    assert_eq!(ours, hives, "{table}");
}

/// One spelling for each value.
fn canonical(cell: &Value, hive_type: &str, is_hives: bool) -> Option<String> {
    let text = cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    Some(match hive_type.split(['(', '<']).next().unwrap() {
        _ if cell.is_null() || is_hives && text == "__HIVE_DEFAULT_PARTITION__" => return None,
        "float" => text.parse::<f32>().unwrap().to_string(),
        "double" => text.parse::<f64>().unwrap().to_string(),
        "decimal" if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        "binary" if is_hives => hex::encode(base64::engine::general_purpose::STANDARD.decode(text).unwrap()),
        _ => text,
    })
}
