//! The progress table: for each job a head row, and an entry for each committed transaction.
//!
//! The head names the run and its owner's epoch. Every transaction reads it under a shared lock,
//! and a successor raises the epoch before it reads the entries. So a late COMMIT either lands
//! before that reading or is refused.

mod others;
mod table;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{CommitRecord, PreviousRun, RunDigest, RunHeader, VERSION};
use rowferry_core::error::{Error, ErrorKind, Recovery, Result, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mysql::client::connection::{Connection, TextRow};
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::{TableName, quote_text};
pub use others::UNFINISHED_DAYS;
pub use table::{Standing, USUAL_NAME, definition, describe, standing};

const COLUMNS: &str = "job, entry, version, epoch, run, status, target, updated_at, body";
/// Unlike UNIX_TIMESTAMP(NOW()), it has no hour that comes twice.
const MICROSECONDS: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";

/// `pre_sql` may have run, and no row is committed.
pub const PREPARING: &str = "preparing";
pub const WRITING: &str = "writing";
pub const FINISHED: &str = "finished";
/// An edited job has begun since, so that the entries no longer tell what the table holds.
const SUPERSEDED: &str = "superseded";

/// The body of a head.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    #[serde(rename = "memo")]
    pub header: RunHeader,
    /// By which the target is known again, as it was after `pre_sql`.
    pub mark: String,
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

/// A run that got as far as writing.
pub struct Found {
    pub head: Head,
    pub entries: Vec<CommitRecord>,
    pub idle: Duration,
    pub seen_at: Instant,
    is_superseded: bool,
}

impl Found {
    pub fn into_previous(self) -> PreviousRun {
        let Self { head: Head { header, totals, unreported, .. }, entries, idle, seen_at, is_superseded } = self;
        let obstacle = is_superseded.then(|| "an edited job has written to the table since".to_owned());
        PreviousRun {
            header,
            totals,
            unreported,
            commits: entries,
            rejections_are_final: false,
            idle,
            seen_at,
            obstacle,
        }
    }
}

/// One job's rows in the table.
pub struct Progress {
    name: TableName,
    /// Hex digits.
    key: String,
    target: String,
    epoch: AtomicU64,
    last_entry: AtomicU64,
    /// How many entries are known to be committed.
    entries: AtomicU64,
    /// The rows that they have written.
    written: AtomicU64,
}

/// The entries of one transaction.
#[derive(Clone, Copy)]
pub struct Receipt {
    first: u64,
    count: u64,
    written: u64,
}

impl Progress {
    pub fn new(name: &TableName, key: &str, target: &TableName) -> Self {
        let [epoch, last_entry, entries, written] = Default::default();
        Self {
            name: name.clone(),
            key: key.to_owned(),
            target: quote_text(&target.to_string()),
            epoch,
            last_entry,
            entries,
            written,
        }
    }

    /// Another job's, with the same target.
    pub fn of_job(&self, key: &str) -> Self {
        Self { target: self.target.clone(), ..Self::new(&self.name, key, &self.name) }
    }

    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// `FROM … WHERE …` for one of the job's rows.
    fn row(&self, entry: u64) -> String {
        format!("FROM {} WHERE job = '{}' AND entry = {entry}", self.name.quoted(), self.key)
    }

    /// Likewise for its rows from an entry on. The sum keeps the server from reading a range of the
    /// key, which would lock the row after it too, and that is another job's head.
    fn rows_from(&self, entry: u64) -> String {
        format!("FROM {} WHERE job = '{}' AND entry + 0 >= {entry}", self.name.quoted(), self.key)
    }

    fn update_head(&self, connection: &mut Connection, assignments: &str) -> Result<(), Fault> {
        connection.run(self.head_update(assignments)).map(drop)
    }

    fn head_update(&self, assignments: &str) -> String {
        format!("UPDATE {} SET {assignments} WHERE job = '{}' AND entry = 0", self.name.quoted(), self.key)
    }

    fn insert(&self, entry: u64, body: &str) -> String {
        let (table, key, epoch) = (self.name.quoted(), &self.key, self.epoch.load(Relaxed));
        let values = format!("'{key}', {entry}, {VERSION}, {epoch}, '', '', {}, UTC_TIMESTAMP(6), {body}", self.target);
        format!("INSERT INTO {table} ({COLUMNS}) VALUES ({values})")
    }

    fn body<T: DeserializeOwned>(&self, row: &TextRow) -> Result<T, Fault> {
        let why = match row.text("version").parse() {
            Ok(1..=VERSION) => match serde_json::from_str(&row.text("body")) {
                Ok(body) => return Ok(body),
                Err(cause) => format!("is damaged ({cause}); delete the rows with job = '{}'", self.key),
            },
            _ => "was written by a later rowferry; use that one".to_owned(),
        };
        Err(Fault::Final(error!("this job's progress in {} {why}", self.name)))
    }

    /// Raises the epoch, and then reads what is committed. Epochs are times, so that a server which
    /// loses one in a crash does not give it out again.
    pub fn take_over(&self, connection: &mut Connection) -> Result<Option<Found>, Fault> {
        connection.run("BEGIN")?;
        connection.run(self.insert(0, "''") + " ON DUPLICATE KEY UPDATE epoch = epoch")?;
        self.update_head(connection, &format!("epoch = GREATEST(epoch + 1, {MICROSECONDS})"))?;
        let (rows, found) = self.read(connection, "FOR UPDATE")?;
        let [head, entries @ ..] = &rows[..] else { return Err(Fault::Final(self.rewound())) };
        connection.commit()?;
        self.epoch.store(number(head, "epoch"), Relaxed);
        self.last_entry.store(entries.last().map_or(0, |row| number(row, "entry")), Relaxed);
        self.entries.store(entries.len() as u64, Relaxed);
        self.written.store(found.iter().flat_map(|found| &found.entries).map(|entry| entry.written).sum(), Relaxed);
        Ok(found)
    }

    /// With no lock.
    pub fn peek(&self, connection: &mut Connection) -> Result<Option<Found>, Fault> {
        self.read(connection, "").map(|(_, found)| found)
    }

    /// With a lock, so that a proxy asks the primary.
    pub fn current(&self, connection: &mut Connection) -> Result<Option<Found>, Fault> {
        connection.in_transaction(|connection| self.read(connection, "LOCK IN SHARE MODE")).map(|(_, found)| found)
    }

    fn read(&self, connection: &mut Connection, lock: &str) -> Result<(Vec<TextRow>, Option<Found>), Fault> {
        let (seen_at, idle) = (Instant::now(), "TIMESTAMPDIFF(MICROSECOND, updated_at, UTC_TIMESTAMP(6)) AS idle");
        let rows =
            connection.query(&format!("SELECT {COLUMNS}, {idle} {} ORDER BY entry {lock}", self.rows_from(0)))?;
        let found = match &rows[..] {
            [head, entries @ ..] if !["", PREPARING].contains(&&*head.text("status")) => Some(Found {
                head: self.body(head)?,
                entries: entries.iter().map(|row| self.body(row)).collect::<Result<_, _>>()?,
                idle: Duration::from_micros(rows.iter().map(|row| number(row, "idle")).min().unwrap_or(0)),
                seen_at,
                is_superseded: head.text("status") == SUPERSEDED,
            }),
            _ => None,
        };
        Ok((rows, found))
    }

    /// For others than the owner: the head with its status, which stays so until the open transaction ends.
    pub fn hold_head(&self, connection: &mut Connection) -> Result<Option<(String, Head)>, Fault> {
        let query =
            format!("SELECT {COLUMNS} {} AND status IN ('{WRITING}', '{FINISHED}') LOCK IN SHARE MODE", self.row(0));
        connection.query(&query)?.first().map(|row| Ok((row.text("status"), self.body(row)?))).transpose()
    }

    /// The same for the status alone, which is empty if the head is not the `run`'s.
    pub fn hold_status(&self, connection: &mut Connection, run: &str) -> Result<String, Fault> {
        let query = format!("SELECT status {} AND run = {} LOCK IN SHARE MODE", self.row(0), quote_text(run));
        Ok(connection.value(&query)?.unwrap_or_default())
    }

    pub fn entry(&self, connection: &mut Connection, number: u64) -> Result<Option<CommitRecord>, Fault> {
        let rows = connection.query(&format!("SELECT {COLUMNS} {} LOCK IN SHARE MODE", self.row(number)))?;
        rows.first().map(|row| self.body(row)).transpose()
    }

    /// Unless that entry is there already. Gives the one that counts.
    pub fn put_entry(
        &self,
        connection: &mut Connection,
        number: u64,
        entry: &CommitRecord,
    ) -> Result<CommitRecord, Fault> {
        connection.run(self.insert(number, &json(entry)?) + " ON DUPLICATE KEY UPDATE epoch = epoch")?;
        Ok(self.entry(connection, number)?.unwrap_or_default())
    }

    /// Checks that the job is still ours, and keeps it so until the open transaction ends. Gives
    /// the status of the `run`, which is empty if the head is another's.
    pub fn fence(&self, connection: &mut Connection, run: &str) -> Result<String, Fault> {
        let rows = connection.query(&format!("SELECT epoch, run, status {} LOCK IN SHARE MODE", self.row(0)))?;
        match rows.first().map(|head| (head, head.text(0).parse().unwrap_or(0).cmp(&self.epoch.load(Relaxed)))) {
            Some((head, order)) if order.is_eq() => Ok(if head.text(1) == run { head.text(2) } else { String::new() }),
            Some((_, order)) if order.is_gt() => Err(taken_over()),
            _ => Err(Fault::Final(self.rewound())),
        }
    }

    /// With no lock, since a connection that holds no slot yet could not be ended if it stalled.
    pub fn check_owner(&self, connection: &mut Connection) -> Result<(), Fault> {
        let epoch: Option<u64> = connection.value(&format!("SELECT epoch {}", self.row(0)))?;
        if epoch > Some(self.epoch.load(Relaxed)) { Err(taken_over()) } else { Ok(()) }
    }

    /// Like [`fence`](Self::fence), in a transaction of its own.
    pub fn status(&self, connection: &mut Connection, run: &str) -> Result<String, Fault> {
        connection.in_transaction(|connection| self.fence(connection, run))
    }

    fn fence_writing(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        if self.fence(connection, run)? == WRITING { Ok(()) } else { Err(Fault::Final(self.rewound())) }
    }

    fn rewound(&self) -> Error {
        let how = "as after a crash with innodb_flush_log_at_trx_commit other than 1, or a fail-over to a late replica";
        error!("MySQL no longer has what it had committed to {}, {how}", self.name).with_recovery(Recovery::Resume)
    }

    /// Writes the head, and forgets the entries unless the run has finished: other shards may not have.
    pub fn set(&self, connection: &mut Connection, status: &str, head: &Head) -> Result<(), Fault> {
        let (run, body) = (&head.header.id, json(head)?);
        connection.in_transaction(|connection| {
            self.fence(connection, run)?;
            if status != FINISHED {
                connection.run(format!("DELETE {}", self.rows_from(1)))?;
            }
            let facts = format!("version = {VERSION}, run = {}, status = '{status}', body = {body}", quote_text(run));
            self.update_head(connection, &format!("{facts}, updated_at = UTC_TIMESTAMP(6)"))
        })?;
        [&self.entries, &self.written].iter().for_each(|count| count.store(0, Relaxed));
        Ok(())
    }

    /// Within the transaction that has removed the past run's rows: puts the `next` run in its place, not yet begun.
    pub fn clear(&self, connection: &mut Connection, next: &str) -> Result<(), Fault> {
        self.fence(connection, next)?;
        connection.run(format!("DELETE {}", self.rows_from(1)))?;
        self.update_head(connection, &format!("run = {}, status = '{PREPARING}', body = ''", quote_text(next)))
    }

    pub fn supersede(&self, connection: &mut Connection) -> Result<(), Fault> {
        connection.in_transaction(|connection| {
            self.fence(connection, "").and_then(|_| self.update_head(connection, &format!("status = '{SUPERSEDED}'")))
        })
    }

    /// The statement that records that the finished run has reported its success, unless another has taken over.
    pub fn acknowledgement(&self, head: &Head) -> Result<String, Fault> {
        let body = json(&Head { unreported: None, ..head.clone() })?;
        Ok(format!("{} AND epoch = {}", self.head_update(&format!("body = {body}")), self.epoch.load(Relaxed)))
    }

    pub fn forget_entries(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        connection.in_transaction(|connection| match &*self.fence(connection, run)? {
            FINISHED => connection.run(format!("DELETE {}", self.rows_from(1))).map(drop),
            _ => Ok(()),
        })
    }

    /// Within the transaction of the rows.
    pub fn record(&self, connection: &mut Connection, run: &str, entries: &[CommitRecord]) -> Result<Receipt, Fault> {
        self.fence_writing(connection, run)?;
        let count = entries.len() as u64;
        let first = self.last_entry.fetch_add(count, Relaxed) + 1;
        for (number, entry) in (first..).zip(entries) {
            connection.run(self.insert(number, &json(entry)?))?;
        }
        Ok(Receipt { first, count, written: entries.iter().map(|entry| entry.written).sum() })
    }

    /// Call it once for each transaction that is known to be committed.
    pub fn count(&self, receipt: Receipt) {
        self.entries.fetch_add(receipt.count, Relaxed);
        self.written.fetch_add(receipt.written, Relaxed);
    }

    /// The read takes a lock, so it waits for a COMMIT that is still on its way, and a proxy sends it
    /// to the primary.
    pub fn has_landed(&self, connection: &mut Connection, run: &str, receipt: Receipt) -> Result<bool, Fault> {
        connection.in_transaction(|connection| {
            self.fence_writing(connection, run)?;
            Ok(!connection.query(&format!("SELECT 1 {} FOR UPDATE", self.row(receipt.first)))?.is_empty())
        })
    }

    pub fn check_kept(&self, connection: &mut Connection, run: &str, receipt: Receipt) -> Result<(), Fault> {
        if self.has_landed(connection, run, receipt)? { Ok(()) } else { Err(Fault::Final(self.rewound())) }
    }

    /// Checks that the server has every transaction that it has acknowledged.
    pub fn check_all_kept(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        let kept = connection.in_transaction(|connection| {
            self.fence_writing(connection, run)?;
            connection.value(&format!("SELECT COUNT(*) {} FOR UPDATE", self.rows_from(1)))
        })?;
        if kept == Some(self.entries.load(Relaxed)) { Ok(()) } else { Err(Fault::Final(self.rewound())) }
    }
}

fn number(row: &TextRow, column: &str) -> u64 {
    row.text(column).parse().unwrap_or(0)
}

fn taken_over() -> Fault {
    Fault::Final(
        error!("another copy of this job has taken it over, and goes on in its place").with_kind(ErrorKind::Busy),
    )
}

/// As an SQL string.
fn json(body: &impl Serialize) -> Result<String, Fault> {
    serde_json::to_string(body).map(|text| quote_text(&text)).map_err(|cause| Fault::Final(Error::new(cause)))
}
