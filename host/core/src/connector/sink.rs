//! A target that commits rows together with a record of them: a database's table, or several as shards.

use serde_json::Value;

use super::clock::ServerClock;
use super::lease::Lease;
use super::mode::{Mode, OnRepeat};
use super::shard::{Form, KeyLookup, MatchingRows, Shard};
use super::table::TargetTable;
use crate::checkpoint::{PreviousRun, RunStatus, WorkerSlice};
use crate::error::Result;
use crate::metrics::Metrics;
use crate::rows::{Records, Rows, shard_prefix};
use crate::tasks::{CancelToken, cores};
use crate::units::Allowance;

pub trait Sink: Send + Sync {
    fn info(&self) -> &SinkInfo;

    /// From 0. A sink that is not sharded has only that one.
    fn shard(&self, number: usize) -> &dyn Shard;

    /// Takes the job with this identity, or a worker's slice of it, from whoever had it. It waits a while for a
    /// live owner.
    fn lease<'a>(
        &'a self,
        job: &str,
        worker: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Box<dyn Lease + 'a>, Option<PreviousRun>)>;

    /// The job's latest run in each shard, or that of a worker by its run and number, without taking the lease.
    fn status(&self, job: &str, worker: Option<(&str, usize)>) -> Result<Vec<RunStatus>>;
}

/// What planning has found out.
#[derive(Clone)]
pub struct SinkInfo {
    /// The mapped columns, for the writer plugin to fit rows to.
    pub table: TargetTable,
    pub mode: Mode,
    /// How many tables it is made of, if their records' keys start with a [`shard_prefix`].
    pub shards: Option<usize>,
    /// The positions of the columns in whose order it takes rows fastest, if there are any.
    pub key_columns: Vec<usize>,
    /// Why it must be given its rows in source order instead, if it must.
    pub ordered_because: Option<&'static str>,
    /// Whether an update may have to wait for another row to give up a unique value.
    pub has_second_key: bool,
    /// Whether a row may have to wait for its parent in the same table.
    pub has_parents: bool,
    /// Whether beginning a run may change the table.
    pub has_pre_sql: bool,
    /// For each key by which a row can meet its earlier version, the columns in which a NULL prevents that.
    /// Empty if no row needs to, or every row can.
    pub nullable_keys: Vec<Vec<usize>>,
    /// For a mirror: how many of the table's rows it may delete.
    pub max_deletes: Option<Allowance>,
    /// An error if a run with no rows would destroy data.
    pub allow_empty: Result<()>,
    /// All of its settings that bear on which rows the table ends with.
    pub identity: Value,
    /// The time zones of the servers that run the job's SQL.
    pub clocks: Vec<ServerClock>,
    /// The statements that would create the tables which a run needs, if it was only checked.
    pub definitions: Vec<String>,
    /// Labelled lines for the plan.
    pub description: Vec<(&'static str, String)>,
}

impl SinkInfo {
    /// Whether a row that is written again takes the place of the one with its key.
    pub fn replaces_by_key(&self) -> bool {
        self.mode.on_repeat() == OnRepeat::LastWins && !self.key_columns.is_empty()
    }

    pub fn has_nullable_key(&self) -> bool {
        self.key_columns.iter().any(|&column| self.table.columns[column].nullable)
    }
}

/// A [`Shard`]'s methods over all shards. Each key starts with its shard, so the sort brings a shard's rows
/// together and no transaction spans two.
impl dyn Sink + '_ {
    pub fn shard_count(&self) -> usize {
        self.info().shards.unwrap_or(1)
    }

    pub fn with_prefix(&self, shard: usize, records: Records) -> Records {
        if self.info().shards.is_some() { records.prefixed(&shard_prefix(shard)) } else { records }
    }

    pub fn encode(&self, Placement { split, shard }: Placement, rows: &Rows, with_keys: bool) -> Records {
        self.with_prefix(shard, self.shard(shard).encode(split, rows, with_keys))
    }

    pub fn encode_comparably(&self, Placement { split, shard }: Placement, rows: &Rows, form: Form) -> Records {
        self.with_prefix(shard, self.shard(shard).encode_comparably(split, rows, form))
    }

    pub fn values_of(&self, payload: &[u8]) -> Vec<Option<String>> {
        self.shard(0).values_of(payload)
    }

    pub fn scan(&self, form: Form, deliver: impl Fn(Records) -> Result<()> + Sync, cancel: &CancelToken) -> Result<()> {
        cancel.distribute(cores(), self.shard_count(), |(): &mut (), shard| {
            self.shard(shard).scan(form, &|records| deliver(self.with_prefix(shard, records)))
        })
    }

    /// In every shard, since the row may have been about to move to another.
    pub fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows> {
        let mut found = MatchingRows::default();
        for shard in 0..self.shard_count() {
            let MatchingRows { rows, ambiguity } = self.shard(shard).find(keys)?;
            self.with_prefix(shard, rows).iter().for_each(|record| found.rows.push_record(record));
            found.ambiguity = found.ambiguity.max(ambiguity);
        }
        Ok(found)
    }
}

/// Where some rows come from, and which shard they go to.
#[derive(Debug, Clone, Copy)]
pub struct Placement {
    pub split: u32,
    pub shard: usize,
}

/// What a sink is planned for. Only for a run may it create its table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Run,
    Verify,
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
