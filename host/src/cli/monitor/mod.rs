//! Long work goes on a thread of its own, while the first one watches for signals and shows progress.

mod progress;
pub mod prometheus;
pub mod report;
mod timing;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{FutureExt, select_all};
use rowferry_connectors::network::RUNTIME;
use rowferry_core::logging::in_current_span;
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::{CancelToken, ErrorKind, Result, error};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::exit::Failure;
use progress::Progress;

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
/// How long a signal waits for the commits that are under way.
const GRACE: Duration = Duration::from_secs(4);
const SIGNALS: [(&str, SignalKind); 4] = [
    ("SIGHUP", SignalKind::hangup()),
    ("SIGINT", SignalKind::interrupt()),
    ("SIGQUIT", SignalKind::quit()),
    ("SIGTERM", SignalKind::terminate()),
];

pub fn run_interruptibly(
    live: &Arc<LiveMetrics>,
    work: impl FnOnce(&LiveMetrics, &CancelToken) -> Result<()> + Send + 'static,
) -> Result<(), Failure> {
    let cancel = CancelToken::default();
    let (its_live, its_cancel) = (live.clone(), cancel.clone());
    let work = move || its_cancel.guard(|| work(&its_live, &its_cancel));
    let signal = RUNTIME.block_on(watch(live, &cancel, work))?;
    let Err(cause) = cancel.check() else { return Ok(()) };
    match signal {
        // A retry would be a new run, and add the rows again.
        Some(_) if live.finished.get().is_some() => Ok(()),
        Some(number) => Err(Failure { cause: cause.with_kind(ErrorKind::Stopped), code: 128 + number }),
        None if live.has_begun() => Err(Failure::while_running(cause)),
        None => Err(cause.into()),
    }
}

/// Waits for the work to end. Returns the number of the signal that ended it, if one did.
async fn watch(live: &LiveMetrics, cancel: &CancelToken, work: impl FnOnce() + Send + 'static) -> Result<Option<u8>> {
    let listen = |(name, kind)| {
        let mut listener = signal(kind).map_err(|cause| error!("cannot listen for signals: {cause}"))?;
        Ok(Box::pin(async move { listener.recv().map(|_| (name, kind)).await }))
    };
    let wanted = SIGNALS.into_iter().filter(|(_, kind)| *kind != SignalKind::hangup() || ends_on_hangup());
    let mut signalled = select_all(wanted.map(listen).collect::<Result<Vec<_>>>()?);
    let (alive, mut ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(in_current_span(move || {
        work();
        drop(alive);
    }));

    let mut progress = Progress::new();
    let (name, kind) = loop {
        tokio::select! {
            _ = &mut ended => return Ok(None),
            (signal, ..) = &mut signalled => break signal,
            () = tokio::time::sleep(REDRAW_INTERVAL) => progress.update(&live.metrics()),
        }
    };
    cancel.raise(error!("stopped by {name}"));
    drop(tokio::time::timeout(GRACE, ended).await);
    Ok(Some(kind.as_raw_value() as u8))
}

/// Not under `nohup`, which a listener would undo. Where the system does not tell, SIGHUP is left as it is.
fn ends_on_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals >> (SignalKind::hangup().as_raw_value() - 1) & 1 == 0)
}
