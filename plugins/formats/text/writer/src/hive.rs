//! Fields as Hive's LazySimpleSerDe reads them.

use std::ops::Range;

use rowferry_lines::LineFormat;
use rowferry_sdk::{Column, DataType, Nested, Value};

use crate::Fault;
use crate::value_text::{ValueFormatter, runs_into};

const HAS_DELIMITER: Fault =
    "it holds a delimiter of Hive's text; give the table and the job an escape or another delimiter, or use ORC";
const NOT_ESCAPED: Fault =
    "it is spelled with a delimiter that Hive reads no escape for; choose another delimiter, or use ORC";
const HAS_LINE_BREAK: Fault = "it holds a line break, which Hive takes for a row's end; replace it, use ORC, or from \
                               Hive 2 on set escape (in a table, escape.delim and serialization.escape.crlf)";
const LIKE_NULL: Fault = "Hive would read it as NULL; set null to another text, or use ORC";
const LIKE_EMPTY: Fault = "Hive would read an array of one empty item as an empty array; use ORC";
const LOST_KEY: Fault = "Hive would drop an entry whose key is NULL or repeated; mend the map";
const TOO_LONG: Fault = "Hive would cut it to the column's length; declare the column longer, or string";
const BAD_YEAR: Fault = "Hive reads only the years 1 to 9999; mend it, or declare the column string";
const OTHER_TIME: Fault = "the table's timestamp.formats would read it as another time; remove that property";

/// The bytes that would end a value where it stands.
#[derive(Clone, Copy)]
struct Ends([u64; 4]);

impl Ends {
    const LINE_BREAKS: Self = Self([1 << b'\n' | 1 << b'\r', 0, 0, 0]);

    #[inline]
    fn and(mut self, byte: Option<u8>) -> Self {
        if let Some(byte) = byte {
            self.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
        }
        self
    }

    #[inline]
    fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 == 1
    }
}

struct Line<'a> {
    format: &'a LineFormat,
    formatter: &'a mut ValueFormatter,
    out: &'a mut Vec<u8>,
}

#[inline]
pub fn push_field(
    value: &Value<'_>,
    data_type: &DataType,
    format: &LineFormat,
    formatter: &mut ValueFormatter,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let own = if let [only] = format.delimiter[..] { Some(only).filter(|_| format.escapes_delimiter) } else { None };
    let start = out.len();
    Line { format, formatter, out }.push(value, data_type, 0, Ends::LINE_BREAKS.and(own).and(format.escape))?;
    // MultiDelimitSerDe turns each delimiter into ^A before it looks for any escape.
    if own.is_none() && (runs_into(&out[start..], &format.delimiter) || format.is_table && out[start..].contains(&1)) {
        return Err(NOT_ESCAPED);
    }
    Ok(())
}

