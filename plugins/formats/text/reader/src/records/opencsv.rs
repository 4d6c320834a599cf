//! A line as Hive's OpenCSVSerde reads it, which is as opencsv 2.3 does, oddities and all.

use super::Fields;
use crate::dialect::Dialect;

/// An empty line has no fields, and a field whose quote stays open is lost.
pub fn split(line: &[u8], dialect: &Dialect, fields: &mut Fields) {
    let (delimiter, quote, escape) = (&dialect.format.delimiter[..], dialect.format.quote, dialect.format.escape);
    let (mut in_quotes, mut in_field, mut at) = (false, false, 0);
    while let Some(&byte) = line.get(at) {
        let (before, after) = (&line[..at], &line[at + 1..]);
        let next = after.first().copied().filter(|_| in_quotes || in_field);
        at += 1;
        if Some(byte) == escape {
            // An escape before anything else just vanishes.
            if let Some(next) = next.filter(|_| next == quote || next == escape) {
                fields.rewritten.push(next);
                at += 1;
            }
        } else if Some(byte) == quote {
            if next == quote {
                fields.rewritten.push(byte);
                at += 1;
            } else {
                let is_inside = !before.ends_with(delimiter) && !after.is_empty() && !after.starts_with(delimiter);
                if is_inside && has_three_java_chars(before) {
                    keep_inner_quote(byte, fields);
                }
                in_quotes = !in_quotes;
            }
            in_field = !in_field;
        } else if byte == delimiter[0] && !in_quotes && after.starts_with(&delimiter[1..]) {
            fields.end(false);
            (in_field, at) = (false, at + delimiter.len() - 1);
        } else {
            fields.rewritten.push(byte);
            in_field = true;
        }
    }
    if !in_quotes && !line.is_empty() {
        fields.end(false);
    }
}

/// A quote in mid-field is text, unless only white space precedes it; then both go.
fn keep_inner_quote(quote: u8, fields: &mut Fields) {
    let start = fields.open_start();
    let so_far = &fields.rewritten[start..];
    // From the end, where a quote that was kept soon stops the search.
    if !so_far.is_empty() && so_far.iter().rev().all(u8::is_ascii_whitespace) {
        fields.rewritten.truncate(start);
    } else {
        fields.rewritten.push(quote);
    }
}

fn has_three_java_chars(text: &[u8]) -> bool {
    text.len() > 8 || String::from_utf8_lossy(text).encode_utf16().count() > 2
}
