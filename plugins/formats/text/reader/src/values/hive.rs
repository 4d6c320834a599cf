//! Values as Hive 2.3's LazySimpleSerDe reads them.

use memchr::memchr;
use rowferry_lines::Binary;
use rowferry_sdk::{DataType, Date, Timestamp, Value};

use super::numbers::{self, NOT_A_NUMBER, OUT_OF_RANGE, digits, split_point, split_sign};
use super::{Change, ParseError, Parsed, common, utf8};
use crate::dialect::Dialect;

const ROLLS_OVER: &str = "the calendar has no such day or time";

#[inline]
pub fn parse<'a>(
    bytes: &'a [u8],
    data_type: &DataType,
    dialect: &Dialect,
    time_zone: &str,
    scratch: &'a mut Vec<u8>,
) -> Parsed<'a> {
    use DataType as T;
    match *data_type {
        T::Text | T::Varchar(_) | T::Char(_) | T::Json => text(bytes, data_type, dialect.format.escape, scratch),
        T::Int8 | T::Int16 | T::Int32 | T::Int64 => integer(bytes, data_type),
        T::Decimal { precision, scale } => numbers::decimal(bytes, precision, scale),
        T::Float32 | T::Float64 => {
            let value = float(bytes, data_type).ok_or(ParseError::null(NOT_A_NUMBER))?;
            exact_if(!numbers::overflows(bytes, &value), Change::Rounded, OUT_OF_RANGE, value)
        }
        T::Boolean => {
            boolean(bytes, dialect.format.extended_booleans).ok_or(ParseError::null("it is neither true nor false"))
        }
        T::Binary if dialect.format.binary == Binary::Base64 => {
            Ok(Value::Binary(if base64(bytes, scratch) { scratch } else { bytes }))
        }
        T::Date => {
            let (date, is_exact) = date(bytes).ok_or(ParseError::null("it is not written as 2024-01-31"))?;
            exact_if(is_exact, Change::Rounded, ROLLS_OVER, Value::Date(date))
        }
        T::Timestamp => {
            let formatted = dialect.format.patterns.iter().find_map(|pattern| pattern.read(bytes));
            let time = formatted.map(|time| (time, true)).or_else(|| timestamp(bytes.trim_ascii()));
            let (time, is_exact) = time.ok_or(ParseError::null("it is not written as 2024-01-31 08:00:00"))?;
            exact_if(is_exact, Change::Rounded, ROLLS_OVER, Value::Timestamp(time))
        }
        _ => common::parse(bytes, data_type, dialect, time_zone, scratch),
    }
}

#[inline]
fn exact_if<'a>(is_exact: bool, change: Change, cause: &'static str, value: Value<'a>) -> Parsed<'a> {
    if is_exact { Ok(value) } else { Err(ParseError::changed(change, cause, value)) }
}

#[inline]
fn text<'a>(mut bytes: &'a [u8], data_type: &DataType, escape: Option<u8>, scratch: &'a mut Vec<u8>) -> Parsed<'a> {
    let escape = escape.filter(|&escape| memchr(escape, bytes).is_some());
    if escape.is_some() || matches!(data_type, DataType::Char(_)) {
        unescape(bytes, escape, scratch);
        if let &DataType::Char(length) = data_type {
            let padding = (length as usize).saturating_sub(utf8(scratch)?.chars().count());
            scratch.resize(scratch.len() + padding, b' ');
        }
        bytes = scratch;
    }
    let text = utf8(bytes)?;
    match *data_type {
        DataType::Varchar(length) | DataType::Char(length) if text.len() > length as usize => {
            let end = text.char_indices().nth(length as usize).map_or(text.len(), |(end, _)| end);
            let (kept, cut) = text.split_at(end);
            exact_if(cut.bytes().all(|byte| byte == b' '), Change::Cut, "it is too long", Value::Text(kept))
        }
        DataType::Json => Ok(Value::Json(text)),
        _ => Ok(Value::Text(text)),
    }
}

fn unescape(bytes: &[u8], escape: Option<u8>, out: &mut Vec<u8>) {
    out.clear();
    let mut bytes = bytes.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if Some(byte) == escape { bytes.next() } else { None };
        out.push(match escaped {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            _ => escaped.unwrap_or(byte),
        });
    }
}

