//! Taking out the rows that a file cannot hold, before any of their values is written.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Batch, Column, DataType, Reject, Schema, Timestamp, Values, log};

use crate::SECONDS_PER_DAY;
use crate::days::SKIPPED_DAYS;

/// 0000-01-01 to 9999-12-31.
const HIVE_DAYS: RangeInclusive<i64> = -719_528..=2_932_896;

type Reason = &'static str;

type CheckTime = Box<dyn Fn(Timestamp) -> Option<Reason>>;

pub struct Validator {
    /// None until the user has chosen one, or has been warned that it matters.
    calendar: Option<Calendar>,
    check_time: CheckTime,
    allows_null_keys: bool,
}

impl Validator {
    /// `check_time` says why the format cannot hold a timestamp, if it cannot.
    pub fn new(calendar: Option<Calendar>, check_time: impl Fn(Timestamp) -> Option<Reason> + 'static) -> Self {
        Self { calendar, check_time: Box::new(check_time), allows_null_keys: true }
    }

    pub fn without_null_keys(self) -> Self {
        Self { allows_null_keys: false, ..self }
    }

    /// The rows to write, and the others.
    pub fn validate(&mut self, schema: &Schema, batch: &Batch) -> (Vec<u32>, Vec<Reject>) {
        let mut rejects = BTreeMap::new();
        for (field, column) in schema.iter().zip(batch.columns()) {
            for (row, reason) in self.faults(column) {
                let reject = || Reject::new(row, reason).in_column(&field.name).with_value(column.get(row).abridged());
                rejects.entry(row).or_insert_with(reject);
            }
        }
        let kept = (0..batch.rows()).filter(|row| !rejects.contains_key(row)).map(|row| row as u32).collect();
        (kept, rejects.into_values().collect())
    }

    fn faults(&mut self, column: &Column) -> Vec<(usize, Reason)> {
        let mut faults = Vec::new();
        let rows = (0..column.len()).filter(|&row| !column.is_null(row));
        match (column.values(), column.data_type()) {
            (Values::Int32(days), DataType::Date) => {
                faults.extend(rows.filter_map(|row| Some((row, self.check_day(days[row].into())?))));
            }
            (Values::Timestamp(seconds, nanos), _) => faults.extend(rows.filter_map(|row| {
                let time = Timestamp { seconds: seconds[row], nanos: nanos[row] };
                let day = time.seconds.div_euclid(SECONDS_PER_DAY);
                Some((row, self.check_day(day).or_else(|| (self.check_time)(time))?))
            })),
            (Values::Text(texts), &(DataType::Varchar(limit) | DataType::Char(limit))) => {
                let offsets = texts.offsets().as_slice();
                let longest = offsets.iter().zip(&offsets[1..]).map(|(start, end)| end.wrapping_sub(*start)).max();
                if longest > Some(limit) {
                    let reason = "the text is longer than its column, and Hive would cut it; make the column a string";
                    let long = rows.filter(|&row| texts.get(row).chars().nth(limit as usize).is_some());
                    faults.extend(long.map(|row| (row, reason)));
                }
            }
            (Values::Repeated(offsets, children), _) => {
                let mut below: Vec<_> = children.iter().flat_map(|child| self.faults(child)).collect();
                if let ([keys, _], false) = (&children[..], self.allows_null_keys) {
                    let reason =
                        "a map has a null key, which this format cannot hold; write ORC, or filter the row out";
                    below.extend((0..keys.len()).filter(|&item| keys.is_null(item)).map(|item| (item, reason)));
                }
                let row_of = |item| offsets.as_slice().partition_point(|&start| start as usize <= item) - 1;
                faults.extend(below.into_iter().map(|(item, reason)| (row_of(item), reason)));
            }
            (Values::Struct(_, members), _) => faults.extend(members.iter().flat_map(|member| self.faults(member))),
            (Values::Union(tags, variants), _) => {
                for (tag, variant) in variants.iter().enumerate() {
                    faults.extend(self.faults(variant).into_iter().filter(|&(row, _)| usize::from(tags[row]) == tag));
                }
            }
            _ => {}
        }
        faults.retain(|&(row, _)| !column.is_null(row));
        faults
    }

    #[inline]
    fn check_day(&mut self, day: i64) -> Option<Reason> {
        if !HIVE_DAYS.contains(&day) {
            return Some("the year is not within 0000 to 9999; correct it in the source");
        }
        if self.calendar.is_none() && day < SKIPPED_DAYS.end.into() {
            self.calendar = Some(Calendar::Proleptic);
            log::warning(
                "some dates are before 1582-10-15, and Hive before 3.1 will show them days off; \
                 set calendar = \"hybrid\" to write for it, or \"proleptic\" for other readers",
            );
        }
        (self.calendar == Some(Calendar::Hybrid) && SKIPPED_DAYS.contains(&(day as i32)))
            .then_some("the hybrid calendar has no 1582-10-05 to 1582-10-14; set calendar = \"proleptic\"")
    }
}
