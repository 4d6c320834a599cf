//! Rows that an upsert sends to another shard than the one that has them.
//!
//! Unless the shard follows from the key, each shard is asked for the keys that go to the others. Only the job
//! knows whether a row that has one is the same record. If so, it is deleted there once its own shard has it. That
//! needs no progress: a resumed run asks again.

use std::collections::BTreeSet;

use rowferry_core::connector::{Action, KeyScope, OnRepeat};
use rowferry_core::rows::{Record, RecordStream, Records, SHARD_PREFIX_BYTES, shard_at, shard_prefix};
use rowferry_core::sort::{Merge, Sorted, Sorter};
use rowferry_core::{Result, ensure, error};

use super::channels::ChannelPool;
use super::collector::Collector;
use super::run::Run;

/// The shard that the row with this [address](rowferry_core::connector::Sink::addresses) goes to.
fn home(address: Record<'_>) -> usize {
    shard_at(address.payload())
}

/// Each key once, if its home passes a test.
struct Chosen<'a, F> {
    addresses: Merge<'a>,
    passes: F,
    last: Vec<u8>,
}

impl<F: Fn(usize) -> bool> RecordStream for Chosen<'_, F> {
    fn next(&mut self) -> Result<Option<Record<'_>>> {
        while let Some(address) = self.addresses.next()? {
            if (self.passes)(home(address)) && Record::first(&self.last).is_none_or(|last| last.key() != address.key())
            {
                address.bytes().clone_into(&mut self.last);
                return Ok(Record::first(&self.last));
            }
        }
        Ok(None)
    }
}

/// For each shard that has any, the addresses of the rows that belong in another.
pub struct MisplacedRows<'a>(Vec<(usize, Sorted<'a>)>);

impl Run<'_> {
    /// For the addresses of all rows, if any may be in another shard.
    pub(crate) fn address_sorter(&self, memory: usize) -> Option<Sorter<'_>> {
        let (sink, key) = (&self.plan.sink, &self.plan.sink.info().key_columns);
        let may_move =
            sink.info().mode.on_repeat() != OnRepeat::BadRow && !key.is_empty() && !self.plan.route.follows(key);
        (may_move && self.plan.route.key_scope() != Some(KeyScope::Shard)).then(|| self.sorter(memory))
    }

    /// A key in two shards may be a row that moves, or two rows whose keys count only within their shards.
    pub(crate) fn refuse_split_keys<'s>(&self, writing: &ChannelPool<'_>, sorter: Sorter<'s>) -> Result<Sorted<'s>> {
        let mut sorted = sorter.finish();
        sorted.fit_ranges_into(writing.budget.merging, self.plan.settings.channels, writing.cancel)?;
        let (mut addresses, mut last) = (sorted.records(), Vec::new());
        while let Some(address) = addresses.next()? {
            if let Some(last) =
                Record::first(&last).filter(|last| last.key() == address.key() && home(*last) != home(address))
            {
                let [one, other] = [last, address].map(|row| self.plan.input.source.locate(row.origin()));
                return Err(error!(
                    "{one} and {other} have one key, and shard_by sends them to different shards; if they are one \
                     record, keep only one, and if a key is unique only within its shard, set key_scope = \"shard\""
                ));
            }
            address.bytes().clone_into(&mut last);
        }
        drop(addresses);
        Ok(sorted)
    }

    /// Fails if one of them cannot be moved.
    pub(crate) fn find_misplaced(
        &self,
        writing: &ChannelPool<'_>,
        addresses: &Sorted<'_>,
    ) -> Result<MisplacedRows<'_>> {
        let (sink, channels) = (&self.plan.sink, self.plan.settings.channels);
        let shards = Vec::from_iter(0..writing.shards.unwrap_or(1));
        let places = writing.cancel.map(channels, &shards, |(): &mut (), &shard| sink.shard(shard).place())?;
        let misplaced = writing.cancel.map(channels, &shards, |(): &mut (), &shard| {
            let mut collector = Collector::new(self.sorter(writing.budget.sorting / 4 / shards.len()));
            let passes = |home: usize| places[home] != places[shard];
            let mut foreign = Chosen { addresses: addresses.records(), passes, last: Vec::new() };
            sink.shard(shard).look_up(&mut foreign, &mut |address| collector.push(address))?;
            let misplaced = collector.finish(writing, Action::Delete)?;
            let first = misplaced.records().next()?.map(Record::origin);
            let Some(row) = first.map(|origin| self.plan.input.source.locate(origin)) else {
                return Ok((shard, misplaced));
            };
            ensure!(
                self.plan.route.key_scope().is_some(),
                "{row}: shard {shard} has this row's key, and shard_by sends the row to another; if they are one \
                     record, set key_scope = \"all_shards\" to move it, and if a key is unique only within its shard, \
                     set key_scope = \"shard\""
            );
            if let Some(why) = sink.shard(shard).obstacle_to_moving()? {
                return Err(error!(
                    "{row}: shard_by sends this row to another shard, but {why}; move it first, or delete it in pre_sql"
                ));
            }
            Ok((shard, misplaced))
        })?;
        Ok(MisplacedRows(misplaced.into_iter().filter(|(_, misplaced)| misplaced.count() > 0).collect()))
    }

    /// But for those that their own shards have refused.
    pub(crate) fn delete_misplaced(
        &self,
        writing: &ChannelPool<'_>,
        MisplacedRows(misplaced): MisplacedRows<'_>,
    ) -> Result<()> {
        let mut deletes = Collector::new(self.sorter(writing.budget.sorting / 4));
        for (shard, misplaced) in &misplaced {
            let (mut addresses, mut homes) = (misplaced.records(), BTreeSet::new());
            while let Some(address) = addresses.next()? {
                homes.insert(home(address));
            }
            for own in homes {
                let mut arrived =
                    Chosen { addresses: misplaced.records(), passes: |home: usize| home == own, last: Vec::new() };
                self.plan.sink.shard(own).look_up(&mut arrived, &mut |address| {
                    let (key, mut delete) = ([&shard_prefix(*shard)[..], address.key()].concat(), Records::default());
                    delete.push(&key, address.origin(), &address.payload()[SHARD_PREFIX_BYTES..]);
                    delete.iter().try_for_each(|delete| deletes.push(delete))
                })?;
            }
        }
        self.delete(writing, deletes.finish(writing, Action::Delete)?)
    }
}
