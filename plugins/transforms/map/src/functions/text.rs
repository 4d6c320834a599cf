//! Functions of text. Positions and lengths count characters, from 1.

use rowferry_sdk::{DataType as T, Nested, Result, Value};

use super::Parameter::*;
use super::{Function, count, function};
use crate::expression::{Call, Expr, Outcome, Row};

const MAX_MADE_CHARACTERS: usize = 16 << 20;

pub const ALL: &[Function] = &[
    function(&["upper", "ucase"], &[Text], |call| change_case(call, str::make_ascii_uppercase, str::to_uppercase)),
    function(&["lower", "lcase"], &[Text], |call| change_case(call, str::make_ascii_lowercase, str::to_lowercase)),
    function(&["length", "char_length", "character_length"], &[Bytes], |call| {
        call.strict(T::Int32, |row| match row.get(0) {
            Value::Binary(bytes) => Ok(count(bytes.len())),
            _ => Ok(count(row.text(0).chars().count())),
        })
    }),
    function(&["octet_length"], &[Bytes], |call| call.strict(T::Int32, |row| Ok(count(row.bytes(0).len())))),
    function(&["concat"], &[Text, Many(&Text)], |call| {
        call.text(|row, out| {
            out.extend(row.texts());
            Ok(())
        })
    }),
    function(&["concat_ws"], &[Text, Many(&Any)], concat_with_separator),
    function(&["trim"], &[Text, Optional(&Text)], |call| part(call, |row| trim_end(row, trim_start(row, row.text(0))))),
    function(&["ltrim"], &[Text, Optional(&Text)], |call| part(call, |row| trim_start(row, row.text(0)))),
    function(&["rtrim"], &[Text, Optional(&Text)], |call| part(call, |row| trim_end(row, row.text(0)))),
    function(&["substr", "substring"], &[Text, Integer, Optional(&Integer)], |call| part(call, substring)),
    function(&["left"], &[Text, Integer], |call| part(call, |row| first(row.text(0), size(row.int(1))))),
    function(&["right"], &[Text, Integer], |call| part(call, |row| last(row.text(0), size(row.int(1))))),
    function(&["substring_index"], &[Text, Text, Integer], |call| {
        call.strict(T::Text, |row| substring_index(row).map(Value::Text))
    }),
    function(&["split_part"], &[Text, Text, Integer], |call| call.strict(T::Text, split_part)),
    function(&["lpad"], &[Text, Integer, Optional(&Text)], |call| call.text(|row, out| pad(row, true, out))),
    function(&["rpad"], &[Text, Integer, Optional(&Text)], |call| call.text(|row, out| pad(row, false, out))),
    function(&["repeat"], &[Text, Integer], |call| {
        call.text(|row, out| {
            let characters = within_limit(row.text(0).chars().count().saturating_mul(size(row.int(1))))?;
            out.extend(row.text(0).chars().cycle().take(characters));
            Ok(())
        })
    }),
    function(&["replace"], &[Text, Text, Text], |call| {
        call.text(|row, out| {
            match row.text(1) {
                "" if row.text(2).is_empty() => out.push_str(row.text(0)),
                "" => return Err("Hive and MySQL differ on replacing empty text; guard the function with CASE".into()),
                old => join(row.text(0).split(old), row.text(2), out),
            }
            Ok(())
        })
    }),
    function(&["translate"], &[Text, Text, Text], |call| {
        call.text(|row, out| {
            let (old, new) = (row.text(1), row.text(2));
            let translate =
                |sign| old.chars().position(|other| other == sign).map_or(Some(sign), |at| new.chars().nth(at));
            out.extend(row.text(0).chars().filter_map(translate));
            Ok(())
        })
    }),
    function(&["reverse"], &[Text], |call| {
        call.text(|row, out| {
            out.extend(row.text(0).chars().rev());
            Ok(())
        })
    }),
    function(&["instr"], &[Text, Text], |call| call.strict(T::Int32, |row| Ok(find(row.text(0), row.text(1), 1)))),
    function(&["locate"], &[Text, Text, Optional(&Integer)], |call| {
        call.seeing_nulls(T::Int32, (), |row, ()| {
            let (Value::Text(sought), Value::Text(text)) = (row.get(0), row.get(1)) else { return Ok(Value::Null) };
            // As in Hive, nothing is found from a start that is NULL.
            let from = if row.has(2) { row.get(2).as_int().map_or(0, size) } else { 1 };
            if sought.is_empty() && from > 1 {
                return Err("Hive and MySQL differ on where empty text is; guard the function with CASE".into());
            }
            if has_astral(first(text, from.saturating_sub(1))) {
                return Err("Hive would count an emoji before the start twice; use instr() on a substr()".into());
            }
            Ok(find(text, sought, from))
        })
    }),
    function(&["starts_with"], &[Text, Text], |call| {
        call.strict(T::Boolean, |row| Ok(Value::Boolean(row.text(0).starts_with(row.text(1)))))
    }),
    function(&["ends_with"], &[Text, Text], |call| {
        call.strict(T::Boolean, |row| Ok(Value::Boolean(row.text(0).ends_with(row.text(1)))))
    }),
];

