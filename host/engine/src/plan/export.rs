//! A job whose target is no database table: files, a printer, or an outside system.
//!
//! No progress can commit together with those rows, so none is kept: a run that failed starts over.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rowferry_core::checkpoint::RunHeader;
use rowferry_core::connector::{
    ExportContext, ExportInput, ExportRun, ExportTarget, Exporter, PinnedSource, Purpose, Registry, clock,
};
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::metrics::check_row_counts;
use rowferry_core::rows::BadRow;
use rowferry_core::tasks::cores;
use rowferry_core::units::Allowance;
use rowferry_core::{CancelToken, Job, Metrics, Result, Settings, counted};

use crate::input::InputPlan;
use crate::input::memory::MemoryBudget;
use crate::input::rejects::Rejects;
use crate::input::throttle::Throttle;

pub struct ExportPlan {
    pub(crate) input: InputPlan,
    exporter: Box<dyn Exporter>,
    settings: Settings,
}

impl ExportPlan {
    pub(crate) fn new(
        job: &Job,
        registry: Arc<dyn Registry>,
        target: Box<dyn ExportTarget>,
        purpose: Purpose,
        cancel: &CancelToken,
    ) -> Result<Self> {
        // First, since the source may be among what is repaired.
        if purpose == Purpose::Run {
            target.repair(cancel)?;
        }
        // A token of its own, so that the writer can still be told of a failure.
        let mut input = InputPlan::new(job, registry, PinnedSource::default(), &cancel.child())?;
        clock::check(job, &input.source.clocks(), &input.schemas, clock::Target::Export)?;
        let budget = MemoryBudget::of(job.settings.memory);
        let exporter = target.plan(&ExportInput {
            schema: input.schema(),
            source: &*input.source,
            identity: &|| InputPlan::identity(job, &*input.registry, job.writer()?.identity(&[])),
            // Nothing is sorted or queued, which leaves as much as reading has.
            memory: budget.reading,
        })?;
        input.map_to(&exporter.column_names(), &job.settings)?;
        Ok(Self { input, exporter, settings: job.settings.clone() })
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { memory, time_zone, .. } = &self.settings;
        let limits = format!("{} at once, {memory} of memory", counted(self.splits_at_once(), "split"));
        [self.input.describe(), self.exporter.describe(), vec![("limits", limits), ("time zone", time_zone.clone())]]
            .concat()
    }

    fn splits_at_once(&self) -> usize {
        self.exporter.splits_at_once().min(self.settings.channels)
    }

    pub(crate) fn is_all_or_nothing(&self) -> bool {
        self.exporter.is_all_or_nothing()
    }

    pub(crate) fn run(&self, job: &Job, restarts: bool, live: &LiveMetrics) -> Result<()> {
        let metrics = &*live.metrics();
        let rejects = Rejects::open(&self.input, &job.name, &self.settings, &RunHeader::new_id(), metrics)?;
        let reject = |bad| rejects.add(bad);
        let run =
            self.exporter.begin(ExportContext { metrics, reject: &reject, restarts, cancel: &self.input.cancel })?;
        // A job that allows no bad row, and yet goes on after one, wants its good rows written. But its retry
        // must not double them.
        let keeps_good_rows = || {
            self.settings.max_rejects == Allowance::Rows(0)
                && self.exporter.replaces()
                && metrics.rows_written.get() > 0
        };
        let delivered = self.deliver(&*run, &rejects, metrics);
        if let Err(cause) = delivered.and_then(|()| if keeps_good_rows() { Ok(()) } else { rejects.check() }) {
            if let Err(unheard) = run.abort() {
                let unheard = self.input.redactor.redact_error(unheard);
                tracing::warn!("the writer could not be told of the failure: {unheard}");
            }
            return Err(cause);
        }
        let acknowledgement = run.commit()?;
        // Before the run is dropped, which may take long to remove the replaced files.
        rejects.check().map(|()| live.finish(acknowledgement))
    }

    fn deliver(&self, run: &dyn ExportRun, rejects: &Rejects<'_>, metrics: &Metrics) -> Result<()> {
        let (input, throttle) = (&self.input, Throttle::new(&self.settings));
        input.start_reading(metrics);
        metrics.writing_since.get_or_init(Instant::now);
        let budget = MemoryBudget::of(self.settings.memory);
        input.each_split(self.splits_at_once(), &input.all_splits(), &budget, |split| {
            let here = |cause| input.in_split(split, cause);
            let _ended = input.read(split, metrics, |mut rows| {
                rejects.add(std::mem::take(&mut rows.bad))?;
                throttle.admit(rows.batch.rows(), rows.batch.byte_size(), metrics, &input.cancel)?;
                rejects.add(run.write(split, rows).map_err(here)?).map(ControlFlow::Continue)
            })?;
            run.end_split(split).map_err(here)
        })?;
        input.finish_reading(metrics);
        run.flush().map_err(|cause| input.redactor.redact_error(cause))?;
        check_row_counts(input.rows_expected(), metrics)
    }

    /// For `check --data`.
    pub(crate) fn try_data(&self, note: &(impl Fn(BadRow) + Sync), metrics: &Metrics) -> Result<()> {
        let input = &self.input;
        input.start_reading(metrics);
        input.each_split(cores(), &input.all_splits(), &MemoryBudget::of(self.settings.memory), |split| {
            let read = input.read(split, metrics, |mut rows| {
                std::mem::take(&mut rows.bad).into_iter().for_each(note);
                let refused = self.exporter.try_rows(split, rows).map_err(|cause| input.in_split(split, cause))?;
                refused.into_iter().for_each(note);
                Ok(ControlFlow::Continue(()))
            });
            read.map(drop)
        })
    }
}
