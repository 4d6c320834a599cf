//! Counts the rows that `overwrite` is about to remove. The metastore's statistics may be absent or stale.

use std::sync::Arc;

use rowferry_columns::{Schema, Zone};
use rowferry_core::connector::manifest::FileManifest;
use rowferry_core::connector::source::{Source, SplitSize};
use rowferry_core::error::Result;
use rowferry_core::job::Section;
use rowferry_core::tasks::{CancelToken, cores};
use rowferry_sandbox::Sandbox;

use crate::files::convert::Conversion;
use crate::files::{self, FileSource, Listed, Mapping, TableFile};
use crate::hive::catalog;
use crate::hive::formats::Formats;
use crate::storage::{self, Listing, Storage};

use rowferry_metastore as metastore;

pub struct Counter<'a> {
    table: &'a metastore::Table,
    formats: Formats<'a>,
    /// Of no columns.
    mapping: Arc<Mapping>,
}

impl<'a> Counter<'a> {
    /// The `section` has the keys of the reader plugins.
    pub fn new(table: &'a metastore::Table, sandbox: &'a Sandbox, section: &'a Section, zone: &Zone) -> Self {
        let mapping = Mapping { sources: Vec::new(), conversion: Conversion::for_reading(false, zone.clone()) };
        Self { table, formats: Formats::new(sandbox, section, Vec::new()), mapping: Arc::new(mapping) }
    }

    /// None if the folder has no files. ORC and Parquet tell in their footers, while text is read.
    pub fn count(
        &mut self,
        storage: &Arc<dyn Storage>,
        folder: &str,
        stored: &metastore::Storage,
        cancel: &CancelToken,
    ) -> Result<Option<u64>> {
        let mut listing = Listing::default();
        if storage::status(&**storage, folder)?.is_some() {
            let mut inside = storage::entries(&**storage, folder)?;
            inside.retain(|entry| !storage::is_hidden(entry));
            listing.add(&**storage, inside)?;
        }
        if listing.files.is_empty() {
            return Ok(None);
        }
        let (format, _) = catalog::format(self.table, stored, None, &mut self.formats, |cause| cause)?;
        let listed = listing.files.into_values().map(|entry| (Listed::whole(storage, entry), format.clone()));
        let file = |data| TableFile { data, mapping: self.mapping.clone(), partition: Arc::default() };
        let files = files::inspect(&Vec::from_iter(listed), cancel)?.into_iter().map(file).collect();
        let source = FileSource::new(Schema::new(), files, FileManifest::default());
        let splits: Vec<(u32, SplitSize)> = (0..).zip(source.splits()).collect();
        let counts = cancel.map(cores(), &splits, |(): &mut (), &(split, size)| {
            size.rows.map_or_else(|| read_through(&source, split, cancel), Ok)
        })?;
        Ok(Some(counts.into_iter().fold(0, u64::saturating_add)))
    }
}

fn read_through(source: &FileSource, split: u32, cancel: &CancelToken) -> Result<u64> {
    let (mut reader, mut count) = (source.read(split, &[])?, 0);
    while let Some(rows) = reader.next()? {
        cancel.check()?;
        count += (rows.ordinals.len() + rows.bad.len()) as u64;
    }
    Ok(count)
}
