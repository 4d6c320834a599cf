//! Random types and columns.

use fastrand::Rng;
use rowferry_columns::{Column, DataType as T, Date, Decimal, Field, Offsets, Time, Timestamp, Value, Values};

use crate::of;

const FLAT_TYPES: &str = "boolean; tinyint; smallint; int; bigint; tinyint unsigned; smallint unsigned; int unsigned; \
    bigint unsigned; float; double; decimal(5,2); decimal(38,10); decimal(76,20); string; varchar(9); char(9); binary; \
    json; bit(7); date; time; timestamp; timestamp with local time zone";
const WORDS: [&str; 6] = ["", "a", "北京", "a`b", "x, y>", "\"\n"];

pub fn data_type(rng: &mut Rng, depth: usize) -> T {
    let child = |rng: &mut Rng| data_type(rng, depth - 1);
    match rng.u8(..8) {
        0 if depth > 0 => T::List(child(rng).into()),
        1 if depth > 0 => T::Map(child(rng).into(), child(rng).into()),
        2 if depth > 0 => T::Struct((0..rng.u8(..3)).map(|_| Field::new(word(rng), child(rng))).collect()),
        3 if depth > 0 => T::Union((0..rng.u8(1..4)).map(|_| child(rng)).collect()),
        _ => of(rng.choice(FLAT_TYPES.split("; ").collect::<Vec<_>>()).unwrap()),
    }
}

/// Nested columns are made from buffers, so that the slots of nulls hold values too.
pub fn column(rng: &mut Rng, data_type: &T, rows: usize) -> Column {
    let children = |rng: &mut Rng, rows| data_type.children().iter().map(|child| column(rng, child, rows)).collect();
    let values = match data_type {
        T::List(_) | T::Map(..) => {
            let mut offsets = Offsets::default();
            (0..rows).for_each(|_| offsets.push(rng.usize(..3)).unwrap());
            Values::Repeated(offsets.clone(), children(rng, offsets.end()))
        }
        T::Struct(_) => Values::Struct(rows, children(rng, rows)),
        T::Union(variants) => {
            Values::Union((0..rows).map(|_| rng.u8(..variants.len() as u8)).collect(), children(rng, rows))
        }
        _ => return Column::from_values(data_type.clone(), (0..rows).map(|_| value(rng, data_type))).unwrap(),
    };
    Column::new(data_type.clone(), Some((0..rows).map(|_| rng.u8(..5) > 0).collect()), values).unwrap()
}

fn word(rng: &mut Rng) -> &'static str {
    WORDS[rng.usize(..WORDS.len())]
}

fn value(rng: &mut Rng, data_type: &T) -> Value<'static> {
    let time = Timestamp { seconds: rng.i64(..), nanos: rng.u32(..1_000_000_000) };
    match *data_type {
        _ if rng.u8(..5) == 0 => Value::Null,
        T::Boolean => Value::Boolean(rng.bool()),
        T::Float32 => Value::Float32(rng.f32()),
        T::Float64 => Value::Float64(rng.f64()),
        T::Decimal { precision, scale } => {
            let limit = 10_i128.pow(precision.min(38).into());
            Value::Decimal(Decimal::new(rng.i128(1 - limit..limit), scale))
        }
        T::Text | T::Varchar(_) | T::Char(_) => Value::Text(word(rng)),
        T::Binary => Value::Binary(word(rng).as_bytes()),
        T::Json => Value::Json("[1]"),
        T::Bit(bits) => Value::Bit(rng.u64(..) >> (64 - bits)),
        T::Date => Value::Date(Date(rng.i32(..))),
        T::Time => Value::Time(Time(rng.i64(..))),
        T::Timestamp => Value::Timestamp(time),
        T::Instant => Value::Instant(time),
        _ => {
            let (min, max) = data_type.integer_range().unwrap();
            let integer = [min, max, rng.i128(min..=max)][rng.usize(..3)];
            i64::try_from(integer).map_or(Value::UInt(integer as u64), Value::Int)
        }
    }
}
