//! `rowferry status`: how far a job's latest run has come, by what it has written down.

use std::time::{Duration, SystemTime};

use rowferry_core::checkpoint::RunStatus;
use rowferry_core::connector::OpenRegistry;
use rowferry_core::{CancelToken, ErrorKind, Job, Metrics, Result};
use serde::Serialize;

use crate::plan::table::sink_alone;

/// Fields are only ever added to it.
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// There is no record of it.
    None,
    Finished,
    /// It has not finished, and nobody is working on it.
    Unfinished,
    Running,
}

#[derive(Serialize)]
pub struct Status {
    version: u32,
    pub state: State,
    pub run: Option<String>,
    pub started_at: Option<String>,
    /// Since it last wrote anything down.
    pub idle_seconds: Option<u64>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Of a run that was divided, once a worker has begun.
    pub shares: Vec<WorkerStatus>,
}

#[derive(Serialize)]
pub struct WorkerStatus {
    pub state: State,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub rows_written: u64,
    pub rows_unchanged: u64,
    pub rows_ignored: u64,
    pub rows_deleted: u64,
    pub transactions: u64,
}

pub fn status(job: &Job, registry: OpenRegistry<'_>, cancel: &CancelToken) -> Result<Status> {
    let found = match sink_alone(job, registry, &Vec::new(), cancel) {
        // The first run creates the table.
        Err(cause) if cause.kind() == Some(ErrorKind::NotReady) => None,
        found => Some(found?),
    };
    let status = |share| found.as_ref().map_or(Ok(Vec::new()), |(sink, identity)| sink.status(identity, share));
    let (seen, all) = (status(None)?, Metrics::default());
    let runs = seen.iter().filter_map(|seen| seen.previous.as_ref());
    let previous = runs.max_by_key(|previous| previous.header.clock_and_seed.started_at);
    let (mut state, mut idle, mut shares) = (sum_up(&seen, &all)?, idle_of(&seen), Vec::new());
    if let Some(previous) = previous.filter(|previous| previous.totals.is_none()) {
        for index in 0..previous.commits.iter().find_map(|commit| commit.shares).unwrap_or(0) {
            let (seen, own) = (status(Some((&previous.header.id, index)))?, Metrics::default());
            shares.push(WorkerStatus { state: sum_up(&seen, &own)?, counts: Counts::of(&own) });
            state = state.max(sum_up(&seen, &all)?);
            idle = idle.into_iter().chain(idle_of(&seen)).min();
        }
    }
    let started =
        |seconds| humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).to_string();
    Ok(Status {
        version: FORMAT_VERSION,
        state,
        run: previous.map(|previous| previous.header.id.clone()),
        started_at: previous.map(|previous| started(previous.header.clock_and_seed.started_at)),
        idle_seconds: idle.map(|idle| idle.as_secs()),
        counts: Counts::of(&all),
        shares,
    })
}

fn idle_of(seen: &[RunStatus]) -> Option<Duration> {
    seen.iter().filter_map(|seen| Some(seen.previous.as_ref()?.idle)).min()
}

/// Adds the counts of all shards to the `metrics`.
fn sum_up(seen: &[RunStatus], metrics: &Metrics) -> Result<State> {
    let previous_runs = seen.iter().filter_map(|seen| seen.previous.as_ref());
    let has_owner = seen.iter().any(|seen| seen.has_owner);
    let unfinished = Vec::from_iter(previous_runs.clone().filter(|previous| previous.totals.is_none()));
    unfinished.iter().flat_map(|previous| &previous.commits).for_each(|commit| metrics.enter(commit));
    Ok(match previous_runs.filter_map(|previous| previous.totals.as_ref()).next() {
        // A run that is still reading has written nothing down.
        _ if has_owner => State::Running,
        _ if !unfinished.is_empty() => State::Unfinished,
        Some(totals) => metrics.add_totals(totals).map(|()| State::Finished)?,
        None => State::None,
    })
}

impl Counts {
    fn of(metrics: &Metrics) -> Self {
        Self {
            rows_written: metrics.rows_written.get(),
            rows_unchanged: metrics.rows_unchanged.get(),
            rows_ignored: metrics.rows_ignored.get(),
            rows_deleted: metrics.rows_deleted.get(),
            transactions: metrics.transactions.get(),
        }
    }
}
