//! Functions of dates and wall-clock times, in the years 1 to 9999.

use rowferry_sdk::{Context, DataType as T, Date as Day, Error, Result, TimePattern, Timestamp as DateTime, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::cast::spelling::Spellings;
use crate::cast::{self, cast, try_cast};
use crate::expression::{Call, Expr, Outcome};
use crate::time_zones::{OUT_OF_RANGE, shift_by_calendar};

const NOT_IN_PATTERN: &str = "it is not a time in that pattern; try_to_date() or try_to_timestamp() would make it NULL";
const DAY: i64 = 86_400;

pub const ALL: &[Function] = &[
    function(&["year"], &[Date], |call| of_date(call, |date| date.ymd().0)),
    function(&["quarter"], &[Date], |call| of_date(call, |date| date.ymd().1.div_ceil(3) as i32)),
    function(&["month"], &[Date], |call| of_date(call, |date| date.ymd().1 as i32)),
    function(&["day", "dayofmonth"], &[Date], |call| of_date(call, |date| date.ymd().2 as i32)),
    function(&["dayofweek"], &[Date], |call| of_date(call, |date| (days_since_monday(date) + 1) % 7 + 1)),
    function(&["dayofyear"], &[Date], |call| of_date(call, day_of_year)),
    // An ISO week belongs to the year of its Thursday.
    function(&["weekofyear"], &[Date], |call| {
        of_date(call, |date| (day_of_year(Day(date.0 - days_since_monday(date) + 3)) + 6) / 7)
    }),
    function(&["hour"], &[Any], |call| of_clock(call, 3600)),
    function(&["minute"], &[Any], |call| of_clock(call, 60)),
    function(&["second"], &[Any], |call| of_clock(call, 1)),
    function(&["date_add"], &[Date, Integer], |call| shift(call, Unit::Seconds(DAY))),
    function(&["date_sub"], &[Date, Integer], |call| shift(call, Unit::Seconds(-DAY))),
    function(&["add_months"], &[Date, Integer], |call| {
        call.strict(T::Date, |row| {
            let (date, is_last) = (in_range(row.date(0))?, |date| last_day(date) == date);
            let moved = add_months(date, row.int(1)).ok_or(OUT_OF_RANGE)?;
            Ok(Value::Date(in_range(if is_last(date) { last_day(moved) } else { moved })?))
        })
    }),
    function(&["last_day"], &[Date], |call| {
        call.strict(T::Date, |row| Ok(Value::Date(last_day(in_range(row.date(0))?))))
    }),
    function(&["datediff"], &[Date, Date], |call| {
        call.strict(T::Int32, |row| Ok(Value::Int(i64::from(row.date(0).0) - i64::from(row.date(1).0))))
    }),
    function(&["date_trunc"], &[Text, AnyTimestamp], |call| {
        let unit = Unit::named(&call.fixed_text(0, "the unit")?)?;
        truncate(call, 1, unit)
    }),
    function(&["trunc"], &[Date, Text], |mut call| {
        let (context, months) = match call.fixed_text(1, "the unit")?.as_str() {
            "MM" | "MON" | "MONTH" => (call.context, 1),
            "Q" | "QUARTER" => (call.context, 3),
            "YY" | "YYYY" | "YEAR" => (call.context, 12),
            _ => return Err(Error::new("the unit must be MM, Q or YYYY, in capitals; for a number, use truncate()")),
        };
        let time = cast(call.arguments.remove(0), &T::Timestamp, context)?;
        cast(truncate(Call::new([time], context), 0, Unit::Months(months))?, &T::Date, context)
    }),
    function(&["date_format"], &[Timestamp, Text], format),
    function(&["to_timestamp"], &[Any, Optional(&Text)], parse),
    function(&["try_to_timestamp"], &[Any, Optional(&Text)], |call| parse(Call { is_lenient: true, ..call })),
    function(&["to_date"], &[Any, Optional(&Text)], |call| to_date(call, Spellings::Day)),
    function(&["date"], &[Any, Optional(&Text)], |call| to_date(call, Spellings::Cast)),
    function(&["try_to_date"], &[Any, Optional(&Text)], |call| {
        to_date(Call { is_lenient: true, ..call }, Spellings::All)
    }),
];

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds(i64),
    Months(i64),
}

