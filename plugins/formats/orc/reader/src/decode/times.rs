//! Dates and timestamps.

use rowferry_columnar::{SECONDS_PER_DAY, read_day};
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Reject, Result, Values};

use super::{Content, Presence, Source, numbers};
use crate::damaged;
use crate::encoding::{Runs, Sign};
use crate::metadata::messages::StreamKind;
use crate::time_rules::Clock;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_MILLISECOND: i64 = 1_000_000;

pub struct Dates {
    days: Runs<i64>,
    calendar: Option<Calendar>,
}

impl Dates {
    pub fn new(source: &Source, calendar: Option<Calendar>) -> Result<Self> {
        Ok(Self { days: source.integers(StreamKind::Data, Sign::Signed)?, calendar })
    }
}

impl Content for Dates {
    fn slot_bytes(&self) -> u64 {
        4
    }

    fn read(&mut self, presence: &Presence, rejects: &mut Vec<Reject>) -> Result<Values> {
        let mut days = numbers::narrow(self.days.take(presence.values())?)?;
        for (index, day) in days.iter_mut().enumerate() {
            *day = read_day(self.calendar, *day, index, rejects)?;
        }
        Ok(Values::Int32(presence.spread(days)))
    }

    fn is_finished(&mut self) -> Result<bool> {
        self.days.is_finished()
    }
}

pub struct Timestamps {
    seconds: Runs<i64>,
    fractions: Runs<i64>,
    clock: Clock,
    calendar: Option<Calendar>,
}

impl Timestamps {
    pub fn new(source: &Source, clock: Clock, calendar: Option<Calendar>) -> Result<Self> {
        let seconds = source.integers(StreamKind::Data, Sign::Signed)?;
        Ok(Self { seconds, fractions: source.integers(StreamKind::Secondary, Sign::Unsigned)?, clock, calendar })
    }
}

impl Content for Timestamps {
    fn slot_bytes(&self) -> u64 {
        12
    }

    fn read(&mut self, presence: &Presence, rejects: &mut Vec<Reject>) -> Result<Values> {
        let count = presence.values();
        let impossible = || damaged("a timestamp is out of range");
        let (mut seconds, mut nanos) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (&stored, &fraction) in self.seconds.take(count)?.iter().zip(self.fractions.take(count)?) {
            let (second, nano) = instant(self.clock.epoch, stored, fraction).ok_or_else(impossible)?;
            seconds.push(second);
            nanos.push(nano);
        }
        self.clock.show(&mut seconds)?;
        for (index, second) in seconds.iter_mut().enumerate() {
            let day = i32::try_from(second.div_euclid(SECONDS_PER_DAY)).map_err(|_| impossible())?;
            *second += (i64::from(read_day(self.calendar, day, index, rejects)?) - i64::from(day)) * SECONDS_PER_DAY;
        }
        Ok(Values::Timestamp(presence.spread(seconds), presence.spread(nanos)))
    }

    fn is_finished(&mut self) -> Result<bool> {
        Ok(self.seconds.is_finished()? && self.fractions.is_finished()?)
    }
}

/// Seconds since 1970, rounded down, and nanoseconds.
fn instant(epoch: i64, stored_seconds: i64, fraction: i64) -> Option<(i64, u32)> {
    // The low three bits say how many trailing zeros were dropped.
    const FACTORS: [i32; 8] = [1, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let nanos = i64::from(i32::try_from(fraction >> 3).ok()?) * i64::from(FACTORS[(fraction & 7) as usize]);
    if nanos.abs() >= NANOS_PER_SECOND {
        return None;
    }
    let seconds = stored_seconds.checked_add(epoch)?;
    // Java divides milliseconds by 1,000, which rounds up before 1970, and other writers imitate
    // it. Arrow's writer rounds up too, but then stores a negative fraction.
    let was_rounded_up = nanos < 0 || seconds < 0 && nanos >= NANOS_PER_MILLISECOND;
    Some((seconds.checked_sub(was_rounded_up.into())?, nanos.rem_euclid(NANOS_PER_SECOND) as u32))
}
