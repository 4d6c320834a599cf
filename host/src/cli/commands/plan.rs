//! `rowferry plan`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use rowferry_core::{Result, counted, ensure, error};

use crate::cli::monitor::run_interruptibly;
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::registry;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Where to write the plan, which every worker needs
    #[arg(long, value_name = "PLAN")]
    out: PathBuf,
    /// Forgets an unfinished run, and opens a new one
    #[arg(long)]
    restart: bool,
}

pub fn plan(arguments: Arguments) -> Result<(), Failure> {
    run_interruptibly(&Arc::default(), move |live, cancel| {
        let ((job, is_dry_run), out) = (arguments.job.load_for_running()?, &arguments.out);
        ensure!(!is_dry_run, "the job asks for a dry run, but plan would run its preSql; use check, or drop dryRun");
        arguments.job.refuse_overwriting(Some(out), "--out")?;
        // Made first, so that a wrong path costs no pre_sql; and under another name, so that a worker finds a whole file.
        let unwritable = |cause| error!("cannot write the plan to {}: {cause}", out.display());
        let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Only its owner can read it, since the bounds of a table's splits are values of its key.
        let temporary = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
        let plan_file = rowferry_engine::open(&job, &registry::open, arguments.restart, live, cancel)?;
        plan_file.write(&temporary).map_err(unwritable)?;
        temporary.persist(out).map_err(|failure| unwritable(failure.error))?;
        let splits = counted(plan_file.split_count(), "split");
        tracing::info!("opened the run {}, of {splits}; its plan is {}", plan_file.run(), out.display());
        Ok(())
    })
}