impl Unit {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().trim_end_matches('s') {
            "second" => Self::Seconds(1),
            "minute" => Self::Seconds(60),
            "hour" => Self::Seconds(3600),
            "day" => Self::Seconds(DAY),
            "week" => Self::Seconds(7 * DAY),
            "month" => Self::Months(1),
            "quarter" => Self::Months(3),
            "year" => Self::Months(12),
            _ => return Err(Error::new("the unit must be second, minute, hour, day, week, month, quarter or year")),
        })
    }

    pub fn backwards(self) -> Self {
        match self {
            Self::Seconds(seconds) => Self::Seconds(-seconds),
            Self::Months(months) => Self::Months(-months),
        }
    }

    pub fn is_of_calendar(self) -> bool {
        !matches!(self, Self::Seconds(seconds) if seconds % DAY != 0)
    }

    pub fn add(self, time: DateTime, count: i64) -> Option<DateTime> {
        let seconds = match self {
            Self::Seconds(seconds) => time.seconds.checked_add(count.checked_mul(seconds)?)?,
            Self::Months(months) => {
                let date = add_months(time.date()?, count.checked_mul(months)?)?;
                date.midnight().seconds + i64::from(time.seconds_of_day())
            }
        };
        Some(DateTime { seconds, ..time })
    }
}

/// Moves a date, a timestamp or an instant by as many units as the second argument says.
pub fn shift(call: Call<'_>, unit: Unit) -> Result<Expr> {
    let data_type = call.type_of(0).clone();
    if data_type == T::Instant && unit.is_of_calendar() {
        return shift_by_calendar(call, move |time, count| unit.add(time, count));
    }
    call.strict(data_type, move |row| {
        let start = if let Value::Date(date) = row.get(0) { date.midnight() } else { row.time(0) };
        let moved = unit.add(start, row.int(1));
        let (time, date) = moved.zip(moved.and_then(DateTime::date)).ok_or(OUT_OF_RANGE)?;
        Ok(match row.get(0) {
            Value::Date(_) => Value::Date(date),
            Value::Instant(_) => Value::Instant(time),
            _ => Value::Timestamp(time),
        })
    })
}

fn in_range(date: Day) -> Outcome<Day> {
    Ok(date.midnight().date().ok_or(OUT_OF_RANGE)?)
}

fn days_since_monday(date: Day) -> i32 {
    (date.0 + 3).rem_euclid(7)
}

fn day_of_year(date: Day) -> i32 {
    Day::from_ymd(date.ymd().0, 1, 1).map_or(0, |first| date.0 - first.0 + 1)
}

fn last_day(date: Day) -> Day {
    let (year, month, _) = date.ymd();
    (28..=31).rev().find_map(|day| Day::from_ymd(year, month, day)).unwrap_or(date)
}

/// A day that the new month lacks becomes its last.
fn add_months(date: Day, count: i64) -> Option<Day> {
    let (year, month, day) = date.ymd();
    let months = (i64::from(year) * 12 + i64::from(month) - 1).checked_add(count)?;
    let (year, month) = (months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as u32 + 1);
    (day.min(28)..=day).rev().find_map(|day| Day::from_ymd(year, month, day))
}

fn of_date(call: Call<'_>, part: fn(Day) -> i32) -> Result<Expr> {
    call.strict(T::Int32, move |row| Ok(Value::Int(part(in_range(row.date(0))?).into())))
}

fn of_clock(mut call: Call<'_>, seconds: u32) -> Result<Expr> {
    if *call.type_of(0) == T::Date {
        return Err(Error::new("a date has no time of day; CAST it to timestamp"));
    }
    let time = read(call.arguments.remove(0), Spellings::Clock, call.context)?;
    Call::new([time], call.context)
        .strict(T::Int32, move |row| Ok(Value::Int((row.time(0).seconds_of_day() / seconds % 60).into())))
}

/// Makes a timestamp of a time, or of text in these spellings.
pub fn read(time: Expr, spellings: Spellings, context: &Context) -> Result<Expr> {
    if time.data_type.is_text() {
        cast::read(time, &T::Timestamp, spellings, context)
    } else {
        AnyTimestamp.convert(time, context)
    }
}

