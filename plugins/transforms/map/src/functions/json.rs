//! Functions of JSON. Parts of a document are cut out as text, so that no number loses a digit.

use std::collections::BTreeMap;

use rowferry_sdk::{DataType as T, Error, Result, Value, write_json_string};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::Parameter::*;
use super::{Function, function};
use crate::cast::write_json;
use crate::expression::{Call, Expr, Outcome};
use crate::values::floats::Float;

const BAD_ESCAPE: &str = "the JSON has an escape that is no character";

pub const ALL: &[Function] = &[
    function(&["get_json_object"], &[Json, Text], |call| {
        let path = Path { is_hives: true, ..Path::of(&call)? };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"$.[]_-: ".contains(&byte);
        if !call.fixed_text(1, "the path")?.bytes().all(is_plain) {
            return Err(Error::new("Hive finds no name that has quotes or other signs; use json_value()"));
        }
        call.strict_with(T::Text, String::new(), move |row, text| match path.follow(row.text(0))? {
            _ if !row.text(0).trim_start().starts_with(['{', '[']) => Ok(Value::Null),
            Some(other) if !other.starts_with(['"', 'n']) => {
                text.clear();
                rewrite(other, 0, text).map(|()| Value::Text(text))
            }
            found => unquoted(found, text),
        })
    }),
    function(&["json_value"], &[Json, Text], |call| {
        let path = Path::of(&call)?;
        call.strict_with(T::Text, String::new(), move |row, text| unquoted(path.follow(row.text(0))?, text))
    }),
    function(&["json_extract"], &[Json, Text], |call| {
        let path = Path::of(&call)?;
        call.strict(T::Json, move |row| Ok(path.follow(row.text(0))?.map_or(Value::Null, Value::Json)))
    }),
    function(&["json_valid"], &[Text], |call| {
        call.strict(T::Boolean, |row| Ok(Value::Boolean(serde_json::from_str::<IgnoredAny>(row.text(0)).is_ok())))
    }),
    function(&["to_json"], &[Any], |call| {
        call.strict_with(T::Json, String::new(), |row, json| {
            json.clear();
            write_json(&row.get(0), json);
            Ok(Value::Json(json))
        })
    }),
    function(&["json_array"], &[Many(&Any)], |call| enclose(call, ['[', ']'], None)),
    function(&["json_object"], &[Many(&Any)], |mut call| {
        if call.arguments.len() % 2 == 1 {
            return Err(Error::new("it takes a key and a value, a key and a value, and so on"));
        }
        let keys = (0..call.arguments.len()).step_by(2).map(|key| call.fixed_text(key, "a key"));
        let keys = keys.collect::<Result<_>>()?;
        call.arguments = call.arguments.into_iter().skip(1).step_by(2).collect();
        enclose(call, ['{', '}'], Some(keys))
    }),
];

fn unquoted<'a>(found: Option<&'a str>, text: &'a mut String) -> Outcome<Value<'a>> {
    match found {
        None | Some("null") => Ok(Value::Null),
        Some(string) if string.starts_with('"') => {
            *text = serde_json::from_str(string).map_err(|_| BAD_ESCAPE)?;
            Ok(Value::Text(text))
        }
        Some(other) => Ok(Value::Text(other)),
    }
}

/// Appends valid JSON as Hive writes it after parsing: with no blanks, and with fractions as doubles.
fn rewrite(json: &str, depth: usize, out: &mut String) -> Outcome<()> {
    const MAX_DEPTH: usize = 100;
    let (mut parts, close): (Vec<(Option<String>, &RawValue)>, _) = match json.as_bytes()[0] {
        _ if depth > MAX_DEPTH => return Err("the JSON nests too deep; use json_value()".into()),
        b'{' => {
            let members: BTreeMap<_, _> = serde_json::from_str(json).map_err(|_| BAD_ESCAPE)?;
            (members.into_iter().map(|(name, value)| (Some(name), value)).collect(), '}')
        }
        b'[' => {
            let items: Vec<_> = serde_json::from_str(json).map_err(|_| BAD_ESCAPE)?;
            (items.into_iter().map(|item| (None, item)).collect(), ']')
        }
        _ => return rewrite_scalar(json, out),
    };
    // Back into the document's order.
    parts.sort_by_key(|(_, value)| value.get().as_ptr());
    out.push_str(&json[..1]);
    for (index, (name, value)) in parts.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        if let Some(name) = name {
            write_string(&name, out);
            out.push(':');
        }
        rewrite(value.get(), depth + 1, out)?;
    }
    out.push(close);
    Ok(())
}

