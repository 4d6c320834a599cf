//! One schema for files whose reader takes each one's from its first rows, as in JSON Lines.

use std::sync::Arc;

use rowferry_columns::{DataType, Field, MAX_FIELDS, Schema};
use rowferry_core::error::{Result, error};

use crate::files::{DataFile, Format};

/// Has the reader read every file as the columns of all, in the order in which they first appear.
pub fn merge(files: &mut [DataFile]) -> Result<Schema> {
    let filled = Vec::from_iter(files.iter().filter(|file| !file.chunks.is_empty()));
    let mut columns = Vec::<(&str, Option<DataType>)>::new();
    let mut positions = std::collections::HashMap::new();
    for file in &filled {
        let known = columns.len();
        for (index, Field { name, data_type, .. }) in file.schema.iter().enumerate() {
            let position = *positions.entry(name.to_lowercase()).or_insert(columns.len());
            if position == columns.len() {
                columns.push((name, None));
            }
            if !file.sample.unseen.contains(&index) {
                let merged = &mut columns[position].1;
                *merged = Some(common_type(merged.as_ref().unwrap_or(data_type), data_type));
            }
        }
        // Such as a manifest, which would give rows with nothing of the table's.
        if known > 0 && columns.len() == known + file.schema.len() {
            return Err(error!(
                "{} shares no column with {}; leave it out of path, or list the columns of both in reader.columns",
                file.listed.show(),
                filled[0].listed.show()
            ));
        }
        if columns.len() > MAX_FIELDS {
            return Err(error!("the files have over {MAX_FIELDS} columns, the most for a table"));
        }
    }
    let field = |(name, data_type): (&str, Option<DataType>)| Field::new(name, data_type.unwrap_or(DataType::Text));
    let schema = Arc::new(Schema::from_iter(columns.into_iter().map(field)));
    let Some(first) = filled.first() else { return Ok(Schema::new()) };
    let format = Arc::new(Format { plugin: first.format.plugin.clone(), declared: Some(schema.to_vec()) });
    for file in files {
        (file.format, file.schema) = (format.clone(), schema.clone());
        file.sample.unseen.clear();
    }
    Ok(schema.to_vec())
}

/// The type that one file with the values of both would have had.
fn common_type(one: &DataType, other: &DataType) -> DataType {
    use DataType as T;
    match (one, other) {
        _ if one == other => one.clone(),
        (T::Int64, T::Float64) | (T::Float64, T::Int64) => T::Float64,
        (T::Json, _) | (_, T::Json) => T::Json,
        _ => T::Text,
    }
}
