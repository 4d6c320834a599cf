//! The rows of all tests here, and what each mode must make of them.

use rowferry_columns::{Batch, Column, DataType, Field, Schema, Value};
use rowferry_core::connector::{Mode, OnRepeat};
use rowferry_core::rows::Rows;

/// `id` and `name`.
pub type Row = (i64, String);

pub fn schema() -> Schema {
    vec![Field::new("id", DataType::Int64), Field::new("name", DataType::Text)]
}

pub fn batch(rows: &[Row]) -> Batch {
    let ids = Column::from_values(DataType::Int64, rows.iter().map(|row| Value::Int(row.0)));
    let names = Column::from_values(DataType::Text, rows.iter().map(|row| Value::Text(&row.1)));
    Batch::new(rows.len(), vec![ids.unwrap(), names.unwrap()]).unwrap()
}

pub fn numbered(rows: &[Row]) -> Rows {
    Rows { batch: batch(rows), ordinals: (0..rows.len() as u64).collect(), bad: Vec::new() }
}

pub fn rows_of(batch: &Batch) -> impl Iterator<Item = Row> {
    let [ids, names] = batch.columns() else { panic!("there are two columns") };
    ids.iter().zip(names.iter()).map(|(id, name)| (id.as_int().unwrap(), name.as_text().unwrap().to_owned()))
}

pub fn sorted<T: Ord>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

/// The in-memory database refuses such a row, as a CHECK would.
pub fn is_bad(row: &Row) -> bool {
    row.1.starts_with('!')
}

/// What a table with the `old` rows holds after one run that tolerates bad rows.
pub fn expected(mode: Mode, has_key: bool, old: &[Row], source: &[Row]) -> Vec<Row> {
    let is_kept = |old: &&Row| match mode {
        Mode::Overwrite => false,
        Mode::Mirror => source.iter().any(|row| row.0 == old.0 && is_bad(row)),
        _ => true,
    };
    let mut table = Vec::from_iter(old.iter().filter(is_kept).cloned());
    for row in source.iter().filter(|row| !is_bad(row)) {
        match table.iter().position(|other| has_key && other.0 == row.0) {
            None => table.push(row.clone()),
            Some(met) if mode.on_repeat() == OnRepeat::LastWins => table[met] = row.clone(),
            Some(_) => {}
        }
    }
    sorted(table)
}
