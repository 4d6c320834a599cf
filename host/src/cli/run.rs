//! `rowferry run`

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;

use super::report::{Report, ReportFile};
use super::supervise::supervise;
use super::{Failure, JobArguments};
use crate::error::{Result, error};
use crate::pipeline;
use crate::tally::Board;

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
    let started = Instant::now();
    arguments.refuse_overwriting_job(&arguments.report, "--report").map_err(Failure::refused)?;
    let report_file = arguments.report.as_deref().map(ReportFile::create).transpose().map_err(Failure::refused)?;
    let (board, name) = (Arc::<Board>::default(), Arc::new(OnceLock::new()));
    let its_name = name.clone();
    let outcome = supervise(&board, move |board, stop| {
        let job = arguments.job.load()?;
        its_name.get_or_init(|| job.name.clone());
        arguments.refuse_overwriting_job(&job.settings.reject_file, "reject_file")?;
        pipeline::run(&job, arguments.restart, board, stop)
    });

    let tally = board.tally();
    let report = Report::new(name.get().map(String::as_str), outcome.as_ref().err(), &tally, started.elapsed());
    if board.has_begun() || outcome.is_ok() {
        log::info!("{}", report.summary());
    }
    if outcome.is_err() && tally.can_resume.get().is_some() && tally.finished.get().is_none() {
        log::info!("what was committed is on record, and the same command goes on from there");
    }
    // No failure, since a retry would be a new run.
    if let Some(Err(cause)) = report_file.map(|file| file.write(&report)) {
        log::warn!("{cause}");
    }
    outcome
}
