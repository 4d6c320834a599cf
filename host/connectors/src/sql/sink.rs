//! One table, or several on any servers, as a sink.
//!
//! Each shard has its own connections, and keeps its progress on its own server, under the one run's id.

use std::collections::{BTreeMap, HashSet};

use rowferry_core::checkpoint::{Acknowledgement, PreviousRun, RunDigest, RunHeader, RunStatus, WorkerSlice};
use rowferry_core::connector::{Action, Channel, Lease, Shard, Sink, SinkInfo, Start};
use rowferry_core::rows::{Records, shard_prefix};
use rowferry_core::{Metrics, Result, counted};

use super::dialect::{Dialect, Table};
use super::lease::TableLease;

/// How many a plan lists.
const SHOWN_SHARDS: usize = 8;

pub struct SqlSink<D> {
    tables: Vec<Table<D>>,
    info: SinkInfo,
}

impl<D: Dialect> SqlSink<D> {
    /// There is at least one, and all have the same mapped columns, key and mode.
    pub fn new(shards: Vec<D>) -> Self {
        let described = |dialect: D| {
            let (info, options) = dialect.describe();
            Table { dialect, info, options }
        };
        let tables = Vec::from_iter(shards.into_iter().map(described));
        let info = if tables[0].options.shard.is_some() { info_of_shards(&tables) } else { tables[0].info.clone() };
        Self { tables, info }
    }
}

fn info_of_shards<D>(tables: &[Table<D>]) -> SinkInfo {
    let (all, mut seen) = (|| tables.iter().map(|table| &table.info), HashSet::new());
    let place = |table: &Table<D>| format!("{} at {}", table.info.table.name, table.options.address);
    let places = tables.iter().take(SHOWN_SHARDS).map(place).chain(tables.get(SHOWN_SHARDS).map(|_| "…".to_owned()));
    let target = ("target", format!("{}: {}", counted(tables.len(), "shard"), Vec::from_iter(places).join(", ")));
    let first = tables[0].info.clone();
    let other_lines = first.description.into_iter().filter(|line| line.0 != "target");
    SinkInfo {
        shards: Some(tables.len()),
        ordered_because: all().find_map(|info| info.ordered_because),
        has_second_key: all().any(|info| info.has_second_key),
        has_parents: all().any(|info| info.has_parents),
        has_pre_sql: all().any(|info| info.has_pre_sql),
        nullable_keys: all().map(|info| &info.nullable_keys).find(|keys| !keys.is_empty()).cloned().unwrap_or_default(),
        allow_empty: all().try_for_each(|info| info.allow_empty.clone()),
        identity: all().map(|info| info.identity.clone()).collect(),
        clocks: all().flat_map(|info| &info.clocks).cloned().collect(),
        definitions: all().flat_map(|info| &info.definitions).filter(|sql| seen.insert(*sql)).cloned().collect(),
        description: [target].into_iter().chain(other_lines).collect(),
        ..first
    }
}

impl<D: Dialect> Sink for SqlSink<D> {
    fn info(&self) -> &SinkInfo {
        &self.info
    }

    fn shard(&self, number: usize) -> &dyn Shard {
        &self.tables[number].dialect
    }

    fn lease<'a>(
        &'a self,
        job: &str,
        worker: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Box<dyn Lease + 'a>, Option<PreviousRun>)> {
        // One connection holds the locks of all shards on a server, since there may be hundreds.
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        self.tables.iter().for_each(|table| servers.entry(&table.options.address).or_default().push(table));
        let lock = |tables: Vec<&Table<D>>| {
            let rival = match self.info.mode.owns_table() {
                _ if worker.is_some() => "another worker with this share".to_owned(),
                true => format!("another job that overwrites or mirrors {}", tables[0].info.table.name),
                false => "another copy of this job".to_owned(),
            };
            let keys = tables.iter().map(|table| table.key_of(job, worker.map(WorkerSlice::place)));
            tables[0].dialect.lock_jobs(keys.collect(), &rival)
        };
        let _locks = servers.into_values().map(lock).collect::<Result<_>>()?;

