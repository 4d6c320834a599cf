//! Keeps the sort from changing what the table ends with.
//!
//! Rows with one key stay in source order, and most others cannot bear on each other. If two do, since they
//! collide on another unique key or by a collation, all rows lose their keys and are written in source order.
//! A row that must only wait for another is [deferred](super::deferring).

use std::cell::LazyCell;
use std::collections::HashSet;

use rowferry_core::Result;
use rowferry_core::connector::{Action, Blocked, Channel, OnRepeat};
use rowferry_core::rows::{Origin, Record, RecordStream, Records, is_unique};
use rowferry_core::sort::Sorted;

use super::channels::ChannelPool;
use super::collector::{Collector, Deferred};
use super::run::Run;

impl Run<'_> {
    /// The same rows, in an order that is safe to write them in.
    pub(crate) fn settle_order<'s>(&'s self, writing: &ChannelPool<'_>, sorted: Sorted<'s>) -> Result<Sorted<'s>> {
        let (sink, allows_bad_rows) = (&self.plan.sink, self.rejects.left() > 0);
        if !(0..sink.shard_count()).any(|shard| sink.shard(shard).may_collide(allows_bad_rows)) {
            return Ok(sorted);
        }
        let Some(rows) = self.find_collision(writing, &sorted)? else { return Ok(sorted) };
        let [one, other] = rows.map(|origin| self.plan.input.source.locate(origin));
        tracing::info!("writing in source order, on one channel, since {one} and {other} may meet on a unique key");
        let (mut keyless, mut rows) = (Collector::new(self.sorter(writing.budget.sorting / 2)), sorted.records());
        while let Some(row) = rows.next()? {
            self.plan.input.cancel.check()?;
            keyless.push_with_key(self.prefix_of(row), row)?;
        }
        keyless.finish(writing, Action::Write)
    }

    pub(crate) fn write_all(&self, writing: &ChannelPool<'_>, sorted: Sorted<'_>) -> Result<()> {
        let (sink, deferred) = (&self.plan.sink, Deferred::new(writing));
        writing.write_sorted(&sorted, Action::Write, &|channel, records, last_key| {
            let repeated = LazyCell::new(|| {
                let pairs = records.iter().zip(records.iter().skip(1)).filter(|(row, next)| row.key() == next.key());
                (HashSet::<&[u8]>::from_iter(pairs.map(|(row, _)| row.rank())), records.iter().last().map(Record::rank))
            });
            // A row that is written late must not overtake another with its key.
            let blocked = |row: Record<'_>| -> Result<Blocked> {
                let (ranks, last) = &*repeated;
                let is_repeated = is_unique(row.key())
                    && (ranks.contains(row.rank()) || *last == Some(row.rank()) && sorted.has_repeat_of(row)?);
                Ok(match is_repeated {
                    // Only if the run would fail should the later row be refused.
                    true if sink.info().mode.on_repeat() == OnRepeat::LastWins && self.rejects.left() == 0 => {
                        Blocked::Superseded
                    }
                    false if row.key() != self.prefix_of(row) && deferred.has_room() => Blocked::Deferred,
                    _ => Blocked::Bad,
                })
            };
            self.commit(channel, records, Some(last_key), Some((&deferred, &blocked)))
        })?;
        drop(sorted);

        let attempt = |channel: &mut dyn Channel, records: &Records, deferred: Option<&Deferred>| match deferred {
            Some(deferred) => self.commit(channel, records, None, Some((deferred, &|_| Ok(Blocked::Deferred)))),
            None => self.commit(channel, records, None, None),
        };
        let refused = self.retry(writing, deferred.into_rows(), Action::Write, &attempt)?;
        self.settle(writing, &refused, Action::Write, &attempt)
    }

    fn find_collision(&self, writing: &ChannelPool<'_>, sorted: &Sorted<'_>) -> Result<Option<[Origin; 2]>> {
        let sorter = self.sorter(writing.budget.sorting / 2);
        for shard in 0..writing.shards.unwrap_or(1) {
            for mut rows in writing.ranges(sorted, shard, 1) {
                let sink = &self.plan.sink;
                sink.shard(shard).unique_values(&mut rows, &|values| sorter.add(sink.with_prefix(shard, values)))?;
            }
        }
        let mut values = sorter.finish();
        values.fit_ranges_into(writing.budget.merging, 1, writing.cancel)?;
        let (mut values, mut last) = (values.records(), Vec::new());
        while let Some(value) = values.next()? {
            if let Some(last) = Record::first(&last)
                && last.key() == value.key()
                && last.payload() != value.payload()
            {
                return Ok(Some([last.origin(), value.origin()]));
            }
            value.bytes().clone_into(&mut last);
        }
        Ok(None)
    }
}
