//! The `jsonl` reader.
//!
//! Each line is an [`object`] whose values stay text until their column is known, so that no number loses a
//! digit. With no declared columns, the [`head`] of the file gives them. [`scan`] makes batches of the
//! [`values`].

mod head;
mod object;
mod scan;
#[cfg(test)]
mod tests;
mod values;

use rowferry_lines::input::{Compression, Input, Lines};
use rowferry_lines::reading::{INFERRED, unseen};
use rowferry_lines::{setting_error, times};
use rowferry_sdk::{Chunk, ColumnPath, Context, File, FileReader, Layout, Result, Schema};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan::JsonlScan;
use crate::values::Parser;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// What becomes of a row with a key that names no column or member. By default `reject`.
    other_keys: Option<OtherKeys>,
    /// More spellings of times, as Java patterns such as `dd/MM/yyyy HH:mm`, or `millis`.
    timestamp_formats: Option<Vec<String>>,
    /// The files' character set, such as `GBK`. By default UTF-8.
    encoding: Option<String>,
    /// How the files are compressed. By default what the end of each file's name says.
    compression: Option<Compression>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OtherKeys {
    Reject,
    /// The row is read without it. This needs `columns`.
    Ignore,
}

struct Jsonl {
    settings: Settings,
    declared: Option<Schema>,
    parser: Parser,
    context: Context,
}

impl Jsonl {
    fn lines(&self, file: &File) -> Result<(Input, Lines)> {
        let (encoding, _) = rowferry_lines::encoding(self.settings.encoding.as_deref(), None)?;
        Input::open(file, self.settings.compression, encoding)
    }
}

impl FileReader for Jsonl {
    type Settings = Settings;
    type Scan = JsonlScan;

    fn open(settings: Settings, context: &Context, declared: Option<Schema>) -> Result<Self> {
        let ignores_other_keys = settings.other_keys == Some(OtherKeys::Ignore);
        if ignores_other_keys && declared.is_none() {
            return Err(setting_error("other_keys", "to ignore some keys, list the others in columns"));
        }
        rowferry_lines::encoding(settings.encoding.as_deref(), None)?;
        let parser = Parser {
            ignores_other_keys,
            is_inferred: declared.is_none(),
            patterns: times::patterns(settings.timestamp_formats.as_deref().unwrap_or_default())?,
            time_zone: context.time_zone.clone(),
        };
        Ok(Self { settings, declared, parser, context: context.clone() })
    }

    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let (input, lines) = self.lines(file)?;
        let Some(head) = head::read(lines, self.declared.as_ref())? else {
            return Ok(Layout::new(self.declared.clone().unwrap_or_default(), Vec::new()));
        };
        let chunks = rowferry_lines::input::chunks(file, input.can_be_cut(), &self.context);
        let mut layout = Layout::new(head.schema, chunks);
        if self.declared.is_none() {
            layout.properties.push((INFERRED.into(), "true".into()));
            layout.chunks.iter_mut().for_each(|chunk| chunk.properties.clone_from(&layout.properties));
        }
        layout.properties.push(unseen(head.unseen.into_iter()));
        Ok(layout)
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<JsonlScan> {
        let schema = match &self.declared {
            Some(declared) => declared.clone(),
            None => head::read(self.lines(&file)?.1, None)?.map(|head| head.schema).unwrap_or_default(),
        };
        let (input, all) = self.lines(&file)?;
        let lines = input.lines_of_part(&chunks, 0)?.unwrap_or(all);
        // The host declares the columns that it has merged from several files, which makes them no less a guess.
        let is_inferred = chunks.iter().flat_map(|chunk| &chunk.properties).any(|(name, _)| name == INFERRED);
        let parser = Parser { is_inferred: self.parser.is_inferred || is_inferred, ..self.parser.clone() };
        JsonlScan::new(file.name(), lines, schema, wanted, parser, &self.context)
    }
}

rowferry_sdk::export_reader!(Jsonl);
