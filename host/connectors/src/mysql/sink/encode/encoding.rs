//! A row as one line of LOAD DATA's format: fields between tabs, `\N` for NULL.
//!
//! Its escapes are those of an SQL string, quotes included, so the same field between quotes is an
//! INSERT's literal. Both methods thus hand the server the same text.

use std::borrow::Cow;

use rowferry_columns::{Column, DataType, Field, Value};
use rowferry_core::connector::{TargetColumn, TargetTable};
use rowferry_core::{Result, error};

pub const NULL: &str = "\\N";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Text,
    Hex,
    /// A number, which in quotes would be taken for the bits of its digits.
    Bits,
    /// On a clock so many seconds ahead of UTC.
    Instant {
        offset: i32,
    },
}

impl Encoding {
    pub fn of_columns(fitted: &[Field], table: &TargetTable, utc_offset: i32) -> Result<Vec<Self>> {
        let of_column = |(field, column): (&Field, &TargetColumn)| {
            let is_timestamp = column.sql_type.starts_with("timestamp");
            Ok(match field.data_type {
                DataType::Binary => Self::Hex,
                DataType::Bit(_) => Self::Bits,
                DataType::Instant if is_timestamp => Self::Instant { offset: utc_offset },
                // What these mean would depend on the server's time zone.
                ref other if *other == DataType::Instant || is_timestamp => {
                    let TargetColumn { name, sql_type, .. } = column;
                    return Err(error!(
                        "the writer plugin gives {other} for {name} {sql_type}; a TIMESTAMP, and only that, takes instants"
                    ));
                }
                _ => Self::Text,
            })
        };
        fitted.iter().zip(&table.columns).map(of_column).collect()
    }
}

/// In the column at the `position`, if there is one.
pub fn with_zeros_as_null(columns: &[Column], position: Option<usize>) -> Cow<'_, [Column]> {
    let patch = |position: usize| {
        let (ids, is_zero) = (&columns[position], |id: &Value<'_>| id.as_int() == Some(0));
        ids.iter().find(is_zero)?;
        let mut patched = columns.to_vec();
        let values = ids.iter().map(|id| if is_zero(&id) { Value::Null } else { id });
        patched[position] = Column::from_values(ids.data_type().clone(), values).ok()?;
        Some(patched)
    };
    position.and_then(patch).map_or(columns.into(), Cow::Owned)
}

pub fn push_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("there are two digits' room for each byte");
}

/// The fields of a line, still escaped. None stands for NULL.
pub fn fields(line: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.split(|&byte| byte == b'\t').map(|field| (field != NULL.as_bytes()).then_some(field))
}

/// Appends a line as `('a',NULL)`.
pub fn write_tuple(encodings: &[Encoding], line: &[u8], sql: &mut Vec<u8>) {
    for (index, (field, encoding)) in fields(line).zip(encodings).enumerate() {
        sql.push(if index == 0 { b'(' } else { b',' });
        write_literal(*encoding, field, sql);
    }
    sql.push(b')');
}

pub fn write_literal(encoding: Encoding, field: Option<&[u8]>, sql: &mut Vec<u8>) {
    let (open, close) = match (field, encoding) {
        (None, _) => ("NULL", ""),
        (_, Encoding::Bits) => ("", ""),
        (_, Encoding::Hex) => ("X'", "'"),
        _ => ("'", "'"),
    };
    [open.as_bytes(), field.unwrap_or_default(), close.as_bytes()].iter().for_each(|part| sql.extend_from_slice(part));
}

pub fn unescape(field: &[u8]) -> String {
    let (field, mut text) = (String::from_utf8_lossy(field), String::new());
    let mut escaped = field.chars();
    while let Some(next) = escaped.next() {
        text.push(match (next == '\\').then(|| escaped.next()).flatten() {
            Some('t') => '\t',
            Some('n') => '\n',
            Some('0') => '\0',
            after_backslash => after_backslash.unwrap_or(next),
        });
    }
    text
}
