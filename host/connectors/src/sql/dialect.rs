//! What a database supplies to the commit protocol. Each method is one step, with no decision in it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use rowferry_core::checkpoint::Acknowledgement;
use rowferry_core::connector::{Action, CommitResult, Shard, SinkInfo, Tolerance};
use rowferry_core::rows::Record;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Result, Section};

use super::fault::Fault;

/// The slot of a job's connection that does not carry rows. Those of its channels follow.
pub const CONTROL_SLOT: usize = 0;

/// One target table. No method opens a transaction unless it says so.
pub trait Dialect: Shard + 'static {
    type Connection: Connection;
    type Progress: ProgressTable<Connection = Self::Connection>;

    /// Of this table alone.
    fn describe(&self) -> (SinkInfo, TableOptions);

    /// None if the job wants no progress kept.
    fn progress_table(&self) -> Option<&Self::Progress>;

    /// One that is ready for rows, or else, `for_script`, as the job's own SQL expects it.
    fn connect(&self, for_script: bool) -> Result<Self::Connection, Fault>;

    /// Holds the advisory locks of these jobs until the answer is dropped. It waits a while for a `rival`.
    fn lock_jobs(&self, jobs: Vec<String>, rival: &str) -> Result<Box<dyn Send + Sync>>;

    /// Whether a new connection has reached another server, or one that has restarted and is not durable.
    fn may_have_lost_commits(&self, connection: &mut Self::Connection) -> Result<bool, Fault>;

    /// Returns once the server can bear another transaction.
    fn wait_for_replicas(&self) -> Result<()>;

    /// The pause before another attempt.
    fn back_off(&self, attempts: u32) -> Duration {
        crate::network::back_off(attempts)
    }

    fn row_writer(&self, relation: Relation<'_>, action: Action) -> Box<dyn RowWriter<Self::Connection> + '_>;

    /// For messages.
    fn name(&self, relation: Relation<'_>) -> String;

    fn exists(&self, connection: &mut Self::Connection, relation: Relation<'_>) -> Result<bool, Fault>;

    /// Differs once the target was created again or, for `overwrite`, altered.
    fn version(&self, connection: &mut Self::Connection) -> Result<String, Fault>;

    /// A mapped column that is no longer as it was planned, if there is one.
    fn changed_column(&self, connection: &mut Self::Connection) -> Result<Option<String>, Fault>;

    /// The target's rows that meet a condition in SQL.
    fn count(&self, connection: &mut Self::Connection, condition: &str) -> Result<u64, Fault>;

    /// `rows` is at least 1.
    fn has_at_least(&self, connection: &mut Self::Connection, relation: Relation<'_>, rows: u64)
    -> Result<bool, Fault>;

    /// Whether a row has the key of a record's `payload`, or its values if there is no key.
    fn contains(
        &self,
        connection: &mut Self::Connection,
        relation: Relation<'_>,
        payload: &[u8],
    ) -> Result<bool, Fault>;

    /// A payload with only what [`contains`](Self::contains) looks at.
    fn sample_of(&self, payload: &[u8]) -> String;

    /// Does the `work` under the scripts' time-out, commits, and makes the connection ready for rows.
    fn in_script(
        &self,
        connection: &mut Self::Connection,
        work: impl FnOnce(&mut Self::Connection) -> Result<(), Fault>,
    ) -> Result<(), Fault>;

    /// Runs the `statements` that the `job` has under a `key`, and releases any locks on tables that they took.
    fn run_script(
        &self,
        connection: &mut Self::Connection,
        job: &str,
        key: &str,
        statements: &[String],
    ) -> Result<(), Fault>;

    /// Makes the run's empty copy of the target, and drops what earlier runs have left.
    fn create_staging(&self, connection: &mut Self::Connection, run: &str) -> Result<(), Fault>;

    /// In one instant, if the target still has this [`version`](Self::version): it becomes [`Relation::Replaced`],
    /// and the staging table takes its place.
    fn swap(&self, connection: &mut Self::Connection, run: &str, version: &str) -> Result<(), Fault>;

    /// It may be gone already.
    fn drop_replaced(&self, connection: &mut Self::Connection, run: &str) -> Result<(), Fault>;
}

/// A table, by the run that it belongs to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relation<'a> {
    Target,
    /// Where `overwrite` writes.
    Staging(&'a str),
    /// The old target. A swap need not commit together with the progress, so this table proves it, and is
    /// dropped only after the run is recorded as finished.
    Replaced(&'a str),
}

/// What the protocol must know of a table, beside its [`SinkInfo`].
pub struct TableOptions {
    pub section: Section,
    pub product: &'static str,
    pub address: String,
    /// Hex digits that stand for the table's full name.
    pub key: String,
    /// Its place among the job's shards, if there are any.
    pub shard: Option<usize>,
    /// Whether a mirror stands for only a part of it.
    pub has_slice: bool,
    pub has_transactions: bool,
    pub takes_one_channel: bool,
    pub has_several_unique_keys: bool,
    /// Whether planning has made sure that each row meets its earlier version by a key.
    pub needs_key: bool,
    /// Whether any column is sensitive.
    pub has_secrets: bool,
    pub pre_sql: Vec<String>,
    /// Conditions for the rows that `pre_sql` is seen to delete.
    pub deleted_by_pre_sql: Vec<String>,
    pub post_sql: Vec<String>,
    /// Of a body in the progress table.
    pub max_body_bytes: usize,
    pub reconnect_timeout: Timeout,
    pub cancel: CancelToken,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Control {
    Begin,
    /// It is not cut short by cancelling, since only its answer tells whether the rows are in.
    Commit,
    Rollback,
    Savepoint,
    RollbackToSavepoint,
}

/// Its advisory locks end with it. They make a second copy of a job wait, and let a successor end what a dead process
/// left open. A server may lack them: it is the epoch that keeps rows from doubling.
pub trait Connection: Send + Sized {
    fn control(&mut self, control: Control) -> Result<(), Fault>;

    /// Closes the socket without a word.
    fn abandon(&mut self);

    fn is_lost(&self) -> bool;

    /// Whether any connection holds a job's slot, or with none, [the job](Dialect::lock_jobs).
    fn is_locked(&mut self, job: &str, slot: Option<usize>) -> Result<bool, Fault>;

    /// False if another connection keeps the slot.
    fn try_lock(&mut self, job: &str, slot: usize) -> Result<bool, Fault>;

    /// Ends the connections that hold these slots, as far as it may.
    fn evict(&mut self, job: &str, slots: RangeInclusive<usize>) -> Result<(), Fault>;

    /// After a fault, the caller rolls back. A proxy sends the reads of a transaction to the primary.
    fn in_transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.control(Control::Begin)?;
        let done = work(self)?;
        self.control(Control::Commit).map(|()| done)
    }
}

/// All of a channel that outlives its connections.
pub trait RowWriter<C>: Send {
    /// Comes before each transaction.
    fn prepare(&mut self, connection: &mut C, is_new_connection: bool) -> Result<(), Fault>;

    /// Within a transaction, which it may begin anew. It first deletes the `replaced` rows. It may stop at the
    /// first rejection that is not tolerated.
    fn write(
        &mut self,
        connection: &mut C,
        replaced: Option<&[Record<'_>]>,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault>;
}

/// The rows of one target's jobs in the progress table, which shows as its name. A job's entry 0 is its head.
pub trait ProgressTable: Display + Sync {
    type Connection: Connection;

    /// The setting under which a crash loses commits.
    const NOT_DURABLE: &str;

    /// Creates the table if it is missing. Gives the reason if it cannot be used.
    fn open(&self, connection: &mut Self::Connection) -> Result<Option<String>, Fault>;

    /// In the order of their entries.
    fn read(
        &self,
        connection: &mut Self::Connection,
        job: &str,
        rows: Select,
        lock: Lock,
    ) -> Result<Vec<ProgressRow>, Fault>;

    /// Those after the head, under an exclusive lock.
    fn count_entries(&self, connection: &mut Self::Connection, job: &str) -> Result<u64, Fault>;

    /// With no run and no status. A row that is there already is an error, unless it is wanted only `if_absent`.
    fn insert(
        &self,
        connection: &mut Self::Connection,
        job: &str,
        entry: u64,
        epoch: u64,
        body: &str,
        if_absent: bool,
    ) -> Result<(), Fault>;

    /// By 1, and at least to the server's time in microseconds.
    fn raise_epoch(&self, connection: &mut Self::Connection, job: &str) -> Result<(), Fault>;

    /// With a run and a body, it sets the head's version and time too.
    fn update_head(
        &self,
        connection: &mut Self::Connection,
        job: &str,
        status: &str,
        run_and_body: Option<(&str, &str)>,
    ) -> Result<(), Fault>;

    /// Those after the head.
    fn delete_entries(&self, connection: &mut Self::Connection, job: &str) -> Result<(), Fault>;

    /// Deletes the jobs of any target that nobody has written or leased for long, in transactions of its own.
    fn delete_old_jobs(&self, connection: &mut Self::Connection) -> Result<(), Fault>;

    /// What sets the head's `body` on this connection, unless the epoch is another by then.
    fn acknowledgement(
        &self,
        connection: Self::Connection,
        job: &str,
        epoch: u64,
        body: &str,
    ) -> Result<Acknowledgement, Fault>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Select {
    All,
    Entry(u64),
    HeadWithoutBody,
    /// Of the target's other jobs, without bodies: those whose runs have not finished, or not said so.
    OpenHeads,
    /// Of the target's other jobs: those updated after this time.
    HeadsSince(Duration),
}

/// It lasts until the transaction ends, and covers no other job's rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lock {
    None,
    Shared,
    Exclusive,
}

#[derive(Debug, Clone, Default)]
pub struct ProgressRow {
    pub job: String,
    pub entry: u64,
    pub version: u32,
    pub epoch: u64,
    pub run: String,
    pub status: String,
    /// Since 1970, and since then, by the server's clock.
    pub updated_at: Duration,
    pub idle: Duration,
    pub body: String,
}

/// A dialect with what it has said of itself.
pub(super) struct Table<D> {
    pub dialect: D,
    pub info: SinkInfo,
    pub options: TableOptions,
}