/// A negative count is none.
pub fn size(count: i64) -> usize {
    count.max(0).try_into().unwrap_or(usize::MAX)
}

/// Whether it has a character, such as an emoji, that Java counts as two.
pub fn has_astral(text: &str) -> bool {
    !text.is_ascii() && text.bytes().any(|byte| byte >= 0xf0)
}

fn within_limit(characters: usize) -> Outcome<usize> {
    let too_long = || format!("the result would have over {MAX_MADE_CHARACTERS} characters").into();
    if characters > MAX_MADE_CHARACTERS { Err(too_long()) } else { Ok(characters) }
}

fn first(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

fn last(text: &str, count: usize) -> &str {
    text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..])
}

fn join<'a>(parts: impl Iterator<Item = &'a str>, separator: &str, out: &mut String) {
    for (index, part) in parts.enumerate() {
        out.extend([if index == 0 { "" } else { separator }, part]);
    }
}

/// A function that gives a part of an argument.
fn part(call: Call<'_>, cut: impl for<'r> Fn(Row<'r>) -> &'r str + 'static) -> Result<Expr> {
    call.strict(T::Text, move |row| Ok(Value::Text(cut(row))))
}

fn change_case(call: Call<'_>, of_ascii: fn(&mut str), of_any: fn(&str) -> String) -> Result<Expr> {
    call.text(move |row, out| {
        let text = row.text(0);
        // Chinese has no case, and Unicode's tables are slow to say so.
        if text.chars().all(|sign| matches!(sign, '\0'..='\x7f' | '\u{3000}'..='\u{9fff}')) {
            out.push_str(text);
            of_ascii(out);
        } else {
            *out = of_any(text);
        }
        Ok(())
    })
}

fn concat_with_separator(call: Call<'_>) -> Result<Expr> {
    let is_texts = |part: &Expr| matches!(&part.data_type, T::List(item) if item.is_text());
    let has_arrays = call.arguments.iter().any(is_texts);
    let parts = call
        .arguments
        .into_iter()
        .map(|part| if is_texts(&part) { Ok(part) } else { Text.convert(part, call.context) });
    Call::new(parts.collect::<Result<Vec<_>>>()?, call.context).seeing_nulls(T::Text, String::new(), move |row, out| {
        let Value::Text(separator) = row.get(0) else { return Ok(Value::Null) };
        let has_null_item = |part: Value<'_>| match part {
            Value::Nested(Nested::List { items, mut rows }) => rows.any(|item| items.is_null(item)),
            _ => false,
        };
        if has_arrays && row.values().any(has_null_item) {
            return Err("the array holds a NULL, which Hive would write as null; name its items, as in a[0]".into());
        }
        let parts = row.values().skip(1).flat_map(|part| {
            let list = if let Value::Nested(Nested::List { items, rows }) = &part {
                Some((*items, rows.clone()))
            } else {
                None
            };
            // In Hive an empty array is one empty part.
            let empty = list.as_ref().is_some_and(|(_, rows)| rows.is_empty()).then_some("");
            let items = list.into_iter().flat_map(|(items, rows)| rows.filter_map(|item| items.get(item).as_text()));
            part.as_text().or(empty).into_iter().chain(items)
        });
        out.clear();
        join(parts, separator, out);
        Ok(Value::Text(out))
    })
}

