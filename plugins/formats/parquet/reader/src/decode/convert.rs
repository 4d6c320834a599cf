//! From stored values to the buffers of our types.

use std::fmt::Display;

use half::f16;
use parquet::data_type::Int96;
use rowferry_columnar::{SECONDS_PER_DAY, read_day};
use rowferry_sdk::{Bitmap, Blobs, DataType, Decimal, I256, Offsets, Reject, Result, Texts, Value, Values};
use serde::de::IgnoredAny;

use crate::damaged;
use crate::decode::leaf::Stored;
use crate::metadata::kind::Kind;
use crate::time::clock::Clock;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// 1970-01-01, as the astronomers count days.
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
/// More than a message shows.
const SHOWN_BYTES: usize = 256;

pub struct Converter<'a> {
    pub data_type: &'a DataType,
    /// Which slots the values go to. None for all.
    pub validity: Option<&'a Bitmap>,
    /// A reject's `row` is an index among the stored values.
    pub rejects: Vec<Reject>,
}

impl Converter<'_> {
    pub fn convert(&mut self, kind: &Kind, stored: Stored) -> Result<Values> {
        use {DataType as T, Stored as S, Values as V};
        Ok(match (stored, self.data_type, kind) {
            (S::Boolean(bits), T::Boolean, _) => V::Boolean(self.spread(bits).into_iter().collect()),
            (S::Float(values), T::Float32, _) => V::Float32(self.spread(values)),
            (S::Double(values), T::Float64, _) => V::Float64(self.spread(values)),
            (S::Int32(values), T::Int8, _) => V::Int8(self.narrow(values)),
            (S::Int32(values), T::Int16, _) => V::Int16(self.narrow(values)),
            (S::Int32(values), T::Int32, _) => V::Int32(self.spread(values)),
            (S::Int64(values), T::Int64, _) => V::Int64(self.spread(values)),
            (S::Int32(values), T::UInt8, _) => V::UInt8(self.narrow(values)),
            (S::Int32(values), T::UInt16, _) => V::UInt16(self.narrow(values)),
            (S::Int32(values), T::UInt32, _) => V::UInt32(self.each(values, i32::cast_unsigned)),
            (S::Int64(values), T::UInt64, _) => V::UInt64(self.each(values, i64::cast_unsigned)),
            (S::Int32(values), &T::Decimal { precision, scale }, _) => {
                self.decimals(values.into_iter().map(|value| Some(value.into())), precision, scale)
            }
            (S::Int64(values), &T::Decimal { precision, scale }, _) => {
                self.decimals(values.into_iter().map(|value| Some(value.into())), precision, scale)
            }
            (S::Int32(mut days), _, &Kind::Date(calendar)) => {
                for (index, day) in days.iter_mut().enumerate() {
                    *day = read_day(calendar, *day, index, &mut self.rejects)?;
                }
                V::Int32(self.spread(days))
            }
            (S::Int32(ticks), _, &Kind::Time { per_second }) => {
                self.times(ticks.into_iter().map(i64::from), per_second)
            }
            (S::Int64(ticks), _, &Kind::Time { per_second }) => self.times(ticks.into_iter(), per_second),
            (S::Int64(ticks), _, Kind::Timestamp { per_second, clock }) => {
                self.timestamps(ticks.into_iter().map(|ticks| split_ticks(ticks, *per_second)), clock)?
            }
            (S::Int96(values), _, Kind::Int96(clock)) => self.timestamps(values.iter().map(split_int96), clock)?,
            (S::Fixed(values), _, Kind::Uuid) => {
                let texts: Vec<_> = values.iter().map(|value| spell_uuid(value.data())).collect();
                self.byte_arrays(texts.iter().map(String::as_bytes).collect())?
            }
            (S::Fixed(values), T::Float32, _) => V::Float32(self.each(values, |value| {
                value.data().first_chunk().map_or(f32::NAN, |&bytes| f16::from_le_bytes(bytes).to_f32())
            })),
            (S::Fixed(values), _, _) => self.byte_arrays(values.iter().map(|value| value.data()).collect())?,
            (S::Bytes(values), _, _) => self.byte_arrays(values.iter().map(|value| value.data()).collect())?,
            _ => return Err(damaged(format_args!("it is not stored as {} must be", self.data_type))),
        })
    }

    /// Puts a filler in the slots of nulls.
    fn spread<T: Copy + Default>(&self, values: Vec<T>) -> Vec<T> {
        let Some(validity) = self.validity else { return values };
        let mut values = values.into_iter();
        (0..validity.len())
            .map(|slot| validity.get(slot).then(|| values.next()).flatten().unwrap_or_default())
            .collect()
    }

    fn each<S, T: Copy + Default>(&self, values: Vec<S>, convert: impl Fn(S) -> T) -> Vec<T> {
        self.spread(values.into_iter().map(convert).collect())
    }

    /// Rejects the rows of the values that `convert` refuses, showing what it says of them.
    fn each_fitting<S, T: Copy + Default, Shown: Display>(
        &mut self,
        values: impl Iterator<Item = S>,
        convert: impl Fn(S) -> Result<T, Shown>,
    ) -> Vec<T> {
        let converted = values.enumerate().map(|(index, value)| {
            convert(value).unwrap_or_else(|shown| {
                let reason = format!(
                    "the file holds more than its own type {} allows; write the table again with a type that fits",
                    self.data_type
                );
                self.rejects.push(Reject::new(index, reason).with_value(shown.to_string()));
                T::default()
            })
        });
        let converted = converted.collect();
        self.spread(converted)
    }

    fn narrow<T: TryFrom<i32> + Copy + Default>(&mut self, values: Vec<i32>) -> Vec<T> {
        self.each_fitting(values.into_iter(), |value| T::try_from(value).map_err(|_| value))
    }

    fn times(&mut self, ticks: impl Iterator<Item = i64>, per_second: i64) -> Values {
        Values::Int64(self.each_fitting(ticks, |ticks| ticks.checked_mul(NANOS_PER_SECOND / per_second).ok_or(ticks)))
    }

    fn timestamps(&mut self, values: impl Iterator<Item = (i64, u32)>, clock: &Clock) -> Result<Values> {
        let (mut seconds, nanos): (Vec<_>, Vec<_>) = values.unzip();
        clock.correct(&mut seconds, &mut self.rejects)?;
        Ok(Values::Timestamp(self.spread(seconds), self.spread(nanos)))
    }

    /// None stands for a number that 256 bits cannot hold.
    fn decimals(&mut self, unscaled: impl Iterator<Item = Option<I256>>, precision: u8, scale: u8) -> Values {
        let limit = I256::new(10).pow(precision.into());
        let fitting = |unscaled| match unscaled {
            Some(unscaled) if -limit < unscaled && unscaled < limit => Ok(unscaled),
            Some(unscaled) => Err(Value::Decimal(Decimal::new(unscaled, scale)).to_string()),
            None => Err(format!("more than {} digits", Decimal::MAX_DIGITS)),
        };
        if precision > 38 {
            return Values::Decimal256(self.each_fitting(unscaled, fitting));
        }
        Values::Decimal128(self.each_fitting(unscaled, |unscaled| fitting(unscaled).map(I256::as_i128)))
    }

    fn byte_arrays(&mut self, mut values: Vec<&[u8]>) -> Result<Values> {
        match *self.data_type {
            DataType::Decimal { precision, scale } => {
                return Ok(self.decimals(values.into_iter().map(big_endian), precision, scale));
            }
            DataType::Binary => return Ok(Values::Binary(Blobs::new(self.offsets(&values)?, values.concat())?)),
            DataType::Json => self.replace_invalid(&mut values, true),
            _ => {}
        }
        // Nearly all text is valid, and is checked fastest in one piece.
        if let Ok(texts) = Texts::new(self.offsets(&values)?, values.concat()) {
            return Ok(Values::Text(texts));
        }
        self.replace_invalid(&mut values, false);
        Ok(Values::Text(Texts::new(self.offsets(&values)?, values.concat())?))
    }

    fn offsets(&self, values: &[&[u8]]) -> Result<Offsets> {
        let lengths = self.spread(values.iter().map(|value| value.len()).collect());
        let mut offsets = Offsets::default();
        lengths.into_iter().try_for_each(|length| offsets.push(length))?;
        Ok(offsets)
    }

    fn replace_invalid(&mut self, values: &mut [&[u8]], is_json: bool) {
        for (index, value) in values.iter_mut().enumerate() {
            let (reason, shown) = match str::from_utf8(value) {
                Ok(text) if !is_json || serde_json::from_str::<IgnoredAny>(text).is_ok() => continue,
                Ok(text) => ("the text is not JSON; correct it in the source", Value::Text(text)),
                Err(_) => (
                    "the text is not UTF-8 (its bytes are shown in hex); correct it in the source",
                    Value::Binary(&value[..value.len().min(SHOWN_BYTES)]),
                ),
            };
            self.rejects.push(Reject::new(index, reason).with_value(shown.abridged()));
            *value = b"null";
        }
    }
}

