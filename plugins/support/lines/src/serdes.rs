//! The format of a Hive table, from its serde and its properties.

use std::collections::BTreeMap;

use rowferry_sdk::{Error, Result, TimePattern};

use crate::format::{Binary, LineFormat, Syntax, ascii};
use crate::setting_error;

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";
const MULTI_DELIMIT: &str = "org.apache.hadoop.hive.serde2.MultiDelimitSerDe";
const MULTI_DELIMIT_BEFORE_HIVE_4: &str = "org.apache.hadoop.hive.contrib.serde2.MultiDelimitSerDe";

impl LineFormat {
    /// `is_hive` is what the job's `dialect` says, if it has one.
    pub fn choose(
        is_hive: Option<bool>,
        serde: Option<&str>,
        properties: Option<&BTreeMap<String, String>>,
    ) -> Result<Self> {
        match (is_hive, serde, properties) {
            (Some(false) | None, None, None) => Ok(Self::defaults(Syntax::Csv)),
            (Some(false), ..) => {
                Err(setting_error("dialect", "a serde has its own dialect; leave out one or the other"))
            }
            _ => format(serde, properties.unwrap_or(&BTreeMap::new())),
        }
    }
}

fn format(serde: Option<&str>, properties: &BTreeMap<String, String>) -> Result<LineFormat> {
    let properties = Properties(properties);
    let format = match serde.unwrap_or(LAZY_SIMPLE) {
        LAZY_SIMPLE => properties.lazy_simple(),
        OPEN_CSV => properties.open_csv(),
        MULTI_DELIMIT | MULTI_DELIMIT_BEFORE_HIVE_4 => properties.multi_delimit(),
        other => {
            let known = "LazySimpleSerDe, OpenCSVSerde and MultiDelimitSerDe";
            let message =
                format!("the serde {other} cannot be read or written, only {known}; copy the table to ORC in Hive");
            return Err(setting_error("serde", message));
        }
    };
    let format = format.and_then(|format| properties.with_file_layout(format));
    let escapes_line_breaks = properties.flag("serialization.escape.crlf").unwrap_or(serde.is_none());
    Ok(LineFormat {
        is_table: serde.is_some(),
        escapes_line_breaks,
        ..format.map_err(|error| error.at_setting("serde_properties"))?
    })
}

struct Properties<'a>(&'a BTreeMap<String, String>);

impl Properties<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The first of these keys that is set. As in Hive, a number is a byte's code, and of anything
    /// else only the low byte of the first character counts.
    fn byte(&self, keys: &[&str]) -> Option<u8> {
        let text = keys.iter().find_map(|key| self.get(key))?;
        text.parse::<i8>().ok().map(i8::cast_unsigned).or_else(|| Some(text.encode_utf16().next()? as u8))
    }

    fn first_char(&self, key: &str) -> Option<String> {
        self.get(key)?.chars().next().map(String::from)
    }

    fn count(&self, key: &str) -> Result<u64> {
        let text = self.get(key).unwrap_or("0");
        text.parse().map_err(|_| Error::new(format!("{key} must be a number of lines, not {text:?}")))
    }

    fn lazy_simple(&self) -> Result<LineFormat> {
        let mut format = LineFormat::defaults(Syntax::Hive);
        if let Some(delimiter) = self.byte(&["field.delim", "serialization.format"]) {
            (format.delimiter, format.delimiter_is_default) = (vec![delimiter], false);
        }
        // The misspelling is that of Hive 1 and 2.
        let nested = [self.byte(&["collection.delim", "colelction.delim"]), self.byte(&["mapkey.delim"])];
        for (separator, given) in format.separators.iter_mut().zip(nested) {
            *separator = given.unwrap_or(*separator);
        }
        let is_base64 = self.flag("hive.serialization.decode.binary.as.base64").unwrap_or(true);
        Ok(LineFormat {
            escape: self.get("escape.delim").map(|_| self.byte(&["escape.delim"]).unwrap_or(b'\\')),
            null: self.get("serialization.null.format").map(Vec::from).or(format.null),
            last_takes_rest: self.flag("serialization.last.column.takes.rest").unwrap_or(false),
            extended_booleans: self.flag("hive.lazysimple.extended_boolean_literal").unwrap_or(false),
            binary: if is_base64 { Binary::Base64 } else { Binary::Text },
            patterns: self.timestamp_formats()?,
            ..format
        })
    }

    /// A list with commas between, in which `\,` is a comma.
    fn timestamp_formats(&self) -> Result<Vec<TimePattern>> {
        let list = self.get("timestamp.formats").unwrap_or_default().replace("\\,", "\0");
        let formats = list.split(',').filter(|format| !format.is_empty());
        formats.map(|format| Ok(TimePattern::new(&format.replace('\0', ","))?)).collect()
    }

    fn multi_delimit(&self) -> Result<LineFormat> {
        let delimiter = self.get("field.delim").ok_or_else(|| Error::new("MultiDelimitSerDe needs field.delim"))?;
        Ok(LineFormat { delimiter: delimiter.into(), escapes_delimiter: false, ..self.lazy_simple()? })
    }

    fn open_csv(&self) -> Result<LineFormat> {
        let mut format = LineFormat::defaults(Syntax::OpenCsv);
        let byte = |key| ascii(key, &self.first_char(key).unwrap_or_default());
        format.delimiter = self.first_char("separatorChar").map_or(format.delimiter, String::into_bytes);
        format.quote = byte("quoteChar")?.or(format.quote);
        // Hive takes a double quote here to mean the library's default.
        format.escape = byte("escapeChar")?.filter(|&escape| escape != b'"').or(Some(b'\\'));
        Ok(format)
    }

    fn with_file_layout(&self, format: LineFormat) -> Result<LineFormat> {
        if self.get("textinputformat.record.delimiter").is_some_and(|delimiter| delimiter != "\n") {
            return Err(Error::new("textinputformat.record.delimiter cannot be read; copy the table to ORC in Hive"));
        }
        Ok(LineFormat {
            skip_lines: self.count("skip.header.line.count")?,
            footer_lines: self.count("skip.footer.line.count")?,
            ..format
        })
    }
}
