//! How a run ended: a line for people, and JSON for programs.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanCount;
use rowferry_core::{Error, ErrorKind, Metrics, Result, counted, error};
use serde::Serialize;

use super::timing::Timing;
use crate::cli::{console, exit::Failure};

/// Fields are only ever added to it.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report<'a> {
    version: u32,
    job: Option<&'a str>,
    status: &'static str,
    exit_code: u8,
    error: Option<String>,
    error_kind: Option<ErrorKind>,
    warnings: Vec<String>,
    resumed: bool,
    reject_file: Option<&'a String>,
    #[serde(flatten)]
    metrics: &'a Metrics,
    seconds: f64,
    #[serde(flatten)]
    timing: Timing,
}

impl<'a> Report<'a> {
    pub fn new(job: Option<&'a str>, failure: Option<&Failure>, metrics: &'a Metrics, elapsed: Duration) -> Self {
        let exit_code = failure.map_or(0, |failure| failure.code);
        let status = match exit_code {
            0 => "succeeded",
            1..128 => "failed",
            _ => "stopped",
        };
        Self {
            version: FORMAT_VERSION,
            job,
            status,
            exit_code,
            error: failure.map(|failure| console::sanitized(&failure.cause.to_string())),
            error_kind: failure.and_then(|failure| failure.cause.kind()),
            warnings: console::warnings(),
            resumed: metrics.resumed.get().is_some(),
            reject_file: metrics.reject_file.get(),
            metrics,
            seconds: elapsed.as_millis() as f64 / 1000.0,
            timing: Timing::new(metrics, elapsed),
        }
    }

    /// Logs where the time went, and then the counts.
    pub fn log(&self) {
        self.timing.lines(self.seconds).iter().for_each(|line| tracing::info!("{line}"));
        tracing::info!(report = %serde_json::to_string(self).unwrap_or_default(), "{}", self.summary());
    }

    /// `profiles succeeded in 14.2 s: 1,000,000 rows read, 1,000,000 written (70,422 rows/s)`
    fn summary(&self) -> String {
        let Self { status, metrics, seconds, .. } = self;
        let (job, read) = (self.job.unwrap_or("the job"), counted(metrics.rows_read.get(), "row"));
        let written = metrics.rows_written.get();
        let rate = HumanCount((written.saturating_sub(metrics.rows_resumed.get()) as f64 / seconds.max(0.001)) as u64);
        let mut line =
            format!("{job} {status} in {seconds:.1} s: {read} read, {} written ({rate} rows/s)", HumanCount(written));
        for (counter, label) in [
            (&metrics.rows_resumed, "rows written before resuming"),
            (&metrics.rows_added, "rows added"),
            (&metrics.rows_filtered, "rows filtered"),
            (&metrics.rows_ignored, "rows ignored"),
            (&metrics.rows_unchanged, "rows unchanged"),
            (&metrics.rows_deleted, "rows deleted"),
            (&metrics.rows_replaced, "rows replaced"),
            (&metrics.deletes_withheld, "deletes withheld"),
            (&metrics.rows_rejected, "rows rejected"),
            (&metrics.keys_repeated, "keys repeated"),
            (&metrics.values_rounded, "values rounded"),
            (&metrics.values_cut, "values cut"),
            (&metrics.values_nulled, "values made NULL"),
            (&metrics.deadlocks, "deadlocks"),
            (&metrics.retries, "retries"),
        ] {
            if counter.get() > 0 {
                line += &format!("; {label}: {}", HumanCount(counter.get()));
            }
        }
        line + &self.reject_file.map(|path| format!("; bad rows are in {path}")).unwrap_or_default()
    }
}

/// Made before the run, so that a wrong path costs no work and an old report cannot pass for new.
pub struct ReportFile {
    file: File,
    path: PathBuf,
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    error!("cannot write the report to {}: {cause}", path.display())
}

impl ReportFile {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: File::create(path).map_err(|cause| unwritable(path, cause))?, path: path.to_owned() })
    }

    pub fn write(mut self, report: &Report<'_>) -> Result<()> {
        let json = serde_json::to_string_pretty(report).map_err(Error::new)? + "\n";
        // A copy of the job that ran at the same time may have written here. A pipe has no length.
        drop(self.file.set_len(0));
        self.file.write_all(json.as_bytes()).map_err(|cause| unwritable(&self.path, cause))
    }
}
