//! What a run writes down about itself, so that another process can go on with it.
//!
//! A sink stores these as JSON, under [`VERSION`]. That version also covers the bytes of records,
//! which the spans bound and digest.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::records::Record;

pub const VERSION: u32 = 1;

/// All that makes a second reading give the same rows as the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Memo {
    pub id: String,
    /// The job's identity.
    pub job: String,
    pub chance: Chance,
    pub is_sorted: bool,
    /// Whether `plan` opened it, for workers.
    #[serde(default)]
    pub is_divided: bool,
    /// Which state of the source is read, in the source's own terms.
    pub snapshot: Option<Value>,
    /// A digest of its splits.
    pub splits: String,
}

impl Memo {
    pub fn new_id() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }
}

/// What plugins get in place of a clock and randomness.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Chance {
    /// Seconds since 1970.
    pub started_at: u64,
    pub seed: u64,
}

impl Chance {
    pub fn fresh() -> Self {
        let started_at = std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        Self { started_at, seed: fastrand::u64(..) }
    }
}

/// What one transaction did. A long account takes several entries, and the first has the counts.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub transactions: u64,
    pub written: u64,
    pub ignored: u64,
    pub unchanged: u64,
    pub deleted: u64,
    pub repeated: u64,
    /// See [`Sink::would_double`](crate::sink::Sink::would_double).
    pub would_double: bool,
    pub spans: Vec<Span>,
    /// Only the target's own: reading again finds the others.
    pub rejects: Vec<Refusal>,
    /// In a divided run, in place of all that: how many shares it has, or that one is complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shares: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<Completion>,
}

/// What a complete share leaves with its run, in each shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Completion {
    pub share: usize,
    /// Of all shards together.
    pub books: Value,
    /// To this shard.
    pub written: u64,
    /// The sink knows a few of those rows again by these.
    pub samples: Vec<String>,
}

/// One worker's part of a divided run.
#[derive(Debug, Clone)]
pub struct Share {
    pub run: String,
    pub index: usize,
    pub count: usize,
}

impl Share {
    pub fn place(&self) -> (&str, usize) {
        (&self.run, self.index)
    }
}

/// Every record from one rank to another. No two of a run overlap.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    #[serde(with = "hex")]
    pub first: Vec<u8>,
    #[serde(with = "hex")]
    pub last: Vec<u8>,
    #[serde(flatten)]
    pub digest: Digest,
}

/// Of a set of records, in whatever order they are added.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub rows: u64,
    pub sum: u64,
}

impl Digest {
    pub fn add(&mut self, record: Record<'_>) {
        self.rows += 1;
        self.sum = self.sum.wrapping_add(xxhash_rust::xxh3::xxh3_64(record.bytes()));
    }
}

/// A record that the target would not take.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    /// It ends with the row's origin.
    #[serde(with = "hex")]
    pub rank: Vec<u8>,
    pub column: Option<String>,
    pub reason: String,
}

/// The job's latest run, as it was found.
pub struct Past {
    pub memo: Memo,
    /// Its report's counts, if it has finished.
    pub books: Option<Value>,
    pub entries: Vec<Entry>,
    /// Since it last wrote anything down, by the target's clock.
    pub idle: Duration,
    /// Just before that was asked.
    pub seen_at: Instant,
    /// Why its entries do not tell what is in the target.
    pub obstacle: Option<String>,
}

/// What one of a sink's tables shows of a job, to somebody who does not claim it.
pub struct Sighting {
    pub past: Option<Past>,
    pub has_owner: bool,
}

impl Past {
    /// True only if that is certain.
    pub fn was_active_after(&self, time: Instant) -> bool {
        self.idle < self.seen_at.duration_since(time)
    }
}

/// 32 hex digits that stand for a text.
pub fn fingerprint(text: impl AsRef<[u8]>) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_ref()))
}
