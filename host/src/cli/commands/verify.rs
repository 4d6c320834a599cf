//! `rowferry verify`

use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;
use rowferry_core::{Metrics, ensure};
use rowferry_engine::{Findings, TablePlan};

use crate::cli::console::{printable, write_out};
use crate::cli::monitor::run_interruptibly;
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::registry;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// How many rows to show of each kind of difference
    #[arg(long, default_value_t = 10)]
    limit: usize,
    /// Allows rows in the table that the source lacks, as where each job adds one day
    #[arg(long)]
    allow_extra: bool,
}

pub fn verify(arguments: Arguments) -> Result<(), Failure> {
    run_interruptibly(&Arc::default(), move |live, cancel| {
        let (job, metrics) = (arguments.job.load()?, live.metrics());
        let plan = TablePlan::to_verify(&job, &registry::open, cancel)?;
        let mut findings = plan.verify(arguments.limit, &metrics)?;
        if arguments.allow_extra {
            findings.extra.examples.clear();
        }
        write_out(&describe(&findings, ["equal", "missing", "extra", "different"], &metrics))?;
        let Findings { missing, extra, different, .. } = findings;
        let is_equal = missing.rows + different.rows == 0 && (extra.rows == 0 || arguments.allow_extra);
        ensure!(is_equal, "the table differs from the source");
        let fits = metrics.rows_rejected.get() <= job.settings.rejects_allowed(&metrics);
        ensure!(fits, "the table lacks more bad rows than max_rejects allows; `rowferry check --data` lists them");
        Ok(())
    })
}

/// `names` are for the equal, missing, extra and different rows.
pub fn describe(found: &Findings, names: [&str; 4], metrics: &Metrics) -> String {
    let Findings { equal, missing, extra, different, spared } = found;
    let kinds = [(names[1], missing), (names[2], extra), (names[3], different)];
    let counts = [(names[0], *equal)].into_iter().chain(kinds.map(|(kind, finding)| (kind, finding.rows)));
    let others =
        [("bad", metrics.rows_rejected.get()), ("repeated", metrics.keys_repeated.get()), ("withheld", *spared)];
    let counts = counts.chain(others.into_iter().filter(|(_, rows)| *rows > 0));
    let mut text = String::from_iter(counts.map(|(kind, rows)| format!("{kind:<10} {}\n", HumanCount(rows))));
    for (kind, finding) in kinds.into_iter().filter(|(_, finding)| !finding.examples.is_empty()) {
        text.push('\n');
        text.extend(finding.examples.iter().map(|row| format!("{kind}: {}\n", printable(row))));
    }
    text
}
