//! Dates and times as sources hold them: typed, as text, or as digits.

use rowferry_casts::numeral::split_digits;
use rowferry_sdk::{Date, Timestamp, Value};

use crate::fit_error::FitError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceTime {
    WallClock(Timestamp),
    Instant(Timestamp),
}

impl SourceTime {
    pub fn read(value: &Value<'_>) -> Result<Self, FitError> {
        match *value {
            Value::Date(date) => Ok(Self::WallClock(date.midnight())),
            Value::Timestamp(time) => Ok(Self::WallClock(time)),
            Value::Instant(time) => Ok(Self::Instant(time)),
            Value::Text(text) => Self::parse(text.trim_ascii()),
            Value::Null => Err(FitError::Null),
            _ => parse_compact(&value.to_string()).map(Self::WallClock).ok_or(FitError::NotADate),
        }
    }

    fn parse(text: &str) -> Result<Self, FitError> {
        let wall_clock = Timestamp::parse(text).or_else(|| parse_compact(text));
        wall_clock.map(Self::WallClock).or_else(|| parse_with_offset(text).map(Self::Instant)).ok_or_else(|| {
            match split_digits(text) {
                ("", "") => FitError::EmptyText,
                (first, rest) if matches!(first.len(), 1 | 2) && rest.starts_with(['/', '-', '.']) => {
                    FitError::AmbiguousDate
                }
                _ => FitError::NotADate,
            }
        })
    }
}

/// Reads `20240131` or `20240131080000`.
fn parse_compact(text: &str) -> Option<Timestamp> {
    let (digits, "") = split_digits(text) else { return None };
    let pair = |at: usize| digits.get(at..at + 2)?.parse::<u32>().ok();
    let seconds = match digits.len() {
        8 => 0,
        14 => seconds_of_day(pair(8)?, pair(10)?, pair(12)?)?,
        _ => return None,
    };
    let date = Date::from_ymd(digits[..4].parse().ok()?, pair(4)?, pair(6)?)?;
    Some(shifted(date.midnight(), seconds))
}

/// Reads a date and time that ends in `Z`, `+08`, `+0800` or `+08:00`, and gives it in UTC.
fn parse_with_offset(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.split_at(text.rfind(['Z', '+', '-'])?);
    // In `2024-01-31-08`, the end could as well be an hour.
    let local = Timestamp::parse(local.trim_ascii_end()).filter(|_| local.contains(':'))?;
    let offset = match zone.split_at(1) {
        ("Z", "") => 0,
        ("+", size) => parse_offset(size)?,
        ("-", size) => -parse_offset(size)?,
        _ => return None,
    };
    Some(shifted(local, -offset))
}

fn parse_offset(text: &str) -> Option<i32> {
    let (hours, rest) = text.split_at_checked(2)?;
    let minutes = if rest.is_empty() { "00" } else { rest.strip_prefix(':').unwrap_or(rest) };
    let pair = |text: &str| text.parse().ok().filter(|_| text.len() == 2);
    seconds_of_day(pair(hours)?, pair(minutes)?, 0)
}

fn seconds_of_day(hours: u32, minutes: u32, seconds: u32) -> Option<i32> {
    (hours < 24 && minutes < 60 && seconds < 60).then(|| (hours * 3600 + minutes * 60 + seconds) as i32)
}

/// Saturates: a time that far out is beyond every column's range anyway.
pub fn shifted(time: Timestamp, seconds: i32) -> Timestamp {
    Timestamp { seconds: time.seconds.saturating_add(seconds.into()), ..time }
}
