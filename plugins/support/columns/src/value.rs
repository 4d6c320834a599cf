//! One value of a column.

use std::ops::Range;

use crate::{Column, Date, Decimal, Field, Time, Timestamp};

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
