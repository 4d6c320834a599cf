//! Runs a job, again and again while its errors leave a way to go on.

use std::time::Instant;

use rowferry_core::checkpoint::{Acknowledgement, PreviousRun, RunHeader, WorkerSlice};
use rowferry_core::connector::{Lease, OpenRegistry, PinnedSource, Purpose};
use rowferry_core::error::Recovery;
use rowferry_core::logging::log_at;
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::{CancelToken, ErrorKind, Job, Metrics, Result, counted, error};
use tracing::Level;

use crate::input::rejects::Rejects;
use crate::plan::JobPlan;
use crate::plan::table::TablePlan;
use crate::plan_file::PlanFile;
use crate::resume::committed::{Committed, restore_keys};
use crate::resume::decision::{Decision, WAY_TO_REPLAN, describe};
use crate::resume::start_over;
use crate::write::run::Run;

/// Within one process. Each but the last ends with a crash of the server, or a previous run that is of no use.
const MAX_ATTEMPTS: u32 = 8;

/// What one attempt tells the next.
struct Retry {
    /// The run to pass over. Not a later one, which another copy may have begun between two attempts.
    discarded: Option<String>,
    /// Until the first attempt has seen which run that is: whether it is any.
    restarts: bool,
    /// Whether the user answers for the rows that it has left.
    is_forced: bool,
}

/// What of a job a process does.
pub enum Part {
    Whole,
    /// A worker's number, and how many there are.
    WorkerSlice(Box<PlanFile>, usize, usize),
}

pub fn run(
    job: &Job,
    registry: OpenRegistry<'_>,
    part: &Part,
    restarts: bool,
    live: &LiveMetrics,
    cancel: &CancelToken,
) -> Result<()> {
    let (started, mut attempts) = (Instant::now(), 1);
    let mut retry = Retry { discarded: None, restarts, is_forced: restarts || job.settings.start_over };
    loop {
        let pinned =
            if let Part::WorkerSlice(plan_file, ..) = part { plan_file.source() } else { PinnedSource::default() };
        let mut planned = JobPlan::new(job, registry, Purpose::Run, pinned, &live.metrics(), &cancel.child())?;
        if let Part::WorkerSlice(plan_file, index, count) = part {
            planned
                .dividable()?
                .narrow(plan_file, &WorkerSlice { run: plan_file.run().to_owned(), index: *index, count: *count })?;
        }
        planned.log(attempts == 1);
        let metrics = live.metrics();
        let (outcome, can_repeat) = match planned {
            JobPlan::Table(mut plan) => {
                let outcome = plan.attempt(job, &mut retry, started, &metrics).map(|last| live.finish(last));
                (outcome, metrics.can_resume.get().is_some() || metrics.writing_since.get().is_none())
            }
            JobPlan::Export(export) => (export.run(job, restarts, live), export.is_all_or_nothing()),
        };
        let Err(cause) = outcome else { return Ok(()) };
        match cause.recovery().filter(|_| attempts < MAX_ATTEMPTS) {
            Some(Recovery::StartOver) => tracing::warn!("{cause}; starting over"),
            Some(Recovery::Resume) => tracing::warn!("{cause}; going on from what it has"),
            Some(Recovery::Retry) if can_repeat && cause.kind() == Some(ErrorKind::Unavailable) => {
                tracing::warn!("{cause}; reading the source again");
            }
            Some(Recovery::Retry) | None => return Err(cause),
        }
        live.post(live.metrics().for_next_attempt());
        attempts += 1;
    }
}

/// Opens a run for workers.
pub fn open(
    job: &Job,
    registry: OpenRegistry<'_>,
    mut restarts: bool,
    live: &LiveMetrics,
    cancel: &CancelToken,
) -> Result<PlanFile> {
    let is_forced = restarts || job.settings.start_over;
    loop {
        let mut planned =
            JobPlan::new(job, registry, Purpose::Run, PinnedSource::default(), &live.metrics(), &cancel.child())?;
        planned.log(true);
        match planned.dividable()?.open(job, restarts, is_forced, &live.metrics()) {
            Err(cause) if cause.recovery() == Some(Recovery::StartOver) && !restarts => {
                tracing::warn!("{cause}; starting over")
            }
            opened => return opened,
        }
        restarts = true;
    }
}

impl JobPlan {
    fn log(&self, is_first: bool) {
        for (label, text) in self.describe() {
            let is_news = is_first && matches!(label, "source" | "target" | "mode");
            log_at(if is_news { Level::INFO } else { Level::DEBUG }, format_args!("{label}: {text}"));
        }
    }

    fn dividable(&mut self) -> Result<&mut TablePlan> {
        match self {
            Self::Table(plan) => Ok(plan),
            Self::Export(_) => {
                Err(error!("only a job that writes to a database table can be divided; use `rowferry run`"))
            }
        }
    }
}

