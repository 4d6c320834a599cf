//! Fields by RFC 4180, and as Hive's OpenCSVSerde reads them.
//!
//! The csv crate will not do: it cannot quote empty text and leave NULL bare.

use rowferry_lines::input::BYTE_ORDER_MARK;
use rowferry_lines::{LineFormat, Syntax, setting_error};
use rowferry_sdk::{DataType, Field, Result, Value};

use crate::Fault;
use crate::value_text::{ValueFormatter, has_line_break, runs_into};

const NO_NULL: Fault = "OpenCSVSerde has no NULL; set null to the text that shall stand for it, such as \"\"";
const ONE_LINE: Fault = "it has a line break, which OpenCSVSerde takes for a row's end; replace it, or use ORC";
const LIKE_NULL: Fault = "it is spelled like NULL; set null to another text, such as '\\N'";
const NO_QUOTE: Fault = "it has the delimiter, a line break or a byte-order mark, and there is no quote; \
                         set quote, or another delimiter";
const BLANK_LINE: Fault = "the row would be a blank line, which readers skip; set null to a text such as '\\N', \
                           and keep the quote";

/// NULL is never quoted or escaped, so its text must stand as a field by itself.
pub fn check_null(format: &LineFormat) -> Result<()> {
    let null = format.null.as_deref().unwrap_or_default();
    let hides_delimiter = format.escape.is_some_and(|escape| null.ends_with(&[escape]));
    let has_quote = format.quote.is_some_and(|quote| null.contains(&quote));
    if has_line_break(null) || runs_into(null, &format.delimiter) || hides_delimiter || has_quote {
        return Err(setting_error("null", "the text of NULL cannot hold the delimiter, a line break or the quote"));
    }
    Ok(())
}

#[inline]
pub fn push_field(
    value: &Value<'_>,
    format: &LineFormat,
    formatter: &mut ValueFormatter,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    if let Value::Null = value {
        out.extend_from_slice(format.null.as_deref().ok_or(NO_NULL)?);
        return Ok(());
    }
    let bytes = formatter.format(value);
    let (is_open_csv, has_break) = (format.syntax == Syntax::OpenCsv, has_line_break(bytes));
    let is_like_null = !is_open_csv && format.null.as_deref() == Some(bytes);
    // Bare at the start of a line, the mark would be taken for the start of another file.
    let is_cut = has_break || runs_into(bytes, &format.delimiter) || bytes.starts_with(BYTE_ORDER_MARK);
    match format.quote {
        // Quotes tell only text from NULL.
        _ if is_like_null && !matches!(value, Value::Text(_) | Value::Binary(_)) => return Err(LIKE_NULL),
        _ if is_open_csv && has_break => return Err(ONE_LINE),
        None if is_like_null => return Err(LIKE_NULL),
        None if is_cut => return Err(NO_QUOTE),
        Some(quote) => {
            let escape = format.escape.unwrap_or(quote);
            let has_mark = memchr::memchr2(quote, escape, bytes).is_some();
            if is_open_csv || is_like_null || is_cut || has_mark || bytes.trim_ascii().len() < bytes.len() {
                push_quoted(bytes, quote, escape, out);
                return Ok(());
            }
        }
        None => {}
    }
    out.extend_from_slice(bytes);
    Ok(())
}

fn push_quoted(bytes: &[u8], quote: u8, escape: u8, out: &mut Vec<u8>) {
    out.push(quote);
    let mut copied = 0;
    for mark in memchr::memchr2_iter(quote, escape, bytes) {
        out.extend_from_slice(&bytes[copied..mark]);
        out.push(escape);
        copied = mark;
    }
    out.extend_from_slice(&bytes[copied..]);
    out.push(quote);
}

/// Readers skip a row with nothing in it. So one field gets quotes, if there is one whose value they
/// leave the same: empty text, or a NULL that is not text.
#[cold]
pub fn mark_empty_row<'a>(
    columns: &[Field],
    value: impl Fn(usize) -> Value<'a>,
    format: &LineFormat,
    out: &mut Vec<u8>,
    start: usize,
) -> Result<(), Fault> {
    let may_be_quoted = |&column: &usize| {
        let data_type = &columns[column].data_type;
        !matches!(value(column), Value::Null) || !data_type.is_text() && *data_type != DataType::Binary
    };
    match format.quote.zip((0..columns.len()).find(may_be_quoted)) {
        Some((quote, column)) => {
            let place = start + column * format.delimiter.len();
            out.splice(place..place, [quote; 2]);
            Ok(())
        }
        None if columns.len() == 1 => Err(BLANK_LINE),
        None => Ok(()),
    }
}
