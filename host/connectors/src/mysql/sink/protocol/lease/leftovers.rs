//! Rows that unfinished runs have left in the table: the job's own, and those from before an edit of it.
//!
//! A new run may begin only if it replaces them, or they are gone. They are gone if `pre_sql` leaves the table
//! empty, or removes exactly as many rows as they are. That is counted in `pre_sql`'s own transaction, which is
//! rolled back otherwise.

use rowferry_core::checkpoint::RunHeader;
use rowferry_core::connector::sink::{Sink, Start};
use rowferry_core::error::{ErrorKind, error};
use rowferry_core::units::counted;

use super::MySqlLease;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::sink::protocol::advisory_lock::{CONTROL_SLOT, Locks};
use crate::mysql::sink::protocol::progress::{Found, Progress};
use crate::mysql::sink::schema::{deletions, safeguards};

pub enum Leftover {
    /// With no progress table, any row may be one.
    Unrecorded,
    Own(Found),
    OfEditedJob(Progress, Found),
}

impl Leftover {
    /// None if that is not known.
    fn rows(&self, has_transactions: bool) -> Option<u64> {
        let (Self::Own(found) | Self::OfEditedJob(_, found)) = self else { return None };
        match &found.head {
            head if head.totals.is_some() => Some(head.written),
            // A plan's rows are on its shares' records.
            head if !has_transactions || head.header.is_divided && !found.entries.is_empty() => None,
            _ => Some(found.entries.iter().map(|entry| entry.written).sum()),
        }
    }
}

