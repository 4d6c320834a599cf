//! Where rows go.

use std::collections::HashSet;

use rowferry_columns::Batch;
use serde_json::Value;

use super::clock::ServerClock;
use super::table::TargetTable;
use crate::checkpoint::{CommitRecord, PreviousRun, RejectedRow, RunDigest, RunHeader, RunStatus, WorkerSlice};
use crate::error::Result;
use crate::metrics::Metrics;
use crate::rows::Rows;
use crate::rows::records::{Record, RecordStream, Records};
use crate::units::Allowance;

/// A table, with the source's columns mapped onto it.
pub trait Sink: Send + Sync {
    /// The mapped columns, for the writer plugin to fit rows to.
    fn table(&self) -> &TargetTable;

    /// How many tables it is made of, if their records' keys start with a [`shard_prefix`](crate::rows::records::shard_prefix).
    fn shards(&self) -> Option<usize> {
        None
    }

    /// The positions of the columns in whose order it takes rows fastest, if there are any.
    fn key_columns(&self) -> Vec<usize>;

    /// Whether it must be given its rows in source order instead.
    fn keeps_order(&self) -> bool;

    /// Whether an update may have to wait for another row to give up a unique value.
    fn has_second_key(&self) -> bool;

    /// Whether a row may have to wait for its parent in the same table.
    fn has_parents(&self) -> bool;

    /// Whether the order of rows with different keys may bear on what the table ends with. It is known once
    /// all are encoded. Rows that collide need no order where that fails the job either way.
    fn may_collide(&self, allows_bad_rows: bool) -> bool;

    /// Gives a record for each unique value of a shard's `rows`, with the same key wherever the table holds
    /// two values equal. The order of two rows matters if their records share a key and differ in payload.
    fn unique_values(
        &self,
        shard: usize,
        rows: &mut dyn RecordStream,
        deliver: &dyn Fn(Records) -> Result<()>,
    ) -> Result<()>;

