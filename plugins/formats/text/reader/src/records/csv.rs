//! A CSV row that has quotes, by RFC 4180.
//!
//! The csv-core crate will not do: it takes any input for valid, so that a stray quote swallows rows
//! in silence, and it does not tell `""` from an empty field.

use memchr::memchr2;
use rowferry_lines::input::{Lines, MAX_ROW_BYTES};
use rowferry_sdk::{Error, Result};

use super::{Fields, Pieces};
use crate::dialect::Dialect;

const TEXT_AFTER_QUOTE: &str = "text follows a closing quote; double the quotes within a field, or set escape, or \
     stray_quotes = \"keep\", or quote = \"\" for none";
const OPEN_AT_LINE_END: &str = "a quote is still open at the end of the line; close it, or set multiline = true";

/// Reads further lines while a quote is open. Returns why the row is bad, if it is.
pub fn split(
    lines: &mut Lines,
    dialect: &Dialect,
    columns: Option<usize>,
    fields: &mut Fields,
) -> Result<Option<&'static str>> {
    // How many fields each of the row's lines has with quotes as text, while they all have the same.
    let mut width = None;
    let width_of = |lines: &Lines| Pieces::new(lines.line(), &dialect.format.delimiter, None).count();
    let (first_line, mut at) = (lines.count(), 0);
    // Past its first line a broken row has no certain end, and rejecting it might take good rows along.
    let runaway = |lines: &Lines, how: &str| {
        let place = lines.place(first_line);
        Error::new(format!("{place}: a quote opens here {how}; mend the line, or set quote = \"\" for no quoting"))
    };
    loop {
        if dialect.trim == Some(true) {
            let is_blank = |byte: &&u8| b" \t".contains(byte) && **byte != dialect.format.delimiter[0];
            at += lines.line()[at..].iter().take_while(is_blank).count();
        }
        let (start, start_line) = (at, lines.count());
        let quote = dialect.format.quote.filter(|quote| lines.line().get(at) == Some(quote));
        if let Some(quote) = quote {
            at += 1;
            at = loop {
                let escape = dialect.format.escape.unwrap_or(quote);
                if let Some(end) = unquote(lines.line(), at, quote, escape, &mut fields.rewritten) {
                    break end;
                }
                if !dialect.multiline {
                    return Ok(Some(OPEN_AT_LINE_END));
                }
                fields.rewritten.extend_from_slice(lines.line_break());
                if lines.count() == first_line && dialect.suspects_stray_quotes() {
                    width = Some(width_of(lines));
                }
                if !lines.advance_in_value()? {
                    return Err(runaway(lines, "and is never closed"));
                }
                width = width.filter(|&width| width == width_of(lines));
                if fields.rewritten.len() + lines.line().len() > MAX_ROW_BYTES {
                    return Err(runaway(lines, &format!("and its row passes {} MiB", MAX_ROW_BYTES >> 20)));
                }
                at = 0;
            };
        }
        let rest = &lines.line()[at..];
        let bare = Pieces::new(rest, &dialect.format.delimiter, None).next().unwrap_or_default();
        let has_stray_quotes = quote.is_some() && !bare.trim_ascii().is_empty();
        if quote.is_none() {
            fields.rewritten.extend_from_slice(bare);
        } else if has_stray_quotes && dialect.keeps_stray_quotes && lines.count() == start_line {
            fields.rewritten.truncate(fields.open_start());
            fields.rewritten.extend_from_slice(&lines.line()[start..at + bare.len()]);
        } else if has_stray_quotes {
            if lines.count() == first_line {
                return Ok(Some(TEXT_AFTER_QUOTE));
            }
            return Err(runaway(lines, &format!("and closes in mid-field on {}", lines.place(lines.count()))));
        }
        fields.end(quote.is_some() && !has_stray_quotes);
        if bare.len() == rest.len() {
            let is_whole = |width| match dialect.fields {
                Some(_) => width >= fields.spans.len(),
                None => width == fields.spans.len() || columns == Some(width),
            };
            return if width.is_some_and(is_whole) { Err(may_be_rows(lines, first_line)) } else { Ok(None) };
        }
        at += bare.len() + dialect.format.delimiter.len();
    }
}

#[cold]
fn may_be_rows(lines: &Lines, first_line: u64) -> Error {
    Error::new(format!(
        "{}: a quote opens here and closes on {}, but each of those lines could be a whole row; set quote = \"\" if \
         the file has no quoting, as from mysql -B or Hive, or multiline = true if they are one row (in a DataX \
         job's csvReaderConfig, \"useTextQualifier\": false or \"textQualifier\": \"\\\"\")",
        lines.place(first_line),
        lines.place(lines.count())
    ))
}

/// Copies up to the closing quote, and gives the position after it. None if the line ends first.
fn unquote(line: &[u8], mut at: usize, quote: u8, escape: u8, out: &mut Vec<u8>) -> Option<usize> {
    while let Some(length) = memchr2(quote, escape, &line[at..]) {
        out.extend_from_slice(&line[at..at + length]);
        let mark = line[at + length];
        at += length + 1;
        match line.get(at) {
            Some(&next) if next == quote || next == mark => {
                out.push(next);
                at += 1;
            }
            _ if mark == quote => return Some(at),
            _ => out.push(mark),
        }
    }
    out.extend_from_slice(&line[at..]);
    None
}
