//! What a run writes down about itself, so that another process can go on with it.
//!
//! A sink stores these as JSON, under [`VERSION`]. That version also covers the bytes of records,
//! which the spans bound and digest.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::rows::Record;

/// Version 1 lacks the fields that have defaults, and is read as it is.
pub const VERSION: u32 = 2;
/// Enough to notice that two sources overlap by a hundredth.
const SAMPLED_PARTS: usize = 200;

/// All that makes a second reading give the same rows as the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunHeader {
    pub id: String,
    /// The job's identity.
    pub job: String,
    #[serde(rename = "chance")]
    pub clock_and_seed: ClockAndSeed,
    pub is_sorted: bool,
    /// Whether `plan` opened it, for workers.
    #[serde(default)]
    pub is_divided: bool,
    /// Which state of the source is read, in the source's own terms.
    pub snapshot: Option<Value>,
    /// A digest of its splits.
    pub splits: String,
    #[serde(default)]
    pub provenance: Option<Provenance>,
    /// Whether the target's key is sensitive, so that none of its values may be stored.
    #[serde(default)]
    pub hides_keys: bool,
}

/// What tells an edited job, which has another identity, from an unrelated one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub name: String,
    /// A digest of the job's file with its variables unfilled. Too short to give away a password in it.
    pub text: String,
    /// The same of the job with its variables filled, and its paths not yet followed.
    spelling: String,
    /// The least digests of the names of the source's files, tables or queries.
    parts: Vec<u32>,
}

impl Provenance {
    pub fn new(name: &str, text: &str, spelling: &Value, parts: impl Iterator<Item = String>) -> Self {
        let digests = BTreeSet::from_iter(parts.map(|part| xxh3_64(part.as_bytes()) as u32));
        let parts = digests.into_iter().take(SAMPLED_PARTS).collect();
        let [text, spelling] = [text, &fingerprint(spelling.to_string())].map(|digest| digest[..6].to_owned());
        Self { name: name.to_owned(), text, spelling, parts }
    }
}

impl RunHeader {
    pub fn new_id() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    /// As `2024-01-31T02:00:03Z`.
    pub fn started(&self) -> impl Display + use<> {
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(self.clock_and_seed.started_at))
    }

    /// Whether the `other` run may be one of this job before an edit. One file with other variables is taken
    /// for another slice of the rows, such as another day.
    pub fn may_follow_an_edit_of(&self, other: &Self) -> bool {
        let is_related = |(own, other): (&Provenance, &Provenance)| {
            (own.text != other.text || own.spelling == other.spelling)
                && (own.name == other.name || own.parts.iter().any(|part| other.parts.contains(part)))
        };
        self.job != other.job && self.provenance.as_ref().zip(other.provenance.as_ref()).is_none_or(is_related)
    }
}

/// What plugins get in place of a clock and randomness.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClockAndSeed {
    /// Seconds since 1970.
    pub started_at: u64,
    pub seed: u64,
}

impl ClockAndSeed {
    pub fn fresh() -> Self {
        let started_at = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        Self { started_at, seed: fastrand::u64(..) }
    }
}

/// What one transaction did. A long account takes several records, and the first has the counts.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitRecord {
    pub transactions: u64,
    pub written: u64,
    pub ignored: u64,
    pub unchanged: u64,
    pub deleted: u64,
    pub repeated: u64,
    /// Whether some of its rows have no key, or a NULL in it.
    pub would_double: bool,
    pub spans: Vec<Span>,
    /// Only the target's own: reading again finds the others.
    pub rejects: Vec<RejectedRow>,
    /// Records in earlier spans that the target refused then, and has taken now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retried: Vec<Rank>,
    /// Whether its ranks lack their keys, which reading the source puts back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_keys: bool,
    /// In a divided run, in place of all that: how many shares it has, or that one is complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shares: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<Completion>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rank(#[serde(with = "hex")] pub Vec<u8>);

impl CommitRecord {
    pub fn ranks_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let bounds = self.spans.iter_mut().flat_map(|span| [&mut span.first, &mut span.last]);
        let refused = self.rejects.iter_mut().map(|rejection| &mut rejection.rank);
        bounds.chain(refused).chain(self.retried.iter_mut().map(|rank| &mut rank.0))
    }
}

/// What a complete worker leaves with its run, in each shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Completion {
    pub share: usize,
    /// Of all shards together.
    #[serde(rename = "books")]
    pub totals: Value,
    /// To this shard.
    pub written: u64,
    /// The sink knows a few of those rows again by these.
    pub samples: Vec<String>,
}

/// One worker's part of a divided run.
#[derive(Debug, Clone)]
pub struct WorkerSlice {
    pub run: String,
    pub index: usize,
    pub count: usize,
}

impl WorkerSlice {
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
        self.merge(Self { rows: 1, sum: xxh3_64(record.bytes()) });
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.sum = self.sum.wrapping_add(other.sum);
    }
}

/// By which a retry knows the rows of a finished run, wherever in the source they are by then.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct RunDigest {
    pub payloads: Digest,
    /// The digests of a few payloads that the target took.
    pub samples: Vec<u64>,
}

/// A record that the target would not take.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RejectedRow {
    /// It ends with the row's origin.
    #[serde(with = "hex")]
    pub rank: Vec<u8>,
    pub column: Option<String>,
    pub reason: String,
}

/// The job's latest run, as it was found.
pub struct PreviousRun {
    pub header: RunHeader,
    /// Its report's counts, if it has finished.
    pub totals: Option<Value>,
    /// If it has finished, but its process ended before it could say so.
    pub unreported: Option<RunDigest>,
    pub commits: Vec<CommitRecord>,
    /// Whether the target can only refuse again the rows that it has refused.
    pub rejections_are_final: bool,
    /// Since it last wrote anything down, by the target's clock.
    pub idle: Duration,
    /// Just before that was asked.
    pub seen_at: Instant,
    /// Why its commits do not tell what is in the target.
    pub obstacle: Option<String>,
}

/// What one of a sink's tables shows of a job, to somebody who does not lease it.
pub struct RunStatus {
    pub previous: Option<PreviousRun>,
    pub has_owner: bool,
}

impl PreviousRun {
    /// Whether the same command goes on with it.
    pub fn is_open(&self) -> bool {
        self.totals.is_none() || self.unreported.is_some()
    }

    /// True only if that is certain.
    pub fn was_active_after(&self, time: Instant) -> bool {
        self.idle < self.seen_at.duration_since(time)
    }
}

/// 32 hex digits that stand for a text.
pub fn fingerprint(text: impl AsRef<[u8]>) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_ref()))
}

/// Records that a finished run has reported its success, in about one system call. It is the last thing that the
/// process does: to a scheduler, a run that is killed after its last commit has failed, and the retry must not add
/// the rows again. None where a retry would do no harm.
pub type Acknowledgement = Option<Box<dyn FnOnce() + Send>>;
