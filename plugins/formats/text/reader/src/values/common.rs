//! Values as people and programs write them in CSV. A spelling that could mean two things is an error.

use base64::Engine;
use rowferry_lines::{Binary, times};
use rowferry_sdk::{DataType, Time, Value};

use super::numbers::{self, NOT_A_NUMBER, OUT_OF_RANGE, digits, split_sign};
use super::{ParseError, Parsed, utf8};
use crate::dialect::Dialect;
use crate::settings::DecimalMark;

const WHICH_MARK: &str = "a comma in it could mark a fraction or thousands; set decimal_mark to \",\" or \".\"";
const WHICH_POINT: &str = "its point could mark a fraction or thousands; set decimal_mark to \".\" or \",\"";
const BADLY_GROUPED: &str = "its commas and points do not suit decimal_mark";
const BOOLEANS: [(&str, &str); 6] =
    [("true", "false"), ("1", "0"), ("t", "f"), ("yes", "no"), ("y", "n"), ("on", "off")];

#[inline]
pub fn parse<'a>(
    bytes: &'a [u8],
    data_type: &DataType,
    dialect: &Dialect,
    time_zone: &str,
    scratch: &'a mut Vec<u8>,
) -> Parsed<'a> {
    use DataType as T;
    let trimmed = match data_type {
        T::Text | T::Varchar(_) | T::Char(_) => return Ok(Value::Text(utf8(bytes)?)),
        T::Binary => return binary(bytes, dialect.format.binary, scratch),
        _ => bytes.trim_ascii(),
    };
    match data_type {
        _ if trimmed.is_empty() => Ok(Value::Null),
        T::Json => Ok(Value::Json(utf8(trimmed)?)),
        T::Boolean => boolean(trimmed).map(Value::Boolean).ok_or(ParseError::null("write true or false")),
        T::Time => Time::parse(utf8(trimmed)?).map(Value::Time).ok_or(ParseError::null("write it as 08:00:00")),
        T::Date | T::Timestamp | T::Instant => {
            times::parse(utf8(trimmed)?, data_type, &dialect.format.patterns, time_zone).map_err(ParseError::null)
        }
        _ if dialect.decimal_mark.is_none() && may_be_thousands(trimmed, data_type) => {
            Err(ParseError::null(WHICH_POINT))
        }
        // Nothing is rounded: even where an error is let pass, NULL is the plainer answer.
        _ => number(plain(trimmed, dialect.decimal_mark, scratch)?, data_type)
            .map_err(|error| ParseError::null(error.cause)),
    }
}

fn binary<'a>(bytes: &'a [u8], spelling: Binary, out: &'a mut Vec<u8>) -> Parsed<'a> {
    *out = match spelling {
        Binary::Text => return Ok(Value::Binary(bytes)),
        Binary::Hex => hex::decode(bytes).map_err(|_| ParseError::null("it is not pairs of hexadecimal digits"))?,
        Binary::Base64 => {
            base64::prelude::BASE64_STANDARD.decode(bytes).map_err(|_| ParseError::null("it is not Base64"))?
        }
    };
    Ok(Value::Binary(out))
}

fn boolean(bytes: &[u8]) -> Option<bool> {
    let is = |word: &str| bytes.eq_ignore_ascii_case(word.as_bytes());
    BOOLEANS.iter().find(|(yes, no)| is(yes) || is(no)).map(|(yes, _)| is(yes))
}

/// Whether it is like `1.000`, in a column whose values do not have three digits after the point.
#[inline]
fn may_be_thousands(bytes: &[u8], data_type: &DataType) -> bool {
    let [whole @ .., b'.', b'0'..=b'9', b'0'..=b'9', last @ b'0'..=b'9'] = split_sign(bytes).1 else { return false };
    let is_ambiguous = match data_type {
        DataType::Float32 | DataType::Float64 => false,
        // With another digit it has too many for the scale in any case.
        DataType::Decimal { scale, .. } => *scale < 3 && *last == b'0',
        _ => true,
    };
    is_ambiguous && matches!(whole, [b'1'..=b'9', rest @ ..] if rest.len() < 3 && rest.iter().all(u8::is_ascii_digit))
}

/// The number with a point before its fraction and nothing between its thousands.
#[inline]
fn plain<'a>(
    bytes: &'a [u8],
    mark: Option<DecimalMark>,
    out: &'a mut Vec<u8>,
) -> Result<&'a [u8], ParseError<'static>> {
    let (point, group) = if mark == Some(DecimalMark::Comma) { (b',', b'.') } else { (b'.', b',') };
    if !bytes.iter().any(|&byte| byte == b',' || byte == group) {
        return Ok(bytes);
    }
    let whole = split_sign(bytes).1.split(|&byte| byte == point).next().unwrap_or_default();
    let mut groups = whole.split(|&byte| byte == group);
    let first = groups.next().unwrap_or_default();
    let more = groups.clone().count();
    let is_grouped = (1..=3).contains(&first.len()) && first[0] != b'0' && groups.all(|digits| digits.len() == 3);
    let has_no_others = bytes.iter().filter(|&&byte| byte == group).count() == more;
    let is_certain = mark.is_some() || more > 1 || bytes.contains(&point);
    if !((more == 0 || is_grouped) && has_no_others && is_certain) {
        return Err(ParseError::null(if mark.is_some() { BADLY_GROUPED } else { WHICH_MARK }));
    }
    out.clear();
    out.extend(bytes.iter().filter(|&&byte| byte != group).map(|&byte| if byte == point { b'.' } else { byte }));
    Ok(out)
}

#[inline]
fn number(bytes: &[u8], data_type: &DataType) -> Parsed<'static> {
    let (is_negative, unsigned) = split_sign(bytes);
    match *data_type {
        DataType::Decimal { precision, scale } => numbers::decimal(bytes, precision, scale),
        DataType::Float32 | DataType::Float64 => {
            let value = numbers::float(utf8(bytes)?, data_type).ok_or(ParseError::null(NOT_A_NUMBER))?;
            if numbers::overflows(bytes, &value) { Err(ParseError::null(OUT_OF_RANGE)) } else { Ok(value) }
        }
        _ => numbers::integer(is_negative, digits(unsigned).map_or_else(|| whole_number(bytes), Ok)?, data_type),
    }
}

/// The magnitude of `-12.0`. Not of `1.2E+11`, which is how a spreadsheet spoils a long id.
fn whole_number(bytes: &[u8]) -> Result<u64, ParseError<'static>> {
    match numbers::decimal(bytes, 20, 0) {
        Ok(_) if bytes.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e')) => Err(ParseError::null(
            "with an exponent it may have lost digits; write them all, or declare the column decimal",
        )),
        Ok(Value::Decimal(number)) => {
            number.unscaled.unsigned_abs().try_into().map_err(|_| ParseError::null(OUT_OF_RANGE))
        }
        Err(ParseError { cause, coerced: Some(Value::Null), .. }) => Err(ParseError::null(cause)),
        _ => Err(ParseError::null("it has a fraction; declare the column decimal")),
    }
}
