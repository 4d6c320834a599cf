//! The progress table: for each job a head row, and an entry for each committed transaction.
//!
//! The head names the run and its owner's epoch. Every transaction reads it under a shared lock,
//! and a successor raises the epoch before it reads the entries. So a late COMMIT either lands
//! before that reading or is refused.

use std::cmp::Ordering;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{Acknowledgement, CommitRecord, PreviousRun, RunDigest, RunHeader, VERSION};
use rowferry_core::error::Recovery;
use rowferry_core::{Error, ErrorKind, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dialect::{Connection, Lock, ProgressRow, ProgressTable, Select};
use super::fault::Fault;

/// `pre_sql` may have run, and no row is committed.
pub const PREPARING: &str = "preparing";
pub const WRITING: &str = "writing";
pub const FINISHED: &str = "finished";
/// An edited job has begun since, so that the entries no longer tell what the table holds.
pub const SUPERSEDED: &str = "superseded";

/// For how long a job that nobody touches keeps its rows.
pub const FINISHED_DAYS: u32 = 7;
pub const UNFINISHED_DAYS: u32 = 30;

type Result<T> = std::result::Result<T, Fault>;

/// The body of a head.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    #[serde(rename = "memo")]
    pub header: RunHeader,
    /// The target's [version](super::dialect::Dialect::version), as it was after `pre_sql`.
    #[serde(rename = "mark")]
    pub table_version: String,
    #[serde(rename = "books")]
    pub totals: Option<Value>,
    /// A digest of the job's `pre_sql`, if it has any.
    #[serde(default)]
    pub pre_sql: Option<String>,
    /// To this table, once the run has finished.
    #[serde(default)]
    pub written: u64,
    /// See [`PreviousRun::unreported`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreported: Option<RunDigest>,
}

impl Head {
    pub fn is_open(&self) -> bool {
        self.totals.is_none() || self.unreported.is_some()
    }
}

/// A run that got as far as writing.
pub(super) struct StoredRun {
    pub head: Head,
    pub commits: Vec<CommitRecord>,
    updated_at: Duration,
    idle: Duration,
    seen_at: Instant,
    is_superseded: bool,
}

impl StoredRun {
    pub fn written(&self) -> u64 {
        self.commits.iter().map(|commit| commit.written).sum()
    }

    pub fn into_previous(self) -> PreviousRun {
        let Self { head: Head { header, totals, unreported, .. }, commits, idle, seen_at, is_superseded, .. } = self;
        let obstacle = is_superseded.then(|| "an edited job has written to the table since".to_owned());
        PreviousRun { header, totals, unreported, commits, rejections_are_final: false, idle, seen_at, obstacle }
    }
}

/// One job's rows in the table.
pub(super) struct Progress<'a, T> {
    pub table: &'a T,
    /// Hex digits.
    pub job: String,
    epoch: AtomicU64,
    last_entry: AtomicU64,
    /// How many entries are known to be committed.
    entries: AtomicU64,
    /// The rows that they have written.
    written: AtomicU64,
}

/// The entries of one transaction.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    first: u64,
    count: u64,
    written: u64,
}

impl<'a, C: Connection, T: ProgressTable<Connection = C>> Progress<'a, T> {
    pub fn new(table: &'a T, job: String) -> Self {
        let [epoch, last_entry, entries, written] = Default::default();
        Self { table, job, epoch, last_entry, entries, written }
    }

    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    fn first(&self, connection: &mut C, rows: Select, lock: Lock) -> Result<Option<ProgressRow>> {
        Ok(self.table.read(connection, &self.job, rows, lock)?.into_iter().next())
    }

    fn insert(&self, connection: &mut C, entry: u64, body: &str, if_absent: bool) -> Result<()> {
        self.table.insert(connection, &self.job, entry, self.epoch.load(Relaxed), body, if_absent)
    }

    fn body<B: DeserializeOwned>(&self, row: &ProgressRow) -> Result<B> {
        let why = match (row.version, serde_json::from_str(&row.body)) {
            (1..=VERSION, Ok(body)) => return Ok(body),
            (1..=VERSION, Err(cause)) => format!("is damaged ({cause}); delete the rows with job = '{}'", self.job),
            _ => "was written by a later rowferry; use that one".to_owned(),
        };
        Err(Fault::Final(error!("this job's progress in {} {why}", self.table)))
    }

    /// Raises the epoch, and then reads what is committed. Epochs are times, so that a server which
    /// loses one in a crash does not give it out again.
    pub fn take_over(&self, connection: &mut C) -> Result<Option<StoredRun>> {
        let (rows, stored) = connection.in_transaction(|connection| {
            self.insert(connection, 0, "", true)?;
            self.table.raise_epoch(connection, &self.job)?;
            self.read_all(connection, Lock::Exclusive)
        })?;
        let [head, entries @ ..] = &rows[..] else { return Err(self.rewound()) };
        self.epoch.store(head.epoch, Relaxed);
        self.last_entry.store(entries.last().map_or(0, |row| row.entry), Relaxed);
        self.entries.store(entries.len() as u64, Relaxed);
        self.written.store(stored.as_ref().map_or(0, StoredRun::written), Relaxed);
        Ok(stored)
    }

