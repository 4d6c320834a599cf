//! Comparing the source with the table.
//!
//! The sink spells the rows of both alike, and both go through the sort, by the table's key or else
//! by a digest of their values. Then one pass over the two finds every difference, whatever order or
//! collation the server has.

use std::cmp::Ordering;

use rowferry_columns::Value;

use super::Plan;
use super::budget::Shares;
use crate::bad_row::HIDDEN;
use crate::error::Result;
use crate::records::{Record, RecordStream};
use crate::sink::OnRepeat;
use crate::sort::{Index, Merge, Sorter};
use crate::tally::Tally;

#[derive(Default)]
pub struct Findings {
    pub equal: u64,
    pub missing: Finding,
    pub extra: Finding,
    pub different: Finding,
}

#[derive(Default)]
pub struct Finding {
    pub rows: u64,
    /// The first few, in words.
    pub examples: Vec<String>,
}

impl Finding {
    fn add(&mut self, rows: u64, limit: usize, describe: impl FnOnce() -> String) {
        self.rows += rows;
        if rows > 0 && self.examples.len() < limit {
            self.examples.push(describe());
        }
    }
}

/// The records that share a key.
struct Group {
    count: u64,
    /// The one that stands for them.
    bytes: Vec<u8>,
}

impl Group {
    fn record(&self) -> Record<'_> {
        Record::first(&self.bytes).expect("a group holds a record")
    }
}

struct Groups<'a> {
    records: Merge<'a>,
    last_wins: bool,
    open: Option<Group>,
}

impl<'a> Groups<'a> {
    fn new(sorted: &'a Index, last_wins: bool) -> Self {
        Self { records: sorted.records_from(&[]), last_wins, open: None }
    }

    fn next(&mut self) -> Result<Option<Group>> {
        while let Some(record) = self.records.next()? {
            match &mut self.open {
                Some(open) if open.record().key() == record.key() => {
                    open.count += 1;
                    if self.last_wins {
                        record.bytes().clone_into(&mut open.bytes);
                    }
                }
                open => {
                    if let Some(closed) = open.replace(Group { count: 1, bytes: record.bytes().to_vec() }) {
                        return Ok(Some(closed));
                    }
                }
            }
        }
        Ok(self.open.take())
    }
}

impl Plan {
    /// Counts the source's bad rows and repeated keys in the `tally`. Gives `limit` examples of each kind.
    pub fn verify(&self, limit: usize, tally: &Tally) -> Result<Findings> {
        if let Some(memo) = self.sink.latest_run(&self.identity)? {
            self.sandbox.set_chance(memo.chance);
        }
        let [source, table] = self.sort_both(tally)?;
        let on_repeat = self.sink.on_repeat();
        let (mut wanted, mut stored) =
            (Groups::new(&source, on_repeat == OnRepeat::LastWins), Groups::new(&table, false));
        let (mut ours, mut theirs, mut findings) = (wanted.next()?, stored.next()?, Findings::default());
        loop {
            self.feed.stop.check()?;
            let order = match (&ours, &theirs) {
                (None, None) => return Ok(findings),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some(ours), Some(theirs)) => ours.record().key().cmp(theirs.record().key()),
            };
            let mut one = if order.is_le() { std::mem::replace(&mut ours, wanted.next()?) } else { None };
            let other = if order.is_ge() { std::mem::replace(&mut theirs, stored.next()?) } else { None };
            if let Some(one) = one.as_mut().filter(|one| self.sink.is_unique(one.record().key())) {
                let repeats = std::mem::replace(&mut one.count, 1) - 1;
                tally.keys_repeated.add(repeats);
                tally.rows_rejected.add(if on_repeat == OnRepeat::BadRow { repeats } else { 0 });
            }
            self.compare(one, other, limit, &mut findings);
        }
    }

    fn sort_both(&self, tally: &Tally) -> Result<[Index; 2]> {
        let (shares, stop) = (Shares::of(self.settings.memory), &self.feed.stop);
        let [source, table] = [(); 2].map(|()| Sorter::new(shares.sorting / 2, &self.settings.spill_dir, tally));
        self.feed.start_reading(tally);
        std::thread::scope(|scope| {
            scope.spawn(|| stop.guard(|| self.sink.scan(&mut |records| table.add(records))));
            stop.guard(|| {
                self.fit_all(&shares, tally, |split, rows| {
                    tally.rows_rejected.add(rows.bad.len());
                    source.add(self.sink.encode_comparably(split, &rows))
                })
            });
        });
        stop.check()?;
        let mut both = [source, table].map(Sorter::finish);
        both.iter_mut().try_for_each(|sorted| sorted.fit_ranges_into(shares.merging / 2, 1, stop))?;
        Ok(both.map(|sorted| sorted.into_index()))
    }

    fn compare(&self, wanted: Option<Group>, stored: Option<Group>, limit: usize, findings: &mut Findings) {
        let pairs = wanted.as_ref().zip(stored.as_ref()).map_or(0, |(wanted, stored)| wanted.count.min(stored.count));
        let (ours, theirs) = (wanted.as_ref().map(Group::record), stored.as_ref().map(Group::record));
        let from = |record: Record<'_>| format!("{} ({})", self.name(record), self.feed.source.locate(record.origin()));
        match ours.zip(theirs).filter(|(ours, theirs)| ours.payload() != theirs.payload()) {
            Some((ours, theirs)) => {
                findings.different.add(pairs, limit, || format!("{}: {}", from(ours), self.contrast(ours, theirs)));
            }
            None => findings.equal += pairs,
        }
        if let Some(wanted) = wanted {
            findings.missing.add(wanted.count - pairs, limit, || from(wanted.record()));
        }
        if let Some(stored) = stored {
            findings.extra.add(stored.count - pairs, limit, || self.name(stored.record()));
        }
    }

    /// By its key, or else by all its values.
    fn name(&self, record: Record<'_>) -> String {
        let values = self.sink.values_of(record);
        let columns =
            if self.sink.is_unique(record.key()) { self.sink.key_columns() } else { (0..values.len()).collect() };
        let cell = |&column: &usize| {
            format!("{} = {}", self.sink.table().columns[column].name, self.show(column, &values[column], 0))
        };
        Vec::from_iter(columns.iter().map(cell)).join(", ")
    }

    fn contrast(&self, ours: Record<'_>, theirs: Record<'_>) -> String {
        let pairs = self.sink.values_of(ours).into_iter().zip(self.sink.values_of(theirs)).enumerate();
        let contrasts = pairs.filter(|(_, (ours, theirs))| ours != theirs).map(|(column, (ours, theirs))| {
            let shared = ours
                .iter()
                .zip(&theirs)
                .flat_map(|(a, b)| a.bytes().zip(b.bytes()))
                .take_while(|(a, b)| a == b)
                .count();
            let [ours, theirs] = [ours, theirs].map(|value| self.show(column, &value, shared));
            format!("{} is {ours} in the source and {theirs} in the table", self.sink.table().columns[column].name)
        });
        Vec::from_iter(contrasts).join("; ")
    }

    /// A long value is shown from shortly before the byte `around`.
    fn show(&self, column: usize, value: &Option<String>, around: usize) -> String {
        const LEAD: usize = 40;
        match value {
            _ if self.feed.veil.hides(&self.sink.table().columns[column].name) => HIDDEN.to_owned(),
            None => "NULL".to_owned(),
            Some(text) => {
                let start = text.floor_char_boundary(around.saturating_sub(LEAD));
                format!("\"{}{}\"", if start > 0 { "…" } else { "" }, Value::Text(&text[start..]).abridged())
            }
        }
    }
}
