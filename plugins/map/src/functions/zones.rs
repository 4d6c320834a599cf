//! Functions that go between wall clocks and instants. The host knows the zones.

use rowferry_sdk::{Context, DataType as T, Result, Timestamp as Moment, Value, zones};

use super::Parameter::*;
use super::times::{self, OUT_OF_RANGE};
use super::{Function, function};
use crate::cast::cast;
use crate::expression::{Call, Expr, Outcome, Vector};

pub const ALL: &[Function] = &[
    function(&["current_timestamp", "now"], &[], |call| now(call.context, &T::Timestamp)),
    function(&["current_date"], &[], |call| now(call.context, &T::Date)),
    function(&["unix_timestamp"], &[Optional(&Any), Optional(&Text)], |mut call| {
        let context = call.context;
        let time = match call.arguments.len() {
            0 => now(context, &T::Instant)?,
            1 => call.arguments.remove(0),
            _ => times::parse(call)?,
        };
        Call::new([Instant.convert(time, context)?], context)
            .strict(T::Int64, |row| Ok(Value::Int(row.time(0).seconds)))
    }),
    function(&["unix_millis"], &[Instant], |call| {
        call.strict(T::Int64, |row| {
            let time = in_range(row.time(0))?;
            Ok(Value::Int(time.seconds * 1000 + i64::from(time.nanos / 1_000_000)))
        })
    }),
    function(&["from_unixtime"], &[Integer, Optional(&Text)], |mut call| {
        let (context, pattern) = (call.context, call.arguments.split_off(1).pop());
        let time = since_1970(call, 1)?;
        let Some(pattern) = pattern else { return Ok(time) };
        times::format(Call::new([time, pattern], context))
    }),
    function(&["timestamp_millis"], &[Integer], |call| since_1970(call, 1000)),
    function(&["from_iso8601"], &[Text], |call| {
        call.strict(T::Instant, |row| {
            Ok(Value::Instant(parse_iso(row.text(0)).ok_or("it is not a time such as 2024-01-31T08:00:00+08:00")?))
        })
    }),
    function(&["from_utc_timestamp"], &[Any, Text], |call| convert(call, None, Some(1))),
    function(&["to_utc_timestamp"], &[Any, Text], |call| convert(call, Some(1), None)),
    function(&["convert_tz"], &[Any, Text, Text], |call| convert(call, Some(1), Some(2))),
];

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

/// The call's argument is a wall-clock time. One that came twice is taken as the first.
pub fn to_instant(call: Call<'_>, zone: &str) -> Result<Expr> {
    let zone = known(zone)?;
    call.by_columns(T::Instant, move |arguments, output| {
        let offsets = zones::offsets_at_wall_clocks(&zone, &seconds(&arguments[0], output.rows))?;
        offsets.into_iter().enumerate().try_for_each(|(index, (before, after))| {
            output.push(match arguments[0].get(index) {
                Value::Timestamp(_) if before < after => Err(format!("the clocks skipped this time in {zone}").into()),
                Value::Timestamp(time) => moved(time, -before).map(Value::Instant),
                _ => Ok(Value::Null),
            })
        })
    })
}

fn known(zone: &str) -> Result<String> {
    zones::offsets_at_instants(zone, &[0]).map(|_| zone.to_owned())
}

fn seconds(times: &Vector<'_>, rows: usize) -> Vec<i64> {
    let seconds = |index| match times.get(index) {
        Value::Timestamp(time) | Value::Instant(time) => time.seconds,
        _ => 0,
    };
    (0..rows).map(seconds).collect()
}

fn in_range(time: Moment) -> Outcome<Moment> {
    Ok(time.date().map(|_| time).ok_or(OUT_OF_RANGE)?)
}

fn moved(time: Moment, seconds: i32) -> Outcome<Moment> {
    in_range(Moment { seconds: time.seconds.saturating_add(seconds.into()), ..time })
}

/// The run's start, so that all rows and a resumed run agree on it.
fn now(context: &Context, data_type: &T) -> Result<Expr> {
    let start = Expr::constant(T::Instant, Value::Instant(Moment { seconds: context.started_at, nanos: 0 }))?;
    cast(start, data_type, context)
}

fn since_1970(call: Call<'_>, per_second: i64) -> Result<Expr> {
    let context = call.context;
    let instant = call.strict(T::Instant, move |row| {
        let (seconds, rest) = (row.int(0).div_euclid(per_second), row.int(0).rem_euclid(per_second));
        in_range(Moment { seconds, nanos: (rest * (1_000_000_000 / per_second)) as u32 }).map(Value::Instant)
    })?;
    cast(instant, &T::Timestamp, context)
}

/// `from` and `to` are the arguments that name the zones, or none for UTC. An instant needs no `from`.
fn convert(mut call: Call<'_>, from: Option<usize>, to: Option<usize>) -> Result<Expr> {
    let zone = |argument: Option<usize>| argument.map_or(Ok("UTC".into()), |at| call.fixed_text(at, "a time zone"));
    let (from, to, context) = (known(&zone(from)?)?, zone(to)?, call.context);
    let instant = match call.arguments.swap_remove(0) {
        instant if instant.data_type == T::Instant => instant,
        time => to_instant(Call::new([Timestamp.convert(time, context)?], context), &from)?,
    };
    to_wall_clock(Call::new([instant], context), &to)
}

/// The offset is `Z`, `+08:00`, `+0800` or `+08`.
fn parse_iso(text: &str) -> Option<Moment> {
    let (clock, offset) = text.split_at(text.rfind(['Z', '+', '-']).filter(|&at| text[..at].contains(':'))?);
    let (sign, digits) = (&offset[..1], offset[1..].replacen(':', "", 1));
    let digits = Some(digits).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_digit()))?;
    let (hours, minutes): (i64, i64) = match (sign, digits.len()) {
        ("Z", 0) => (0, 0),
        ("+" | "-", 2) => (digits.parse().ok()?, 0),
        ("+" | "-", 4) => (digits[..2].parse().ok()?, digits[2..].parse().ok()?),
        _ => return None,
    };
    let east = (hours * 3600 + minutes * 60) * if sign == "-" { -1 } else { 1 };
    let time = Moment::parse(clock).filter(|_| hours < 24 && minutes < 60)?;
    Some(Moment { seconds: time.seconds - east, ..time })
}