    pub fn read(&self, connection: &mut C, lock: Lock) -> Result<Option<StoredRun>> {
        self.read_all(connection, lock).map(|(_, stored)| stored)
    }

    fn read_all(&self, connection: &mut C, lock: Lock) -> Result<(Vec<ProgressRow>, Option<StoredRun>)> {
        let (seen_at, rows) = (Instant::now(), self.table.read(connection, &self.job, Select::All, lock)?);
        let stored = match &rows[..] {
            [head, entries @ ..] if !["", PREPARING].contains(&&*head.status) => Some(StoredRun {
                head: self.body(head)?,
                commits: entries.iter().map(|row| self.body(row)).collect::<Result<_>>()?,
                updated_at: rows.iter().map(|row| row.updated_at).max().unwrap_or_default(),
                idle: rows.iter().map(|row| row.idle).min().unwrap_or_default(),
                seen_at,
                is_superseded: head.status == SUPERSEDED,
            }),
            _ => None,
        };
        Ok((rows, stored))
    }

    /// For others than the owner: the head with its status, which stays so until the open transaction ends.
    pub fn hold_head(&self, connection: &mut C) -> Result<Option<(String, Head)>> {
        let row = self.first(connection, Select::Entry(0), Lock::Shared)?;
        let row = row.filter(|row| [WRITING, FINISHED].contains(&&*row.status));
        row.map(|row| self.body(&row).map(|head| (row.status, head))).transpose()
    }

    /// The same for the status alone, which is empty if the head is not the `run`'s.
    pub fn hold_status(&self, connection: &mut C, run: &str) -> Result<String> {
        let head = self.first(connection, Select::HeadWithoutBody, Lock::Shared)?;
        Ok(head.filter(|head| head.run == run).unwrap_or_default().status)
    }

    pub fn entry(&self, connection: &mut C, number: u64) -> Result<Option<CommitRecord>> {
        self.first(connection, Select::Entry(number), Lock::Shared)?.map(|row| self.body(&row)).transpose()
    }

    /// Unless that entry is there already. Gives the one that counts.
    pub fn put_entry(&self, connection: &mut C, number: u64, entry: &CommitRecord) -> Result<CommitRecord> {
        self.insert(connection, number, &json(entry)?, true)?;
        Ok(self.entry(connection, number)?.unwrap_or_default())
    }

    /// Checks that the job is still ours, and keeps it so until the open transaction ends. Gives
    /// the status of the `run`, which is empty if the head is another's.
    fn fence(&self, connection: &mut C, run: &str) -> Result<String> {
        let head = self.first(connection, Select::HeadWithoutBody, Lock::Shared)?.ok_or_else(|| self.rewound())?;
        match head.epoch.cmp(&self.epoch.load(Relaxed)) {
            Ordering::Equal => Ok(if head.run == run { head.status } else { String::new() }),
            Ordering::Greater => Err(taken_over()),
            Ordering::Less => Err(self.rewound()),
        }
    }

    /// With no lock, since a connection that holds no slot yet could not be ended if it stalled.
    pub fn check_owner(&self, connection: &mut C) -> Result<()> {
        let head = self.first(connection, Select::HeadWithoutBody, Lock::None)?;
        if head.is_some_and(|head| head.epoch > self.epoch.load(Relaxed)) { Err(taken_over()) } else { Ok(()) }
    }

    /// Like [`fence`](Self::fence), in a transaction of its own.
    pub fn status(&self, connection: &mut C, run: &str) -> Result<String> {
        connection.in_transaction(|connection| self.fence(connection, run))
    }

    fn fence_writing(&self, connection: &mut C, run: &str) -> Result<()> {
        if self.fence(connection, run)? == WRITING { Ok(()) } else { Err(self.rewound()) }
    }

    fn rewound(&self) -> Fault {
        let how = format!("as after a crash with {}, or a fail-over to a late replica", T::NOT_DURABLE);
        let cause = error!("the server no longer has what it had committed to {}, {how}", self.table);
        Fault::Final(cause.with_recovery(Recovery::Resume))
    }

    /// Writes the head, and forgets the entries unless the run has finished: other shards may not have.
    pub fn set(&self, connection: &mut C, status: &str, head: &Head) -> Result<()> {
        connection.in_transaction(|connection| self.write_head(connection, status, &head.header.id, &json(head)?))?;
        [&self.entries, &self.written].iter().for_each(|count| count.store(0, Relaxed));
        Ok(())
    }

    /// Within the transaction that has removed the previous run's rows: puts the `next` run in its place, not yet begun.
    pub fn clear(&self, connection: &mut C, next: &str) -> Result<()> {
        self.write_head(connection, PREPARING, next, "")
    }

