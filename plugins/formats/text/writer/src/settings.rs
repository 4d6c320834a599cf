//! The plugin's keys in a job. Each overrides what the dialect, or a table's properties, would give.

use std::collections::BTreeMap;

use rowferry_lines::output::Compression;
use rowferry_lines::{Binary, LineFormat, Overrides, Syntax, setting_error};
use rowferry_sdk::{Field, Result};
use schemars::JsonSchema;
use serde::Deserialize;

/// Hive's own limit for a footer.
const MAX_SKIPPED_LINES: u64 = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The kind of text. By default `csv`.
    pub dialect: Option<Dialect>,
    /// What stands between fields: one character or several.
    pub delimiter: Option<String>,
    /// What stands around a CSV field that needs it. By default `"`; empty for none.
    pub quote: Option<String>,
    /// What takes the meaning from the next character. By default none.
    pub escape: Option<String>,
    /// The text of NULL. By default an empty field without quotes, and `\N` for `hive`.
    pub null: Option<String>,
    /// Whether each file starts with the columns' names, or else a list of names. By default true for `csv` and `tsv`.
    pub header: Option<Header>,
    /// What ends each line. By default `"\n"`.
    pub line_end: Option<String>,
    /// The files' character set, such as `GBK`. By default UTF-8.
    pub encoding: Option<String>,
    /// Whether each file starts with the mark by which a spreadsheet knows Unicode. By default only in UTF-16.
    pub byte_order_mark: Option<bool>,
    /// Whether a `'` goes before text that a spreadsheet would run as a formula. By default as `byte_order_mark`, in CSV.
    pub escape_formulas: Option<bool>,
    /// How each file is compressed, as a whole. By default none.
    pub compression: Option<Compression>,
    /// How binary values are written. By default `text`, and `base64` for `hive`.
    pub binary: Option<Binary>,
    /// What stands between the items of an array, map or struct, for `hive`.
    pub collection_delimiter: Option<String>,
    /// What stands between a map's key and its value, for `hive`.
    pub map_key_delimiter: Option<String>,
    /// The Java class that reads a Hive table, in place of `dialect`.
    pub serde: Option<String>,
    /// A Hive table's parameters and its serde's. Those that do not bear on its files are ignored.
    pub serde_properties: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Csv,
    Tsv,
    Hive,
    /// Values joined by the delimiter, with nothing quoted, escaped or rejected.
    Plain,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or a list of names")]
#[schemars(inline, extend("type" = ["boolean", "array"]))]
pub enum Header {
    Wanted(bool),
    Names(Vec<String>),
}

impl Settings {
    pub fn is_plain(&self) -> bool {
        self.dialect == Some(Dialect::Plain)
    }

    pub fn format(&self) -> Result<LineFormat> {
        let is_hive = self.dialect.map(|dialect| dialect == Dialect::Hive);
        let mut format = LineFormat::choose(is_hive, self.serde.as_deref(), self.serde_properties.as_ref())?;
        if self.dialect == Some(Dialect::Tsv) {
            format.delimiter = b"\t".into();
        }
        format.overlay(&Overrides {
            delimiter: self.delimiter.as_deref(),
            quote: self.quote.as_deref(),
            escape: self.escape.as_deref(),
            null: self.null.as_deref(),
            binary: self.binary,
            collection_delimiter: self.collection_delimiter.as_deref(),
            map_key_delimiter: self.map_key_delimiter.as_deref(),
        })?;
        if self.is_plain() {
            return match [("quote", &self.quote), ("escape", &self.escape)].iter().find(|(_, mark)| mark.is_some()) {
                Some((key, _)) => Err(setting_error(key, format!("plain text has no {key}; set dialect = \"csv\""))),
                None => Ok(format),
            };
        }
        format.check()?;
        if format.delimiter.iter().any(|byte| [Some(b'\n'), Some(b'\r'), format.escape].contains(&Some(*byte))) {
            return Err(setting_error("delimiter", "the delimiter cannot hold a line break or the escape"));
        }
        if !matches!(self.line_end(), "\n" | "\r\n" | "\r") {
            return Err(setting_error(
                "line_end",
                "a line ends with \"\\n\", \"\\r\\n\" or \"\\r\", except in plain text",
            ));
        }
        if format.skip_lines.max(format.footer_lines) > MAX_SKIPPED_LINES {
            let message = format!("a table's header and footer may each have at most {MAX_SKIPPED_LINES} lines");
            return Err(setting_error("serde_properties", message));
        }
        Ok(format)
    }

    /// A job that asks for the mark writes for a spreadsheet.
    pub fn escapes_formulas(&self, format: &LineFormat) -> Result<bool> {
        let is_csv = format.syntax == Syntax::Csv && !self.is_plain();
        if self.escape_formulas.is_some() && !is_csv {
            return Err(setting_error("escape_formulas", "escape_formulas has a meaning only with dialect = \"csv\""));
        }
        Ok(is_csv && self.escape_formulas.or(self.byte_order_mark) == Some(true))
    }

    pub fn line_end(&self) -> &str {
        self.line_end.as_deref().unwrap_or("\n")
    }

    /// The names, and on how many lines they stand: a table may skip several.
    pub fn header(&self, format: &LineFormat, columns: &[Field]) -> Result<(Vec<String>, u64)> {
        let own_names = || columns.iter().map(|column| column.name.clone()).collect();
        let (names, is_wanted) = match &self.header {
            Some(Header::Names(names)) => (names.clone(), !names.is_empty()),
            Some(Header::Wanted(is_wanted)) => (own_names(), *is_wanted),
            None => (own_names(), format.syntax == Syntax::Csv && !self.is_plain() || format.skip_lines > 0),
        };
        if is_wanted && names.len() != columns.len() && !self.is_plain() {
            let message = format!("the header has {} names for {} columns", names.len(), columns.len());
            return Err(setting_error("header", message));
        }
        if (format.is_table || format.skip_lines > 0) && is_wanted != (format.skip_lines > 0) {
            let message = format!("the table's skip.header.line.count is {}; leave header out", format.skip_lines);
            return Err(setting_error("header", message));
        }
        Ok((names, format.skip_lines.max(is_wanted.into())))
    }

    /// Before that of the compression.
    pub fn extension(&self, format: &LineFormat) -> &'static str {
        match self.dialect {
            Some(Dialect::Plain) => ".txt",
            _ if format.syntax != Syntax::Csv => "",
            _ if format.delimiter == b"\t" => ".tsv",
            _ => ".csv",
        }
    }
}
