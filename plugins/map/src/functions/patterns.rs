//! LIKE and regular expressions. Matching takes linear time, whatever the pattern.

use regex::Regex;
use rowferry_sdk::{Column, DataType as T, Error, Nested, Result, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::expression::{Call, Expr};

pub const ALL: &[Function] = &[
    function(&["regexp_like"], &[Text, Text], |call| {
        let regex = pattern(&call)?;
        matches(call, regex)
    }),
    function(&["regexp_extract"], &[Text, Text, Optional(&Integer)], extract),
    function(&["regexp_replace"], &[Text, Text, Text], replace),
    function(&["split"], &[Text, Text], |call| {
        let regex = pattern(&call)?;
        call.strict_with(T::List(T::Text.into()), Column::empty(T::Text), move |row, items| {
            *items =
                Column::from_values(T::Text, regex.split(row.text(0)).map(Value::Text)).map_err(|cause| cause.0)?;
            Ok(Value::Nested(Nested::List { items, rows: 0..items.len() }))
        })
    }),
];

/// The arguments are the text, the pattern and perhaps an escape character.
pub fn like(call: Call<'_>, ignores_case: bool) -> Result<Expr> {
    let escape = call.fixed(2, "the ESCAPE character")?.map_or(Ok('\\'), |escape| escape.to_string().parse());
    let escape = escape.map_err(|_| Error::new("ESCAPE takes one character"))?;
    let (pattern, mut regex) = (call.fixed_text(1, "the pattern of LIKE")?, String::new());
    let mut signs = pattern.chars();
    while let Some(sign) = signs.next() {
        match sign {
            _ if sign == escape => regex += &regex::escape(&signs.next().unwrap_or(sign).to_string()),
            '%' => regex += ".*",
            '_' => regex += ".",
            _ => regex += &regex::escape(&sign.to_string()),
        }
    }
    matches(call, compile(&format!("(?s{})^{regex}$", if ignores_case { "i" } else { "" }))?)
}

fn compile(pattern: &str) -> Result<Regex> {
    // The library's message draws the pattern over several lines, and ends with the cause.
    Regex::new(pattern).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("the pattern is not valid: {cause}"))
    })
}

fn pattern(call: &Call<'_>) -> Result<Regex> {
    compile(&call.fixed_text(1, "the pattern")?)
}

fn matches(call: Call<'_>, regex: Regex) -> Result<Expr> {
    call.strict(T::Boolean, move |row| Ok(Value::Boolean(regex.is_match(row.text(0)))))
}

fn group(regex: &Regex, number: &str) -> Result<usize> {
    let group = number.parse().ok().filter(|&group| group < regex.captures_len());
    group.ok_or_else(|| Error::new(format!("the pattern has no group {number}")))
}

/// As in Hive, no match gives empty text, and a group that took no part in the match NULL.
fn extract(call: Call<'_>) -> Result<Expr> {
    let regex = pattern(&call)?;
    let wanted = call.fixed(2, "the group")?.map(|number| group(&regex, &number.to_string())).transpose()?;
    let wanted = wanted.unwrap_or(usize::from(regex.captures_len() > 1));
    call.strict_with(T::Text, regex.capture_locations(), move |row, groups| {
        let text = row.text(0);
        Ok(match regex.captures_read(groups, text) {
            Some(_) => groups.get(wanted).map_or(Value::Null, |(start, end)| Value::Text(&text[start..end])),
            None => Value::Text(""),
        })
    })
}

fn replace(call: Call<'_>) -> Result<Expr> {
    let regex = pattern(&call)?;
    let template = template(&call.fixed_text(2, "the replacement")?, &regex)?;
    call.text(move |row, out| {
        out.push_str(&regex.replace_all(row.text(0), &template));
        Ok(())
    })
}

/// Rewrites Java's `$1` and `\$`. The library would take `$1st` for a group's name, and give nothing for it.
fn template(replacement: &str, regex: &Regex) -> Result<String> {
    let (mut template, mut signs) = (String::new(), replacement.chars());
    let unclear = || Error::new("in the replacement, write a group as $1, a dollar as \\$ and a backslash as \\\\");
    while let Some(sign) = signs.next() {
        match (sign, if matches!(sign, '$' | '\\') { signs.next() } else { None }) {
            ('$', Some(digit @ '0'..='9')) => template += &format!("${{{}}}", group(regex, &digit.to_string())?),
            ('\\', Some('$')) => template += "$$",
            ('\\', Some('\\')) => template.push('\\'),
            ('$' | '\\', _) => return Err(unclear()),
            _ => template.push(sign),
        }
    }
    Ok(template)
}
