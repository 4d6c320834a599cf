//! The `parquet` reader.
//!
//! [`metadata`] reads and checks the end of a file, which lists its row groups and its schema. [`scan`] goes
//! through the row groups one at a time, and has [`decode`] read the wanted columns within the [`memory`].

mod decode;
mod memory;
mod metadata;
mod scan;
mod settings;
#[cfg(test)]
mod tests;
mod time;

use std::fmt::Display;

use parquet::errors::ParquetError;
use rowferry_columnar::damaged;
use rowferry_sdk::{Chunk, ColumnPath, Context, Error, File, FileReader, Layout, Result, Schema};

use crate::metadata::footer::Footer;
use crate::scan::ParquetScan;
use crate::settings::{Assumptions, Settings};

struct Parquet {
    assumptions: Assumptions,
    context: Context,
}

impl FileReader for Parquet {
    type Settings = Settings;
    type Scan = ParquetScan;

    fn open(settings: Settings, context: &Context, declared: Option<Schema>) -> Result<Self> {
        let assumptions = Assumptions::new(settings, context, declared.is_some())?;
        Ok(Self { assumptions, context: context.clone() })
    }

    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let footer = Footer::read(file, &self.assumptions)?;
        let mut layout = Layout::new(footer.schema(), memory::chunks(&footer, &self.context));
        layout.properties = time::rules::properties(footer.metadata.file_metadata()).collect();
        Ok(layout)
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<ParquetScan> {
        let footer = Footer::read(&file, &self.assumptions)?;
        ParquetScan::new(file, footer, &chunks, &wanted, &self.context)
    }
}

rowferry_sdk::export_reader!(Parquet);

/// One of our errors on its way through the `parquet` crate.
#[derive(Debug)]
struct Carried(Error);

impl Display for Carried {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

#[cold]
fn to_library(error: Error) -> ParquetError {
    ParquetError::External(Box::new(Carried(error)))
}

#[cold]
fn from_library(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => cause.downcast::<Carried>().map_or_else(damaged, |carried| carried.0),
        ParquetError::NYI(cause) => Error::new(format!("{cause}; write the file again with the usual encodings")),
        ParquetError::General(cause) | ParquetError::EOF(cause) => damaged(cause),
        other => damaged(other),
    }
}
