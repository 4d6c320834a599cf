//! One binary for all the crate's tests, since linking takes longer than running them.

mod damage;
mod decimals;
mod editing;
mod random;
mod times;
mod types;

use rowferry_columns::{Column, DataType};

fn of(hive_type: &str) -> DataType {
    hive_type.parse().unwrap()
}

/// Each row as JSON, which tells a null from the text `NULL`.
fn rows(column: &Column) -> Vec<String> {
    let mut rows = vec![String::new(); column.len()];
    column.iter().zip(&mut rows).for_each(|(value, row)| value.write_json(row));
    rows
}
