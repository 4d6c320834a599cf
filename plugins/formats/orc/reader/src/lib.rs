//! The `orc` reader.
//!
//! [`metadata`] reads and checks the end of a file, which lists its stripes and its types.
//! [`scan`] goes through the stripes one at a time: [`stripe`] fetches the wanted streams within the [`memory`],
//! [`bitmaps`] checks their nulls, [`encoding`] decompresses them, and [`decode`] builds columns.
//!
//! The orc-rust crate serves only to check this one in the tests; `docs/connectors/orc.md` says why.

mod bitmaps;
mod decode;
mod encoding;
mod memory;
mod metadata;
mod scan;
mod settings;
mod stripe;
#[cfg(test)]
mod tests;
mod time_rules;

use rowferry_columnar::{check_assumed_zone, damaged};
use rowferry_sdk::{Chunk, ColumnPath, Context, Error, File, FileReader, Layout, Result, Schema};

use crate::memory::MemoryBudget;
use crate::metadata::tail::Tail;
use crate::scan::OrcScan;
use crate::settings::Settings;

struct Orc {
    settings: Settings,
    context: Context,
}

impl FileReader for Orc {
    type Settings = Settings;
    type Scan = OrcScan;

    fn open(settings: Settings, context: &Context, _: Option<Schema>) -> Result<Self> {
        check_assumed_zone(settings.assume_time_zone.as_deref())?;
        Ok(Self { settings, context: context.clone() })
    }

    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let tail = Tail::read(file)?;
        let mut layout = Layout::new(tail.root.schema(), tail.chunks(MemoryBudget::of(&self.context)));
        layout.properties = tail.properties;
        Ok(layout)
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<OrcScan> {
        OrcScan::new(file, &chunks, wanted, &self.settings, &self.context)
    }
}

rowferry_sdk::export_reader!(Orc);

#[cold]
fn in_column(name: &str, error: Error) -> Error {
    error.within(format_args!("column {name}"))
}
