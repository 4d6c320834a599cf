//! From a file's count of days to a date, and back.

use std::ops::Range;

use rowferry_sdk::calendar::{Calendar, JulianOnly};
use rowferry_sdk::{Date, Error, Reject, Result};

use crate::SECONDS_PER_DAY;

/// 1582-10-05 up to 1582-10-15, which the hybrid calendar lacks. The calendars agree from its end on.
pub const SKIPPED_DAYS: Range<i32> = -141_437..-141_427;

/// The date that a writer meant by a count of days. `calendar` is none if nothing tells which it used.
/// A day that only the Julian calendar has rejects the value at `index`.
#[inline]
pub fn read_day(calendar: Option<Calendar>, day: i32, index: usize, rejects: &mut Vec<Reject>) -> Result<i32> {
    match (calendar, calendar.unwrap_or(Calendar::Hybrid).date(day)) {
        (_, Ok(date)) if calendar.is_some() || date.0 == day => Ok(date.0),
        (None, _) => Err(unknown_calendar()),
        (_, date) => {
            rejects.extend(date.err().map(|JulianOnly(year, month, day)| {
                let reason = "this day exists only in the Julian calendar; correct it in the source";
                Reject::new(index, reason).with_value(format!("{year:04}-{month:02}-{day:02}"))
            }));
            Ok(day)
        }
    }
}

#[cold]
fn unknown_calendar() -> Error {
    let message = "it holds a day before 1582-10-15, and the file does not tell how its writer counted those; set \
        assume_calendar = \"proleptic\" if that was Hive 3.1, or \"hybrid\" if it was an older Hive or Spark 2";
    Error::new(message).at_setting("assume_calendar")
}

/// The count of days that has this date's year, month and day in the calendar.
#[inline]
pub fn stored_day(calendar: Calendar, day: i32) -> i32 {
    if calendar == Calendar::Proleptic || day >= SKIPPED_DAYS.end {
        return day;
    }
    // The calendars agree in the third century, and drift by each leap day that only the Julian has.
    let (year, month, _) = Date(day).ymd();
    let centuries = (year - i32::from(month < 3)).div_euclid(100);
    day + centuries - centuries.div_euclid(4) - 2
}

/// The same for seconds since 1970, within the years that a [`Validator`](crate::Validator) lets through.
#[inline]
pub fn stored_second(calendar: Calendar, second: i64) -> i64 {
    let day = second.div_euclid(SECONDS_PER_DAY) as i32;
    second + i64::from(stored_day(calendar, day) - day) * SECONDS_PER_DAY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_reads_back_but_the_ten_that_were_skipped() {
        for day in Date::from_ymd(0, 1, 1).unwrap().0..0 {
            let read = Calendar::Hybrid.date(stored_day(Calendar::Hybrid, day));
            assert_eq!(read == Ok(Date(day)), !SKIPPED_DAYS.contains(&day), "{:?}", Date(day).ymd());
        }
    }
}
