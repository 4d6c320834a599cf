//! DataX's variables: `${k}` and `$k`, pasted into the raw text before it is parsed.
//!
//! A conversion keeps those that have no value. They pass the parser as numbers, which may stand both
//! inside and outside a string, and then go through the translation between two marks.

use std::collections::HashMap;

/// Noncharacters, which Unicode sets aside for such use.
const MARKS: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];
/// No end of it is also its start, so digits beside it cannot make a second match.
const PLACEHOLDER: &str = "987654321012345678765";
const INDEX_DIGITS: usize = 7;

/// The values given with `-D`. As in DataX, the environment plays no part.
pub type Values = HashMap<String, String>;

/// What becomes of a variable that has no value.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    StaysText,
    IsKept,
}

pub struct Expander<'a> {
    values: &'a Values,
    unset: Unset,
    /// As they are written, in the order met.
    pub without_value: Vec<&'a str>,
}

impl<'a> Expander<'a> {
    pub fn new(values: &'a Values, unset: Unset) -> Self {
        Self { values, unset, without_value: Vec::new() }
    }

    /// Stops early once `out` is longer than `limit`.
    pub fn expand(&mut self, mut rest: &'a str, out: &mut String, limit: usize) {
        while let Some(start) = rest.find('$').filter(|_| out.len() <= limit) {
            let written = reference(&rest[start..]);
            out.push_str(&rest[..start]);
            rest = &rest[start + written.len()..];
            match self.values.get(name_of(written)).filter(|value| !value.trim().is_empty()) {
                _ if written == "$" => out.push('$'),
                Some(value) => out.push_str(value),
                // `US$5` is a price.
                None if written[1..].starts_with(|first: char| first.is_ascii_digit()) => out.push_str(written),
                None => {
                    let placeholder = || format!("{PLACEHOLDER}{:0INDEX_DIGITS$}", self.without_value.len());
                    *out += &if self.unset == Unset::IsKept { placeholder() } else { written.to_owned() };
                    self.without_value.push(written);
                }
            }
        }
        out.push_str(rest);
    }

    /// A parsed string or number, with each kept variable between marks.
    pub fn restore(&self, parsed: &str) -> String {
        if self.unset == Unset::StaysText {
            return parsed.to_owned();
        }
        let variable = |part: &str| {
            let (index, rest) = part.split_at_checked(INDEX_DIGITS)?;
            Some(format!("{}{}{}{rest}", MARKS[0], self.without_value.get(index.parse::<usize>().ok()?)?, MARKS[1]))
        };
        let mut parts = parsed.split(PLACEHOLDER);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + &variable(part).unwrap_or_else(|| format!("{PLACEHOLDER}{part}")))
    }
}

/// The variable that the text starts with, or else only its `$`.
fn reference(text: &str) -> &str {
    let start = if text.starts_with("${") { 2 } else { 1 };
    let end = start + text[start..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    match start {
        _ if end == start => "$",
        1 => &text[..end],
        _ if text[end..].starts_with('}') => &text[..=end],
        _ => "$",
    }
}

pub fn name_of(written: &str) -> &str {
    written.trim_matches(['$', '{', '}'])
}

pub enum Piece<'a> {
    Text(&'a str),
    /// As it is written.
    Variable(&'a str),
}

pub fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let parts = text.split(MARKS).enumerate().filter(|(_, part)| !part.is_empty());
    parts.map(|(index, part)| if index % 2 == 0 { Piece::Text(part) } else { Piece::Variable(part) })
}

/// The name of the first variable that is kept in the text.
pub fn first_kept(text: &str) -> Option<&str> {
    text.split(MARKS).nth(1).map(name_of)
}

pub fn starts_with_kept(text: &str) -> bool {
    text.starts_with(MARKS[0])
}

pub fn kept(name: &str) -> String {
    format!("{}${{{name}}}{}", MARKS[0], MARKS[1])
}

/// With `stand_in` for each kept variable.
pub fn filled_with(text: &str, placeholder: &str) -> String {
    pieces(text).map(|piece| if let Piece::Text(text) = piece { text } else { placeholder }).collect()
}

/// For messages.
pub fn as_written(text: &str) -> String {
    text.replace(MARKS, "")
}
