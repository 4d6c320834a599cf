//! Integers and decimals, as one kind of number.

use rowferry_sdk::{DataType, Decimal, I256, Value};

#[inline]
pub fn of(value: &Value<'_>) -> Option<Decimal> {
    match *value {
        Value::Int(number) => Some(Decimal::new(number, 0)),
        Value::UInt(number) | Value::Bit(number) => Some(Decimal::new(number, 0)),
        Value::Decimal(number) => Some(number),
        _ => None,
    }
}

/// The most that a decimal of Hive's has.
pub const HIVE_DIGITS: u32 = 38;

/// How many digits an exact number may have on either side of its point.
#[derive(Clone, Copy, Default)]
pub struct Digits {
    pub whole: u32,
    pub scale: u32,
}

impl Digits {
    pub fn of_type(number: &DataType) -> Option<Self> {
        let greatest = match *number {
            DataType::Decimal { precision, scale } => {
                return Some(Self { whole: (precision - scale).into(), scale: scale.into() });
            }
            DataType::Bit(_) => u64::MAX.into(),
            _ => number.integer_range()?.1,
        };
        Some(Self { whole: greatest.ilog10() + 1, scale: 0 })
    }

    pub fn fit_hive(self) -> bool {
        self.whole + self.scale <= HIVE_DIGITS
    }

    /// Gives up places, down to `least_scale`, and then whole digits.
    pub fn cut_to_hive(self, least_scale: u32) -> Self {
        let scale = self.scale.min(HIVE_DIGITS.saturating_sub(self.whole).max(least_scale));
        Self { whole: self.whole.min(HIVE_DIGITS - scale), scale }
    }

    /// The whole digits are capped, so the rare value that needs more is a bad row.
    pub fn to_type(self) -> DataType {
        let most = Decimal::MAX_DIGITS.into();
        DataType::Decimal {
            precision: (self.whole + self.scale).clamp(1, most) as u8,
            scale: self.scale.min(most) as u8,
        }
    }
}

/// Reads `-1.50` or `1.5e3`. A number too small for any decimal stays other than zero.
pub fn parse(text: &str) -> Option<Decimal> {
    let Some((significand, exponent)) = text.split_once(['e', 'E']) else { return Decimal::parse(text) };
    let Decimal { unscaled, scale } = Decimal::parse(significand)?;
    match i32::from(scale) - i32::from(exponent.parse::<i16>().ok()?) {
        scale @ ..0 => times_power_of_ten(unscaled, scale.unsigned_abs()).map(|unscaled| Decimal::new(unscaled, 0)),
        scale @ 0..=76 => Some(Decimal::new(unscaled, scale as u8)),
        scale => {
            let kept = times_power_of_ten(I256::ONE, scale as u32 - 76).map_or(I256::ZERO, |power| unscaled / power);
            Some(Decimal::new(if kept == 0 { unscaled.signum() } else { kept }, 76))
        }
    }
}

/// The same number with no zeros at the end of its fraction.
pub fn trimmed(number: Decimal) -> Decimal {
    (0..number.scale).find_map(|scale| number.with_scale(scale)).unwrap_or(number)
}

#[inline]
pub fn times_power_of_ten(number: I256, exponent: u32) -> Option<I256> {
    Decimal::new(number, 0).with_scale(exponent.try_into().ok()?).map(|scaled| scaled.unscaled)
}

#[derive(Clone, Copy)]
pub enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    /// `divisor` is not zero.
    #[inline]
    pub fn divide(self, dividend: I256, divisor: I256) -> I256 {
        // Most numbers fit 64 bits, whose division is many times faster.
        let (quotient, remainder) = match (i64::try_from(dividend), i64::try_from(divisor)) {
            (Ok(dividend), Ok(divisor @ 1..)) => ((dividend / divisor).into(), (dividend % divisor).into()),
            _ => dividend.div_rem(divisor),
        };
        let away = if remainder == 0 {
            0
        } else if remainder.is_negative() == divisor.is_negative() {
            1
        } else {
            -1
        };
        let moves = match self {
            Self::HalfAwayFromZero => remainder.unsigned_abs() << 1 >= divisor.unsigned_abs(),
            Self::TowardZero => false,
            Self::Down => away < 0,
            Self::Up => away > 0,
        };
        if moves { quotient + I256::new(away) } else { quotient }
    }

    /// With negative `places`, to tens, hundreds and so on.
    pub fn apply(self, number: Decimal, places: i8) -> Option<Decimal> {
        let Ok(dropped @ 1..) = u32::try_from(i32::from(number.scale) - i32::from(places)) else { return Some(number) };
        let kept = self.divide(number.unscaled, times_power_of_ten(I256::ONE, dropped).unwrap_or(I256::MAX));
        Some(Decimal::new(times_power_of_ten(kept, places.min(0).unsigned_abs().into())?, places.max(0) as u8))
    }
}
