//! Columns whose values stand in the names of folders, as `dt=2024-01-31`.

use percent_encoding::percent_decode_str;
use rowferry_columns::{Column, DataType, Date, Decimal, Field, Timestamp, Value};

use super::DataFile;
use crate::error::{Result, error};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Gives each file its values of the `partition` columns.
pub fn assign(partition: &[Field], stored: &[Field], files: &mut [DataFile]) -> Result<()> {
    for (index, field) in partition.iter().enumerate() {
        let setting = format!("partition_columns[{index}]");
        if stored.iter().any(|own| own.is_named(&field.name)) {
            return Err(error!("the files have a column \"{}\" of their own", field.name).at_setting(setting));
        }
        for file in &mut *files {
            let value = value_in(&file.listed.entry.path, field);
            file.partition.push(value.map_err(|cause| cause.within(file.listed.show()).at_setting(&setting))?);
        }
    }
    note_undeclared(partition, files);
    Ok(())
}

/// The names and escaped values along a file's path, the innermost first.
fn folders(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rsplit('/').skip(1).filter_map(|folder| folder.split_once('='))
}

fn value_in(path: &str, field: &Field) -> Result<Column> {
    let is_its = |(name, _): &(&str, &str)| field.is_named(&percent_decode_str(name).decode_utf8_lossy());
    let (name, escaped) = folders(path).find(is_its).ok_or_else(|| error!("is in no folder {}=…", field.name))?;
    let text = percent_decode_str(escaped).decode_utf8().ok();
    let value = text.as_deref().and_then(|text| parse(text, &field.data_type));
    let column = value.and_then(|value| Column::repeat(field.data_type.clone(), &value, 1).ok());
    column.ok_or_else(|| error!("the folder {name}={escaped} holds no {}; declare {name} a string", field.data_type))
}

fn parse<'a>(text: &'a str, data_type: &DataType) -> Option<Value<'a>> {
    Some(match data_type {
        _ if text == NULL => Value::Null,
        _ if data_type.is_text() => Value::Text(text),
        _ if data_type.integer_range().is_some() => Value::Int(text.parse().ok()?),
        DataType::Boolean => Value::Boolean(text.to_lowercase().parse().ok()?),
        DataType::Float32 => Value::Float32(text.parse().ok()?),
        DataType::Float64 => Value::Float64(text.parse().ok()?),
        DataType::Decimal { .. } => Value::Decimal(Decimal::parse(text)?),
        DataType::Date => Value::Date(Date::parse(text)?),
        DataType::Timestamp => Value::Timestamp(Timestamp::parse(text)?),
        _ => return None,
    })
}

/// Says so when the files span partitions that their rows will not tell apart.
fn note_undeclared(partition: &[Field], files: &[DataFile]) {
    let Some(first) = files.first() else { return };
    let first: Vec<_> = folders(&first.listed.entry.path).collect();
    let mut varying = files.iter().flat_map(|file| folders(&file.listed.entry.path)).filter(|own| !first.contains(own));
    if let Some((name, _)) = varying.find(|(name, _)| !partition.iter().any(|field| field.is_named(name))) {
        log::info!("the files lie in several {name}=… folders; to read that as a column, list it in partition_columns");
    }
}
