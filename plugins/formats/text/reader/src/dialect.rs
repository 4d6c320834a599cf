//! How a job's files are written: the settings, laid over the defaults of CSV or of a Hive serde.

use encoding_rs::Encoding;
use rowferry_lines::input::Compression;
use rowferry_lines::{LineFormat, Overrides, Syntax, setting_error, times};
use rowferry_sdk::{DataType, Field, MAX_FIELDS, Result, Schema};

use crate::settings::{DecimalMark, DialectName, FieldCount, Policy, Settings, StrayQuotes};

/// Hive's own limit. The lines are held in memory.
const MAX_FOOTER_LINES: u64 = 100;

/// Columns that the job knows only by their position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Positional {
    First(usize),
    All,
}

#[derive(Debug, Clone)]
pub struct Dialect {
    pub format: LineFormat,
    pub header: bool,
    pub fields: Option<Positional>,
    pub empty_is_null: bool,
    pub quoted_null: bool,
    /// Whether the job says nothing of how NULL is written.
    pub null_is_default: bool,
    /// Whether the job says that the files have quoting.
    states_quoting: bool,
    pub keeps_stray_quotes: bool,
    pub skip_empty_rows: bool,
    pub skip_empty_lines: bool,
    pub trim: Option<bool>,
    pub multiline: bool,
    pub encoding: &'static Encoding,
    pub compression: Option<Compression>,
    pub decimal_mark: Option<DecimalMark>,
    pub bad_values: Policy,
    pub ragged_rows: Policy,
}

impl Dialect {
    pub fn new(settings: Settings) -> Result<Self> {
        let format = format(&settings)?;
        let is_csv = format.syntax == Syntax::Csv;
        let of_csv = [
            ("quoted_null", settings.quoted_null.is_some()),
            ("stray_quotes", settings.stray_quotes.is_some()),
            ("multiline", settings.multiline.is_some()),
            ("decimal_mark", settings.decimal_mark.is_some()),
        ];
        if let Some((key, _)) = of_csv.into_iter().find(|(_, is_set)| *is_set && !is_csv) {
            return Err(setting_error(key, format!("{key} has a meaning only with dialect = \"csv\"")));
        }
        let policy = if is_csv { Policy::Reject } else { Policy::Coerce };
        let fields = settings.fields.as_ref().map(positional).transpose()?;
        if fields.is_some() && settings.header == Some(true) {
            return Err(setting_error("header", "fields reads no header; to pass over one, set skip_lines = 1"));
        }
        let skip_empty_rows = settings.skip_empty_rows.unwrap_or(is_csv && fields.is_none());
        Ok(Self {
            header: settings.header.unwrap_or(is_csv && fields.is_none()),
            fields,
            empty_is_null: settings.empty_is_null == Some(true),
            quoted_null: settings.quoted_null.unwrap_or(false),
            null_is_default: settings.null.is_none() && settings.empty_is_null.is_none(),
            states_quoting: settings.quote.is_some() || settings.multiline.is_some(),
            keeps_stray_quotes: settings.stray_quotes == Some(StrayQuotes::Keep),
            skip_empty_rows,
            skip_empty_lines: settings.skip_empty_lines.unwrap_or(skip_empty_rows || fields.is_some()),
            trim: settings.trim,
            multiline: settings.multiline.unwrap_or(is_csv) && format.quote.is_some(),
            encoding: rowferry_lines::encoding(settings.encoding.as_deref(), settings.serde_properties.as_ref())?.0,
            compression: settings.compression,
            decimal_mark: settings.decimal_mark,
            bad_values: settings.bad_values.unwrap_or(policy),
            ragged_rows: settings.ragged_rows.unwrap_or(if fields.is_some() { Policy::Reject } else { policy }),
            format,
        })
    }

