//! Several tables, on any servers, as one sink.
//!
//! Each record's key starts with its shard, so the sort brings a shard's rows together and no
//! transaction spans two. Each shard has its own connections, and keeps its progress on its own
//! server, under the one run's id.

use std::collections::BTreeMap;

use rowferry_columns::{Field, Schema};
use rowferry_core::checkpoint::{PreviousRun, RunDigest, RunHeader, RunStatus, WorkerSlice};
use rowferry_core::connector::clock::ServerClock;
use rowferry_core::connector::sink::{
    Action, Channel, Form, KeyLookup, Lease, MatchingRows, OnRepeat, Placement, Purpose, Sink, Start,
};
use rowferry_core::connector::table::TargetTable;
use rowferry_core::error::{Result, error};
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::Rows;
use rowferry_core::rows::records::{Record, RecordStream, Records, shard_prefix};
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::{Allowance, counted};
use serde_json::Value;

use super::MySqlSink;
use super::protocol::advisory_lock::OwnerLock;
use super::protocol::lease::MySqlLease;
use super::settings::Settings;

/// How many a plan lists.
const SHOWN_SHARDS: usize = 8;

/// There is at least one, and all have the same mapped columns, key and mode.
pub struct Shards(Vec<MySqlSink>);

impl Shards {
    pub fn plan(
        shards: Vec<Settings>,
        purpose: Purpose,
        input: &[Field],
        mut fit: impl FnMut(&TargetTable) -> Result<Schema>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let (mut sinks, mut fitted) = (Vec::<MySqlSink>::new(), Schema::new());
        for settings in shards {
            let fit_once = |table: &TargetTable| {
                if sinks.is_empty() {
                    fitted = fit(table)?;
                }
                match sinks.first().and_then(|first| difference(&first.mapped, table)) {
                    Some(how) => Err(error!("all shards must have the same columns, but {how}").at_setting("table")),
                    None => Ok(fitted.clone()),
                }
            };
            let sink = MySqlSink::plan(settings, purpose, input, fit_once, cancel)?;
            let refuse = |why| Err(sink.settings.section.locate(error!("{why}").at_setting("table")));
            if sinks.first().is_some_and(|first| first.key != sink.key) {
                return refuse("all shards must have the same key, under the same collation");
            }
            if sink.settings.mode.owns_table() && sinks.iter().any(|other| place(other) == place(&sink)) {
                return refuse("two shards are the same table, and would delete each other's rows");
            }
            sinks.push(sink);
        }
        Ok(Self(sinks))
    }

    fn first(&self) -> &MySqlSink {
        &self.0[0]
    }
}

fn place(sink: &MySqlSink) -> String {
    format!("{} at {}", sink.settings.table, sink.settings.server.address)
}

fn difference(first: &TargetTable, other: &TargetTable) -> Option<String> {
    // Servers differ in whether they show an integer's width.
    let plain = |sql_type: &str| match sql_type.split_once("int(").zip(sql_type.split_once(')')) {
        Some(((size, _), (_, rest))) if size.chars().all(char::is_alphabetic) => format!("{size}int{rest}"),
        _ => sql_type.to_owned(),
    };
    let (one, _) = first.columns.iter().zip(&other.columns).find(|(one, another)| {
        (plain(&one.sql_type), one.nullable, &one.properties)
            != (plain(&another.sql_type), another.nullable, &another.properties)
    })?;
    Some(format!("{} differs in its type, character set or NULL between {} and {}", one.name, first.name, other.name))
}

impl Sink for Shards {
    fn table(&self) -> &TargetTable {
        self.first().table()
    }

    fn shards(&self) -> Option<usize> {
        Some(self.0.len())
    }

    fn key_columns(&self) -> Vec<usize> {
        self.first().key_columns()
    }

    fn keeps_order(&self) -> bool {
        self.0.iter().any(Sink::keeps_order)
    }

    fn has_second_key(&self) -> bool {
        self.0.iter().any(Sink::has_second_key)
    }

    fn has_parents(&self) -> bool {
        self.0.iter().any(Sink::has_parents)
    }

    fn may_collide(&self, allows_bad_rows: bool) -> bool {
        self.0.iter().any(|sink| sink.may_collide(allows_bad_rows))
    }

    fn unique_values(
        &self,
        shard: usize,
        rows: &mut dyn RecordStream,
        deliver: &dyn Fn(Records) -> Result<()>,
    ) -> Result<()> {
        self.0[shard].unique_values(0, rows, &|values| deliver(values.prefixed(&shard_prefix(shard))))
    }

