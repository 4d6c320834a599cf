//! What JSON, and MySQL's binary form of it, would lose.

mod number;

use std::borrow::Cow;
use std::collections::BTreeSet;

use rowferry_casts::Fit;
use rowferry_sdk::{Nested, Value};
use serde::de::IgnoredAny;

use crate::fit_error::FitError;

const MAX_DEPTH: usize = 100;

/// Refuses what JSON has no form for, and [`Value::write_json`] would pass off as a string.
pub fn check_value(value: &Value<'_>) -> Result<(), FitError> {
    match value {
        Value::Float32(float) if !float.is_finite() => Err(FitError::NotFinite),
        Value::Float64(float) if !float.is_finite() => Err(FitError::NotFinite),
        Value::Nested(Nested::List { items, rows }) => rows.clone().try_for_each(|row| check_value(&items.get(row))),
        Value::Nested(Nested::Map { keys, values, rows }) => rows
            .clone()
            .try_for_each(|row| if keys.is_null(row) { Err(FitError::NullKey) } else { check_value(&values.get(row)) }),
        Value::Nested(Nested::Struct { members, row, .. }) => {
            members.iter().try_for_each(|member| check_value(&member.get(*row)))
        }
        Value::Nested(Nested::Union { variant, row, .. }) => check_value(&variant.get(*row)),
        _ => Ok(()),
    }
}

/// Judges a document for MySQL's JSON type. Gives the text to send instead, if a number in it has
/// to be spelled otherwise.
pub fn fit_document(json: &str) -> Result<Fit<Option<String>>, FitError> {
    if json.trim_ascii().is_empty() {
        return Err(FitError::EmptyText);
    }
    serde_json::from_str::<IgnoredAny>(json).map_err(|_| FitError::NotJson)?;

    // A parser hides how numbers were written, so walk the tokens, now known to be well formed.
    let mut keys_by_depth = Vec::new();
    let mut is_rounded = false;
    let (mut respelled, mut copied) = (String::new(), 0);
    let mut rest = json;
    while let Some(start) = rest.find(|c| matches!(c, '[' | ']' | '{' | '}' | '"' | '-' | '0'..='9')) {
        let token;
        (token, rest) = split_token(&rest[start..]);
        match token.as_bytes() {
            b"[" | b"{" if keys_by_depth.len() == MAX_DEPTH => return Err(FitError::JsonTooDeep),
            b"[" | b"{" => keys_by_depth.push(BTreeSet::new()),
            b"]" | b"}" => drop(keys_by_depth.pop()),
            [b'"', ..] => {
                let string = unescape(token)?;
                let is_key = rest.trim_ascii_start().starts_with(':');
                if is_key && keys_by_depth.last_mut().is_some_and(|keys| !keys.insert(string)) {
                    return Err(FitError::RepeatedKey);
                }
            }
            _ => {
                let number = number::fit(token)?;
                is_rounded |= number.is_rounded;
                if let Some(spelling) = number.value {
                    let end = json.len() - rest.len();
                    respelled.extend([&json[copied..end - token.len()], &spelling]);
                    copied = end;
                }
            }
        }
    }
    Ok(Fit { value: (copied > 0).then(|| respelled + &json[copied..]), is_rounded })
}

/// Splits off the bracket, string or number that valid JSON goes on with.
fn split_token(json: &str) -> (&str, &str) {
    let bytes = json.as_bytes();
    let length = if json.starts_with('"') {
        let mut at = 1;
        while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'"') {
            at += if byte == b'\\' { 2 } else { 1 };
        }
        at + 1
    } else {
        bytes.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')).count().max(1)
    };
    json.split_at(length)
}

/// Fails on half a surrogate pair, which passes a check of the grammar but not MySQL.
fn unescape(quoted: &str) -> Result<Cow<'_, str>, FitError> {
    if quoted.contains('\\') {
        serde_json::from_str(quoted).map(Cow::Owned).map_err(|_| FitError::NotJson)
    } else {
        Ok(Cow::Borrowed(quoted.trim_matches('"')))
    }
}
