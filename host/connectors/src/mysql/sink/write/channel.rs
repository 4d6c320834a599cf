//! One connection's transactions.
//!
//! A transaction first goes by the fastest method. If the server objects to any row, it is rolled
//! back and sent again by INSERT, in halves, down to the rows at fault. Its entry in the progress
//! table commits with it, and so tells whether a COMMIT that got no answer has landed.

use std::collections::HashMap;

use rowferry_core::checkpoint::CommitRecord;
use rowferry_core::connector::sink::{Action, Blocked, Channel, CommitResult, Tolerance};
use rowferry_core::error::{Result, error};
use rowferry_core::rows::records::{Record, Records};

use super::identity::Identity;
use super::methods::{DUPLICATE_KEY, IS_REFERENCED, Method, SendError, Sender};
use super::rejections;
use super::statements::Statements;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::{DEADLOCK, Fault, LOCK_WAIT_TIMEOUT};
use crate::mysql::client::sql::with_any_date;
use crate::mysql::sink::encode::sort_key;
use crate::mysql::sink::lookup::{mirroring, skip_unchanged};
use crate::mysql::sink::protocol::lease::{MySqlLease, OpenRun};
use crate::mysql::sink::protocol::progress::Receipt;
use crate::mysql::sink::protocol::retrying::RetryingConnection;
use crate::mysql::sink::schema::foreign_keys;
use crate::mysql::sink::settings::Mode;

const NO_PARENT: [u16; 2] = [1216, 1452];
const STREAK: usize = 3;

pub struct MySqlChannel<'a> {
    retrying: RetryingConnection<'a>,
    writer: Writer<'a>,
}

/// All of a channel that outlives its connections.
struct Writer<'a> {
    lease: &'a MySqlLease<'a>,
    run: &'a OpenRun,
    action: Action,
    mode: Mode,
    method: Method,
    statements: Statements,
    /// Of the last transaction that was committed.
    last: Option<Receipt>,
    /// A transaction whose COMMIT was sent.
    in_doubt: Option<(CommitResult, Receipt)>,
}

impl<'a> MySqlChannel<'a> {
    pub fn new(lease: &'a MySqlLease<'a>, run: &'a OpenRun, action: Action, retrying: RetryingConnection<'a>) -> Self {
        let sink = lease.sink;
        // It may replace no row, and so the server must object where it would.
        let mode = if sink.cascade.is_some() { Mode::Insert } else { sink.settings.mode.for_action(action) };
        let statements =
            Statements::new(run.table(sink), mode, &sink.mapped, &sink.encodings, &sink.identity, &sink.session);
        let method = match action {
            Action::Write => sink.method,
            Action::Update => sink.update_method,
            Action::Delete => Method::Insert,
        };
        Self { retrying, writer: Writer { lease, run, action, mode, method, statements, last: None, in_doubt: None } }
    }
}

impl Channel for MySqlChannel<'_> {
    fn wait_for_room(&mut self) -> Result<()> {
        self.writer.lease.sink.replicas.wait()
    }

    fn commit(
        &mut self,
        records: &Records,
        tolerates: Tolerance<'_>,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult> {
        let (rows, writer) = (Vec::from_iter(records.iter()), &mut self.writer);
        self.retrying.persist(|connection| match writer.lease.sink.table.has_transactions {
            true => writer.attempt(connection, None, &rows, tolerates, account),
            false => writer.write_for_good(connection, &rows),
        })
    }

    fn exchange(
        &mut self,
        old: &Records,
        new: &Records,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult> {
        let [old, new] = [old, new].map(|records| Vec::from_iter(records.iter()));
        self.retrying.persist(|connection| self.writer.attempt(connection, Some(&old), &new, Tolerance::of(0), account))
    }
}

