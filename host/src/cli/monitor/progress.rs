//! Shows how far a run has come: a bar on a terminal, and elsewhere a line now and then.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use rowferry_core::Metrics;

use crate::cli::console::{self, BARS};

const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Progress {
    /// It clears itself when dropped.
    bar: Option<ProgressBar>,
    last_line: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let has_bar = std::io::stderr().is_terminal() && !BARS.is_hidden() && !console::is_json();
        let style = ProgressStyle::with_template("[{wide_bar}] {msg}").expect("the template is valid");
        let bar = has_bar.then(|| BARS.add(ProgressBar::new(1).with_style(style.progress_chars("=> "))));
        Self { bar, last_line: Instant::now() }
    }

    pub fn update(&mut self, metrics: &Metrics) {
        let Some(phase) = Phase::of(metrics) else { return };
        if let Some(bar) = &self.bar {
            bar.set_length(phase.total.unwrap_or(u64::MAX));
            bar.set_position(phase.done);
            bar.set_message(phase.describe());
        } else if self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            tracing::info!("{}", phase.describe());
        }
    }
}

struct Phase {
    verb: &'static str,
    done: u64,
    total: Option<u64>,
    elapsed: Duration,
}

impl Phase {
    fn of(metrics: &Metrics) -> Option<Self> {
        let read = || metrics.rows_read.get();
        let expected = metrics.reading_ended.get().map(|_| read()).or(metrics.rows_at_most.get().copied());
        let Some(since) = metrics.writing_since.get() else {
            let elapsed = metrics.reading_since.get()?.elapsed();
            return Some(Self { verb: "reading", done: read(), total: expected, elapsed });
        };
        let resumed = metrics.rows_resumed.get();
        let total = expected.map(|rows| rows.saturating_add(metrics.rows_added.get()).saturating_sub(resumed));
        let done = metrics.rows_settled().saturating_sub(resumed);
        Some(Self { verb: "writing", done, total, elapsed: since.elapsed() })
    }

    /// `writing 250,000 of 1,000,000 rows (25%), 80,000 rows/s, 9s left`
    fn describe(&self) -> String {
        let rate = (self.done as f64 / self.elapsed.as_secs_f64()) as u64;
        let (verb, done, per_second) = (self.verb, HumanCount(self.done), HumanCount(rate));
        let Some(total) = self.total.filter(|&total| total > 0) else {
            return format!("{verb} {done} rows, {per_second} rows/s");
        };
        let percent = (100.0 * self.done as f64 / total as f64) as u64;
        let left = total.saturating_sub(self.done).checked_div(rate).map(Duration::from_secs);
        let left = left.map(|left| format!(", {} left", humantime::format_duration(left))).unwrap_or_default();
        format!("{verb} {done} of {} rows ({percent}%), {per_second} rows/s{left}", HumanCount(total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_rate_and_the_time_left() {
        let phase = |done, total| Phase { verb: "writing", done, total, elapsed: Duration::from_secs(50) }.describe();
        assert_eq!(
            phase(250_000, Some(1_000_000)),
            "writing 250,000 of 1,000,000 rows (25%), 5,000 rows/s, 2m 30s left"
        );
        assert_eq!(phase(0, Some(10)), "writing 0 of 10 rows (0%), 0 rows/s");
        assert_eq!(phase(100, None), "writing 100 rows, 2 rows/s");
    }
}
