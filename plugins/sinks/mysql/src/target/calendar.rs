//! DATE, DATETIME and TIMESTAMP.

use std::ops::RangeInclusive;

use rowferry_sdk::{Column, DataType, Date, Result, Timestamp, Value, Values, zones};

use super::time::{NANOS_PER_SECOND, Tick};
use super::{Family, Fit, Target, all_fit};
use crate::conversion::Conversion;
use crate::fit_error::FitError;
use crate::source_time::{SourceTime, shifted};

const SECONDS_PER_DAY: i64 = 86_400;
/// 0001-01-01 00:00:00 to 9999-12-31 23:59:59.
const WALL_CLOCK_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// Second 0 stands for MySQL's zero date.
const INSTANT_SECONDS: RangeInclusive<i64> = 1..=i32::MAX as i64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalendarKind {
    Date,
    DateTime,
    /// MySQL's TIMESTAMP, which is an instant.
    Timestamp,
}

pub struct Calendar {
    kind: CalendarKind,
    tick: Tick,
    time_zone: String,
}

impl Calendar {
    pub fn new(kind: CalendarKind, fraction_digits: u32, time_zone: &str) -> Self {
        Self { kind, tick: Tick::new(fraction_digits), time_zone: time_zone.to_owned() }
    }

    fn seconds(&self) -> RangeInclusive<i64> {
        if self.kind == CalendarKind::Timestamp { INSTANT_SECONDS } else { WALL_CLOCK_SECONDS }
    }

    /// Each row's time on the column's own clock: UTC for an instant, else the wall clock.
    fn read(&self, column: &Column) -> Result<Vec<Result<Timestamp, FitError>>> {
        let wants_instants = self.kind == CalendarKind::Timestamp;
        let mut times = Vec::with_capacity(column.len());
        let (mut rows_to_shift, mut seconds) = (Vec::new(), Vec::new());
        for (row, value) in column.iter().enumerate() {
            times.push(SourceTime::read(&value).map(|source| {
                let (SourceTime::WallClock(time) | SourceTime::Instant(time)) = source;
                if matches!(source, SourceTime::Instant(_)) != wants_instants {
                    rows_to_shift.push(row);
                    seconds.push(time.seconds);
                }
                time
            }));
        }
        if !seconds.is_empty() {
            for (row, shift) in rows_to_shift.into_iter().zip(self.shifts(&seconds)?) {
                times[row] = times[row].and_then(|time| Ok(shifted(time, shift?)));
            }
        }
        Ok(times)
    }

    /// The seconds to add to times of the other clock.
    fn shifts(&self, seconds: &[i64]) -> Result<Vec<Result<i32, FitError>>> {
        if self.kind != CalendarKind::Timestamp {
            return Ok(zones::offsets_at_instants(&self.time_zone, seconds)?.into_iter().map(Ok).collect());
        }
        // Of a time that came twice, the offset before the change gives the first.
        let to_utc =
            |(before, after): (i32, i32)| if before < after { Err(FitError::SkippedTime) } else { Ok(-before) };
        Ok(zones::offsets_at_wall_clocks(&self.time_zone, seconds)?.into_iter().map(to_utc).collect())
    }

    fn fit(&self, time: Timestamp) -> Result<Fit<Value<'static>>, FitError> {
        let rounded = self.tick.round(time.nanos.into()).map(|nanos| {
            let carry = i32::from(nanos == u64::from(NANOS_PER_SECOND));
            shifted(Timestamp { nanos: nanos as u32 % NANOS_PER_SECOND, ..time }, carry)
        });
        let is_in_range = self.seconds().contains(&rounded.value.seconds);
        match self.kind {
            CalendarKind::Date if time.nanos != 0 || time.seconds % SECONDS_PER_DAY != 0 => Err(FitError::HasTimeOfDay),
            CalendarKind::Timestamp if !is_in_range => Err(FitError::OutsideTimestampRange),
            _ if !is_in_range => Err(FitError::OutOfRange),
            CalendarKind::Date => Ok(Fit::exact(Value::Date(Date((time.seconds / SECONDS_PER_DAY) as i32)))),
            CalendarKind::DateTime => Ok(rounded.map(Value::Timestamp)),
            CalendarKind::Timestamp => Ok(rounded.map(Value::Instant)),
        }
    }
}

impl Target for Calendar {
    fn family(&self) -> Family {
        Family::Calendar(self.kind, self.tick)
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        use DataType as T;
        let is_typed = matches!(input, T::Date | T::Timestamp | T::Instant);
        let has_room_for_digits =
            matches!(input, T::Int32 | T::Int64 | T::UInt32 | T::UInt64 | T::Decimal { precision: 8.., scale: 0 });
        (is_typed || has_room_for_digits || input.is_text()).then_some(match self.kind {
            CalendarKind::Date => T::Date,
            CalendarKind::DateTime => T::Timestamp,
            CalendarKind::Timestamp => T::Instant,
        })
    }

    fn holds(&self, column: &Column) -> bool {
        let range = self.seconds();
        match column.values() {
            Values::Int32(days) => all_fit(column, days, |&day| range.contains(&Date(day).midnight().seconds)),
            Values::Timestamp(seconds, nanos) => {
                all_fit(column, seconds, |second| range.contains(second))
                    && all_fit(column, nanos, |&nanos| self.tick.divides(nanos))
            }
            _ => false,
        }
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let times = self.read(conversion.input)?;
        conversion.run(|row, _, _| self.fit(times[row]?))
    }
}
