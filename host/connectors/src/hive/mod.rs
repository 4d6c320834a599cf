//! A Hive table as a source: the rows of Hive's own `SELECT *`, read straight from its files.
//!
//! The [`table`] comes from the metastore's [`catalog`] or from its [`folders`], less the partitions
//! that the [`filter`] prunes. [`acid`] lists each partition's files, the plugins of their
//! [`formats`] inspect them, and [`matching`] lays their columns onto the table's. From there they
//! are read like any files, but for the rows that [`acid`] finds dead.
//!
//! A file reader with `as_table` finds its partitions by [`paths`]. The [`view`] says which writes
//! count. For a transactional table that is named by its folder, that takes the [`discovery`] of a
//! metastore, and the [`lookup`] of the table there. A table is written as a [`target`].

mod acid;
mod catalog;
mod config;
mod discovery;
mod filter;
mod folders;
mod formats;
mod lookup;
mod matching;
mod paths;
mod plan;
mod table;
mod target;
mod view;

use std::sync::{Arc, Mutex};

use rowferry_columns::{Bitmap, Schema};
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::manifest::FileManifest;
use rowferry_core::connector::source::{ChangedValues, Fetching, Source, SplitReader, SplitSize};
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;
use rowferry_core::rows::bad_row::Place;
use rowferry_core::rows::records::Origin;
use rowferry_core::tasks::{CancelToken, lock};
use rowferry_metastore::ReadLease;

use crate::files::FileSource;
pub use config::{Config as ReaderConfig, TableConfig};
pub use target::{Config as WriterConfig, HiveTarget};

/// Keys that say how to reach a table, and not which rows it has.
pub const TUNING_KEYS: [&str; 4] = ["metastore_principal", "lock", "streaming_wait", "allow_missing_partitions"];

pub struct HiveSource {
    files: FileSource,
    merge: acid::Merge,
    /// A digest of all its files, those with only deletes too.
    listing: String,
    /// If the table is transactional.
    snapshot: Option<acid::Snapshots>,
    /// Held until every split is read.
    leases: Mutex<Vec<ReadLease>>,
    description: String,
}

impl Source for HiveSource {
    fn schema(&self) -> &Schema {
        self.files.schema()
    }

    fn splits(&self) -> Vec<SplitSize> {
        let size = |(split, size): (u32, SplitSize)| match self.merge.memory(self.part_of(split)) {
            Some(memory) => SplitSize { is_exact: false, memory: size.memory.saturating_add(memory), ..size },
            None => size,
        };
        (0..).zip(self.files.splits()).map(size).collect()
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        let (file, chunks) = self.files.parts(split);
        let opened = self.files.open(split)?;
        let live = self.merge.live_rows(self.part_of(split), &file.data, &opened, chunks)?;
        let all = self.files.scan(&opened, split, columns)?;
        Ok(match live {
            Some(live) => Box::new(LiveRows { all, live }),
            None => all,
        })
    }

    fn fetch_ahead(
        &self,
        splits: &[u32],
        columns: &[usize],
        memory: usize,
        cancel: &CancelToken,
    ) -> Option<Arc<dyn Fetching>> {
        self.files.fetch_ahead(splits, columns, memory, cancel)
    }

    fn part_of(&self, split: u32) -> usize {
        self.files.part_of(split)
    }

    fn part_count(&self) -> usize {
        self.files.part_count()
    }

    fn locate(&self, origin: Origin) -> Place {
        self.files.locate(origin)
    }

    fn locate_split(&self, split: u32) -> String {
        self.files.locate_split(split)
    }

    fn fingerprint(&self) -> String {
        fingerprint(self.files.fingerprint() + &self.listing)
    }

    fn snapshot(&self) -> Option<serde_json::Value> {
        self.snapshot.as_ref().and_then(|snapshot| serde_json::to_value(snapshot).ok())
    }

    fn manifest(&self) -> Option<&FileManifest> {
        self.files.manifest()
    }

    fn describe(&self) -> String {
        format!("{}: {}", self.description, self.files.describe())
    }

    fn finish(&self) {
        // Had the cleaner taken a file, reading it would have failed.
        for cause in lock(&self.leases).drain(..).filter_map(|lease| lease.release().err()) {
            tracing::debug!("every file was read all the same: {cause}");
        }
    }
}

struct LiveRows<'a> {
    all: Box<dyn SplitReader + 'a>,
    live: Bitmap,
}

impl SplitReader for LiveRows<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        self.all.next()?.map(|rows| rows.retain(|ordinal| self.live.get(ordinal as usize))).transpose()
    }

    fn changed_values(&self) -> ChangedValues {
        self.all.changed_values()
    }
}
