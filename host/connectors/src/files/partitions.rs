//! Columns whose values stand in the names of folders, as `dt=2024-01-31`.

use std::borrow::Cow;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rowferry_columns::{Column, Field, Value};
use rowferry_core::{Result, error};

use super::convert::scalars::parse;
use super::inspect::DataFile;

pub const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Appends a name or a value as Hive puts it into a folder's name.
pub fn escape(text: &str, out: &mut String) {
    for sign in text.chars() {
        match sign.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(sign) {
            true => *out += &format!("%{:02X}", u32::from(sign)),
            false => out.push(sign),
        }
    }
}

pub fn refuse_clash(partition: &[Field], stored: &[Field]) -> Result<()> {
    let is_stored = |field: &Field| stored.iter().any(|own| own.is_named(&field.name));
    let Some(index) = partition.iter().position(is_stored) else { return Ok(()) };
    Err(error!("the files have a column \"{}\" of their own", partition[index].name).at_setting(setting(index)))
}

/// The names and values of the partition folders along a path, the innermost first, still escaped.
fn folders(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rsplit('/').skip(1).filter_map(|folder| folder.split_once('='))
}

/// The name of the column that a folder gives a value to.
pub fn column_of(folder: &str) -> Option<Cow<'_, str>> {
    folder.split_once('=').map(|(name, _)| percent_decode_str(name).decode_utf8_lossy())
}

/// A column's value in the folders of a path, if one has it. The inner None is NULL.
pub fn text_in<'a>(path: &'a str, column: &Field) -> Result<Option<Option<Cow<'a, str>>>> {
    let is_its = |(name, _): &(&str, &str)| column.is_named(&percent_decode_str(name).decode_utf8_lossy());
    let Some((name, escaped)) = folders(path).find(is_its) else { return Ok(None) };
    let text =
        percent_decode_str(escaped).decode_utf8().map_err(|_| error!("the folder {name}={escaped} is not UTF-8"))?;
    Ok(Some((text != NULL).then_some(text)))
}

/// One row for each of the `columns`, from the folders of a path. Its last part is no folder.
pub fn values_in_path(path: &str, columns: &[Field]) -> Result<Arc<[Column]>> {
    let value = |Field { name, data_type, .. }: &Field, text: Option<Cow<'_, str>>| {
        let value = text.as_deref().map_or(Some(Value::Null), |text| parse(text, data_type));
        let column = value.and_then(|value| Column::repeat(data_type.clone(), &value, 1).ok());
        let text = text.unwrap_or_default();
        column.ok_or_else(|| error!("the folder {name}={text} holds no {data_type}; declare {name} a string"))
    };
    let column =
        |field: &Field| value(field, text_in(path, field)?.ok_or_else(|| error!("is in no folder {}=…", field.name))?);
    (0..).zip(columns).map(|(index, field)| column(field).map_err(|cause| cause.at_setting(setting(index)))).collect()
}

/// Says so when the files span partitions that their rows will not tell apart.
pub fn note_undeclared(partition: &[Field], files: &[DataFile]) {
    let Some(first) = files.first() else { return };
    let first: Vec<_> = folders(&first.listed.entry.path).collect();
    let mut varying = files.iter().flat_map(|file| folders(&file.listed.entry.path)).filter(|own| !first.contains(own));
    if let Some((name, _)) = varying.find(|(name, _)| !partition.iter().any(|field| field.is_named(name))) {
        tracing::info!(
            "the files lie in several {name}=… folders; to read that as a column, list it in partition_columns"
        );
    }
}

fn setting(index: usize) -> String {
    format!("partition_columns[{index}]")
}
