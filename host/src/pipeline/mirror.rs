//! Mode `mirror`: writes only the rows that differ.
//!
//! The whole comparison comes first, so that `max_deletes` can stop a run that has changed nothing.
//! Then every delete is committed before any other change: under a collation, the row that goes may
//! hold the key of one that comes. A resumed run compares again, and finds less to do.

use std::sync::Mutex;

use super::budget::Shares;
use super::differences::{Difference, Reading, body};
use super::run::Run;
use super::writing::Writing;
use crate::bad_row::BadRow;
use crate::crew::lock;
use crate::error::{Result, error};
use crate::ledger::Entry;
use crate::records::{Record, Records};
use crate::sink::{Action, Channel, Form, Verdict};
use crate::sort::{Sorted, Sorter};
use crate::units::{Allowance, counted};

const BATCH_BYTES: usize = 256 << 10;
/// Updates that the table refuses are tried again, since another update may free a unique value.
const MAX_DEFERRED_BYTES: usize = 16 << 20;
const MAX_DEFERRED_AT_ONCE: u64 = 1000;

/// Records for one action. They come in order, so sorting them only keeps them within memory.
struct Pile<'a> {
    sorter: Sorter<'a>,
    batch: Records,
}

impl<'a> Pile<'a> {
    fn push(&mut self, record: Record<'_>) -> Result<()> {
        self.batch.push(record.key(), record.origin(), body(record));
        if self.batch.bytes().len() < BATCH_BYTES { Ok(()) } else { self.sorter.add(std::mem::take(&mut self.batch)) }
    }

    fn finish(self) -> Result<Sorted<'a>> {
        self.sorter.add(self.batch).map(|()| self.sorter.finish())
    }
}

pub fn check_deletes(deletes: u64, compared: u64, limit: Allowance) -> Result<()> {
    if deletes <= limit.of(compared) {
        return Ok(());
    }
    Err(error!(
        "the mirror would delete {} of {}, more than max_deletes = {limit}; check the source and the writer's where, \
         and if that is meant, raise max_deletes",
        counted(deletes, "row"),
        indicatif::HumanCount(compared)
    ))
}

impl Run<'_> {
    pub(super) fn mirror(&self, max_deletes: Allowance, shares: &Shares) -> Result<()> {
        let (plan, tally, writing) = (self.plan, self.tally, self.writing(shares));
        let start = |source_rows: usize| {
            self.rejects.check_early()?;
            if source_rows == 0 {
                plan.sink.allow_empty()?;
            }
            self.resume().and_then(|()| self.begin())
        };
        // It may change the table.
        let between = (self.is_new && plan.sink.prepares_table()).then_some(&start as &dyn Fn(usize) -> Result<()>);
        let reading = Reading { form: Form::Actionable, spares: true, reject: &|bad| self.rejects.add(bad), between };
        let sides = plan.sort_both(&reading, tally)?;

        let pile = |()| Pile { sorter: self.sorter(shares.sorting / 3), batch: Records::default() };
        let [mut deletes, mut updates, mut inserts] = [(); 3].map(pile);
        let (mut equal, mut spared) = (0, 0);
        let sort_out = |difference: Difference<'_>| match difference {
            Difference::Equal => Ok(equal += 1),
            Difference::Spared => Ok(spared += 1),
            Difference::Missing(row) => inserts.push(row),
            Difference::Changed(row, _) => updates.push(row),
            Difference::Extra(row) => deletes.push(row),
            Difference::Repeat { loser, winner } => {
                tally.keys_repeated.add(1);
                let values = self.named_values(body(loser));
                self.rejects.add(vec![BadRow { values, ..plan.repeat(loser.origin(), winner) }])
            }
        };
        tally.waits.comparing.time(|| plan.differences(&sides, sort_out))?;
        if sides.spares_all && spared > 0 {
            log::warn!(
                "{} that the source lacks stay, since a bad row with no known key may be one of them",
                counted(spared, "row")
            );
        }
        drop(sides);
        let [mut deletes, mut updates, mut inserts] = [deletes.finish()?, updates.finish()?, inserts.finish()?];
        [&mut deletes, &mut updates, &mut inserts].into_iter().try_for_each(|sorted| writing.prepare(sorted))?;

        let source_rows = equal + updates.count() + inserts.count();
        if source_rows == 0 {
            plan.sink.allow_empty()?;
        }
        let all_deletes = tally.rows_deleted.get() + deletes.count() as u64;
        check_deletes(all_deletes, all_deletes + (equal + spared + updates.count()) as u64, max_deletes)?;
        if between.is_none() {
            start(source_rows)?;
        }
        // What earlier processes wrote is among the equal rows now.
        let resumed = tally.rows_resumed.get().min(equal as u64);
        [&tally.rows_written, &tally.rows_resumed].iter().for_each(|counter| counter.set(resumed));
        tally.rows_unchanged.set(equal as u64 - resumed);
        tally.deletes_withheld.add(spared);

        writing.write_sorted(&deletes, Action::Delete, &|channel, rows, _| self.delete(channel, rows))?;
        self.update(&writing, updates)?;
        writing.write_sorted(&inserts, Action::Write, &|channel, rows, _| self.put(channel, rows, None))
    }

    fn delete(&self, channel: &mut dyn Channel, rows: &Records) -> Result<()> {
        let entry = || Entry { transactions: 1, deleted: rows.count() as u64, ..Entry::default() };
        channel.commit(rows, 0, &|_| vec![entry()]).map(|_| self.tally.enter(&entry()))
    }

    /// Goes over the refused rows again for as long as they get fewer.
    fn update<'s>(&'s self, writing: &Writing<'_>, mut updates: Sorted<'s>) -> Result<()> {
        let mut is_last = false;
        while updates.count() > 0 {
            let deferred = Mutex::default();
            let put = |channel: &mut dyn Channel, rows: &Records, _: &mut Vec<u8>| {
                self.put(channel, rows, (!is_last).then_some(&deferred))
            };
            writing.write_sorted(&updates, Action::Update, &put)?;
            let (deferred, sorter) = (std::mem::take(&mut *lock(&deferred)), self.sorter(4 * MAX_DEFERRED_BYTES));
            is_last = deferred.count() == updates.count();
            updates = sorter.add(deferred).map(|()| sorter.finish())?;
        }
        Ok(())
    }

    fn put(&self, channel: &mut dyn Channel, rows: &Records, deferred: Option<&Mutex<Records>>) -> Result<()> {
        let deferred = deferred.filter(|deferred| lock(deferred).bytes().len() < MAX_DEFERRED_BYTES);
        let tolerated = self.rejects.left().max(if deferred.is_some() { MAX_DEFERRED_AT_ONCE } else { 0 });
        let verdict = channel.commit(rows, tolerated, &|verdict: &Verdict| vec![verdict.counts(rows.count(), 0)])?;
        let is_committed = verdict.refusals.len() as u64 <= tolerated;
        if is_committed {
            self.tally.enter(&verdict.counts(rows.count(), 0));
        }
        match deferred.filter(|_| is_committed) {
            Some(deferred) => Ok(verdict.refused(rows).for_each(|(row, _)| lock(deferred).push_record(row))),
            None => self.rejects.add(verdict.refused(rows).map(|(row, refusal)| self.refused(row, refusal)).collect()),
        }
    }
}
