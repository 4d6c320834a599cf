//! The updates and deletes of a partition, as keys in order.
//!
//! They are read once, when the partition's first split needs them, and go through the same sort
//! as rows do: past a few megabytes they lie compressed on disk. A [`Cursor`] holds only the block
//! around its key, so memory does not grow with the deletes, nor time with the splits.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use rowferry_core::rows::{Origin, Record, RecordStream, Records};
use rowferry_core::sort::{Index, Merge, Sorter};
use rowferry_core::{CancelToken, Metrics, Result, Settings, lock};

use super::events::{self, Event, Key, Operation, Rank};
use super::layers::Layer;
use super::snapshot::Ids;
use crate::files::transactional::FolderKind;
use crate::files::{DataFile, Prefetcher};

const MAX_MEMORY: usize = 16 << 20;
const EVENTS_PER_BATCH: usize = 4096;
/// In Hive 3's layout a delete stands whenever it was made.
const ABOVE_ALL: Rank = Rank { write: i64::MAX, precedence: u32::MAX };

/// The files of a partition that may hold events which outdate others.
pub struct ChangeFiles {
    pub files: Vec<(DataFile, Layer)>,
    pub sorted: Mutex<Weak<Index>>,
}

/// Sorts partitions' changes on demand, and lets them go once the splits have moved on.
pub struct ChangeCache {
    pub memory: usize,
    spill_dir: PathBuf,
    cancel: CancelToken,
    /// Kept for the next split, which is most likely of the same partition.
    latest: Mutex<Option<Arc<Index>>>,
}

impl ChangeCache {
    pub fn new(settings: &Settings, cancel: &CancelToken) -> Self {
        let (memory, spill_dir) = (MAX_MEMORY.min(settings.memory.0 / 16), settings.spill_dir.clone());
        Self { memory, spill_dir, cancel: cancel.clone(), latest: Mutex::default() }
    }

    pub fn changes(&self, files: &ChangeFiles, writes: &Ids) -> Result<Arc<Index>> {
        let mut sorted = lock(&files.sorted);
        if let Some(changes) = sorted.upgrade() {
            return Ok(changes);
        }
        let changes = Arc::new(self.sort(files, writes)?);
        *sorted = Arc::downgrade(&changes);
        *lock(&self.latest) = Some(changes.clone());
        Ok(changes)
    }

    fn sort(&self, files: &ChangeFiles, writes: &Ids) -> Result<Index> {
        let (uncounted, mut batch) = (Metrics::default(), Records::default());
        let sorter = Sorter::new(self.memory / 4 * 3, &self.spill_dir, &uncounted);
        let ahead = Prefetcher::of_files(
            files.files.iter().map(|(file, _)| file.listed.clone()),
            self.memory / 4,
            &self.cancel,
        );
        for (index, (file, layer)) in files.files.iter().enumerate() {
            let visit = |event: Event| {
                let outdates = event.operation != Operation::Insert || event.rank.write <= layer.covered_before;
                if outdates && writes.has(event.rank.write) {
                    let rank = if layer.name.kind == FolderKind::DeleteDelta { ABOVE_ALL } else { event.rank };
                    // A rank has the shape of an origin, which saves each record a payload.
                    batch.push(&event.key.bytes(), Origin { split: rank.precedence, ordinal: rank.write as u64 }, &[]);
                }
                if batch.count() < EVENTS_PER_BATCH {
                    return Ok(());
                }
                self.cancel.check().and_then(|()| sorter.add(std::mem::take(&mut batch)))
            };
            let read = ahead.with(index, |opened| events::each(file, opened, &file.chunks, layer.precedence, visit));
            read.map_err(|cause| cause.within(format_args!("its changes in {}", file.listed.show())))?;
        }
        sorter.add(batch)?;
        let mut sorted = sorter.finish();
        sorted.fit_ranges_into(self.memory / 4, 1, &self.cancel)?;
        Ok(sorted.into_index())
    }
}

type KeyBytes = [u8; Key::BYTES];

/// Looks up keys: quickly if they rise, as in Hive's files, and correctly in any order.
pub struct Cursor<'a> {
    index: &'a Index,
    records: Option<Merge<'a>>,
    /// The first change past the last key.
    ahead: Option<(KeyBytes, Rank)>,
    last: Option<(KeyBytes, Option<Rank>)>,
}

impl<'a> Cursor<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self { index, records: None, ahead: None, last: None }
    }

    /// The rank of the highest change to a key.
    pub fn latest(&mut self, key: Key) -> Result<Option<Rank>> {
        let key = key.bytes();
        match self.last {
            Some((last, answer)) if last == key => return Ok(answer),
            Some((last, _)) if last < key => {}
            _ => {
                self.records = Some(self.index.records_from(&key));
                self.advance()?;
            }
        }
        let mut latest = None;
        while let Some((ahead, rank)) = self.ahead.filter(|(ahead, _)| *ahead <= key) {
            latest = latest.max((ahead == key).then_some(rank));
            self.advance()?;
        }
        self.last = Some((key, latest));
        Ok(latest)
    }

    fn advance(&mut self) -> Result<()> {
        let change = |record: Record<'_>| {
            let Origin { split: precedence, ordinal } = record.origin();
            Some((record.key().try_into().ok()?, Rank { write: ordinal as i64, precedence }))
        };
        self.ahead = self.records.as_mut().map(RecordStream::next).transpose()?.flatten().and_then(change);
        Ok(())
    }
}
