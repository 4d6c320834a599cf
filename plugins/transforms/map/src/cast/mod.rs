//! CAST. It rounds only to a decimal or a float, and cuts only a timestamp to one of its parts.

pub mod coerce;
pub mod spelling;

use rowferry_sdk::{Context, DataType as T, Decimal, Error, Result, Time, Timestamp, Value};
use serde::de::IgnoredAny;

use self::spelling::Spellings;
use crate::expression::{Call, Expr, Fault, Outcome};
use crate::time_zones::{Repeated, to_instant, to_wall_clock};
use crate::values::exact;
use crate::values::floats::Float;
use crate::values::{is_dated, is_number};

pub fn cast(value: Expr, target: &T, context: &Context) -> Result<Expr> {
    read(value, target, Spellings::Cast, context)
}

/// A CAST that takes these spellings if the value is text.
pub fn read(value: Expr, target: &T, spellings: Spellings, context: &Context) -> Result<Expr> {
    convert(value, target, spellings, context, false)
}

/// Gives NULL for what cannot be converted.
pub fn try_cast(value: Expr, target: &T, context: &Context) -> Result<Expr> {
    convert(value, target, Spellings::All, context, true)
}

fn convert(value: Expr, target: &T, spellings: Spellings, context: &Context, is_lenient: bool) -> Result<Expr> {
    let source = value.data_type.clone();
    if value.is_bare_null() {
        return Expr::constant(target.clone(), Value::Null);
    } else if source == *target {
        return Ok(value);
    } else if !exists(&source, target) {
        return Err(Error::new(format!("there is no CAST from {source} to {target}")));
    }
    let call = |value| Call { is_lenient, ..Call::new([value], context) };
    let then = |value, target| convert(value, target, spellings, context, is_lenient);
    if source == T::Instant && *target != T::Json {
        return then(to_wall_clock(call(value), &context.time_zone)?, target);
    } else if *target == T::Instant {
        return to_instant(call(then(value, &T::Timestamp)?), &context.time_zone, Repeated::First);
    }
    let target = target.clone();
    call(value).strict_with(target.clone(), String::new(), move |row, buffer| {
        buffer.clear();
        match (row.get(0), &source) {
            // The one place where Hive keeps the padding.
            (Value::Text(text), &T::Char(length)) if target == T::Binary => {
                buffer.push_str(text);
                buffer.extend(std::iter::repeat_n(' ', (length as usize).saturating_sub(text.chars().count())));
                Ok(Value::Binary(buffer.as_bytes()))
            }
            (Value::Text(text), _) => {
                let text = if matches!(source, T::Char(_)) { text.trim_end_matches(' ') } else { text };
                let converted = to(&target, Value::Text(text), buffer)?;
                spellings.check(text, &target).map(|()| converted)
            }
            (value, _) if !is_lenient && has_disputed_digits(&value, &target) => {
                Err("the digits that Hive gives this float depend on its Java; TRY_CAST gives the fewest".into())
            }
            (value, _) => to(&target, value, buffer),
        }
    })
}

fn has_disputed_digits(value: &Value<'_>, target: &T) -> bool {
    // A decimal has no room for the last digits of a tiny number.
    let shows = |float: &Float| target.is_text() || matches!(target, T::Decimal { .. }) && float.is_whole();
    Float::of(value).filter(shows).is_some_and(Float::is_disputed)
}

fn exists(source: &T, target: &T) -> bool {
    let is_numeric = |data_type: &T| is_number(data_type) || *data_type == T::Boolean;
    match target {
        T::Bit(_) => false,
        T::Json => *source != T::Binary,
        T::Time if matches!(source, T::Timestamp | T::Instant) => true,
        _ if source.is_text() => !target.is_nested(),
        _ => target.is_text() || is_numeric(source) && is_numeric(target) || is_dated(source) && is_dated(target),
    }
}

fn to<'a>(target: &T, value: Value<'a>, buffer: &'a mut String) -> Outcome<Value<'a>> {
    let converted = match target {
        T::Text => return text(value, buffer).map(Value::Text),
        &T::Varchar(most) | &T::Char(most) => {
            let whole = text(value, buffer)?;
            let too_long = || format!("it is too long for {target}; to cut it, use left()").into();
            return if whole.chars().count() > most as usize { Err(too_long()) } else { Ok(Value::Text(whole)) };
        }
        T::Binary => return text(value, buffer).map(|text| Value::Binary(text.as_bytes())),
        T::Json => json(value, buffer).map(Value::Json),
        T::Boolean => truth(&value).map(Value::Boolean),
        T::Float32 => float(value, buffer).map(Value::Float32),
        T::Float64 => double(value, buffer).map(Value::Float64),
        T::Date => timestamp(&value).and_then(Timestamp::date).map(Value::Date),
        T::Timestamp => timestamp(&value).map(Value::Timestamp),
        T::Time => time_of_day(&value).map(Value::Time),
        &T::Decimal { scale, .. } => number(value, buffer).and_then(|number| number.round(scale)).map(Value::Decimal),
        _ => match value {
            // The shortest spelling of a large float ends in zeros that are not its own.
            Value::Float64(whole) if whole.fract() == 0.0 => Some(Decimal::new(whole as i128, 0)),
            Value::Float32(whole) if whole.fract() == 0.0 => Some(Decimal::new(whole as i128, 0)),
            other => number(other, buffer),
        }
        .map(integer)
        .transpose()?,
    };
    converted.ok_or_else(|| format!("it is not a valid {target}; TRY_CAST would make it NULL").into())
}

