//! A job that has been checked against its files and its server. `check` prints it; `run` runs it.

pub mod check_data;
pub mod export;
pub mod fitting;
pub mod routing;

use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_core::checkpoint::WorkerSlice;
use rowferry_core::connector::clock;
use rowferry_core::connector::sink::{Purpose, Sink};
use rowferry_core::connector::source::PinnedSource;
use rowferry_core::connector::table::{TargetColumn, TargetTable};
use rowferry_core::error::{Result, error};
use rowferry_core::job::{Job, Settings};
use rowferry_core::metrics::Metrics;
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::counted;
use rowferry_sandbox::{Plugin, Sandbox, Writer};
use serde_json::json;

use crate::input::InputPlan;
use crate::registry::{self, Destination, Writing};
use export::ExportPlan;
use routing::Route;

pub enum JobPlan {
    Table(Box<TablePlan>),
    Export(Box<ExportPlan>),
}

impl JobPlan {
    /// Writes no row.
    pub fn new(job: &Job, purpose: Purpose, metrics: &Metrics, cancel: &CancelToken) -> Result<Self> {
        Self::as_of(job, purpose, PinnedSource::default(), metrics, cancel)
    }

    /// With the source as it was `earlier`.
    pub(crate) fn as_of(
        job: &Job,
        purpose: Purpose,
        pinned: PinnedSource<'_>,
        metrics: &Metrics,
        cancel: &CancelToken,
    ) -> Result<Self> {
        Ok(match load_writer(job, metrics, cancel)? {
            (sandbox, Writing::Table(writer)) => {
                Self::Table(TablePlan::new(job, sandbox, writer, purpose, pinned, cancel)?.into())
            }
            (sandbox, Writing::Export(target)) => {
                Self::Export(ExportPlan::new(job, &sandbox, target, purpose, cancel)?.into())
            }
        })
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Table(plan) => plan.describe(),
            Self::Export(export) => export.describe(),
        }
    }
}

fn load_writer(job: &Job, metrics: &Metrics, cancel: &CancelToken) -> Result<(Sandbox, Writing)> {
    let section = job.writer.as_ref().map_err(Clone::clone)?;
    let sandbox = Sandbox::new(&job.settings, &job.folder, cancel)?;
    metrics.plugins.get_or_init(|| sandbox.usages.clone());
    registry::writing(job, section, &sandbox).map(|writing| (sandbox, writing))
}

pub struct TablePlan {
    pub(crate) input: InputPlan,
    pub(crate) route: Route,
    pub(crate) writer: Plugin,
    /// What the writer plugin makes of the rows.
    pub(crate) fitted: Schema,
    pub(crate) sink: Arc<dyn Sink>,
    pub(crate) sandbox: Sandbox,
    pub(crate) settings: Settings,
    /// The same for every attempt at this job, and for no other job.
    pub(crate) identity: String,
    /// If it is a worker's.
    pub(crate) worker: Option<WorkerSlice>,
}

impl TablePlan {
    pub fn to_verify(job: &Job, metrics: &Metrics, cancel: &CancelToken) -> Result<Self> {
        let (sandbox, Writing::Table(writer)) = load_writer(job, metrics, cancel)? else {
            return Err(error!("verify reads the target back, which it can do only for a MySQL table"));
        };
        Self::new(job, sandbox, writer, Purpose::Verify, PinnedSource::default(), cancel)
    }

    fn new(
        job: &Job,
        sandbox: Sandbox,
        writer: Plugin,
        purpose: Purpose,
        pinned: PinnedSource<'_>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let section = job.writer.as_ref().map_err(Clone::clone)?;
        let destination = Destination::new(job, section, writer)?;
        let input = InputPlan::plan_as_of(job, &sandbox, pinned, cancel)?;
        let (sink, fitted) = Self::sink_for(&destination, input.schema(), purpose, &input.cancel)?;
        let clocks = [input.source.clocks(), sink.clocks()].concat();
        clock::check(job, &clocks, &input.schemas, clock::Target::Table(&sink.table().columns))?;
        if input.splits.is_empty() && purpose != Purpose::Verify {
            sink.allow_empty()?;
        }
        let route = Route::new(section, sink.shards(), &input, &sandbox)?;
        let (identity, settings) = (Self::identity_of(job, &*sink)?, job.settings.clone());
        let mut plan =
            Self { input, route, writer: destination.plugin, fitted, sink, sandbox, settings, identity, worker: None };
        plan.extend_redactor().map(|()| plan)
    }

