//! One connection's transactions.
//!
//! A transaction's entry in the progress table commits with it, and so tells whether a COMMIT that got no answer
//! has landed.

use rowferry_core::checkpoint::{CommitRecord, RejectedRow};
use rowferry_core::connector::{Action, Blocked, Channel, CommitResult, Tolerance};
use rowferry_core::rows::{Record, Records};
use rowferry_core::{Result, error};

use super::dialect::{Connection, Control, Dialect, Relation, RowWriter};
use super::fault::Fault;
use super::membership::Membership;
use super::progress::Receipt;
use super::retrying::{Owner, RetryingConnection};

/// Halving sends two statements for each bad row where most are bad, so after so many in a row it goes by ones.
const STREAK: usize = 3;

type Account<'a> = &'a dyn Fn(&CommitResult) -> Vec<CommitRecord>;

pub struct SqlChannel<'a, D: Dialect> {
    pub connection: RetryingConnection<'a, D>,
    pub committer: Committer<'a, D>,
}

/// All of a channel that outlives its connections.
pub struct Committer<'a, D: Dialect> {
    pub owner: &'a Owner<'a, D>,
    pub membership: Option<&'a Membership<'a, D::Progress>>,
    pub run: &'a str,
    pub relation: Relation<'a>,
    pub action: Action,
    pub writer: Box<dyn RowWriter<D::Connection> + 'a>,
    /// Of the last transaction that was committed.
    pub last: Option<Receipt>,
    /// A transaction whose COMMIT was sent.
    pub in_doubt: Option<(CommitResult, Receipt)>,
}

impl<D: Dialect> Channel for SqlChannel<'_, D> {
    fn wait_for_room(&mut self) -> Result<()> {
        self.committer.owner.table.dialect.wait_for_replicas()
    }

    fn commit(&mut self, records: &Records, tolerance: Tolerance<'_>, account: Account<'_>) -> Result<CommitResult> {
        let rows = Vec::from_iter(records.iter());
        self.connection.repeat(|own| self.committer.attempt(own.connect()?, None, &rows, tolerance, account))
    }

    fn exchange(&mut self, old: &Records, new: &Records, account: Account<'_>) -> Result<CommitResult> {
        let [old, new] = [old, new].map(|records| Vec::from_iter(records.iter()));
        self.connection
            .repeat(|own| self.committer.attempt(own.connect()?, Some(&old), &new, Tolerance::of(0), account))
    }
}

impl<D: Dialect> Committer<'_, D> {
    fn attempt(
        &mut self,
        (connection, is_used): &mut (D::Connection, bool),
        replaced: Option<&[Record<'_>]>,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
        account: Account<'_>,
    ) -> Result<CommitResult, Fault> {
        let Owner { table, progress, .. } = self.owner;
        if !table.options.has_transactions {
            self.owner.check_server(connection)?;
            return self.writer.write(connection, replaced, rows, tolerance);
        }
        if !*is_used && let Some(landed) = self.catch_up(connection)? {
            return Ok(landed);
        }
        self.writer.prepare(connection, !*is_used)?;
        *is_used = true;
        connection.control(Control::Begin)?;
        let result = self.writer.write(connection, replaced, rows, tolerance)?;
        if result.rejections.len() as u64 > tolerance.bad_rows {
            return connection.control(Control::Rollback).map(|()| result);
        }
        let Some(progress) = progress else { return self.commit_unrecorded(connection).map(|()| result) };
        if let Some(membership) = self.membership {
            membership.fence(connection)?;
            let mut rejections = result.rejections.iter().peekable();
            let is_taken = |row: &Record<'_>| rejections.next_if(|next| next.rank == row.rank()).is_none();
            let taken = Vec::from_iter(rows.iter().copied().filter(is_taken).filter(|_| self.action != Action::Delete));
            membership.samples.draw(table, connection, self.relation, &taken)?;
        }
        let receipt = progress.record(connection, self.run, &account(&result))?;
        self.in_doubt = Some((result, receipt));
        connection.control(Control::Commit).inspect_err(|_| connection.abandon())?;
        Ok(self.confirm().unwrap_or_default())
    }

    /// On a new connection: gives the result of the last attempt, if that turns out to have landed.
    fn catch_up(&mut self, connection: &mut D::Connection) -> Result<Option<CommitResult>, Fault> {
        let Some(progress) = &self.owner.progress else { return Ok(None) };
        // Going on over a lost transaction would put a repeated key's rows out of order.
        self.last.into_iter().try_for_each(|last| progress.check_kept(connection, self.run, last))?;
        if let Some((_, receipt)) = self.in_doubt
            && progress.has_landed(connection, self.run, receipt)?
        {
            return Ok(self.confirm());
        }
        self.in_doubt = None;
        Ok(None)
    }

    fn confirm(&mut self) -> Option<CommitResult> {
        let (result, receipt) = self.in_doubt.take()?;
        self.owner.progress.iter().for_each(|progress| progress.count(receipt));
        self.last = Some(receipt);
        Some(result)
    }

    fn commit_unrecorded(&self, connection: &mut D::Connection) -> Result<(), Fault> {
        connection.control(Control::Commit).map_err(|fault| match fault {
            // Sending the rows again could double them.
            fault if fault.is_outage() => Fault::Final(error!(
                "the connection was lost during COMMIT ({fault}), and only a progress table could tell whether the \
                 rows are in {}; run again in mode upsert or replace, or empty the table first",
                self.owner.table.info.table.name
            )),
            fault => fault,
        })
    }
}

/// Sends the `rows` in halves, down to those that the server objects to, and adds them to a `result`. `send` gives how
/// many rows were ignored, or else an objection. `judge` makes a rejection of one, and tells whether the row might be
/// taken once another has been written.
pub fn bisect<C: Connection, O>(
    connection: &mut C,
    rows: &[Record<'_>],
    tolerance: Tolerance<'_>,
    mut result: CommitResult,
    send: impl Fn(&mut C, &[Record<'_>]) -> Result<Result<usize, O>, Fault>,
    judge: impl Fn(Record<'_>, O) -> Result<(RejectedRow, bool), Fault>,
) -> Result<CommitResult, Fault> {
    let (mut pending, mut has_savepoint, mut streak) = (vec![rows], false, 0);
    while let Some(mut rows) = pending.pop().filter(|_| result.rejections.len() as u64 <= tolerance.bad_rows) {
        if streak >= STREAK && rows.len() > 1 {
            pending.push(&rows[1..]);
            rows = &rows[..1];
        }
        if !has_savepoint {
            connection.control(Control::Savepoint)?;
        }
        let sent = send(connection, rows)?;
        has_savepoint = sent.is_err();
        let objection = match sent {
            Ok(ignored) => {
                (result.ignored, streak) = (result.ignored + ignored, 0);
                continue;
            }
            Err(objection) => objection,
        };
        connection.control(Control::RollbackToSavepoint)?;
        let row = match rows.split_at(rows.len() / 2) {
            ([], [row]) => *row,
            (first, second) => {
                pending.extend([second, first]);
                continue;
            }
        };
        streak += 1;
        let (rejection, is_blocked) = judge(row, objection)?;
        match is_blocked.then(|| (tolerance.blocked)(row)).transpose().map_err(Fault::Final)? {
            None | Some(Blocked::Bad) => result.rejections.push(rejection),
            Some(Blocked::Deferred) => result.deferred.extend([rejection.rank]),
            Some(Blocked::Superseded) => {}
        }
    }
    Ok(result)
}
