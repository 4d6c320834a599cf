//! `rowferry status`: how far a job's latest run has come, by what it has written down.

use std::time::{Duration, SystemTime};

use rowferry_core::checkpoint::Sighting;
use rowferry_core::error::{ErrorKind, Result};
use rowferry_core::job::Job;
use rowferry_core::metrics::Tally;
use rowferry_core::tasks::Stop;
use serde::Serialize;

use crate::workers::sink_alone;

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
    pub shares: Vec<ShareStatus>,
}

#[derive(Serialize)]
pub struct ShareStatus {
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

pub fn status(job: &Job, stop: &Stop) -> Result<Status> {
    let found = match sink_alone(job, &Vec::new(), stop) {
        // The first run creates the table.
        Err(cause) if cause.kind() == Some(ErrorKind::NotReady) => None,
        found => Some(found?),
    };
    let look = |share| found.as_ref().map_or(Ok(Vec::new()), |(sink, identity)| sink.look(identity, share));
    let (seen, all) = (look(None)?, Tally::default());
    let past = seen.iter().filter_map(|seen| seen.past.as_ref()).max_by_key(|past| past.memo.chance.started_at);
    let (mut state, mut idle, mut shares) = (sum_up(&seen, &all)?, idle_of(&seen), Vec::new());
    if let Some(past) = past.filter(|past| past.books.is_none()) {
        for index in 0..past.entries.iter().find_map(|entry| entry.shares).unwrap_or(0) {
            let (seen, own) = (look(Some((&past.memo.id, index)))?, Tally::default());
            shares.push(ShareStatus { state: sum_up(&seen, &own)?, counts: Counts::of(&own) });
            state = state.max(sum_up(&seen, &all)?);
            idle = idle.into_iter().chain(idle_of(&seen)).min();
        }
    }
    let started =
        |seconds| humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).to_string();
    Ok(Status {
        version: FORMAT_VERSION,
        state,
        run: past.map(|past| past.memo.id.clone()),
        started_at: past.map(|past| started(past.memo.chance.started_at)),
        idle_seconds: idle.map(|idle| idle.as_secs()),
        counts: Counts::of(&all),
        shares,
    })
}

fn idle_of(seen: &[Sighting]) -> Option<Duration> {
    seen.iter().filter_map(|seen| Some(seen.past.as_ref()?.idle)).min()
}

/// Adds the counts of all shards to the `tally`.
fn sum_up(seen: &[Sighting], tally: &Tally) -> Result<State> {
    let pasts = seen.iter().filter_map(|seen| seen.past.as_ref());
    let has_owner = seen.iter().any(|seen| seen.has_owner);
    let unfinished = Vec::from_iter(pasts.clone().filter(|past| past.books.is_none()));
    unfinished.iter().flat_map(|past| &past.entries).for_each(|entry| tally.enter(entry));
    Ok(match pasts.filter_map(|past| past.books.as_ref()).next() {
        // A run that is still reading has written nothing down.
        _ if has_owner => State::Running,
        _ if !unfinished.is_empty() => State::Unfinished,
        Some(books) => tally.add_books(books).map(|()| State::Finished)?,
        None => State::None,
    })
}

impl Counts {
    fn of(tally: &Tally) -> Self {
        Self {
            rows_written: tally.rows_written.get(),
            rows_unchanged: tally.rows_unchanged.get(),
            rows_ignored: tally.rows_ignored.get(),
            rows_deleted: tally.rows_deleted.get(),
            transactions: tally.transactions.get(),
        }
    }
}
