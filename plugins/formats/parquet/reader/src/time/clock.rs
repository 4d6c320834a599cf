//! Undoing what a writer did to its timestamps.

use std::rc::Rc;

use rowferry_columnar::{SECONDS_PER_DAY, read_day};
use rowferry_sdk::calendar::{Calendar, JAVA_HISTORY_START, WINTER_AND_SUMMER};
use rowferry_sdk::{Error, Reject, Result, zones};

pub enum Step {
    /// Keeps the year, month and day that the count of days has in this calendar, which may be unknown.
    Rebase(Option<Calendar>),
    /// From an instant to the wall clock in this zone.
    Show(String),
    /// The same, with the offsets of `java.util.TimeZone`.
    ShowAsOldJava(String),
    /// To the instant at which this zone's clock showed what old Java would show.
    RebaseInstant(String),
    /// Fails at a time before this, for want of a zone. The text says whose, and what to set.
    LackZone { before: i64, advice: &'static str },
}

/// The steps from the stored seconds to those that the writer meant.
#[derive(Clone, Default)]
pub struct Clock(Rc<[Step]>);

impl Clock {
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        Self(steps.into_iter().collect())
    }

    /// A reject's `row` is an index into `seconds`.
    pub fn correct(&self, seconds: &mut [i64], rejects: &mut Vec<Reject>) -> Result<()> {
        for step in self.0.iter() {
            match step {
                Step::Rebase(calendar) => {
                    for (index, second) in seconds.iter_mut().enumerate() {
                        *second = rebase_second(*calendar, *second, index, rejects)?;
                    }
                }
                Step::Show(zone) => show(zone, seconds, None)?,
                Step::ShowAsOldJava(zone) => show(zone, seconds, Some(standard_offset(zone)?))?,
                Step::RebaseInstant(zone) => rebase_instants(zone, seconds, rejects)?,
                Step::LackZone { before, advice } if seconds.iter().any(|second| second < before) => {
                    let message = format!("the file does not name the time zone of its timestamps; {advice}");
                    return Err(Error::new(message).at_setting("assume_time_zone"));
                }
                Step::LackZone { .. } => {}
            }
        }
        Ok(())
    }
}

fn offsets(zone: &str, instants: &[i64]) -> Result<Vec<i32>> {
    zones::offsets_at_instants(zone, instants).map_err(|_| {
        Error::new(format!("the file's time zone \"{zone}\" is unknown; leave the column out, or write it in another"))
    })
}

fn standard_offset(zone: &str) -> Result<i32> {
    Ok(offsets(zone, &WINTER_AND_SUMMER)?.into_iter().min().unwrap_or_default())
}

fn show(zone: &str, seconds: &mut [i64], early_offset: Option<i32>) -> Result<()> {
    for (offset, second) in offsets(zone, seconds)?.into_iter().zip(seconds) {
        *second += i64::from(early_offset.filter(|_| *second < JAVA_HISTORY_START).unwrap_or(offset));
    }
    Ok(())
}

fn rebase_instants(zone: &str, seconds: &mut [i64], rejects: &mut Vec<Reject>) -> Result<()> {
    let old: Vec<_> = (0..seconds.len()).filter(|&index| seconds[index] < JAVA_HISTORY_START).collect();
    if old.is_empty() {
        return Ok(());
    }
    let standard = i64::from(standard_offset(zone)?);
    let shown =
        old.iter().map(|&index| rebase_second(Some(Calendar::Hybrid), seconds[index] + standard, index, rejects));
    let shown = shown.collect::<Result<Vec<_>>>()?;
    for ((index, wall_clock), (offset, _)) in
        old.into_iter().zip(&shown).zip(zones::offsets_at_wall_clocks(zone, &shown)?)
    {
        seconds[index] = wall_clock - i64::from(offset);
    }
    Ok(())
}

fn rebase_second(calendar: Option<Calendar>, second: i64, index: usize, rejects: &mut Vec<Reject>) -> Result<i64> {
    // Millions of years away, no calendar makes a difference to whoever refuses the value.
    let Ok(day) = i32::try_from(second.div_euclid(SECONDS_PER_DAY)) else { return Ok(second) };
    Ok(i64::from(read_day(calendar, day, index, rejects)?) * SECONDS_PER_DAY + second.rem_euclid(SECONDS_PER_DAY))
}
