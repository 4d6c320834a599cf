//! Which rows of a transactional table's files are alive.
//!
//! A partition is a set of base and delta folders. The [`snapshot`] says which writes count, [`layers`] picks
//! the folders that hold them, and [`listing`] finds their files. Every row has a key, stored in
//! [`events`] or else counted. A row is alive if its write counts and no later event has its key.
//! That one rule serves both of Hive's layouts:
//!
//! ```text
//! base_5          insert k1, insert k2, insert k3
//! delta_6_6       update k2                          (Hive 1 and 2)
//! delete_delta_7  delete k3                          (Hive 3, which also has delta_7: insert k4)
//! alive           k1 of base_5, k2 of delta_6_6, k4 of delta_7
//! ```
//!
//! So files are never merged with each other, and each is split by stripe as a plain one is. The
//! updates and deletes of a partition are sorted once into [`changes`]. A split reads its own keys
//! beside the changes in their range, which leaves one bit for each row, and then reads its rows.

mod changes;
mod events;
mod layers;
mod listing;
mod snapshot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rowferry_columns::Bitmap;
use rowferry_core::{CancelToken, Result, Settings, error, lock};
use rowferry_metastore::ReadLease;
use rowferry_sandbox::Chunk;

use crate::files::transactional::{FolderKind, is_events, refuse_events};
use crate::files::{DataFile, Deletes, SharedFile, rows_in};
use changes::{ChangeCache, ChangeFiles, Cursor};
use events::{Event, Key, Operation, Rank};
use layers::Layer;
pub use listing::{Contents, list};
pub use snapshot::{Ids, Snapshot, Snapshots, table_of};

pub struct AcidMerge {
    cache: ChangeCache,
    /// One for each file that [`add_partition`](Self::add_partition) has returned.
    states: Vec<Option<FileState>>,
    /// Those that count in the latest partition, which the next most likely shares.
    writes: Arc<Ids>,
    /// Held until every split is read.
    pub leases: Mutex<Vec<ReadLease>>,
}

/// A file whose rows may not all be alive.
struct FileState {
    /// For a file with no event columns, the one from which its rows are numbered.
    first: Option<Event>,
    writes: Arc<Ids>,
    layer: Option<Layer>,
    changes: Option<Arc<ChangeFiles>>,
}

impl AcidMerge {
    pub fn new(settings: &Settings, cancel: &CancelToken) -> Self {
        Self {
            cache: ChangeCache::new(settings, cancel),
            states: Vec::new(),
            writes: Arc::default(),
            leases: Mutex::default(),
        }
    }

    /// Takes a partition's files in path order, and returns those that may hold live rows.
    pub fn add_partition(&mut self, mut files: Vec<(DataFile, Option<Layer>)>, writes: &Ids) -> Result<Vec<DataFile>> {
        if *self.writes != *writes {
            self.writes = Arc::new(writes.clone());
        }
        files.retain(|(file, _)| !file.chunks.is_empty());
        files.iter().try_for_each(|(file, layer)| self.check(file, *layer))?;
        let changing = files.iter().filter_map(|(file, layer)| Some((file, (*layer)?))).filter(|(file, layer)| {
            let overlaps = layer.name.low <= layer.covered_before;
            layer.name.kind != FolderKind::Base && is_events(&file.schema) && (overlaps || !only_inserts(file))
        });
        let changing = Vec::from_iter(changing.map(|(file, layer)| (file.clone(), layer)));
        let changes =
            (!changing.is_empty()).then(|| Arc::new(ChangeFiles { files: changing, sorted: Mutex::default() }));

        let (mut rows_before, mut with_rows) = (HashMap::new(), Vec::new());
        for (file, layer) in files {
            if layer.is_some_and(|layer| layer.name.kind == FolderKind::DeleteDelta) {
                continue;
            }
            let (is_counted, writes) = (!is_events(&file.schema), self.writes.clone());
            let first =
                (is_counted && changes.is_some()).then(|| first_counted(&file, layer, &mut rows_before)).transpose()?;
            let needs_keys = !is_counted || changes.is_some();
            self.states.push(needs_keys.then(|| FileState { first, writes, layer, changes: changes.clone() }));
            with_rows.push(file);
        }
        Ok(with_rows)
    }

    fn check(&self, file: &DataFile, layer: Option<Layer>) -> Result<()> {
        let Some(Layer { name, .. }) = layer else { return refuse_events(file) };
        let fault = match name.kind {
            _ if is_events(&file.schema) => return Ok(()),
            FolderKind::DeleteDelta => "should hold delete events, but has other columns; restore it",
            FolderKind::Delta if !self.writes.has_all_or_aborted(name.low, name.high) => {
                "mixes writes from before and after the snapshot, which its rows do not tell apart; take a later one"
            }
            _ => return Ok(()),
        };
        Err(error!("{} {fault}", file.listed.show()))
    }
}