fn to_date(mut call: Call<'_>, spellings: Spellings) -> Result<Expr> {
    let context = call.context;
    let is_hives = call.arguments.len() == 1 && !call.is_lenient;
    cast(if is_hives { read(call.arguments.remove(0), spellings, context)? } else { parse(call)? }, &T::Date, context)
}

fn truncate(call: Call<'_>, argument: usize, unit: Unit) -> Result<Expr> {
    call.strict(T::Timestamp, move |row| {
        let time = row.time(argument);
        let date = time.date().ok_or(OUT_OF_RANGE)?;
        let seconds = match unit {
            // Weeks start on Monday, and 1970 began three days into one.
            Unit::Seconds(unit) => time.seconds - (time.seconds + 3 * DAY).rem_euclid(unit),
            Unit::Months(unit) => {
                let (year, month, _) = date.ymd();
                Day::from_ymd(year, month - (month - 1) % unit as u32, 1).ok_or(OUT_OF_RANGE)?.midnight().seconds
            }
        };
        Ok(Value::Timestamp(DateTime { seconds, nanos: 0 }))
    })
}

fn pattern(call: &Call<'_>, is_for_reading: bool) -> Result<TimePattern> {
    let spelling = call.fixed_text(1, "the pattern")?;
    if spelling.contains('%') {
        return Err(Error::new("the pattern is Java's, such as yyyy-MM-dd HH:mm:ss, and takes no %"));
    } else if spelling.eq_ignore_ascii_case("millis") {
        return Err(Error::new("for milliseconds, use timestamp_millis() or unix_millis()"));
    }
    // Its own message would repeat the pattern, and a missing comma can put a secret there.
    let pattern = TimePattern::new(&spelling).map_err(|_| {
        Error::new("a time pattern can have only yyyy, M, MMM, d, H, h, a, m, s and S, and other letters in quotes")
    })?;
    Ok(pattern.check_sense(is_for_reading).map(|()| pattern)?)
}

/// Refuses the letters to which Hive's versions give other meanings, and says whether there is a fraction.
fn check_letters_for_hive(call: &Call<'_>) -> Result<bool> {
    let spelling = call.fixed_text(1, "the pattern")?;
    let letters = String::from_iter(spelling.split('\'').step_by(2));
    if letters.contains(['Y', 'u']) {
        return Err(Error::new("to Hive, YYYY is the year of the week and uuuu a weekday; write yyyy"));
    }
    match letters.matches('S').count() {
        count @ (0 | 3) => Ok(count > 0),
        _ => {
            Err(Error::new("to Hive, S counts milliseconds; write SSS, or use CAST or to_timestamp() for more digits"))
        }
    }
}

pub fn format(call: Call<'_>) -> Result<Expr> {
    let pattern = pattern(&call, false)?;
    check_letters_for_hive(&call)?;
    call.text(move |row, out| Ok(pattern.write(row.time(0), out).ok_or(OUT_OF_RANGE)?))
}

/// The arguments are text and its pattern.
pub fn parse_as_hive(mut call: Call<'_>) -> Result<Expr> {
    if !check_letters_for_hive(&call)? {
        return parse(call);
    }
    let given = Text.convert(call.arguments.remove(0), call.context)?;
    call.arguments.insert(0, given);
    let pattern = pattern(&call, true)?;
    call.strict_with(T::Timestamp, String::new(), move |row, usual| {
        let text = row.text(0).trim();
        let time = pattern.read(text.as_bytes()).ok_or(NOT_IN_PATTERN)?;
        usual.clear();
        if pattern.write(time, usual).is_some() && text.len() > usual.len() {
            return Err("Hive would count so long a fraction as milliseconds; read it with to_timestamp()".into());
        }
        Ok(Value::Timestamp(time))
    })
}

/// With no pattern, it takes any usual spelling.
pub fn parse(mut call: Call<'_>) -> Result<Expr> {
    let given = call.arguments.remove(0);
    if call.arguments.is_empty() {
        return if call.is_lenient {
            try_cast(given, &T::Timestamp, call.context)
        } else {
            AnyTimestamp.convert(given, call.context)
        };
    }
    call.arguments.insert(0, Text.convert(given, call.context)?);
    let pattern = pattern(&call, true)?;
    call.strict(T::Timestamp, move |row| {
        let time = pattern.read(row.text(0).trim().as_bytes());
        Ok(Value::Timestamp(time.ok_or(NOT_IN_PATTERN)?))
    })
}
