//! The `text` reader.
//!
//! The [`settings`] resolve to a [`dialect`]. `rowferry_lines` turns a file into lines of UTF-8, [`records`]
//! turns lines into fields, and [`head`] finds the columns in the first of them. [`scan`] then feeds
//! the wanted fields to a [`builder`] each, which reads them as [`values`].

mod builder;
mod dialect;
mod head;
mod preamble;
mod records;
mod scan;
mod settings;
#[cfg(test)]
mod tests;
mod values;

use std::rc::Rc;

use rowferry_lines::input::{CHUNK_BYTES, Input, chunks};
use rowferry_lines::reading::{changed, unseen};
use rowferry_sdk::{Chunk, ColumnPath, Context, File, FileReader, Layout, Result, Schema};

use crate::dialect::{Dialect, Positional, numbered};
use crate::head::Head;
use crate::records::Records;
use crate::scan::TextScan;
use crate::settings::{Policy, Settings};

/// The property of a layout by which the host compares the files' headers.
const SKIPPED_HEADER: &str = "rowferry.skipped-header";

struct Text {
    dialect: Dialect,
    declared: Option<Schema>,
    context: Context,
}

impl Text {
    fn records(&self, file: &File) -> Result<(Input, Records)> {
        let dialect = Rc::new(self.dialect.for_file(file.name()));
        let (input, lines) = Input::open(file, dialect.compression, dialect.encoding)?;
        let lines = lines.less_footer(dialect.format.footer_lines);
        Ok((input, Records::new(lines, dialect, self.declared.as_ref().map(Vec::len))))
    }

    /// Reads as far as the first row, which the records then give again.
    fn begin(&self, file: &File) -> Result<(Input, Head, Records)> {
        let (input, mut records) = self.records(file)?;
        let head = Head::read(&mut records, self.declared.as_deref())?;
        Ok((input, head, records))
    }

    /// The fields of the last line that is passed over, a line each, if the rows are read by position.
    /// What keeps it from being read is for the reading to report.
    fn skipped_header(&self, file: &File) -> Option<String> {
        let is_by_position = self.dialect.fields.is_some() || !self.dialect.header && !self.dialect.format.is_table;
        let before = self.dialect.format.skip_lines.checked_sub(1).filter(|_| is_by_position)?;
        let (_input, mut records) = self.records(file).ok()?;
        records.lines.skip(before).ok()?;
        if !records.advance().ok()? || records.lines.count() != before + 1 {
            return None;
        }
        let names = Vec::from_iter(records.cells().map(|cell| String::from_utf8_lossy(cell.bytes).trim().to_owned()));
        Some(names.join("\n"))
    }

    /// Whether every line break in the stored bytes ends a row.
    fn can_cut(&self, input: &Input) -> bool {
        input.can_be_cut() && !self.dialect.multiline && self.dialect.format.footer_lines == 0
    }
}

impl FileReader for Text {
    type Settings = Settings;
    type Scan = TextScan;

    fn open(settings: Settings, context: &Context, declared: Option<Schema>) -> Result<Self> {
        let dialect = Dialect::new(settings)?;
        let declared = declared.map(|columns| dialect.columns(columns)).transpose()?;
        let declared =
            if let Some(Positional::First(count)) = dialect.fields { Some(numbered(count)) } else { declared };
        Ok(Self { dialect, declared, context: context.clone() })
    }

    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let header = self.skipped_header(file).map(|names| (SKIPPED_HEADER.to_owned(), names));
        // A table may have very many small files, and their first lines would tell nothing.
        if let Some(declared) = &self.declared
            && self.dialect.format.is_table
            && file.size() <= CHUNK_BYTES
        {
            let mut layout = Layout::new(declared.clone(), chunks(file, false, &self.context));
            layout.properties.extend(header);
            return Ok(layout);
        }
        let begun = self.begin(file);
        if self.dialect.header && (begun.is_err() || self.declared.is_none()) {
            preamble::refuse(self.records(file)?.1, self.declared.as_deref())?;
        }
        let (input, mut head, mut records) = begun?;
        if !head.advance(&mut records)? {
            return Ok(Layout::new(head.schema, Vec::new()));
        }
        let may_lack = self.dialect.ragged_rows == Policy::Coerce && !self.dialect.format.is_table;
        let lacking =
            unseen((0..head.schema.len()).filter(|&column| may_lack && head.positions[column] >= records.len()));
        head.check_entries(&mut records)?;
        let mut layout = Layout::new(head.schema, chunks(file, self.can_cut(&input), &self.context));
        layout.properties.push(lacking);
        layout.properties.extend(header);
        Ok(layout)
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<TextScan> {
        let (input, head, mut records) = self.begin(&file)?;
        if let Some(lines) = input.lines_of_part(&chunks, head.lines)? {
            if !self.can_cut(&input) {
                return Err(changed());
            }
            records = records.restart(lines);
        }
        TextScan::new(file.name(), head, records, wanted, &self.context)
    }
}

rowferry_sdk::export_reader!(Text);
