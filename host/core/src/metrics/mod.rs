//! The counts of a run, for its progress line, summary and report.

pub mod plugins;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Acknowledgement, CommitRecord};
use crate::error::{Error, Result, error};
use crate::rows::BadRow;
use crate::tasks::lock;
use crate::units::counted;
use plugins::{Kind, Usages};

const MAX_LABEL_BYTES: usize = 32;
const MAX_LABELS: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Returns the new count.
    pub fn add(&self, count: impl TryInto<u64>) -> u64 {
        let count = count.try_into().unwrap_or(u64::MAX);
        self.0.fetch_add(count, Ordering::Relaxed).wrapping_add(count)
    }

    pub fn set(&self, count: u64) {
        self.0.store(count, Ordering::Relaxed);
    }

    pub fn raise_to(&self, count: usize) {
        self.0.fetch_max(count as u64, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Time, summed over the threads.
#[derive(Debug, Default)]
pub struct Timer {
    microseconds: Counter,
}

impl Timer {
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, done) = (Instant::now(), work());
        self.microseconds.add(started.elapsed().as_micros());
        done
    }

    pub fn seconds(&self) -> f64 {
        self.microseconds.get() as f64 / 1e6
    }
}

/// Where a run's threads spend their time, beside the plugins.
#[derive(Debug, Default)]
pub struct Waits {
    /// For the source's rows, its reader plugin included.
    pub source: Timer,
    pub encoding: Timer,
    pub sorting: Timer,
    /// For the table's rows, to compare them.
    pub scan: Timer,
    pub comparing: Timer,
    /// Of the channels: for their next records, for the target, for the rate limits, and for replicas.
    pub supply: Timer,
    pub target: Timer,
    pub throttled: Timer,
    pub replicas: Timer,
}

/// The serialized names are the report's, and stay as they are.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metrics {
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
    /// Those that `overwrite` removed from a Hive table.
    pub rows_replaced: Counter,
    /// The same by partition, which is `""` in a table that has none. None where the old files could not be read.
    pub partitions_replaced: Mutex<BTreeMap<String, Option<u64>>>,
    /// Rows that a mirror has kept, since a bad row may be theirs.
    pub deletes_withheld: Counter,
    /// Those of the written rows that earlier processes had committed.
    pub rows_resumed: Counter,
    /// Rows with the key of an earlier row of the source.
    pub keys_repeated: Counter,
    pub values_rounded: Counter,
    /// Shortened to fit their declared type, by the source's own rules.
    pub values_cut: Counter,
    /// Read as NULL, by the source's own rules, though it holds something else.
    pub values_nulled: Counter,
    pub transactions: Counter,
    /// How many wrote to one table at once, as was found best.
    pub channels: Counter,
    pub deadlocks: Counter,
    /// Transactions that were begun again, for whatever reason.
    pub retries: Counter,
    /// As columns in memory.
    pub bytes_read: Counter,
    pub bytes_spilled: Counter,
    #[serde(skip)]
    causes: Mutex<BTreeMap<(u8, String), (Kind, u64)>>,
    #[serde(skip)]
    pub waits: Waits,
    /// Times that the sort had to merge all its runs, for want of memory.
    #[serde(skip)]
    pub merge_passes: Counter,
    /// What the files say they hold, if they all do.
    #[serde(skip)]
    pub rows_at_most: OnceLock<u64>,
    #[serde(skip)]
    pub resumed: OnceLock<()>,
    /// Once a row is in it.
    #[serde(skip)]
    pub reject_file: OnceLock<String>,
    #[serde(skip)]
    pub plugins: OnceLock<Usages>,
    #[serde(skip)]
    pub reading_since: OnceLock<Instant>,
    #[serde(skip)]
    pub reading_ended: OnceLock<Instant>,
    #[serde(skip)]
    pub writing_since: OnceLock<Instant>,
    #[serde(skip)]
    pub writing_ended: OnceLock<Instant>,
    /// If the last channels that the job allows were still a gain.
    #[serde(skip)]
    pub wants_channels: OnceLock<()>,
    /// If memory had no room for a split on every core.
    #[serde(skip)]
    pub wants_memory: OnceLock<()>,
    /// Once what it commits is on record.
    #[serde(skip)]
    pub can_resume: OnceLock<()>,
}

/// Where the metrics of the present attempt can be seen.
#[derive(Default)]
pub struct LiveMetrics {
    metrics: Mutex<Arc<Metrics>>,
    has_read_before: AtomicBool,
    /// Once the run is recorded as finished, so that the next one is new.
    pub finished: OnceLock<Mutex<Acknowledgement>>,
}

