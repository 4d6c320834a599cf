//! Functions that go between wall clocks and instants.

use rowferry_sdk::{Context, DataType as T, Error, Result, Timestamp as DateTime, Value};

use super::Parameter::*;
use super::{Function, function, times};
use crate::cast::cast;
use crate::cast::spelling::Spellings;
use crate::expression::{Call, Expr};
use crate::time_zones::{Repeated, in_range, known, to_instant, to_wall_clock};
use crate::values::is_dated;

pub const ALL: &[Function] = &[
    function(&["current_timestamp", "now"], &[], |call| now(call.context, &T::Timestamp)),
    function(&["current_date"], &[], |call| now(call.context, &T::Date)),
    function(&["unix_timestamp"], &[Optional(&Any), Optional(&Text)], |mut call| {
        let context = call.context;
        let is_text = call.arguments.first().is_some_and(|time| time.data_type.is_text());
        let time = match call.arguments.len() {
            0 => now(context, &T::Instant)?,
            1 if is_text => times::read(call.arguments.remove(0), Spellings::Pattern, context)?,
            // Hive has no use for the pattern of what is a time already.
            _ if is_dated(call.type_of(0)) => call.arguments.remove(0),
            1 => call.arguments.remove(0),
            _ => times::parse_as_hive(call)?,
        };
        Call::new([Instant.convert(time, context)?], context).strict(T::Int64, move |row| {
            // Hive cuts a timestamp's milliseconds toward 1970.
            let time = row.time(0);
            Ok(Value::Int(time.seconds + i64::from(!is_text && time.seconds < 0 && time.nanos >= 1_000_000)))
        })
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
        let Some(pattern) = pattern else { return cast(time, &T::Text, context) };
        times::format(Call::new([time, pattern], context))
    }),
    function(&["timestamp_millis"], &[Integer], |call| since_1970(call, 1000)),
    function(&["from_iso8601"], &[Text], |call| {
        call.strict(T::Instant, |row| {
            Ok(Value::Instant(parse_iso(row.text(0)).ok_or("it is not a time such as 2024-01-31T08:00:00+08:00")?))
        })
    }),
    function(&["from_utc_timestamp"], &[Any, Text], |call| convert_as_hive(call, None, Some(1))),
    function(&["to_utc_timestamp"], &[Any, Text], |call| convert_as_hive(call, Some(1), None)),
    function(&["convert_tz"], &[Any, Text, Text], |call| convert(call, Some(1), Some(2), Repeated::First)),
];

/// The run's start, so that all rows and a resumed run agree on it.
fn now(context: &Context, data_type: &T) -> Result<Expr> {
    let start = Expr::constant(T::Instant, Value::Instant(DateTime { seconds: context.started_at, nanos: 0 }))?;
    cast(start, data_type, context)
}

fn since_1970(call: Call<'_>, per_second: i64) -> Result<Expr> {
    let context = call.context;
    let instant = call.strict(T::Instant, move |row| {
        let (seconds, rest) = (row.int(0).div_euclid(per_second), row.int(0).rem_euclid(per_second));
        in_range(DateTime { seconds, nanos: (rest * (1_000_000_000 / per_second)) as u32 }).map(Value::Instant)
    })?;
    cast(instant, &T::Timestamp, context)
}

/// Hive takes a zone that Java does not know for UTC, and its versions differ on a time that came twice.
fn convert_as_hive(mut call: Call<'_>, from: Option<usize>, to: Option<usize>) -> Result<Expr> {
    if !is_spelled_for_java(&call.fixed_text(1, "a time zone")?) {
        return Err(Error::new("Hive would take this zone for UTC; write it as Asia/Shanghai or GMT+08:00"));
    }
    if call.type_of(0).is_text() {
        let time = call.arguments.remove(0);
        call.arguments.insert(0, Timestamp.convert(time, call.context)?);
    }
    convert(call, from, to, Repeated::Fault)
}

/// The host takes a zone's name in any case, and more ways to write an offset.
fn is_spelled_for_java(zone: &str) -> bool {
    const ODD_WORDS: &str =
        "au es of BajaNorte BajaSur CHAT ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo";
    let is_right = |word: &str| {
        let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
        let is_title = capitals == 1 && word.starts_with(|sign: char| sign.is_ascii_uppercase());
        is_title || capitals == word.len() && capitals <= 3 || ODD_WORDS.split(' ').any(|odd| odd == word)
    };
    let has_bare_offset = zone.starts_with(['+', '-']) || zone.starts_with("UTC") && zone != "UTC";
    !has_bare_offset && zone.split(|sign: char| !sign.is_ascii_alphabetic()).all(is_right)
}

/// `from` and `to` are the arguments that name the zones, or none for UTC. An instant needs no `from`.
fn convert(mut call: Call<'_>, from: Option<usize>, to: Option<usize>, repeated: Repeated) -> Result<Expr> {
    let zone = |argument: Option<usize>| argument.map_or(Ok("UTC".into()), |at| call.fixed_text(at, "a time zone"));
    let (from, to, context) = (known(&zone(from)?)?, zone(to)?, call.context);
    let instant = match call.arguments.swap_remove(0) {
        instant if instant.data_type == T::Instant => instant,
        time => to_instant(Call::new([AnyTimestamp.convert(time, context)?], context), &from, repeated)?,
    };
    to_wall_clock(Call::new([instant], context), &to)
}

/// The offset is `Z`, `+08:00`, `+0800` or `+08`.
fn parse_iso(text: &str) -> Option<DateTime> {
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
    let time = DateTime::parse(clock).filter(|_| hours < 24 && minutes < 60)?;
    Some(DateTime { seconds: time.seconds - east, ..time })
}
