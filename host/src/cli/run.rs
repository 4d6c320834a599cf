//! `rowferry run`

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;

use super::report::{Report, ReportFile};
use super::supervise::supervise;
use super::{Failure, JobArguments, check};
use crate::error::{Result, error};
use crate::job::Job;
use crate::pipeline;
use crate::tally::{Board, Tally};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Writes the counts and the outcome as JSON, also for a failed run
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Forgets an unfinished run, and starts from the first row
    #[arg(long)]
    restart: bool,
}

impl Arguments {
    fn refuse_overwriting_job(&self, output: &Option<PathBuf>, setting: &str) -> Result<()> {
        let real = |path: &PathBuf| path.canonicalize().ok();
        match output.as_ref().and_then(real).is_some_and(|output| Some(output) == real(&self.job.job)) {
            true => Err(error!("{setting} would overwrite the job; give it another file")),
            false => Ok(()),
        }
    }
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    arguments.refuse_overwriting_job(&arguments.report, "--report").map_err(Failure::refused)?;
    let report_file = arguments.report.as_deref().map(ReportFile::create).transpose().map_err(Failure::refused)?;
    let restart = arguments.restart;
    let load = move || {
        let (job, is_dry_run) = arguments.job.load_for_running()?;
        arguments.refuse_overwriting_job(&job.settings.reject_file, "reject_file")?;
        Ok((job, is_dry_run))
    };
    carry_out(load, restart, report_file).map(drop)
}

/// A run that has succeeded.
pub struct Finished {
    pub job: Arc<Job>,
    pub tally: Arc<Tally>,
}

/// `load` gives the job, and whether it asks only to be checked. Then there is no run.
pub fn carry_out(
    load: impl FnOnce() -> Result<(Job, bool)> + Send + 'static,
    restart: bool,
    report_file: Option<ReportFile>,
) -> Result<Option<Finished>, Failure> {
    let (started, board, loaded) = (Instant::now(), Arc::<Board>::default(), Arc::new(OnceLock::new()));
    let its_loaded = loaded.clone();
    let outcome = supervise(&board, move |board, stop| {
        let (job, is_dry_run) = load()?;
        let (job, _) = its_loaded.get_or_init(|| (Arc::new(job), is_dry_run));
        if is_dry_run {
            log::info!("this is a dry run: the job is checked, and nothing is written");
            return check::show_plan(job, &board.tally(), stop).map(drop);
        }
        pipeline::run(job, restart, board, stop)
    });

    let (tally, name) = (board.tally(), loaded.get().map(|(job, _)| job.name.as_str()));
    let report = Report::new(name, outcome.as_ref().err(), &tally, started.elapsed());
    if board.has_begun() || outcome.is_ok() {
        report.log();
    }
    if outcome.is_err() && tally.can_resume.get().is_some() && tally.finished.get().is_none() {
        log::info!("what was committed is on record, and the same command goes on from there");
    }
    // No failure, since a retry would be a new run.
    if let Some(Err(cause)) = report_file.map(|file| file.write(&report)) {
        log::warn!("{cause}");
    }
    let ran = loaded.get().filter(|(_, is_dry_run)| !is_dry_run);
    outcome.map(|()| ran.map(|(job, _)| Finished { job: job.clone(), tally }))
}
