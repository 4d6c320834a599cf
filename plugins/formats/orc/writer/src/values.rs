//! The stored form of each type's values.

use rowferry_columnar::{Bounds, gather, stored_day, stored_second, write_varint};
use rowferry_orc_messages::StreamKind;
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Column, DataType, Result, Timestamp, Values};

use super::runs;
use super::statistics::Statistics;
use super::stream::{Shape, Stream};
use super::strings::Strings;

/// 2015-01-01 00:00:00, which stored seconds count from.
const ORC_EPOCH: i64 = 1_420_070_400;
const NANOS_PER_MILLISECOND: u32 = 1_000_000;

/// What a column stores beside its nulls.
#[derive(Default)]
pub struct Content {
    pub streams: [Stream; 2],
    pub strings: Strings,
}

/// What the [`Content::streams`] of a type are, without a dictionary.
pub fn layout(data_type: &DataType) -> &'static [(StreamKind, Shape)] {
    use {DataType as T, Shape::*, StreamKind::*};
    match data_type {
        T::Struct(_) => &[],
        T::Boolean => &[(Data, Bits)],
        T::Float32 | T::Float64 => &[(Data, Raw)],
        T::Decimal { .. } => &[(Data, Raw), (Secondary, Runs)],
        T::Text | T::Varchar(_) | T::Char(_) | T::Binary => &[(Data, Raw), (Length, Runs)],
        T::Timestamp | T::Instant => &[(Data, Runs), (Secondary, Runs)],
        T::List(_) | T::Map(..) => &[(Length, Runs)],
        _ => &[(Data, Runs)],
    }
}

pub fn check_time(time: Timestamp) -> Option<&'static str> {
    (time.seconds == -1 && is_rounded_up(time.seconds, time.nanos))
        .then_some("ORC would turn this fraction of the last second of 1969 into one of 1970; write Parquet")
}

/// Java divides milliseconds by 1,000, which rounds up before 1970, and all readers undo that.
fn is_rounded_up(second: i64, nanos: u32) -> bool {
    second < 0 && nanos >= NANOS_PER_MILLISECOND
}

impl Content {
    /// Adds the values in `rows`, none of which is null. Those below a nested one are its children's.
    pub fn add(&mut self, column: &Column, rows: &[u32], calendar: Calendar) -> Result<Statistics> {
        let [first, second] = &mut self.streams;
        let mut total = 0;
        let bounds = match (column.values(), column.data_type()) {
            (Values::Boolean(bits), _) => {
                let bits = rows.iter().map(|&row| bits.get(row as usize));
                first.add_bits(bits.inspect(|&bit| total += u64::from(bit)));
                Bounds::None
            }
            (Values::Int8(values), _) => {
                runs::bytes(&gather::map(values, rows, i8::cast_unsigned), &mut first.plain);
                Bounds::of_integers(&gather::map(values, rows, i8::from))
            }
            (Values::Int16(values), _) => integers(&gather::map(values, rows, i64::from), first),
            (Values::Int32(days), DataType::Date) => {
                integers(&gather::map(days, rows, |day| stored_day(calendar, day).into()), first)
            }
            (Values::Int32(values), _) => integers(&gather::map(values, rows, i64::from), first),
            (Values::Int64(values), _) => integers(&gather::map(values, rows, i64::from), first),
            (Values::Float32(values), _) => {
                first.plain.extend_from_slice(gather::map(values, rows, f32::to_le_bytes).as_flattened());
                Bounds::of_floats(&gather::map(values, rows, f32::from))
            }
            (Values::Float64(values), _) => {
                first.plain.extend_from_slice(gather::map(values, rows, f64::to_le_bytes).as_flattened());
                Bounds::of_floats(&gather::map(values, rows, f64::from))
            }
            (Values::Decimal128(values), &DataType::Decimal { scale, .. }) => {
                let values = gather::map(values, rows, i128::from);
                values.iter().for_each(|value| write_varint((value << 1 ^ value >> 127) as u128, &mut first.plain));
                runs::signed(&vec![scale.into(); rows.len()], &mut second.plain);
                Bounds::of_integers(&values)
            }
            (Values::Text(_) | Values::Binary(_), data_type) => {
                let (padded, mut values): (Vec<_>, _);
                values = gather::byte_strings(column, rows);
                if let DataType::Char(length) = *data_type {
                    padded = values.iter().map(|value| pad(value, length as usize)).collect();
                    values = padded.iter().map(Vec::as_slice).collect();
                }
                self.strings.add(&values, first, second);
                total = values.iter().map(|value| value.len() as u64).sum();
                if data_type.is_text() { Bounds::of_texts(values.into_iter()) } else { Bounds::None }
            }
            (Values::Timestamp(seconds, nanos), _) => {
                let time = |&row: &u32| (stored_second(calendar, seconds[row as usize]), nanos[row as usize]);
                timestamps(&rows.iter().map(time).collect::<Vec<_>>(), first, second)
            }
            (Values::Repeated(offsets, _), _) => {
                let lengths = rows.iter().map(|&row| offsets.range(row as usize).len() as i64);
                runs::unsigned(&lengths.collect::<Vec<_>>(), &mut first.plain);
                Bounds::None
            }
            (Values::Union(tags, _), _) => {
                runs::bytes(&gather::map(tags, rows, u8::from), &mut first.plain);
                Bounds::None
            }
            (Values::Struct(..), _) => Bounds::None,
            (_, other) => return Err(gather::unexpected(other)),
        };
        Ok(Statistics { values: rows.len() as u64, has_null: false, total, bounds })
    }
}

fn integers(values: &[i64], data: &mut Stream) -> Bounds {
    runs::signed(values, &mut data.plain);
    Bounds::of_integers(values)
}

fn pad(text: &[u8], length: usize) -> Vec<u8> {
    let characters = text.iter().filter(|&byte| byte & 0xc0 != 0x80).count();
    text.iter().copied().chain((characters..length).map(|_| b' ')).collect()
}

/// The bounds are in milliseconds, rounded outwards.
fn timestamps(times: &[(i64, u32)], seconds: &mut Stream, fractions: &mut Stream) -> Bounds {
    let stored = times.iter().map(|&(second, nanos)| second + i64::from(is_rounded_up(second, nanos)) - ORC_EPOCH);
    runs::signed(&stored.collect::<Vec<_>>(), &mut seconds.plain);
    runs::unsigned(&times.iter().map(|&(_, nanos)| fraction(nanos)).collect::<Vec<_>>(), &mut fractions.plain);
    let (Some(min), Some(max)) = (times.iter().min(), times.iter().max()) else { return Bounds::None };
    let millis = |second: i64, millis: u32| i128::from(second * 1000 + i64::from(millis));
    Bounds::Integers(millis(min.0, min.1 / NANOS_PER_MILLISECOND), millis(max.0, max.1.div_ceil(NANOS_PER_MILLISECOND)))
}

/// Two or more trailing zeros are dropped, and the low three bits say how many beyond one.
fn fraction(nanos: u32) -> i64 {
    let (mut digits, mut zeros) = (nanos, 0);
    while digits != 0 && digits.is_multiple_of(10) {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    if zeros < 2 { i64::from(nanos) << 3 } else { i64::from(digits) << 3 | (zeros - 1) }
}
