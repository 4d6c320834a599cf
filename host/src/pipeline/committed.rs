//! What earlier processes of a run have committed, and the account of what this one commits.
//!
//! A transaction is recorded as spans of ranks. Reading again gives the same records, so those in a
//! span are left out, once their digest shows that they are the ones that were written.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use crate::crew::lock;
use crate::error::{Remedy, Result, error};
use crate::ledger::{Digest, Entry, Refusal, Span};
use crate::records::{Record, Records, key_of, origin_of};
use crate::tally::Tally;

/// By which the target is checked. Few, since each costs a query.
const SAMPLES: usize = 64;
/// Keeps an entry far below any server's limit for a statement.
const ITEMS_PER_ENTRY: usize = 200;

#[derive(Default)]
pub struct Committed {
    /// In order.
    spans: Vec<Span>,
    /// For each span, of the records that this reading has found in it.
    found: Vec<Mutex<Digest>>,
    refusals: HashMap<Vec<u8>, Refusal>,
    samples: Mutex<Records>,
}

impl Committed {
    /// Enters their counts in the `tally`.
    pub fn new(entries: Vec<Entry>, tally: &Tally) -> Self {
        let mut committed = Self::default();
        for entry in entries {
            tally.enter(&entry);
            tally.rows_resumed.add(entry.written);
            committed.spans.extend(entry.spans);
            committed.refusals.extend(entry.rejects.into_iter().map(|refusal| (refusal.rank.clone(), refusal)));
        }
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

    /// How many spans end before a rank.
    fn spans_before(&self, rank: &[u8]) -> usize {
        self.spans.partition_point(|span| *span.last < *rank)
    }

    /// Gives the records that are yet to be written, and hands on those that the target refused.
    pub fn sift(&self, records: Records, mut refused: impl FnMut(Record<'_>, &Refusal)) -> Records {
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
            if let Some(refusal) = self.refusals.get(rank) {
                refused(record, refusal);
            } else if span.first == rank && index.is_multiple_of(self.spans.len().div_ceil(SAMPLES)) {
                lock(&self.samples).push_record(record);
            }
        }
        left
    }

    /// Ends a reading, which must have found just what was committed. Gives some of those records.
    pub fn check(&self) -> Result<Records> {
        let is_same = |(span, found): (&Span, &Mutex<Digest>)| std::mem::take(&mut *lock(found)) == span.digest;
        if self.spans.iter().zip(&self.found).all(is_same) {
            return Ok(std::mem::take(&mut lock(&self.samples)));
        }
        let cause =
            error!("the source has changed, or how it is read and fitted: its rows are not those that were written");
        Err(cause.with_remedy(Remedy::StartOver))
    }

    /// How many of the records have the unique key of the one before them in the whole sorted run.
    /// `last_key` is that of the channel's last record.
    pub fn repeats(&self, records: &Records, last_key: &mut Vec<u8>, is_unique: impl Fn(&[u8]) -> bool) -> u64 {
        let (mut previous, mut repeats) = (&last_key[..], 0);
        for record in records.iter() {
            let committed =
                self.spans_before(record.rank()).checked_sub(1).map(|index| key_of(&self.spans[index].last));
            let is_repeat = record.key() == previous || committed == Some(record.key());
            repeats += u64::from(is_repeat && is_unique(record.key()));
            previous = record.key();
        }
        *last_key = previous.to_vec();
        repeats
    }

    /// A transaction's records follow each other in the sorted run, or else within each split, but
    /// for the committed ones between them.
    pub fn account(&self, records: &Records, is_sorted: bool, counts: Entry, refusals: &[Refusal]) -> Vec<Entry> {
        let mut stretches = BTreeMap::new();
        for record in records.iter() {
            let place = (self.spans_before(record.rank()), if is_sorted { 0 } else { record.origin().split });
            let (_, last, digest) = stretches.entry(place).or_insert((record, record, Digest::default()));
            *last = record;
            digest.add(record);
        }
        let mut spans = stretches.into_values().map(|(first, last, digest)| Span {
            first: first.rank().to_vec(),
            last: last.rank().to_vec(),
            digest,
        });
        let mut rejects = refusals.iter().cloned();
        let next = || Entry {
            spans: spans.by_ref().take(ITEMS_PER_ENTRY).collect(),
            rejects: rejects.by_ref().take(ITEMS_PER_ENTRY).collect(),
            ..Entry::default()
        };
        let is_filled = |entry: &Entry| !entry.spans.is_empty() || !entry.rejects.is_empty();
        let lists = std::iter::repeat_with(next).take_while(is_filled);
        let mut counts = Some(counts);
        lists
            .map(|Entry { spans, rejects, .. }| Entry { spans, rejects, ..counts.take().unwrap_or_default() })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::Origin;
    use crate::sink::Verdict;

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

    /// Each process commits some of its transactions, in any order, and dies.
    #[test]
    fn any_series_of_processes_commits_each_record_once() {
        for seed in 0..100 {
            let (rng, is_sorted) = (&mut fastrand::Rng::with_seed(seed), seed % 2 == 0);
            let read = || source(&mut fastrand::Rng::with_seed(seed), is_sorted);
            let (mut stored, mut table) = (Vec::<String>::new(), Vec::new());
            loop {
                let entries = stored.iter().map(|json| serde_json::from_str(json).unwrap()).collect();
                let (tally, mut last_key) = (Tally::default(), Vec::new());
                let committed = Committed::new(entries, &tally);
                let left = committed.sift(read(), |_, _| unreachable!());
                committed.check().unwrap();
                assert_eq!(tally.rows_written.get() as usize + left.count(), read().count(), "seed {seed}");
                let mut left = Vec::from_iter(left.iter());
                if left.is_empty() {
                    break;
                }
                left.sort_by_key(|record| record.rank());
                for rows in left.chunks(rng.usize(1..900)).filter(|_| rng.bool()) {
                    let mut records = Records::default();
                    rows.iter().for_each(|record| records.push_record(*record));
                    let repeated = committed.repeats(&records, &mut last_key, |_| true);
                    let counts = Verdict::default().counts(records.count(), repeated);
                    let entries = committed.account(&records, is_sorted, counts, &[]);
                    stored.extend(entries.iter().map(|entry| serde_json::to_string(entry).unwrap()));
                    table.extend(rows.iter().map(|record| record.bytes().to_vec()));
                }
            }
            let mut expected = Vec::from_iter(read().iter().map(|record| record.bytes().to_vec()));
            expected.sort();
            table.sort();
            assert!(table == expected, "seed {seed}");
        }
    }
}
