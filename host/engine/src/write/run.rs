//! One process's part of a run.
//!
//! With a key, all records are sorted before the first is written, and channels take key
//! ranges. Without one, the channels draw on a queue while the readers fill it. A resumed run writes
//! nothing until it has found the rows that were committed unchanged, in the source and in the target.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use rowferry_core::checkpoint::{Entry, Memo, Refusal};
use rowferry_core::connector::sink::{Action, Channel, Claim, IfBlocked, Start, Tolerance, Verdict};
use rowferry_core::error::{Result, error};
use rowferry_core::json::json_or_null;
use rowferry_core::metrics::Tally;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::rows::records::{Record, Records};
use rowferry_core::sort::Sorter;

use super::channels::Writing;
use super::deferring::Deferred;
use super::queue::Queue;
use crate::input::memory::{Budget, Shares};
use crate::input::rejects::Rejects;
use crate::input::throttle::Throttle;
use crate::plan::Plan;
use crate::resume::committed::{Committed, hide_keys};
use crate::resume::run_digest::Digester;

pub struct Run<'a> {
    pub plan: &'a Plan,
    pub claim: &'a dyn Claim,
    pub memo: Memo,
    pub is_new: bool,
    /// See [`Start::is_forced`].
    pub is_forced: bool,
    pub committed: Committed,
    pub rejects: Rejects<'a>,
    pub tally: &'a Tally,
    pub digester: Digester,
    /// Among the records so far.
    pub has_keyless_rows: AtomicBool,
}

