//! Rows that unfinished runs have left in the table: the job's own, and those from before an edit of it.
//!
//! A new run may begin only if it replaces them, or they are gone. They are gone if `pre_sql` leaves the table
//! empty, or removes exactly as many rows as they are. That is counted in `pre_sql`'s own transaction, which is
//! rolled back otherwise.

use std::sync::atomic::Ordering::Relaxed;

use rowferry_core::checkpoint::RunHeader;
use rowferry_core::connector::Start;
use rowferry_core::job::MAX_CHANNELS;
use rowferry_core::{ErrorKind, counted, error};

use super::TableLease;
use crate::sql::dialect::{CONTROL_SLOT, Connection, Control, Dialect, Lock, ProgressTable, Relation, Table};
use crate::sql::fault::Fault;
use crate::sql::progress::{Progress, StoredRun};

const WAYS_WITHOUT_PROGRESS: &str = "have a DBA create the progress table that `rowferry check` prints, or set \
                                     state_table = \"\" in [settings] to run without one at that risk";

pub enum Leftover<'a, T> {
    /// With no progress table, any row may be one.
    Unrecorded,
    Own(StoredRun),
    OfEditedJob(Progress<'a, T>, StoredRun),
}

type Leftovers<'a, D> = Vec<Leftover<'a, <D as Dialect>::Progress>>;

impl<T: ProgressTable> Leftover<'_, T> {
    /// None if that is not known.
    fn rows(&self, has_transactions: bool) -> Option<u64> {
        let (Self::Own(stored) | Self::OfEditedJob(_, stored)) = self else { return None };
        match &stored.head {
            head if head.totals.is_some() => Some(head.written),
            // A plan's rows are on its workers' records.
            head if !has_transactions || head.header.is_divided && !stored.commits.is_empty() => None,
            _ => Some(stored.written()),
        }
    }

    /// So that an edited job neither resumes nor stands in the way again. A plan may have workers, and stays unless
    /// the `start` is forced.
    pub fn supersede(&self, connection: &mut T::Connection, start: Start) -> Result<(), Fault> {
        match self {
            Self::OfEditedJob(progress, stored) if start.is_forced || !stored.head.header.is_divided => {
                progress.supersede(connection)
            }
            _ => Ok(()),
        }
    }
}

