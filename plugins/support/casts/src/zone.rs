//! The job's time zone, a value at a time.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rowferry_sdk::{Result, Timestamp, zones};

use crate::Fault;

const DAY: i64 = 86_400;
const MOST_DAYS_KEPT: usize = 50_000;

pub struct Zone {
    name: String,
    /// The offset on each day that was asked about, or none if the clocks change near it. A call to the
    /// host costs more than a conversion.
    days: RefCell<BTreeMap<i64, Option<i32>>>,
}

impl Zone {
    pub fn new(name: &str) -> Result<Self> {
        zones::offsets_at_instants(name, &[0])?;
        Ok(Self { name: name.to_owned(), days: RefCell::default() })
    }

    pub fn wall_clock(&self, instant: Timestamp) -> Result<Timestamp, Fault> {
        let ask = || zones::offsets_at_instants(&self.name, &[instant.seconds]).ok()?.pop();
        shifted(instant, self.steady_offset(instant.seconds).or_else(ask).ok_or(Fault::OutOfRange)?)
    }

    pub fn instant(&self, wall_clock: Timestamp) -> Result<Timestamp, Fault> {
        shifted(wall_clock, -self.offset(wall_clock)?)
    }

    /// As in Java, a time that was skipped moves forward, and one that came twice is the second.
    pub fn offset(&self, wall_clock: Timestamp) -> Result<i32, Fault> {
        let ask = || {
            let (before, after) = zones::offsets_at_wall_clocks(&self.name, &[wall_clock.seconds]).ok()?.pop()?;
            Some(before.min(after))
        };
        self.steady_offset(wall_clock.seconds).or_else(ask).ok_or(Fault::OutOfRange)
    }

    fn steady_offset(&self, seconds: i64) -> Option<i32> {
        let (day, mut days) = (seconds.div_euclid(DAY), self.days.borrow_mut());
        if days.len() > MOST_DAYS_KEPT {
            days.clear();
        }
        *days.entry(day).or_insert_with(|| {
            let midnights = [-1, 0, 1, 2].map(|next| (day + next).saturating_mul(DAY));
            let offsets = zones::offsets_at_instants(&self.name, &midnights).ok()?;
            offsets.first().copied().filter(|first| offsets.iter().all(|offset| offset == first))
        })
    }
}

pub fn shifted(time: Timestamp, seconds: i32) -> Result<Timestamp, Fault> {
    Ok(Timestamp { seconds: time.seconds.checked_add(seconds.into()).ok_or(Fault::OutOfRange)?, ..time })
}
