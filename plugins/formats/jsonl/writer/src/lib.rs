//! The `jsonl` writer: one object on each line, with the columns in order.

use rowferry_lines::output::{Compression, Compressor, WRITING_BYTES};
use rowferry_sdk::{Batch, Context, Encoded, FileWriter, Format, Result, Schema};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// How each file is compressed, as a whole. By default none.
    compression: Option<Compression>,
}

struct JsonlWriter {
    schema: Schema,
    compressor: Compressor,
}

impl FileWriter for JsonlWriter {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        Ok(Self { schema: input.clone(), compressor: Compressor::new(settings.compression.unwrap_or_default())? })
    }

    fn format(&self) -> Format {
        Format::new(self.schema.clone(), format!(".jsonl{}", self.compressor.extension())).with_memory(WRITING_BYTES)
    }

    fn write(&mut self, batch: Batch) -> Result<Encoded> {
        Ok(self.compressor.write(batch.json_lines(&self.schema, batch.rows()).into_bytes())?.into())
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        self.compressor.finish()
    }
}

rowferry_sdk::export_file_writer!(JsonlWriter);
