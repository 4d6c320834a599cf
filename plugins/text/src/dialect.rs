//! How a job's files are written: the settings, laid over the defaults of CSV or of a Hive serde.

use encoding_rs::{Encoding, UTF_8};
use rowferry_sdk::{DataType, Error, Field, Result, Schema, TimePattern};

use crate::input::Compression;
use crate::serdes;
use crate::settings::{DecimalMark, DialectName, Policy, Settings};

/// Hive's own limit. The lines are held in memory.
const MAX_FOOTER_LINES: u64 = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Csv,
    Hive,
    OpenCsv,
}

#[derive(Debug, Clone)]
pub struct Dialect {
    pub syntax: Syntax,
    /// Whether a serde describes the files, so that Hive's answer stands however they look.
    pub is_table: bool,
    pub delimiter: Vec<u8>,
    pub delimiter_is_default: bool,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// Whether the escape protects a delimiter between a row's own fields.
    pub escapes_delimiter: bool,
    /// The delimiters within nested values, from the outermost level.
    pub separators: Vec<u8>,
    pub null: Option<Vec<u8>>,
    pub header: bool,
    pub skip_lines: u64,
    pub footer_lines: u64,
    pub skip_empty_rows: bool,
    pub trim: Option<bool>,
    pub multiline: bool,
    pub last_takes_rest: bool,
    pub extended_booleans: bool,
    pub base64: bool,
    pub encoding: &'static Encoding,
    pub compression: Option<Compression>,
    pub decimal_mark: Option<DecimalMark>,
    pub patterns: Vec<TimePattern>,
    pub bad_values: Policy,
    pub ragged_rows: Policy,
}

impl Dialect {
    pub fn defaults(syntax: Syntax) -> Self {
        let (is_csv, is_hive) = (syntax == Syntax::Csv, syntax == Syntax::Hive);
        let policy = if is_csv { Policy::Reject } else { Policy::Coerce };
        Self {
            syntax,
            is_table: false,
            delimiter: vec![if is_hive { 1 } else { b',' }],
            delimiter_is_default: true,
            quote: (!is_hive).then_some(b'"'),
            escape: None,
            escapes_delimiter: is_hive,
            separators: (2..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255).collect(),
            null: if is_hive { Some(b"\\N".into()) } else { is_csv.then(Vec::new) },
            header: is_csv,
            skip_lines: 0,
            footer_lines: 0,
            skip_empty_rows: is_csv,
            trim: None,
            multiline: is_csv,
            last_takes_rest: false,
            extended_booleans: false,
            base64: true,
            encoding: UTF_8,
            compression: None,
            decimal_mark: None,
            patterns: Vec::new(),
            bad_values: policy,
            ragged_rows: policy,
        }
    }

    pub fn new(settings: Settings) -> Result<Self> {
        let mut dialect = match (settings.dialect, &settings.serde, &settings.serde_properties) {
            (Some(DialectName::Csv | DialectName::Tsv) | None, None, None) => Self::defaults(Syntax::Csv),
            (Some(DialectName::Csv | DialectName::Tsv), ..) => {
                return Err(refusal("dialect", "a serde has its own dialect; leave out one or the other"));
            }
            (_, serde, properties) => serdes::dialect(serde.as_deref(), &properties.clone().unwrap_or_default())?,
        };
        if settings.dialect == Some(DialectName::Tsv) {
            dialect.delimiter = b"\t".into();
        }
        dialect.refuse_foreign(&settings)?;
        dialect.overlay(settings)?;
        dialect.check().map(|()| dialect)
    }

    fn refuse_foreign(&self, settings: &Settings) -> Result<()> {
        let (is_csv, is_hive) = (self.syntax == Syntax::Csv, self.syntax == Syntax::Hive);
        let foreign = [
            ("quote", settings.quote.is_some() && is_hive, "csv"),
            ("multiline", settings.multiline.is_some() && !is_csv, "csv"),
            ("decimal_mark", settings.decimal_mark.is_some() && !is_csv, "csv"),
            ("collection_delimiter", settings.collection_delimiter.is_some() && !is_hive, "hive"),
            ("map_key_delimiter", settings.map_key_delimiter.is_some() && !is_hive, "hive"),
        ];
        match foreign.into_iter().find(|(_, is_foreign, _)| *is_foreign) {
            Some((key, _, home)) => Err(refusal(key, format!("{key} has a meaning only with dialect = \"{home}\""))),
            None => Ok(()),
        }
    }

