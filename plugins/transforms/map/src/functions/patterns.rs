//! LIKE and regular expressions. Matching takes linear time, whatever the pattern.

use rowferry_sdk::{Column, DataType as T, Error, Nested, Result, Value};

use super::Parameter::*;
use super::java_regex::{Pattern, compile};
use super::text::has_astral;
use super::{Function, function};
use crate::expression::{Call, Expr};

const SPLITS_EMOJI: &str = "the pattern matches empty text, where Hive would cut an emoji in two; use + in place of *";

pub const ALL: &[Function] = &[
    function(&["regexp_like"], &[Text, Text], |call| {
        if call.fixed_text(1, "the pattern")?.is_empty() {
            return Err(Error::new("the pattern is empty, which Hive takes to match nothing; to match all, write ^"));
        }
        let pattern = pattern(&call)?;
        call.strict(T::Boolean, move |row| pattern.is_match(row.text(0)).map(Value::Boolean))
    }),
    function(&["regexp_extract"], &[Text, Text, Optional(&Integer)], extract),
    function(&["regexp_replace"], &[Text, Text, Text], replace),
    function(&["split"], &[Text, Text], split),
];

/// The arguments are the text, the pattern and perhaps an escape character.
pub fn like(call: Call<'_>, ignores_case: bool) -> Result<Expr> {
    let named = call.fixed(2, "the ESCAPE character")?.map(|escape| escape.to_string().parse()).transpose();
    let named: Option<char> = named.map_err(|_| Error::new("ESCAPE takes one character"))?;
    let (pattern, mut regex) = (call.fixed_text(1, "the pattern of LIKE")?, String::new());
    let mut signs = pattern.chars();
    while let Some(sign) = signs.next() {
        match sign {
            _ if sign == named.unwrap_or('\\') => {
                let escaped = signs.next().unwrap_or(sign);
                if named.is_none() && !matches!(escaped, '%' | '_') {
                    return Err(Error::new(
                        "Hive and MySQL differ on a backslash before anything but % and _; name an ESCAPE character",
                    ));
                }
                regex += &regex::escape(&escaped.to_string());
            }
            '%' => regex += ".*",
            '_' => regex += ".",
            _ => regex += &regex::escape(&sign.to_string()),
        }
    }
    let regex = compile(&format!("(?s{})^{regex}$", if ignores_case { "i" } else { "" }))?;
    call.strict(T::Boolean, move |row| Ok(Value::Boolean(regex.is_match(row.text(0)))))
}

fn pattern(call: &Call<'_>) -> Result<Pattern> {
    Pattern::new(&call.fixed_text(1, "the pattern")?)
}

fn group(pattern: &Pattern, number: i64) -> Result<usize> {
    let group = usize::try_from(number).ok().filter(|&group| group < pattern.groups());
    group.ok_or_else(|| Error::new(format!("the pattern has no group {number}")))
}

/// As in Hive, no match gives empty text, and a group that took no part in the match NULL.
fn extract(call: Call<'_>) -> Result<Expr> {
    let pattern = pattern(&call)?;
    let wanted = match call.fixed(2, "the group")? {
        Some(Value::Int(number)) => group(&pattern, number)?,
        _ => usize::from(pattern.groups() > 1),
    };
    call.strict(T::Text, move |row| {
        let (text, mut part) = (row.text(0), Some(0..0));
        pattern.search(text, wanted > 0, |found| {
            part = found.group(wanted);
            false
        })?;
        Ok(part.map_or(Value::Null, |part| Value::Text(&text[part])))
    })
}

enum Piece {
    Text(String),
    Group(usize),
}

fn replace(call: Call<'_>) -> Result<Expr> {
    let pattern = pattern(&call)?;
    let pieces = pieces(&call.fixed_text(2, "the replacement")?, &pattern)?;
    let with_groups = pieces.iter().any(|piece| matches!(piece, Piece::Group(1..)));
    let splits_emoji =
        pattern.matches_within_characters() && pieces.iter().any(|piece| matches!(piece, Piece::Text(_)));
    call.text(move |row, out| {
        let (text, mut done) = (row.text(0), 0);
        if splits_emoji && has_astral(text) {
            return Err(SPLITS_EMOJI.into());
        }
        pattern.search(text, with_groups, |found| {
            out.push_str(&text[done..found.whole.start]);
            out.extend(pieces.iter().map(|piece| match piece {
                Piece::Text(fixed) => fixed,
                Piece::Group(number) => &text[found.group(*number).unwrap_or_default()],
            }));
            done = found.whole.end;
            true
        })?;
        out.push_str(&text[done..]);
        Ok(())
    })
}

/// Reads Java's `$1` and `\$`. A group's number has as many digits as name one.
fn pieces(replacement: &str, pattern: &Pattern) -> Result<Vec<Piece>> {
    let (mut pieces, mut signs) = (Vec::new(), replacement.chars().peekable());
    let unclear = || Error::new("in the replacement, write a group as $1, a dollar as \\$ and a backslash as \\\\");
    while let Some(mut sign) = signs.next() {
        if sign == '$' {
            let mut number =
                group(pattern, signs.next().and_then(|sign| sign.to_digit(10)).ok_or_else(unclear)?.into())?;
            while let Some(digit) = signs.peek().and_then(|sign| sign.to_digit(10))
                && let Ok(longer) = group(pattern, number as i64 * 10 + i64::from(digit))
            {
                number = longer;
                signs.next();
            }
            pieces.push(Piece::Group(number));
            continue;
        } else if sign == '\\' {
            sign = signs.next().filter(|escaped| matches!(escaped, '$' | '\\')).ok_or_else(unclear)?;
        }
        match pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(sign),
            _ => pieces.push(Piece::Text(sign.into())),
        }
    }
    Ok(pieces)
}

fn split(call: Call<'_>) -> Result<Expr> {
    let pattern = pattern(&call)?;
    let splits_emoji = pattern.matches_within_characters();
    call.strict_with(T::List(T::Text.into()), Column::empty(T::Text), move |row, items| {
        let (text, mut parts, mut done) = (row.text(0), Vec::new(), 0);
        if splits_emoji && has_astral(text) {
            return Err(SPLITS_EMOJI.into());
        }
        pattern.search(text, false, |found| {
            // In Java an empty match at the start makes no empty part.
            parts.extend((found.whole.end > 0).then(|| Value::Text(&text[done..found.whole.start])));
            done = found.whole.end;
            true
        })?;
        parts.push(Value::Text(&text[done..]));
        *items = Column::from_values(T::Text, parts).map_err(|cause| cause.0)?;
        Ok(Value::Nested(Nested::List { items, rows: 0..items.len() }))
    })
}
