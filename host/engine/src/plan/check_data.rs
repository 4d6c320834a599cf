//! `check --data`: the reading half of a run, to find its bad rows before it writes any.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rowferry_core::connector::sink::OnRepeat;
use rowferry_core::error::Result;
use rowferry_core::metrics::Tally;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::rows::records::RecordStream;
use rowferry_core::sort::Sorter;
use rowferry_core::tasks::lock;

use super::{Plan, Planned};

impl Planned {
    /// Counts in the `tally`, and describes the first `limit` bad rows in source order.
    pub fn try_data(&self, limit: usize, tally: &Tally) -> Result<Vec<String>> {
        let first = Mutex::new(BTreeMap::new());
        let note = |bad: BadRow| {
            let (number, mut first) = (tally.rows_rejected.add(1), lock(&first));
            first.insert((bad.origin, number), bad);
            if first.len() > limit {
                first.pop_last();
            }
        };
        let feed = match self {
            Self::Table(plan) => plan.try_data(&note, tally).map(|()| &plan.feed),
            Self::Delivery(delivery) => delivery.try_data(&note, tally).map(|()| &delivery.feed),
        }?;
        Ok(std::mem::take(&mut *lock(&first)).into_values().map(|bad| feed.explain(bad).to_string()).collect())
    }
}

impl Plan {
    fn try_data(&self, note: &(impl Fn(BadRow) + Sync), tally: &Tally) -> Result<()> {
        let shares = self.feed.shares(&self.settings);
        let (sorter, has_key) = (Sorter::new(shares.sorting, &self.settings.spill_dir, tally), self.has_key());
        self.feed.start_reading(tally);
        self.fit_all(&shares, tally, |lot, mut rows| {
            std::mem::take(&mut rows.bad).into_iter().for_each(note);
            if has_key { sorter.add(self.sink.encode(lot, &rows, true).without_payloads()) } else { Ok(()) }
        })?;

        let mut sorted = sorter.finish();
        sorted.fit_ranges_into(shares.merging, 1, &self.feed.stop)?;
        let sorted = sorted.into_index();
        let (mut records, mut key, mut holder) = (sorted.records_from(&[]), Vec::new(), None);
        while let Some(record) = records.next()? {
            match holder.filter(|_| record.key() == key && self.sink.is_unique(&key)) {
                None => (key, holder) = (record.key().to_vec(), Some(record.origin())),
                Some(earlier) => {
                    tally.keys_repeated.add(1);
                    if self.sink.on_repeat() == OnRepeat::BadRow {
                        note(self.repeat(record.origin(), earlier));
                    }
                }
            }
        }
        Ok(())
    }
}
