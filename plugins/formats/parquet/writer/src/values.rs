//! The stored form of each type's values.

use rowferry_columnar::{Bounds, SECONDS_PER_DAY, gather, stored_day};
use rowferry_sdk::{Column, DataType, Result, Values};

use super::chunk::Chunk;
use super::schema::decimal_bytes;
use super::settings::Timestamps;
use super::times::TimeRules;

/// The Julian day number of 1970-01-01.
const EPOCH_DAY: i64 = 2_440_588;

/// Adds the values in `rows`, none of which is null.
pub fn append(chunk: &mut Chunk, column: &Column, rows: &[u32], rules: &TimeRules) -> Result<()> {
    match (column.values(), column.data_type()) {
        (Values::Boolean(bits), _) => {
            let bits: Vec<_> = rows.iter().map(|&row| bits.get(row as usize)).collect();
            chunk.add_fixed(&bits, Bounds::of_integers(&bits), |bit| [bit.into()]);
        }
        (Values::Int8(values), _) => add_ints(chunk, &gather::map(values, rows, i32::from)),
        (Values::Int16(values), _) => add_ints(chunk, &gather::map(values, rows, i32::from)),
        (Values::Int32(days), DataType::Date) => {
            add_ints(chunk, &gather::map(days, rows, |day| stored_day(rules.calendar, day)));
        }
        (Values::Int32(values), _) => add_ints(chunk, &gather::map(values, rows, i32::from)),
        (Values::Int64(values), _) => add_longs(chunk, &gather::map(values, rows, i64::from)),
        (Values::Float32(values), _) => {
            let values = gather::map(values, rows, f32::from);
            chunk.add_fixed(&values, Bounds::of_floats(&values), f32::to_le_bytes);
        }
        (Values::Float64(values), _) => {
            let values = gather::map(values, rows, f64::from);
            chunk.add_fixed(&values, Bounds::of_floats(&values), f64::to_le_bytes);
        }
        (Values::Decimal128(values), &DataType::Decimal { precision, .. }) => {
            let (values, length) = (gather::map(values, rows, i128::from), decimal_bytes(precision));
            chunk.add_decimals(&values, length);
        }
        (Values::Text(_) | Values::Binary(_), _) => chunk.add_byte_strings(&gather::byte_strings(column, rows)),
        (Values::Timestamp(seconds, nanos), _) => {
            let times = rows.iter().map(|&row| (seconds[row as usize], i64::from(nanos[row as usize])));
            if rules.timestamps != Timestamps::Micros {
                let seconds = rules.int96_seconds(times.clone().map(|(second, _)| second))?;
                let times = seconds.into_iter().zip(times.map(|(_, nano)| nano));
                chunk.add_fixed(&times.collect::<Vec<_>>(), Bounds::None, int96);
            } else {
                add_longs(chunk, &times.map(|(second, nano)| second * 1_000_000 + nano / 1000).collect::<Vec<_>>());
            }
        }
        (_, other) => return Err(gather::unexpected(other)),
    }
    Ok(())
}

fn add_ints(chunk: &mut Chunk, values: &[i32]) {
    chunk.add_fixed(values, Bounds::of_integers(values), i32::to_le_bytes);
}

fn add_longs(chunk: &mut Chunk, values: &[i64]) {
    chunk.add_fixed(values, Bounds::of_integers(values), i64::to_le_bytes);
}

/// The nanoseconds of the day, then the day.
fn int96((second, nano): (i64, i64)) -> [u8; 12] {
    let nano_of_day = second.rem_euclid(SECONDS_PER_DAY).wrapping_mul(1_000_000_000) + nano;
    let day = second.div_euclid(SECONDS_PER_DAY) + EPOCH_DAY;
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&nano_of_day.to_le_bytes());
    bytes[8..].copy_from_slice(&(day as u32).to_le_bytes());
    bytes
}
