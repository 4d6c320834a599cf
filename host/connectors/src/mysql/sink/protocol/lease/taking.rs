//! Becoming a job's owner, or a share's, and learning its past.

use std::sync::OnceLock;
use std::time::Instant;

use rowferry_core::checkpoint::{ClockAndSeed, PreviousRun, WorkerSlice};
use rowferry_core::connector::sink::{Lease, Sink};
use rowferry_core::error::{Result, error};
use rowferry_core::metrics::Metrics;

use super::{MySqlLease, undividable};
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::sink::MySqlSink;
use crate::mysql::sink::protocol::advisory_lock::{CONTROL_SLOT, Locks, OwnerLock};
use crate::mysql::sink::protocol::membership::Membership;
use crate::mysql::sink::protocol::progress::{self, Found, Progress, Standing};
use crate::mysql::sink::protocol::retrying::RetryingConnection;
use crate::mysql::sink::settings::Mode;

impl<'a> MySqlLease<'a> {
    /// Waits for the job's other owners on the one server of these `sinks`.
    pub fn appear(sinks: &[&MySqlSink], job: &str, share: Option<&WorkerSlice>) -> Result<OwnerLock> {
        let (sink, locks) =
            (sinks[0], sinks.iter().map(|sink| Locks::of(&sink.key_of(job, share.map(WorkerSlice::place)))).collect());
        let rival = match sink.settings.mode.owns_table() {
            _ if share.is_some() => "another worker with this share".to_owned(),
            true => format!("another job that overwrites or mirrors {}", sink.settings.table),
            false => "another copy of this job".to_owned(),
        };
        OwnerLock::take(&sink.connector, locks, &rival, &sink.cancel)
    }

    /// The presence is None if the caller holds it.
    pub fn take(
        sink: &'a MySqlSink,
        job: &str,
        share: Option<&WorkerSlice>,
        _owner_lock: Option<OwnerLock>,
        metrics: &'a Metrics,
    ) -> Result<(Self, Option<PreviousRun>)> {
        let (key, target) = (sink.key_of(job, share.map(WorkerSlice::place)), &sink.settings.table);
        let locks = Locks::of(&key);
        let mut lease = Self {
            sink,
            metrics,
            locks,
            progress: None,
            membership: None,
            previous: None,
            is_previous_open: false,
            shares: Vec::new(),
            run: OnceLock::new(),
            finished: OnceLock::new(),
            relies_on_pre_sql: OnceLock::new(),
            _owner_lock,
        };

        let (progress, found, is_overtaken) = RetryingConnection::new(&lease, CONTROL_SLOT).persist(|connection| {
            lease.locks.evict_channels(connection)?;
            let Some(progress) = lease.open_progress(connection, &key)? else { return Ok((None, None, false)) };
            let found = progress.take_over(connection)?;
            progress.tidy(connection)?;
            let is_overtaken = match found.as_ref().filter(|found| !found.entries.is_empty() && share.is_none()) {
                Some(found) if !sink.deletes_extra_rows() && !found.head.header.is_divided => {
                    progress.is_overtaken(connection, &found.head, sink.replaces_by_key())?
                }
                _ => false,
            };
            Ok((Some(progress), found, is_overtaken))
        })?;
        (lease.progress, lease.previous) = (progress, found.as_ref().map(|found| found.head.clone()));
        lease.shares.extend(found.iter().flat_map(|found| &found.entries).filter_map(|entry| entry.complete.clone()));
        let mut previous = found.map(Found::into_previous);
        if let Some(previous) = &mut previous {
            lease.is_previous_open = previous.is_open();
            // Nothing but its definition makes a staging table refuse a row, and it may have been swapped already.
            previous.rejections_are_final = sink.settings.mode == Mode::Overwrite;
            if previous.totals.is_none() && !sink.table.has_transactions {
                previous.obstacle = Some(format!("{target} is a view or has no transactions"));
            } else if previous.is_open() && is_overtaken {
                previous.obstacle = Some("a like job has written to the table since".to_owned());
            }
        }
        if let Some(share) = share {
            previous = lease.join(job, share, previous)?;
        }
        Ok((lease, previous))
    }

    /// The share's `past` is its own progress, which may have been tidied away since it was complete.
    fn join(&mut self, job: &str, share: &WorkerSlice, previous: Option<PreviousRun>) -> Result<Option<PreviousRun>> {
        let settings = &self.sink.settings;
        let name = self.check_divisible().map(|()| settings.state_table.as_ref())?.ok_or_else(undividable)?;
        let whole = || Progress::new(name, &self.sink.key_of(job, None), &settings.table);
        let (membership, totals) = RetryingConnection::new(self, CONTROL_SLOT)
            .persist(|connection| Membership::join(connection, whole(), share))?;
        let (header, seen_at) = (membership.head.header.clone(), Instant::now());
        let days = ClockAndSeed::fresh().started_at.saturating_sub(header.clock_and_seed.started_at) / 86_400;
        if previous.is_none() && totals.is_none() && days >= u64::from(progress::UNFINISHED_DAYS) {
            return Err(error!(
                "the plan is {days} days old, so the record of this share's rows may have been deleted; remove the \
                 run's rows, and then use `rowferry plan --restart`"
            ));
        }
        self.membership = Some(membership);
        let complete = |totals| PreviousRun {
            header,
            totals: Some(totals),
            unreported: None,
            commits: Vec::new(),
            rejections_are_final: false,
            idle: Default::default(),
            seen_at,
            obstacle: None,
        };
        Ok(previous.or_else(|| totals.map(complete)))
    }

    fn open_progress(&self, connection: &mut Connection, key: &str) -> Result<Option<Progress>, Fault> {
        let Some(name) = &self.sink.settings.state_table else { return Ok(None) };
        let mut standing = progress::standing(connection, name)?;
        if matches!(standing, Standing::Missing) {
            standing = match connection.run(progress::definition(name)) {
                Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Standing::Unusable(fault.to_string()),
                created => created.and_then(|_| progress::standing(connection, name))?,
            };
        }
        let why = match standing {
            Standing::Usable => return Ok(Some(Progress::new(name, key, &self.sink.settings.table))),
            Standing::Missing => "it is not there".to_owned(),
            Standing::Unusable(why) => why,
        };
        log::warn!(
            "this run cannot resume if it fails, since it cannot keep its progress in {name}: {why}; \
             `rowferry check` prints that table for a DBA, and settings.state_table names another"
        );
        Ok(None)
    }
}
