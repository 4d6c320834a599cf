//! The limits in rows and bytes a second.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rowferry_core::{CancelToken, Metrics, Result, Settings, lock};

/// The most time that writing may make up for, after it was slower than the limit.
const BURST: Duration = Duration::from_secs(1);

pub struct Throttle {
    /// In a second.
    pub rows: usize,
    pub bytes: usize,
    /// Until when the rows that were let through have used up the allowance.
    paid_until: Mutex<Option<Instant>>,
}

impl Throttle {
    pub fn new(settings: &Settings) -> Self {
        let bytes = settings.bytes_per_second.map_or(usize::MAX, |size| size.0);
        Self { rows: settings.rows_per_second.unwrap_or(usize::MAX), bytes, paid_until: Mutex::default() }
    }

    /// Waits before they are written, so that no run ever gets ahead of its limit.
    pub fn admit(&self, rows: usize, bytes: usize, metrics: &Metrics, cancel: &CancelToken) -> Result<()> {
        if self.rows.min(self.bytes) == usize::MAX {
            return Ok(());
        }
        let cost = Duration::from_secs_f64((rows as f64 / self.rows as f64).max(bytes as f64 / self.bytes as f64));
        let now = Instant::now();
        let due = {
            let mut paid_until = lock(&self.paid_until);
            let start = paid_until.map_or(now, |paid| paid.max(now.checked_sub(BURST).unwrap_or(now)));
            *paid_until.insert(start + cost)
        };
        metrics.waits.throttled.time(|| cancel.sleep(due.saturating_duration_since(now)))
    }
}
