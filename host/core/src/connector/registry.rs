//! How the engine gets the connectors and plugins that a job names.

use std::sync::{Arc, Mutex};

use rowferry_columns::{Field, Schema};
use serde_json::Value;

use super::export::ExportTarget;
use super::plugin::RowPlugin;
use super::sink::{Purpose, Sink};
use super::source::{PinnedSource, Source};
use super::table::TargetTable;
use crate::checkpoint::ClockAndSeed;
use crate::error::Result;
use crate::job::{Job, Section};
use crate::metrics::plugins::Usages;
use crate::tasks::CancelToken;

/// Each attempt at a job opens one anew.
pub type OpenRegistry<'a> = &'a dyn Fn(&Job, &CancelToken) -> Result<Arc<dyn Registry>>;

pub trait Registry: Send + Sync {
    fn source(&self, job: &Job, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<Box<dyn Source>>;

    /// The `[reader]` with its paths resolved, and without what only says how to reach it.
    fn source_identity(&self, job: &Job) -> Result<Value>;

    /// Its `position` among the job's transformers gives it randomness of its own.
    fn transformer(&self, section: &Section, position: Option<usize>) -> Result<Box<dyn RowPlugin>>;

    /// The job's `[writer]`, checked as far as it can be without its server.
    fn target(&self, job: &Job, section: &Section) -> Result<Target>;

    /// That of the plugins' instances that start from now on.
    fn clock_and_seed(&self) -> &Mutex<ClockAndSeed>;

    fn usages(&self) -> Usages;
}

/// A table takes many transactions, each with its checkpoint, and can be read back. An export has one commit.
pub enum Target {
    Table(TableTarget),
    Export(Box<dyn ExportTarget>),
}

pub struct TableTarget {
    /// The database's name, which its own table writer has too.
    pub database: &'static str,
    pub writer: Box<dyn RowPlugin>,
    pub plan: PlanSink,
}

/// Maps the input's columns onto the table.
pub type PlanSink = Box<dyn FnOnce(Purpose, &[Field], Fit<'_>, &CancelToken) -> Result<Arc<dyn Sink>>>;

/// Gives the schema that the writer plugin makes of the input's columns for a table.
pub type Fit<'a> = &'a mut dyn FnMut(&TargetTable) -> Result<Schema>;