fn trimmed(row: Row<'_>) -> impl Fn(char) -> bool {
    let signs = if row.has(1) { row.text(1) } else { " " };
    move |sign| signs.chars().any(|other| other == sign)
}

fn trim_start<'a>(row: Row<'_>, text: &'a str) -> &'a str {
    text.trim_start_matches(trimmed(row))
}

fn trim_end<'a>(row: Row<'_>, text: &'a str) -> &'a str {
    text.trim_end_matches(trimmed(row))
}

/// As in Hive, 0 is the first character too, and a negative start counts from the end.
fn substring(row: Row<'_>) -> &str {
    let text = row.text(0);
    let start = match row.int(1) {
        start @ 0.. => text.char_indices().nth(size(start - 1)),
        from_end => text.char_indices().nth_back(size(-(from_end + 1))),
    };
    let rest = start.map_or("", |(start, _)| &text[start..]);
    if row.has(2) { first(rest, size(row.int(2))) } else { rest }
}

fn substring_index(row: Row<'_>) -> Outcome<&str> {
    Ok(match (row.text(0), row.text(1), row.int(2)) {
        (_, "", _) | (.., 0) => "",
        // As in Hive, separators may overlap.
        (text, mark, nth @ 1..) => {
            let step = mark.chars().next().map_or(1, char::len_utf8);
            let after = |at: &usize| text[at + step..].find(mark).map(|further| at + step + further);
            std::iter::successors(text.find(mark), after).nth(size(nth - 1)).map_or(text, |at| &text[..at])
        }
        (text, mark, _) if mark.encode_utf16().count() > 1 && text.contains(mark) => {
            return Err("from the end, Hive would keep a part of so long a separator; use split_part()".into());
        }
        (text, mark, nth) => {
            text.rmatch_indices(mark).nth(size(-(nth + 1))).map_or(text, |(at, _)| &text[at + mark.len()..])
        }
    })
}

fn split_part(row: Row<'_>) -> Outcome<Value<'_>> {
    let part = match (row.text(0), row.text(1), row.int(2)) {
        (.., 0) => return Err("split_part() counts from 1, or from -1 at the end".into()),
        (text, "", nth) => matches!(nth, -1 | 1).then_some(text),
        (text, mark, nth @ 1..) => text.split(mark).nth(size(nth - 1)),
        (text, mark, nth) => text.rsplit(mark).nth(size(-(nth + 1))),
    };
    Ok(Value::Text(part.unwrap_or_default()))
}

/// As in Hive and MySQL, longer text is cut.
fn pad(row: Row<'_>, is_in_front: bool, out: &mut String) -> Outcome<()> {
    let length = within_limit(size(row.int(1)))?;
    let (kept, filler) = (first(row.text(0), length), if row.has(2) { row.text(2) } else { " " });
    if filler.is_empty() {
        return Err("the filler is empty; to cut the text, use left()".into());
    } else if has_astral(kept) || has_astral(filler) && kept.chars().count() < length {
        return Err("Hive would count an emoji as several characters; use left(), right() and repeat()".into());
    }
    out.extend(filler.chars().cycle().take(length - kept.chars().count()));
    out.insert_str(if is_in_front { out.len() } else { 0 }, kept);
    Ok(())
}

/// 0 if it is not there.
fn find(text: &str, sought: &str, from: usize) -> Value<'static> {
    let start =
        from.checked_sub(1).and_then(|skipped| text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(skipped));
    let at = start.and_then(|start| Some(start + text[start..].find(sought)?));
    count(at.map_or(0, |at| text[..at].chars().count() + 1))
}
