//! One value of a column.

use std::ops::Range;

use crate::{Column, DataType, Date, Decimal, Field, Time, Timestamp, Values};

/// One value, borrowed from its column. Integers of every width are `Int` or `UInt`.
///
/// It prints as [`write_text`](Self::write_text) writes it.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Int(i64),
    UInt(u64),
    Float32(f32),
    Float64(f64),
    Decimal(Decimal),
    Text(&'a str),
    Binary(&'a [u8]),
    Json(&'a str),
    Bit(u64),
    Date(Date),
    Time(Time),
    /// A wall-clock time in no zone.
    Timestamp(Timestamp),
    /// A point in time, on a clock that shows UTC.
    Instant(Timestamp),
    Nested(Nested<'a>),
}

/// A value that holds others: which rows of which columns they are.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Nested<'a> {
    List { items: &'a Column, rows: Range<usize> },
    Map { keys: &'a Column, values: &'a Column, rows: Range<usize> },
    Struct { fields: &'a [Field], members: &'a [Column], row: usize },
    Union { tag: u8, variant: &'a Column, row: usize },
}

impl<'a> Value<'a> {
    /// The text of a text or JSON value.
    pub fn as_text(&self) -> Option<&'a str> {
        if let Self::Text(text) | Self::Json(text) = *self { Some(text) } else { None }
    }

    /// An integer that fits 64 bits with a sign.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number),
            Self::UInt(number) => number.try_into().ok(),
            _ => None,
        }
    }
}

impl Column {
    /// The value of a row, which must be below [`len`](Self::len).
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        use {DataType as T, Values as V};
        if self.is_null(row) {
            return Value::Null;
        }
        match (&self.values, &self.data_type) {
            (V::Boolean(bits), _) => Value::Boolean(bits.get(row)),
            (V::Int32(days), T::Date) => Value::Date(Date(days[row])),
            (V::Int64(nanos), T::Time) => Value::Time(Time(nanos[row])),
            (V::UInt64(values), T::Bit(_)) => Value::Bit(values[row]),
            (V::Int8(values), _) => Value::Int(values[row].into()),
            (V::Int16(values), _) => Value::Int(values[row].into()),
            (V::Int32(values), _) => Value::Int(values[row].into()),
            (V::Int64(values), _) => Value::Int(values[row]),
            (V::UInt8(values), _) => Value::UInt(values[row].into()),
            (V::UInt16(values), _) => Value::UInt(values[row].into()),
            (V::UInt32(values), _) => Value::UInt(values[row].into()),
            (V::UInt64(values), _) => Value::UInt(values[row]),
            (V::Float32(values), _) => Value::Float32(values[row]),
            (V::Float64(values), _) => Value::Float64(values[row]),
            (V::Decimal128(values), _) => Value::Decimal(Decimal::new(values[row], self.scale())),
            (V::Decimal256(values), _) => Value::Decimal(Decimal::new(values[row], self.scale())),
            (V::Text(texts), T::Json) => Value::Json(texts.get(row)),
            (V::Text(texts), _) => Value::Text(texts.get(row)),
            (V::Binary(blobs), _) => Value::Binary(blobs.get(row)),
            (V::Timestamp(seconds, nanos), data_type) => {
                let time = Timestamp { seconds: seconds[row], nanos: nanos[row] };
                if matches!(data_type, T::Instant) { Value::Instant(time) } else { Value::Timestamp(time) }
            }
            (V::Repeated(offsets, children), _) => {
                let rows = offsets.range(row);
                Value::Nested(match &children[..] {
                    [keys, values] => Nested::Map { keys, values, rows },
                    _ => Nested::List { items: &children[0], rows },
                })
            }
            (V::Struct(_, members), data_type) => {
                let fields = if let T::Struct(fields) = data_type { &fields[..] } else { &[] };
                Value::Nested(Nested::Struct { fields, members, row })
            }
            (V::Union(tags, variants), _) => {
                let tag = tags[row];
                Value::Nested(Nested::Union { tag, variant: &variants[usize::from(tag)], row })
            }
        }
    }

    fn scale(&self) -> u8 {
        if let DataType::Decimal { scale, .. } = self.data_type { scale } else { 0 }
    }

    /// Every row's value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len).map(|row| self.get(row))
    }
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

from!(bool => Boolean, i64 => Int, f64 => Float64, Decimal => Decimal, &'a str => Text, &'a [u8] => Binary);
from!(Date => Date, Time => Time, Timestamp => Timestamp);

impl<'a, T: Into<Self>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
