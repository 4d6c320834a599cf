//! Runs the async network clients from synchronous code, always under a time-out.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rowferry_core::logging::log_at;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error, ErrorKind, Result, error};
use tokio::runtime::{Builder, Runtime};
use tracing::Level;

const SHORT_PATIENCE: Timeout = Timeout::seconds(5);
static IS_IMPATIENT: AtomicBool = AtomicBool::new(false);

/// Its own threads only poll sockets and run the HDFS client's tasks; callers drive their futures.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = rowferry_core::tasks::cores().min(4);
    Builder::new_multi_thread().worker_threads(threads).enable_all().build().expect("threads can be started")
});

/// The call did not end in time, and was dropped.
pub struct TimedOut;

pub fn wait<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T, TimedOut> {
    RUNTIME.block_on(async { tokio::time::timeout(limit, call).await.map_err(|_| TimedOut) })
}

/// For a command whose answer a person waits for.
pub fn shorten_patience() {
    IS_IMPATIENT.store(true, Ordering::Relaxed);
}

/// How long to wait for a server that is down, if a run would wait so long.
pub fn patience(of_a_run: Timeout) -> Timeout {
    if IS_IMPATIENT.load(Ordering::Relaxed) && of_a_run.0 > SHORT_PATIENCE.0 { SHORT_PATIENCE } else { of_a_run }
}

/// A random pause that doubles with each attempt, so that rivals do not meet again.
pub fn back_off(attempt: u32) -> Duration {
    let longest_millis = (50_u64 << attempt.min(6)).min(2000);
    Duration::from_millis(fastrand::u64(longest_millis / 2..=longest_millis))
}

/// Repeats the `attempt` while its server is unavailable.
pub fn wait_out<T>(
    reconnect_timeout: Timeout,
    cancel: &CancelToken,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let (patience, mut out_since, mut attempts) = (patience(reconnect_timeout), None, 0);
    loop {
        let cause = match attempt() {
            Err(cause) if cause.kind() == Some(ErrorKind::Unavailable) => cause,
            done => return done,
        };
        cancel.check()?;
        attempts += 1;
        if out_since.get_or_insert_with(Instant::now).elapsed() > patience.0 {
            let longer = if patience == reconnect_timeout { ", or raise reconnect_timeout" } else { "" };
            let gave_up = error!("{cause}; gave up after {patience}, so check the address and the server{longer}");
            return Err(cause.setting().into_iter().fold(gave_up, Error::at_setting).with_kind(ErrorKind::Unavailable));
        }
        let level = if attempts == 1 { Level::WARN } else { Level::DEBUG };
        log_at(level, format_args!("{cause}; waiting up to {patience} for the server"));
        cancel.sleep(back_off(attempts))?;
    }
}
