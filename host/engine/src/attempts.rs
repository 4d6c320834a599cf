//! Whether a run is new, resumes the job's last one, or starts that over.

use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{PreviousRun, Provenance, RunDigest, RunHeader, WorkerSlice};
use rowferry_core::connector::sink::{Lease, Purpose, Start};
use rowferry_core::connector::source::PinnedSource;
use rowferry_core::error::{Error, ErrorKind, Recovery, Result, error};
use rowferry_core::job::Job;
use rowferry_core::metrics::{LiveMetrics, Metrics};
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::counted;

use crate::input::rejects::Rejects;
use crate::plan::{JobPlan, TablePlan};
use crate::plan_file::PlanFile;
use crate::registry;
use crate::resume::committed::{Committed, restore_keys};
use crate::workers::WAY_TO_REPLAN;
use crate::write::run::Run;

/// Within one process. Each but the last ends with a crash of the server, or a past that is of no use.
const MAX_ATTEMPTS: u32 = 8;
/// Tonight's run must not finish last night's snapshot, and pass that off as today's table.
const STALE_AFTER: Duration = Duration::from_secs(12 * 3600);

/// What one attempt tells the next.
#[derive(Default)]
struct Retry {
    /// The run to pass over. Not a later one, which another copy may have begun between two attempts.
    forgotten: Option<String>,
    /// Until the first attempt has seen which run that is: whether it is any.
    restarts: bool,
    /// Whether the user answers for the rows that it has left.
    is_forced: bool,
}

/// What of a job a process does.
pub enum Part {
    Whole,
    /// A share's number, and how many there are.
    WorkerSlice(Box<PlanFile>, usize, usize),
}

pub fn run(job: &Job, part: &Part, restarts: bool, live: &LiveMetrics, cancel: &CancelToken) -> Result<()> {
    let (started, mut attempts) = (Instant::now(), 1);
    let mut retry = Retry { forgotten: None, restarts, is_forced: restarts || job.settings.start_over };
    loop {
        let pinned =
            if let Part::WorkerSlice(plan_file, ..) = part { plan_file.source() } else { PinnedSource::default() };
        let mut planned = JobPlan::as_of(job, Purpose::Run, pinned, &live.metrics(), &cancel.child())?;
        if let Part::WorkerSlice(plan_file, index, count) = part {
            planned
                .dividable()?
                .narrow(plan_file, &WorkerSlice { run: plan_file.run().to_owned(), index: *index, count: *count })?;
        }
        planned.log(attempts == 1);
        let metrics = live.metrics();
        let (outcome, can_repeat) = match planned {
            JobPlan::Table(mut plan) => {
                let outcome = plan.attempt(job, &mut retry, started, &metrics);
                (outcome, metrics.can_resume.get().is_some() || metrics.writing_since.get().is_none())
            }
            JobPlan::Export(export) => (export.run(job, restarts, &metrics), export.is_all_or_nothing()),
        };
        let Err(cause) = outcome else {
            metrics.finished.get_or_init(|| ());
            return Ok(());
        };
        match cause.recovery().filter(|_| attempts < MAX_ATTEMPTS) {
            Some(Recovery::StartOver) => log::warn!("{cause}; starting over"),
            Some(Recovery::Resume) => log::warn!("{cause}; going on from what it has"),
            Some(Recovery::Retry) if can_repeat && cause.kind() == Some(ErrorKind::Unavailable) => {
                log::warn!("{cause}; reading the source again");
            }
            Some(Recovery::Retry) | None => return Err(cause),
        }
        live.post(live.metrics().for_next_attempt());
        attempts += 1;
    }
}

