//! What earlier processes of a run have committed, and the account of what this one commits.
//!
//! A transaction is recorded as spans of ranks. Reading again gives the same records, so those in a
//! span are left out, once their digest shows that they are the ones that were written. Those that the
//! target refused are offered to it again, since the cause may be gone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rowferry_core::checkpoint::{CommitRecord, Digest, PreviousRun, Rank, RejectedRow, Span};
use rowferry_core::connector::{OnRepeat, SinkInfo};
use rowferry_core::error::Recovery;
use rowferry_core::rows::{Record, Records, SHARD_PREFIX_BYTES, is_unique, key_of, origin_of, without_key};
use rowferry_core::{Error, Metrics, Result, error, lock};

/// The target is checked by their first and last rows. Few, since each row costs a query.
const SAMPLED_SPANS: usize = 32;
/// Keeps an entry far below any server's limit for a statement.
const ITEMS_PER_ENTRY: usize = 200;

#[derive(Default)]
pub struct Committed {
    /// In order.
    spans: Vec<Span>,
    /// For each span, of the records that this reading has found in it.
    found: Vec<Mutex<Digest>>,
    rejections: HashMap<Vec<u8>, RejectedRow>,
    rejections_are_final: bool,
    /// Where the last row with a key wins: for each key of a refused record, the first such rank.
    contested: HashMap<Vec<u8>, Vec<u8>>,
    /// Whether a later record with such a key is committed, which a retry would overwrite.
    is_outrun: AtomicBool,
    samples: Mutex<Records>,
}

fn changed() -> Error {
    let cause =
        error!("the source has changed, or how it is read and fitted: its rows are not those that were written");
    cause.with_recovery(Recovery::StartOver)
}

pub fn hide_keys(commit: &mut CommitRecord) {
    let mut has_hidden = false;
    for rank in commit.ranks_mut().filter(|rank| !key_of(rank).is_empty()) {
        (*rank, has_hidden) = (without_key(rank).to_vec(), true);
    }
    commit.hides_keys = has_hidden;
}

/// Undoes [`hide_keys`]. `read` hands it all records of the splits that it asks for.
pub fn restore_keys(
    commits: &mut [CommitRecord],
    read: impl FnOnce(&[u32], &(dyn Fn(Records) + Sync)) -> Result<()>,
) -> Result<()> {
    let hidden =
        Vec::from_iter(commits.iter_mut().filter(|commit| commit.hides_keys).flat_map(CommitRecord::ranks_mut));
    if hidden.is_empty() {
        return Ok(());
    }
    let wanted = HashSet::<Vec<u8>>::from_iter(hidden.iter().map(|origin| origin.to_vec()));
    let splits = std::collections::BTreeSet::from_iter(wanted.iter().map(|origin| origin_of(origin).split));
    let found = Mutex::new(HashMap::new());
    read(&Vec::from_iter(splits), &|records| {
        let ranks = records.iter().map(Record::rank).filter(|rank| wanted.contains(without_key(rank)));
        lock(&found).extend(ranks.map(|rank| (without_key(rank).to_vec(), rank.to_vec())));
    })?;
    hidden
        .into_iter()
        .try_for_each(|rank| lock(&found).get(rank).map(|whole| rank.clone_from(whole)).ok_or_else(changed))
}

impl Committed {
    /// Enters the counts of the `previous` run in the `metrics`.
    pub fn of(previous: PreviousRun, sink: &SinkInfo, metrics: &Metrics) -> Self {
        // In source order the records have no keys, so any later one may be a repeat.
        let may_lack_keys = previous.header.is_sorted && !sink.key_columns.is_empty();
        let may_repeat = |key: &[u8]| is_unique(key) || may_lack_keys && key.len() <= SHARD_PREFIX_BYTES;
        let mut committed =
            Self { rejections_are_final: previous.rejections_are_final, ..Self::new(previous.commits, metrics) };
        if sink.mode.on_repeat() == OnRepeat::LastWins && !committed.rejections_are_final {
            for rank in committed.rejections.keys().filter(|rank| may_repeat(key_of(rank))) {
                let first = committed.contested.entry(key_of(rank).to_vec()).or_insert_with(|| rank.clone());
                *first = rank.min(first).clone();
            }
        }
        committed
    }

