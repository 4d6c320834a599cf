//! Becoming the owner of a job, or of a worker's slice, and learning of its previous run.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{ClockAndSeed, PreviousRun, RunStatus, WorkerSlice, fingerprint};
use rowferry_core::job::MAX_CHANNELS;
use rowferry_core::{Metrics, Result, error};

use super::TableLease;
use crate::network::wait_out;
use crate::sql::dialect::{CONTROL_SLOT, Connection, Dialect, Lock, ProgressTable, Table};
use crate::sql::fault::Fault;
use crate::sql::membership::Membership;
use crate::sql::progress::{Progress, StoredRun, UNFINISHED_DAYS};
use crate::sql::retrying::Owner;

impl<D: Dialect> Table<D> {
    /// What a job's progress and locks go by. All jobs that overwrite or mirror one table share it.
    pub fn key_of(&self, job: &str, worker: Option<(&str, usize)>) -> String {
        let key = match self.options.shard {
            _ if self.info.mode.owns_table() => self.options.key.clone(),
            Some(shard) => fingerprint(format!("{job} {shard}")),
            None => job.to_owned(),
        };
        worker.map(|(run, index)| fingerprint(format!("{key} {run} {index}"))).unwrap_or(key)
    }

    fn progress(&self, key: String) -> Option<Progress<'_, D::Progress>> {
        self.dialect.progress_table().map(|table| Progress::new(table, key))
    }

    /// Where a mirror's slice keeps its finished run, since the next slice's takes over the table's progress.
    pub(super) fn progress_of_slice(&self, job: &str) -> Option<Progress<'_, D::Progress>> {
        self.progress(self.key_of(job, Some((job, 0)))).filter(|_| self.options.has_slice)
    }

    pub fn status(&self, job: &str, worker: Option<(&str, usize)>) -> Result<RunStatus> {
        let (key, mut previous, options) = (self.key_of(job, worker), None, &self.options);
        let mut connection =
            wait_out(options.reconnect_timeout, &options.cancel, || Ok(self.dialect.connect(false)?))?;
        for progress in self.progress(key.clone()).into_iter().chain(self.progress_of_slice(job)) {
            previous = previous.or(match progress.read(&mut connection, Lock::None) {
                Err(Fault::Refused(_)) => None,
                stored => stored?.map(StoredRun::into_previous).filter(|previous| previous.header.job == job),
            });
        }
        Ok(RunStatus { previous, has_owner: connection.is_locked(&key, None)? })
    }
}

impl<'a, D: Dialect> TableLease<'a, D> {
    /// The caller holds the job's advisory lock.
    pub fn take(
        table: &'a Table<D>,
        job: &str,
        worker: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Self, Option<PreviousRun>)> {
        let (info, key) = (&table.info, table.key_of(job, worker.map(WorkerSlice::place)));
        let owner = Owner { table, metrics, job: key.clone(), progress: None, run: OnceLock::new() };
        let (progress, stored, is_overtaken) = owner.persist(|connection| {
            connection.evict(&key, CONTROL_SLOT + 1..=MAX_CHANNELS)?;
            let Some(progress) = table.progress(key.clone()) else { return Ok((None, None, false)) };
            if let Some(why) = progress.table.open(connection)? {
                tracing::warn!(
                    "this run cannot resume if it fails, since it cannot keep its progress in {}: {why}; \
                     `rowferry check` prints that table for a DBA, and settings.state_table names another",
                    progress.table
                );
                return Ok((None, None, false));
            }
            let stored = progress.take_over(connection)?;
            progress.table.delete_old_jobs(connection)?;
            let is_overtaken = match stored.as_ref().filter(|stored| !stored.commits.is_empty() && worker.is_none()) {
                Some(stored) if !info.mode.owns_table() && !stored.head.header.is_divided => {
                    progress.is_overtaken(connection, stored, info.replaces_by_key())?
                }
                _ => false,
            };
            Ok((Some(progress), stored, is_overtaken))
        })?;
        let mut lease = Self {
            table,
            owner: Owner { progress, ..owner },
            membership: None,
            previous: stored.as_ref().map(|stored| stored.head.clone()),
            is_previous_open: false,
            workers: stored
                .iter()
                .flat_map(|stored| &stored.commits)
                .filter_map(|commit| commit.complete.clone())
                .collect(),
            finished: OnceLock::new(),
            relies_on_pre_sql: false.into(),
        };
        let mut previous = stored.map(StoredRun::into_previous);
        if let Some(previous) = &mut previous {
            // Nothing but its definition makes a staging table reject a row, and it may have been swapped already.
            previous.rejections_are_final = lease.is_staged();
            if previous.totals.is_none() && !table.options.has_transactions {
                previous.obstacle = Some(format!("{} is a view or has no transactions", info.table.name));
            } else if previous.is_open() && is_overtaken {
                previous.obstacle = Some("a like job has written to the table since".to_owned());
            }
        }
        if let Some(worker) = worker {
            previous = lease.join(job, worker, previous)?;
        }
        Ok((lease, previous))
    }

    /// The worker's `previous` run is its own progress, which may have been deleted since it was complete.
    fn join(&mut self, job: &str, worker: &WorkerSlice, previous: Option<PreviousRun>) -> Result<Option<PreviousRun>> {
        self.check_divisible()?;
        let Some(table) = self.table.dialect.progress_table() else { return Ok(previous) };
        let whole = || Progress::new(table, self.table.key_of(job, None));
        let (membership, totals) = self.owner.persist(|connection| Membership::join(connection, whole(), worker))?;
        let header = membership.head.header.clone();
        let days = ClockAndSeed::fresh().started_at.saturating_sub(header.clock_and_seed.started_at) / 86_400;
        if previous.is_none() && totals.is_none() && days >= u64::from(UNFINISHED_DAYS) {
            return Err(error!(
                "the plan is {days} days old, so the record of this share's rows may have been deleted; remove the \
                 run's rows, and then use `rowferry plan --restart`"
            ));
        }
        self.membership = Some(membership);
        Ok(previous.or(totals.is_some().then(|| PreviousRun {
            header,
            totals,
            unreported: None,
            commits: Vec::new(),
            rejections_are_final: false,
            idle: Duration::ZERO,
            seen_at: Instant::now(),
            obstacle: None,
        })))
    }
}
