//! Values that stand in order, as whole numbers of their smallest step.

use rowferry_sdk::{DataType, Date, Decimal, Time, Timestamp, Value};

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

pub fn position(value: &Value<'_>) -> Option<i128> {
    Some(match *value {
        Value::Int(number) => number.into(),
        Value::UInt(number) | Value::Bit(number) => number.into(),
        Value::Decimal(number) => number.unscaled.try_into().ok()?,
        Value::Date(date) => date.0.into(),
        Value::Time(time) => time.0.into(),
        Value::Timestamp(time) | Value::Instant(time) => {
            i128::from(time.seconds) * NANOS_PER_SECOND + i128::from(time.nanos)
        }
        _ => return None,
    })
}

/// Whether the type holds it is for a column to say.
pub fn value_at(position: i128, data_type: &DataType) -> Option<Value<'static>> {
    let time = || {
        let seconds = position.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
        let time = Timestamp { seconds, nanos: position.rem_euclid(NANOS_PER_SECOND) as u32 };
        time.date().map(|_| time)
    };
    Some(match *data_type {
        DataType::Decimal { scale, .. } => Value::Decimal(Decimal::new(position, scale)),
        DataType::Bit(_) => Value::Bit(position.try_into().ok()?),
        DataType::UInt64 => Value::UInt(position.try_into().ok()?),
        DataType::Date => Value::Date(Date(position.try_into().ok()?).midnight().date()?),
        DataType::Time => Value::Time(Time(position.try_into().ok()?)),
        DataType::Timestamp => Value::Timestamp(time()?),
        DataType::Instant => Value::Instant(time()?),
        _ => Value::Int(position.try_into().ok()?),
    })
}

/// How many decimal places the smallest step lies below the unit that a job counts in.
pub fn places(data_type: &DataType) -> u8 {
    match *data_type {
        DataType::Decimal { scale, .. } => scale,
        DataType::Time | DataType::Timestamp | DataType::Instant => 9,
        _ => 0,
    }
}

/// The range of a column that gives none. None for a type whose values are not counted.
pub fn usual_range(data_type: &DataType) -> Option<(i128, i128)> {
    const DAY: i128 = 86_400 * NANOS_PER_SECOND;
    const YEARS_2000_TO_2029: (i128, i128) = (10_957, 21_914);
    let (first_day, last_day) = YEARS_2000_TO_2029;
    Some(match *data_type {
        DataType::Decimal { precision, scale } => (0, 10_i128.pow(precision.min(scale + 6).min(38).into()) - 1),
        DataType::Bit(bits) => (0, (1 << bits) - 1),
        DataType::Date => YEARS_2000_TO_2029,
        DataType::Time => (0, DAY - NANOS_PER_SECOND),
        DataType::Timestamp | DataType::Instant => (first_day * DAY, (last_day + 1) * DAY - NANOS_PER_SECOND),
        _ => (0, data_type.integer_range()?.1.min(999_999)),
    })
}
