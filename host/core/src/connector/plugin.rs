//! The plugins that make rows of rows: transformers, and table writers, which fit rows to a table's columns.

use rowferry_columns::{Field, Schema};

use super::table::TargetTable;
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::rows::{Lineage, Rows};

/// One with its settings from the job.
pub trait RowPlugin: Send + Sync {
    fn name(&self) -> &str;

    /// For the plan: its name, where that was found, and what it is granted.
    fn describe(&self) -> String;

    /// Puts the line of the setting at fault, or else of the plugin's section, before an error.
    fn locate(&self, cause: Error) -> Error;

    /// A fresh instance, for one split. Only a table writer is given a `table`.
    fn open<'a>(&'a self, split: u32, input: &'a [Field], table: Option<&TargetTable>) -> Result<Stage<'a>>;
}

pub struct Stage<'a> {
    pub instance: Box<dyn RowProcessor + 'a>,
    /// A table writer's has one flat field for each of the table's columns.
    pub output: Schema,
    /// The rising positions of the input columns that it needs, if it says.
    pub reads: Option<Vec<usize>>,
    pub lineage: Option<Lineage>,
}

impl Stage<'_> {
    /// For one that was opened only to learn its columns.
    pub fn closed(mut self) -> Result<Self> {
        self.instance.close().map(|()| self)
    }
}

pub trait RowProcessor {
    /// Counts the rows that it drops and adds, and the values that it rounds.
    fn process(&mut self, rows: Rows, metrics: &Metrics) -> Result<Rows>;

    fn close(&mut self) -> Result<()>;
}
