//! CHAR, VARCHAR and the TEXT types.

use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::{Family, Fit, Target, all_fit};
use crate::conversion::Conversion;
use crate::fit_error::FitError;
use crate::json;

#[derive(Clone, Copy)]
pub enum Length {
    Characters(usize),
    Bytes(usize),
}

/// The characters that a character set has. Those of legacy sets are for the server to judge.
#[derive(Clone, Copy)]
enum Repertoire {
    Ascii,
    BasicPlane,
    Any,
}

impl Repertoire {
    fn check(self, text: &str) -> Result<(), FitError> {
        // In UTF-8, a byte from 0xf0 up starts a character past U+FFFF. A fold vectorises.
        match self {
            Self::Ascii if !text.is_ascii() => Err(FitError::BeyondAscii),
            Self::BasicPlane if text.bytes().fold(0, u8::max) >= 0xf0 => Err(FitError::BeyondBasicPlane),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Text {
    length: Length,
    repertoire: Repertoire,
    takes_only_text: bool,
    /// CHAR does, when a value is read.
    drops_trailing_spaces: bool,
}

impl Text {
    /// Any text, such as that for MariaDB's UUID, INET4 and INET6.
    pub const PARSED_BY_SERVER: Self = Self {
        length: Length::Bytes(usize::MAX),
        repertoire: Repertoire::Any,
        takes_only_text: true,
        drops_trailing_spaces: false,
    };

    pub fn new(length: Length, character_set: &str) -> Self {
        let repertoire = match character_set {
            "ascii" => Repertoire::Ascii,
            "utf8" | "utf8mb3" | "ucs2" => Repertoire::BasicPlane,
            _ => Repertoire::Any,
        };
        let length = match length {
            // Only the server knows the bytes in another encoding, but each character takes one.
            Length::Bytes(bytes) if !character_set.starts_with("utf8") => Length::Characters(bytes),
            length => length,
        };
        Self { length, repertoire, takes_only_text: false, drops_trailing_spaces: false }
    }

    /// CHAR(n).
    pub fn fixed(characters: usize, character_set: &str) -> Self {
        Self { drops_trailing_spaces: true, ..Self::new(Length::Characters(characters), character_set) }
    }

    fn loses_spaces(&self, text: &str, source: &DataType) -> bool {
        self.drops_trailing_spaces && unpadded(text, source).ends_with(' ')
    }

    /// What the server keeps of text: it drops the white space at the end that it has no room for.
    pub fn kept_of<'a>(&self, text: &'a str) -> &'a str {
        let end = match self.length {
            Length::Bytes(most) => most,
            Length::Characters(most) => text.char_indices().nth(most).map_or(text.len(), |(end, _)| end),
        };
        let text =
            text.split_at_checked(end).filter(|(_, rest)| rest.trim_ascii().is_empty()).map_or(text, |(kept, _)| kept);
        if self.drops_trailing_spaces { text.trim_end_matches(' ') } else { text }
    }

    pub fn has_room_for(&self, text: &str) -> bool {
        match self.length {
            Length::Bytes(most) => text.len() <= most,
            Length::Characters(most) => text.chars().count() <= most,
        }
    }
}

impl Target for Text {
    fn family(&self) -> Family {
        Family::Text(*self)
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        if input.is_text() { Some(input.clone()) } else { (!self.takes_only_text).then_some(DataType::Text) }
    }

    fn holds(&self, column: &Column) -> bool {
        let Values::Text(texts) = column.values() else { return false };
        let (Length::Characters(most) | Length::Bytes(most)) = self.length;
        let fits = |row| texts.offsets().range(row).len() <= most || self.has_room_for(texts.get(row));
        let keeps_spaces = |row| !self.loses_spaces(texts.get(row), column.data_type());
        self.repertoire.check(texts.data()).is_ok()
            && all_fit(column, 0..column.len(), fits)
            && (!self.drops_trailing_spaces || all_fit(column, 0..column.len(), keeps_spaces))
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let source = conversion.input.data_type();
        conversion.run(|_, value, scratch| {
            let text = text_form(value, scratch)?;
            let text = if self.has_room_for(text) { text } else { unpadded(text, source) };
            self.repertoire.check(text)?;
            if !self.has_room_for(text) {
                Err(FitError::TooLong)
            } else if self.loses_spaces(text, source) {
                Err(FitError::TrailingSpaces)
            } else {
                Ok(Fit::exact(Value::Text(text)))
            }
        })
    }
}

/// A value as text: bytes as the UTF-8 that they must be, and a nested value as JSON.
pub fn text_form<'a>(value: Value<'a>, scratch: &'a mut String) -> Result<&'a str, FitError> {
    match value {
        Value::Text(text) | Value::Json(text) => return Ok(text),
        Value::Binary(bytes) => return str::from_utf8(bytes).map_err(|_| FitError::NotUtf8),
        Value::Nested(_) => json::check_value(&value)?,
        _ => {}
    }
    value.write_text(scratch);
    Ok(scratch)
}

/// The spaces that fill a `char(n)` are not data. Those that end any other text are.
pub fn unpadded<'a>(text: &'a str, source: &DataType) -> &'a str {
    if matches!(source, DataType::Char(_)) { text.trim_end_matches(' ') } else { text }
}