/// A fraction is dropped.
#[inline]
fn integer(bytes: &[u8], data_type: &DataType) -> Parsed<'static> {
    let (is_negative, unsigned) = split_sign(bytes);
    if let Some(magnitude) = digits(unsigned) {
        return numbers::integer(is_negative, magnitude, data_type);
    }
    let (whole, fraction) = split_point(unsigned);
    if !whole.iter().chain(fraction).all(u8::is_ascii_digit) || whole.is_empty() && fraction.is_empty() {
        return Err(ParseError::null(NOT_A_NUMBER));
    }
    let magnitude = if whole.is_empty() { 0 } else { digits(whole).ok_or(ParseError::null(OUT_OF_RANGE))? };
    let value = numbers::integer(is_negative, magnitude, data_type)?;
    exact_if(fraction.iter().all(|&digit| digit == b'0'), Change::Rounded, "it has a fraction", value)
}

/// Java's spelling, less hexadecimal.
fn float(bytes: &[u8], data_type: &DataType) -> Option<Value<'static>> {
    let text = str::from_utf8(bytes).ok()?.trim_matches(|c| c <= ' ');
    match split_sign(text.as_bytes()).1 {
        b"NaN" | b"Infinity" => numbers::float(text, data_type),
        [b'0'..=b'9' | b'.', ..] => numbers::float(text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text), data_type),
        _ => None,
    }
}

fn boolean(bytes: &[u8], is_extended: bool) -> Option<Value<'static>> {
    Some(Value::Boolean(match bytes {
        b"t" | b"T" | b"1" if is_extended => true,
        b"f" | b"F" | b"0" if is_extended => false,
        _ if bytes.eq_ignore_ascii_case(b"true") => true,
        _ if bytes.eq_ignore_ascii_case(b"false") => false,
        _ => return None,
    }))
}

/// As loosely as Hive: either alphabet, any white space, and nothing after the first `=`. False if
/// that gives no bytes, or if any is foreign; Hive then takes the field as it is.
fn base64(bytes: &[u8], out: &mut Vec<u8>) -> bool {
    out.clear();
    let (mut held, mut bits, mut has_ended) = (0_u32, 0, false);
    for &byte in bytes {
        has_ended |= byte == b'=';
        let sextet = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            b'=' | b' ' | b'\t' => continue,
            _ => return false,
        };
        (held, bits) = (held << 6 | u32::from(sextet), bits + 6);
        if bits >= 8 {
            bits -= 8;
            out.extend((!has_ended).then_some((held >> bits) as u8));
        }
    }
    !out.is_empty()
}

/// Three numbers, of which the last two have one or two digits.
#[inline]
fn triple(bytes: &[u8], separator: u8, first_digits: std::ops::RangeInclusive<usize>) -> Option<[u32; 3]> {
    let mut parts = bytes.splitn(3, |&byte| byte == separator);
    let mut next = |lengths: std::ops::RangeInclusive<usize>| {
        digits(parts.next().filter(|part| lengths.contains(&part.len()))?).map(|number| number as u32)
    };
    Some([next(first_digits)?, next(1..=2)?, next(1..=2)?])
}

/// Java lets a day run over into the next month. False then.
fn date(bytes: &[u8]) -> Option<(Date, bool)> {
    let [year, month, day @ 1..=31] = triple(bytes, b'-', 4..=4)? else { return None };
    match Date::from_ymd(year as i32, month, day) {
        Some(date) => Some((date, true)),
        None => Some((Date(Date::from_ymd(year as i32, month, 1)?.0 + day as i32 - 1), false)),
    }
}

fn timestamp(bytes: &[u8]) -> Option<(Timestamp, bool)> {
    let (day, clock) = bytes.split_at(bytes.iter().position(|&byte| byte == b' ')?);
    let (date, is_exact) = date(day)?;
    let (whole, fraction) = split_point(&clock[1..]);
    let [hours, minutes, seconds] = triple(whole, b':', 1..=2)?;
    let nanos = match fraction.len() {
        0 if !clock.ends_with(b".") => 0,
        length @ 1..=9 => digits(fraction)? as u32 * 10_u32.pow(9 - length as u32),
        _ => return None,
    };
    let since_midnight = i64::from(hours * 3600 + minutes * 60 + seconds);
    let time = Timestamp { seconds: date.midnight().seconds + since_midnight, nanos };
    Some((time, is_exact && hours < 24 && minutes < 60 && seconds < 60))
}