    fn overlay(&mut self, settings: Settings) -> Result<()> {
        if let Some(delimiter) = settings.delimiter {
            (self.delimiter, self.delimiter_is_default) = (delimiter.into_bytes(), false);
        }
        self.quote = settings.quote.map_or(Ok(self.quote), |text| ascii("quote", &text))?;
        self.escape = settings.escape.map_or(Ok(self.escape), |text| ascii("escape", &text))?;
        let nested = [
            ("collection_delimiter", settings.collection_delimiter),
            ("map_key_delimiter", settings.map_key_delimiter),
        ];
        for (separator, (key, text)) in self.separators.iter_mut().zip(nested) {
            *separator = ascii(key, &text.unwrap_or_default())?.unwrap_or(*separator);
        }
        if let Some(label) = settings.encoding {
            self.encoding = encoding(&label).map_err(|error| error.at_setting("encoding"))?;
        }
        if let Some(formats) = settings.timestamp_formats {
            let patterns = formats
                .iter()
                .map(|format| {
                    Ok(TimePattern::new(format).and_then(|pattern| pattern.check_sense(true).map(|()| pattern))?)
                })
                .collect::<Result<_>>();
            self.patterns = patterns.map_err(|error| error.at_setting("timestamp_formats"))?;
        }
        if settings.header == Some(true) {
            // A table counts its header among the lines to skip.
            self.skip_lines = self.skip_lines.saturating_sub(1);
        }
        self.null = settings.null.map(String::into_bytes).or(self.null.take());
        self.header = settings.header.unwrap_or(self.header);
        self.skip_lines = settings.skip_lines.unwrap_or(self.skip_lines);
        self.footer_lines = settings.skip_footer_lines.unwrap_or(self.footer_lines);
        self.skip_empty_rows = settings.skip_empty_rows.unwrap_or(self.skip_empty_rows);
        self.multiline = settings.multiline.unwrap_or(self.multiline) && self.quote.is_some();
        self.bad_values = settings.bad_values.unwrap_or(self.bad_values);
        self.ragged_rows = settings.ragged_rows.unwrap_or(self.ragged_rows);
        (self.trim, self.compression, self.decimal_mark) = (settings.trim, settings.compression, settings.decimal_mark);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let is_taken = |byte: &u8| [Some(b'\n'), Some(b'\r'), self.quote].contains(&Some(*byte));
        if !self.is_table && self.delimiter.iter().any(is_taken) || self.delimiter.is_empty() {
            return Err(refusal("delimiter", "the delimiter cannot be empty, or hold a line break or the quote"));
        }
        if !self.is_table && matches!(&self.delimiter[..], [b'\\', b't' | b'u' | b'x' | b'0', ..]) {
            let advice = "the delimiter starts with a backslash; write it in double quotes, as \"\\t\" or \"\\u0001\"";
            return Err(refusal("delimiter", advice));
        }
        if self.syntax == Syntax::Csv && self.quote.is_none() && self.escape.is_some() {
            return Err(refusal("escape", "CSV has escapes only within quotes; for others, set dialect = \"hive\""));
        }
        if self.footer_lines > MAX_FOOTER_LINES {
            return Err(refusal("skip_footer_lines", format!("a footer may have at most {MAX_FOOTER_LINES} lines")));
        }
        Ok(())
    }

    /// This dialect, with tabs for a file whose name says so.
    pub fn for_file(&self, name: &str) -> Self {
        let says_tabs = name.split('.').skip(1).any(|part| part.eq_ignore_ascii_case("tsv"));
        let has_tabs = says_tabs && self.syntax == Syntax::Csv && self.delimiter_is_default;
        Self { delimiter: if has_tabs { b"\t".into() } else { self.delimiter.clone() }, ..self.clone() }
    }

    /// The columns that the declared ones are read as.
    pub fn columns(&self, declared: Schema) -> Result<Schema> {
        let column = |Field { name, data_type, .. }| {
            let cause = match self.syntax {
                Syntax::OpenCsv => return Ok(Field::new(name, DataType::Text)),
                Syntax::Csv if data_type.is_nested() => {
                    "CSV has no nested values; declare it json or string, or set dialect = \"hive\""
                }
                _ if has_nested_key(&data_type) => "a map's keys cannot be nested",
                _ => return Ok(Field::new(name, data_type)),
            };
            Err(refusal("columns", format!("column {name}: {cause}")))
        };
        declared.into_iter().map(column).collect()
    }
}

fn has_nested_key(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Map(key, _) if key.is_nested())
        || data_type.children().into_iter().any(has_nested_key)
}

pub fn refusal(key: &str, message: impl std::fmt::Display) -> Error {
    Error::new(message).at_setting(key)
}

/// One character, or none.
pub fn ascii(key: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] => Ok(None),
        &[byte] if byte != b'\n' && byte != b'\r' => Ok(Some(byte)),
        _ => Err(refusal(key, format!("{key} must be one ASCII character, not {text:?}"))),
    }
}

pub fn encoding(label: &str) -> Result<&'static Encoding> {
    // The web's labels take ASCII for Windows-1252, in which no byte is invalid.
    let is_ascii = ["ascii", "us-ascii"].iter().any(|name| label.eq_ignore_ascii_case(name));
    let known = if is_ascii { Some(UTF_8) } else { Encoding::for_label_no_replacement(label.as_bytes()) };
    known.ok_or_else(|| Error::new(format!("{label:?} is not a known encoding; use a name such as UTF-8, GBK or Big5")))
}
