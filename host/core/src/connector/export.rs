//! Targets that keep no checkpoints: files, a printer, an outside system.
//!
//! An [`ExportTarget`] is a job's `[writer]`. Once the source's columns are known it becomes an [`Exporter`],
//! on which a run begins one [`ExportRun`].

use rowferry_columns::Field;

use super::source::Source;
use crate::checkpoint::Acknowledgement;
use crate::error::Result;
use crate::metrics::Metrics;
use crate::rows::{BadRow, Rows};
use crate::tasks::CancelToken;

pub trait ExportTarget {
    /// Takes back what a killed run has left half done.
    fn repair(&self, _cancel: &CancelToken) -> Result<()> {
        Ok(())
    }

    /// Refuses what it can tell will not work. Writes nothing.
    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>>;
}

pub struct ExportInput<'a> {
    /// After the transformers. Empty if there is nothing to learn it from.
    pub schema: &'a [Field],
    pub source: &'a dyn Source,
    /// The same for every run of this job, and for no other job.
    pub identity: &'a dyn Fn() -> Result<String>,
    /// How many bytes writing may hold.
    pub memory: usize,
}

pub trait Exporter: Send + Sync {
    /// Labelled lines.
    fn describe(&self) -> Vec<(&'static str, String)>;

    /// What it calls the input's columns, if it renames them.
    fn column_names(&self) -> Vec<&String> {
        Vec::new()
    }

    /// Whether a run takes the place of the one before, so that repeating it doubles nothing.
    fn replaces(&self) -> bool {
        false
    }

    /// The most. With one, it gets the rows in source order.
    fn splits_at_once(&self) -> usize;

    /// Whether a run that fails leaves nothing.
    fn is_all_or_nothing(&self) -> bool {
        false
    }

    /// The rows that it would refuse, as far as it can tell without writing.
    fn try_rows(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>>;

    fn begin<'a>(&'a self, context: ExportContext<'a>) -> Result<Box<dyn ExportRun + 'a>>;
}

#[derive(Clone, Copy)]
pub struct ExportContext<'a> {
    /// The run counts the rows that it has written.
    pub metrics: &'a Metrics,
    /// For rows that prove bad only in [`ExportRun::flush`].
    pub reject: &'a (dyn Fn(Vec<BadRow>) -> Result<()> + Sync),
    /// Whether the user answers for the rows of earlier runs.
    pub restarts: bool,
    pub cancel: &'a CancelToken,
}

/// The rows of one run.
pub trait ExportRun: Sync {
    /// Takes a split's batches in order, and gives the rows that it refuses.
    fn write(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>>;

    fn end_split(&self, _split: u32) -> Result<()> {
        Ok(())
    }

    /// Writes all that it has held back.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Every row is accounted for.
    fn commit(&self) -> Result<Acknowledgement> {
        Ok(None)
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}