impl LiveMetrics {
    pub fn metrics(&self) -> Arc<Metrics> {
        lock(&self.metrics).clone()
    }

    pub fn post(&self, metrics: Metrics) {
        self.has_read_before.store(self.has_begun(), Ordering::Relaxed);
        *lock(&self.metrics) = Arc::new(metrics);
    }

    pub fn finish(&self, acknowledgement: Acknowledgement) {
        self.finished.get_or_init(|| acknowledgement.into());
    }

    pub fn take_acknowledgement(&self) -> Acknowledgement {
        lock(self.finished.get()?).take()
    }

    pub fn has_begun(&self) -> bool {
        self.has_read_before.load(Ordering::Relaxed) || self.metrics().reading_since.get().is_some()
    }
}

impl Metrics {
    /// Its rows will all be counted again.
    pub fn for_next_attempt(&self) -> Self {
        let next = Self::default();
        next.deadlocks.add(self.deadlocks.get());
        next.retries.add(self.retries.get());
        next
    }

    /// Adds the counts that metrics were stored as.
    pub fn add_totals(&self, totals: &serde_json::Value) -> Result<()> {
        let totals = Self::deserialize(totals).map_err(Error::new)?;
        macro_rules! add {
            ($($counter:ident)+) => { $(self.$counter.add(totals.$counter.get());)+ };
        }
        add! {
            rows_read rows_added rows_written rows_filtered rows_rejected rows_ignored rows_unchanged rows_deleted
            rows_replaced deletes_withheld rows_resumed keys_repeated values_rounded values_cut values_nulled
            transactions channels deadlocks retries bytes_read bytes_spilled
        }
        Ok(())
    }

    /// Counts a committed transaction.
    pub fn enter(&self, commit: &CommitRecord) {
        self.transactions.add(commit.transactions);
        self.rows_written.add(commit.written);
        self.rows_ignored.add(commit.ignored);
        self.rows_unchanged.add(commit.unchanged);
        self.rows_deleted.add(commit.deleted);
        self.keys_repeated.add(commit.repeated);
    }

    pub fn note_replaced(&self, partitions: Vec<(String, Option<u64>)>) {
        for (name, rows) in partitions {
            let old = rows.map_or_else(|| "files that could not be read".to_owned(), |rows| counted(rows, "row"));
            tracing::info!("replaced {old} of {}", if name.is_empty() { "the table" } else { &name });
            self.rows_replaced.add(rows.unwrap_or(0));
            lock(&self.partitions_replaced).insert(name, rows);
        }
    }

    pub fn count_causes(&self, stage: Kind, bad: &[BadRow]) {
        for BadRow { reason, .. } in bad {
            let is_word = |label: &&str| label.len() <= MAX_LABEL_BYTES && !label.contains(' ');
            let mut causes = lock(&self.causes);
            let label = reason.split_once(':').map(|(label, _)| label).filter(|_| causes.len() < MAX_LABELS);
            causes
                .entry((stage as u8, label.filter(is_word).unwrap_or_default().to_owned()))
                .or_insert((stage, 0))
                .1 += 1;
        }
    }

    /// The bad rows of the reader and of the transformers, by the word that their reasons start with
    /// before a colon, if they do. The rest of `rows_rejected` are the writer's.
    pub fn rejects_by_cause(&self) -> Vec<(Kind, String, u64)> {
        lock(&self.causes).iter().map(|((_, label), &(stage, count))| (stage, label.clone(), count)).collect()
    }

    /// Rows that have entered the pipeline.
    pub fn rows_in(&self) -> u64 {
        self.rows_read.get() + self.rows_added.get()
    }

    /// Rows whose outcome is settled. A run is complete when these are all that came in.
    pub fn rows_settled(&self) -> u64 {
        let outcomes =
            [&self.rows_written, &self.rows_filtered, &self.rows_rejected, &self.rows_ignored, &self.rows_unchanged];
        outcomes.into_iter().map(Counter::get).sum()
    }
}

/// Each stage has counted for itself, so a row that was lost or doubled between them shows here.
pub fn check_row_counts(expected: Option<u64>, metrics: &Metrics) -> Result<()> {
    let (read, entered, settled) = (metrics.rows_read.get(), metrics.rows_in(), metrics.rows_settled());
    let expected = expected.unwrap_or(read);
    if read == expected && entered == settled {
        return Ok(());
    }
    Err(error!(
        "the row counts do not add up: the source holds {expected} rows, {read} were read, {entered} went in \
         and {settled} are accounted for; do not trust the table, and please report this"
    ))
}
