//! Where rows come from.

use std::sync::Arc;

use rowferry_columns::Schema;

use super::clock::ServerClock;
use super::manifest::FileManifest;
use crate::error::Result;
use crate::rows::{Origin, Place, Rows};
use crate::tasks::CancelToken;

/// A planned source: its schema and splits are fixed, and depend on neither cores nor settings.
pub trait Source: Send + Sync {
    /// Empty if there is nothing to learn it from, as in an empty folder.
    fn schema(&self) -> &Schema;

    /// In source order.
    fn splits(&self) -> Vec<SplitSize>;

    /// Starts on one split. Batches hold the schema's `columns`, in that order.
    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>>;

    /// Is told which splits will be read next, and may fetch for them within `memory`. None if it does not.
    fn fetch_ahead(
        &self,
        _splits: &[u32],
        _columns: &[usize],
        _memory: usize,
        _cancel: &CancelToken,
    ) -> Option<Arc<dyn Fetching>> {
        None
    }

    /// The position of a split's file, table or query among the source's.
    fn part_of(&self, split: u32) -> usize {
        split as usize
    }

    /// How many of those there are.
    fn part_count(&self) -> usize {
        self.splits().len()
    }

    /// A row's place, as the user would look for it.
    fn locate(&self, origin: Origin) -> Place;

    /// A split's place.
    fn locate_split(&self, split: u32) -> String;

    /// A digest of its splits, which differs if they may hold other rows.
    fn fingerprint(&self) -> String;

    /// What it must be planned with to give the same rows again, after more were written to it.
    fn snapshot(&self) -> Option<serde_json::Value> {
        None
    }

    /// Those whose values stand in its snapshot.
    fn snapshot_columns(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Its files, if it is made of any.
    fn manifest(&self) -> Option<&FileManifest> {
        None
    }

    /// The time zones of the servers that run the job's SQL.
    fn clocks(&self) -> Vec<ServerClock> {
        Vec::new()
    }

    /// Fails if several processes could not read its splits as the job asks.
    fn check_divisible(&self) -> Result<()> {
        Ok(())
    }

    /// One line for the plan.
    fn describe(&self) -> String;

    /// Lets go of what it holds for reading, such as locks, while the rows are still being written.
    fn finish(&self) {}
}

/// What the same source gave before, for it to be planned as it was then.
#[derive(Clone, Copy, Default)]
pub struct PinnedSource<'a> {
    pub snapshot: Option<&'a serde_json::Value>,
    pub manifest: Option<&'a FileManifest>,
}

/// Goes on until it is dropped.
pub trait Fetching: Send + Sync {
    /// The most that it hands to a split, which holds that beside its own memory.
    fn memory_of(&self, split: u32) -> usize;
}

#[derive(Debug, Clone, Copy)]
pub struct SplitSize {
    /// At most so many, if the source tells.
    pub rows: Option<u64>,
    /// Whether it gives all of them, with none deleted or aborted.
    pub is_exact: bool,
    /// About how many bytes reading it holds.
    pub memory: usize,
}

pub trait SplitReader {
    /// The next rows. None comes only after the last, once their number has been checked.
    fn next(&mut self) -> Result<Option<Rows>>;

    /// In all the rows that it has given.
    fn changed_values(&self) -> ChangedValues {
        ChangedValues::default()
    }
}

/// How many values a reader did not give as the source stores them.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChangedValues {
    pub nulled: u64,
    pub cut: u64,
    pub rounded: u64,
}
