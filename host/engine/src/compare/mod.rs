//! Comparing the source with the table, for `verify`, `check --diff` and mode `mirror`.
//!
//! The sink spells the rows of both alike, and both go through the sort, by the table's key or else
//! by a digest of their values. Then one pass over the two finds every difference, whatever order or
//! collation the server has.

pub mod verify;

use std::sync::Mutex;

use rowferry_core::connector::{Ambiguity, Form, KeyLookup, MatchingRows, OnRepeat};
use rowferry_core::logging::in_current_span;
use rowferry_core::metrics::Counter;
use rowferry_core::rows::{BadRow, DIGEST_BYTES, Origin, Record, RecordStream, is_unique};
use rowferry_core::sort::{Index, Merge, Sorter};
use rowferry_core::units::Allowance;
use rowferry_core::{Metrics, Result, counted, error, lock};

use crate::plan::table::TablePlan;

pub enum Difference<'a> {
    Equal,
    /// Only the source has it.
    Missing(Record<'a>),
    /// Only the table has it.
    Extra(Record<'a>),
    /// The same, but it may belong to a row that was rejected.
    Spared,
    /// The source's, and the table's.
    Changed(Record<'a>, Record<'a>),
    /// A row of the source that loses to another with its key.
    Repeat {
        loser: Record<'a>,
        winner: Origin,
    },
}

/// What follows the digest.
pub fn body(record: Record<'_>) -> &[u8] {
    &record.payload()[DIGEST_BYTES..]
}

/// Both sides, sorted. A source record with no payload spares the table's rows with its key.
pub struct Sides {
    source: Index,
    table: Index,
    /// What else is spared, for rejected rows whose earlier versions no key finds.
    pub ambiguity: Ambiguity,
}

/// How the two are read.
pub struct Reading<'a> {
    pub form: Form,
    /// Whether the table's rows are spared for those of the source that are rejected.
    pub spares: bool,
    pub reject: &'a (dyn Fn(Vec<BadRow>) -> Result<()> + Sync),
    /// If it must come between reading the source and the table, which otherwise are read at once.
    /// It is told how many good rows the source has.
    pub between: Option<&'a dyn Fn(usize) -> Result<()>>,
}

struct Cursor<'a> {
    records: Merge<'a>,
    /// Empty at the end.
    bytes: Vec<u8>,
}

impl<'a> Cursor<'a> {
    fn new(sorted: &'a Index) -> Result<Self> {
        let mut cursor = Self { records: sorted.records_from(&[]), bytes: Vec::new() };
        cursor.advance().map(|()| cursor)
    }

    fn record(&self) -> Option<Record<'_>> {
        Record::first(&self.bytes)
    }

    fn at(&self, key: &[u8]) -> Option<Record<'_>> {
        self.record().filter(|record| record.key() == key)
    }

    fn advance(&mut self) -> Result<()> {
        self.bytes.clear();
        self.bytes.extend_from_slice(self.records.next()?.map_or(&[], Record::bytes));
        Ok(())
    }
}