    /// With what its plugin makes of the `input`.
    pub(crate) fn sink_for(
        destination: &Destination,
        input: &Schema,
        purpose: Purpose,
        cancel: &CancelToken,
    ) -> Result<(Arc<dyn Sink>, Schema)> {
        let mut fitted = Schema::new();
        let fit = |table: &TargetTable| {
            let opened = Writer::open(&destination.plugin, 0, input, table);
            fitted = opened.and_then(|mut writer| writer.close().map(|()| writer.output))?;
            Ok(fitted.clone())
        };
        destination.sink(purpose, input, fit, cancel).map(|sink| (sink, fitted))
    }

    /// How values are fitted is left out. Correcting it after a failure must not make a new job,
    /// which would add the rows again; if it changes rows that were written, their digests tell.
    pub(crate) fn identity_of(job: &Job, sink: &dyn Sink) -> Result<String> {
        InputPlan::identity(job, json!([sink.identity(), job.writer.as_ref().map_err(Clone::clone)?.get("shard_by")]))
    }

    fn extend_redactor(&mut self) -> Result<()> {
        let (InputPlan { redactor, schemas, lineages, .. }, columns) = (&mut self.input, &self.sink.table().columns);
        // The first round goes back from the table's names, and the second on from what that finds.
        for _ in 0..2 {
            schemas
                .last()
                .into_iter()
                .flatten()
                .zip(columns)
                .for_each(|(field, column)| redactor.join(&field.name, &column.name));
            redactor.follow(schemas, lineages);
        }
        self.input.refuse_unknown_sensitive(&self.settings, &Vec::from_iter(columns.iter().map(|column| &column.name)))
    }

    pub(crate) fn has_key(&self) -> bool {
        !self.sink.key_columns().is_empty()
    }

    pub(crate) fn hides_keys(&self) -> bool {
        self.sink
            .key_columns()
            .into_iter()
            .any(|column| self.input.redactor.hides(&self.sink.table().columns[column].name))
    }

    pub(crate) fn is_sorted(&self) -> bool {
        let is_needed = self.sink.keeps_order() || self.sink.shards().is_some() || self.sink.max_deletes().is_some();
        is_needed || self.settings.sort && self.has_key()
    }

    fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { channels, memory, transaction_rows, time_zone, .. } = &self.settings;
        let mut lines = self.input.describe();
        if self.writer.describe() != "mysql" {
            lines.push(("writer", self.writer.describe()));
        }
        lines.extend(self.sink.describe());
        let order = match self.is_sorted() {
            true if self.sink.keeps_order() => {
                format!("the source's, spilling to {}", self.settings.spill_dir.display())
            }
            true => format!("by that key, spilling to {}", self.settings.spill_dir.display()),
            false => "as the splits come".to_owned(),
        };
        let (channels, rows) = (counted(*channels, "channel"), counted(*transaction_rows, "row"));
        let limits = format!("up to {channels}, {rows} a transaction, {memory} of memory");
        lines.extend([("order", order), ("limits", limits), ("time zone", time_zone.clone())]);
        lines
    }

    pub fn definitions(&self) -> Vec<&str> {
        self.sink.definitions()
    }

    /// Each column after the transformers, with the one that it goes to.
    pub fn mapping(&self) -> impl Iterator<Item = (&Field, &TargetColumn)> {
        self.input.schema().iter().zip(&self.sink.table().columns)
    }
}
