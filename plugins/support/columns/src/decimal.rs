//! Exact decimal numbers.

use std::sync::LazyLock;

use crate::I256;

static POWERS_OF_TEN: LazyLock<Vec<I256>> =
    LazyLock::new(|| (0..=Decimal::MAX_DIGITS).map(|exponent| I256::new(10).pow(exponent.into())).collect());

fn power_of_ten(exponent: u8) -> Option<I256> {
    POWERS_OF_TEN.get(usize::from(exponent)).copied()
}

/// Most numbers fit 64 bits, and then their product needs no check.
#[inline]
fn multiply(a: I256, b: I256) -> Option<I256> {
    match (i64::try_from(a), i64::try_from(b)) {
        // WASM has no instruction for a wider product.
        (Ok(a), Ok(b)) if a.unsigned_abs().leading_zeros() + b.unsigned_abs().leading_zeros() > 64 => {
            Some(a.wrapping_mul(b).into())
        }
        (Ok(a), Ok(b)) => Some(i128::from(a).wrapping_mul(b.into()).into()),
        _ => a.checked_mul(b),
    }
}

/// The number `unscaled` / 10^`scale`. `1.0` and `1.00` are different values of this type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decimal {
    /// All its digits, as an integer.
    pub unscaled: I256,
    /// How many of them stand after the point.
    pub scale: u8,
}

impl Decimal {
    /// The greatest precision.
    pub const MAX_DIGITS: u8 = 76;

    /// The number `unscaled` / 10^`scale`.
    pub fn new(unscaled: impl Into<I256>, scale: u8) -> Self {
        Self { unscaled: unscaled.into(), scale }
    }

    /// Reads digits with an optional sign and point, keeping the scale that they are written with.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let significant = whole.trim_start_matches('0');
        if whole.len() + fraction.len() == 0 || significant.len() + fraction.len() > Self::MAX_DIGITS.into() {
            return None;
        }
        let mut digits = significant.chars().chain(fraction.chars());
        let magnitude = digits.try_fold(I256::ZERO, |sum, c| Some(sum * 10 + I256::from(c.to_digit(10)?)))?;
        Some(Self::new(if text.starts_with('-') { -magnitude } else { magnitude }, fraction.len() as u8))
    }

    /// Whether it has at most `precision` digits at its present scale.
    #[inline]
    pub fn fits(self, precision: u8) -> bool {
        if let (Ok(small), ..=Self::MAX_DIGITS) = (i64::try_from(self.unscaled), precision) {
            return small.unsigned_abs().checked_ilog10().is_none_or(|exponent| exponent < precision.into());
        }
        power_of_ten(precision).is_some_and(|limit| -limit < self.unscaled && self.unscaled < limit)
    }

    /// The same number at another scale, unless that loses a digit or overflows.
    #[inline]
    pub fn with_scale(self, scale: u8) -> Option<Self> {
        if scale == self.scale {
            return Some(self);
        }
        let factor = power_of_ten(scale.abs_diff(self.scale))?;
        if scale > self.scale {
            multiply(self.unscaled, factor).map(|unscaled| Self { unscaled, scale })
        } else {
            (self.unscaled % factor == 0).then(|| Self { unscaled: self.unscaled / factor, scale })
        }
    }

    /// The nearest number at that scale, halves going away from zero. None if it overflows.
    pub fn round(self, scale: u8) -> Option<Self> {
        if scale >= self.scale {
            return self.with_scale(scale);
        }
        let factor = power_of_ten(self.scale - scale)?;
        let carry = if (self.unscaled % factor).abs() * 2 >= factor { self.unscaled.signum() } else { I256::ZERO };
        Some(Self { unscaled: self.unscaled / factor + carry, scale })
    }

    /// The exact product, unless it overflows.
    #[inline]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        Some(Self { unscaled: multiply(self.unscaled, other.unscaled)?, scale: self.scale.checked_add(other.scale)? })
    }

    /// Appends it with all the digits of its scale, as `-12.30`.
    pub fn write_text(self, out: &mut String) {
        let (mut short, long);
        let digits = if let Ok(magnitude) = u64::try_from(self.unscaled.unsigned_abs()) {
            short = itoa::Buffer::new();
            short.format(magnitude)
        } else {
            long = self.unscaled.unsigned_abs().to_string();
            &long
        };
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(self.scale.into()));
        if self.unscaled < 0 {
            out.push('-');
        }
        out.push_str(if whole.is_empty() { "0" } else { whole });
        if self.scale > 0 {
            out.push('.');
            out.extend(std::iter::repeat_n('0', usize::from(self.scale) - fraction.len()));
            out.push_str(fraction);
        }
    }
}
