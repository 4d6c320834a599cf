//! Dates and times in the proleptic Gregorian calendar.
//!
//! Files can hold any count of days or seconds, and a message about one that is out of range has
//! to show it. So these types are plain counts, and every count prints.

pub mod calendar;
pub mod pattern;
#[cfg(feature = "zones")]
pub mod zone;

const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: u32 = 1_000_000_000;
const DAYS_PER_400_YEARS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. In years that start in March, the leap day comes last.
const DAYS_BEFORE_EPOCH: i64 = 719_468;
const YEARS_1_TO_9999: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// Days since 1970-01-01.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i32);

/// Nanoseconds: a time of day, or a signed span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

/// A date and time of day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    /// Since 1970-01-01 00:00:00, rounded down.
    pub seconds: i64,
    /// Below 1,000,000,000.
    pub nanos: u32,
}

impl Date {
    /// That day, if the calendar has it.
    pub fn from_ymd(year: i32, month: u32, day: u32) -> Option<Self> {
        let march_year = i64::from(year) - i64::from(month < 3);
        let day_of_year = (153 * ((i64::from(month) + 9) % 12) + 2) / 5 + i64::from(day) - 1;
        let leap_days = march_year.div_euclid(4) - march_year.div_euclid(100) + march_year.div_euclid(400);
        let date = Self((365 * march_year + leap_days + day_of_year - DAYS_BEFORE_EPOCH).try_into().ok()?);
        (date.ymd() == (year, month, day)).then_some(date)
    }

    /// The year, month and day.
    pub fn ymd(self) -> (i32, u32, u32) {
        let (year, month, day) = civil(self.0.into());
        (year as i32, month, day)
    }

    /// Reads `2024-01-31`. Months and days may have one digit, and `/` may stand for `-`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(if text.contains('/') { '/' } else { '-' });
        let year = digits(parts.next()?, 4..=4)?;
        let (month, day) = (digits(parts.next()?, 1..=2)?, digits(parts.next()?, 1..=2)?);
        Self::from_ymd(year as i32, month, day).filter(|_| parts.next().is_none())
    }

    /// The start of the day.
    pub fn midnight(self) -> Timestamp {
        Timestamp { seconds: i64::from(self.0) * SECONDS_PER_DAY, nanos: 0 }
    }

    /// Appends `2024-01-31`.
    pub fn write_text(self, out: &mut String) {
        write_day(self.0.into(), out);
    }
}

impl Time {
    /// Reads `08:00`, `08:00:00.123` or `-838:59:59`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (clock, fraction) = unsigned.split_once('.').map_or((unsigned, None), |(a, b)| (a, Some(b)));
        let mut parts = clock.split(':');
        let (hours, minutes) = (digits(parts.next()?, 1..=3)?, digits(parts.next()?, 2..=2)?);
        let seconds = match parts.next() {
            Some(seconds) => digits(seconds, 2..=2)?,
            None if fraction.is_none() => 0,
            None => return None,
        };
        let nanos = match fraction {
            Some(fraction) => digits(fraction, 1..=9)? * 10_u32.pow(9 - fraction.len() as u32),
            None => 0,
        };
        let span = i64::from(hours * 3600 + minutes * 60 + seconds) * i64::from(NANOS_PER_SECOND) + i64::from(nanos);
        let is_valid = minutes < 60 && seconds < 60 && parts.next().is_none();
        is_valid.then_some(Self(if text.starts_with('-') { -span } else { span }))
    }

    /// Appends `08:00:00.123`, with no trailing zeros in the fraction.
    pub fn write_text(self, out: &mut String) {
        if self.0 < 0 {
            out.push('-');
        }
        let (nanos, per_second) = (self.0.unsigned_abs(), u64::from(NANOS_PER_SECOND));
        write_clock(nanos / per_second, (nanos % per_second) as u32, out);
    }
}

impl Timestamp {
    /// Its day, if that is in the years 1 to 9999.
    pub fn date(self) -> Option<Date> {
        let days = self.seconds.div_euclid(SECONDS_PER_DAY);
        YEARS_1_TO_9999.contains(&days).then_some(Date(days as i32))
    }

    /// Whole seconds since midnight.
    pub fn seconds_of_day(self) -> u32 {
        self.seconds.rem_euclid(SECONDS_PER_DAY) as u32
    }

    /// Reads a date as [`Date::parse`] does, then optionally a space or `T` and a time of day.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((date, time)) = text.split_once([' ', 'T']) else {
            return Date::parse(text).map(Date::midnight);
        };
        let (nanos, per_second) = (Time::parse(time)?.0, i64::from(NANOS_PER_SECOND));
        if time.starts_with('-') || nanos >= SECONDS_PER_DAY * per_second {
            return None;
        }
        Some(Self {
            seconds: Date::parse(date)?.midnight().seconds + nanos / per_second,
            nanos: (nanos % per_second) as u32,
        })
    }

    /// Appends `2024-01-31 08:00:00.123`, with no trailing zeros in the fraction.
    pub fn write_text(self, out: &mut String) {
        write_day(self.seconds.div_euclid(SECONDS_PER_DAY), out);
        out.push(' ');
        write_clock(self.seconds_of_day().into(), self.nanos, out);
    }
}

fn civil(days: i64) -> (i64, u32, u32) {
    let days = days + DAYS_BEFORE_EPOCH;
    let (era, day_of_era) = (days.div_euclid(DAYS_PER_400_YEARS), days.rem_euclid(DAYS_PER_400_YEARS) as u32);
    // A century has 36,524 days and four years have 1,461, but for the leap day that ends the last.
    let century = (day_of_era / 36_524).min(3);
    let day_of_century = day_of_era - century * 36_524;
    let year_of_four = (day_of_century % 1461 / 365).min(3);
    let day_of_year = day_of_century % 1461 - year_of_four * 365;
    let month_from_march = (5 * day_of_year + 2) / 153;
    let month = (month_from_march + 2) % 12 + 1;
    let year_of_era = century * 100 + day_of_century / 1461 * 4 + year_of_four + u32::from(month < 3);
    (era * 400 + i64::from(year_of_era), month, day_of_year - (153 * month_from_march + 2) / 5 + 1)
}

pub(crate) fn digits(text: &str, count: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let is_digits = count.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_digits)
}

fn write_pair(separator: Option<char>, number: u32, out: &mut String) {
    out.extend(separator);
    out.push(char::from(b'0' + (number / 10) as u8));
    out.push(char::from(b'0' + (number % 10) as u8));
}

fn write_day(days: i64, out: &mut String) {
    let (year, month, day) = civil(days);
    if let Ok(year @ 0..=9999) = u32::try_from(year) {
        write_pair(None, year / 100, out);
        write_pair(None, year % 100, out);
    } else {
        out.push_str(&format!("{year:+05}"));
    }
    write_pair(Some('-'), month, out);
    write_pair(Some('-'), day, out);
}

fn write_clock(seconds: u64, nanos: u32, out: &mut String) {
    match seconds / 3600 {
        hours @ 0..100 => write_pair(None, hours as u32, out),
        hours => out.push_str(itoa::Buffer::new().format(hours)),
    }
    write_pair(Some(':'), (seconds / 60 % 60) as u32, out);
    write_pair(Some(':'), (seconds % 60) as u32, out);
    if nanos > 0 {
        // The added 1 in front keeps the leading zeros.
        let mut padded = itoa::Buffer::new();
        out.push('.');
        out.push_str(padded.format(u64::from(NANOS_PER_SECOND) + u64::from(nanos))[1..].trim_end_matches('0'));
    }
}
