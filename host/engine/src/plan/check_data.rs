//! `check --data`: the reading half of a run, to find its bad rows before it writes any.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rowferry_core::connector::OnRepeat;
use rowferry_core::rows::{BadRow, RecordStream, is_unique};
use rowferry_core::sort::Sorter;
use rowferry_core::{Metrics, Result, lock};

use super::JobPlan;
use super::table::TablePlan;

impl JobPlan {
    /// Counts in the `metrics`, and describes the first `limit` bad rows in source order.
    pub fn try_data(&self, limit: usize, metrics: &Metrics) -> Result<Vec<String>> {
        let first = Mutex::new(BTreeMap::new());
        let note = |bad: BadRow| {
            let (number, mut first) = (metrics.rows_rejected.add(1), lock(&first));
            first.insert((bad.origin, number), bad);
            if first.len() > limit {
                first.pop_last();
            }
        };
        let input = match self {
            Self::Table(plan) => plan.try_data(&note, metrics).map(|()| &plan.input),
            Self::Export(export) => export.try_data(&note, metrics).map(|()| &export.input),
        }?;
        Ok(std::mem::take(&mut *lock(&first)).into_values().map(|bad| input.explain(bad).to_string()).collect())
    }
}

impl TablePlan {
    fn try_data(&self, note: &(impl Fn(BadRow) + Sync), metrics: &Metrics) -> Result<()> {
        let budget = self.input.budget(&self.settings);
        let (sorter, has_key) = (Sorter::new(budget.sorting, &self.settings.spill_dir, metrics), self.has_key());
        self.input.start_reading(metrics);
        self.fit_all(&budget, metrics, |placement, mut rows| {
            std::mem::take(&mut rows.bad).into_iter().for_each(note);
            if has_key { sorter.add(self.sink.encode(placement, &rows, true).without_payloads()) } else { Ok(()) }
        })?;

        let mut sorted = sorter.finish();
        sorted.fit_ranges_into(budget.merging, 1, &self.input.cancel)?;
        let sorted = sorted.into_index();
        let (mut records, mut key, mut holder) = (sorted.records_from(&[]), Vec::new(), None);
        while let Some(record) = records.next()? {
            match holder.filter(|_| record.key() == key && is_unique(&key)) {
                None => (key, holder) = (record.key().to_vec(), Some(record.origin())),
                Some(earlier) => {
                    metrics.keys_repeated.add(1);
                    if self.sink.info().mode.on_repeat() == OnRepeat::BadRow {
                        note(self.repeat(record.origin(), earlier));
                    }
                }
            }
        }
        Ok(())
    }
}
