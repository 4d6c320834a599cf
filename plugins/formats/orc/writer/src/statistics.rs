//! What some rows of a column hold, by which readers skip them.
//!
//! Hive 1.2 takes a column with no bounds for one of nulls alone, and skips it. So where exact bounds
//! cannot be given, wider ones are.

use prost::Message;
use rowferry_columnar::{Bounds, SECONDS_PER_DAY};
use rowferry_sdk::{DataType, Decimal, Value};

#[derive(Clone, Default)]
pub struct Statistics {
    /// Not counting nulls.
    pub values: u64,
    pub has_null: bool,
    /// The bytes of text or binary, or the booleans that are true.
    pub total: u64,
    pub bounds: Bounds,
}

impl Statistics {
    pub fn merge(&mut self, other: Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.total += other.total;
        self.bounds.widen(other.bounds);
    }

    pub fn message(&self, data_type: &DataType) -> ColumnStatistics {
        use DataType as T;
        let mut all = ColumnStatistics { values: self.values, has_null: self.has_null, ..ColumnStatistics::default() };
        let (min, max) = match self.bounds {
            Bounds::Integers(min, max) => (Some(min), Some(max)),
            _ => (None, None),
        };
        let [low, high] = [min, max].map(|bound| bound.map(|bound| bound as i64));
        match *data_type {
            T::Boolean => all.booleans = Some(Booleans { count: vec![self.total] }),
            T::Int8 | T::Int16 | T::Int32 | T::Int64 => all.integers = Some(Integers { min: low, max: high }),
            T::Date => all.dates = Some(Integers { min: low, max: high }),
            T::Binary => all.binary = Some(Binary { bytes: self.total.cast_signed() }),
            T::Decimal { scale, .. } => {
                let spell = |bound| Value::Decimal(Decimal::new(bound, scale)).to_string().into_bytes();
                all.decimals = Some(Texts { min: min.map(spell), max: max.map(spell), bytes: None });
            }
            T::Timestamp | T::Instant => {
                const DAY: i64 = SECONDS_PER_DAY * 1000;
                let (local_min, local_max) = (low.map(|min| min - DAY), high.map(|max| max + DAY));
                all.timestamps = Some(Timestamps { local_min, local_max, min: low, max: high });
            }
            T::Float32 | T::Float64 => {
                all.floats = Some(match self.bounds {
                    Bounds::Floats(min, max) => Floats { min: Some(min), max: Some(max), sum: None },
                    // Later readers skip nothing if the sum is not finite.
                    Bounds::Unordered => {
                        Floats { min: Some(f64::NEG_INFINITY), max: Some(f64::INFINITY), sum: Some(f64::NAN) }
                    }
                    _ => Floats::default(),
                });
            }
            _ if data_type.is_text() => {
                let bytes = Some(self.total.cast_signed());
                all.texts = Some(match self.bounds.clone() {
                    Bounds::Texts(min, max) => Texts { min: Some(min), max: Some(max), bytes },
                    _ => Texts::default(),
                });
            }
            _ => {}
        }
        all
    }
}

#[derive(Message)]
pub struct ColumnStatistics {
    #[prost(uint64, required, tag = "1")]
    values: u64,
    #[prost(message, optional, tag = "2")]
    integers: Option<Integers>,
    #[prost(message, optional, tag = "3")]
    floats: Option<Floats>,
    #[prost(message, optional, tag = "4")]
    texts: Option<Texts>,
    #[prost(message, optional, tag = "5")]
    booleans: Option<Booleans>,
    #[prost(message, optional, tag = "6")]
    decimals: Option<Texts>,
    #[prost(message, optional, tag = "7")]
    dates: Option<Integers>,
    #[prost(message, optional, tag = "8")]
    binary: Option<Binary>,
    #[prost(message, optional, tag = "9")]
    timestamps: Option<Timestamps>,
    #[prost(bool, required, tag = "10")]
    has_null: bool,
}

#[derive(Message)]
struct Integers {
    #[prost(sint64, optional, tag = "1")]
    min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    max: Option<i64>,
}

#[derive(Message)]
struct Floats {
    #[prost(double, optional, tag = "1")]
    min: Option<f64>,
    #[prost(double, optional, tag = "2")]
    max: Option<f64>,
    #[prost(double, optional, tag = "3")]
    sum: Option<f64>,
}

#[derive(Message)]
struct Texts {
    #[prost(bytes = "vec", optional, tag = "1")]
    min: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "2")]
    max: Option<Vec<u8>>,
    #[prost(sint64, optional, tag = "3")]
    bytes: Option<i64>,
}

#[derive(Message)]
struct Booleans {
    /// One number: how many are true.
    #[prost(uint64, repeated, tag = "1")]
    count: Vec<u64>,
}

#[derive(Message)]
struct Binary {
    #[prost(sint64, required, tag = "1")]
    bytes: i64,
}

/// In milliseconds. Old readers know only the first two, and take them in their own zone, whichever that is.
#[derive(Message)]
struct Timestamps {
    #[prost(sint64, optional, tag = "1")]
    local_min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    local_max: Option<i64>,
    #[prost(sint64, optional, tag = "3")]
    min: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    max: Option<i64>,
}

#[derive(Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Message)]
pub struct RowIndex {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<RowIndexEntry>,
}

#[derive(Message)]
pub struct RowIndexEntry {
    /// Where its rows start in each of the column's streams.
    #[prost(uint64, repeated, tag = "1")]
    pub positions: Vec<u64>,
    #[prost(message, optional, tag = "2")]
    pub statistics: Option<ColumnStatistics>,
}