        let taken = self.tables.iter().map(|table| TableLease::take(table, job, worker, metrics));
        let (mut leases, runs): (Vec<_>, Vec<_>) = taken.collect::<Result<_>>()?;
        let is_any_closed = runs.iter().flatten().any(|run| run.totals.is_some());
        let mut previous = join(runs, leases.iter().all(|lease| lease.owner.progress.is_some()));
        if let Some(previous) = &mut previous {
            leases.iter_mut().for_each(|lease| lease.is_previous_open = previous.is_open());
            previous.rejections_are_final |= is_any_closed;
            // A mirror compares again, and could not write what it finds to a shard that is closed.
            if previous.totals.is_none() && is_any_closed && self.info.max_deletes.is_some() {
                previous.obstacle.get_or_insert_with(|| "it was closed on only some shards".to_owned());
            }
        }
        Ok((Box::new(SqlLease { leases, is_sharded: self.info.shards.is_some(), _locks }), previous))
    }

    fn status(&self, job: &str, worker: Option<(&str, usize)>) -> Result<Vec<RunStatus>> {
        self.tables.iter().map(|table| table.status(job, worker)).collect()
    }
}

/// The run that the shards' records tell of. A run writes no row until it has begun on all of them,
/// and forgets its entries only once it has finished on all.
fn join(runs: Vec<Option<PreviousRun>>, all_keep_progress: bool) -> Option<PreviousRun> {
    let (count, mut runs) = (runs.len(), Vec::from_iter(runs.into_iter().flatten()));
    let is_whole = runs.len() == count && runs.iter().all(|run| run.header.id == runs[0].header.id);
    let Some(unfinished) = runs.iter().position(|run| run.totals.is_none()) else {
        return runs.pop().filter(|_| is_whole);
    };
    let mut joined = runs.swap_remove(unfinished);
    for run in runs.into_iter().filter(|run| is_whole || run.totals.is_none()) {
        joined.commits.extend(run.commits);
        joined.idle = joined.idle.min(run.idle);
        joined.obstacle = joined.obstacle.or(run.obstacle);
    }
    if is_whole {
        return Some(joined);
    }
    let may_have_written = !joined.commits.is_empty() || joined.obstacle.is_some() || !all_keep_progress;
    may_have_written.then(|| PreviousRun { obstacle: Some("not every shard has a record of it".to_owned()), ..joined })
}

struct SqlLease<'a, D: Dialect> {
    leases: Vec<TableLease<'a, D>>,
    is_sharded: bool,
    _locks: Vec<Box<dyn Send + Sync>>,
}

impl<'a, D: Dialect> SqlLease<'a, D> {
    /// Each table's lease, with its own of the `records`.
    fn with_own(&self, records: &Records) -> impl Iterator<Item = (&TableLease<'a, D>, Records)> {
        let is_own = |shard, key: &[u8]| !self.is_sharded || key.starts_with(&shard_prefix(shard));
        let own = move |shard| records.iter().filter(|row| is_own(shard, row.key())).collect();
        self.leases.iter().zip((0..).map(own))
    }
}

impl<D: Dialect> Lease for SqlLease<'_, D> {
    fn check_divisible(&self) -> Result<()> {
        self.leases.iter().try_for_each(TableLease::check_divisible)
    }

    fn check_start(&self, header: &RunHeader, start: Start) -> Result<()> {
        self.leases.iter().try_for_each(|lease| lease.check_start(header, start))
    }

    fn begin(&self, header: &RunHeader, start: Start) -> Result<()> {
        self.leases.iter().try_for_each(|lease| lease.begin(header, start))
    }

    fn resume(&self, written: u64, samples: &Records) -> Result<()> {
        self.with_own(samples).try_for_each(|(lease, samples)| lease.resume(written, &samples))
    }

    fn open_channel(&self, shard: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>> {
        self.leases[shard].open_channel(number, action)
    }

    /// The last shard alone keeps the `digest`, so that one statement acknowledges the run.
    fn finish(&self, digest: Option<&RunDigest>) -> Result<Acknowledgement> {
        // No shard is swapped or closed while another may still turn out to have lost rows.
        self.leases.iter().filter(|_| self.is_sharded).try_for_each(TableLease::check_complete)?;
        self.leases.iter().try_for_each(TableLease::publish)?;
        let last = self.leases.len() - 1;
        self.leases.iter().enumerate().try_for_each(|(shard, lease)| lease.close(digest.filter(|_| shard == last)))?;
        self.leases.iter().try_for_each(TableLease::clean_up)?;
        self.leases[last].acknowledgement()
    }

    fn confirm(&self, samples: &Records) -> Result<Acknowledgement> {
        self.with_own(samples).try_fold(None, |_, (lease, samples)| lease.confirm(&samples))
    }

    fn is_resumable(&self) -> bool {
        self.leases.iter().any(|lease| lease.owner.keeps_records())
    }
}