impl TablePlan {
    pub(crate) fn sort_both(&self, reading: &Reading<'_>, metrics: &Metrics) -> Result<Sides> {
        let (budget, cancel) = (self.input.budget(&self.settings), &self.input.cancel);
        // The table's records are mostly the shorter.
        let part = if reading.form == Form::Shown { budget.sorting / 2 } else { budget.sorting / 3 };
        let [source, table] =
            [budget.sorting - part, part].map(|memory| Sorter::new(memory, &self.settings.spill_dir, metrics));
        let (form, spares, reject) = (reading.form, reading.spares, reading.reject);
        let (ambiguity, good_rows) = (Mutex::new(Ambiguity::None), Counter::default());
        let scan = || metrics.waits.scan.time(|| self.sink.scan(form, |records| table.add(records), cancel));
        let spare = |keys: Option<&rowferry_columns::Batch>| {
            let found = match keys {
                Some(keys) => self.sink.find(KeyLookup::Fitted(keys))?,
                None => MatchingRows { ambiguity: Ambiguity::All, ..MatchingRows::default() },
            };
            let mut ambiguity = lock(&ambiguity);
            *ambiguity = found.ambiguity.max(*ambiguity);
            source.add(found.rows)
        };
        // Rows so wide that reading one takes all of its share would take as much again in the scan.
        let overlaps = reading.between.is_none() && self.input.largest_split() <= budget.reading;
        self.input.start_reading(metrics);
        std::thread::scope(|scope| {
            if overlaps {
                scope.spawn(in_current_span(|| cancel.guard(scan)));
            }
            cancel.guard(|| {
                self.fit(&self.input.all_splits(), &budget, metrics, spares.then_some(&spare), |placement, mut rows| {
                    reject(std::mem::take(&mut rows.bad))?;
                    good_rows.add(rows.batch.rows());
                    source.add(metrics.waits.encoding.time(|| self.sink.encode_comparably(placement, &rows, form)))
                })
                .map(|()| self.input.finish_reading(metrics))
            });
        });
        cancel.check()?;
        reading.between.iter().try_for_each(|between| between(good_rows.get() as usize))?;
        if !overlaps {
            scan()?;
        }
        let mut both = [source, table].map(Sorter::finish);
        both.iter_mut().try_for_each(|sorted| sorted.fit_ranges_into(budget.merging / 2, 1, cancel))?;
        let [source, table] = both.map(|sorted| sorted.into_index());
        let ambiguity = *lock(&ambiguity);
        Ok(Sides { source, table, ambiguity })
    }

    /// In the order of the keys.
    pub(crate) fn differences(&self, sides: &Sides, mut each: impl FnMut(Difference<'_>) -> Result<()>) -> Result<()> {
        let (mut ours, mut theirs) = (Cursor::new(&sides.source)?, Cursor::new(&sides.table)?);
        let (last_wins, mut key, mut winner) =
            (self.sink.info().mode.on_repeat() == OnRepeat::LastWins, Vec::new(), Vec::new());
        while let Some(least) = ours.record().into_iter().chain(theirs.record()).map(Record::key).min() {
            self.input.cancel.check()?;
            least.clone_into(&mut key);
            let is_unique = is_unique(&key);
            let mut is_spared = sides.ambiguity.covers(is_unique);
            winner.clear();
            while let Some(record) = ours.at(&key) {
                match Record::first(&winner) {
                    _ if record.payload().is_empty() => is_spared = true,
                    _ if !is_unique => pair(record, &mut theirs, &mut each)?,
                    Some(earlier) if !last_wins => {
                        each(Difference::Repeat { loser: record, winner: earlier.origin() })?
                    }
                    earlier => {
                        earlier
                            .into_iter()
                            .try_for_each(|loser| each(Difference::Repeat { loser, winner: record.origin() }))?;
                        std::mem::swap(&mut winner, &mut ours.bytes);
                    }
                }
                ours.advance()?;
            }
            Record::first(&winner).into_iter().try_for_each(|record| pair(record, &mut theirs, &mut each))?;
            while let Some(record) = theirs.at(&key) {
                each(if is_spared { Difference::Spared } else { Difference::Extra(record) })?;
                theirs.advance()?;
            }
        }
        Ok(())
    }

    /// For a row that has lost to another with its key.
    pub(crate) fn repeat(&self, origin: Origin, winner: Origin) -> BadRow {
        BadRow::new(origin, format!("it repeats the key of {}", self.input.source.locate(winner)))
    }
}

fn pair(ours: Record<'_>, theirs: &mut Cursor<'_>, each: &mut impl FnMut(Difference<'_>) -> Result<()>) -> Result<()> {
    let Some(stored) = theirs.at(ours.key()) else { return each(Difference::Missing(ours)) };
    let is_equal = ours.payload()[..DIGEST_BYTES] == stored.payload()[..DIGEST_BYTES];
    each(if is_equal { Difference::Equal } else { Difference::Changed(ours, stored) })?;
    theirs.advance()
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
