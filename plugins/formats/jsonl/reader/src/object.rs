//! A JSON object, taken apart one level deep.

use std::borrow::Cow;
use std::fmt;

use rowferry_lines::input::{BYTE_ORDER_MARK, Lines};
use rowferry_sdk::Result;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// MySQL's limit for a JSON value, and one level for the row.
const MAX_DEPTH: usize = 101;

#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Its keys in order, repeats included, each with the JSON text of its value.
pub struct Object<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// The error says why the row is bad, and holds none of its text.
    pub fn of_line(line: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(line)
            .map_err(|_| "it has bytes that are not text in this encoding; set encoding to the file's, such as GBK")?;
        if !text.trim_ascii_start().starts_with('{') {
            return Err("it is not a JSON object; put one whole object on each line".into());
        }
        if is_too_deep(line) {
            return Err(format!("a value in it nests more than {} levels deep", MAX_DEPTH - 1));
        }
        serde_json::from_str(text).map_err(|error| {
            let cause = error.to_string().replace("at line 1 column", "at byte");
            format!("it is not valid JSON ({cause}); put one whole object on each line")
        })
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

/// Moves to the next line that is not blank, if there is one.
pub fn advance(lines: &mut Lines) -> Result<bool> {
    // Another entry of an archive starts before its first line, which is as a blank one.
    while lines.advance()? || lines.next_entry()? {
        if !current(lines).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Without the byte-order mark that each of several joined files may have left.
pub fn current(lines: &Lines) -> &[u8] {
    let line = lines.line();
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}

fn is_too_deep(line: &[u8]) -> bool {
    if line.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() <= MAX_DEPTH {
        return false;
    }
    let (mut depth, mut is_in_string, mut bytes) = (0_usize, false, line.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_DEPTH) {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}
