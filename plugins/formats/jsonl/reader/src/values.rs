//! From a value's JSON text to a value of its column. Nothing is rounded, cut or made NULL.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use rowferry_lines::{reading, times};
use rowferry_sdk::{Column, DataType, Field, Nested, Time, TimePattern, Value};
use serde_json::value::RawValue;

use crate::object::{Object, Text};

/// Why a value does not fit its type.
pub type ParseError = &'static str;

/// For each field, the JSON text of its value.
pub type Slots<'a> = Vec<Option<&'a str>>;

const REPEATED_KEY: ParseError = "a key is there twice; keep one";
const OTHER_KEY: ParseError = "a key names no member; declare it, or set other_keys = \"ignore\"";
const NOT_AN_OBJECT: ParseError = "it is not an object with valid keys";
const NOT_A_NUMBER: ParseError = "it is not a number";
const TOO_WIDE: ParseError = "it has digits that the type would lose; declare a wider one";
const NOT_A_UNION: ParseError = "write it as {\"tag\": 0, \"value\": …}";

/// Finds fields by a key, in any case.
pub struct Names<'a> {
    fields: &'a [Field],
    /// Filled when a key first comes out of order.
    lower: HashMap<String, usize>,
}

impl<'a> Names<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        Self { fields, lower: HashMap::new() }
    }

    /// Puts each value in its field's slot, and gives the first key that has none.
    pub fn arrange<'v>(&mut self, object: Object<'v>) -> Result<(Slots<'v>, Option<Cow<'v, str>>), ParseError> {
        let (mut slots, mut other, mut next) = (vec![None; self.fields.len()], None, 0);
        for (key, json) in object.0 {
            match self.find(&key, next) {
                Some(position) if slots[position].replace(json).is_some() => return Err(REPEATED_KEY),
                Some(position) => next = position + 1,
                None => other = other.or(Some(key)),
            }
        }
        Ok((slots, other))
    }

    fn find(&mut self, key: &str, likely: usize) -> Option<usize> {
        if self.fields.get(likely).is_some_and(|field| field.name == key) {
            return Some(likely);
        }
        if self.lower.is_empty() {
            self.lower.extend(self.fields.iter().map(|field| field.name.to_lowercase()).zip(0..));
        }
        self.lower.get(key).or_else(|| self.lower.get(&key.to_lowercase())).copied()
    }
}

#[derive(Clone)]
pub struct Parser {
    pub ignores_other_keys: bool,
    /// Whether the types were guessed. Nobody has then agreed to a double's rounding.
    pub is_inferred: bool,
    pub patterns: Vec<TimePattern>,
    pub time_zone: String,
}

impl Parser {
    /// After an error the column is as it was.
    pub fn push(&self, json: &str, column: &mut Column) -> Result<(), ParseError> {
        match column.data_type() {
            _ if json == "null" => take(column, Value::Null),
            DataType::Json => take(column, Value::Json(json)),
            nested if nested.is_nested() => self.push_nested(json, column),
            _ if json.starts_with('"') => {
                let Text(text) = serde_json::from_str(json).map_err(|_| "it has half of a surrogate pair")?;
                self.push_text(&text, column)
            }
            DataType::Binary => Err("it is not a string"),
            _ => self.push_text(json, column),
        }
    }

    fn push_text(&self, text: &str, column: &mut Column) -> Result<(), ParseError> {
        use DataType as T;
        let data_type = column.data_type();
        let value = match data_type {
            T::Text | T::Varchar(_) | T::Char(_) => Value::Text(text),
            T::Binary => {
                let bytes = hex::decode(text).map_err(|_| "it is not pairs of hexadecimal digits")?;
                return take(column, Value::Binary(&bytes));
            }
            T::Boolean => Value::Boolean(match text {
                "true" | "1" => true,
                "false" | "0" => false,
                _ => return Err("it is neither true nor false"),
            }),
            T::Time => Value::Time(Time::parse(text).ok_or("write it as 08:00:00")?),
            T::Date | T::Timestamp | T::Instant => times::parse(text, data_type, &self.patterns, &self.time_zone)?,
            T::Float32 | T::Float64 => self.float(text, data_type)?,
            T::Decimal { .. } => Value::Decimal(reading::decimal(text).ok_or(NOT_A_NUMBER)?),
            _ => Value::parse(text, data_type).map_or_else(|| whole_number(text, data_type), Ok)?,
        };
        take(column, value)
    }

