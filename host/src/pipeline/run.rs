//! One process's part of a run.
//!
//! With a key, all records are sorted before the first is written, and each channel takes one key
//! range. Without one, the channels draw on a queue while the readers fill it. A resumed run writes
//! nothing until it has found the rows that were committed unchanged, in the source and in the target.

use std::sync::{Mutex, mpsc};
use std::time::Instant;

use super::Plan;
use super::budget::{Budget, Shares};
use super::committed::Committed;
use super::queue::Queue;
use super::rejects::Rejects;
use crate::bad_row::{BadRow, json_or_null};
use crate::crew::lock;
use crate::error::{Result, error};
use crate::ledger::{Entry, Memo, Refusal};
use crate::records::{Record, RecordStream, Records};
use crate::sink::{Channel, Claim, Verdict};
use crate::sort::Sorter;
use crate::tally::Tally;

pub struct Run<'a> {
    pub plan: &'a Plan,
    pub claim: &'a dyn Claim,
    pub memo: Memo,
    pub is_new: bool,
    pub committed: Committed,
    pub rejects: Rejects<'a>,
    pub tally: &'a Tally,
}

impl Run<'_> {
    pub fn run(&self) -> Result<()> {
        self.plan.feed.start_reading(self.tally);
        let shares = Shares::of(self.plan.settings.memory);
        if self.memo.is_sorted { self.run_sorted(&shares) } else { self.run_streamed(&shares) }?;
        self.rejects.check()?;
        check_books(self.plan.feed.rows_expected(), self.tally)?;
        self.claim.finish()
    }

    fn run_sorted(&self, shares: &Shares) -> Result<()> {
        let stop = &self.plan.feed.stop;
        let sorter = Sorter::new(shares.sorting, &self.plan.settings.spill_dir, self.tally);
        self.encode_all(shares, |records| sorter.add(records))?;
        self.resume()?;
        let mut sorted = sorter.finish();
        if sorted.count() == 0 {
            return self.begin_with_nothing();
        }

        let wanted = self.channels_worth_opening(Some(sorted.count() as u64)).min(shares.channels_for(sorted.widest()));
        sorted.fit_ranges_into(shares.merging, wanted, stop)?;
        let channels = self.start_writing(wanted)?;
        let (ranges, bytes) = (sorted.ranges(channels.len()), shares.transaction_bytes(channels.len()));
        stop.each(channels.into_iter().zip(ranges), |(channel, mut range)| {
            self.write(channel, || self.next_transaction(&mut range, bytes))
        })
    }

    fn run_streamed(&self, shares: &Shares) -> Result<()> {
        let (plan, stop, budget) = (self.plan, &self.plan.feed.stop, &Budget::new(shares.queueing));
        // Writing will begin with the first row that is left, so the committed ones are read ahead of it.
        plan.fit(&self.committed.splits(), shares, &Tally::default(), |split, rows| {
            self.committed.sift(plan.sink.encode(split, &rows, false), |_, _| {});
            Ok(())
        })?;
        self.resume()?;

        let (sender, receiver) = mpsc::channel();
        let write_all = || {
            let mut queue = Queue::new(receiver, stop);
            let Some(width) = queue.peek()?.map(|record| record.bytes().len()) else {
                return self.begin_with_nothing();
            };
            let wanted = self.channels_worth_opening(plan.feed.rows_at_most()).min(shares.channels_for(width));
            let channels = self.start_writing(wanted)?;
            let (queue, bytes) = (Mutex::new(queue), shares.transaction_bytes(channels.len()));
            stop.each(channels, |channel| self.write(channel, || self.next_transaction(&mut *lock(&queue), bytes)))
        };
        std::thread::scope(|scope| {
            scope.spawn(move || {
                stop.guard(|| {
                    self.encode_all(shares, |records| {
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

    /// Hands on the records that are yet to be written, a batch at a time.
    fn encode_all(&self, shares: &Shares, deliver: impl Fn(Records) -> Result<()> + Sync) -> Result<()> {
        self.plan.fit_all(shares, self.tally, |split, mut rows| {
            let (mut bad, records) =
                (std::mem::take(&mut rows.bad), self.plan.sink.encode(split, &rows, self.memo.is_sorted));
            let left = self.committed.sift(records, |record, refusal| bad.push(self.refused(record, refusal)));
            self.rejects.add(bad).and_then(|()| deliver(left))
        })?;
        self.rejects.check_early()
    }

    fn resume(&self) -> Result<()> {
        if self.is_new { Ok(()) } else { self.claim.resume(self.tally.rows_resumed.get(), &self.committed.check()?) }
    }

    fn begin_with_nothing(&self) -> Result<()> {
        if self.is_new { self.plan.sink.allow_empty().and_then(|()| self.claim.begin(&self.memo)) } else { Ok(()) }
    }

    /// No more than there are transactions.
    fn channels_worth_opening(&self, rows: Option<u64>) -> usize {
        let transactions = rows.map_or(u64::MAX, |rows| rows.div_ceil(self.plan.settings.transaction_rows as u64));
        transactions.clamp(1, self.plan.settings.channels as u64) as usize
    }

    fn start_writing(&self, channels: usize) -> Result<Vec<Box<dyn Channel + '_>>> {
        self.plan.feed.stop.check()?;
        if self.is_new {
            self.claim.begin(&self.memo)?;
        }
        self.tally.writing_since.get_or_init(Instant::now);
        self.claim.open_channels(channels)
    }

    fn next_transaction(&self, records: &mut impl RecordStream, bytes: usize) -> Result<Option<Records>> {
        let settings = &self.plan.settings;
        records.take(settings.transaction_rows, bytes.min(settings.transaction_size.0).max(1))
    }

    fn write(
        &self,
        mut channel: Box<dyn Channel + '_>,
        mut next: impl FnMut() -> Result<Option<Records>>,
    ) -> Result<()> {
        let mut last_key = Vec::new();
        while let Some(records) = next()? {
            self.plan.feed.stop.check()?;
            let repeated = self.committed.repeats(&records, &mut last_key, |key| self.plan.sink.is_unique(key));
            let account = |verdict: &Verdict| {
                let would_double = self.plan.sink.would_double(&records);
                let counts = Entry { would_double, ..verdict.counts(records.count(), repeated) };
                self.committed.account(&records, self.memo.is_sorted, counts, &verdict.refusals)
            };
            let tolerated = self.rejects.left();
            let verdict = channel.commit(&records, tolerated, &account)?;
            if verdict.refusals.len() as u64 <= tolerated {
                self.tally.enter(&verdict.counts(records.count(), repeated));
            }
            let mut refusals = verdict.refusals.iter().peekable();
            let refused =
                |record: Record<'_>| Some(self.refused(record, refusals.next_if(|next| next.rank == record.rank())?));
            self.rejects.add(records.iter().filter_map(refused).collect())?;
        }
        Ok(())
    }

    fn refused(&self, record: Record<'_>, Refusal { column, reason, .. }: &Refusal) -> BadRow {
        let names = self.plan.sink.table().columns.iter().map(|column| &column.name);
        let values = Vec::from_iter(names.zip(self.plan.sink.values_of(record)));
        BadRow {
            origin: record.origin(),
            value: values.iter().find(|(name, _)| Some(*name) == column.as_ref()).and_then(|(_, text)| text.clone()),
            column: column.clone(),
            reason: reason.clone(),
            values: values.iter().map(|(name, text)| ((*name).clone(), json_or_null(text))).collect(),
        }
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
