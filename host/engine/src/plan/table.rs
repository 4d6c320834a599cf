//! A job whose target is a database's table.

use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_core::checkpoint::WorkerSlice;
use rowferry_core::connector::{
    OpenRegistry, PinnedSource, PlanSink, Purpose, Registry, RowPlugin, Sink, SinkInfo, TableTarget, Target,
    TargetColumn, TargetTable, clock,
};
use rowferry_core::{CancelToken, Job, Result, Settings, counted, error};
use serde_json::json;

use super::routing::Route;
use crate::input::InputPlan;

pub struct TablePlan {
    pub(crate) input: InputPlan,
    pub(crate) route: Route,
    database: &'static str,
    pub(crate) writer: Box<dyn RowPlugin>,
    /// What the writer plugin makes of the rows.
    pub(crate) fitted: Schema,
    pub(crate) sink: Arc<dyn Sink>,
    pub(crate) settings: Settings,
    /// The same for every attempt at this job, and for no other job.
    pub(crate) identity: String,
    /// If it is a worker's.
    pub(crate) worker: Option<WorkerSlice>,
}

/// The job's sink for rows of this `schema`, and the job's identity. The source is not looked at.
pub fn sink_alone(
    job: &Job,
    registry: OpenRegistry<'_>,
    schema: &Schema,
    cancel: &CancelToken,
) -> Result<(Arc<dyn Sink>, String)> {
    let (section, registry) = (job.writer()?, registry(job, cancel)?);
    let Target::Table(TableTarget { writer, plan, .. }) = registry.target(job, section)? else {
        return Err(section.locate(error!("only a database table keeps the progress of runs")));
    };
    let (sink, _) = plan_sink(plan, &*writer, schema, Purpose::Verify, cancel)?;
    identity(job, &*registry, sink.info()).map(|identity| (sink, identity))
}

/// With what its `writer` makes of the `input`.
fn plan_sink(
    plan: PlanSink,
    writer: &dyn RowPlugin,
    input: &Schema,
    purpose: Purpose,
    cancel: &CancelToken,
) -> Result<(Arc<dyn Sink>, Schema)> {
    let mut fitted = Schema::new();
    let mut fit = |table: &TargetTable| {
        fitted = writer.open(0, input, Some(table))?.closed()?.output;
        Ok(fitted.clone())
    };
    plan(purpose, input, &mut fit, cancel).map(|sink| (sink, fitted))
}

/// How values are fitted is left out. Correcting it after a failure must not make a new job,
/// which would add the rows again; if it changes rows that were written, their digests tell.
fn identity(job: &Job, registry: &dyn Registry, sink: &SinkInfo) -> Result<String> {
    InputPlan::identity(job, registry, json!([sink.identity, job.writer()?.get("shard_by")]))
}

impl TablePlan {
    pub fn to_verify(job: &Job, registry: OpenRegistry<'_>, cancel: &CancelToken) -> Result<Self> {
        let (section, registry) = (job.writer()?, registry(job, cancel)?);
        let Target::Table(target) = registry.target(job, section)? else {
            return Err(error!("verify reads the target back, which it can do only for a database table"));
        };
        Self::new(job, registry, target, Purpose::Verify, PinnedSource::default(), cancel)
    }

    pub(crate) fn new(
        job: &Job,
        registry: Arc<dyn Registry>,
        TableTarget { database, writer, plan }: TableTarget,
        purpose: Purpose,
        pinned: PinnedSource<'_>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let mut input = InputPlan::new(job, registry, pinned, cancel)?;
        let (sink, fitted) = plan_sink(plan, &*writer, input.schema(), purpose, cancel)?;
        let (info, settings) = (sink.info(), job.settings.clone());
        let clocks = [input.source.clocks(), info.clocks.clone()].concat();
        clock::check(job, &clocks, &input.schemas, clock::Target::Table(&info.table.columns))?;
        if input.splits.is_empty() && purpose != Purpose::Verify {
            info.allow_empty.clone()?;
        }
        let route = Route::new(job.writer()?, info.shards, &input)?;
        let identity = identity(job, &*input.registry, info)?;
        input.map_to(&Vec::from_iter(info.table.columns.iter().map(|column| &column.name)), &settings)?;
        Ok(Self { input, route, database, writer, fitted, sink, settings, identity, worker: None })
    }

    pub(crate) fn has_key(&self) -> bool {
        !self.sink.info().key_columns.is_empty()
    }

    pub(crate) fn hides_keys(&self) -> bool {
        let SinkInfo { key_columns, table, .. } = self.sink.info();
        key_columns.iter().any(|&column| self.input.redactor.hides(&table.columns[column].name))
    }

    pub(crate) fn is_sorted(&self) -> bool {
        let SinkInfo { ordered_because, shards, max_deletes, .. } = self.sink.info();
        let is_needed = ordered_because.is_some() || shards.is_some() || max_deletes.is_some();
        is_needed || self.settings.sort && self.has_key()
    }

    pub(crate) fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { channels, memory, transaction_rows, time_zone, .. } = &self.settings;
        let mut lines = self.input.describe();
        if self.writer.describe() != self.database {
            lines.push(("writer", self.writer.describe()));
        }
        lines.extend(self.sink.info().description.clone());
        let order = match self.is_sorted() {
            true if self.sink.info().ordered_because.is_some() => {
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

    pub fn definitions(&self) -> &[String] {
        &self.sink.info().definitions
    }

    /// Each column after the transformers, with the one that it goes to.
    pub fn mapping(&self) -> impl Iterator<Item = (&Field, &TargetColumn)> {
        self.input.schema().iter().zip(&self.sink.info().table.columns)
    }
}
