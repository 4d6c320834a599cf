//! The plugin's keys in a job. Each overrides what the dialect, or a table's properties, would give.

use std::collections::BTreeMap;

use rowferry_lines::Binary;
use rowferry_lines::input::Compression;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The kind of text. By default `csv`, or `tsv` for a file named so.
    pub dialect: Option<DialectName>,
    /// What stands between fields: one character or several.
    pub delimiter: Option<String>,
    /// What stands around a CSV field. By default `"`; empty for none.
    pub quote: Option<String>,
    /// What takes the meaning from the next character. By default none.
    pub escape: Option<String>,
    /// The text of NULL. By default an empty field without quotes, and `\N` for `hive`.
    pub null: Option<String>,
    /// Whether an empty field is NULL too, whatever `null` is. With false it is empty text, and `null` has no default.
    pub empty_is_null: Option<bool>,
    /// Whether the text of NULL is NULL in quotes too. By default false.
    pub quoted_null: Option<bool>,
    /// Reads that many fields of each row as text, or `all` that the first row has, in place of a header and `columns`.
    pub fields: Option<FieldCount>,
    /// Whether the first line names the columns. By default true, and false for `hive`.
    pub header: Option<bool>,
    /// How many lines to pass over at the start of each file, before any header.
    pub skip_lines: Option<u64>,
    /// How many lines to leave out at the end of each file, at most 100.
    pub skip_footer_lines: Option<u64>,
    /// Whether to leave out rows with nothing in any field. By default true, and false for `hive`.
    pub skip_empty_rows: Option<bool>,
    /// Whether to leave out lines of no length. By default as `skip_empty_rows`, and true with `fields`.
    pub skip_empty_lines: Option<bool>,
    /// Whether to drop the spaces around fields that have no quotes. By default false.
    pub trim: Option<bool>,
    /// Whether a CSV field in quotes may hold line breaks. By default true; false lets large files be split.
    pub multiline: Option<bool>,
    /// What becomes of a CSV field with text after its closing quote. By default `reject`.
    pub stray_quotes: Option<StrayQuotes>,
    /// The files' character set, such as `GBK`. By default UTF-8.
    pub encoding: Option<String>,
    /// How the files are compressed. By default what the end of each file's name says.
    pub compression: Option<Compression>,
    /// How binary values are written. By default `text`, and `base64` for `hive`.
    pub binary: Option<Binary>,
    /// What stands before a fraction in CSV. The other mark may then group thousands.
    pub decimal_mark: Option<DecimalMark>,
    /// More spellings of times, as Java patterns such as `dd/MM/yyyy HH:mm`.
    pub timestamp_formats: Option<Vec<String>>,
    /// What becomes of a value that does not fit its type. By default `reject`, and `coerce` for `hive`.
    pub bad_values: Option<Policy>,
    /// What becomes of a row with too few or too many fields. By default `reject`, and `coerce` for `hive`.
    pub ragged_rows: Option<Policy>,
    /// What stands between the items of an array, map or struct, for `hive`.
    pub collection_delimiter: Option<String>,
    /// What stands between a map's key and its value, for `hive`.
    pub map_key_delimiter: Option<String>,
    /// The Java class that reads a Hive table, in place of `dialect`.
    pub serde: Option<String>,
    /// A Hive table's parameters and its serde's. Those that do not bear on reading are ignored.
    pub serde_properties: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DialectName {
    Csv,
    Tsv,
    Hive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// The row is rejected.
    Reject,
    /// The row goes on with NULL, or whatever else Hive gives, and the report counts such values.
    Coerce,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number of fields, or \"all\"")]
pub enum FieldCount {
    Number(u64),
    Text(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StrayQuotes {
    /// The row is rejected.
    Reject,
    /// The field is text as it stands, with its quotes.
    Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}