impl Deletes for AcidMerge {
    fn memory(&self, file: usize) -> Option<usize> {
        self.states[file].as_ref().map(|state| state.changes.as_ref().map_or(0, |_| self.cache.memory))
    }

    fn live_rows(
        &self,
        index: usize,
        file: &DataFile,
        opened: &SharedFile,
        chunks: &[Chunk],
    ) -> Result<Option<Bitmap>> {
        let Some(state) = &self.states[index] else { return Ok(None) };
        let changes = state.changes.as_ref().map(|files| self.cache.changes(files, &state.writes)).transpose()?;
        let (mut cursor, mut live) = (changes.as_deref().map(Cursor::new), Bitmap::default());
        let mut mark = |event: Event| {
            let latest = cursor.as_mut().map(|cursor| cursor.latest(event.key)).transpose()?.flatten();
            let stands = event.operation != Operation::Delete && latest.is_none_or(|latest| latest <= event.rank);
            live.push(stands && state.writes.has(event.rank.write));
            Ok(())
        };
        if let Some(first) = state.first {
            let start = chunks[0].first_row.unwrap_or(0);
            for row in start..start.saturating_add(rows_in(chunks).unwrap_or(0)) {
                mark(Event { key: Key { row: first.key.row.saturating_add_unsigned(row), ..first.key }, ..first })?;
            }
            return Ok(Some(live));
        }
        let is_base = state.layer.is_some_and(|layer| layer.name.kind == FolderKind::Base);
        let (mut last, was_taken_for_inserts) = (None::<Event>, !is_base && only_inserts(file));
        events::each(file, opened, chunks, state.layer.map_or(0, |layer| layer.precedence), |event| {
            if was_taken_for_inserts && event.operation != Operation::Insert {
                return Err(error!("it has changes that its footer denies; it is damaged, so restore it"));
            }
            let repeats = |last: Event| last.key == event.key && (is_base || last.rank == event.rank);
            if event.operation != Operation::Delete && last.replace(event).is_some_and(repeats) {
                return Err(error!(
                    "two rows have the same ROW__ID {}, as a faulty compaction or MERGE leaves them, and Hive would \
                     show only one; copy the rows that you want into a new table",
                    event.key
                ));
            }
            mark(event)
        })?;
        Ok(Some(live))
    }

    fn finish(&self) {
        // Had the cleaner taken a file, reading it would have failed.
        for cause in lock(&self.leases).drain(..).filter_map(|lease| lease.release().err()) {
            tracing::debug!("every file was read all the same: {cause}");
        }
    }
}

/// By the counts in its footer, if it has them. Their other figures are of no use: Hive 2.3 counts
/// the new rows of an update as deletes.
fn only_inserts(file: &DataFile) -> bool {
    let inserts = file.event_counts.as_deref().and_then(|counts| counts.split(',').next()?.parse().ok());
    inserts.is_some() && inserts == rows_in(&file.chunks)
}

/// The first row of a file from before the table was transactional, or from LOAD DATA. The count
/// runs on through the files of one bucket in one layer.
fn first_counted(file: &DataFile, layer: Option<Layer>, rows_before: &mut HashMap<(u32, u16), i64>) -> Result<Event> {
    let bucket = file.listed.entry.name().split_once('_').and_then(|(bucket, _)| bucket.parse().ok());
    let is_numbered = file.chunks.iter().all(|chunk| chunk.first_row.is_some());
    let (Some(bucket @ ..=events::MAX_BUCKET), Some(rows), true) = (bucket, rows_in(&file.chunks), is_numbered) else {
        return Err(error!(
            "{} is no ORC file named by its bucket, as 000000_0, so its rows cannot be matched with the table's \
             updates and deletes; move it out, or run a major compaction",
            file.listed.show()
        ));
    };
    let (write, statement, precedence) =
        layer.map_or((0, 0, 0), |layer| (layer.name.high, layer.name.statement.unwrap_or(0), layer.precedence));
    let next = rows_before.entry((precedence, bucket)).or_insert(0);
    let row = std::mem::replace(next, next.saturating_add_unsigned(rows));
    let key = Key { write, bucket: events::bucket_field(bucket, statement), row };
    Ok(Event { operation: Operation::Insert, key, rank: Rank { write, precedence } })
}
