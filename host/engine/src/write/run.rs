//! One process's part of a run.
//!
//! With a key, all records are sorted before the first is written, and channels take key
//! ranges. Without one, the channels draw on a queue while the readers fill it. A resumed run writes
//! nothing until it has found the rows that were committed unchanged, in the source and in the target.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use rowferry_core::checkpoint::{Acknowledgement, CommitRecord, RejectedRow, RunHeader};
use rowferry_core::connector::{Action, Channel, CommitResult, IfBlocked, Lease, Start, Tolerance};
use rowferry_core::json::json_or_null;
use rowferry_core::logging::in_current_span;
use rowferry_core::metrics::check_row_counts;
use rowferry_core::rows::{BadRow, Record, Records, is_unique};
use rowferry_core::sort::Sorter;
use rowferry_core::{Metrics, Result};

use super::channels::ChannelPool;
use super::collector::Deferred;
use super::queue::Queue;
use crate::input::memory::{MemoryBudget, MemoryPool};
use crate::input::rejects::Rejects;
use crate::input::throttle::Throttle;
use crate::plan::table::TablePlan;
use crate::resume::committed::{Committed, hide_keys};
use crate::resume::run_digest::Digester;

pub struct Run<'a> {
    pub plan: &'a TablePlan,
    pub lease: &'a dyn Lease,
    pub header: RunHeader,
    pub is_new: bool,
    /// See [`Start::is_forced`].
    pub is_forced: bool,
    pub committed: Committed,
    pub rejects: Rejects<'a>,
    pub metrics: &'a Metrics,
    pub digester: Digester,
    /// Among the records so far.
    pub has_keyless_rows: AtomicBool,
}