/// As Hive writes it.
fn text<'a>(value: Value<'a>, buffer: &'a mut String) -> Outcome<&'a str> {
    match value {
        Value::Text(text) | Value::Json(text) => Ok(text),
        Value::Binary(bytes) => {
            str::from_utf8(bytes).map_err(|_| "it is not UTF-8; hex() makes text of any bytes".into())
        }
        Value::Boolean(truth) => Ok(if truth { "TRUE" } else { "FALSE" }),
        Value::Decimal(number) => {
            number.write_text(buffer);
            Ok(if number.scale > 0 { buffer.trim_end_matches('0').trim_end_matches('.') } else { buffer })
        }
        other => {
            match Float::of(&other) {
                Some(float) => float.write(buffer),
                None => other.write_text(buffer),
            }
            Ok(buffer)
        }
    }
}

fn json<'a>(value: Value<'a>, buffer: &'a mut String) -> Option<&'a str> {
    if let Value::Text(document) = value {
        return serde_json::from_str::<IgnoredAny>(document).ok().map(|_| document);
    }
    write_json(&value, buffer);
    Some(buffer)
}

/// Unlike in a preview, a decimal is a number.
pub fn write_json(value: &Value<'_>, out: &mut String) {
    if let Value::Decimal(number) = value { number.write_text(out) } else { value.write_json(out) }
}

fn truth(value: &Value<'_>) -> Option<bool> {
    match *value {
        Value::Text(text) => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        },
        Value::Float32(number) => Some(number != 0.0),
        Value::Float64(number) => Some(number != 0.0),
        _ => exact::of(value).map(|number| number.unscaled != 0),
    }
}

/// A float stands for the digits that it is written with, so `0.1` stays `0.1`.
pub fn number(value: Value<'_>, buffer: &mut String) -> Option<Decimal> {
    match value {
        Value::Boolean(truth) => Some(Decimal::new(u8::from(truth), 0)),
        Value::Text(text) => exact::parse(text.trim()),
        Value::Float32(_) | Value::Float64(_) => match Float::of(&value)?.whole_digits() {
            Some(whole) => Some(Decimal::new(whole, 0)),
            None => {
                value.write_text(buffer);
                exact::parse(buffer)
            }
        },
        other => exact::of(&other),
    }
}

/// Hive would cut a fraction and MySQL round it, so the job has to say which.
pub fn integer(number: Decimal) -> Outcome<Value<'static>> {
    let whole = number.with_scale(0).ok_or("it has a fraction; say round(), floor() or ceil() before the CAST")?;
    (i64::try_from(whole.unscaled).map(Value::Int).or_else(|_| u64::try_from(whole.unscaled).map(Value::UInt)))
        .map_err(|_| Fault::from("it is out of range for an integer; use a decimal"))
}

pub fn double(value: Value<'_>, buffer: &mut String) -> Option<f64> {
    match value {
        Value::Int(number) => Some(number as f64),
        Value::Float32(narrow) => Some(narrow.into()),
        // Both parts are exact as doubles, so their quotient is the nearest.
        Value::Decimal(Decimal { unscaled, scale: scale @ ..=15 }) if unscaled.unsigned_abs() < 1 << 53 => {
            Some(unscaled.as_i64() as f64 / 10_i64.pow(scale.into()) as f64)
        }
        other => parse_float(other, buffer, |float: &f64| float.is_finite()),
    }
}

pub fn float(value: Value<'_>, buffer: &mut String) -> Option<f32> {
    match value {
        Value::Int(number) => Some(number as f32),
        Value::Float64(wide) => Some(wide as f32).filter(|narrow| narrow.is_finite() == wide.is_finite()),
        other => parse_float(other, buffer, |float: &f32| float.is_finite()),
    }
}

fn parse_float<F: std::str::FromStr>(value: Value<'_>, buffer: &mut String, is_finite: fn(&F) -> bool) -> Option<F> {
    let value = if let Value::Boolean(truth) = value { Value::Int(truth.into()) } else { value };
    let spelling = text(value, buffer).ok()?.trim();
    // Digits that read as infinity have overflowed.
    spelling.parse().ok().filter(|float| is_finite(float) || !spelling.contains(|sign: char| sign.is_ascii_digit()))
}

fn timestamp(value: &Value<'_>) -> Option<Timestamp> {
    match *value {
        Value::Text(text) => Timestamp::parse(text.trim()),
        Value::Date(date) => Some(date.midnight()),
        Value::Timestamp(time) => Some(time),
        _ => None,
    }
}

fn time_of_day(value: &Value<'_>) -> Option<Time> {
    match *value {
        Value::Text(text) => Time::parse(text.trim()),
        Value::Timestamp(time) => Some(Time(i64::from(time.seconds_of_day()) * 1_000_000_000 + i64::from(time.nanos))),
        _ => None,
    }
}