    fn new(commits: Vec<CommitRecord>, metrics: &Metrics) -> Self {
        let (mut committed, mut retried) = (Self::default(), Vec::new());
        for commit in commits {
            metrics.enter(&commit);
            metrics.rows_resumed.add(commit.written);
            committed.spans.extend(commit.spans);
            committed
                .rejections
                .extend(commit.rejects.into_iter().map(|rejection| (rejection.rank.clone(), rejection)));
            retried.extend(commit.retried);
        }
        retried.iter().for_each(|Rank(rank)| drop(committed.rejections.remove(rank)));
        committed.spans.sort_unstable_by(|a, b| a.first.cmp(&b.first));
        committed.found.resize_with(committed.spans.len(), Mutex::default);
        committed
    }

    /// Those that it has rows of, if the run is not sorted.
    pub fn splits(&self) -> Vec<u32> {
        let mut splits = Vec::from_iter(self.spans.iter().map(|span| origin_of(&span.first).split));
        splits.dedup();
        splits
    }

    /// The length of the longest key that begins a span, if there is any span.
    pub fn longest_key(&self) -> Option<usize> {
        self.spans.iter().map(|span| key_of(&span.first).len()).max()
    }

    /// How many spans end before a rank.
    fn spans_before(&self, rank: &[u8]) -> usize {
        self.spans.partition_point(|span| *span.last < *rank)
    }

