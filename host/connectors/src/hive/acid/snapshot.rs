//! Which writes a run sees. A run stores this with its progress, under the names of these fields.

use std::collections::BTreeMap;

use rowferry_metastore::IdList;
use serde::{Deserialize, Serialize};

use crate::storage::{Location, above_partitions};

/// A source's paths may lead to several tables, and since Hive 3 each numbers its own writes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshots {
    /// For all that is in none of the `tables`.
    #[serde(flatten)]
    pub usual: Snapshot,
    /// Those that were looked up by their folders, by [`table_of`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, Snapshot>,
}

impl Snapshots {
    pub fn of(&self, partition: &Location) -> &Snapshot {
        if self.tables.is_empty() { &self.usual } else { self.tables.get(&table_of(partition)).unwrap_or(&self.usual) }
    }
}

/// The identity of the folder above a partition's.
pub fn table_of(partition: &Location) -> String {
    partition.storage.identity(above_partitions(&partition.path()))
}

/// By default every write that has left a file, which is all that files alone can tell.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The numbers in the names of folders and in events: before Hive 3, those of transactions.
    pub writes: Ids,
    /// For the folders that a compactor has named by its transaction.
    pub transactions: Ids,
    /// Whether the metastore is known to be of Hive 3 or later.
    pub has_write_ids: bool,
}

impl Snapshot {
    pub fn is_from_metastore(&self) -> bool {
        self.transactions.high_watermark < i64::MAX
    }
}

impl From<&metastore::Snapshot> for Snapshot {
    fn from(snapshot: &metastore::Snapshot) -> Self {
        let ids = |list: &IdList| Ids::new(list.high_watermark, &list.open, &list.aborted);
        Self {
            writes: ids(snapshot.writes()),
            transactions: ids(&snapshot.transactions),
            has_write_ids: snapshot.write_ids.is_some(),
        }
    }
}

/// All ids up to a watermark, but for the open and the aborted ones.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ids {
    high_watermark: i64,
    /// Sorted, as is `left_out`.
    open: Vec<i64>,
    /// Open or aborted.
    left_out: Vec<i64>,
}

impl Default for Ids {
    fn default() -> Self {
        Self::new(i64::MAX, &[], &[])
    }
}

impl Ids {
    pub fn new(high_watermark: i64, open: &[i64], aborted: &[i64]) -> Self {
        let sorted = |mut ids: Vec<i64>| {
            ids.sort_unstable();
            ids.dedup();
            ids
        };
        Self { high_watermark, open: sorted(open.to_vec()), left_out: sorted([open, aborted].concat()) }
    }

    /// The ids that both have.
    pub fn within(&self, other: &Self) -> Self {
        let (open, left_out) = ([&*self.open, &other.open].concat(), [&*self.left_out, &other.left_out].concat());
        Self::new(self.high_watermark.min(other.high_watermark), &open, &left_out)
    }

    pub fn has(&self, id: i64) -> bool {
        id <= self.high_watermark && self.left_out.binary_search(&id).is_err()
    }

    pub fn is_open(&self, id: i64) -> bool {
        self.open.binary_search(&id).is_ok()
    }

    pub fn is_later(&self, id: i64) -> bool {
        id > self.high_watermark
    }

    pub fn has_any(&self, low: i64, high: i64) -> bool {
        let high = high.min(self.high_watermark);
        low <= high && count_within(&self.left_out, low, high) as u64 <= high.abs_diff(low)
    }

    /// Whether what a compactor made of this range holds no write that is not seen. It leaves
    /// aborted ones out.
    pub fn has_all_or_aborted(&self, low: i64, high: i64) -> bool {
        high <= self.high_watermark && count_within(&self.open, low, high) == 0
    }
}

fn count_within(sorted: &[i64], low: i64, high: i64) -> usize {
    sorted.partition_point(|&id| id <= high).saturating_sub(sorted.partition_point(|&id| id < low))
}

use rowferry_metastore as metastore;