    fn float(&self, text: &str, data_type: &DataType) -> Result<Value<'static>, ParseError> {
        let (value, float) = match *data_type {
            DataType::Float32 => text.parse().map(|float: f32| (Value::Float32(float), float.into())),
            _ => text.parse().map(|float: f64| (Value::Float64(float), float)),
        }
        .map_err(|_| NOT_A_NUMBER)?;
        let is_spelled_out = || !text.bytes().any(|byte| byte.is_ascii_digit());
        let is_lost = float.is_infinite() || float == 0.0 && !significant(text).is_empty();
        if (is_lost || self.is_inferred && exact_double(text).is_none()) && !is_spelled_out() {
            return Err(TOO_WIDE);
        }
        Ok(value)
    }

    /// The parts go into columns of their own first, so that an error in one leaves nothing behind.
    fn push_nested(&self, json: &str, column: &mut Column) -> Result<(), ParseError> {
        let data_type = column.data_type();
        let mut parts = Vec::from_iter(data_type.children().into_iter().cloned().map(Column::empty));
        let object = || serde_json::from_str::<Object<'_>>(json).map_err(|_| NOT_AN_OBJECT);
        let nested = match (data_type, &mut parts[..]) {
            (DataType::List(_), [items]) => {
                let list: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| "it is not an array")?;
                list.iter().try_for_each(|item| self.push(item.get(), items))?;
                Nested::List { items, rows: 0..list.len() }
            }
            (DataType::Map(key_type, _), [keys, values]) => {
                for (key, value) in object()?.0 {
                    let is_json = key_type.is_nested() || **key_type == DataType::Json;
                    if is_json { self.push(&key, keys) } else { self.push_text(&key, keys) }?;
                    self.push(value, values)?;
                }
                if HashSet::<String>::from_iter(keys.iter().map(|key| key.to_string())).len() < keys.len() {
                    return Err(REPEATED_KEY);
                }
                Nested::Map { keys, values, rows: 0..keys.len() }
            }
            (DataType::Struct(fields), members) => {
                let (slots, other) = Names::new(fields).arrange(object()?)?;
                if other.is_some() && !self.ignores_other_keys {
                    return Err(OTHER_KEY);
                }
                slots
                    .iter()
                    .zip(&mut *members)
                    .try_for_each(|(json, member)| self.push(json.unwrap_or("null"), member))?;
                // A column takes members by position.
                Nested::Struct { fields: &[], members, row: 0 }
            }
            (_, variants) => {
                let keys = ["tag", "value"].map(|name| Field::new(name, DataType::Json));
                let (slots, other) = Names::new(&keys).arrange(object()?)?;
                let ([Some(tag), Some(value)], None) = (&slots[..], other) else { return Err(NOT_A_UNION) };
                let tag: u8 = tag.parse().map_err(|_| NOT_A_UNION)?;
                let variant = variants.get_mut(usize::from(tag)).ok_or("its tag is no variant's number")?;
                self.push(value, variant)?;
                Nested::Union { tag, variant, row: 0 }
            }
        };
        take(column, Value::Nested(nested))
    }
}

fn take(column: &mut Column, value: Value<'_>) -> Result<(), ParseError> {
    column.push(value).map_err(|_| TOO_WIDE)
}

/// `12.0` or `1e3`.
fn whole_number(text: &str, data_type: &DataType) -> Result<Value<'static>, ParseError> {
    let number = reading::decimal(text).ok_or(NOT_A_NUMBER)?.with_scale(0).ok_or(TOO_WIDE)?.unscaled;
    let unsigned = if matches!(data_type, DataType::Bit(_)) { Value::Bit } else { Value::UInt };
    number.try_into().map(unsigned).or_else(|_| number.try_into().map(Value::Int)).map_err(|_| TOO_WIDE)
}

/// The double that has just this number's digits, if there is one.
pub fn exact_double(text: &str) -> Option<f64> {
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    if text.len() <= 15 && float.is_normal() {
        return Some(float);
    }
    let digits = significant(text);
    let is_same = |written: String| significant(&written) == digits;
    // Some programs write the fewest digits, and others always 17.
    let is_exact = is_same(format!("{float:e}")) || text.contains('.') && is_same(format!("{float:.16e}"));
    is_exact.then_some(float)
}

fn significant(number: &str) -> String {
    let digits = number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit);
    String::from_iter(digits).trim_matches('0').to_owned()
}