    fn dependencies(&self, shard: usize, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>> {
        self.0[shard].dependencies(0, rows)
    }

    fn nullable_keys(&self) -> &[Vec<usize>] {
        self.0.iter().map(Sink::nullable_keys).find(|keys| !keys.is_empty()).unwrap_or_default()
    }

    fn is_unique(&self, key: &[u8]) -> bool {
        self.first().is_unique(key)
    }

    fn on_repeat(&self) -> OnRepeat {
        self.first().on_repeat()
    }

    fn max_deletes(&self) -> Option<Allowance> {
        self.first().max_deletes()
    }

    fn encode(&self, placement: Placement, rows: &Rows, with_keys: bool) -> Records {
        self.0[placement.shard].encode(placement, rows, with_keys).prefixed(&shard_prefix(placement.shard))
    }

    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>> {
        self.first().values_of(payload)
    }

    fn allow_empty(&self) -> Result<()> {
        self.0.iter().try_for_each(Sink::allow_empty)
    }

    fn deletes_extra_rows(&self) -> bool {
        self.first().deletes_extra_rows()
    }

    fn prepares_table(&self) -> bool {
        self.0.iter().any(Sink::prepares_table)
    }

    fn identity(&self) -> Value {
        self.0.iter().map(Sink::identity).collect()
    }

    fn would_double(&self, records: &Records) -> bool {
        self.first().would_double(records)
    }

    fn lease<'a>(
        &'a self,
        job: &str,
        share: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Box<dyn Lease + 'a>, Option<PreviousRun>)> {
        // One connection holds the locks of all shards on a server, since there may be hundreds.
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        self.0.iter().for_each(|sink| servers.entry(sink.settings.server.address.to_string()).or_default().push(sink));
        let owner_locks = servers.values().map(|sinks| MySqlLease::appear(sinks, job, share)).collect::<Result<_>>()?;
        let taken = self.0.iter().map(|sink| MySqlLease::take(sink, job, share, None, metrics));
        let (mut leases, previous_runs): (Vec<_>, Vec<_>) = taken.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let written = |previous: &Option<PreviousRun>| {
            previous.iter().flat_map(|previous| &previous.commits).map(|entry| entry.written).sum()
        };
        let written = previous_runs.iter().map(written).collect();
        let is_any_closed = previous_runs.iter().flatten().any(|previous| previous.totals.is_some());
        let mut previous = join(previous_runs, leases.iter().all(|lease| lease.progress.is_some()));
        leases
            .iter_mut()
            .for_each(|lease| lease.is_previous_open = previous.as_ref().is_some_and(PreviousRun::is_open));
        previous.iter_mut().for_each(|previous| previous.rejections_are_final |= is_any_closed);
        // A mirror compares again, and could not write what it finds to a shard that is closed.
        if let Some(previous) = previous
            .as_mut()
            .filter(|previous| previous.totals.is_none() && is_any_closed && self.max_deletes().is_some())
        {
            previous.obstacle.get_or_insert_with(|| "it was closed on only some shards".to_owned());
        }
        Ok((Box::new(ShardsLease { leases, written, _owner_locks: owner_locks }), previous))
    }

