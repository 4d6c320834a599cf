//! The thread that keeps locks alive, and gives them back at the end.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rowferry_core::lock;

use super::locks::Locks;
use crate::error::{Error, Result};
use crate::{client::Client, thrift::Struct};

/// Hive's default for `hive.txn.timeout`.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// Well under Hive's default too, in case the server that expires locks is set up unlike the one we asked.
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
/// How long a drop waits for the locks to be given back.
const DROP_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Heartbeat {
    table: String,
    /// How long locks last without a heartbeat.
    lifetime: Duration,
    health: Arc<Mutex<Health>>,
    /// Where to ask the thread to end, and where it hangs up when it has.
    ending: Option<(Sender<()>, Mutex<Receiver<()>>)>,
}

struct Health {
    /// When the last heartbeat that succeeded was sent.
    confirmed: Instant,
    /// Why those since have failed.
    failure: Option<Error>,
}

impl Heartbeat {
    pub fn start(mut locks: Locks, lifetime: Duration) -> Result<Self> {
        let health = Arc::new(Mutex::new(Health { confirmed: Instant::now(), failure: None }));
        locks.heartbeat()?;
        let table = locks.table.full_name();
        let interval = (lifetime / 5).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        let ((stop, stopped), (running, ended)) = (channel(), channel());
        let shared = Arc::clone(&health);
        let work = move || {
            beat_until(&stopped, interval, &mut locks, &shared);
            drop(locks);
            drop(running);
        };
        match thread::Builder::new().name("metastore-heartbeat".into()).spawn(work) {
            Ok(_) => Ok(Self { table, lifetime, health, ending: Some((stop, Mutex::new(ended))) }),
            Err(error) => Err(Error::LockLost { table, cause: format!("cannot start a thread: {error}") }),
        }
    }

    pub fn check(&self) -> Result<()> {
        let health = lock(&self.health);
        match &health.failure {
            Some(lost @ Error::LockLost { .. }) => Err(lost.clone()),
            _ if health.confirmed.elapsed() < self.lifetime => Ok(()),
            failure => {
                let why = failure.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
                let cause = format!("no heartbeat got through for {:?}{why}", self.lifetime);
                Err(Error::LockLost { table: self.table.clone(), cause })
            }
        }
    }

    /// Has the thread send a last heartbeat and give the locks back, and waits a while for that.
    pub fn stop(&mut self, wait: Duration) {
        if let Some((stop, ended)) = self.ending.take() {
            drop(stop);
            let _ = lock(&ended).recv_timeout(wait);
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.stop(DROP_WAIT);
    }
}

fn beat_until(stopped: &Receiver<()>, interval: Duration, locks: &mut Locks, health: &Mutex<Health>) {
    loop {
        let last = stopped.recv_timeout(interval) != Err(RecvTimeoutError::Timeout);
        let sent = Instant::now();
        let failure = locks.heartbeat().err();
        let lost = matches!(failure, Some(Error::LockLost { .. }));
        let mut health = lock(health);
        if failure.is_none() {
            health.confirmed = sent;
        }
        health.failure = failure;
        if last || lost {
            return;
        }
    }
}

impl Client {
    /// The server's `hive.txn.timeout`, or Hive's default if it will not say.
    pub(crate) fn lock_lifetime(&mut self) -> Duration {
        let result = self.call("get_config_value", Struct::new().with(1, "hive.txn.timeout").with(2, ""));
        result.ok().and_then(|result| parse_time(result.get(0, "the value").ok()?)).unwrap_or(DEFAULT_LIFETIME)
    }
}

/// A time in Hive's settings: a number of seconds, or a number and a unit.
fn parse_time(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim();
    let units = [
        ("s", "sec", 1000),
        ("ms", "msec", 1),
        ("m", "min", 60_000),
        ("h", "hour", 3_600_000),
        ("d", "day", 86_400_000),
    ];
    let (.., millis) =
        units.into_iter().find(|(short, long, _)| unit.is_empty() || unit == *short || unit.starts_with(long))?;
    Some(Duration::from_millis(number.parse::<u64>().ok()?.checked_mul(millis)?)).filter(|time| !time.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_hive_reads_them() {
        for text in ["300", "300s", " 300 SECONDS", "5m", "5min", "300000ms", "300000msec"] {
            assert_eq!(parse_time(text), Some(Duration::from_secs(300)), "{text}");
        }
        for text in ["", "0", "s", "-1", "5 weeks", "18446744073709551615d"] {
            assert_eq!(parse_time(text), None, "{text}");
        }
    }
}