impl Run<'_> {
    pub fn run(&self) -> Result<()> {
        self.plan.feed.start_reading(self.tally);
        let shares = self.plan.feed.shares(&self.plan.settings);
        match self.plan.sink.max_deletes() {
            Some(max_deletes) => self.mirror(max_deletes, &shares),
            None if self.memo.is_sorted => self.run_sorted(&shares),
            None => self.run_streamed(&Shares::of(self.plan.settings.memory)),
        }?;
        self.tally.writing_ended.get_or_init(std::time::Instant::now);
        self.rejects.check()?;
        check_books(self.plan.feed.rows_expected(), self.tally)?;
        // Writing the same rows again would do no harm, or a share's record would stop it.
        let (sink, is_share) = (&self.plan.sink, self.plan.share.is_some());
        let may_repeat =
            is_share || sink.deletes_extra_rows() || sink.replaces_by_key() && !self.has_keyless_rows.load(Relaxed);
        self.claim.finish((!may_repeat).then(|| self.digester.digest()).as_ref())
    }

    /// Whether no unique key would stop some of the records from being added twice.
    fn would_double(&self, records: &Records) -> bool {
        records.count() > 0 && (!self.plan.has_key() || self.plan.sink.would_double(records))
    }

    pub(crate) fn writing<'s>(&'s self, shares: &'s Shares) -> Writing<'s> {
        let (Self { plan, claim, tally, .. }, settings) = (self, &self.plan.settings);
        let (shards, throttle) = (plan.sink.shards(), Throttle::new(settings));
        let has_second_key = plan.sink.has_second_key();
        Writing { claim: *claim, shards, has_second_key, settings, shares, throttle, tally, stop: &plan.feed.stop }
    }

    pub(crate) fn sorter(&self, memory: usize) -> Sorter<'_> {
        Sorter::new(memory, &self.plan.settings.spill_dir, self.tally)
    }

    fn run_sorted(&self, shares: &Shares) -> Result<()> {
        let (sorter, writing) = (self.sorter(shares.sorting), self.writing(shares));
        let addresses = self.address_sorter(shares.sorting / 4);
        self.encode_all(shares, addresses.as_ref(), |records| sorter.add(records))?;
        self.resume()?;
        let addresses = addresses.map(|addresses| self.refuse_split_keys(&writing, addresses)).transpose()?;
        let mut sorted = sorter.finish();
        if sorted.count() == 0 {
            self.begin_with_nothing()?;
        } else {
            writing.prepare(&mut sorted, Action::Write)?;
            if self.committed.longest_key().is_none() && self.sorts_by_key() {
                sorted = self.settle_order(&writing, sorted)?;
            }
            self.begin()?;
        }
        let strays = addresses.map(|addresses| self.find_strays(&writing, &addresses)).transpose()?;
        self.write_all(&writing, sorted)?;
        strays.map_or(Ok(()), |strays| self.delete_strays(&writing, strays))
    }

    /// Records with no key sort by their origins. A resumed run goes on in the order that it began in.
    fn sorts_by_key(&self) -> bool {
        let has_keys = self.committed.longest_key().map(|length| length > self.prefix_bytes());
        self.memo.is_sorted && has_keys.unwrap_or(!self.plan.sink.keeps_order())
    }

    fn run_streamed(&self, shares: &Shares) -> Result<()> {
        let (plan, stop, budget) = (self.plan, &self.plan.feed.stop, &Budget::new(shares.queueing));
        // Writing will begin with the first row that is left, so the committed ones are read ahead of it.
        plan.fit(&self.committed.splits(), shares, &Tally::default(), None, |lot, rows| {
            self.committed.sift(plan.sink.encode(lot, &rows, false), |_, _| {});
            Ok(())
        })?;
        self.resume()?;

        let (sender, receiver) = mpsc::channel();
        let write_all = || {
            let mut queue = Queue::new(receiver, stop);
            let Some(width) = queue.peek()?.map(|record| record.bytes().len()) else {
                return self.begin_with_nothing();
            };
            self.begin()?;
            let commit = |channel: &mut dyn Channel, records: &Records, last_key: &mut Vec<u8>| {
                self.commit(channel, records, Some(last_key), None)
            };
            self.writing(shares).write_streamed(queue, plan.feed.rows_at_most(), width, &commit)
        };
        std::thread::scope(|scope| {
            scope.spawn(move || {
                stop.guard(|| {
                    self.encode_all(shares, None, |records| {
                        let reservation = budget.reserve(records.bytes().len(), stop)?;
                        // The queue goes early only when writing has failed, which raises the stop.
                        drop(sender.send((records, reservation)));
                        Ok(())
                    })
                });
            });
            stop.guard(write_all);
        });
        stop.check()?;
        self.committed.check().map(drop)
    }

    /// Hands on the records that are yet to be written, a batch at a time, and the `addresses` of all.
    fn encode_all(
        &self,
        shares: &Shares,
        addresses: Option<&Sorter<'_>>,
        deliver: impl Fn(Records) -> Result<()> + Sync,
    ) -> Result<()> {
        let with_keys = self.sorts_by_key();
        self.plan.fit_all(shares, self.tally, |lot, mut rows| {
            let mut bad = std::mem::take(&mut rows.bad);
            let records = self.tally.waits.encoding.time(|| self.plan.sink.encode(lot, &rows, with_keys));
            if !self.plan.sink.deletes_extra_rows() {
                self.digester.add(&records);
                self.has_keyless_rows.fetch_or(self.would_double(&records), Relaxed);
            }
            addresses.iter().try_for_each(|addresses| addresses.add(self.plan.sink.addresses(&records)))?;
            let left = self.committed.sift(records, |record, refusal| bad.push(self.refused(record, refusal)));
            self.rejects.add(bad).and_then(|()| deliver(left))
        })?;
        self.rejects.check_early()
    }

    pub(crate) fn resume(&self) -> Result<()> {
        if self.is_new {
            return Ok(());
        }
        let samples = self.committed.check()?;
        self.digester.sample(samples.iter());
        self.claim.resume(self.tally.rows_resumed.get(), &samples)
    }

    pub(crate) fn begin(&self) -> Result<()> {
        self.plan.feed.stop.check()?;
        let start = Start { is_forced: self.is_forced, has_keyless_rows: self.has_keyless_rows.load(Relaxed) };
        if self.is_new { self.claim.begin(&self.memo, start) } else { Ok(()) }
    }

    fn begin_with_nothing(&self) -> Result<()> {
        // Other shares may have rows.
        if self.is_new && self.plan.share.is_none() {
            self.plan.sink.allow_empty()?;
        }
        self.begin()
    }

    /// Records come with the `last_key` of their channel, unless they were deferred and so do not follow each other.
    pub(crate) fn commit(
        &self,
        channel: &mut dyn Channel,
        records: &Records,
        last_key: Option<&mut Vec<u8>>,
        deferring: Option<(&Deferred, IfBlocked<'_>)>,
    ) -> Result<()> {
        let are_apart = last_key.is_none();
        let repeated =
            last_key.map_or(0, |key| self.committed.repeats(records, key, |key| self.plan.sink.is_unique(key)));
        let account = |verdict: &Verdict| {
            let would_double = self.would_double(records);
            let counts = Entry { would_double, ..verdict.counts(records.count(), repeated) };
            let mut gaps = 0;
            let settled = records.iter().filter_map(|record| {
                let is_deferred = verdict.deferred.contains(record.rank());
                gaps += u32::from(is_deferred || are_apart);
                (!is_deferred).then_some((if self.memo.is_sorted { gaps } else { record.origin().split }, record))
            });
            let mut entries = self.committed.account(settled, counts, &verdict.refusals);
            // A run in source order has no keys to hide, but for those of its shards.
            let has_keys = records.iter().next().is_some_and(|record| record.key().len() > self.prefix_bytes());
            entries.iter_mut().filter(|_| has_keys && self.plan.hides_keys()).for_each(hide_keys);
            entries
        };
        let tolerated = self.rejects.left();
        let tolerance =
            deferring.map_or(Tolerance::of(tolerated), |(_, blocked)| Tolerance { bad_rows: tolerated, blocked });
        let verdict = channel.commit(records, tolerance, &account)?;
        if let Some((deferred, _)) = deferring.filter(|_| !verdict.deferred.is_empty()) {
            records.iter().filter(|record| verdict.deferred.contains(record.rank())).for_each(|row| deferred.push(row));
        }
        if verdict.refusals.len() as u64 <= tolerated {
            self.tally.enter(&verdict.counts(records.count(), repeated));
            let is_taken = |record: &Record<'_>| {
                !verdict.deferred.contains(record.rank())
                    && verdict.refusals.iter().all(|refusal| refusal.rank != record.rank())
            };
            self.digester.sample(records.iter().take(1).filter(is_taken));
        }
        self.rejects.add(verdict.refused(records).map(|(record, refusal)| self.refused(record, refusal)).collect())
    }

    pub(crate) fn refused(&self, record: Record<'_>, Refusal { column, reason, .. }: &Refusal) -> BadRow {
        let position = self.plan.sink.table().columns.iter().position(|own| Some(&own.name) == column.as_ref());
        BadRow {
            origin: record.origin(),
            value: position.and_then(|position| self.plan.sink.values_of(record.payload()).swap_remove(position)),
            column: column.clone(),
            reason: reason.clone(),
            values: self.named_values(record.payload()),
        }
    }

    /// As a bad row lists them.
    pub(crate) fn named_values(&self, payload: &[u8]) -> Vec<(String, String)> {
        let names = self.plan.sink.table().columns.iter().map(|column| column.name.clone());
        names.zip(self.plan.sink.values_of(payload).iter().map(json_or_null)).collect()
    }
}

/// Each stage has counted for itself, so a row that was lost or doubled between them shows here.
pub fn check_books(expected: Option<u64>, tally: &Tally) -> Result<()> {
    let (read, entered, settled) = (tally.rows_read.get(), tally.rows_in(), tally.rows_settled());
    let expected = expected.unwrap_or(read);
    if read == expected && entered == settled {
        return Ok(());
    }
    Err(error!(
        "the books do not balance: the source holds {expected} rows, {read} were read, {entered} went in \
         and {settled} are accounted for; do not trust the table, and please report this"
    ))
}
