//! Where rows go.

use crate::error::Result;
use crate::records::{BadRow, Records};
use crate::source::Rows;
use crate::tally::Tally;

/// A table, with the source's columns mapped onto it.
///
/// A run encodes on many threads, calls [`prepare`](Self::prepare), commits on several channels,
/// and calls [`finish`](Self::finish).
pub trait Sink: Send + Sync {
    /// The mapped columns, for the writer plugin to fit rows to.
    fn table(&self) -> &TargetTable;

    /// Whether records have keys, in whose order the sink takes them fastest.
    fn has_key(&self) -> bool;

    fn encode(&self, split: u32, rows: &Rows) -> Records;

    /// Fails if a run with no rows would destroy data.
    fn allow_empty(&self) -> Result<()>;

    /// What must happen before the first row is written. It runs as late as it can.
    fn prepare(&self) -> Result<()>;

    /// At least one channel, and as many of those `wanted` as the target allows.
    fn open_channels(&self, wanted: usize) -> Result<Vec<Box<dyn Channel + '_>>>;

    /// What must happen once every row is committed.
    fn finish(&self) -> Result<()>;

    /// The statement that would create the table, if it was only checked and does not exist.
    fn definition(&self) -> Option<&str>;

    /// Labelled lines for the plan.
    fn describe(&self) -> Vec<(&'static str, String)>;
}

/// What a sink is planned for. For a check it changes nothing; for a run it may create its table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Run,
}

/// One connection.
pub trait Channel: Send {
    /// Writes the records, in their order, as one transaction. It retries what is worth retrying,
    /// and counts that in the tally.
    fn commit(&mut self, records: &Records, tally: &Tally) -> Result<Outcome>;
}

pub enum Outcome {
    /// All were written but the `ignored`, which met an older row.
    Committed { ignored: usize },
    /// Nothing was written.
    Refused(BadRow),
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
