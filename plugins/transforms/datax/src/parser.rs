//! Reads a value as one of DataX's types. Its readers take each value's text, and parse that.

use rowferry_casts::{Casts, Fault, HIVE_NULL, Kind, LONG, ReadFrom, is_double, parse_long};
use rowferry_sdk::{DataType, Error, Result, TimePattern, Value};

/// How a column is read.
pub enum Method {
    Keep,
    /// Text, of which some may mean NULL.
    KeepButNull,
    /// To DataX, BIT(1) is a boolean.
    BitAsBoolean,
    /// A date that was read from a file has a time of day.
    AtMidnight,
    Parse(Parser),
}

pub struct Parser {
    pub kind: Kind,
    format: Option<TimePattern>,
    pub read_from: ReadFrom,
}

impl Parser {
    pub fn new(type_name: &str, format: Option<&str>, casts: &Casts) -> Result<Self> {
        let name = type_name.trim().to_ascii_lowercase();
        let is_decimal = name == "decimal" || matches!(name.parse(), Ok(DataType::Decimal { .. }));
        let kind = match name.as_str() {
            "string" => Kind::String,
            "long" => Kind::Long,
            "double" => Kind::Double,
            _ if is_decimal => Kind::Double,
            "boolean" | "bool" => Kind::Boolean,
            "date" => Kind::Date,
            "bytes" => Kind::Bytes,
            _ => {
                return Err(Error::new(format!(
                    "{type_name:?} is not a type of DataX's; use string, long, double, decimal, boolean, date or bytes"
                )));
            }
        };
        let format = format.filter(|format| kind == Kind::Date && !format.trim().is_empty());
        let format = format.map(|format| casts.dates.pattern(format)).transpose()?;
        // A `decimal` keeps the zeros that end it.
        Ok(Self { kind, format, read_from: if is_decimal { ReadFrom::Mysql } else { ReadFrom::Files } })
    }

    /// Skips the text where the value would come back the same.
    pub fn method(self, stored: &DataType, null: Option<&str>, casts: &Casts) -> Method {
        use DataType as T;
        let is_integer = stored.integer_range().is_some();
        let keeps_dates = self.format.is_none() && casts.dates.has_usual_formats();
        match (self.kind, stored) {
            (Kind::String, _) if stored.is_text() => Method::KeepButNull,
            (Kind::Bytes, T::Binary) => Method::Keep,
            _ if null.is_some_and(may_spell_a_typed_value) => Method::Parse(self),
            (Kind::Long | Kind::Double, _) if is_integer => Method::Keep,
            (Kind::Double, T::Float32 | T::Float64 | T::Decimal { .. }) | (Kind::Boolean, T::Boolean) => Method::Keep,
            (Kind::Date, T::Timestamp | T::Instant) if keeps_dates => Method::Keep,
            (Kind::Date, T::Date) if keeps_dates => Method::AtMidnight,
            _ => Method::Parse(self),
        }
    }

    pub fn data_type(&self) -> DataType {
        match self.kind {
            Kind::String | Kind::Double => DataType::Text,
            Kind::Long => LONG,
            Kind::Boolean => DataType::Boolean,
            Kind::Date => DataType::Timestamp,
            Kind::Bytes => DataType::Binary,
        }
    }

    pub fn parse<'a>(
        &self,
        value: Value<'a>,
        null: Option<&str>,
        casts: &Casts,
        scratch: &'a mut String,
    ) -> Result<Value<'a>, Fault> {
        let text = match value {
            Value::Null => return Ok(value),
            Value::Text(text) => text,
            // A file's dates are not spelled by the job's formats.
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                value.write_text(scratch);
                scratch
            }
            Value::Instant(_) => {
                casts.dates.wall_clock(&value)?.write_text(scratch);
                scratch
            }
            _ => casts.text(value, self.read_from, scratch)?,
        };
        Ok(match (self.kind, &self.format) {
            _ if null == Some(text) => Value::Null,
            (kind, _) if text == HIVE_NULL && !matches!(kind, Kind::String | Kind::Bytes) => Value::Null,
            (Kind::Double, _) if !is_double(text) => return Err(Fault::NotANumber),
            (Kind::String | Kind::Double, _) => Value::Text(text),
            (Kind::Long, _) => parse_long(text)?.value.into(),
            (Kind::Boolean, _) => casts.boolean(&Value::Text(text))?.into(),
            (Kind::Date, Some(format)) => casts.dates.parse_by(std::slice::from_ref(format), text)?.into(),
            (Kind::Date, None) => casts.dates.parse(text)?.into(),
            (Kind::Bytes, _) => text.as_bytes().into(),
        })
    }
}

fn may_spell_a_typed_value(text: &str) -> bool {
    is_double(text) || matches!(text, "true" | "false") || text.starts_with(|first: char| first.is_ascii_digit())
}
