//! `rowferry run` and `rowferry finish`

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::{CancelToken, Job, Metrics, Result, ensure, error};
use rowferry_engine::{Part, PlanFile};

use super::check;
use crate::cli::monitor::report::{Report, ReportFile};
use crate::cli::monitor::{prometheus, run_interruptibly};
use crate::cli::{console, exit, exit::Failure, job_arguments::JobArguments};
use crate::registry;

const MAX_WORKERS: usize = 10_000;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    common: JobAndReport,
    /// Forgets an unfinished run, and starts from the first row. For workers, use `plan --restart`
    #[arg(long)]
    restart: bool,
    /// Runs one share of what `rowferry plan` has opened
    #[arg(long, value_name = "PLAN", requires = "worker")]
    plan: Option<PathBuf>,
    /// Which share, from 0, and of how many
    #[arg(long, value_name = "I/N", requires = "plan", value_parser = parse_worker)]
    worker: Option<(usize, usize)>,
}

#[derive(Args)]
pub struct FinishArguments {
    #[command(flatten)]
    common: JobAndReport,
    /// What `rowferry plan` has written
    #[arg(long, value_name = "PLAN")]
    plan: PathBuf,
}

#[derive(Args)]
struct JobAndReport {
    #[command(flatten)]
    job: JobArguments,
    /// Writes the counts and the outcome as JSON, also for a failed run
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

fn parse_worker(text: &str) -> Result<(usize, usize)> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
    let share = numbers.filter(|&(index, count)| index < count && count <= MAX_WORKERS);
    share.ok_or_else(|| error!("write it as I/N, with I from 0 to N - 1 and N up to {MAX_WORKERS}"))
}

impl JobAndReport {
    fn execute(
        self,
        work: impl FnOnce(&Job, &LiveMetrics, &CancelToken) -> Result<()> + Send + 'static,
    ) -> Result<(), Failure> {
        self.job.refuse_overwriting(self.report.as_ref(), "--report")?;
        let report_file = self.report.as_deref().map(ReportFile::create).transpose()?;
        let load = move || {
            let (job, is_dry_run) = self.job.load_for_running()?;
            self.job.refuse_overwriting(job.settings.reject_file.as_ref(), "reject_file")?;
            Ok((job, is_dry_run))
        };
        execute(load, work, report_file).map(drop)
    }
}

pub fn run(Arguments { common, restart, plan, worker }: Arguments) -> Result<(), Failure> {
    common.execute(move |job, live, cancel| {
        ensure!(
            !restart || worker.is_none(),
            "--restart cannot go with --worker, since the share's rows would stay and be doubled; \
                 open a new run with `rowferry plan --restart`"
        );
        let share = plan.zip(worker).map(|(plan, (index, count))| {
            PlanFile::read(&plan).map(|plan_file| Part::WorkerSlice(plan_file.into(), index, count))
        });
        rowferry_engine::run(job, &registry::open, &share.transpose()?.unwrap_or(Part::Whole), restart, live, cancel)
    })
}

pub fn finish(FinishArguments { common, plan }: FinishArguments) -> Result<(), Failure> {
    common.execute(move |job, live, cancel| {
        rowferry_engine::finish(job, &registry::open, &PlanFile::read(&plan)?, live, cancel)
    })
}

/// A run that has succeeded.
pub type Finished = (Arc<Job>, Arc<Metrics>);

/// `load` gives the job, and whether it asks only to be checked. Then there is no run to return.
pub fn execute(
    load: impl FnOnce() -> Result<(Job, bool)> + Send + 'static,
    work: impl FnOnce(&Job, &LiveMetrics, &CancelToken) -> Result<()> + Send + 'static,
    report_file: Option<ReportFile>,
) -> Result<Option<Finished>, Failure> {
    let (started, live, loaded) = (Instant::now(), Arc::<LiveMetrics>::default(), Arc::new(OnceLock::new()));
    let (its_loaded, its_live) = (loaded.clone(), live.clone());
    let outcome = run_interruptibly(&live, move |live, cancel| {
        let (job, is_dry_run) = load()?;
        let (job, _) = its_loaded.get_or_init(|| (Arc::new(job), is_dry_run));
        console::name_job(&job.name);
        if is_dry_run {
            tracing::info!("this is a dry run: the job is checked, and nothing is written");
            return check::show_plan(job, &live.metrics(), cancel).map(drop);
        }
        if let Some(address) = &job.settings.metrics_address {
            prometheus::serve(address, &job.name, &its_live, started);
        }
        work(job, live, cancel)
    });
    exit::on_success(live.take_acknowledgement());

    let (metrics, name) = (live.metrics(), loaded.get().map(|(job, _)| job.name.as_str()));
    let report = Report::new(name, outcome.as_ref().err(), &metrics, started.elapsed());
    if live.has_begun() || outcome.is_ok() {
        report.log();
    }
    if outcome.is_err() && metrics.can_resume.get().is_some() && live.finished.get().is_none() {
        tracing::info!("what was committed is on record, and the same command goes on from there");
    }
    // No failure, since a retry would be a new run.
    if let Some(Err(cause)) = report_file.map(|file| file.write(&report)) {
        tracing::warn!("{cause}");
    }
    let ran = loaded.get().filter(|(_, is_dry_run)| !is_dry_run);
    outcome.map(|()| ran.map(|(job, _)| (job.clone(), metrics)))
}
