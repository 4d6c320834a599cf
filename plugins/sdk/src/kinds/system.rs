//! Plugins that read from or write to an outside system, through the job's grants.

use crate::{Batch, Context, Reject, Result, Scan, Schema, Settings};

/// Reads from an outside system. One instance plans the splits, and a fresh one scans each.
pub trait SystemReader: Sized + 'static {
    /// Its keys in the job's `[reader]`.
    type Settings: Settings;
    /// A read in progress.
    type Scan: Scan;

    /// Checks the settings.
    fn open(settings: Self::Settings, context: &Context) -> Result<Self>;

    /// The columns of every batch.
    fn schema(&self) -> Schema;

    /// Cuts the source into parts that can be read side by side.
    fn plan(&mut self) -> Result<Vec<Split>>;

    /// Starts on one of those.
    fn scan(&mut self, split: Split) -> Result<Self::Scan>;

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}

/// A part of a source that can be read alone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// For messages, and unlike every other split's. It holds no secret.
    pub name: String,
    /// Whatever else a scan needs to know.
    pub token: String,
    /// If the source tells. The host fails a read that gives another number.
    pub rows: Option<u64>,
}

impl Split {
    /// One with an unknown number of rows.
    pub fn new(name: impl Into<String>, token: impl Into<String>) -> Self {
        Self { name: name.into(), token: token.into(), rows: None }
    }
}

/// Writes to an outside system. Each split's instance is given its batches in order, and then one
/// more instance is told the outcome.
pub trait SystemWriter: Sized + 'static {
    /// Its keys in the job's `[writer]`.
    type Settings: Settings;

    /// Checks the settings against the input. `check` calls it too, so it must change nothing.
    fn open(settings: Self::Settings, context: &Context, input: &Schema) -> Result<Self>;

    /// Success means that the system has every row that is not rejected. A batch may come again, after
    /// a retryable error or in the job's next run, and then has the same `id`.
    fn write(&mut self, id: &str, batch: Batch) -> Result<Vec<Reject>>;

    /// Every row has been written.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// The run has failed. One that is killed or stopped by a signal cannot say so.
    fn abort(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}
