//! The `parquet` writer.
//!
//! [`levels`] takes each column apart into the leaves of its [`schema`]. [`values`] gives a leaf's
//! values their stored form, and its [`chunk`] gathers them into pages until the row group is full.
//! The [`footer`] lists the row groups. `docs/connectors/parquet.md` says why the encoders are our own.
//!
//! The reader's tests include these modules, to read what they write; hence `super` for `crate`.

mod chunk;
mod footer;
mod levels;
mod runs;
mod schema;
mod settings;
mod thrift;
mod times;
mod values;

use rowferry_columnar::{Compressor, Validator, hive_schema, settings as shared};
use rowferry_sdk::{Batch, Context, Encoded, FileWriter, Format, Result, Schema};

use self::chunk::Chunk;
use self::footer::Footer;
use self::levels::Levels;
use self::settings::{Settings, Timestamps};
use self::times::TimeRules;

const MAGIC: &[u8] = b"PAR1";

pub struct ParquetWriter {
    schema: Schema,
    rules: TimeRules,
    row_group_bytes: usize,
    validator: Validator,
    compressor: Compressor,
    /// The open row group, one for each leaf.
    chunks: Vec<Chunk>,
    rows: u64,
    footer: Footer,
    /// How many bytes have been handed over.
    offset: u64,
}

impl FileWriter for ParquetWriter {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema) -> Result<Self> {
        let rules = TimeRules::new(&settings, context)?;
        let schema = hive_schema(input, rules.timestamps == Timestamps::Micros)?;
        let checked = rules.clone();
        let codec = settings.codec()?;
        let footer = Footer::new(schema::elements(&schema, rules.timestamps)?, codec, rules.clone());
        Ok(Self {
            chunks: footer.leaves().map(Chunk::new).collect(),
            row_group_bytes: shared::group_bytes("row_group_size", settings.row_group_size.as_deref())?,
            validator: Validator::new(settings.calendar(), move |time| checked.check(time)).without_null_keys(),
            compressor: Compressor::new(codec)?,
            schema,
            rules,
            rows: 0,
            footer,
            offset: 0,
        })
    }

    fn format(&self) -> Format {
        Format::new(self.schema.clone(), ".parquet").with_memory(shared::memory(self.row_group_bytes))
    }

    fn write(&mut self, batch: Batch) -> Result<Encoded> {
        let (rows, rejects) = self.validator.validate(&self.schema, &batch);
        self.rows += rows.len() as u64;
        let (top, mut next) = (Levels::of_rows(rows), 0);
        for column in batch.columns() {
            top.descend(column, &mut |leaf, levels| {
                let chunk = &mut self.chunks[next];
                next += 1;
                values::append(chunk, leaf, &levels.rows, &self.rules)?;
                chunk.add_levels(levels, &mut self.compressor)
            })?;
        }
        let is_full = self.chunks.iter().map(Chunk::memory).sum::<usize>() >= self.row_group_bytes;
        let mut encoded = Encoded::from(if is_full { self.end_row_group()?.concat() } else { Vec::new() });
        encoded.rejects = rejects;
        Ok(encoded)
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        let mut pieces = self.end_row_group()?;
        let footer = self.footer.encode();
        let length = u32::try_from(footer.len())?;
        pieces.extend([footer, length.to_le_bytes().into(), MAGIC.into()]);
        Ok(pieces.concat())
    }
}

impl ParquetWriter {
    /// The next bytes of the file.
    fn end_row_group(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut pieces = Vec::new();
        if self.offset == 0 {
            pieces.push(MAGIC.into());
            self.offset = MAGIC.len() as u64;
        }
        if self.rows > 0 {
            let fresh = self.footer.leaves().map(Chunk::new).collect();
            let chunks = std::mem::replace(&mut self.chunks, fresh).into_iter();
            let summaries = chunks.map(|chunk| chunk.finish(&mut self.compressor, &mut pieces));
            let summaries = summaries.collect::<Result<Vec<_>>>()?;
            self.footer.add_row_group(self.offset, std::mem::take(&mut self.rows), &summaries);
            self.offset += summaries.iter().map(|summary| summary.stored_bytes).sum::<u64>();
        }
        Ok(pieces)
    }
}

rowferry_sdk::export_file_writer!(ParquetWriter);
