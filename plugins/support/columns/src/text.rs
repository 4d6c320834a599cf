//! Values as text and as JSON.

use std::fmt;

use crate::{Batch, DataType, Date, Decimal, Field, Nested, Time, Timestamp, Value};

/// How many characters of a value a message shows.
const SHOWN_CHARS: usize = 200;

impl<'a> Value<'a> {
    /// Reads the text form of a value of this type, which is neither binary nor nested. Whether the
    /// value is in the type's range is for [`Column::push`](crate::Column::push) to say.
    pub fn parse(text: &'a str, data_type: &DataType) -> Option<Self> {
        use DataType as T;
        Some(match data_type {
            T::Text | T::Varchar(_) | T::Char(_) => Self::Text(text),
            T::Json => Self::Json(text),
            T::Boolean => Self::Boolean(text.parse().ok()?),
            T::Int8 | T::Int16 | T::Int32 | T::Int64 => Self::Int(text.parse().ok()?),
            T::UInt8 | T::UInt16 | T::UInt32 | T::UInt64 => Self::UInt(text.parse().ok()?),
            T::Bit(_) => Self::Bit(text.parse().ok()?),
            T::Float32 => Self::Float32(text.parse().ok()?),
            T::Float64 => Self::Float64(text.parse().ok()?),
            T::Decimal { .. } => Self::Decimal(Decimal::parse(text)?),
            T::Date => Self::Date(Date::parse(text)?),
            T::Time => Self::Time(Time::parse(text)?),
            T::Timestamp => Self::Timestamp(Timestamp::parse(text)?),
            T::Instant => Self::Instant(Timestamp::parse(text.strip_suffix('Z')?)?),
            T::Binary | T::List(_) | T::Map(..) | T::Struct(_) | T::Union(_) => return None,
        })
    }

    /// Appends its text form. Floats take the fewest digits that read back the same, binary is
    /// hex, an instant ends in `Z`, a nested value is JSON, and null is `NULL`.
    pub fn write_text(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("NULL"),
            Self::Boolean(bit) => out.push_str(if *bit { "true" } else { "false" }),
            Self::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
            Self::UInt(number) | Self::Bit(number) => out.push_str(itoa::Buffer::new().format(*number)),
            Self::Float32(number) => out.push_str(spell_infinity(zmij::Buffer::new().format(*number))),
            Self::Float64(number) => out.push_str(spell_infinity(zmij::Buffer::new().format(*number))),
            Self::Decimal(number) => number.write_text(out),
            Self::Text(text) | Self::Json(text) => out.push_str(text),
            Self::Binary(bytes) => out.push_str(&hex::encode(bytes)),
            Self::Date(date) => date.write_text(out),
            Self::Time(time) => time.write_text(out),
            Self::Timestamp(time) => time.write_text(out),
            Self::Instant(time) => {
                time.write_text(out);
                out.push('Z');
            }
            Self::Nested(nested) => nested.write_json(out),
        }
    }

    /// Appends it as JSON on one line. What JSON has no exact form for (decimals, times, binary,
    /// NaN) is a string of the text form. A union is `{"tag":0,"value":…}`.
    pub fn write_json(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Boolean(_) | Self::Int(_) | Self::UInt(_) | Self::Bit(_) | Self::Nested(_) => self.write_text(out),
            Self::Float32(number) if number.is_finite() => self.write_text(out),
            Self::Float64(number) if number.is_finite() => self.write_text(out),
            // In valid JSON a raw line break can only be white space.
            Self::Json(json) => out.extend(json.split(['\n', '\r'])),
            Self::Text(text) => write_json_string(text, out),
            _ => {
                out.push('"');
                self.write_text(out);
                out.push('"');
            }
        }
    }

    /// Its text form, cut short for a message.
    pub fn abridged(&self) -> String {
        let text = self.to_string();
        match text.char_indices().nth(SHOWN_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write_text(&mut text);
        f.write_str(&text)
    }
}

impl Nested<'_> {
    fn write_json(&self, out: &mut String) {
        match self {
            Self::List { items, rows } => {
                write_joined(['[', ']'], rows.clone(), out, |row, out| items.get(row).write_json(out));
            }
            Self::Map { keys, values, rows } => write_joined(['{', '}'], rows.clone(), out, |row, out| {
                write_member(&keys.get(row).to_string(), &values.get(row), out);
            }),
            Self::Struct { fields, members, row } => {
                write_joined(['{', '}'], fields.iter().zip(*members), out, |(field, member), out| {
                    write_member(&field.name, &member.get(*row), out);
                });
            }
            Self::Union { tag, variant, row } => {
                let members = [("tag", Value::UInt((*tag).into())), ("value", variant.get(*row))];
                write_joined(['{', '}'], members, out, |(name, value), out| write_member(name, &value, out));
            }
        }
    }
}

impl Batch {
    /// Its first `rows` as JSON Lines: each an object, with the columns in order.
    pub fn json_lines(&self, schema: &[Field], rows: usize) -> String {
        let key = |field: &Field| serde_json::to_string(&field.name).unwrap_or_default() + ":";
        let (keys, mut lines) = (Vec::from_iter(schema.iter().map(key)), String::new());
        for row in 0..rows {
            write_joined(['{', '}'], keys.iter().zip(self.row(row)), &mut lines, |(key, value), out| {
                out.push_str(key);
                value.write_json(out);
            });
            lines.push('\n');
        }
        lines
    }
}

/// Java, and so Hive, spells infinity out.
fn spell_infinity(float: &str) -> &str {
    match float {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        _ => float,
    }
}

/// Appends text as a quoted JSON string.
pub fn write_json_string(text: &str, out: &mut String) {
    // A fold, since a search that can stop early is not vectorised.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        out.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

fn write_member(name: &str, value: &Value<'_>, out: &mut String) {
    write_json_string(name, out);
    out.push(':');
    value.write_json(out);
}

fn write_joined<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}