    /// This dialect, with tabs for a file whose name says so.
    pub fn for_file(&self, name: &str) -> Self {
        let says_tabs = name.split('.').skip(1).any(|part| part.eq_ignore_ascii_case("tsv"));
        let mut dialect = self.clone();
        if says_tabs && self.format.syntax == Syntax::Csv && self.format.delimiter_is_default {
            dialect.format.delimiter = b"\t".into();
        }
        dialect
    }

    /// Whether a quote may well be text. Programs that write tabs or bars often quote nothing.
    pub fn suspects_stray_quotes(&self) -> bool {
        !self.states_quoting && !matches!(&self.format.delimiter[..], b"," | b";")
    }

    /// The columns that the declared ones are read as.
    pub fn columns(&self, declared: Schema) -> Result<Schema> {
        if self.fields.is_some() {
            return Err(setting_error("fields", "fields stands in place of columns; leave out one or the other"));
        }
        let column = |Field { name, data_type, .. }| {
            let cause = match self.format.syntax {
                Syntax::OpenCsv => return Ok(Field::new(name, DataType::Text)),
                Syntax::Csv if data_type.is_nested() => {
                    "CSV has no nested values; declare it json or string, or set dialect = \"hive\""
                }
                _ if has_nested_key(&data_type) => "a map's keys cannot be nested",
                _ => return Ok(Field::new(name, data_type)),
            };
            Err(setting_error("columns", format!("column {name}: {cause}")))
        };
        declared.into_iter().map(column).collect()
    }
}

fn has_nested_key(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Map(key, _) if key.is_nested())
        || data_type.children().into_iter().any(has_nested_key)
}

/// The name of a first column that has none, such as the index of pandas or R.
pub const UNNAMED: &str = "_col0";

/// Text columns `_col0`, `_col1`…
pub fn numbered(count: usize) -> Schema {
    (0..count).map(|index| Field::new(format!("_col{index}"), DataType::Text)).collect()
}

fn positional(count: &FieldCount) -> Result<Positional> {
    let number = match count {
        FieldCount::Text(text) if text == "all" => return Ok(Positional::All),
        FieldCount::Text(text) => text.parse().ok(),
        FieldCount::Number(number) => usize::try_from(*number).ok(),
    };
    let first = number.filter(|number| (1..=MAX_FIELDS).contains(number)).map(Positional::First);
    first.ok_or_else(|| setting_error("fields", format!("fields must be a number from 1 to {MAX_FIELDS}, or \"all\"")))
}

fn format(settings: &Settings) -> Result<LineFormat> {
    let is_hive = settings.dialect.map(|dialect| dialect == DialectName::Hive);
    let mut format = LineFormat::choose(is_hive, settings.serde.as_deref(), settings.serde_properties.as_ref())?;
    if settings.dialect == Some(DialectName::Tsv) {
        format.delimiter = b"\t".into();
    }
    format.overlay(&Overrides {
        delimiter: settings.delimiter.as_deref(),
        quote: settings.quote.as_deref(),
        escape: settings.escape.as_deref(),
        null: settings.null.as_deref(),
        binary: settings.binary,
        collection_delimiter: settings.collection_delimiter.as_deref(),
        map_key_delimiter: settings.map_key_delimiter.as_deref(),
    })?;
    format.check()?;
    if settings.empty_is_null == Some(false) {
        format.null =
            format.null.take().filter(|null| !null.is_empty() && (settings.null.is_some() || format.is_table));
    }
    if let Some(formats) = &settings.timestamp_formats {
        format.patterns = times::patterns(formats)?;
    }
    // A table counts its header among the lines to skip.
    let of_table = format.skip_lines.saturating_sub((settings.header == Some(true)).into());
    format.skip_lines = settings.skip_lines.unwrap_or(of_table);
    format.footer_lines = settings.skip_footer_lines.unwrap_or(format.footer_lines);
    if format.footer_lines > MAX_FOOTER_LINES {
        return Err(setting_error("skip_footer_lines", format!("a footer may have at most {MAX_FOOTER_LINES} lines")));
    }
    Ok(format)
}
