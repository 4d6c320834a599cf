//! How a line holds its fields: what a reader and a writer of the same files must agree on.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};
use rowferry_sdk::{Error, Result, TimePattern};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::setting_error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Csv,
    Hive,
    OpenCsv,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Binary {
    Base64,
    Hex,
    /// The bytes as they are.
    Text,
}

#[derive(Debug, Clone)]
pub struct LineFormat {
    pub syntax: Syntax,
    /// Whether a serde describes the files, so that Hive's answer stands however they look.
    pub is_table: bool,
    pub delimiter: Vec<u8>,
    pub delimiter_is_default: bool,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// Whether the escape protects a delimiter between a row's own fields.
    pub escapes_delimiter: bool,
    /// Whether a line break may be written as the escape and a letter, which Hive 1.2 takes for the letter.
    pub escapes_line_breaks: bool,
    /// The delimiters within nested values, from the outermost level.
    pub separators: Vec<u8>,
    pub null: Option<Vec<u8>>,
    pub binary: Binary,
    pub skip_lines: u64,
    pub footer_lines: u64,
    pub last_takes_rest: bool,
    pub extended_booleans: bool,
    pub patterns: Vec<TimePattern>,
}

/// The keys of a job that override a format.
pub struct Overrides<'a> {
    pub delimiter: Option<&'a str>,
    pub quote: Option<&'a str>,
    pub escape: Option<&'a str>,
    pub null: Option<&'a str>,
    pub binary: Option<Binary>,
    pub collection_delimiter: Option<&'a str>,
    pub map_key_delimiter: Option<&'a str>,
}

impl LineFormat {
    pub fn defaults(syntax: Syntax) -> Self {
        let is_hive = syntax == Syntax::Hive;
        Self {
            syntax,
            is_table: false,
            delimiter: vec![if is_hive { 1 } else { b',' }],
            delimiter_is_default: true,
            quote: (!is_hive).then_some(b'"'),
            escape: None,
            escapes_delimiter: is_hive,
            escapes_line_breaks: true,
            separators: (2..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255).collect(),
            null: if is_hive { Some(b"\\N".into()) } else { (syntax == Syntax::Csv).then(Vec::new) },
            binary: if syntax == Syntax::Csv { Binary::Text } else { Binary::Base64 },
            skip_lines: 0,
            footer_lines: 0,
            last_takes_rest: false,
            extended_booleans: false,
            patterns: Vec::new(),
        }
    }

    pub fn overlay(&mut self, overrides: &Overrides<'_>) -> Result<()> {
        let is_hive = self.syntax == Syntax::Hive;
        if overrides.quote.is_some() && is_hive {
            return Err(setting_error("quote", "quote has a meaning only with dialect = \"csv\""));
        }
        let nested = [
            ("collection_delimiter", overrides.collection_delimiter),
            ("map_key_delimiter", overrides.map_key_delimiter),
        ];
        for (separator, (key, text)) in self.separators.iter_mut().zip(nested) {
            if text.is_some() && !is_hive {
                return Err(setting_error(key, format!("{key} has a meaning only with dialect = \"hive\"")));
            }
            *separator = ascii(key, text.unwrap_or_default())?.unwrap_or(*separator);
        }
        if let Some(delimiter) = overrides.delimiter {
            (self.delimiter, self.delimiter_is_default) = (delimiter.into(), false);
        }
        self.quote = overrides.quote.map_or(Ok(self.quote), |text| ascii("quote", text))?;
        self.escape = overrides.escape.map_or(Ok(self.escape), |text| ascii("escape", text))?;
        self.null = overrides.null.map(Vec::from).or(self.null.take());
        self.binary = overrides.binary.unwrap_or(self.binary);
        Ok(())
    }

    /// Refuses delimiters and quotes by which no line could be taken apart.
    pub fn check(&self) -> Result<()> {
        let is_taken = |byte: &u8| [Some(b'\n'), Some(b'\r'), self.quote].contains(&Some(*byte));
        if !self.is_table && self.delimiter.iter().any(is_taken) || self.delimiter.is_empty() {
            return Err(setting_error("delimiter", "the delimiter cannot be empty, or hold a line break or the quote"));
        }
        if !self.is_table && matches!(&self.delimiter[..], [b'\\', b't' | b'u' | b'x' | b'0', ..]) {
            let advice = "the delimiter starts with a backslash; write it in double quotes, as \"\\t\" or \"\\u0001\"";
            return Err(setting_error("delimiter", advice));
        }
        if self.syntax == Syntax::Csv && self.quote.is_none() && self.escape.is_some() {
            return Err(setting_error(
                "escape",
                "CSV has escapes only within quotes; for others, set dialect = \"hive\"",
            ));
        }
        Ok(())
    }
}

/// One character, or none.
pub(crate) fn ascii(key: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] => Ok(None),
        &[byte] if byte != b'\n' && byte != b'\r' => Ok(Some(byte)),
        _ => Err(setting_error(key, format!("{key} must be one ASCII character, not {text:?}"))),
    }
}

/// The character set that a job's `encoding` names, or else its table's properties, and that name.
pub fn encoding<'a>(
    label: Option<&'a str>,
    properties: Option<&'a BTreeMap<String, String>>,
) -> Result<(&'static Encoding, &'a str)> {
    let of_table = properties.and_then(|properties| properties.get("serialization.encoding"));
    let (label, key) = match (label, of_table) {
        (None, Some(label)) => (label.as_str(), "serde_properties"),
        _ => (label.unwrap_or("UTF-8"), "encoding"),
    };
    // The web's labels take ASCII for Windows-1252, in which no byte is invalid.
    let is_ascii = ["ascii", "us-ascii"].iter().any(|name| label.eq_ignore_ascii_case(name));
    let known = if is_ascii { Some(UTF_8) } else { Encoding::for_label_no_replacement(label.as_bytes()) };
    let unknown = || Error::new(format!("{label:?} is not a known encoding; use a name such as UTF-8, GBK or Big5"));
    Ok((known.ok_or_else(|| unknown().at_setting(key))?, label))
}
