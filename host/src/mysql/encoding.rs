//! A row as one line of LOAD DATA's format: fields between tabs, `\N` for NULL.
//!
//! Its escapes are those of an SQL string, quotes included, so the same field between quotes is an
//! INSERT's literal. Both methods thus hand the server the same text.

use std::borrow::Cow;

use rowferry_columns::{Column, DataType, Field, Timestamp, Value};

use crate::error::{Result, error};
use crate::sink::{TargetColumn, TargetTable};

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

    pub fn write(self, value: Value<'_>, line: &mut String) {
        match (value, self) {
            (Value::Null, _) => line.push_str(NULL),
            (Value::Text(text) | Value::Json(text), _) => write_escaped(text, line),
            (Value::Boolean(bit), _) => line.push(if bit { '1' } else { '0' }),
            (Value::Instant(time), Self::Instant { offset }) => {
                Timestamp { seconds: time.seconds.saturating_add(offset.into()), ..time }.write_text(line);
            }
            // Digits and signs only: a writer plugin's columns are flat.
            (value, _) => value.write_text(line),
        }
    }
}

pub fn write_line(encodings: &[Encoding], columns: &[Column], row: usize, line: &mut String) {
    for (encoding, column) in encodings.iter().zip(columns) {
        encoding.write(column.get(row), line);
        line.push('\t');
    }
    line.pop();
    line.push('\n');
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

fn is_escaped(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'\t' | b'\n' | 0)
}

/// With no early exit, so that it is compiled to vector instructions.
pub fn needs_escapes(bytes: &[u8]) -> bool {
    bytes.iter().fold(false, |needs, &byte| needs | is_escaped(byte))
}

pub fn push_escaped(text: &[u8], out: &mut Vec<u8>) {
    let mut escaped = String::new();
    write_escaped(&String::from_utf8_lossy(text), &mut escaped);
    out.extend(escaped.as_bytes());
}

pub fn write_escaped(mut text: &str, out: &mut String) {
    while let Some(at) = text.bytes().position(is_escaped) {
        out.push_str(&text[..at]);
        out.push('\\');
        out.push(match text.as_bytes()[at] {
            b'\t' => 't',
            b'\n' => 'n',
            0 => '0',
            same => same.into(),
        });
        text = &text[at + 1..];
    }
    out.push_str(text);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_leaves_its_field_or_its_quotes() {
        let alphabet = ['\\', '\'', '\t', '\n', '\r', '\0', 'N', 'n', '"', '北'];
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..6)).map(|_| rng.choice(alphabet).unwrap()).collect();
            let column = Column::from_values(DataType::Text, [Value::Text(&text)]).unwrap();
            let mut line = String::new();
            write_line(&[Encoding::Text], &[column], 0, &mut line);

            let [Some(field)] = fields(line.as_bytes()).collect::<Vec<_>>()[..] else { panic!("{text:?}") };
            let bare = String::from_utf8_lossy(field).replace("\\\\", "").replace("\\'", "");
            assert!(!bare.contains(['\'', '\n']), "{text:?}");
            assert_eq!(unescape(field), text);
        }
    }
}
