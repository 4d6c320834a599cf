//! A value's own text, before any quotes or escapes.

use std::fmt::{LowerExp, Write};

use base64::Engine;
use rowferry_lines::{Binary, LineFormat, Syntax};
use rowferry_sdk::Value;

pub struct ValueFormatter {
    binary: Binary,
    is_hive: bool,
    escapes_formulas: bool,
    text: String,
    escaped: Vec<u8>,
}

impl ValueFormatter {
    pub fn new(format: &LineFormat, escapes_formulas: bool) -> Self {
        let is_hive = format.syntax == Syntax::Hive;
        Self { binary: format.binary, is_hive, escapes_formulas, text: String::new(), escaped: Vec::new() }
    }

    #[inline]
    pub fn format<'a>(&'a mut self, value: &Value<'a>) -> &'a [u8] {
        let bytes = Self::plainly(value, self.binary, self.is_hive, &mut self.text);
        if !self.escapes_formulas || !is_formula(bytes) {
            return bytes;
        }
        self.escaped.clear();
        self.escaped.push(b'\'');
        self.escaped.extend_from_slice(bytes);
        &self.escaped
    }

    #[inline]
    fn plainly<'a>(value: &Value<'a>, binary: Binary, is_hive: bool, text: &'a mut String) -> &'a [u8] {
        text.clear();
        match *value {
            Value::Text(text) | Value::Json(text) => return text.as_bytes(),
            Value::Binary(bytes) if binary == Binary::Text => return bytes,
            Value::Binary(bytes) if binary == Binary::Base64 => {
                base64::engine::general_purpose::STANDARD.encode_string(bytes, text);
            }
            Value::Float32(float) if is_hive && has_exponent_in_java(float.into()) => write_exponent(float, text),
            Value::Float64(float) if is_hive && has_exponent_in_java(float) => write_exponent(float, text),
            Value::Instant(time) if is_hive => {
                time.write_text(text);
                text.push_str(" UTC");
            }
            _ => value.write_text(text),
        }
        text.as_bytes()
    }
}

/// Whether a spreadsheet would run it. A negative number is no formula, whatever its column's type.
fn is_formula(bytes: &[u8]) -> bool {
    match bytes {
        [b'-', b'0'..=b'9' | b'.', ..] => !str::from_utf8(bytes).is_ok_and(|text| text.parse::<f64>().is_ok()),
        _ => matches!(bytes, [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..]),
    }
}

fn has_exponent_in_java(float: f64) -> bool {
    float.is_finite() && float != 0.0 && !(1e-3..1e7).contains(&float.abs())
}

/// As `1.0E10`. It shows where a table declares the column as text.
fn write_exponent(float: impl LowerExp, out: &mut String) {
    let _ = write!(out, "{float:e}");
    if let Some(mark) = out.find('e') {
        let spelling = if out.contains('.') { "E" } else { ".0E" };
        out.replace_range(mark..=mark, spelling);
    }
}

/// Whether a reader that looks for the delimiter after these bytes would find it too soon.
#[inline]
pub fn runs_into(bytes: &[u8], delimiter: &[u8]) -> bool {
    if let [only] = delimiter {
        return memchr::memchr(*only, bytes).is_some();
    }
    let overlaps = |length| bytes.ends_with(&delimiter[..length]) && delimiter.starts_with(&delimiter[length..]);
    bytes.windows(delimiter.len()).any(|window| window == delimiter) || (1..delimiter.len()).any(overlaps)
}

#[inline]
pub fn has_line_break(bytes: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', bytes).is_some()
}