/// Seconds, rounded down, and nanoseconds.
fn split_ticks(ticks: i64, per_second: i64) -> (i64, u32) {
    (ticks.div_euclid(per_second), (ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second)) as u32)
}

/// The nanoseconds of the day, which some writers let fall below 0, then the day.
fn split_int96(value: &Int96) -> (i64, u32) {
    let words = value.data();
    let (seconds, nanos) = split_ticks(i64::from(words[1].cast_signed()) << 32 | i64::from(words[0]), NANOS_PER_SECOND);
    ((i64::from(words[2].cast_signed()) - JULIAN_DAY_OF_EPOCH) * SECONDS_PER_DAY + seconds, nanos)
}

/// Reads two's complement of any length.
fn big_endian(bytes: &[u8]) -> Option<I256> {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let mut wide = [sign; 32];
    let (padding, digits) = bytes.split_at(bytes.len().saturating_sub(wide.len()));
    wide[32 - digits.len()..].copy_from_slice(digits);
    (padding.iter().all(|&byte| byte == sign) && (wide[0] ^ sign) < 0x80).then(|| I256::from_be_bytes(wide))
}

fn spell_uuid(bytes: &[u8]) -> String {
    let mut text = hex::encode(bytes);
    [20, 16, 12, 8].into_iter().for_each(|place| text.insert(place, '-'));
    text
}