impl<'a, D: Dialect> TableLease<'a, D> {
    /// Those that the run with this `header` would double or keep, and then the others.
    pub(super) fn leftovers(
        &self,
        connection: &mut D::Connection,
        header: &RunHeader,
        start: Start,
    ) -> Result<(Leftovers<'a, D>, Leftovers<'a, D>), Fault> {
        let (Table { dialect, info, options }, mut all) = (self.table, Vec::new());
        match &self.owner.progress {
            Some(progress) => {
                let own = connection.in_transaction(|open| progress.read(open, Lock::Shared))?;
                all.extend(own.filter(|_| self.is_previous_open).map(Leftover::Own));
                // A job that owns the table compares or replaces whatever it left there.
                for other in progress.open_neighbours(connection)?.into_iter().filter(|other| other.job != options.key)
                {
                    all.extend(
                        Self::take_edited_job(connection, &other, header)?.map(|run| Leftover::OfEditedJob(other, run)),
                    );
                }
            }
            // A job that asks to keep no progress knows the risk.
            None => all.extend(dialect.progress_table().map(|_| Leftover::Unrecorded)),
        }
        let is_replaced = |leftover: &Leftover<'_, D::Progress>| match leftover {
            Leftover::Unrecorded => !start.has_keyless_rows || options.needs_key,
            // Its entries tell whether its rows had keys. Another job's do so only from format version 2 on.
            Leftover::Own(StoredRun { head, commits, .. })
            | Leftover::OfEditedJob(_, StoredRun { head, commits, .. })
                if head.totals.is_none()
                    && !head.header.is_divided
                    && (head.header.job == header.job || head.header.provenance.is_some() && !commits.is_empty()) =>
            {
                info.replaces_by_key() && commits.iter().all(|commit| !commit.would_double)
            }
            _ => info.replaces_by_key() && !info.has_nullable_key(),
        };
        Ok(all.into_iter().partition(|leftover| {
            let has_no_rows = leftover.rows(options.has_transactions) == Some(0);
            !(start.is_forced || info.mode.owns_table() || has_no_rows || is_replaced(leftover))
        }))
    }

    /// If the `other` job may be this one before an edit, it is taken over, so that no late commit adds to its rows.
    fn take_edited_job(
        connection: &mut D::Connection,
        other: &Progress<'_, D::Progress>,
        header: &RunHeader,
    ) -> Result<Option<StoredRun>, Fault> {
        let seen = connection.in_transaction(|open| other.read(open, Lock::None))?;
        let Some(StoredRun { head, commits, .. }) = seen.filter(|seen| header.may_follow_an_edit_of(&seen.head.header))
        else {
            return Ok(None);
        };
        // A plan stands for its workers, and a process that is exiting has only its last connection.
        let is_worker = head.header.is_divided && commits.iter().all(|commit| commit.shares.is_none());
        let is_exiting = head.totals.is_some() && connection.is_locked(&other.job, Some(CONTROL_SLOT))?;
        if is_worker || is_exiting || connection.is_locked(&other.job, None)? {
            return Ok(None);
        }
        connection.evict(&other.job, CONTROL_SLOT + 1..=MAX_CHANNELS)?;
        Ok(other.take_over(connection)?.filter(|stored| stored.head.is_open()))
    }

    /// Runs `pre_sql`, and commits it only if the `leftovers` are gone then.
    pub(super) fn clear(
        &self,
        connection: &mut D::Connection,
        leftovers: &Leftovers<'a, D>,
        run: &str,
    ) -> Result<(), Fault> {
        let Table { dialect, info, options } = self.table;
        let expected: Option<u64> = leftovers.iter().map(|leftover| leftover.rows(options.has_transactions)).sum();
        let expected = expected.filter(|_| info.has_pre_sql);
        dialect.in_script(connection, |connection| {
            connection.control(Control::Begin)?;
            let before = expected.map(|_| dialect.count(connection, "TRUE")).transpose()?;
            dialect.run_script(connection, &self.owner.job, "pre_sql", &options.pre_sql)?;
            let is_gone = self.is_empty(connection)?
                || match before {
                    Some(before) => before.checked_sub(dialect.count(connection, "TRUE")?) == expected,
                    None => self.can_check_pre_sql_later(),
                };
            if !is_gone {
                return Err(self.in_the_way(leftovers));
            }
            let edited = leftovers.iter().filter_map(|leftover| match leftover {
                Leftover::OfEditedJob(progress, _) => Some(progress),
                _ => None,
            });
            self.owner.progress.iter().chain(edited).try_for_each(|progress| progress.clear(connection, run))
        })
    }

    /// With no record of earlier runs, a `pre_sql` that deletes all that this run writes has deleted their rows too.
    fn can_check_pre_sql_later(&self) -> bool {
        let options = &self.table.options;
        let can = self.owner.progress.is_none() && options.shard.is_none() && !options.deleted_by_pre_sql.is_empty();
        self.relies_on_pre_sql.store(can, Relaxed);
        can
    }

    /// Once every row is written.
    pub(super) fn check_pre_sql(&self, connection: &mut D::Connection) -> Result<(), Fault> {
        if !self.relies_on_pre_sql.load(Relaxed) {
            return Ok(());
        }
        let (Table { dialect, info, options }, metrics) = (self.table, self.owner.metrics);
        let deleted =
            connection.in_transaction(|open| dialect.count(open, &options.deleted_by_pre_sql.join(" OR ")))?;
        let written = metrics.rows_written.get().saturating_sub(metrics.keys_repeated.get());
        if deleted >= written {
            return Ok(());
        }
        let (written, table) = (counted(written, "row"), &info.table.name);
        let cause = error!(
            "pre_sql deletes only {deleted} of the {written} that the job has written, so {table} may hold them twice \
             after a failed run; make it delete them all, or {WAYS_WITHOUT_PROGRESS}"
        );
        Err(Fault::Final(options.section.locate(cause.at_setting("pre_sql")).with_kind(ErrorKind::CannotResume)))
    }

    pub(super) fn is_empty(&self, connection: &mut D::Connection) -> Result<bool, Fault> {
        Ok(!self.table.dialect.has_at_least(connection, Relation::Target, 1)?)
    }

    pub(super) fn in_the_way(&self, leftovers: &Leftovers<'a, D>) -> Fault {
        let (table, has_transactions) = (&self.table.info.table.name, self.table.options.has_transactions);
        let removal = if self.table.info.has_pre_sql { ", which pre_sql is not seen to remove" } else { "" };
        let remove = "remove those that are still in the table, and then use --restart";
        let left = |leftover: &Leftover<'_, D::Progress>| {
            let rows = leftover.rows(has_transactions).map_or("rows".to_owned(), |rows| counted(rows, "row"));
            format!("has left {rows} in {table}{removal}")
        };
        let cause = match &leftovers[..] {
            [.., edited @ Leftover::OfEditedJob(_, StoredRun { head, .. })] => {
                let name = head.header.provenance.as_ref().map(|job| format!(" \"{}\"", job.name)).unwrap_or_default();
                error!(
                    "the job{name} {}, in its unfinished run of {}. If that was this job before an edit, they would \
                     be doubled: {remove}. If not, finish that job first, or use --restart",
                    left(edited),
                    head.header.started()
                )
            }
            [own @ Leftover::Own(_)] => {
                error!("the job's last run {}, and starting over could double them: {remove}", left(own))
            }
            _ => error!(
                "{table} holds rows{removal}, and with no progress table nothing tells whether a failed run of this job \
                 wrote them, which would be doubled; {WAYS_WITHOUT_PROGRESS}"
            ),
        };
        Fault::Final(cause.with_kind(ErrorKind::CannotResume))
    }
}
