//! What the readers and writers of ORC and Parquet share.
//!
//! A plugin has a [`RangeReader`] for each column, and shares its [`memory`] among them.
//!
//! When a file is opened for writing, [`hive_schema`] picks its types. Then a [`Validator`] takes out of each batch
//! the rows that the file cannot hold, [`gather`] lines up a column's values, and they go through a
//! [`Dictionary`] and a [`Compressor`], leaving their [`Bounds`] for the statistics.

mod bounds;
mod compression;
mod days;
mod dictionary;
pub mod gather;
pub mod memory;
mod range_reader;
mod reading;
pub mod settings;
mod types;
mod validator;

pub use bounds::Bounds;
pub use compression::{Codec, Compressor};
pub use days::{SKIPPED_DAYS, read_day, stored_day, stored_second};
pub use dictionary::Dictionary;
pub use range_reader::RangeReader;
pub use reading::{MAX_ROW_BYTES, changed, check_assumed_zone, damaged, without_rejects};
pub use types::hive_schema;
pub use validator::Validator;

pub const SECONDS_PER_DAY: i64 = 86_400;

/// Appends a number seven bits at a time, the lowest first.
#[inline]
pub fn write_varint(number: impl Into<u128>, out: &mut Vec<u8>) {
    let mut number = number.into();
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// A number's place in the order 0, -1, 1, -2.
#[inline]
pub fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63).cast_unsigned()
}
