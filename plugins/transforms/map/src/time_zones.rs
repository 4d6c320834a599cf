//! Conversions between wall clocks and instants. The host knows the zones.

use rowferry_sdk::{DataType as T, Error, Result, Timestamp, Value, zones};

use crate::expression::{Call, Expr, Fault, Outcome, Vector};

pub const OUT_OF_RANGE: &str = "the time is not in the years 1 to 9999";

/// What becomes of a wall-clock time that came twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeated {
    First,
    Fault,
}

/// The call's argument is an instant.
pub fn to_wall_clock(call: Call<'_>, zone: &str) -> Result<Expr> {
    let zone = known(zone)?;
    call.by_columns(T::Timestamp, move |arguments, output| {
        let offsets = zones::offsets_at_instants(&zone, &seconds(&arguments[0], output.rows))?;
        offsets.into_iter().enumerate().try_for_each(|(index, offset)| {
            output.push(match arguments[0].get(index) {
                Value::Instant(time) => moved(time, offset).map(Value::Timestamp),
                _ => Ok(Value::Null),
            })
        })
    })
}

/// The call's argument is a wall-clock time.
pub fn to_instant(call: Call<'_>, zone: &str, repeated: Repeated) -> Result<Expr> {
    let zone = known(zone)?;
    call.by_columns(T::Instant, move |arguments, output| {
        let offsets = zones::offsets_at_wall_clocks(&zone, &seconds(&arguments[0], output.rows))?;
        offsets.into_iter().enumerate().try_for_each(|(index, (before, after))| {
            output.push(match arguments[0].get(index) {
                Value::Timestamp(_) if before < after => Err(skipped(&zone)),
                Value::Timestamp(_) if before > after && repeated == Repeated::Fault => {
                    Err(format!("this time came twice in {zone}; convert_tz() takes the first").into())
                }
                Value::Timestamp(time) => moved(time, -before).map(Value::Instant),
                _ => Ok(Value::Null),
            })
        })
    })
}

/// Moves an instant by days or months of the job's zone. In a repeated hour it keeps the offset that it had.
pub fn shift_by_calendar(call: Call<'_>, add: impl Fn(Timestamp, i64) -> Option<Timestamp> + 'static) -> Result<Expr> {
    let zone = known(&call.context.time_zone)?;
    call.by_columns(T::Instant, move |arguments, output| {
        let starts = zones::offsets_at_instants(&zone, &seconds(&arguments[0], output.rows))?;
        let shift = |(index, &offset): (usize, &i32)| match (arguments[0].get(index), arguments[1].get(index)) {
            (Value::Instant(time), Value::Int(count)) => {
                Ok(Some(add(moved(time, offset)?, count).ok_or(OUT_OF_RANGE).map_err(Fault::from).and_then(in_range)?))
            }
            _ => Ok(None),
        };
        let clocks: Vec<Outcome<_>> = starts.iter().enumerate().map(shift).collect();
        let seconds = clocks.iter().map(|clock| if let Ok(Some(clock)) = clock { clock.seconds } else { 0 });
        let ends = zones::offsets_at_wall_clocks(&zone, &Vec::from_iter(seconds))?;
        clocks.into_iter().zip(starts).zip(ends).try_for_each(|((clock, start), (before, after))| {
            output.push(clock.and_then(|clock| match clock {
                None => Ok(Value::Null),
                Some(_) if before < after => Err(skipped(&zone)),
                Some(clock) => moved(clock, -if start == after { after } else { before }).map(Value::Instant),
            }))
        })
    })
}

fn skipped(zone: &str) -> Fault {
    format!("the clocks skipped this time in {zone}").into()
}

pub fn known(zone: &str) -> Result<String> {
    // The host's message would repeat the text, and a missing comma can put a secret there.
    zones::offsets_at_instants(zone, &[0]).map(|_| zone.to_owned()).map_err(|_| {
        Error::new("that is not a time zone; use a name such as Asia/Shanghai, or an offset such as GMT+08:00")
    })
}

fn seconds(times: &Vector<'_>, rows: usize) -> Vec<i64> {
    let seconds = |index| match times.get(index) {
        Value::Timestamp(time) | Value::Instant(time) => time.seconds,
        _ => 0,
    };
    (0..rows).map(seconds).collect()
}

pub fn in_range(time: Timestamp) -> Outcome<Timestamp> {
    Ok(time.date().map(|_| time).ok_or(OUT_OF_RANGE)?)
}

fn moved(time: Timestamp, seconds: i32) -> Outcome<Timestamp> {
    in_range(Timestamp { seconds: time.seconds.saturating_add(seconds.into()), ..time })
}