/// Opens a run for workers.
pub fn open(job: &Job, mut restarts: bool, live: &LiveMetrics, cancel: &CancelToken) -> Result<PlanFile> {
    let is_forced = restarts || job.settings.start_over;
    loop {
        let mut planned = JobPlan::new(job, Purpose::Run, &live.metrics(), &cancel.child())?;
        planned.log(true);
        match planned.dividable()?.open(job, restarts, is_forced, &live.metrics()) {
            Err(cause) if cause.recovery() == Some(Recovery::StartOver) && !restarts => {
                log::warn!("{cause}; starting over")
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
            log::log!(if is_news { log::Level::Info } else { log::Level::Debug }, "{label}: {text}");
        }
    }

    fn dividable(&mut self) -> Result<&mut TablePlan> {
        match self {
            Self::Table(plan) => Ok(plan),
            Self::Export(_) => Err(error!("only a job with a MySQL target can be divided; use `rowferry run`")),
        }
    }
}

fn start_over(why: impl std::fmt::Display) -> Error {
    Error::new(why).with_recovery(Recovery::StartOver)
}

fn describe(previous: &PreviousRun) -> String {
    match previous.totals {
        None => format!("the unfinished run of {}", previous.header.started()),
        Some(_) => {
            format!("the run of {}, which was killed before it could report its success", previous.header.started())
        }
    }
}

impl TablePlan {
    fn attempt(&mut self, job: &Job, retry: &mut Retry, started: Instant, metrics: &Metrics) -> Result<()> {
        let sink = self.sink.clone();
        let (lease, previous) = sink.lease(&self.identity, self.worker.as_ref(), metrics)?;
        if std::mem::take(&mut retry.restarts) {
            retry.forgotten = previous.as_ref().map(|previous| previous.header.id.clone());
        }
        if let Some(totals) =
            previous.as_ref().and_then(|previous| previous.totals.as_ref()).filter(|_| self.worker.is_some())
        {
            log::info!("this share is complete, so there is nothing left to do");
            metrics.resumed.get_or_init(|| ());
            return metrics.add_totals(totals);
        }
        // A share that has started over keeps its run's id, and the rows that it has written since.
        let is_forgotten = |previous: &PreviousRun| {
            retry.forgotten.as_ref() == Some(&previous.header.id)
                && (self.worker.is_none() || self.replaces_rows_of(previous))
        };
        let Some(previous) =
            previous.filter(|previous| previous.header.job == self.identity && !is_forgotten(previous))
        else {
            return self.run_anew(job, &*lease, retry.is_forced, metrics);
        };
        let is_harmless_twice = sink.deletes_extra_rows() || sink.replaces_by_key();
        match &previous.totals {
            _ if previous.is_open() => {}
            // A scheduler's retry that overlaps the original must not add the rows a second time.
            Some(totals) if previous.was_active_after(started) && !is_harmless_twice => {
                if previous.header.splits != self.input.source.fingerprint() {
                    return Err(error!(
                        "another copy has just finished this job, from other files; run again if these rows are new"
                    ));
                }
                log::info!("another copy has just finished this job, so there is nothing left to do");
                metrics.resumed.get_or_init(|| ());
                return metrics.add_totals(totals);
            }
            _ => return self.run_anew(job, &*lease, retry.is_forced, metrics),
        }

        let (run, id, is_replaced) =
            (describe(&previous), previous.header.id.clone(), self.replaces_rows_of(&previous));
        if previous.header.is_divided && self.worker.is_none() {
            let advice = "run its shares and `rowferry finish`, or give it up with --restart";
            return Err(error!("{run} belongs to a plan; {advice}").with_kind(ErrorKind::CannotResume));
        }
        // Never over rows that this process, or a copy beside it, has just written.
        let is_forced = self.settings.start_over && !previous.was_active_after(started);
        let why = match self.recall(job, &previous).and_then(|()| self.go_on(job, previous, &*lease, metrics)) {
            Err(why) if why.recovery() == Some(Recovery::StartOver) => why,
            outcome => return outcome,
        };
        if self.worker.is_some() && !is_replaced {
            let cause = error!("cannot resume this share of {run}: {why}; {WAY_TO_REPLAN}");
            return Err(cause.with_kind(ErrorKind::CannotResume));
        }
        let why = format!("cannot resume {run}: {why}");
        lease.check_start(&self.new_header(job), self.start(is_forced)).map_err(|rejection| rejection.within(&why))?;
        (retry.forgotten, retry.is_forced) = (Some(id), is_forced);
        Err(start_over(if is_forced && !is_replaced { why + ". Its rows may stay, and be doubled" } else { why }))
    }

    /// As far as it is known before a row is read.
    pub(crate) fn start(&self, is_forced: bool) -> Start {
        Start { is_forced, has_keyless_rows: !self.has_key() && self.input.rows_expected() != Some(0) }
    }

    /// Whether writing every row again gives the right table, whatever the `past` run left.
    fn replaces_rows_of(&self, previous: &PreviousRun) -> bool {
        // A plan's rows are on its shares' records, and a finished run has no entries.
        let is_unlisted = previous.header.is_divided && self.worker.is_none() || previous.totals.is_some();
        let may_double =
            is_unlisted && self.sink.has_nullable_key() || previous.commits.iter().any(|commit| commit.would_double);
        let has_written = !previous.commits.is_empty() || previous.obstacle.is_some() || previous.totals.is_some();
        !has_written
            || self.worker.is_none() && self.sink.deletes_extra_rows()
            || self.sink.replaces_by_key() && !may_double
    }

    /// Puts the source and the plugins back as they were for the `past` run.
    pub(crate) fn recall(&mut self, job: &Job, previous: &PreviousRun) -> Result<()> {
        if let Some(obstacle) = &previous.obstacle {
            return Err(start_over(obstacle));
        }
        let is_replaced = self.replaces_rows_of(previous);
        let is_stale = previous.idle > STALE_AFTER && self.worker.is_none();
        let has_history = previous.header.snapshot.is_some() && self.input.source.manifest().is_some();
        let has_moved_on = has_history && self.input.source.fingerprint() != previous.header.splits;
        if is_stale && (is_replaced || self.sink.prepares_table() || has_moved_on) {
            let time = humantime::format_duration(STALE_AFTER);
            return Err(start_over(format_args!("it has stood still for over {time}")));
        }
        // With today's clock, the digests tell if the rows depend on it.
        let started_at =
            if is_stale { self.sandbox.clock_and_seed().started_at } else { previous.header.clock_and_seed.started_at };
        self.sandbox.set_clock_and_seed(rowferry_core::checkpoint::ClockAndSeed {
            started_at,
            ..previous.header.clock_and_seed
        });
        if let Some(then) =
            previous.header.snapshot.as_ref().filter(|&then| Some(then) != self.input.source.snapshot().as_ref())
        {
            let source = registry::source(
                job,
                &self.sandbox,
                PinnedSource { snapshot: Some(then), manifest: None },
                &self.input.cancel,
            );
            self.input.cancel.check()?;
            let source = source.map_err(|cause| match cause.kind() {
                Some(ErrorKind::Unavailable) => cause,
                _ => start_over(cause.within("the source has changed")),
            })?;
            if source.schema() != self.input.source.schema() {
                return Err(start_over("the source's columns have changed"));
            }
            (self.input.splits, self.input.source) = (source.splits(), source);
        }
        // Where starting over is not free, the digests decide: the change may be in rows that are yet to be written.
        if (is_replaced || previous.header.is_divided) && self.input.source.fingerprint() != previous.header.splits {
            return Err(start_over("the source has changed: its splits are not those that were read then"));
        }
        Ok(())
    }

    fn go_on(&self, job: &Job, mut previous: PreviousRun, lease: &dyn Lease, metrics: &Metrics) -> Result<()> {
        metrics.resumed.get_or_init(|| ());
        if let Some((totals, digest)) = previous.totals.as_ref().zip(previous.unreported.as_ref()) {
            return self.confirm(&describe(&previous), digest, lease).and_then(|()| metrics.add_totals(totals));
        }
        let written = indicatif::HumanCount(previous.commits.iter().map(|commit| commit.written).sum());
        let as_it_was = if previous.header.snapshot.is_some() { ", from the table as it was then" } else { "" };
        log::info!("resuming {}{as_it_was}; rows written so far: {written}", describe(&previous));
        restore_keys(&mut previous.commits, |splits, deliver| {
            self.fit(splits, &self.input.budget(&self.settings), &Metrics::default(), None, |placement, rows| {
                deliver(self.sink.encode(placement, &rows, true));
                Ok(())
            })
        })?;
        let header = previous.header.clone();
        Run {
            committed: Committed::of(previous, &*self.sink, metrics),
            is_new: false,
            ..self.new_run(job, header, lease, metrics)?
        }
        .run()
    }

    fn confirm(&self, run: &str, digest: &RunDigest, lease: &dyn Lease) -> Result<()> {
        lease.confirm(&self.read_as(digest)?)?;
        log::info!("these rows were all written by {run}, so there is nothing left to do");
        Ok(())
    }

    pub(crate) fn new_header(&self, job: &Job) -> RunHeader {
        let source = &self.input.source;
        let firsts = (0..self.input.splits.len() as u32)
            .filter(|&split| split.checked_sub(1).is_none_or(|before| source.part_of(before) != source.part_of(split)));
        let sections = [&job.reader].into_iter().chain(&job.transformers).map(|section| section.identity(&[]));
        let spelling = sections.chain([self.sink.identity()]).collect();
        RunHeader {
            id: self.worker.as_ref().map_or_else(RunHeader::new_id, |worker| worker.run.clone()),
            job: self.identity.clone(),
            clock_and_seed: self.sandbox.clock_and_seed(),
            is_sorted: self.is_sorted(),
            is_divided: self.worker.is_some(),
            snapshot: self.input.snapshot(),
            splits: source.fingerprint(),
            provenance: Some(Provenance::new(
                &job.name,
                &job.text_digest,
                &spelling,
                firsts.map(|split| source.locate_split(split)),
            )),
            hides_keys: self.hides_keys(),
        }
    }

    fn run_anew(&self, job: &Job, lease: &dyn Lease, is_forced: bool, metrics: &Metrics) -> Result<()> {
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
        let seen = self.sink.status(&self.identity, None)?;
        if seen.iter().any(|seen| seen.has_owner) {
            return Ok(Some("waits for a copy of the job that is running now".to_owned()));
        }
        let open = Vec::from_iter(seen.into_iter().filter_map(|seen| seen.previous).filter(PreviousRun::is_open));
        let written = open.iter().flat_map(|previous| &previous.commits).map(|commit| commit.written).sum::<u64>();
        Ok(open.first().map(|previous| match (describe(previous), &previous.obstacle) {
            (run, _) if previous.header.is_divided => format!("is refused, since {run} belongs to a plan"),
            (run, Some(obstacle)) => format!("cannot resume {run}: {obstacle}"),
            (run, None) if previous.totals.is_some() => format!("writes nothing if the rows are still those of {run}"),
            (run, None) if previous.idle > STALE_AFTER && self.replaces_rows_of(previous) => {
                format!("starts {run} over")
            }
            (run, None) => format!("resumes {run}, with {} written, if those are unchanged", counted(written, "row")),
        }))
    }
}