impl MySqlLease<'_> {
    /// Those that the `memo`'s run would double or keep, and then the others.
    pub(super) fn leftovers(
        &self,
        connection: &mut Connection,
        header: &RunHeader,
        start: Start,
    ) -> Result<(Vec<Leftover>, Vec<Leftover>), Fault> {
        let mut all = Vec::new();
        match &self.progress {
            Some(progress) => {
                all.extend(progress.current(connection)?.filter(|_| self.is_previous_open).map(Leftover::Own));
                all.extend(self.of_edited_jobs(connection, progress, header)?);
            }
            // A job that asks to keep no progress knows the risk.
            None => all.extend(self.sink.settings.state_table.as_ref().map(|_| Leftover::Unrecorded)),
        }
        let sink = self.sink;
        let is_replaced = |leftover: &Leftover| match leftover {
            Leftover::Unrecorded => !start.has_keyless_rows || safeguards::needs_key(&sink.settings),
            // Its entries tell whether its rows had keys. Another job's do so only from format version 2 on.
            Leftover::Own(Found { head, entries, .. }) | Leftover::OfEditedJob(_, Found { head, entries, .. })
                if head.totals.is_none()
                    && !head.header.is_divided
                    && (head.header.job == header.job || head.header.provenance.is_some() && !entries.is_empty()) =>
            {
                sink.replaces_by_key() && entries.iter().all(|entry| !entry.would_double)
            }
            _ => sink.replaces_by_key() && !sink.has_nullable_key(),
        };
        let is_harmless = |leftover: &Leftover| {
            let has_no_rows = leftover.rows(sink.table.has_transactions) == Some(0);
            start.is_forced || sink.deletes_extra_rows() || has_no_rows || is_replaced(leftover)
        };
        Ok(all.into_iter().partition(|leftover| !is_harmless(leftover)))
    }

    /// Takes those jobs over, so that no late commit adds to their rows.
    fn of_edited_jobs(
        &self,
        connection: &mut Connection,
        own: &Progress,
        header: &RunHeader,
    ) -> Result<Vec<Leftover>, Fault> {
        let mut leftovers = Vec::new();
        // A job that owns the table compares or replaces whatever it left there.
        let is_owners = |key: &String| *key == crate::mysql::sink::key_of_table(&self.sink.settings.table);
        for key in own.unfinished_neighbours(connection)?.into_iter().filter(|key| !is_owners(key)) {
            let (progress, locks) = (own.of_job(&key), Locks::of(&key));
            let seen = connection.in_transaction(|connection| progress.peek(connection))?;
            let Some(Found { head, entries, .. }) = seen.filter(|seen| header.may_follow_an_edit_of(&seen.head.header))
            else {
                continue;
            };
            // A plan stands for its shares, and a process that is exiting has only its last connection.
            let is_share = head.header.is_divided && entries.iter().all(|entry| entry.shares.is_none());
            let is_exiting = head.totals.is_some() && locks.is_occupied(connection, CONTROL_SLOT)?;
            if !is_share && !is_exiting && !locks.has_owner(connection)? {
                locks.evict_channels(connection)?;
                let found = progress.take_over(connection)?;
                let is_open = |found: &Found| found.head.totals.is_none() || found.head.unreported.is_some();
                leftovers.extend(found.filter(is_open).map(|found| Leftover::OfEditedJob(progress, found)));
            }
        }
        Ok(leftovers)
    }

    /// So that those jobs neither resume nor stand in the way again. A plan may have workers, and stays unless `start` is forced.
    pub(super) fn supersede(connection: &mut Connection, harmless: &[Leftover], start: Start) -> Result<(), Fault> {
        harmless.iter().try_for_each(|leftover| match leftover {
            Leftover::OfEditedJob(progress, found) if start.is_forced || !found.head.header.is_divided => {
                progress.supersede(connection)
            }
            _ => Ok(()),
        })
    }

    /// Runs `pre_sql`, and commits it only if the `leftovers` are gone then.
    pub(super) fn clear(&self, connection: &mut Connection, leftovers: &[Leftover], run: &str) -> Result<(), Fault> {
        let (settings, has_transactions) = (&self.sink.settings, self.sink.table.has_transactions);
        let expected: Option<u64> = leftovers.iter().map(|leftover| leftover.rows(has_transactions)).sum();
        let expected = expected.filter(|_| self.sink.prepares_table());
        self.within_script(connection, |connection| {
            connection.run("BEGIN")?;
            let before = expected.map(|_| self.count(connection, "TRUE")).transpose()?;
            self.run_statements(connection, "pre_sql", &settings.pre_sql)?;
            connection.run("UNLOCK TABLES")?;
            let is_gone = self.is_empty(connection)?
                || match before {
                    Some(before) => before.checked_sub(self.count(connection, "TRUE")?) == expected,
                    None => self.can_check_pre_sql_later(),
                };
            if !is_gone {
                return Err(self.in_the_way(leftovers));
            }
            let edited = leftovers.iter().filter_map(|leftover| match leftover {
                Leftover::OfEditedJob(progress, _) => Some(progress),
                _ => None,
            });
            self.progress.iter().chain(edited).try_for_each(|progress| progress.clear(connection, run))
        })
    }

    /// With no record of earlier runs, a `pre_sql` that deletes all that this run writes has deleted their rows too.
    fn can_check_pre_sql_later(&self) -> bool {
        let settings = &self.sink.settings;
        let can = self.progress.is_none() && settings.shard.is_none() && !deletions::conditions(settings).is_empty();
        can && *self.relies_on_pre_sql.get_or_init(|| true)
    }

    /// Once every row is written.
    pub(super) fn check_pre_sql(&self, connection: &mut Connection) -> Result<(), Fault> {
        if self.relies_on_pre_sql.get().is_none() {
            return Ok(());
        }
        let (settings, metrics) = (&self.sink.settings, self.metrics);
        let condition = deletions::conditions(settings).join(" OR ");
        let deleted = connection.in_transaction(|connection| self.count(connection, &condition))?;
        let written = metrics.rows_written.get().saturating_sub(metrics.keys_repeated.get());
        if deleted >= written {
            return Ok(());
        }
        let cause = error!(
            "pre_sql deletes only {deleted} of the {} that the job has written, so {} may hold them twice after a \
             failed run; make it delete them all, or {}",
            counted(written, "row"),
            settings.table,
            WAYS_WITHOUT_PROGRESS
        );
        Err(Fault::Final(settings.section.locate(cause.at_setting("pre_sql")).with_kind(ErrorKind::CannotResume)))
    }

    fn count(&self, connection: &mut Connection, condition: &str) -> Result<u64, Fault> {
        let query = format!("SELECT COUNT(*) FROM {} WHERE {condition}", self.sink.settings.table.quoted());
        Ok(connection.value(&query)?.unwrap_or(0))
    }

    pub(super) fn is_empty(&self, connection: &mut Connection) -> Result<bool, Fault> {
        Ok(connection.query(&format!("SELECT 1 FROM {} LIMIT 1", self.sink.settings.table.quoted()))?.is_empty())
    }

    pub(super) fn in_the_way(&self, leftovers: &[Leftover]) -> Fault {
        let (table, has_transactions) = (&self.sink.settings.table, self.sink.table.has_transactions);
        let removal = if self.sink.prepares_table() { ", which pre_sql is not seen to remove" } else { "" };
        let remove = "remove those that are still in the table, and then use --restart";
        let left = |leftover: &Leftover| {
            let rows = leftover.rows(has_transactions).map_or("rows".to_owned(), |rows| counted(rows, "row"));
            format!("has left {rows} in {table}{removal}")
        };
        let cause = match leftovers {
            [.., edited @ Leftover::OfEditedJob(_, Found { head, .. })] => {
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

const WAYS_WITHOUT_PROGRESS: &str = "have a DBA create the progress table that `rowferry check` prints, or set \
                                     state_table = \"\" in [settings] to run without one at that risk";
