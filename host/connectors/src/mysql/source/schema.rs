//! The types of a result's columns, and one schema for all the parts.

use mysql_async::Column;
use mysql_async::consts::{ColumnFlags, ColumnType};
use rowferry_columns::{DataType, Field, Schema, same_name};
use rowferry_core::{Result, error};

use super::part::Part;

const BINARY_CHARACTER_SET: u16 = 63;
/// Lengths are in bytes of the connection's character set.
const BYTES_PER_CHARACTER: u32 = 4;
const MAX_PRECISION: u32 = 65;

/// None for a column that can only be NULL.
pub fn type_of(column: &Column, timestamp_as_datetime: bool) -> Option<DataType> {
    use {ColumnType::*, DataType as T};
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |signed, unsigned| if is_unsigned { unsigned } else { signed };
    let characters = column.column_length() / BYTES_PER_CHARACTER;
    let is_listed = column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG);
    let has_declared_length = characters > 0 && !is_listed && !column.org_table_ref().is_empty();
    Some(match column.column_type() {
        MYSQL_TYPE_NULL => return None,
        MYSQL_TYPE_TINY => integer(T::Int8, T::UInt8),
        MYSQL_TYPE_SHORT => integer(T::Int16, T::UInt16),
        MYSQL_TYPE_YEAR => T::Int16,
        MYSQL_TYPE_INT24 => T::Int32,
        MYSQL_TYPE_LONG => integer(T::Int32, T::UInt32),
        MYSQL_TYPE_LONGLONG => integer(T::Int64, T::UInt64),
        MYSQL_TYPE_FLOAT => T::Float32,
        MYSQL_TYPE_DOUBLE => T::Float64,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let scale = column.decimals().min(38);
            let digits = column.column_length().saturating_sub(u32::from(scale > 0) + u32::from(!is_unsigned));
            T::Decimal { precision: (digits.min(MAX_PRECISION) as u8).max(scale).max(1), scale }
        }
        MYSQL_TYPE_BIT => T::Bit(column.column_length().clamp(1, 64) as u8),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => T::Date,
        MYSQL_TYPE_TIME => T::Time,
        MYSQL_TYPE_TIMESTAMP if !timestamp_as_datetime => T::Instant,
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_DATETIME => T::Timestamp,
        MYSQL_TYPE_JSON => T::Json,
        // What a union or a subquery makes of NULL.
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING
            if column.column_length() == 0 && column.character_set() == BINARY_CHARACTER_SET =>
        {
            return None;
        }
        _ if column.character_set() == BINARY_CHARACTER_SET => T::Binary,
        MYSQL_TYPE_STRING if has_declared_length => T::Char(characters),
        MYSQL_TYPE_VAR_STRING if has_declared_length => T::Varchar(characters),
        _ => T::Text,
    })
}

/// The width of a BIT that is not straight from a table or a union.
pub fn computed_bits(column: &Column) -> Option<u32> {
    let is_of_union = column.table_ref().is_empty() && !column.org_name_ref().is_empty();
    let is_stored = !column.org_table_ref().is_empty() || is_of_union;
    let is_computed = !is_stored || column.flags().contains(ColumnFlags::BINARY_FLAG);
    (column.column_type() == ColumnType::MYSQL_TYPE_BIT && is_computed).then(|| column.column_length())
}

/// The first part's names, made distinct, with types that hold every part's values.
pub fn unite(parts: &[Part]) -> Result<Schema> {
    let Some(first) = parts.first() else { return Ok(Schema::new()) };
    let mut types = Vec::from_iter(first.columns.iter().map(|_| None::<DataType>));
    for part in parts {
        let differs = |how: String| {
            part.locate(error!("the columns of {} do not agree with those of {}: {how}", part.name, first.name))
        };
        if part.columns.len() != first.columns.len() {
            let (found, wanted) = (part.columns.len(), first.columns.len());
            return Err(differs(format!("it has {found}, not {wanted}; list the ones that they share")));
        }
        for (at, ((name, own), (first_name, _))) in part.columns.iter().zip(&first.columns).enumerate() {
            let is_misplaced = || first.columns.iter().any(|(other, _)| same_name(other, name));
            if !same_name(name, first_name) && (part.has_all_columns || is_misplaced()) {
                let number = at + 1;
                return Err(differs(format!("column {number} is {name}, not {first_name}; list them in one order")));
            }
            types[at] = match (&types[at], own) {
                (Some(so_far), Some(own)) => Some(
                    wider(so_far, own)
                        .ok_or_else(|| differs(format!("{name} is {own}, not {so_far}; CAST it to one type")))?,
                ),
                (one, other) => one.clone().or(other.clone()),
            };
        }
    }

    let mut schema = Schema::new();
    for (at, ((name, _), data_type)) in first.columns.iter().zip(types).enumerate() {
        let mut unique = if name.trim().is_empty() { format!("_col{at}") } else { name.clone() };
        let is_taken = |unique: &str| {
            schema.iter().any(|field| field.is_named(unique))
                || unique != name && first.columns.iter().any(|(other, _)| same_name(other, unique))
        };
        let mut number = 1;
        while is_taken(&unique) {
            number += 1;
            unique = format!("{name}_{number}");
        }
        schema.push(Field::new(unique, data_type.unwrap_or(DataType::Text)));
    }
    Ok(schema)
}

/// The narrowest type that holds the values of both.
fn wider(one: &DataType, other: &DataType) -> Option<DataType> {
    use DataType as T;
    let digits = |data_type: &DataType| match *data_type {
        T::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => data_type.integer_range().map(|(_, greatest)| (greatest.ilog10() as u8 + 1, 0)),
    };
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (T::Varchar(a) | T::Char(a), T::Varchar(b) | T::Char(b)) => Some(T::Varchar(*a.max(b))),
        (T::Bit(a), T::Bit(b)) => Some(T::Bit(*a.max(b))),
        (T::Float32 | T::Float64, T::Float32 | T::Float64) => Some(T::Float64),
        // MariaDB's JSON is text.
        _ if [one, other].iter().all(|either| either.is_text() || **either == T::Json) => Some(T::Text),
        _ => {
            let candidates = [one.clone(), other.clone(), T::Int16, T::Int32, T::Int64];
            candidates.into_iter().find(|wide| one.widens_to(wide) && other.widens_to(wide)).or_else(|| {
                let ((whole, scale), (other_whole, other_scale)) = (digits(one)?, digits(other)?);
                let scale = scale.max(other_scale);
                Some(T::Decimal { precision: whole.max(other_whole) + scale, scale })
                    .filter(|wide| wide.check().is_ok())
            })
        }
    }
}