impl Run<'_> {
    pub fn run(&self) -> Result<Acknowledgement> {
        self.plan.input.start_reading(self.metrics);
        let budget = self.plan.input.budget(&self.plan.settings);
        match self.plan.sink.info().max_deletes {
            Some(max_deletes) => self.mirror(max_deletes, &budget),
            None if self.header.is_sorted => self.run_sorted(&budget),
            None => self.run_streamed(&MemoryBudget::of(self.plan.settings.memory)),
        }?;
        self.metrics.writing_ended.get_or_init(std::time::Instant::now);
        self.rejects.check()?;
        check_row_counts(self.plan.input.rows_expected(), self.metrics)?;
        // Writing the same rows again would do no harm, or a worker's record would stop it.
        let (sink, is_worker) = (self.plan.sink.info(), self.plan.worker.is_some());
        let may_repeat =
            is_worker || sink.mode.owns_table() || sink.replaces_by_key() && !self.has_keyless_rows.load(Relaxed);
        self.lease.finish((!may_repeat).then(|| self.digester.digest()).as_ref())
    }

    /// Whether no unique key would stop some of the records from being added twice.
    fn would_double(&self, records: &Records) -> bool {
        records.count() > 0 && (!self.plan.has_key() || self.plan.sink.shard(0).would_double(records))
    }

    pub(crate) fn writing<'s>(&'s self, budget: &'s MemoryBudget) -> ChannelPool<'s> {
        let (Self { plan, lease, metrics, .. }, settings) = (self, &self.plan.settings);
        let (shards, throttle) = (plan.sink.info().shards, Throttle::new(settings));
        let (has_second_key, cancel) = (plan.sink.info().has_second_key, &plan.input.cancel);
        ChannelPool { lease: *lease, shards, has_second_key, settings, budget, throttle, metrics, cancel }
    }

    pub(crate) fn sorter(&self, memory: usize) -> Sorter<'_> {
        Sorter::new(memory, &self.plan.settings.spill_dir, self.metrics)
    }

    fn run_sorted(&self, budget: &MemoryBudget) -> Result<()> {
        let (sorter, writing) = (self.sorter(budget.sorting), self.writing(budget));
        let addresses = self.address_sorter(budget.sorting / 4);
        self.encode_all(budget, addresses.as_ref(), |records| sorter.add(records))?;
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
        let misplaced = addresses.map(|addresses| self.find_misplaced(&writing, &addresses)).transpose()?;
        self.write_all(&writing, sorted)?;
        misplaced.map_or(Ok(()), |misplaced| self.delete_misplaced(&writing, misplaced))
    }

    /// Records with no key sort by their origins. A resumed run goes on in the order that it began in.
    fn sorts_by_key(&self) -> bool {
        let has_keys = self.committed.longest_key().map(|length| length > self.prefix_bytes());
        self.header.is_sorted && has_keys.unwrap_or(self.plan.sink.info().ordered_because.is_none())
    }

    fn run_streamed(&self, budget: &MemoryBudget) -> Result<()> {
        let (plan, cancel, pool) = (self.plan, &self.plan.input.cancel, &MemoryPool::new(budget.queueing));
        // Writing will begin with the first row that is left, so the committed ones are read ahead of it.
        plan.fit(&self.committed.splits(), budget, &Metrics::default(), None, |placement, rows| {
            self.committed.uncommitted(plan.sink.encode(placement, &rows, false), |_, _| {});
            Ok(())
        })?;
        self.resume()?;

        let (sender, receiver) = mpsc::channel();
        let write_all = || {
            let mut queue = Queue::new(receiver, cancel);
            let Some(width) = queue.peek()?.map(|record| record.bytes().len()) else {
                return self.begin_with_nothing();
            };
            self.begin()?;
            let commit = |channel: &mut dyn Channel, records: &Records, last_key: &mut Vec<u8>| {
                self.commit(channel, records, Some(last_key), None)
            };
            self.writing(budget).write_streamed(queue, plan.input.rows_at_most(), width, &commit)
        };
        std::thread::scope(|scope| {
            scope.spawn(in_current_span(move || {
                cancel.guard(|| {
                    self.encode_all(budget, None, |records| {
                        let reservation = pool.reserve(records.bytes().len(), cancel)?;
                        // The queue goes early only when writing has failed, which cancels the run.
                        drop(sender.send((records, reservation)));
                        Ok(())
                    })
                });
            }));
            cancel.guard(write_all);
        });
        cancel.check()?;
        self.committed.check().map(drop)
    }

    /// Hands on the records that are yet to be written, a batch at a time, and the `addresses` of all.
    fn encode_all(
        &self,
        budget: &MemoryBudget,
        addresses: Option<&Sorter<'_>>,
        deliver: impl Fn(Records) -> Result<()> + Sync,
    ) -> Result<()> {
        let with_keys = self.sorts_by_key();
        self.plan.fit_all(budget, self.metrics, |placement, mut rows| {
            let mut bad = std::mem::take(&mut rows.bad);
            let records = self.metrics.waits.encoding.time(|| self.plan.sink.encode(placement, &rows, with_keys));
            if !self.plan.sink.info().mode.owns_table() {
                self.digester.add(&records);
                self.has_keyless_rows.fetch_or(self.would_double(&records), Relaxed);
            }
            addresses.iter().try_for_each(|addresses| addresses.add(self.plan.sink.shard(0).addresses(&records)))?;
            let left =
                self.committed.uncommitted(records, |record, rejection| bad.push(self.refused(record, rejection)));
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
        self.lease.resume(self.metrics.rows_resumed.get(), &samples).map(|()| self.note_open())
    }

    pub(crate) fn begin(&self) -> Result<()> {
        self.plan.input.cancel.check()?;
        let start = Start { is_forced: self.is_forced, has_keyless_rows: self.has_keyless_rows.load(Relaxed) };
        if self.is_new { self.lease.begin(&self.header, start).map(|()| self.note_open()) } else { Ok(()) }
    }

    fn note_open(&self) {
        if self.lease.is_resumable() {
            self.metrics.can_resume.get_or_init(|| ());
        }
    }

    fn begin_with_nothing(&self) -> Result<()> {
        // Other workers may have rows.
        if self.is_new && self.plan.worker.is_none() {
            self.plan.sink.info().allow_empty.clone()?;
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
        let repeated = last_key.map_or(0, |key| self.committed.repeats(records, key, is_unique));
        let account = |result: &CommitResult| {
            let would_double = self.would_double(records);
            let counts = CommitRecord { would_double, ..result.counts(records.count(), repeated) };
            let mut gaps = 0;
            let settled = records.iter().filter_map(|record| {
                let is_deferred = result.deferred.contains(record.rank());
                gaps += u32::from(is_deferred || are_apart);
                (!is_deferred).then_some((if self.header.is_sorted { gaps } else { record.origin().split }, record))
            });
            let mut commits = self.committed.account(settled, counts, &result.rejections);
            // A run in source order has no keys to hide, but for those of its shards.
            let has_keys = records.iter().next().is_some_and(|record| record.key().len() > self.prefix_bytes());
            commits.iter_mut().filter(|_| has_keys && self.plan.hides_keys()).for_each(hide_keys);
            commits
        };
        let tolerated = self.rejects.left();
        let tolerance =
            deferring.map_or(Tolerance::of(tolerated), |(_, blocked)| Tolerance { bad_rows: tolerated, blocked });
        let result = channel.commit(records, tolerance, &account)?;
        if let Some((deferred, _)) = deferring.filter(|_| !result.deferred.is_empty()) {
            records.iter().filter(|record| result.deferred.contains(record.rank())).for_each(|row| deferred.push(row));
        }
        if result.rejections.len() as u64 <= tolerated {
            self.metrics.enter(&result.counts(records.count(), repeated));
            let is_taken = |record: &Record<'_>| {
                !result.deferred.contains(record.rank())
                    && result.rejections.iter().all(|rejection| rejection.rank != record.rank())
            };
            self.digester.sample(records.iter().take(1).filter(is_taken));
        }
        self.rejects.add(result.refused(records).map(|(record, rejection)| self.refused(record, rejection)).collect())
    }

    pub(crate) fn refused(&self, record: Record<'_>, RejectedRow { column, reason, .. }: &RejectedRow) -> BadRow {
        let position = self.plan.sink.info().table.columns.iter().position(|own| Some(&own.name) == column.as_ref());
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
        let names = self.plan.sink.info().table.columns.iter().map(|column| column.name.clone());
        names.zip(self.plan.sink.values_of(payload).iter().map(json_or_null)).collect()
    }
}
