//! The types of a result's columns.

use mysql_async::Column;
use mysql_async::consts::{ColumnFlags, ColumnType};
use rowferry_columns::DataType;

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
