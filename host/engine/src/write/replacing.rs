//! A mirror's deletes that must wait, since the row may be the earlier version of one that is to be inserted.
//!
//! The comparison does not pair a row with its earlier version if it moves to another shard, if only the
//! collation holds their keys equal, or if the key has a NULL. The server may still refuse the new row,
//! so the old one goes after it, or where the two collide, in the same transaction.

use std::collections::HashSet;

use rowferry_core::checkpoint::CommitRecord;
use rowferry_core::connector::{Action, Ambiguity, CommitResult, KeyLookup};
use rowferry_core::rows::{Record, RecordStream, Records, is_unique, shard_at};
use rowferry_core::sort::Sorted;
use rowferry_core::units::Size;
use rowferry_core::{Result, ensure, error};

use super::channels::ChannelPool;
use super::collector::{Collector, Deferred};
use super::run::Run;

const LOOKUP_BYTES: usize = 4 << 20;
/// Of the old rows that go in one transaction with the new.
const EXCHANGE_BYTES: usize = 16 << 20;

/// The earlier versions of some new rows, in the order of their keys.
struct Needed<'a> {
    rows: Sorted<'a>,
    ambiguity: Ambiguity,
}

impl Run<'_> {
    /// The deletes that may come first, and those that must wait for the `inserts`.
    pub(crate) fn hold_back<'s>(
        &'s self,
        writing: &ChannelPool<'_>,
        deletes: Sorted<'s>,
        inserts: &Sorted<'_>,
    ) -> Result<[Sorted<'s>; 2]> {
        let mut rows = inserts.records();
        let batches = std::iter::from_fn(|| rows.take(usize::MAX, LOOKUP_BYTES).transpose());
        let needed = self.needed_by(writing, batches.take_while(|_| deletes.count() > 0))?;
        if needed.rows.count() == 0 && needed.ambiguity == Ambiguity::None {
            return Ok([deletes, needed.rows]);
        }
        self.release(writing, &deletes, &needed)
    }

    /// Writes the `inserts`, and deletes those of the `held` rows that no bad one needs. The `updates`
    /// have been refused so far.
    pub(crate) fn replace<'s>(
        &'s self,
        writing: &ChannelPool<'_>,
        held: Sorted<'s>,
        inserts: Sorted<'_>,
        updates: Records,
    ) -> Result<()> {
        let deferred = Deferred::new(writing);
        self.put_all(writing, inserts, Action::Write, Some(&deferred))?;
        ensure!(
            deferred.has_room(),
            "the table refuses over {} of new rows while it has the rows that they may replace, and those were \
                 kept; raise memory, or use mode overwrite",
            Size(deferred.room)
        );
        let mut deferred = deferred.into_rows();
        if self.plan.sink.info().has_parents {
            deferred = self.put_again(writing, deferred, Action::Write)?;
        }
        let mut waiting = Vec::from_iter(deferred.iter());
        waiting.sort_unstable_by_key(|row| row.rank());
        let (mut held, _) = self.delete_unneeded(writing, held, &waiting)?;
        let updates = self.put_again(writing, updates, Action::Update)?;

        let (mut bad, mut later) = (Vec::new(), &waiting[..]);
        for rows in waiting.chunk_by(|one, other| self.prefix_of(*one) == self.prefix_of(*other)) {
            later = &later[rows.len()..];
            held = self.exchange(writing, held, rows, later, &mut bad)?;
        }
        let (kept, ambiguity) = self.delete_unneeded(writing, held, &bad)?;
        self.withhold(kept.count(), ambiguity);
        self.put_or_reject(writing, &self.put_again(writing, updates, Action::Update)?, Action::Update)
    }

    /// Writes the `rows` of one shard in place of those `held` there, but for the earlier versions of the
    /// `later` rows and of the `bad`, to which it adds. Gives the rows that are still held.
    fn exchange<'s, 'r>(
        &'s self,
        writing: &ChannelPool<'_>,
        held: Sorted<'s>,
        rows: &[Record<'r>],
        later: &[Record<'r>],
        bad: &mut Vec<Record<'r>>,
    ) -> Result<Sorted<'s>> {
        let (prefix, mut rows) = (self.prefix_of(rows[0]), rows.to_vec());
        let channel = self.lease.open_channel(shard_at(prefix), 0, Action::Write)?;
        let mut channel = channel.ok_or_else(|| error!("the target gave no channel; please report this"))?;
        while !rows.is_empty() {
            let needed = self.needed_by(writing, [Ok(Records::from_iter(bad.iter().chain(later).copied()))])?;
            let [free, _] = self.release(writing, &held, &needed)?;
            let (mut free, mut old, new) =
                (free.records(), Records::default(), Records::from_iter(rows.iter().copied()));
            while let Some(row) = free.next()?.filter(|_| old.bytes().len() < EXCHANGE_BYTES) {
                if row.key().starts_with(prefix) {
                    old.push_record(row);
                }
            }
            let commit =
                |result: &CommitResult| CommitRecord { deleted: old.count() as u64, ..result.counts(new.count(), 0) };
            channel.wait_for_room()?;
            let result = self.metrics.waits.target.time(|| channel.exchange(&old, &new, &|done| vec![commit(done)]))?;
            if result.rejections.is_empty() {
                self.metrics.enter(&commit(&result));
                // Their keys now find the new rows.
                let gone = HashSet::<&[u8]>::from_iter(old.iter().map(Record::rank));
                return self.part(writing, &held, |row| Ok(!gone.contains(row.rank()))).map(|[_, held]| held);
            }
            self.reject(&new, &result)?;
            let refused = HashSet::<&[u8]>::from_iter(result.rejections.iter().map(|rejection| &rejection.rank[..]));
            bad.extend(rows.extract_if(.., |row| refused.contains(row.rank())));
        }
        Ok(held)
    }

    /// Gives the rows that stay for the sake of the `unwritten`.
    fn delete_unneeded<'s>(
        &'s self,
        writing: &ChannelPool<'_>,
        held: Sorted<'s>,
        unwritten: &[Record<'_>],
    ) -> Result<(Sorted<'s>, Ambiguity)> {
        let needed = self.needed_by(writing, [Ok(Records::from_iter(unwritten.iter().copied()))])?;
        let [free, held] = self.release(writing, &held, &needed)?;
        self.delete(writing, free).map(|()| (held, needed.ambiguity))
    }

    fn needed_by(
        &self,
        writing: &ChannelPool<'_>,
        rows: impl IntoIterator<Item = Result<Records>>,
    ) -> Result<Needed<'_>> {
        let (sorter, mut ambiguity) = (self.sorter(writing.budget.sorting / 6), Ambiguity::None);
        for rows in rows {
            let found = self.plan.sink.find(KeyLookup::Missing(&rows?))?;
            ambiguity = ambiguity.max(found.ambiguity);
            sorter.add(found.rows)?;
        }
        let mut rows = sorter.finish();
        writing.prepare(&mut rows, Action::Delete).map(|()| Needed { rows, ambiguity })
    }

    /// The `deletes` that are not `needed`, and those that are.
    fn release(&self, writing: &ChannelPool<'_>, deletes: &Sorted<'_>, needed: &Needed<'_>) -> Result<[Sorted<'_>; 2]> {
        let mut rows = needed.rows.records();
        let mut next = || rows.next().map(|row| row.map(|row| row.key().to_vec()));
        let mut key = next()?;
        self.part(writing, deletes, |row| {
            while key.as_deref().is_some_and(|key| key < row.key()) {
                key = next()?;
            }
            Ok(key.as_deref() == Some(row.key()) || needed.ambiguity.covers(is_unique(row.key())))
        })
    }

    /// The `rows` that fail the `test`, and those that pass it.
    fn part(
        &self,
        writing: &ChannelPool<'_>,
        rows: &Sorted<'_>,
        mut test: impl FnMut(Record<'_>) -> Result<bool>,
    ) -> Result<[Sorted<'_>; 2]> {
        let mut collectors = [(); 2].map(|()| Collector::new(self.sorter(writing.budget.sorting / 6)));
        let mut rows = rows.records();
        while let Some(row) = rows.next()? {
            collectors[usize::from(test(row)?)].push(row)?;
        }
        let [failed, passed] = collectors;
        Ok([failed.finish(writing, Action::Delete)?, passed.finish(writing, Action::Delete)?])
    }
}
