//! The counts of a run, for its progress line, summary and report.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: impl TryInto<u64>) {
        self.0.fetch_add(count.try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The serialized names are the report's, and stay as they are.
#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub rows_read: Counter,
    /// By transformers that return several rows for one.
    pub rows_added: Counter,
    /// In committed transactions.
    pub rows_written: Counter,
    pub rows_filtered: Counter,
    pub rows_rejected: Counter,
    /// Met a row with their key, in mode `ignore`.
    pub rows_ignored: Counter,
    pub rows_unchanged: Counter,
    pub rows_deleted: Counter,
    pub values_rounded: Counter,
    pub transactions: Counter,
    pub deadlocks: Counter,
    /// Transactions that were begun again, for whatever reason.
    pub retries: Counter,
    pub bytes_spilled: Counter,
    /// What the files say they hold, if they all do.
    #[serde(skip)]
    pub rows_at_most: OnceLock<u64>,
    #[serde(skip)]
    pub reading_since: OnceLock<Instant>,
    #[serde(skip)]
    pub reading_ended: OnceLock<Instant>,
    #[serde(skip)]
    pub writing_since: OnceLock<Instant>,
}

impl Tally {
    /// Rows that have entered the pipeline.
    pub fn rows_in(&self) -> u64 {
        self.rows_read.get() + self.rows_added.get()
    }

    /// Rows whose fate is settled. A run is complete when these are all that came in.
    pub fn rows_settled(&self) -> u64 {
        let fates =
            [&self.rows_written, &self.rows_filtered, &self.rows_rejected, &self.rows_ignored, &self.rows_unchanged];
        fates.into_iter().map(Counter::get).sum()
    }
}