    /// Gives the records that are yet to be written, and hands on those whose rejection is final.
    pub fn uncommitted(&self, records: Records, mut refused: impl FnMut(Record<'_>, &RejectedRow)) -> Records {
        if self.spans.is_empty() {
            return records;
        }
        let mut left = Records::default();
        for record in records.iter() {
            let (rank, index) = (record.rank(), self.spans_before(record.rank()));
            let Some(span) = self.spans.get(index).filter(|span| *span.first <= *rank) else {
                left.push_record(record);
                continue;
            };
            lock(&self.found[index]).add(record);
            match self.rejections.get(rank) {
                Some(rejection) if self.rejections_are_final => refused(record, rejection),
                Some(_) => left.push_record(record),
                None => {
                    if self.contested.get(record.key()).is_some_and(|refused| **refused < *rank) {
                        self.is_outrun.store(true, Relaxed);
                    }
                    if (span.first == rank || span.last == rank)
                        && index.is_multiple_of(self.spans.len().div_ceil(SAMPLED_SPANS))
                    {
                        lock(&self.samples).push_record(record);
                    }
                }
            }
        }
        left
    }

    /// Ends a reading, which must have found just what was committed. Gives some of those records.
    pub fn check(&self) -> Result<Records> {
        let is_same = |(span, found): (&Span, &Mutex<Digest>)| std::mem::take(&mut *lock(found)) == span.digest;
        if !self.spans.iter().zip(&self.found).all(is_same) {
            return Err(changed());
        }
        if self.is_outrun.load(Relaxed) {
            let cause = error!("a row that the table refused cannot be tried again after a later one with its key");
            return Err(cause.with_recovery(Recovery::StartOver));
        }
        Ok(std::mem::take(&mut lock(&self.samples)))
    }

    /// How many of the records have the unique key of the one before them in the whole sorted run.
    /// `last_key` is that of the channel's last record.
    pub fn repeats(&self, records: &Records, last_key: &mut Vec<u8>, is_unique: impl Fn(&[u8]) -> bool) -> u64 {
        let (mut previous, mut repeats) = (&last_key[..], 0);
        for record in records.iter() {
            let committed =
                self.spans_before(record.rank()).checked_sub(1).map(|index| key_of(&self.spans[index].last));
            let is_repeat = record.key() == previous || committed == Some(record.key());
            repeats += u64::from(is_repeat && is_unique(record.key()) && !self.rejections.contains_key(record.rank()));
            previous = record.key();
        }
        *last_key = previous.to_vec();
        repeats
    }

    /// Each record comes with a number. Those with the same follow each other in the sorted run, or else within
    /// their split, but for the committed ones between them.
    pub fn account<'r>(
        &self,
        records: impl Iterator<Item = (u32, Record<'r>)>,
        counts: CommitRecord,
        rejections: &[RejectedRow],
    ) -> Vec<CommitRecord> {
        let (mut stretches, mut retried) = (BTreeMap::new(), Vec::new());
        let refused = HashSet::<&[u8]>::from_iter(rejections.iter().map(|rejection| &rejection.rank[..]));
        for (stretch, record) in records {
            if self.rejections.contains_key(record.rank()) {
                retried.extend((!refused.contains(record.rank())).then(|| Rank(record.rank().to_vec())));
                continue;
            }
            let place = (self.spans_before(record.rank()), stretch);
            let (_, last, digest) = stretches.entry(place).or_insert((record, record, Digest::default()));
            *last = record;
            digest.add(record);
        }
        let mut spans = stretches.into_values().map(|(first, last, digest)| Span {
            first: first.rank().to_vec(),
            last: last.rank().to_vec(),
            digest,
        });
        let (mut rejects, mut retried) = (rejections.iter().cloned(), retried.into_iter());
        let mut fill = |commit| CommitRecord {
            spans: spans.by_ref().take(ITEMS_PER_ENTRY).collect(),
            rejects: rejects.by_ref().take(ITEMS_PER_ENTRY).collect(),
            retried: retried.by_ref().take(ITEMS_PER_ENTRY).collect(),
            ..commit
        };
        let first = fill(counts);
        let is_filled = |commit: &CommitRecord| commit.spans.len() + commit.rejects.len() + commit.retried.len() > 0;
        std::iter::once(first)
            .chain(std::iter::repeat_with(|| fill(CommitRecord::default())).take_while(is_filled))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rowferry_core::connector::CommitResult;
    use rowferry_core::rows::Origin;

    fn source(rng: &mut fastrand::Rng, is_sorted: bool) -> Records {
        let mut records = Records::default();
        for (split, row) in
            (0..rng.u32(1..400)).flat_map(|split| (0..u64::from(split % 7)).map(move |row| (split, row)))
        {
            let key = if is_sorted { vec![rng.u8(..60)] } else { Vec::new() };
            records.push(&key, Origin { split, ordinal: row / 2 }, &[rng.u8(..)]);
        }
        records
    }

    /// Each process commits some of its transactions, in any order, and dies. The target refuses some records for a while.
    #[test]
    fn any_series_of_processes_commits_each_record_once() {
        for seed in 0..100 {
            let (rng, is_sorted) = (&mut fastrand::Rng::with_seed(seed), seed % 2 == 0);
            let read = || source(&mut fastrand::Rng::with_seed(seed), is_sorted);
            let (mut stored, mut table) = (Vec::<String>::new(), Vec::new());
            loop {
                let mut commits = Vec::from_iter(stored.iter().map(|json| serde_json::from_str(json).unwrap()));
                let read_all = |_: &[u32], deliver: &(dyn Fn(Records) + Sync)| {
                    deliver(read());
                    Ok(())
                };
                restore_keys(&mut commits, read_all).unwrap();
                let (metrics, mut last_key) = (Metrics::default(), Vec::new());
                let committed = Committed::new(commits, &metrics);
                let left = committed.uncommitted(read(), |_, _| unreachable!());
                committed.check().unwrap();
                assert_eq!(metrics.rows_written.get() as usize + left.count(), read().count(), "seed {seed}");
                let mut left = Vec::from_iter(left.iter());
                if left.is_empty() {
                    break;
                }
                left.sort_by_key(|record| record.rank());
                let mut whim = rng.fork();
                for rows in left.chunks(rng.usize(1..900)).filter(|_| rng.bool()) {
                    let mut records = Records::default();
                    rows.iter().for_each(|record| records.push_record(*record));
                    let repeated = committed.repeats(&records, &mut last_key, |_| true);
                    let (refused, taken): (Vec<Record<'_>>, Vec<_>) = rows.iter().partition(|_| whim.u8(..20) == 0);
                    let rejection = |row: &Record<'_>| RejectedRow {
                        rank: row.rank().to_vec(),
                        column: None,
                        reason: String::new(),
                    };
                    let result =
                        CommitResult { rejections: refused.iter().map(rejection).collect(), ..CommitResult::default() };
                    let counts = result.counts(records.count(), repeated);
                    let stretches = records.iter().map(|row| (if is_sorted { 0 } else { row.origin().split }, row));
                    let mut commits = committed.account(stretches, counts, &result.rejections);
                    commits.iter_mut().filter(|_| seed % 3 == 0).for_each(hide_keys);
                    stored.extend(commits.iter().map(|commit| serde_json::to_string(commit).unwrap()));
                    table.extend(taken.iter().map(|record| record.bytes().to_vec()));
                }
            }
            let mut expected = Vec::from_iter(read().iter().map(|record| record.bytes().to_vec()));
            expected.sort();
            table.sort();
            assert!(table == expected, "seed {seed}");
        }
    }
}
