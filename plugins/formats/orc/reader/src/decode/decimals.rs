//! Decimals. Each is stored with a scale of its own, which need not be the column's.

use rowferry_sdk::{Decimal, Reject, Result, Value, Values};

use super::{Content, Presence, Source};
use crate::damaged;
use crate::encoding::{Runs, Sign, Stream};
use crate::metadata::messages::StreamKind;

pub struct Decimals {
    digits: Stream,
    scales: Runs<i64>,
    precision: u8,
    scale: u8,
}

impl Decimals {
    pub fn new(source: &Source, precision: u8, scale: u8) -> Result<Self> {
        let scales = source.integers(StreamKind::Secondary, Sign::Signed)?;
        Ok(Self { digits: source.stream(StreamKind::Data), scales, precision, scale })
    }
}

impl Content for Decimals {
    fn slot_bytes(&self) -> u64 {
        16
    }

    fn read(&mut self, presence: &Presence, rejects: &mut Vec<Reject>) -> Result<Values> {
        let Self { precision, scale, .. } = *self;
        let limit = 10_u128.pow(precision.into());
        let mut values = Vec::with_capacity(presence.values());
        for (index, &own_scale) in self.scales.take(presence.values())?.iter().enumerate() {
            let zigzag = self.digits.wide_varint()?;
            let digits = (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed();
            let own_scale = i16::try_from(own_scale).map_err(|_| damaged("a decimal has an impossible scale"))?;
            let value = rescale(digits, i32::from(scale) - i32::from(own_scale));
            values.push(value.filter(|value| value.unsigned_abs() < limit).unwrap_or_else(|| {
                let reason = format!(
                    "the file holds more digits than its own type decimal({precision},{scale}) allows; \
                     write the table again with a type that fits"
                );
                rejects.push(Reject::new(index, reason).with_value(spell(digits, own_scale)));
                0
            }));
        }
        Ok(Values::Decimal128(presence.spread(values)))
    }

    fn is_finished(&mut self) -> Result<bool> {
        Ok(self.digits.is_finished()? && self.scales.is_finished()?)
    }
}

/// `digits` times 10^`shift`, unless that overflows or loses a digit.
#[inline]
fn rescale(digits: i128, shift: i32) -> Option<i128> {
    if shift == 0 || digits == 0 {
        return Some(digits);
    }
    let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift > 0 { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
}

fn spell(digits: i128, scale: i16) -> String {
    match u8::try_from(scale) {
        Ok(scale) => Value::Decimal(Decimal::new(digits, scale)).to_string(),
        Err(_) => format!("{digits}E{}", -i32::from(scale)),
    }
}
