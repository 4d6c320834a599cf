//! `output` and `output_text`: what DataX's file writers make of a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowferry_casts::numeral::Numeral;
use rowferry_casts::{Casts, Fault, HIVE_NULL, Kind};
use rowferry_sdk::{Column, DataType, Error, Field, Result, TimePattern, Value};

use crate::row_filter::{Location, RowFilter};
use crate::settings::{BytesAs, OutputText, Settings};
use crate::{StageColumn, at_entry};

pub struct Writing {
    input: StageColumn,
    pub output: Field,
    method: Method,
}

enum Method {
    Keep,
    /// To the output's type.
    Convert,
    FormatDate(TimePattern),
    Base64,
}

impl Writing {
    pub fn all(settings: &Settings, slots: Vec<StageColumn>, casts: &Casts) -> Result<Vec<Self>> {
        let refuse = |message: String| Err(Error::new(message).at_setting("output"));
        let (count, slots) = (slots.len(), slots.into_iter());
        match (&settings.output, &settings.output_text) {
            (None, None) => {
                Ok(slots.map(|input| Self { output: input.field.clone(), input, method: Method::Keep }).collect())
            }
            (None, Some(options)) => slots.map(|input| Self::as_text(input, options, casts)).collect(),
            (Some(_), Some(_)) => refuse("output_text takes the place of output; leave one out".to_owned()),
            (Some(columns), None) if columns.len() != count => {
                refuse(format!("the writer lists {} columns, but the reader gives {count}", columns.len()))
            }
            (Some(columns), None) => (slots.zip(columns).enumerate())
                .map(|(position, (input, column))| {
                    let writing = parse_field(column).and_then(|output| Self::typed(input, output, casts));
                    writing.map_err(|cause| at_entry(cause.within(column), "output", position))
                })
                .collect(),
        }
    }

    fn as_text(input: StageColumn, options: &OutputText, casts: &Casts) -> Result<Self> {
        let output = Field::new(&input.field.name, DataType::Text);
        let method = match (input.kind, options.date_format.as_deref().filter(|format| !format.trim().is_empty())) {
            (Kind::Date, Some(format)) => Method::FormatDate(
                casts.dates.pattern(format).map_err(|cause| cause.at_setting("output_text.date_format"))?,
            ),
            (Kind::Bytes, _) if options.bytes == BytesAs::Base64 => Method::Base64,
            _ => return Self::typed(input, output, casts),
        };
        Ok(Self { input, output, method })
    }

    fn typed(input: StageColumn, output: Field, casts: &Casts) -> Result<Self> {
        use DataType as T;
        let (from, to) = (&input.field.data_type, &output.data_type);
        let is_kept = from == to || from.is_text() && to.is_text();
        match to {
            _ if is_kept => {}
            T::Json | T::Bit(_) | T::Time | T::Instant => return Err(unknown_type()),
            _ if to.is_nested() => return Err(unknown_type()),
            // These take the value's text.
            T::Binary => casts.check(input.kind, Kind::String).and(casts.check(Kind::String, Kind::Bytes))?,
            _ => casts.check(input.kind, Kind::of(to))?,
        }
        Ok(Self { input, output, method: if is_kept { Method::Keep } else { Method::Convert } })
    }

    pub fn apply(&self, column: Column, casts: &Casts, row_filter: &mut RowFilter) -> Result<Column> {
        if matches!(self.method, Method::Keep) {
            return Ok(column.widen(&self.output.data_type)?);
        }
        let location = Location { stage: "writing", column: &self.output.name };
        row_filter.convert(&column, &self.output.data_type, location, &|value, scratch| {
            match (&self.method, &value) {
                (_, Value::Null) => return Ok(value),
                (Method::FormatDate(pattern), _) => casts.dates.write_by(pattern, &value, scratch)?,
                (Method::Base64, Value::Binary(bytes)) => STANDARD.encode_string(bytes, scratch),
                _ => return self.convert(value, casts, scratch),
            }
            Ok(Value::Text(scratch))
        })
    }

    /// Whether the result is in the type's range is for the column to say.
    fn convert<'a>(&self, value: Value<'a>, casts: &Casts, scratch: &'a mut String) -> Result<Value<'a>, Fault> {
        use DataType as T;
        let text = |value, scratch| casts.text(value, self.input.read_from, scratch);
        let day = |value| casts.dates.wall_clock(value)?.date().ok_or(Fault::OutOfRange);
        Ok(match (&self.output.data_type, &value) {
            (T::Text | T::Varchar(_) | T::Char(_), _) => text(value, scratch)?.into(),
            (T::Binary, _) => text(value, scratch)?.as_bytes().into(),
            (_, Value::Text(HIVE_NULL)) => Value::Null,
            (T::Boolean, _) => casts.boolean(&value)?.into(),
            (T::Date, _) => day(&value)?.into(),
            (T::Timestamp, _) => casts.dates.wall_clock(&value)?.into(),
            (T::Float64, _) => casts.double(&value)?.into(),
            (T::Float32, _) => {
                let text = text(value, scratch)?.trim_ascii();
                let is_finite = casts.double(&text.into())?.is_finite();
                let float = text.parse().ok().filter(|float: &f32| float.is_finite() == is_finite);
                Value::Float32(float.ok_or(Fault::OutOfRange)?)
            }
            (T::Decimal { .. }, &Value::Boolean(bit)) => Value::Int(bit.into()),
            (&T::Decimal { scale, .. }, _) => {
                let numeral = Numeral::parse(text(value, scratch)?).ok_or(Fault::NotANumber)?;
                numeral.round(scale).ok_or(Fault::OutOfRange)?.value.into()
            }
            (_, Value::Int(_) | Value::UInt(_)) => value,
            // Unlike bigint, the narrower integers take only text that is one.
            (T::Int8 | T::Int16 | T::Int32, _) if self.input.kind != Kind::Long => {
                Value::Int(text(value, scratch)?.parse().map_err(|_| Fault::NotAnInteger)?)
            }
            _ => {
                let long = casts.long(&value)?.value.unscaled;
                long.try_into().map(Value::Int).or(long.try_into().map(Value::UInt)).map_err(|_| Fault::OutOfRange)?
            }
        })
    }
}

/// DataX has its own meaning for the types that are given with no size.
fn parse_field(column: &str) -> Result<Field> {
    let (name, type_name) = column.trim_end().rsplit_once(' ').unwrap_or_default();
    Ok(match type_name.to_ascii_lowercase().as_str() {
        "varchar" | "char" => format!("{name} string").parse()?,
        "decimal" => format!("{name} decimal(10,2)").parse()?,
        _ => column.parse()?,
    })
}

fn unknown_type() -> Error {
    Error::new("DataX converts nothing to this type; use string")
}