fn rewrite_scalar(json: &str, out: &mut String) -> Outcome<()> {
    if json.starts_with('"') {
        write_string(&serde_json::from_str::<String>(json).map_err(|_| BAD_ESCAPE)?, out);
    } else if json.starts_with(['t', 'f']) || !json.contains(['.', 'e', 'E']) {
        out.push_str(if json == "-0" { "0" } else { json });
    } else {
        let digits = json.split(['e', 'E']).next().unwrap_or(json).replace(['-', '.'], "");
        let digits = digits.trim_matches('0').len();
        // Any double can be written in 17 digits.
        let is_kept = |double: &f64| digits == 0 || digits <= 17 && double.is_normal();
        let float = json.parse().ok().filter(is_kept).and_then(|double| Float::of(&Value::Float64(double)));
        let float = float.filter(|float| !float.is_disputed());
        float.ok_or("Hive would change this number's digits; json_value() keeps them")?.write(out);
    }
    Ok(())
}

/// Hive's escapes have capitals.
fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for sign in text.chars() {
        match ("\"\\\u{8}\u{c}\n\r\t".find(sign), sign) {
            (Some(at), _) => out.extend(["\\", &"\"\\bfnrt"[at..=at]]),
            (None, ..' ') => out.push_str(&format!("\\u{:04X}", u32::from(sign))),
            (None, _) => out.push(sign),
        }
    }
    out.push('"');
}

fn enclose(call: Call<'_>, [open, close]: [char; 2], keys: Option<Vec<String>>) -> Result<Expr> {
    call.seeing_nulls(T::Json, String::new(), move |row, json| {
        json.clear();
        json.push(open);
        for (index, value) in row.values().enumerate() {
            json.push_str(if index == 0 { "" } else { "," });
            if let Some(keys) = &keys {
                write_json_string(&keys[index], json);
                json.push(':');
            }
            write_json(&value, json);
        }
        json.push(close);
        Ok(Value::Json(json))
    })
}

enum Step {
    Member(String),
    Item(usize),
}

struct Path {
    steps: Vec<Step>,
    /// Hive seeks a name in each item of an array.
    is_hives: bool,
}

impl Path {
    fn of(call: &Call<'_>) -> Result<Self> {
        let invalid = || Error::new("write the path as $.name, $.\"any name\" or $[0], with no wildcards");
        Self::parse(&call.fixed_text(1, "the path")?).ok_or_else(invalid)
    }

    fn parse(path: &str) -> Option<Self> {
        let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$')?);
        while !rest.is_empty() {
            let between = |open: &str, close: &str| rest.strip_prefix(open)?.split_once(close);
            let step;
            (step, rest) = if let Some((name, rest)) = between(".\"", "\"").or_else(|| between("['", "']")) {
                (Step::Member(name.into()), rest)
            } else if let Some((index, rest)) = between("[", "]") {
                (Step::Item(index.parse().ok()?), rest)
            } else {
                let rest = rest.strip_prefix('.')?;
                let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                (Step::Member((!name.is_empty() && !name.contains(['*', '"'])).then_some(name)?.into()), rest)
            };
            steps.push(step);
        }
        Some(Self { steps, is_hives: false })
    }

    /// `document` is valid JSON.
    fn follow<'a>(&self, document: &'a str) -> Outcome<Option<&'a str>> {
        let mut part = document.trim();
        for step in &self.steps {
            let found: serde_json::Result<Option<&RawValue>> = match (step, part.as_bytes().first()) {
                (Step::Member(name), Some(b'{')) => {
                    serde_json::from_str(part).map(|mut members: BTreeMap<String, _>| members.remove(name))
                }
                (Step::Item(index), Some(b'[')) => {
                    serde_json::from_str(part).map(|items: Vec<_>| items.get(*index).copied())
                }
                (Step::Member(name), Some(b'[')) if self.is_hives && part.contains(&format!("\"{name}\"")) => {
                    return Err("the path seeks a name in an array; give the item, as in $.items[0].name".into());
                }
                _ => Ok(None),
            };
            let Some(found) = found.map_err(|_| BAD_ESCAPE)? else { return Ok(None) };
            part = found.get();
        }
        Ok(Some(part))
    }
}
