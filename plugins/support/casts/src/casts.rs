//! A value as each of DataX's kinds. No value here is NULL.

use rowferry_sdk::{Context, Decimal, Error, Result, Value};

use crate::numbers::{is_double, parse_long, write_decimal, write_float};
use crate::numeral::Numeral;
use crate::{Dates, Fault, Fit, Formats, Kind, ReadFrom};

pub struct Casts {
    pub dates: Dates,
    encoding: String,
}

impl Casts {
    pub fn new(formats: &Formats, context: &Context) -> Result<Self> {
        Ok(Self { dates: Dates::new(formats, context)?, encoding: formats.encoding.clone() })
    }

    /// Refuses a conversion that would fail for every value.
    pub fn check(&self, from: Kind, to: Kind) -> Result<()> {
        let (encoding, is_encoded) = (&self.encoding, (from == Kind::Bytes) != (to == Kind::Bytes));
        if !from.can_become(to) {
            let (from, to) = (from.name(), to.name());
            Err(Error::new(format!("DataX converts no {from} to {to}; change one of the types")))
        } else if is_encoded && !["utf-8", "utf8"].iter().any(|name| encoding.eq_ignore_ascii_case(name)) {
            let message =
                format!("text and bytes convert only as UTF-8, not as {encoding}; convert them in the source");
            Err(Error::new(message).at_setting("formats.encoding"))
        } else {
            Ok(())
        }
    }

    pub fn text<'a>(&self, value: Value<'a>, read_from: ReadFrom, scratch: &'a mut String) -> Result<&'a str, Fault> {
        match value {
            Value::Text(text) | Value::Json(text) => return Ok(text),
            Value::Binary(bytes) => return str::from_utf8(bytes).map_err(|_| Fault::NotUtf8),
            Value::Float32(_) | Value::Float64(_) => write_float(&value, read_from, scratch),
            Value::Decimal(number) => write_decimal(number, read_from, scratch),
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) | Value::Instant(_) => {
                self.dates.write(&value, scratch)?
            }
            _ => value.write_text(scratch),
        }
        Ok(scratch)
    }

    /// A fraction is cut, and a date gives its milliseconds since 1970.
    pub fn long(&self, value: &Value<'_>) -> Result<Fit<Decimal>, Fault> {
        let integer: i128 = match *value {
            Value::Int(signed) => signed.into(),
            Value::UInt(unsigned) | Value::Bit(unsigned) => unsigned.into(),
            Value::Boolean(bit) => bit.into(),
            Value::Decimal(whole) if whole.scale == 0 => return Ok(Fit::exact(whole)),
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) | Value::Instant(_) => {
                self.dates.epoch_millis(value)?
            }
            Value::Text(text) => return parse_long(text),
            _ => return parse_long(&value.to_string()),
        };
        Ok(Fit::exact(Decimal::new(integer, 0)))
    }

    /// A narrower float goes by its text, so 0.1 stays 0.1.
    pub fn double(&self, value: &Value<'_>) -> Result<f64, Fault> {
        let parse = |text: &str| {
            let double: f64 = text.parse().ok().filter(|_| is_double(text)).ok_or(Fault::NotANumber)?;
            let is_lost = |exact: Numeral<'_>| double.is_infinite() || Numeral::parse("0") != Some(exact);
            if (double == 0.0 || double.is_infinite()) && Numeral::parse(text).is_some_and(is_lost) {
                return Err(Fault::OutOfRange);
            }
            Ok(double)
        };
        match *value {
            Value::Float64(double) => Ok(double),
            Value::Int(signed) => Ok(signed as f64),
            Value::Boolean(bit) => Ok(u8::from(bit).into()),
            Value::Text(text) => parse(text),
            _ => parse(&value.to_string()),
        }
    }

    pub fn boolean(&self, value: &Value<'_>) -> Result<bool, Fault> {
        match *value {
            Value::Text(word) if word.eq_ignore_ascii_case("true") => Ok(true),
            Value::Text(word) if word.eq_ignore_ascii_case("false") => Ok(false),
            Value::Text(_) => Err(Fault::NotABoolean),
            _ => self.long(value).map(|long| long.value.unscaled != 0).map_err(|_| Fault::NotABoolean),
        }
    }
}