    fn write_head(&self, connection: &mut C, status: &str, run: &str, body: &str) -> Result<()> {
        self.fence(connection, run)?;
        if status != FINISHED {
            self.table.delete_entries(connection, &self.job)?;
        }
        self.table.update_head(connection, &self.job, status, Some((run, body)))
    }

    pub fn supersede(&self, connection: &mut C) -> Result<()> {
        connection.in_transaction(|connection| {
            self.fence(connection, "").and_then(|_| self.table.update_head(connection, &self.job, SUPERSEDED, None))
        })
    }

    /// Records that the finished run has reported its success, unless another has taken over by then.
    pub fn acknowledgement(&self, connection: C, head: &Head) -> Result<Acknowledgement> {
        let body = json(&Head { unreported: None, ..head.clone() })?;
        self.table.acknowledgement(connection, &self.job, self.epoch.load(Relaxed), &body)
    }

    pub fn forget_entries(&self, connection: &mut C, run: &str) -> Result<()> {
        connection.in_transaction(|connection| match &*self.fence(connection, run)? {
            FINISHED => self.table.delete_entries(connection, &self.job),
            _ => Ok(()),
        })
    }

    /// Within the transaction of the rows.
    pub fn record(&self, connection: &mut C, run: &str, commits: &[CommitRecord]) -> Result<Receipt> {
        self.fence_writing(connection, run)?;
        let count = commits.len() as u64;
        let first = self.last_entry.fetch_add(count, Relaxed) + 1;
        for (number, commit) in (first..).zip(commits) {
            self.insert(connection, number, &json(commit)?, false)?;
        }
        Ok(Receipt { first, count, written: commits.iter().map(|commit| commit.written).sum() })
    }

    /// Call it once for each transaction that is known to be committed.
    pub fn count(&self, receipt: Receipt) {
        self.entries.fetch_add(receipt.count, Relaxed);
        self.written.fetch_add(receipt.written, Relaxed);
    }

    /// The read takes a lock, so it waits for a COMMIT that is still on its way.
    pub fn has_landed(&self, connection: &mut C, run: &str, receipt: Receipt) -> Result<bool> {
        connection.in_transaction(|connection| {
            self.fence_writing(connection, run)?;
            Ok(self.first(connection, Select::Entry(receipt.first), Lock::Exclusive)?.is_some())
        })
    }

    pub fn check_kept(&self, connection: &mut C, run: &str, receipt: Receipt) -> Result<()> {
        if self.has_landed(connection, run, receipt)? { Ok(()) } else { Err(self.rewound()) }
    }

    /// Checks that the server has every transaction that it has acknowledged.
    pub fn check_all_kept(&self, connection: &mut C, run: &str) -> Result<()> {
        let kept = connection.in_transaction(|connection| {
            self.fence_writing(connection, run).and_then(|()| self.table.count_entries(connection, &self.job))
        })?;
        if kept == self.entries.load(Relaxed) { Ok(()) } else { Err(self.rewound()) }
    }

    /// In a transaction, so that a proxy asks the primary.
    fn other_heads(&self, connection: &mut C, heads: Select) -> Result<Vec<ProgressRow>> {
        let mut rows = connection.in_transaction(|open| self.table.read(open, &self.job, heads, Lock::None))?;
        rows.retain(|row| row.version <= VERSION && row.job.bytes().all(|byte| byte.is_ascii_hexdigit()));
        Ok(rows)
    }

    pub fn open_neighbours(&self, connection: &mut C) -> Result<Vec<Self>> {
        let heads = self.other_heads(connection, Select::OpenHeads)?;
        Ok(heads.into_iter().map(|row| Self::new(self.table, row.job)).collect())
    }

    /// Whether another job may have undone the work of a run since its last commit: by the same
    /// `pre_sql`, or, if the job `replaces` rows, as the same file with other variables.
    pub fn is_overtaken(&self, connection: &mut C, own: &StoredRun, replaces: bool) -> Result<bool> {
        let signs = |head: &Head| {
            [head.pre_sql.clone(), head.header.provenance.as_ref().filter(|_| replaces).map(|job| job.text.clone())]
        };
        let is_alike =
            |other: Head| signs(&own.head).iter().zip(signs(&other)).any(|(own, other)| own.is_some() && *own == other);
        let undoes =
            |row: &ProgressRow| row.run != own.head.header.id && serde_json::from_str(&row.body).is_ok_and(is_alike);
        Ok(signs(&own.head) != [None, None]
            && self.other_heads(connection, Select::HeadsSince(own.updated_at))?.iter().any(undoes))
    }
}

fn taken_over() -> Fault {
    let cause = error!("another copy of this job has taken it over, and goes on in its place");
    Fault::Final(cause.with_kind(ErrorKind::Busy))
}

fn json(body: &impl Serialize) -> Result<String> {
    serde_json::to_string(body).map_err(|cause| Fault::Final(Error::new(cause)))
}
