//! Single values as text, and back.

use std::fmt::{LowerExp, Write};

use rowferry_columns::{DataType, Date, Decimal, Timestamp, Value, Zone};

pub fn is_number(data_type: &DataType) -> bool {
    data_type.integer_range().is_some()
        || matches!(data_type, DataType::Decimal { .. } | DataType::Float32 | DataType::Float64)
}

/// A float counts as the fewest digits that read back as it, so a decimal 0.1 is a double 0.1.
pub fn has_digits(float: &Value<'_>, digits: &str) -> bool {
    match float {
        Value::Float32(float) => float.to_string() == digits,
        Value::Float64(float) => float.to_string() == digits,
        _ => false,
    }
}

pub fn wall_clock(instant: Timestamp, zone: &Zone) -> Timestamp {
    Timestamp { seconds: instant.seconds.saturating_add(zone.offset_at_instant(instant.seconds).into()), ..instant }
}

pub fn write_plain(value: &Value<'_>, is_padded: bool, to: &DataType, text: &mut String) -> Option<()> {
    match *value {
        Value::Text(stored) => text.push_str(if is_padded { stored.trim_end_matches(' ') } else { stored }),
        Value::Binary(bytes) => text.push_str(str::from_utf8(bytes).ok()?),
        Value::Float32(float) if to.is_text() => text.push_str(&java_text(float)),
        Value::Float64(float) if to.is_text() => text.push_str(&java_text(float)),
        Value::Float32(float) => write!(text, "{float}").ok()?,
        Value::Float64(float) => write!(text, "{float}").ok()?,
        Value::Decimal(decimal) if decimal.scale > 0 => {
            decimal.write_text(text);
            text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
        }
        _ => value.write_text(text),
    }
    Some(())
}

/// `7.0`, `1.0E10`
pub fn java_text(float: impl Into<f64> + Copy + std::fmt::Debug + LowerExp) -> String {
    let (size, exponential) = (float.into().abs(), format!("{float:e}"));
    match exponential.split_once('e') {
        Some(_) if size == 0.0 || (1e-3..1e7).contains(&size) => format!("{float:?}"),
        Some((digits, power)) => format!("{digits}{}E{power}", if digits.contains('.') { "" } else { ".0" }),
        None => Value::Float64(float.into()).to_string(),
    }
}

pub fn fit_text<'a>(text: &'a mut String, to: &DataType) -> Option<Value<'a>> {
    match *to {
        DataType::Varchar(most) if text.chars().count() > most as usize => return None,
        DataType::Char(length) => {
            text.truncate(text.trim_end_matches(' ').len());
            text.extend(std::iter::repeat_n(' ', (length as usize).checked_sub(text.chars().count())?));
        }
        _ => {}
    }
    parse(text, to)
}

/// The value that a text spells. `Column::push` still has to check its range.
pub fn parse<'a>(text: &'a str, data_type: &DataType) -> Option<Value<'a>> {
    let overflows = |is_infinite: bool| is_infinite && text.contains(|c: char| c.is_ascii_digit());
    Some(match data_type {
        _ if data_type.is_text() => Value::Text(text),
        _ if data_type.integer_range().is_some() => Value::Int(text.parse().ok()?),
        DataType::Boolean => Value::Boolean(text.to_lowercase().parse().ok()?),
        DataType::Float32 => Value::Float32(text.parse().ok().filter(|float: &f32| !overflows(float.is_infinite()))?),
        DataType::Float64 => Value::Float64(text.parse().ok().filter(|float: &f64| !overflows(float.is_infinite()))?),
        DataType::Decimal { .. } => Value::Decimal(Decimal::parse(text)?),
        DataType::Date => Value::Date(Date::parse(text)?),
        DataType::Timestamp => Value::Timestamp(Timestamp::parse(text)?),
        _ => return None,
    })
}
