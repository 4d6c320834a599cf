//! Where rows go.

use serde_json::Value;

use crate::error::Result;
use crate::ledger::{Entry, Memo, Past, Refusal};
use crate::records::{Record, Records};
use crate::source::Rows;
use crate::tally::Tally;

/// A table, with the source's columns mapped onto it.
pub trait Sink: Send + Sync {
    /// The mapped columns, for the writer plugin to fit rows to.
    fn table(&self) -> &TargetTable;

    /// The positions of the columns in whose order it takes rows fastest, if there are any.
    fn key_columns(&self) -> Vec<usize>;

    /// Whether the table holds at most one row with this key. Not so if it has a NULL.
    fn is_unique(&self, key: &[u8]) -> bool;

    /// What becomes of rows that share such a key.
    fn on_repeat(&self) -> OnRepeat;

    fn encode(&self, split: u32, rows: &Rows, with_keys: bool) -> Records;

    /// As text, one for each mapped column.
    fn values_of(&self, record: Record<'_>) -> Vec<Option<String>>;

    /// Fails if a run with no rows would destroy data.
    fn allow_empty(&self) -> Result<()>;

    /// All of its settings that bear on which rows the table ends with.
    fn identity(&self) -> Value;

    /// Whether writing every row again gives the right table, whatever a failed run left.
    fn can_start_over(&self) -> bool;

    /// Whether these records are an exception to that.
    fn would_double(&self, records: &Records) -> bool;

    /// Takes the job with this identity from whoever had it. It waits a while for a live owner.
    fn claim<'a>(&'a self, job: &str, tally: &'a Tally) -> Result<(Box<dyn Claim + 'a>, Option<Past>)>;

    /// The job's latest run, without claiming it.
    fn latest_run(&self, job: &str) -> Result<Option<Memo>>;

    /// For comparing a source with the table: records of the same rows are the same bytes.
    fn encode_comparably(&self, split: u32, rows: &Rows) -> Records;

    /// Reads the whole table at one instant, as [`encode_comparably`](Self::encode_comparably) would give it.
    fn scan(&self, deliver: &mut dyn FnMut(Records) -> Result<()>) -> Result<()>;

    /// The statements that would create the tables which a run needs, if it was only checked.
    fn definitions(&self) -> Vec<&str>;

    /// Labelled lines for the plan.
    fn describe(&self) -> Vec<(&'static str, String)>;
}

/// What a sink is planned for. Only for a run may it create its table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Run,
    Verify,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnRepeat {
    LastWins,
    FirstWins,
    BadRow,
}

/// The sole right to write a job's rows.
///
/// A run calls [`begin`](Self::begin) or [`resume`](Self::resume), commits on several channels, and
/// calls [`finish`](Self::finish).
pub trait Claim: Send + Sync {
    /// Forgets the past, and does what must happen before the first row. It comes as late as it can.
    fn begin(&self, memo: &Memo) -> Result<()>;

    /// Goes on with the past run, if the table still has the rows `written`, among them the `samples`.
    fn resume(&self, written: u64, samples: &Records) -> Result<()>;

    /// At least one channel, and as many of those `wanted` as the target allows.
    fn open_channels(&self, wanted: usize) -> Result<Vec<Box<dyn Channel + '_>>>;

    /// Does what must happen once every row is committed, and closes the run.
    fn finish(&self) -> Result<()>;
}

/// One connection.
pub trait Channel: Send {
    /// Writes the records, in their order, in one transaction with the `account` of them. It leaves
    /// out the bad ones, and commits nothing if those are more than it `tolerates`. It retries what
    /// is worth retrying.
    fn commit(
        &mut self,
        records: &Records,
        tolerates: u64,
        account: &dyn Fn(&Verdict) -> Vec<Entry>,
    ) -> Result<Verdict>;
}

/// All records that it does not mention were written.
#[derive(Default)]
pub struct Verdict {
    /// They met an older row.
    pub ignored: usize,
    /// In the records' order.
    pub refusals: Vec<Refusal>,
}

impl Verdict {
    /// For a transaction of so many `records`.
    pub fn counts(&self, records: usize, repeated: u64) -> Entry {
        let (written, ignored) = ((records - self.ignored - self.refusals.len()) as u64, self.ignored as u64);
        Entry { transactions: 1, written, ignored, repeated, ..Entry::default() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TargetTable {
    pub name: String,
    /// The kind of server.
    pub database: &'static str,
    /// One for each column of the source, in its order.
    pub columns: Vec<TargetColumn>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TargetColumn {
    pub name: String,
    pub sql_type: String,
    pub nullable: bool,
    pub properties: Vec<(String, String)>,
}
