//! The stored form of timestamps.

use rowferry_columnar::{SECONDS_PER_DAY, SKIPPED_DAYS, stored_second};
use rowferry_sdk::calendar::{Calendar, JAVA_HISTORY_START, WINTER_AND_SUMMER};
use rowferry_sdk::{Context, Result, Timestamp, zones};

use super::settings::{Settings, Timestamps};

#[derive(Clone)]
pub struct TimeRules {
    pub calendar: Calendar,
    pub timestamps: Timestamps,
    /// The zone that wall clocks are moved from, if they are.
    pub zone: Option<String>,
    /// Old Java's offset in that zone before [`JAVA_HISTORY_START`].
    standard_offset: i32,
    is_int96_calendar_unknown: bool,
}

impl TimeRules {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let offsets = zones::offsets_at_instants(&context.time_zone, &WINTER_AND_SUMMER)?;
        Ok(Self {
            calendar: settings.calendar().unwrap_or(Calendar::Proleptic),
            timestamps: settings.timestamps,
            zone: (settings.timestamps == Timestamps::Int96Utc).then(|| context.time_zone.clone()),
            standard_offset: offsets.into_iter().min().unwrap_or_default(),
            is_int96_calendar_unknown: settings.is_int96_calendar_unknown(),
        })
    }

    /// Says why a time cannot be stored, if it cannot.
    pub fn check(&self, time: Timestamp) -> Option<&'static str> {
        match self.timestamps {
            Timestamps::Int96 => (self.is_int96_calendar_unknown
                && time.seconds < i64::from(SKIPPED_DAYS.end) * SECONDS_PER_DAY)
                .then_some(
                    "Hive 3.1 and Hive 4 read a time before 1582-10-15 days apart; \
                     set calendar = \"proleptic\" for Hive 3.1, or \"hybrid\" for Hive 4",
                ),
            Timestamps::Int96Utc => self
                .is_skipped(time.seconds)
                .then_some("the clocks of the job's time_zone skipped this time; set timestamps = \"int96\""),
            Timestamps::Micros => (!time.nanos.is_multiple_of(1000))
                .then_some("the time is finer than a microsecond; set timestamps = \"int96\""),
        }
    }

    /// Whether no instant has this wall clock.
    fn is_skipped(&self, second: i64) -> bool {
        let offsets = self.zone.as_ref().and_then(|zone| zones::offsets_at_wall_clocks(zone, &[second]).ok());
        !self.is_before_history(second) && offsets.is_some_and(|offsets| offsets[0].0 < offsets[0].1)
    }

    fn is_before_history(&self, second: i64) -> bool {
        second - i64::from(self.standard_offset) < JAVA_HISTORY_START
    }

    /// The seconds that an INT96 holds for these wall clocks. Of a time that came twice Java takes the later.
    pub fn int96_seconds(&self, wall_clocks: impl Iterator<Item = i64>) -> Result<Vec<i64>> {
        let mut seconds: Vec<_> = wall_clocks.map(|second| stored_second(self.calendar, second)).collect();
        if let Some(zone) = &self.zone {
            for ((_, offset), second) in zones::offsets_at_wall_clocks(zone, &seconds)?.into_iter().zip(&mut seconds) {
                *second -= i64::from(if self.is_before_history(*second) { self.standard_offset } else { offset });
            }
        }
        Ok(seconds)
    }
}
