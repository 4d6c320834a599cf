//! How Java's old date classes counted days and hours, for readers of the files that they wrote.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Date;

/// `java.util.TimeZone` knows no history before 1900, and uses the zone's present standard offset.
pub const JAVA_HISTORY_START: i64 = -2_208_988_800;
/// March and July of 2025, which stand for the present. A zone's lesser offset at them is its standard one.
pub const WINTER_AND_SUMMER: [i64; 2] = [1_740_787_200, 1_751_328_000];

/// 1582-10-15, in days since 1970. In the hybrid calendar the day before it is 1582-10-04.
const FIRST_GREGORIAN_DAY: i32 = -141_427;
/// 0000-03-01 in the Julian calendar. In years that start in March, the leap day comes last.
const JULIAN_ORIGIN: i64 = -719_470;
const DAYS_PER_4_YEARS: i64 = 1461;

/// How a writer turned dates into day counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Calendar {
    /// Julian before 1582-10-15, as in `java.sql.Date`.
    Hybrid,
    /// Gregorian all the way back.
    Proleptic,
}

/// A year, month and day of the Julian calendar that the Gregorian lacks, such as 1500-02-29.
#[derive(Debug, PartialEq, Eq)]
pub struct JulianOnly(pub i32, pub u32, pub u32);

impl Calendar {
    /// The date with the year, month and day that the writer meant by a count of days since 1970.
    #[inline]
    pub fn date(self, days: i32) -> Result<Date, JulianOnly> {
        if self == Self::Proleptic || days >= FIRST_GREGORIAN_DAY {
            return Ok(Date(days));
        }
        let (year, month, day) = julian(days);
        Date::from_ymd(year, month, day).ok_or(JulianOnly(year, month, day))
    }
}

fn julian(days: i32) -> (i32, u32, u32) {
    let days = i64::from(days) - JULIAN_ORIGIN;
    let (cycle, day_of_cycle) = (days.div_euclid(DAYS_PER_4_YEARS), days.rem_euclid(DAYS_PER_4_YEARS) as u32);
    let year_of_cycle = (day_of_cycle / 365).min(3);
    let day_of_year = day_of_cycle - year_of_cycle * 365;
    // From March, every five months have 153 days.
    let months_passed = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * months_passed + 2) / 5 + 1;
    let (month, next_year) = if months_passed < 10 { (months_passed + 3, 0) } else { (months_passed - 9, 1) };
    ((cycle * 4 + i64::from(year_of_cycle + next_year)) as i32, month, day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_julian_day_keeps_its_year_month_and_day() {
        let mut days = -719_164;
        for year in 1..=1582 {
            let february = if year % 4 == 0 { 29 } else { 28 };
            for (month, length) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
                for day in (1..=length).filter(|&day| (year, month, day) <= (1582, 10, 4)) {
                    let is_julian_only = (month, day) == (2, 29) && year % 100 == 0 && year % 400 != 0;
                    let expected = if is_julian_only { Err(JulianOnly(year, 2, 29)) } else { Ok((year, month, day)) };
                    assert_eq!(Calendar::Hybrid.date(days).map(Date::ymd), expected);
                    days += 1;
                }
            }
        }
        assert_eq!(Calendar::Hybrid.date(days).map(Date::ymd), Ok((1582, 10, 15)));
    }

    #[test]
    fn only_old_hybrid_days_move() {
        let mut random = fastrand::Rng::with_seed(1582);
        for days in (0..10_000).map(|_| random.i32(..)).chain([i32::MIN, i32::MAX]) {
            assert_eq!(Calendar::Proleptic.date(days), Ok(Date(days)));
            assert!(Calendar::Hybrid.date(days) == Ok(Date(days)) || days < FIRST_GREGORIAN_DAY);
        }
    }
}
