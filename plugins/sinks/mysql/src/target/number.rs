//! What the numeric targets share: any number is read through its decimal text.

use rowferry_casts::numeral::Numeral;
use rowferry_sdk::{DataType, Decimal, Value};

use super::Fit;
use crate::fit_error::FitError;

pub fn is_source(input: &DataType) -> bool {
    use DataType as T;
    let is_other_number = matches!(input, T::Boolean | T::Bit(_) | T::Float32 | T::Float64 | T::Decimal { .. });
    input.integer_range().is_some() || is_other_number || input.is_text()
}

/// A value's number, as text and parsed. A float goes by the shortest text that reads back as it.
pub fn read<'a>(value: &Value<'a>, scratch: &'a mut String) -> Result<(&'a str, Numeral<'a>), FitError> {
    let text = match *value {
        Value::Boolean(true) => "1",
        Value::Boolean(false) => "0",
        Value::Float32(float) if !float.is_finite() => return Err(FitError::NotFinite),
        Value::Float64(float) if !float.is_finite() => return Err(FitError::NotFinite),
        Value::Text(text) => match text.trim_ascii() {
            "" => return Err(FitError::EmptyText),
            word if word.eq_ignore_ascii_case("true") => "1",
            word if word.eq_ignore_ascii_case("false") => "0",
            text => text,
        },
        _ => {
            value.write_text(scratch);
            scratch
        }
    };
    Ok((text, Numeral::parse(text).ok_or(FitError::NotANumber)?))
}

/// A value as the nearest decimal of that scale. An unsigned column refuses a negative number
/// even if it would round to zero, as MySQL's DECIMAL does.
pub fn round(value: &Value<'_>, scale: u8, is_unsigned: bool, scratch: &mut String) -> Result<Fit<Decimal>, FitError> {
    let (_, numeral) = read(value, scratch)?;
    numeral.round(scale).filter(|_| !(is_unsigned && numeral.is_negative())).ok_or(FitError::OutOfRange)
}