    /// Pairs of positions among a shard's refused `rows`: one, and another that must be written before it.
    fn dependencies(&self, shard: usize, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>>;

    /// For each key by which a row can meet its earlier self, the columns in which a NULL prevents that.
    /// Empty if no row needs to, or every row can.
    fn nullable_keys(&self) -> &[Vec<usize>];

    /// Whether the table holds at most one row with this key. Not so if it has a NULL.
    fn is_unique(&self, key: &[u8]) -> bool;

    /// What becomes of rows that share such a key.
    fn on_repeat(&self) -> OnRepeat;

    /// If the table is to become the source by a comparison: how many of its rows that may delete.
    fn max_deletes(&self) -> Option<Allowance>;

    fn encode(&self, placement: Placement, rows: &Rows, with_keys: bool) -> Records;

    /// As text, one for each mapped column.
    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>>;

    /// Fails if a run with no rows would destroy data.
    fn allow_empty(&self) -> Result<()>;

    /// Whether a run ends the rows that the source lacks.
    fn deletes_extra_rows(&self) -> bool;

    /// Whether beginning a run may change the table.
    fn prepares_table(&self) -> bool;

    /// All of its settings that bear on which rows the table ends with.
    fn identity(&self) -> Value;

    /// Whether a row that is written again takes the place of the one with its key.
    fn replaces_by_key(&self) -> bool {
        self.on_repeat() == OnRepeat::LastWins && !self.key_columns().is_empty()
    }

    fn has_nullable_key(&self) -> bool {
        self.key_columns().into_iter().any(|column| self.table().columns[column].nullable)
    }

    /// Whether some of these records have a NULL in their key, and so meet no row.
    fn would_double(&self, records: &Records) -> bool;

    /// Takes the job with this identity, or a share of it, from whoever had it. It waits a while for a live owner.
    fn lease<'a>(
        &'a self,
        job: &str,
        share: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Box<dyn Lease + 'a>, Option<PreviousRun>)>;

    /// The job's latest run in each shard, or that of a share by its run and number, without claiming it.
    fn status(&self, job: &str, share: Option<(&str, usize)>) -> Result<Vec<RunStatus>>;

    /// For comparing a source with the table: records of the same row have the same key, and their
    /// payloads start with the same [digest](crate::rows::records::DIGEST_BYTES).
    fn encode_comparably(&self, placement: Placement, rows: &Rows, form: Form) -> Records;

    /// Reads the table, or the job's slice of it, at one instant and as such records.
    fn scan(&self, form: Form, deliver: &(dyn Fn(Records) -> Result<()> + Sync)) -> Result<()>;

    /// The table's rows that may be the old selves of the source's with these `keys`.
    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows>;

    /// For each of the `records` that has a unique key: its comparable key with no shard, and as payload
    /// its shard's prefix and what a channel needs to delete it.
    fn addresses(&self, records: &Records) -> Records;

    /// Hands on those of the `addresses`, which are sorted, whose keys the shard has.
    fn look_up(
        &self,
        shard: usize,
        addresses: &mut dyn RecordStream,
        found: &mut dyn FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()>;

    /// The same for two shards only if they are one table.
    fn place(&self, shard: usize) -> Result<String>;

    /// Why a row cannot leave this shard for another, if it cannot.
    fn obstacle_to_moving(&self, shard: usize) -> Result<Option<String>>;

    /// The time zones of the servers that run the job's SQL.
    fn clocks(&self) -> Vec<ServerClock>;

    /// The statements that would create the tables which a run needs, if it was only checked.
    fn definitions(&self) -> Vec<&str>;

    /// Labelled lines for the plan.
    fn describe(&self) -> Vec<(&'static str, String)>;
}

/// The keys in `[writer]` that say which shard a row goes to.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct RouteConfig {
    /// An expression, as in `map`, for the number of a row's shard, from 0.
    pub shard_by: Option<String>,
    /// Whether each file, table or query of the source goes to the shard at its own position. Default: `false`.
    pub pair_shards: Option<crate::units::Switch>,
    /// Where a key is unique, if `shard_by` reads other columns: in `"all_shards"`, so that a row moves, or only in
    /// its `"shard"`. Default: a key that another shard has stops the run.
    #[schemars(extend("enum" = KEY_SCOPES.map(|(name, _)| name)))]
    pub key_scope: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyScope {
    AllShards,
    Shard,
}

pub const KEY_SCOPES: [(&str, KeyScope); 2] = [("all_shards", KeyScope::AllShards), ("shard", KeyScope::Shard)];

/// Where some rows come from, and which shard they go to.
#[derive(Debug, Clone, Copy)]
pub struct Placement {
    pub split: u32,
    pub shard: usize,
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

/// What a channel does with its records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// What the job's mode says. After a comparison, they are new rows.
    Write,
    Update,
    Delete,
}

/// What a sink is planned for. Only for a run may it create its table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Run,
    Verify,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnRepeat {
    LastWins,
    FirstWins,
    BadRow,
}

/// The sole right to write a job's rows.
///
/// A run calls [`begin`](Self::begin) or [`resume`](Self::resume), commits on several channels, and
/// calls [`finish`](Self::finish).
pub trait Lease: Send + Sync {
    /// Fails if workers could not keep their progress in the target.
    fn check_divisible(&self) -> Result<()>;

    /// Fails if it is plain already that [`begin`](Self::begin) would find an unfinished run's rows in its way.
    fn check_start(&self, header: &RunHeader, start: Start) -> Result<()>;

    /// Forgets the past, and does what must happen before the first row. It comes as late as it can. It fails
    /// unless the rows of unfinished runs are gone by then, or will be replaced.
    fn begin(&self, header: &RunHeader, start: Start) -> Result<()>;

    /// Goes on with the past run, if the table still has the rows `written`, among them the `samples`,
    /// and those of its complete shares.
    fn resume(&self, written: u64, samples: &Records) -> Result<()>;

    /// A shard's channels have a `number` from 0. None if it takes no more, which is never so for the first.
    fn open_channel(&self, shard: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>>;

    /// Does what must happen once every row is committed, and closes the run. A share only says that it is complete.
    /// With a `digest`, the run stays unreported until the process exits.
    fn finish(&self, digest: Option<&RunDigest>) -> Result<()>;

    /// Takes the past run's success for this process's own, if the table still has its rows, among them the `samples`.
    fn confirm(&self, samples: &Records) -> Result<()>;
}

/// What bears on whether a new run may begin.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    /// Whether the user answers for the rows that unfinished runs have left.
    pub is_forced: bool,
    /// Whether no unique key would stop some of its rows from being added twice.
    pub has_keyless_rows: bool,
}

/// One connection.
pub trait Channel: Send {
    /// Returns once the target can bear another transaction.
    fn wait_for_room(&mut self) -> Result<()>;

    /// Writes the records, in their order, in one transaction with the `account` of them. It leaves
    /// out the bad ones, and commits nothing if those are more than it `tolerates`. It retries what
    /// is worth retrying.
    fn commit(
        &mut self,
        records: &Records,
        tolerates: Tolerance<'_>,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult>;

    /// Deletes the `old` rows and writes the `new` in one transaction. If it refuses any, it commits nothing.
    fn exchange(
        &mut self,
        old: &Records,
        new: &Records,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult>;
}

/// Which refusals a transaction commits in spite of.
#[derive(Clone, Copy)]
pub struct Tolerance<'a> {
    pub bad_rows: u64,
    pub blocked: IfBlocked<'a>,
}

/// Is asked about a row that was refused for another's sake: one that has its unique value, or its missing parent.
pub type IfBlocked<'a> = &'a dyn Fn(Record<'_>) -> Result<Blocked>;

impl Tolerance<'_> {
    pub fn of(bad_rows: u64) -> Self {
        Self { bad_rows, blocked: &|_| Ok(Blocked::Bad) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blocked {
    Bad,
    /// It will be tried again after the others.
    Deferred,
    /// A later row takes its place, so it counts as written.
    Superseded,
}

/// All records that it does not mention were written.
#[derive(Default)]
pub struct CommitResult {
    /// They met an older row.
    pub ignored: usize,
    /// The table had them as they are.
    pub unchanged: usize,
    /// In the records' order.
    pub rejections: Vec<RejectedRow>,
    /// The ranks of those that were [deferred](Blocked::Deferred), and so have no fate yet.
    pub deferred: HashSet<Vec<u8>>,
}

impl CommitResult {
    /// Those of the transaction's `records` that were refused.
    pub fn refused<'a>(&'a self, records: &'a Records) -> impl Iterator<Item = (Record<'a>, &'a RejectedRow)> {
        let mut rejections = self.rejections.iter().peekable();
        records.iter().filter_map(move |record| Some((record, rejections.next_if(|next| next.rank == record.rank())?)))
    }

    /// For a transaction of so many `records`.
    pub fn counts(&self, records: usize, repeated: u64) -> CommitRecord {
        let written = (records - self.ignored - self.unchanged - self.rejections.len() - self.deferred.len()) as u64;
        let (ignored, unchanged) = (self.ignored as u64, self.unchanged as u64);
        CommitRecord { transactions: 1, written, ignored, unchanged, repeated, ..CommitRecord::default() }
    }
}
