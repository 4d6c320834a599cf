//! The `text` writer.
//!
//! The [`settings`] resolve to a format. Each row becomes a line of [`csv`] or of [`hive`]'s text, made of
//! its [`value_text`], and then takes the files' [`charset`]. A row that a reader of that format would get
//! back changed is rejected.

mod charset;
mod csv;
mod hive;
mod settings;
#[cfg(test)]
mod tests;
mod value_text;

use rowferry_lines::output::{Compressor, WRITING_BYTES};
use rowferry_lines::{LineFormat, Syntax, setting_error};
use rowferry_sdk::{Batch, Context, DataType, Encoded, Field, FileWriter, Format, Reject, Result, Schema, Value};

use crate::charset::Charset;
use crate::settings::Settings;
use crate::value_text::ValueFormatter;

/// Why a value cannot be written, and what to do about it.
type Fault = &'static str;

struct TextWriter {
    schema: Schema,
    extension: &'static str,
    format: LineFormat,
    is_plain: bool,
    line_end: String,
    formatter: ValueFormatter,
    charset: Charset,
    compressor: Compressor,
    /// What has yet to go to the compressor.
    text: Vec<u8>,
}

impl TextWriter {
    /// Adds a line, or else nothing. A fault comes with its column, where one is to blame.
    fn push_line<'a>(
        &mut self,
        value: impl Fn(usize) -> Value<'a>,
        count: usize,
    ) -> Result<(), (Option<usize>, Fault)> {
        let start = self.text.len();
        let pushed = self.push_fields(&value, count).and_then(|()| {
            self.text.extend_from_slice(self.line_end.as_bytes());
            self.charset.encode(&mut self.text, start).map_err(|fault| {
                let is_foreign = |&column: &usize| !self.charset.holds(self.formatter.format(&value(column)));
                ((0..count).find(is_foreign), fault)
            })
        });
        pushed.inspect_err(|_| self.text.truncate(start))
    }

    fn push_fields<'a>(
        &mut self,
        value: impl Fn(usize) -> Value<'a>,
        count: usize,
    ) -> Result<(), (Option<usize>, Fault)> {
        let Self { format, formatter, text, .. } = self;
        let start = text.len();
        for column in 0..count {
            if column > 0 {
                text.extend_from_slice(&format.delimiter);
            }
            let pushed = match value(column) {
                value if self.is_plain => {
                    let is_null = matches!(value, Value::Null);
                    text.extend_from_slice(
                        format.null.as_deref().filter(|_| is_null).unwrap_or(formatter.format(&value)),
                    );
                    Ok(())
                }
                value if format.syntax == Syntax::Hive => {
                    hive::push_field(&value, &self.schema[column].data_type, format, formatter, text)
                }
                value => csv::push_field(&value, format, formatter, text),
            };
            pushed.map_err(|fault| (Some(column), fault))?;
        }
        if format.syntax == Syntax::Csv && !self.is_plain && text.len() - start == format.delimiter.len() * (count - 1)
        {
            return csv::mark_empty_row(&self.schema, value, format, text, start).map_err(|fault| (Some(0), fault));
        }
        Ok(())
    }

    fn take_text(&mut self) -> Result<Vec<u8>> {
        self.compressor.write(std::mem::take(&mut self.text))
    }
}

impl FileWriter for TextWriter {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        if input.is_empty() {
            return Err(rowferry_sdk::Error::new("a text file needs at least one column"));
        }
        let format = settings.format()?;
        let (names, header_lines) = settings.header(&format, input)?;
        let charset = Charset::new(&settings, &format)?;
        let mut writer = Self {
            // The header is text, whatever the columns are.
            schema: names.iter().map(|name| Field::new(name, DataType::Text)).collect(),
            extension: settings.extension(&format),
            is_plain: settings.is_plain(),
            line_end: settings.line_end().to_owned(),
            formatter: ValueFormatter::new(&format, settings.escapes_formulas(&format)?),
            compressor: Compressor::new(settings.compression.unwrap_or_default())?,
            text: Vec::new(),
            charset,
            format,
        };
        if !writer.is_plain {
            csv::check_null(&writer.format)?;
        }
        for _ in 0..header_lines {
            writer.push_line(|column| Value::Text(&names[column]), names.len()).map_err(|(column, fault)| {
                let name = column.map_or_else(|| "the header".into(), |column| format!("the name {:?}", names[column]));
                setting_error("header", format!("{name} cannot be written: {fault}"))
            })?;
        }
        writer.schema = input.iter().map(|column| held_as(column, &writer.format)).collect();
        Ok(writer)
    }

    fn format(&self) -> Format {
        let extension = format!("{}{}", self.extension, self.compressor.extension());
        Format::new(self.schema.clone(), extension).with_memory(WRITING_BYTES)
    }

    fn write(&mut self, batch: Batch) -> Result<Encoded> {
        let (columns, mut rejects) = (batch.columns(), Vec::new());
        self.text.reserve(batch.byte_size());
        for row in 0..batch.rows() {
            let Err((column, fault)) = self.push_line(|column| columns[column].get(row), columns.len()) else {
                continue;
            };
            rejects.push(column.into_iter().fold(Reject::new(row, fault), |reject, column| {
                reject.in_column(&self.schema[column].name).with_value(columns[column].get(row).abridged())
            }));
        }
        let mut encoded = Encoded::from(self.take_text()?);
        encoded.rejects = rejects;
        Ok(encoded)
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        // The table would take that many rows for its footer.
        self.text.extend(self.line_end.repeat(self.format.footer_lines as usize).bytes());
        Ok([self.take_text()?, self.compressor.finish()?].concat())
    }
}

rowferry_sdk::export_file_writer!(TextWriter);

/// Hive's `timestamp` reads no zone. A table's columns come with the types that it declares.
fn held_as(column: &Field, format: &LineFormat) -> Field {
    let is_wall_clock = column.data_type == DataType::Instant && format.syntax == Syntax::Hive && !format.is_table;
    Field::new(&column.name, if is_wall_clock { DataType::Timestamp } else { column.data_type.clone() })
}