impl TablePlan {
    fn attempt(
        &mut self,
        job: &Job,
        retry: &mut Retry,
        started: Instant,
        metrics: &Metrics,
    ) -> Result<Acknowledgement> {
        let (sink, next) = (self.sink.clone(), self.next_run());
        let (lease, previous) = sink.lease(&self.identity, self.worker.as_ref(), metrics)?;
        if std::mem::take(&mut retry.restarts) {
            retry.discarded = previous.as_ref().map(|previous| previous.header.id.clone());
        }
        let Some(previous) = previous else { return self.run_anew(job, &*lease, retry.is_forced, metrics) };
        let (run, id, is_replaced) = (describe(&previous), previous.header.id.clone(), next.replaces(&previous));
        // Never over rows that this process, or a copy beside it, has just written.
        let is_forced = self.settings.start_over && !previous.was_active_after(started);
        let why = match next.decide(&previous, started, retry.discarded.as_deref()) {
            Decision::New => return self.run_anew(job, &*lease, retry.is_forced, metrics),
            Decision::Refuse(cause) => return Err(cause),
            Decision::Done(why) => {
                tracing::info!("{why}, so there is nothing left to do");
                metrics.resumed.get_or_init(|| ());
                return previous.totals.iter().try_for_each(|totals| metrics.add_totals(totals)).map(|()| None);
            }
            Decision::Restart(why) => why,
            Decision::Resume => {
                match self.recall(job, &previous).and_then(|()| self.resume(job, previous, &*lease, metrics)) {
                    Err(why) if why.recovery() == Some(Recovery::StartOver) => why.to_string(),
                    outcome => return outcome,
                }
            }
        };
        if self.worker.is_some() && !is_replaced {
            let cause = error!("cannot resume this share of {run}: {why}; {WAY_TO_REPLAN}");
            return Err(cause.with_kind(ErrorKind::CannotResume));
        }
        let why = format!("cannot resume {run}: {why}");
        lease.check_start(&self.new_header(job), self.start(is_forced)).map_err(|rejection| rejection.within(&why))?;
        (retry.discarded, retry.is_forced) = (Some(id), is_forced);
        Err(start_over(if is_forced && !is_replaced { why + ". Its rows may stay, and be doubled" } else { why }))
    }

    fn resume(
        &self,
        job: &Job,
        mut previous: PreviousRun,
        lease: &dyn Lease,
        metrics: &Metrics,
    ) -> Result<Acknowledgement> {
        metrics.resumed.get_or_init(|| ());
        if let Some((totals, digest)) = previous.totals.as_ref().zip(previous.unreported.as_ref()) {
            let acknowledgement = lease.confirm(&self.read_as(digest)?)?;
            tracing::info!("these rows were all written by {}, so there is nothing left to do", describe(&previous));
            return metrics.add_totals(totals).map(|()| acknowledgement);
        }
        let written = indicatif::HumanCount(previous.commits.iter().map(|commit| commit.written).sum());
        let as_it_was = if previous.header.snapshot.is_some() { ", from the table as it was then" } else { "" };
        tracing::info!("resuming {}{as_it_was}; rows written so far: {written}", describe(&previous));
        restore_keys(&mut previous.commits, |splits, deliver| {
            self.fit(splits, &self.input.budget(&self.settings), &Metrics::default(), None, |placement, rows| {
                deliver(self.sink.encode(placement, &rows, true));
                Ok(())
            })
        })?;
        let header = previous.header.clone();
        Run {
            committed: Committed::of(previous, self.sink.info(), metrics),
            is_new: false,
            ..self.new_run(job, header, lease, metrics)?
        }
        .run()
    }

    fn run_anew(&self, job: &Job, lease: &dyn Lease, is_forced: bool, metrics: &Metrics) -> Result<Acknowledgement> {
        let header = self.new_header(job);
        lease.check_start(&header, self.start(is_forced))?;
        Run { is_forced, ..self.new_run(job, header, lease, metrics)? }.run()
    }

    fn new_run<'a>(
        &'a self,
        job: &Job,
        header: RunHeader,
        lease: &'a dyn Lease,
        metrics: &'a Metrics,
    ) -> Result<Run<'a>> {
        let run = self.worker.as_ref().map_or(header.id.clone(), |worker| format!("{}-{}", header.id, worker.index));
        Ok(Run {
            plan: self,
            lease,
            header,
            is_new: true,
            is_forced: false,
            committed: Committed::default(),
            rejects: Rejects::open(&self.input, &job.name, &self.settings, &run, metrics)?,
            metrics,
            digester: Default::default(),
            has_keyless_rows: false.into(),
        })
    }

    /// For `check`: what the next run would do about the last, unless it is simply a new one.
    pub fn describe_next_run(&self) -> Result<Option<String>> {
        let (seen, next) = (self.sink.status(&self.identity, None)?, self.next_run());
        if seen.iter().any(|seen| seen.has_owner) {
            return Ok(Some("waits for a copy of the job that is running now".to_owned()));
        }
        let open = Vec::from_iter(seen.into_iter().filter_map(|seen| seen.previous).filter(PreviousRun::is_open));
        let written = open.iter().flat_map(|previous| &previous.commits).map(|commit| commit.written).sum::<u64>();
        Ok(open.first().map(|previous| match (describe(previous), &previous.obstacle) {
            (run, _) if previous.header.is_divided => format!("is refused, since {run} belongs to a plan"),
            (run, Some(obstacle)) => format!("cannot resume {run}: {obstacle}"),
            (run, None) if previous.totals.is_some() => format!("writes nothing if the rows are still those of {run}"),
            (run, None) if next.is_stale(previous) && next.replaces(previous) => {
                format!("starts {run} over")
            }
            (run, None) => format!("resumes {run}, with {} written, if those are unchanged", counted(written, "row")),
        }))
    }
}
