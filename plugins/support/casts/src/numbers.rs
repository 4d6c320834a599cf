//! Numbers to and from text, as Java and MySQL spell them.

use std::iter::repeat_n;

use rowferry_sdk::{Decimal, Value};

use crate::numeral::Numeral;
use crate::{Fault, Fit, ReadFrom};

/// Any number in decimal, without its fraction.
pub fn parse_long(text: &str) -> Result<Fit<Decimal>, Fault> {
    match text.parse::<i64>() {
        Ok(small) => Ok(Fit::exact(Decimal::new(small, 0))),
        Err(_) => Numeral::parse(text).ok_or(Fault::NotANumber)?.cut().ok_or(Fault::OutOfRange),
    }
}

pub fn is_double(text: &str) -> bool {
    Numeral::parse(text).is_some()
        || ["NaN", "Infinity", "-Infinity"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

pub fn write_decimal(number: Decimal, read_from: ReadFrom, out: &mut String) {
    number.write_text(out);
    if read_from == ReadFrom::Files && number.scale > 0 {
        out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
    }
}

/// With the fewest digits that read back the same.
pub fn write_float(float: &Value<'_>, read_from: ReadFrom, out: &mut String) {
    let start = out.len();
    float.write_text(out);
    let Some((digits, point)) = Numeral::parse(&out[start..]).map(|numeral| numeral.significant()) else { return };
    out.truncate(start + usize::from(out[start..].starts_with('-')));

    let (length, is_java) = (digits.len() as i64, read_from == ReadFrom::Files);
    let is_plain = if is_java { (-2..=7).contains(&point) } else { point > -15 && (point <= 15 || length > point) };
    let whole_digits = if is_plain { point } else { 1 };
    let (whole, fraction) = digits.split_at(whole_digits.clamp(0, length) as usize);
    out.push_str(if whole.is_empty() { "0" } else { whole });
    out.extend(repeat_n('0', (whole_digits - length).max(0) as usize));
    if !fraction.is_empty() {
        out.push('.');
        out.extend(repeat_n('0', (-whole_digits).max(0) as usize));
        out.push_str(fraction);
    } else if is_java {
        out.push_str(".0");
    }
    if !is_plain {
        out.push(if is_java { 'E' } else { 'e' });
        Value::Int(point - 1).write_text(out);
    }
}
