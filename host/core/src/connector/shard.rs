//! One table's rows: how they are encoded, and how they are found again.

use rowferry_columns::Batch;

use crate::error::Result;
use crate::rows::{Record, RecordStream, Records, Rows};

/// One of a sink's tables. The keys that it gives have no [`shard_prefix`](crate::rows::shard_prefix).
pub trait Shard: Send + Sync {
    /// For a channel to write.
    fn encode(&self, split: u32, rows: &Rows, with_keys: bool) -> Records;

    /// As text, one for each mapped column.
    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>>;

    /// Whether some of these records have a NULL in their key, and so meet no row.
    fn would_double(&self, records: &Records) -> bool;

    /// For comparing a source with the table: records of the same row have the same key, and their
    /// payloads start with the same [digest](crate::rows::DIGEST_BYTES).
    fn encode_comparably(&self, split: u32, rows: &Rows, form: Form) -> Records;

    /// Reads the table, or the job's slice of it, at one instant and as such records.
    fn scan(&self, form: Form, deliver: &dyn Fn(Records) -> Result<()>) -> Result<()>;

    /// The table's rows that may be earlier versions of the source's with these `keys`.
    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows>;

    /// Whether the order of rows with different keys may bear on what the table ends with. It is known once
    /// all are encoded. Rows that collide need no order where that fails the job either way.
    fn may_collide(&self, allows_bad_rows: bool) -> bool;

    /// Gives a record for each unique value of the `rows`, with the same key wherever the table holds
    /// two values equal. The order of two rows matters if their records share a key and differ in payload.
    fn unique_values(&self, rows: &mut dyn RecordStream, deliver: &dyn Fn(Records) -> Result<()>) -> Result<()>;

    /// Pairs of positions among rejected `rows`: one, and another that must be written before it.
    fn dependencies(&self, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>>;

    /// For each of the `records` that has a unique key: its comparable key with no shard, and as payload
    /// its shard's prefix and what a channel needs to delete it.
    fn addresses(&self, records: &Records) -> Records;

    /// Hands on those of the `addresses`, which are sorted, whose keys the table has.
    fn look_up(&self, addresses: &mut dyn RecordStream, found: &mut dyn FnMut(Record<'_>) -> Result<()>) -> Result<()>;

    /// The same for two shards only if they are one table.
    fn place(&self) -> Result<String>;

    /// Why a row cannot leave this shard for another, if it cannot.
    fn obstacle_to_moving(&self) -> Result<Option<String>>;
}

/// What follows the digest in a comparable record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// The row's values, to be shown.
    Shown,
    /// The payload that a channel needs to write the source's row, or to delete the table's.
    Actionable,
}

#[derive(Clone, Copy)]
pub enum KeyLookup<'a> {
    /// Only the key's columns, fitted.
    Fitted(&'a Batch),
    /// Those of records to be written, which the comparison has paired with no row.
    Missing(&'a Records),
}

#[derive(Default)]
pub struct MatchingRows {
    /// As comparable records with no payload.
    pub rows: Records,
    pub ambiguity: Ambiguity,
}

/// The rows that could not be ruled out, since no key finds the right one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ambiguity {
    #[default]
    None,
    NullKeys,
    All,
}

impl Ambiguity {
    pub fn covers(self, has_unique_key: bool) -> bool {
        self == Self::All || self == Self::NullKeys && !has_unique_key
    }
}
