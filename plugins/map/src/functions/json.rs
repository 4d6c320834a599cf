//! Functions of JSON. Parts of a document are cut out as text, so numbers keep every digit.

use std::collections::BTreeMap;

use rowferry_sdk::{DataType as T, Error, Result, Value, write_json_string};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::Parameter::*;
use super::{Function, function};
use crate::cast::write_json;
use crate::expression::{Call, Expr, Outcome};

const BAD_ESCAPE: &str = "the JSON has an escape that is no character";

pub const ALL: &[Function] = &[
    function(&["get_json_object", "json_value"], &[Json, Text], |call| {
        let path = Path::of(&call)?;
        call.strict_with(T::Text, String::new(), move |row, text| match path.follow(row.text(0))? {
            None | Some("null") => Ok(Value::Null),
            Some(string) if string.starts_with('"') => {
                *text = serde_json::from_str(string).map_err(|_| BAD_ESCAPE)?;
                Ok(Value::Text(text))
            }
            Some(other) => Ok(Value::Text(other)),
        })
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

struct Path(Vec<Step>);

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
        Some(Self(steps))
    }

    /// `document` is valid JSON.
    fn follow<'a>(&self, document: &'a str) -> Outcome<Option<&'a str>> {
        let mut part = document.trim();
        for step in &self.0 {
            let found: serde_json::Result<Option<&RawValue>> = match (step, part.as_bytes().first()) {
                (Step::Member(name), Some(b'{')) => {
                    serde_json::from_str(part).map(|mut members: BTreeMap<String, _>| members.remove(name))
                }
                (Step::Item(index), Some(b'[')) => {
                    serde_json::from_str(part).map(|items: Vec<_>| items.get(*index).copied())
                }
                _ => Ok(None),
            };
            let Some(found) = found.map_err(|_| BAD_ESCAPE)? else { return Ok(None) };
            part = found.get();
        }
        Ok(Some(part))
    }
}
