//! A value's own text, before any quotes or escapes.

use std::fmt::{LowerExp, Write};

use base64::Engine;
use rowferry_lines::{Binary, Form, Syntax};
use rowferry_sdk::Value;

pub struct Speller {
    binary: Binary,
    is_hive: bool,
    text: String,
}

impl Speller {
    pub fn new(form: &Form) -> Self {
        Self { binary: form.binary, is_hive: form.syntax == Syntax::Hive, text: String::new() }
    }

    #[inline]
    pub fn spell<'a>(&'a mut self, value: &Value<'a>) -> &'a [u8] {
        let Self { binary, is_hive, text } = self;
        text.clear();
        match *value {
            Value::Text(text) | Value::Json(text) => return text.as_bytes(),
            Value::Binary(bytes) if *binary == Binary::Text => return bytes,
            Value::Binary(bytes) if *binary == Binary::Base64 => {
                base64::engine::general_purpose::STANDARD.encode_string(bytes, text);
            }
            Value::Float32(float) if *is_hive && has_exponent_in_java(float.into()) => write_exponent(float, text),
            Value::Float64(float) if *is_hive && has_exponent_in_java(float) => write_exponent(float, text),
            Value::Instant(time) if *is_hive => {
                time.write_text(text);
                text.push_str(" UTC");
            }
            _ => value.write_text(text),
        }
        text.as_bytes()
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
