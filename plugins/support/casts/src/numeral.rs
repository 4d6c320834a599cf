//! Numbers written in decimal, read exactly whatever their length or exponent.

use std::sync::LazyLock;

use rowferry_sdk::{Decimal, I256};

use crate::Fit;

/// The number ±0.`digits` × 10^`point`. Numerals are equal when their numbers are.
#[derive(Debug, Clone, Copy)]
pub struct Numeral<'a> {
    is_negative: bool,
    /// From before and after the written point. Together they neither start nor end with a zero.
    digits: [&'a str; 2],
    point: i64,
}

impl<'a> Numeral<'a> {
    /// Reads `-12`, `+1.50`, `.5`, `5.` or `1.5e3`, and nothing else.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (is_negative, unsigned) = split_sign(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let exponent = if rest.is_empty() { 0 } else { parse_exponent(rest.strip_prefix(['e', 'E'])?)? };
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }

        let whole = whole.trim_start_matches('0');
        let fraction = fraction.trim_end_matches('0');
        let (digits, point) = match (whole, fraction) {
            ("", "") => return Some(Self { is_negative: false, digits: ["", ""], point: 0 }),
            ("", _) => {
                let significant = fraction.trim_start_matches('0');
                (["", significant], significant.len() as i64 - fraction.len() as i64)
            }
            (_, "") => ([whole.trim_end_matches('0'), ""], whole.len() as i64),
            _ => ([whole, fraction], whole.len() as i64),
        };
        Some(Self { is_negative, digits, point: point + exponent })
    }

    pub fn is_negative(&self) -> bool {
        self.is_negative
    }

    /// The nearest decimal of that scale, halves going away from zero. None if no decimal has room.
    pub fn round(&self, scale: u8) -> Option<Fit<Decimal>> {
        self.to_scale(scale, true)
    }

    /// Without its fraction. None if no decimal has room.
    pub fn cut(&self) -> Option<Fit<Decimal>> {
        self.to_scale(0, false)
    }

    /// Its digits without the zeros at either end, and how many places from the first of them the point is.
    pub fn significant(&self) -> (String, i64) {
        (self.digits.concat(), self.point)
    }

    #[inline]
    fn to_scale(self, scale: u8, is_to_nearest: bool) -> Option<Fit<Decimal>> {
        let Ok(kept) = usize::try_from(self.point.min(i32::MAX.into()) + i64::from(scale)) else {
            return Some(Fit { value: Decimal::new(0, scale), is_rounded: true });
        };
        if kept > Decimal::MAX_DIGITS.into() {
            return None;
        }
        let mut digits = self.digits();
        let mut next = || digits.next().unwrap_or(0);
        // Most numbers are done within the first, much cheaper, loop.
        let narrow = kept.min(u64::MAX.ilog10() as usize);
        let start = (0..narrow).fold(0, |sum, _| sum * 10 + u64::from(next()));
        let truncated = (narrow..kept).fold(I256::from(start), |sum, _| sum * 10 + I256::from(next()));
        let first_dropped = digits.next();
        let magnitude = truncated + I256::from(is_to_nearest && first_dropped >= Some(5));
        let unscaled = if self.is_negative { -magnitude } else { magnitude };
        Some(Fit { value: Decimal::new(unscaled, scale), is_rounded: first_dropped.is_some() })
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.digits[0].bytes().chain(self.digits[1].bytes()).map(|digit| digit - b'0')
    }
}

impl PartialEq for Numeral<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.is_negative == other.is_negative && self.point == other.point && self.digits().eq(other.digits())
    }
}

/// The double nearest to that power, which `powi` does not promise. Infinite if there is none.
pub fn power_of_ten(exponent: u32) -> f64 {
    static POWERS: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..=f64::MAX_10_EXP).filter_map(|exponent| format!("1e{exponent}").parse().ok()).collect());
    POWERS.get(exponent as usize).copied().unwrap_or(f64::INFINITY)
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits that text starts with, and the rest.
pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn parse_exponent(text: &str) -> Option<i64> {
    /// Beyond the length of any text, so a greater exponent would change nothing.
    const LIMIT: i64 = 1 << 40;
    let (is_negative, unsigned) = split_sign(text);
    let (digits, rest) = split_digits(unsigned);
    let magnitude = digits.bytes().fold(0, |sum, digit| LIMIT.min(sum * 10 + i64::from(digit - b'0')));
    (!digits.is_empty() && rest.is_empty()).then_some(if is_negative { -magnitude } else { magnitude })
}