impl Writer<'_> {
    fn attempt(
        &mut self,
        connection: &mut Connection,
        replaced: Option<&[Record<'_>]>,
        rows: &[Record<'_>],
        tolerates: Tolerance<'_>,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult, Fault> {
        if let Some(landed) = self.catch_up(connection)? {
            return Ok(landed);
        }
        connection.run("BEGIN")?;
        let sink = self.lease.sink;
        let result = match (self.action, replaced) {
            (Action::Delete, _) => self.delete(connection, rows, tolerates)?,
            (_, Some(old)) => {
                mirroring::delete(sink, connection, old)?;
                self.send_in_halves(connection, rows, Tolerance::of(u64::MAX), CommitResult::default())?
            }
            _ if sink.skips_unchanged() => {
                let changed = skip_unchanged::changed(sink, connection, rows)?;
                CommitResult { unchanged: rows.len() - changed.len(), ..self.send(connection, &changed, tolerates)? }
            }
            _ if matches!(self.mode, Mode::Insert | Mode::Overwrite) => {
                self.send_each_key_once(connection, rows, tolerates)?
            }
            _ => self.send(connection, rows, tolerates)?,
        };
        if result.rejections.len() as u64 > tolerates.bad_rows {
            return connection.run("ROLLBACK").map(|_| result);
        }
        self.check_ids(connection)?;
        let Some(progress) = &self.lease.progress else { return self.commit_unrecorded(connection).map(|()| result) };
        if let Some(membership) = &self.lease.membership {
            membership.fence(connection)?;
            let mut rejections = result.rejections.iter().peekable();
            let is_taken = |row: &Record<'_>| rejections.next_if(|next| next.rank == row.rank()).is_none();
            let taken = Vec::from_iter(rows.iter().copied().filter(is_taken).filter(|_| self.action != Action::Delete));
            membership.samples.draw(sink, connection, self.run.table(sink), &taken)?;
        }
        let receipt = progress.record(connection, self.run.id(), &account(&result))?;
        self.in_doubt = Some((result, receipt));
        connection.commit().inspect_err(|_| connection.abandon())?;
        Ok(self.confirm().unwrap_or_default())
    }

    /// Refuses only rows that others refer to, and only if it `tolerates` any.
    fn delete(
        &self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerates: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let (sink, mut result) = (self.lease.sink, CommitResult::default());
        match mirroring::delete(sink, connection, rows) {
            Err(fault) if fault.code() == Some(IS_REFERENCED) && tolerates.bad_rows > 0 => {}
            deleted => return deleted.map(|()| result),
        }
        connection.run("ROLLBACK")?;
        connection.run("BEGIN")?;
        for row in rows {
            match mirroring::delete(sink, connection, &[*row]) {
                Err(Fault::Refused(no)) if no.code == IS_REFERENCED => {
                    result.rejections.push(rejections::of(sink, self.run, *row, Some(no.code), &no.message));
                }
                deleted => deleted?,
            }
        }
        Ok(result)
    }

    /// The sort has brought a key's rows together, so the server need not refuse each repeat in its turn.
    fn send_each_key_once(
        &mut self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerates: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let is_repeat =
            |one: &Record<'_>, other: &Record<'_>| one.key() == other.key() && sort_key::is_unique(one.key());
        let (sink, firsts) = (self.lease.sink, Vec::from_iter(rows.chunk_by(is_repeat).map(|rows| rows[0])));
        let mut result = self.send(connection, &firsts, tolerates)?;
        if firsts.len() == rows.len() || result.rejections.len() as u64 > tolerates.bad_rows {
            return Ok(result);
        }
        // Whether each has met its key. If it was refused for another cause, the next may yet take the key.
        let refused = HashMap::<_, _>::from_iter(
            result
                .rejections
                .iter()
                .map(|rejection| (rejection.rank.clone(), rejections::has_met_key(sink, rejection))),
        );
        let mut undecided = Vec::new();
        for rows in rows.chunk_by(is_repeat) {
            match refused.get(rows[0].rank()) {
                Some(false) => undecided.extend_from_slice(&rows[1..]),
                _ => result.rejections.extend(rows[1..].iter().map(|row| rejections::of_repeat(sink, *row))),
            }
        }
        let mut result = self.send_in_halves(connection, &undecided, tolerates, result)?;
        let places = HashMap::<_, _>::from_iter(rows.iter().enumerate().map(|(place, row)| (row.rank(), place)));
        result.rejections.sort_by_cached_key(|rejection| places.get(&rejection.rank[..]).copied());
        Ok(result)
    }

    fn send(
        &mut self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerates: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        match self.sender(connection).send(self.method, rows) {
            Ok(ignored) => Ok(CommitResult { ignored, ..CommitResult::default() }),
            Err(error) => {
                self.note(error)?;
                connection.run("ROLLBACK")?;
                connection.run("BEGIN")?;
                self.send_in_halves(connection, rows, tolerates, CommitResult::default())
            }
        }
    }

    /// Makes a connection ready for a transaction, unless the last attempt turns out to have landed.
    fn catch_up(&mut self, connection: &mut Connection) -> Result<Option<CommitResult>, Fault> {
        if let Some(progress) = self.lease.progress.as_ref().filter(|_| !connection.has_written) {
            // Going on over a lost transaction would put a repeated key's rows out of order.
            self.last.into_iter().try_for_each(|last| progress.check_kept(connection, self.run.id(), last))?;
            if let Some((_, receipt)) = self.in_doubt
                && progress.has_landed(connection, self.run.id(), receipt)?
            {
                return Ok(self.confirm());
            }
            self.in_doubt = None;
        }
        if self.method == Method::LoadThroughStage {
            match connection.has_written {
                true => connection.run(&self.statements.empty_stage),
                false => with_any_date(connection, |connection| connection.run(&self.statements.create_stage)),
            }?;
        }
        connection.has_written = true;
        Ok(None)
    }

    fn confirm(&mut self) -> Option<CommitResult> {
        let (result, receipt) = self.in_doubt.take()?;
        self.lease.progress.iter().for_each(|progress| progress.count(receipt));
        self.last = Some(receipt);
        Some(result)
    }

    fn check_ids(&self, connection: &mut Connection) -> Result<(), Fault> {
        self.lease.sink.id_limit.iter().try_for_each(|limit| limit.check(connection))
    }

    fn commit_unrecorded(&self, connection: &mut Connection) -> Result<(), Fault> {
        connection.commit().map_err(|fault| match fault {
            // Sending the rows again could double them.
            fault if fault.is_outage() => Fault::Final(error!(
                "the connection was lost during COMMIT ({fault}), and only a progress table could tell whether the \
                 rows are in {}; run again in mode upsert or replace, or empty the table first",
                self.lease.sink.settings.table
            )),
            fault => fault,
        })
    }

    fn sender<'s>(&'s self, connection: &'s mut Connection) -> Sender<'s> {
        Sender { sink: self.lease.sink, mode: self.mode, statements: &self.statements, connection }
    }

    /// Passes on the faults that INSERT would meet as well.
    fn note(&mut self, error: SendError) -> Result<(), Fault> {
        match error {
            SendError::Rows { code: Some(IS_REFERENCED), .. } if self.method == Method::LoadReplacing => {
                self.lease.sink.say_slower("rows go by INSERT, since a foreign key refers to the table");
                self.method = Method::Insert;
            }
            SendError::Rows { code, .. } => {
                log::debug!("looking for the row that the server objects to (code {code:?})")
            }
            // Each server and proxy has its own way to forbid it. INSERT meets the real fault, if there is one.
            SendError::Fault(fault @ Fault::Refused(_))
                if self.method != Method::Insert
                    && !fault.is_outage()
                    && !matches!(fault.code(), Some(DEADLOCK | LOCK_WAIT_TIMEOUT)) =>
            {
                self.lease.sink.say_slower(&format!("rows go by INSERT, since LOAD DATA was refused: {fault}"));
                self.method = Method::Insert;
            }
            SendError::Fault(fault) => return Err(fault),
        }
        Ok(())
    }

    /// Adds to a `verdict`.
    fn send_in_halves(
        &self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerates: Tolerance<'_>,
        mut result: CommitResult,
    ) -> Result<CommitResult, Fault> {
        let (sink, mut pending, mut has_savepoint) = (self.lease.sink, vec![rows], false);
        // Halving sends two statements for each bad row where most are bad, so after several in a row it goes by ones.
        let mut streak = 0;
        while let Some(mut rows) = pending.pop().filter(|_| result.rejections.len() as u64 <= tolerates.bad_rows) {
            if streak >= STREAK && rows.len() > 1 {
                pending.push(&rows[1..]);
                rows = &rows[..1];
            }
            if !has_savepoint {
                connection.run("SAVEPOINT rowferry")?;
            }
            let sent = self.sender(connection).send(Method::Insert, rows);
            has_savepoint = sent.is_err();
            let (code, message) = match sent {
                Ok(ignored) => {
                    (result.ignored, streak) = (result.ignored + ignored, 0);
                    continue;
                }
                Err(SendError::Fault(fault)) => return Err(fault),
                Err(SendError::Rows { code, message }) => (code, message),
            };
            connection.run("ROLLBACK TO SAVEPOINT rowferry")?;
            let row = match rows.split_at(rows.len() / 2) {
                ([], [row]) => *row,
                (first, second) => {
                    pending.extend([second, first]);
                    continue;
                }
            };
            if let Some(foreign_key) = sink.cascade.as_ref().filter(|_| code == Some(DUPLICATE_KEY)) {
                return Err(Fault::Final(foreign_keys::cascade_error(&sink.settings, foreign_key)));
            }
            streak += 1;
            match self.is_blocked(code, &message).then(|| (tolerates.blocked)(row)).transpose().map_err(Fault::Final)? {
                None | Some(Blocked::Bad) => {
                    result.rejections.push(rejections::of(sink, self.run, row, code, &message))
                }
                Some(Blocked::Deferred) => result.deferred.extend([row.rank().to_vec()]),
                Some(Blocked::Superseded) => {}
            }
        }
        Ok(result)
    }

    /// Whether the row might be taken once another has been written.
    fn is_blocked(&self, code: Option<u16>, message: &str) -> bool {
        self.mode == Mode::Upsert && (code == Some(DUPLICATE_KEY) || Identity::is_mismatch(code, message))
            || self.lease.sink.has_parents && code.is_some_and(|code| NO_PARENT.contains(&code))
    }

    /// For a table where nothing can be undone, and so nothing may be sent twice.
    fn write_for_good(&self, connection: &mut Connection, rows: &[Record<'_>]) -> Result<CommitResult, Fault> {
        self.lease.check_server(connection)?;
        let sent = self.sender(connection).send(Method::Insert, rows).and_then(|ignored| {
            self.check_ids(connection)?;
            Ok(CommitResult { ignored, ..CommitResult::default() })
        });
        sent.map_err(|error| {
            let cause = match error {
                SendError::Rows { code, message } => rejections::reason(self.lease.sink, code, &message),
                SendError::Fault(fault) => fault.to_string(),
            };
            let table = &self.lease.sink.settings.table;
            Fault::Final(error!(
                "cannot write to {table}: {cause}; with no transactions, it may hold more rows than were counted"
            ))
        })
    }
}
