//! What the values of a leaf column mean.

use parquet::basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical};
use parquet::schema::types::Type;
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{DataType, Decimal};

use crate::time::clock::Clock;
use crate::time::rules::TimeRules;

/// What a conversion needs to know beside the stored type and ours.
#[derive(Clone)]
pub enum Kind {
    Plain,
    Uuid,
    Date(Option<Calendar>),
    Time { per_second: i64 },
    Timestamp { per_second: i64, clock: Clock },
    Int96(Clock),
}

/// The error names a type that we do not read. The crate has checked that annotations suit the stored type.
pub fn of(leaf: &Type, rules: &TimeRules) -> Result<(DataType, Kind), String> {
    let time = |unit| (DataType::Time, Kind::Time { per_second: per_second(unit) });
    let timestamp = |unit, is_instant| {
        let clock = if is_instant { rules.instants.clone() } else { Clock::default() };
        (timestamp_type(is_instant), Kind::Timestamp { per_second: per_second(unit), clock })
    };
    let info = leaf.get_basic_info();
    let converted = match info.logical_type_ref() {
        Some(Logical::Time(of)) => return Ok(time(&of.unit)),
        Some(Logical::Timestamp(of)) => return Ok(timestamp(&of.unit, of.is_adjusted_to_u_t_c)),
        Some(Logical::Uuid) => return Ok((DataType::Text, Kind::Uuid)),
        Some(Logical::Float16) => return Ok((DataType::Float32, Kind::Plain)),
        Some(Logical::_Unknown { field_id }) => return Err(format!("logical type number {field_id}")),
        Some(logical) => Some(logical.clone()).into(),
        None => info.converted_type(),
    };
    let data_type = match converted {
        Converted::UTF8 | Converted::ENUM => DataType::Text,
        Converted::JSON => DataType::Json,
        Converted::INT_8 => DataType::Int8,
        Converted::INT_16 => DataType::Int16,
        Converted::UINT_8 => DataType::UInt8,
        Converted::UINT_16 => DataType::UInt16,
        Converted::UINT_32 => DataType::UInt32,
        Converted::UINT_64 => DataType::UInt64,
        Converted::DECIMAL => match (u8::try_from(leaf.get_precision()), u8::try_from(leaf.get_scale())) {
            (Ok(precision @ 1..=Decimal::MAX_DIGITS), Ok(scale)) if scale <= precision => {
                DataType::Decimal { precision, scale }
            }
            _ => return Err(format!("decimal({},{})", leaf.get_precision(), leaf.get_scale())),
        },
        Converted::DATE => return Ok((DataType::Date, Kind::Date(rules.dates))),
        Converted::TIME_MILLIS => return Ok(time(&TimeUnit::MILLIS)),
        Converted::TIME_MICROS => return Ok(time(&TimeUnit::MICROS)),
        Converted::TIMESTAMP_MILLIS => return Ok(timestamp(&TimeUnit::MILLIS, true)),
        Converted::TIMESTAMP_MICROS => return Ok(timestamp(&TimeUnit::MICROS, true)),
        Converted::INTERVAL | Converted::LIST | Converted::MAP | Converted::MAP_KEY_VALUE => {
            return Err(converted.to_string());
        }
        Converted::NONE | Converted::INT_32 | Converted::INT_64 | Converted::BSON => match leaf.get_physical_type() {
            Physical::BOOLEAN => DataType::Boolean,
            Physical::INT32 => DataType::Int32,
            Physical::INT64 => DataType::Int64,
            Physical::FLOAT => DataType::Float32,
            Physical::DOUBLE => DataType::Float64,
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => DataType::Binary,
            Physical::INT96 => return Ok((timestamp_type(rules.is_int96_instant), Kind::Int96(rules.int96.clone()))),
        },
    };
    Ok((data_type, Kind::Plain))
}

fn timestamp_type(is_instant: bool) -> DataType {
    if is_instant { DataType::Instant } else { DataType::Timestamp }
}

fn per_second(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    }
}
