//! The types that a file holds its columns as.

use std::collections::HashSet;

use rowferry_sdk::{DataType, Error, Field, Result, Schema};

const MAX_DECIMAL_DIGITS: u8 = 38;
const MAX_VARCHAR_LENGTH: u32 = 65_535;
const MAX_CHAR_LENGTH: u32 = 255;

/// The input's columns, each with the nearest of Hive's types that holds all its values.
pub fn hive_schema(input: &Schema, keeps_instants: bool) -> Result<Schema> {
    if input.is_empty() {
        return Err(Error::new("there are no columns, and a file needs one"));
    }
    hive_fields(input, keeps_instants)
}

fn hive_fields(fields: &[Field], keeps_instants: bool) -> Result<Vec<Field>> {
    let mut names = HashSet::new();
    let convert = |Field { name, data_type, .. }: &Field| {
        if !names.insert(name.to_lowercase()) {
            return Err(Error::new(format!("two fields are named {name}, and readers would mix them up; rename one")));
        }
        let data_type = hive_type(data_type, keeps_instants).map_err(|error| error.within(format!("column {name}")))?;
        Ok(Field::new(name, data_type))
    };
    fields.iter().map(convert).collect()
}

fn hive_type(data_type: &DataType, keeps_instants: bool) -> Result<DataType> {
    use DataType as T;
    let below = |child: &DataType| hive_type(child, keeps_instants);
    Ok(match data_type {
        T::UInt8 => T::Int16,
        T::UInt16 => T::Int32,
        T::UInt32 | T::Bit(..64) => T::Int64,
        T::UInt64 | T::Bit(_) => T::Decimal { precision: 20, scale: 0 },
        T::Decimal { precision, .. } if *precision > MAX_DECIMAL_DIGITS => T::Text,
        T::Varchar(1..=MAX_VARCHAR_LENGTH) | T::Char(1..=MAX_CHAR_LENGTH) => data_type.clone(),
        T::Varchar(_) | T::Char(_) | T::Time | T::Json => T::Text,
        T::Instant if !keeps_instants => T::Timestamp,
        T::List(item) => T::List(below(item)?.into()),
        T::Map(key, value) => T::Map(below(key)?.into(), below(value)?.into()),
        T::Struct(fields) => T::Struct(hive_fields(fields, keeps_instants)?),
        T::Union(variants) => T::Union(variants.iter().map(below).collect::<Result<_>>()?),
        _ => data_type.clone(),
    })
}
