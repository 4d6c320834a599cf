//! Exact numbers.

use rowferry_lines::reading;
use rowferry_sdk::{DataType, Decimal, Value};

use super::{Change, ParseError, Parsed};

pub const NOT_A_NUMBER: &str = "it is not a number";
pub const OUT_OF_RANGE: &str = "it is out of range; declare a wider type";

/// Digits alone, if they fit.
#[inline]
pub fn digits(bytes: &[u8]) -> Option<u64> {
    let add = |sum: u64, byte: &u8| {
        let digit = u64::from(Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10)?);
        // The comparison spares nearly all numbers a checked multiplication, which WASM lacks.
        if sum < u64::MAX / 10 { Some(sum.wrapping_mul(10) + digit) } else { sum.checked_mul(10)?.checked_add(digit) }
    };
    bytes.iter().try_fold(0, add).filter(|_| !bytes.is_empty())
}

#[inline]
pub fn split_sign(bytes: &[u8]) -> (bool, &[u8]) {
    match bytes {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, bytes),
    }
}

/// What stands before and after the first point.
#[inline]
pub fn split_point(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.iter().position(|&byte| byte == b'.').map_or((bytes, &[]), |point| (&bytes[..point], &bytes[point + 1..]))
}

#[inline]
pub fn integer(is_negative: bool, magnitude: u64, data_type: &DataType) -> Parsed<'static> {
    let number = if is_negative { -i128::from(magnitude) } else { magnitude.into() };
    let (least, greatest) = data_type.integer_range().unwrap_or((0, u64::MAX.into()));
    match data_type {
        _ if number < least || number > greatest => Err(ParseError::null(OUT_OF_RANGE)),
        DataType::Bit(_) => Ok(Value::Bit(magnitude)),
        _ if is_negative => Ok(Value::Int(number as i64)),
        _ => Ok(Value::UInt(magnitude)),
    }
}

/// Reads `-1.5` or `15e-1`. Halves round away from zero, which is an error.
pub fn decimal(bytes: &[u8], precision: u8, scale: u8) -> Parsed<'static> {
    let number = short_decimal(bytes, scale)
        .or_else(|| reading::decimal(str::from_utf8(bytes).ok()?))
        .ok_or(ParseError::null(NOT_A_NUMBER))?;
    let rounded =
        number.round(scale).filter(|rounded| rounded.fits(precision)).ok_or(ParseError::null(OUT_OF_RANGE))?;
    if number.scale > scale && number.with_scale(scale).is_none() {
        return Err(ParseError::changed(
            Change::Rounded,
            "it has more digits after the point; declare a greater scale",
            Value::Decimal(rounded),
        ));
    }
    Ok(Value::Decimal(rounded))
}

/// The usual case, without 256-bit arithmetic.
#[inline]
fn short_decimal(bytes: &[u8], scale: u8) -> Option<Decimal> {
    let (is_negative, unsigned) = split_sign(bytes);
    let (whole, fraction) = split_point(unsigned);
    let padding = usize::from(scale).checked_sub(fraction.len()).filter(|_| whole.len() + usize::from(scale) <= 18)?;
    let power = |exponent: usize| 10_u64.wrapping_pow(exponent as u32);
    let fraction = if fraction.is_empty() { 0 } else { digits(fraction)?.wrapping_mul(power(padding)) };
    let magnitude = (digits(whole)?.wrapping_mul(power(scale.into())) + fraction).cast_signed();
    Some(Decimal::new(if is_negative { -magnitude } else { magnitude }, scale))
}

pub fn float(text: &str, data_type: &DataType) -> Option<Value<'static>> {
    match data_type {
        DataType::Float32 => text.parse().ok().map(Value::Float32),
        _ => text.parse().ok().map(Value::Float64),
    }
}

/// Whether digits gave an infinite float.
#[inline]
pub fn overflows(bytes: &[u8], float: &Value<'_>) -> bool {
    let is_infinite = match *float {
        Value::Float32(float) => float.is_infinite(),
        Value::Float64(float) => float.is_infinite(),
        _ => false,
    };
    is_infinite && bytes.iter().any(u8::is_ascii_digit)
}
