//! Which of the source's columns goes where in the table.

use rowferry_columns::{Column, DataType, Field, Schema, Value, Zone};
use rowferry_core::error::suggestion;
use rowferry_core::{Error, Result, error};
use rowferry_metastore::{DEFAULT_PARTITION, Table};

use crate::export::files::{Level, Mode, Options, Projection, folder_name};
use crate::files::columns::check_count;
use crate::files::convert::Conversion;
use crate::hive::config::WriterConfig;
use crate::hive::formats;

pub fn projection(keys: &WriterConfig, table: &Table, input: &[Field], options: &Options) -> Result<Projection> {
    let (stored, partition) = (formats::columns(table)?, partition_columns(table)?);
    let (name, zone) = (table.full_name(), &options.zone);
    if let Some(unknown) = keys.partition.keys().find(|key| !partition.iter().any(|field| field.is_named(key))) {
        let advice = suggestion(unknown, partition.iter().map(|field| &*field.name)).unwrap_or_default();
        return Err(error!("{name} is not partitioned by \"{unknown}\"{advice}").at_setting("partition"));
    }
    let wanted = match input {
        // An empty folder tells no columns.
        [] => Vec::from_iter(partition.iter().filter(|field| fixed_value(keys, field).is_none()).cloned()),
        _ => places(keys, &name, &[&stored[..], &partition].concat(), input)?,
    };
    let position = |field: &Field| wanted.iter().position(|own| own.name == field.name);

    let level = |field: &Field| {
        let column = &field.name;
        match (fixed_value(keys, field), position(field)) {
            (Some(value), None) => folder_of(field, &value, zone).map(Level::Fixed),
            (None, Some(position)) => Ok(Level::Column(position)),
            (Some(_), Some(_)) => Err(error!("partition gives {column} a value, but so do the rows; leave one out")),
            (None, None) => Err(error!("{name} is partitioned by {column}; give it in partition, or as a column")),
        }
    };
    let levels = partition.iter().map(level).collect::<Result<_>>().map_err(|cause| cause.at_setting("partition"))?;
    let lacking = Vec::from_iter(stored.iter().filter(|field| position(field).is_none()).map(|field| &*field.name));
    if !lacking.is_empty() && !input.is_empty() && keys.columns.is_none() {
        let cause = format!("the source lacks these columns of {name}, which will be NULL: {}", lacking.join(", "));
        if options.mode == Mode::Overwrite {
            let filled = serde_json::Value::from_iter(wanted.iter().map(|field| &*field.name));
            return Err(error!("{cause}; if overwrite is meant to empty them, set columns = {filled}"));
        }
        tracing::warn!("{cause}");
    }
    let stored = stored.iter().map(|field| (field.clone(), position(field))).collect();
    Projection::new(input, wanted, stored, levels, zone.clone())
}

/// The table's column for each of the `input`.
fn places(keys: &WriterConfig, table: &str, columns: &[Field], input: &[Field]) -> Result<Schema> {
    let own = || input.iter().map(|field| field.name.clone()).collect();
    let (names, key) = keys.columns.as_ref().map_or_else(|| (own(), "table"), |list| (list.0.clone(), "columns"));
    check_count(names.len(), input.len())?;
    let place = |name: &String| {
        columns.iter().find(|column| column.is_named(name)).cloned().ok_or_else(|| {
            let advice = suggestion(name, columns.iter().map(|column| &*column.name));
            let advice =
                advice.unwrap_or_else(|| "; rename it or leave it out with map, or list the table's in columns".into());
            error!("{table} has no column \"{name}\"{advice}").at_setting(key)
        })
    };
    names.iter().map(place).collect()
}

/// A `char` is not padded in a folder's name.
pub fn partition_columns(table: &Table) -> Result<Schema> {
    let mut columns = formats::schema(&table.partition_columns)?;
    for Field { data_type, .. } in &mut columns {
        if let DataType::Char(length) = *data_type {
            *data_type = DataType::Varchar(length);
        }
    }
    Ok(columns)
}

fn fixed_value(keys: &WriterConfig, column: &Field) -> Option<String> {
    let (_, value) = keys.partition.iter().find(|(name, _)| column.is_named(name))?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The one name for all spellings of a value, such as `7` and `07` of an `int`.
pub fn folder_of(column: &Field, text: &str, zone: &Zone) -> Result<String> {
    let value = if text == DEFAULT_PARTITION { Value::Null } else { Value::Text(text) };
    let typed =
        Conversion::for_writing(zone.clone()).apply(&Column::repeat(DataType::Text, &value, 1)?, &column.data_type);
    let name = typed.and_then(|typed| match text {
        "" => Err(error!("it is empty")),
        _ => folder_name(&column.name, &typed.get(0)).map_err(Error::new),
    });
    name.map_err(|cause| cause.within(format_args!("the partition's {}", column.name)))
}