impl Line<'_> {
    #[inline]
    fn push(&mut self, value: &Value<'_>, data_type: &DataType, level: usize, ends: Ends) -> Result<(), Fault> {
        let (start, null) = (self.out.len(), self.format.null.as_deref().unwrap_or_default());
        match value {
            Value::Null => {
                let is_cut = level > 0 && null.iter().any(|&byte| ends.has(byte) && Some(byte) != self.format.escape);
                self.out.extend_from_slice(null);
                return if is_cut { Err(NOT_ESCAPED) } else { Ok(()) };
            }
            Value::Text(text) | Value::Json(text) => self.push_text(text, data_type, ends)?,
            Value::Nested(nested) => self.push_nested(nested, level, ends)?,
            _ => self.push_other(value, ends)?,
        }
        if self.out[start..] != *null {
            return Ok(());
        }
        // An escape before a plain letter changes how text is spelled, and not what it reads as.
        let escape = self.format.escape.filter(|escape| value.as_text().is_some() && !null.contains(escape));
        let letter = null.iter().position(|byte| byte.is_ascii() && !b"nr".contains(byte));
        let (escape, letter) = escape.zip(letter).ok_or(LIKE_NULL)?;
        self.out.insert(start + letter, escape);
        Ok(())
    }

    #[inline]
    fn push_text(&mut self, text: &str, data_type: &DataType, ends: Ends) -> Result<(), Fault> {
        let (kept, length) = match *data_type {
            DataType::Varchar(length) => (text, length as usize),
            DataType::Char(length) => (text.trim_end_matches(' '), length as usize),
            _ => (text, usize::MAX),
        };
        if kept.len() > length && kept.chars().count() > length {
            return Err(TOO_LONG);
        }
        let mut rest = text.as_bytes();
        while let Some(length) = rest.iter().position(|&byte| ends.has(byte)) {
            let escape = self.format.escape;
            let escaped = match rest[length] {
                byte @ (b'\n' | b'\r') => {
                    let escape = escape.filter(|_| self.format.escapes_line_breaks).ok_or(HAS_LINE_BREAK)?;
                    [escape, if byte == b'\n' { b'n' } else { b'r' }]
                }
                b'n' | b'r' => return Err(NOT_ESCAPED),
                byte => [escape.ok_or(HAS_DELIMITER)?, byte],
            };
            self.out.extend_from_slice(&rest[..length]);
            self.out.extend(escaped);
            rest = &rest[length + 1..];
        }
        self.out.extend_from_slice(rest);
        Ok(())
    }

    #[inline]
    fn push_other(&mut self, value: &Value<'_>, ends: Ends) -> Result<(), Fault> {
        let bytes = self.formatter.format(value);
        let by_pattern = || self.format.patterns.iter().find_map(|pattern| pattern.read(bytes));
        match *value {
            Value::Date(date) if date.midnight().date().is_none() => return Err(BAD_YEAR),
            Value::Timestamp(time) | Value::Instant(time) if time.date().is_none() => return Err(BAD_YEAR),
            Value::Timestamp(time) if by_pattern().is_some_and(|read| read != time) => return Err(OTHER_TIME),
            _ => {}
        }
        if bytes.iter().any(|&byte| ends.has(byte)) {
            return Err(NOT_ESCAPED);
        }
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn push_cell(&mut self, column: &Column, row: usize, level: usize, ends: Ends) -> Result<(), Fault> {
        self.push(&column.get(row), column.data_type(), level, ends)
    }

    /// `outer` is what ends the value that this separator stands in.
    fn push_separator(&mut self, level: usize, outer: Ends) -> Result<(), Fault> {
        let separator = self.format.separators[level];
        self.out.push(separator);
        if outer.has(separator) { Err(NOT_ESCAPED) } else { Ok(()) }
    }

    #[inline(never)]
    fn push_nested(&mut self, nested: &Nested<'_>, level: usize, outer: Ends) -> Result<(), Fault> {
        let (start, inner) = (self.out.len(), outer.and(Some(self.format.separators[level])));
        match nested {
            Nested::List { items, rows } => {
                self.push_joined(rows.clone(), level, outer, |line, row| line.push_cell(items, row, level + 1, inner))?;
                if !rows.is_empty() && self.out.len() == start { Err(LIKE_EMPTY) } else { Ok(()) }
            }
            Nested::Map { keys, values, rows } => {
                let mut spellings = Vec::with_capacity(rows.len());
                self.push_joined(rows.clone(), level, outer, |line, row| {
                    let key_start = line.out.len();
                    line.push_cell(keys, row, level + 2, inner.and(Some(line.format.separators[level + 1])))?;
                    spellings.push(key_start..line.out.len());
                    // Only an entry's first separator counts, so the value may hold more.
                    line.push_separator(level + 1, inner)?;
                    line.push_cell(values, row, level + 2, inner)
                })?;
                spellings.sort_unstable_by_key(|key| &self.out[key.clone()]);
                spellings.dedup_by_key(|key| &self.out[key.clone()]);
                let is_whole = spellings.len() == rows.len() && !rows.clone().any(|row| keys.is_null(row));
                if is_whole { Ok(()) } else { Err(LOST_KEY) }
            }
            Nested::Struct { members, row, .. } => self.push_joined(0..members.len(), level, outer, |line, member| {
                line.push_cell(&members[member], *row, level + 1, inner)
            }),
            Nested::Union { tag, variant, row } => {
                self.push_other(&Value::UInt((*tag).into()), inner)?;
                self.push_separator(level, outer)?;
                self.push_cell(variant, *row, level + 1, inner)
            }
        }
    }

    fn push_joined(
        &mut self,
        items: Range<usize>,
        level: usize,
        outer: Ends,
        mut push: impl FnMut(&mut Self, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for item in items.clone() {
            if item > items.start {
                self.push_separator(level, outer)?;
            }
            push(self, item)?;
        }
        Ok(())
    }
}
