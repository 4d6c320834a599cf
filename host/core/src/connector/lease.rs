//! A run's hold on a table, and the transactions that it commits.

use std::collections::HashSet;

use super::mode::Action;
use crate::checkpoint::{Acknowledgement, CommitRecord, RejectedRow, RunDigest, RunHeader};
use crate::error::Result;
use crate::rows::{Record, Records};

/// The sole right to write a job's rows.
///
/// A run calls [`begin`](Self::begin) or [`resume`](Self::resume), commits on several channels, and
/// calls [`finish`](Self::finish).
pub trait Lease: Send + Sync {
    /// Fails if workers could not keep their progress in the target.
    fn check_divisible(&self) -> Result<()>;

    /// Fails if it is plain already that [`begin`](Self::begin) would find an unfinished run's rows in its way.
    fn check_start(&self, header: &RunHeader, start: Start) -> Result<()>;

    /// Forgets the previous run, and does what must happen before the first row. It comes as late as it can. It fails
    /// unless the rows of unfinished runs are gone by then, or will be replaced.
    fn begin(&self, header: &RunHeader, start: Start) -> Result<()>;

    /// Goes on with the previous run, if the table still has the rows `written`, among them the `samples`,
    /// and those of its complete workers.
    fn resume(&self, written: u64, samples: &Records) -> Result<()>;

    /// A shard's channels have a `number` from 0. None if it takes no more, which is never so for the first.
    fn open_channel(&self, shard: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>>;

    /// Does what must happen once every row is committed, and closes the run. A worker only says that it is complete.
    /// With a `digest`, the run stays unreported until it is acknowledged.
    fn finish(&self, digest: Option<&RunDigest>) -> Result<Acknowledgement>;

    /// Takes the previous run's success for this process's own, if the table still has its rows, among them the `samples`.
    fn confirm(&self, samples: &Records) -> Result<Acknowledgement>;

    /// Whether each transaction commits with a record of it.
    fn is_resumable(&self) -> bool;
}

/// What bears on whether a new run may begin.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    /// Whether the user answers for the rows that unfinished runs have left.
    pub is_forced: bool,
    /// Whether no unique key would stop some of its rows from being added twice.
    pub has_keyless_rows: bool,
}

/// One connection.
pub trait Channel: Send {
    /// Returns once the target can bear another transaction.
    fn wait_for_room(&mut self) -> Result<()>;

    /// Writes the records, in their order, in one transaction with the `account` of them. It leaves
    /// out the bad ones, and commits nothing if those are more than it `tolerates`. It retries what
    /// is worth retrying.
    fn commit(
        &mut self,
        records: &Records,
        tolerates: Tolerance<'_>,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult>;

    /// Deletes the `old` rows and writes the `new` in one transaction. If it refuses any, it commits nothing.
    fn exchange(
        &mut self,
        old: &Records,
        new: &Records,
        account: &dyn Fn(&CommitResult) -> Vec<CommitRecord>,
    ) -> Result<CommitResult>;
}

/// Which rejections a transaction commits in spite of.
#[derive(Clone, Copy)]
pub struct Tolerance<'a> {
    pub bad_rows: u64,
    pub blocked: IfBlocked<'a>,
}

/// Is asked about a row that was refused for another's sake: one that has its unique value, or its missing parent.
pub type IfBlocked<'a> = &'a dyn Fn(Record<'_>) -> Result<Blocked>;

impl Tolerance<'_> {
    pub fn of(bad_rows: u64) -> Self {
        Self { bad_rows, blocked: &|_| Ok(Blocked::Bad) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blocked {
    Bad,
    /// It will be tried again after the others.
    Deferred,
    /// A later row takes its place, so it counts as written.
    Superseded,
}

/// All records that it does not mention were written.
#[derive(Default)]
pub struct CommitResult {
    /// They met an older row.
    pub ignored: usize,
    /// The table had them as they are.
    pub unchanged: usize,
    /// In the records' order.
    pub rejections: Vec<RejectedRow>,
    /// The ranks of those that were [deferred](Blocked::Deferred), and so have no outcome yet.
    pub deferred: HashSet<Vec<u8>>,
}

impl CommitResult {
    /// Those of the transaction's `records` that were refused.
    pub fn refused<'a>(&'a self, records: &'a Records) -> impl Iterator<Item = (Record<'a>, &'a RejectedRow)> {
        let mut rejections = self.rejections.iter().peekable();
        records.iter().filter_map(move |record| Some((record, rejections.next_if(|next| next.rank == record.rank())?)))
    }

    /// For a transaction of so many `records`.
    pub fn counts(&self, records: usize, repeated: u64) -> CommitRecord {
        let written = (records - self.ignored - self.unchanged - self.rejections.len() - self.deferred.len()) as u64;
        let (ignored, unchanged) = (self.ignored as u64, self.unchanged as u64);
        CommitRecord { transactions: 1, written, ignored, unchanged, repeated, ..CommitRecord::default() }
    }
}
