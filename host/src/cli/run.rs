//! `rowferry run`: the work goes on a thread of its own, while this one watches for signals and
//! shows progress.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use super::progress::Progress;
use super::report::{Report, ReportFile};
use super::{Failure, JobArguments};
use crate::crew::Stop;
use crate::error::{Result, error};
use crate::network::RUNTIME;
use crate::pipeline::Plan;
use crate::sink::Purpose;
use crate::tally::Tally;

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
/// How long a signal waits for the commits that are under way.
const GRACE: Duration = Duration::from_secs(4);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Writes the counts and the outcome as JSON, also for a failed run
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Starts from the first row, whatever an earlier run left
    #[arg(long)]
    restart: bool,
}

#[derive(Default)]
struct Run {
    name: OnceLock<String>,
    tally: Tally,
    stop: Stop,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let started = Instant::now();
    let real = |path: &PathBuf| path.canonicalize().ok();
    if arguments.report.as_ref().and_then(real).is_some_and(|report| Some(report) == real(&arguments.job.job)) {
        return Err(Failure::refused(error!("the report would overwrite the job; give --report another file")));
    }
    let report_file = arguments.report.as_deref().map(ReportFile::create).transpose().map_err(Failure::refused)?;
    let run = Arc::new(Run::default());
    let signal = RUNTIME.block_on(supervise(run.clone(), arguments.job)).map_err(Failure::refused)?;

    let has_begun = run.tally.reading_since.get().is_some();
    let failure = run.stop.check().err().map(|cause| match signal {
        Some(number) => Failure { cause, code: 128 + number },
        None if has_begun => Failure::while_running(cause),
        None => Failure::refused(cause),
    });
    let report = Report::new(run.name.get().map(String::as_str), failure.as_ref(), &run.tally, started.elapsed());
    if has_begun {
        log::info!("{}", report.summary());
    }
    let reported = report_file.map_or(Ok(()), |file| file.write(&report));
    failure.map_or(reported.map_err(Failure::while_running), Err)
}

impl Run {
    fn work(&self, arguments: &JobArguments) -> Result<()> {
        let job = arguments.load()?;
        self.name.get_or_init(|| job.name.clone());
        let plan = Plan::new(&job, Purpose::Run, &self.stop)?;
        for (label, text) in plan.describe() {
            let level =
                if matches!(label, "source" | "target" | "mode") { log::Level::Info } else { log::Level::Debug };
            log::log!(level, "{label}: {text}");
        }
        plan.run(&self.tally)
    }
}

/// Waits for the work to end. Returns the number of the signal that ended it, if one did.
async fn supervise(run: Arc<Run>, arguments: JobArguments) -> Result<Option<u8>> {
    let listen = |kind| signal(kind).map_err(|cause| error!("cannot listen for signals: {cause}"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let (worker, (alive, mut ended)) = (run.clone(), tokio::sync::oneshot::channel::<()>());
    std::thread::spawn(move || {
        worker.stop.guard(|| worker.work(&arguments));
        drop(alive);
    });

    let mut progress = Progress::new();
    let (name, kind) = loop {
        tokio::select! {
            _ = &mut ended => return Ok(None),
            _ = interrupt.recv() => break ("SIGINT", SignalKind::interrupt()),
            _ = terminate.recv() => break ("SIGTERM", SignalKind::terminate()),
            () = tokio::time::sleep(REDRAW_INTERVAL) => progress.update(&run.tally),
        }
    };
    run.stop.raise(error!("stopped by {name}; the rows that were committed stay in the table"));
    drop(tokio::time::timeout(GRACE, ended).await);
    Ok(Some(kind.as_raw_value() as u8))
}
