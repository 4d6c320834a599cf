//! Mode `mirror`: writes only the rows that differ.
//!
//! The whole comparison comes first, so that `max_deletes` can stop a run that has changed nothing.
//! Then the deletes are committed before any other change, since a row that goes may hold a unique
//! value of one that comes. Only those wait that a new row may be [replacing](super::replacing).
//! A resumed run compares again, and finds less to do.

use rowferry_core::checkpoint::CommitRecord;
use rowferry_core::connector::{Action, Ambiguity, Channel, CommitResult, Form, Tolerance};
use rowferry_core::rows::{BadRow, Record, Records, SHARD_PREFIX_BYTES};
use rowferry_core::sort::Sorted;
use rowferry_core::units::Allowance;
use rowferry_core::{Result, counted};

use super::channels::ChannelPool;
use super::collector::{Collector, Deferred};
use super::run::Run;
use crate::compare::{Difference, Reading, body, check_deletes};
use crate::input::memory::MemoryBudget;

impl Run<'_> {
    pub(crate) fn mirror(&self, max_deletes: Allowance, budget: &MemoryBudget) -> Result<()> {
        let (plan, metrics, writing) = (self.plan, self.metrics, self.writing(budget));
        let start = |source_rows: usize| {
            self.rejects.check_early()?;
            if source_rows == 0 {
                plan.sink.info().allow_empty.clone()?;
            }
            self.resume().and_then(|()| self.begin())
        };
        // It may change the table.
        let between = (self.is_new && plan.sink.info().has_pre_sql).then_some(&start as &dyn Fn(usize) -> Result<()>);
        let reading = Reading { form: Form::Actionable, spares: true, reject: &|bad| self.rejects.add(bad), between };
        let sides = plan.sort_both(&reading, metrics)?;

        let [mut deletes, mut updates, mut inserts] = [(); 3].map(|()| Collector::new(self.sorter(budget.sorting / 3)));
        let (mut equal, mut spared) = (0, 0);
        let sort_out = |difference: Difference<'_>| match difference {
            Difference::Equal => {
                equal += 1;
                Ok(())
            }
            Difference::Spared => {
                spared += 1;
                Ok(())
            }
            Difference::Missing(row) => inserts.push_body(row),
            Difference::Changed(row, _) => updates.push_body(row),
            Difference::Extra(row) => deletes.push_body(row),
            Difference::Repeat { loser, winner } => {
                metrics.keys_repeated.add(1);
                let values = self.named_values(body(loser));
                self.rejects.add(vec![BadRow { values, ..plan.repeat(loser.origin(), winner) }])
            }
        };
        metrics.waits.comparing.time(|| plan.differences(&sides, sort_out))?;
        let ambiguity = sides.ambiguity;
        drop(sides);
        let deletes = deletes.finish(&writing, Action::Delete)?;
        let updates = updates.finish(&writing, Action::Update)?;
        let inserts = inserts.finish(&writing, Action::Write)?;

        let source_rows = equal + updates.count() + inserts.count();
        if source_rows == 0 {
            plan.sink.info().allow_empty.clone()?;
        }
        let all_deletes = metrics.rows_deleted.get() + deletes.count() as u64;
        check_deletes(all_deletes, all_deletes + (equal + spared + updates.count()) as u64, max_deletes)?;
        if between.is_none() {
            start(source_rows)?;
        }
        // What earlier processes wrote is among the equal rows now.
        let resumed = metrics.rows_resumed.get().min(equal as u64);
        [&metrics.rows_written, &metrics.rows_resumed].iter().for_each(|counter| counter.set(resumed));
        metrics.rows_unchanged.set(equal as u64 - resumed);
        self.withhold(spared, ambiguity);

        let [deletes, held] = self.hold_back(&writing, deletes, &inserts)?;
        // In a tree, a row that goes may have children yet, and one that changes may refer to a new one.
        let put_in_tree = |rows, action| match plan.sink.info().has_parents {
            true => self.put_all_but_refused(&writing, rows, action),
            false => self.put_all(&writing, rows, action, None).map(|()| Records::default()),
        };
        let mut refused = vec![(Action::Delete, put_in_tree(deletes, Action::Delete)?)];
        let updates = self.put_all_but_refused(&writing, updates, Action::Update)?;
        if held.count() > 0 {
            self.replace(&writing, held, inserts, updates)?;
        } else if plan.sink.info().has_parents {
            refused.extend([(Action::Update, updates), (Action::Write, put_in_tree(inserts, Action::Write)?)]);
        } else {
            self.put_or_reject(&writing, &updates, Action::Update)?;
            self.put_all(&writing, inserts, Action::Write, None)?;
        }
        self.put_rest(&writing, refused)
    }

    /// Rows of one action may have been refused for want of another's.
    fn put_rest(&self, writing: &ChannelPool<'_>, mut refused: Vec<(Action, Records)>) -> Result<()> {
        let mut has_progress = true;
        while std::mem::take(&mut has_progress) {
            for (action, rows) in &mut refused {
                let count = rows.count();
                *rows = self.put_again(writing, std::mem::take(rows), *action)?;
                has_progress |= rows.count() < count;
            }
        }
        refused.iter().try_for_each(|(action, rows)| self.put_or_reject(writing, rows, *action))
    }

    pub(crate) fn withhold(&self, deletes: usize, ambiguity: Ambiguity) {
        self.metrics.deletes_withheld.add(deletes);
        if ambiguity != Ambiguity::None && deletes > 0 {
            tracing::warn!(
                "{} that the source lacks stay, since a bad row with no known key may be one of them",
                counted(deletes, "row")
            );
        }
    }

    pub(crate) fn delete(&self, writing: &ChannelPool<'_>, deletes: Sorted<'_>) -> Result<()> {
        self.put_all(writing, deletes, Action::Delete, None)
    }

    pub(crate) fn put_all(
        &self,
        writing: &ChannelPool<'_>,
        rows: Sorted<'_>,
        action: Action,
        deferred: Option<&Deferred>,
    ) -> Result<()> {
        writing.write_sorted(&rows, action, &|channel, rows, _| self.put(action, channel, rows, deferred))
    }

    /// Gives the rows that the table refuses in any order.
    fn put_all_but_refused(&self, writing: &ChannelPool<'_>, rows: Sorted<'_>, action: Action) -> Result<Records> {
        let deferred = Deferred::new(writing);
        self.put_all(writing, rows, action, Some(&deferred))?;
        self.put_again(writing, deferred.into_rows(), action)
    }

    /// The same for rows that it has refused before.
    pub(crate) fn put_again(&self, writing: &ChannelPool<'_>, rows: Records, action: Action) -> Result<Records> {
        self.retry(writing, rows, action, &|channel, rows, deferred| self.put(action, channel, rows, deferred))
    }

    pub(crate) fn put_or_reject(&self, writing: &ChannelPool<'_>, rows: &Records, action: Action) -> Result<()> {
        self.settle(writing, rows, action, &|channel, rows, deferred| self.put(action, channel, rows, deferred))
    }

    /// What the keys of its shard start with.
    pub(crate) fn prefix_of<'r>(&self, row: Record<'r>) -> &'r [u8] {
        &row.key()[..self.prefix_bytes()]
    }

    pub(crate) fn prefix_bytes(&self) -> usize {
        self.plan.sink.info().shards.map_or(0, |_| SHARD_PREFIX_BYTES)
    }

    /// The rows that the table refuses are `deferred` while that has room. Otherwise they are bad, or if they were
    /// to be deleted, fail the run.
    fn put(
        &self,
        action: Action,
        channel: &mut dyn Channel,
        rows: &Records,
        deferred: Option<&Deferred>,
    ) -> Result<()> {
        let deferred = deferred.filter(|deferred| deferred.has_room());
        let tolerated = match (deferred, action) {
            (Some(_), _) => u64::MAX,
            (None, Action::Delete) => 0,
            (None, _) => self.rejects.left(),
        };
        let commit = |result: &CommitResult| match result.counts(rows.count(), 0) {
            done if action == Action::Delete => CommitRecord { deleted: done.written, written: 0, ..done },
            done => done,
        };
        let result = channel.commit(rows, Tolerance::of(tolerated), &|result| vec![commit(result)])?;
        if result.rejections.len() as u64 <= tolerated {
            self.metrics.enter(&commit(&result));
        }
        let Some(deferred) = deferred else { return self.reject(rows, &result) };
        result.refused(rows).for_each(|(row, _)| deferred.push(row));
        Ok(())
    }

    pub(crate) fn reject(&self, rows: &Records, result: &CommitResult) -> Result<()> {
        self.rejects.add(result.refused(rows).map(|(row, rejection)| self.refused(row, rejection)).collect())
    }
}
