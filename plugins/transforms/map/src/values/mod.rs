//! Families of types, and the order of values.

pub mod exact;
pub mod floats;

use std::cmp::Ordering;

use rowferry_sdk::{DataType as T, Value};

pub fn is_float(data_type: &T) -> bool {
    matches!(data_type, T::Float32 | T::Float64)
}

pub fn is_exact(data_type: &T) -> bool {
    data_type.integer_range().is_some() || matches!(data_type, T::Decimal { .. } | T::Bit(_))
}

pub fn is_number(data_type: &T) -> bool {
    is_exact(data_type) || is_float(data_type)
}

pub fn is_dated(data_type: &T) -> bool {
    matches!(data_type, T::Date | T::Timestamp | T::Instant)
}

/// The widest of these, if all are integers that a bigint holds. Hive has no unsigned ones, which count as bigint.
pub fn common_integer<'a>(types: impl IntoIterator<Item = &'a T>) -> Option<T> {
    types.into_iter().try_fold(T::Int8, |widest, next| match next {
        T::Int8 | T::Int16 | T::Int32 => Some(if widest.widens_to(next) { next.clone() } else { widest }),
        _ => next.widens_to(&T::Int64).then_some(T::Int64),
    })
}

/// For values of one type. Text goes by code point. NaN equals itself
/// and is above all numbers, as in Hive and Spark.
#[inline]
pub fn compare(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    use Value::*;
    let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    Some(match (a, b) {
        (Boolean(a), Boolean(b)) => a.cmp(b),
        (Int(a), Int(b)) => a.cmp(b),
        (UInt(a), UInt(b)) | (Bit(a), Bit(b)) => a.cmp(b),
        (Float32(a), Float32(b)) => floats((*a).into(), (*b).into()),
        (Float64(a), Float64(b)) => floats(*a, *b),
        (Decimal(a), Decimal(b)) => a.unscaled.cmp(&b.unscaled),
        (Text(a), Text(b)) => a.cmp(b),
        (Binary(a), Binary(b)) => a.cmp(b),
        (Date(a), Date(b)) => a.cmp(b),
        (Time(a), Time(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) | (Instant(a), Instant(b)) => a.cmp(b),
        _ => return None,
    })
}