    fn status(&self, job: &str, share: Option<(&str, usize)>) -> Result<Vec<RunStatus>> {
        Ok(self
            .0
            .iter()
            .map(|sink| sink.status(job, share))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn encode_comparably(&self, placement: Placement, rows: &Rows, form: Form) -> Records {
        self.0[placement.shard].encode_comparably(placement, rows, form).prefixed(&shard_prefix(placement.shard))
    }

    fn scan(&self, form: Form, deliver: &(dyn Fn(Records) -> Result<()> + Sync)) -> Result<()> {
        self.first().cancel.distribute(rowferry_core::tasks::cores(), self.0.len(), |(): &mut (), shard| {
            self.0[shard].scan(form, &|records| deliver(records.prefixed(&shard_prefix(shard))))
        })
    }

    /// In every shard, since the row may have been about to move to another.
    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows> {
        let mut found = MatchingRows::default();
        for (shard, sink) in self.0.iter().enumerate() {
            let MatchingRows { rows, ambiguity } = sink.find(keys)?;
            rows.prefixed(&shard_prefix(shard)).iter().for_each(|record| found.rows.push_record(record));
            found.ambiguity = found.ambiguity.max(ambiguity);
        }
        Ok(found)
    }

    fn addresses(&self, records: &Records) -> Records {
        self.first().addresses(records)
    }

    fn look_up(
        &self,
        shard: usize,
        addresses: &mut dyn RecordStream,
        found: &mut dyn FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0[shard].look_up(0, addresses, found)
    }

    fn place(&self, shard: usize) -> Result<String> {
        self.0[shard].place(0)
    }

    fn obstacle_to_moving(&self, shard: usize) -> Result<Option<String>> {
        self.0[shard].obstacle_to_moving(0)
    }

    fn clocks(&self) -> Vec<ServerClock> {
        self.0.iter().flat_map(MySqlSink::clocks).collect()
    }

    fn definitions(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.0.iter().flat_map(Sink::definitions).filter(|sql| seen.insert(*sql)).collect()
    }

    fn describe(&self) -> Vec<(&'static str, String)> {
        let mut places = Vec::from_iter(self.0.iter().take(SHOWN_SHARDS).map(place));
        places.extend((self.0.len() > SHOWN_SHARDS).then(|| "…".to_owned()));
        let target = ("target", format!("{}: {}", counted(self.0.len(), "shard"), places.join(", ")));
        [target]
            .into_iter()
            .chain(self.first().describe().into_iter().filter(|(label, _)| *label != "target"))
            .collect()
    }
}

/// The run that the shards' records tell of. A run writes no row until it has begun on all of them,
/// and forgets its entries only once it has finished on all.
fn join(previous_runs: Vec<Option<PreviousRun>>, all_keep_progress: bool) -> Option<PreviousRun> {
    let (count, mut previous_runs) = (previous_runs.len(), Vec::from_iter(previous_runs.into_iter().flatten()));
    let is_whole = previous_runs.len() == count
        && previous_runs.iter().all(|previous| previous.header.id == previous_runs[0].header.id);
    let Some(unfinished) = previous_runs.iter().position(|previous| previous.totals.is_none()) else {
        return previous_runs.pop().filter(|_| is_whole);
    };
    let mut joined = previous_runs.swap_remove(unfinished);
    for previous in previous_runs.into_iter().filter(|previous| is_whole || previous.totals.is_none()) {
        joined.commits.extend(previous.commits);
        joined.idle = joined.idle.min(previous.idle);
        joined.obstacle = joined.obstacle.or(previous.obstacle);
    }
    if is_whole {
        return Some(joined);
    }
    let may_have_written = !joined.commits.is_empty() || joined.obstacle.is_some() || !all_keep_progress;
    may_have_written.then(|| PreviousRun { obstacle: Some("not every shard has a record of it".to_owned()), ..joined })
}

struct ShardsLease<'a> {
    leases: Vec<MySqlLease<'a>>,
    /// To each shard, by the past run.
    written: Vec<u64>,
    _owner_locks: Vec<OwnerLock>,
}

impl Lease for ShardsLease<'_> {
    fn check_divisible(&self) -> Result<()> {
        self.leases.iter().try_for_each(Lease::check_divisible)
    }

    fn check_start(&self, header: &RunHeader, start: Start) -> Result<()> {
        self.leases.iter().try_for_each(|lease| lease.check_start(header, start))
    }

    fn begin(&self, header: &RunHeader, start: Start) -> Result<()> {
        self.leases.iter().try_for_each(|lease| lease.begin(header, start))
    }

    fn resume(&self, written: u64, samples: &Records) -> Result<()> {
        let mut leases = self.leases.iter().enumerate();
        leases.try_for_each(|(shard, lease)| lease.resume(self.written[shard].min(written), &of_shard(samples, shard)))
    }

    fn open_channel(&self, shard: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>> {
        self.leases[shard].open_channel(0, number, action)
    }

    /// The last shard alone keeps the `digest`, so that one statement acknowledges the run.
    fn finish(&self, digest: Option<&RunDigest>) -> Result<()> {
        // No shard is swapped or closed while another may still turn out to have lost rows.
        self.leases.iter().try_for_each(MySqlLease::check_complete)?;
        self.leases.iter().try_for_each(MySqlLease::hand_over)?;
        let last = self.leases.len() - 1;
        self.leases.iter().enumerate().try_for_each(|(shard, lease)| lease.close(digest.filter(|_| shard == last)))?;
        self.leases.iter().try_for_each(MySqlLease::clean_up)?;
        self.leases[last].acknowledge_at_exit()
    }

    fn confirm(&self, samples: &Records) -> Result<()> {
        let mut leases = self.leases.iter().enumerate();
        leases.try_for_each(|(shard, lease)| lease.confirm(&of_shard(samples, shard)))
    }
}

fn of_shard(records: &Records, shard: usize) -> Records {
    let (mut own, is_its) = (Records::default(), |row: &Record<'_>| row.key().starts_with(&shard_prefix(shard)));
    records.iter().filter(is_its).for_each(|row| own.push_record(row));
    own
}
