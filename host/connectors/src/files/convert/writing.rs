//! The flat types that a value may be written as. It stays the same value, or it is refused.

use rowferry_columns::{DataType, Decimal, Field, Timestamp, Value, Zone};

use super::scalars::{fit_text, has_digits, is_number, parse, wall_clock, write_plain};

pub fn allows(from: &DataType, to: &DataType) -> bool {
    use DataType as T;
    let counts = |flat: &T| is_number(flat) || matches!(flat, T::Boolean | T::Bit(_));
    let is_dated = |flat: &T| matches!(flat, T::Date | T::Timestamp | T::Instant);
    from == to
        || to.is_text()
        || from.is_text() && !to.is_nested()
        || from.is_nested() && *to == T::Json
        || counts(from) && counts(to)
        || is_dated(from) && is_dated(to)
}

/// Members go by position, so none may be left over, or have moved.
pub fn keeps_members(own: &[Field], wanted: &[Field]) -> bool {
    let has_moved = |(member, place): (&Field, &Field)| {
        !member.is_named(&place.name) && wanted.iter().any(|other| other.is_named(&member.name))
    };
    own.len() == wanted.len() && !own.iter().zip(wanted).any(has_moved)
}

/// `text` is empty, and holds the result if that is text.
pub fn convert<'a>(
    value: &Value<'_>,
    is_padded: bool,
    to: &DataType,
    zone: &Zone,
    text: &'a mut String,
) -> Option<Value<'a>> {
    match *value {
        Value::Text(own) => text.push_str(if is_padded { own.trim_end_matches(' ') } else { own }),
        _ if to.is_text() || *to == DataType::Json => value.write_text(text),
        Value::Date(date) => return dated(date.midnight(), to, zone),
        Value::Timestamp(time) => return dated(time, to, zone),
        Value::Instant(time) => return dated(wall_clock(time, zone), to, zone),
        Value::Boolean(bit) => return number(&Value::UInt(bit.into()), to, text),
        _ => return number(value, to, text),
    }
    match to {
        DataType::Boolean if matches!(&**text, "0" | "1") => Some(Value::Boolean(text == "1")),
        DataType::Instant if !text.ends_with('Z') => dated(Timestamp::parse(text)?, to, zone),
        DataType::Instant | DataType::Json | DataType::Time | DataType::Bit(_) | DataType::UInt64 => {
            Value::parse(text, to)
        }
        _ => fit_text(text, to),
    }
}

fn dated(wall_clock: Timestamp, to: &DataType, zone: &Zone) -> Option<Value<'static>> {
    match to {
        DataType::Date => wall_clock.date().filter(|date| date.midnight() == wall_clock).map(Value::Date),
        DataType::Instant => {
            // They differ for a time that the clocks skipped, or showed twice.
            let (before, after) = zone.offsets_at_wall_clock(wall_clock.seconds);
            let seconds = wall_clock.seconds.checked_sub(before.into()).filter(|_| before == after)?;
            Some(Value::Instant(Timestamp { seconds, ..wall_clock }))
        }
        _ => Some(Value::Timestamp(wall_clock)),
    }
}

fn number<'a>(value: &Value<'_>, to: &DataType, digits: &'a mut String) -> Option<Value<'a>> {
    write_plain(value, false, &DataType::Float64, digits)?;
    match to {
        DataType::Boolean => matches!(&**digits, "0" | "1").then(|| Value::Boolean(digits == "1")),
        DataType::Float32 | DataType::Float64 => parse(digits, to).filter(|float| has_digits(float, digits)),
        DataType::Decimal { .. } => Decimal::parse(digits).map(Value::Decimal),
        _ => Value::parse(digits, to),
    }
}
