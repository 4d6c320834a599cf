//! Functions of dates and wall-clock times, in the years 1 to 9999.

use rowferry_sdk::{DataType as T, Date as Day, Error, Result, TimePattern, Timestamp as Moment, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::cast::{cast, try_cast};
use crate::expression::{Call, Expr, Outcome};

pub const OUT_OF_RANGE: &str = "the time is not in the years 1 to 9999";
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
    function(&["hour"], &[Timestamp], |call| of_clock(call, 3600)),
    function(&["minute"], &[Timestamp], |call| of_clock(call, 60)),
    function(&["second"], &[Timestamp], |call| of_clock(call, 1)),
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
    function(&["date_trunc"], &[Text, Timestamp], |call| {
        let unit = Unit::named(&call.fixed_text(0, "the unit")?)?;
        truncate(call, 1, unit)
    }),
    function(&["trunc"], &[Timestamp, Text], |call| {
        let (context, months) = match call.fixed_text(1, "the unit")?.to_uppercase().as_str() {
            "MM" | "MON" | "MONTH" => (call.context, 1),
            "Q" | "QUARTER" => (call.context, 3),
            "YY" | "YYYY" | "YEAR" => (call.context, 12),
            _ => return Err(Error::new("the unit must be MM, Q or YYYY; for a number, use truncate()")),
        };
        cast(truncate(call, 0, Unit::Months(months))?, &T::Date, context)
    }),
    function(&["date_format"], &[Timestamp, Text], format),
    function(&["to_timestamp"], &[Any, Optional(&Text)], parse),
    function(&["try_to_timestamp"], &[Any, Optional(&Text)], |call| parse(Call { is_lenient: true, ..call })),
    function(&["to_date", "date"], &[Any, Optional(&Text)], to_date),
    function(&["try_to_date"], &[Any, Optional(&Text)], |call| to_date(Call { is_lenient: true, ..call })),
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

    pub fn keeps_dates(self) -> bool {
        !matches!(self, Self::Seconds(seconds) if seconds % DAY != 0)
    }

    fn add(self, time: Moment, count: i64) -> Option<Moment> {
        let seconds = match self {
            Self::Seconds(seconds) => time.seconds.checked_add(count.checked_mul(seconds)?)?,
            Self::Months(months) => {
                let date = add_months(time.date()?, count.checked_mul(months)?)?;
                date.midnight().seconds + i64::from(time.seconds_of_day())
            }
        };
        Some(Moment { seconds, ..time })
    }
}

/// Moves a date, a timestamp or an instant by as many units as the second argument says.
pub fn shift(call: Call<'_>, unit: Unit) -> Result<Expr> {
    let data_type = call.type_of(0).clone();
    call.strict(data_type, move |row| {
        let start = if let Value::Date(date) = row.get(0) { date.midnight() } else { row.time(0) };
        let moved = unit.add(start, row.int(1));
        let (time, date) = moved.zip(moved.and_then(Moment::date)).ok_or(OUT_OF_RANGE)?;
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

fn of_clock(call: Call<'_>, seconds: u32) -> Result<Expr> {
    call.strict(T::Int32, move |row| Ok(Value::Int((row.time(0).seconds_of_day() / seconds % 60).into())))
}

fn to_date(call: Call<'_>) -> Result<Expr> {
    let context = call.context;
    cast(parse(call)?, &T::Date, context)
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
        Ok(Value::Timestamp(Moment { seconds, nanos: 0 }))
    })
}

fn pattern(call: &Call<'_>, is_for_reading: bool) -> Result<TimePattern> {
    let spelling = call.fixed_text(1, "the pattern")?;
    if spelling.contains('%') {
        return Err(Error::new("the pattern is Java's, such as yyyy-MM-dd HH:mm:ss, and takes no %"));
    } else if spelling.eq_ignore_ascii_case("millis") {
        return Err(Error::new("for milliseconds, use timestamp_millis() or unix_millis()"));
    }
    let pattern = TimePattern::new(&spelling)?;
    Ok(pattern.check_sense(is_for_reading).map(|()| pattern)?)
}

pub fn format(call: Call<'_>) -> Result<Expr> {
    let pattern = pattern(&call, false)?;
    call.text(move |row, out| Ok(pattern.write(row.time(0), out).ok_or(OUT_OF_RANGE)?))
}

/// With no pattern, it is a CAST.
pub fn parse(mut call: Call<'_>) -> Result<Expr> {
    let given = call.arguments.remove(0);
    if call.arguments.is_empty() {
        return if call.is_lenient {
            try_cast(given, &T::Timestamp, call.context)
        } else {
            Timestamp.convert(given, call.context)
        };
    }
    call.arguments.insert(0, Text.convert(given, call.context)?);
    let pattern = pattern(&call, true)?;
    call.strict(T::Timestamp, move |row| {
        let time = pattern.read(row.text(0).trim().as_bytes());
        Ok(Value::Timestamp(
            time.ok_or("it is not a time in that pattern; try_to_date() or try_to_timestamp() would make it NULL")?,
        ))
    })
}
