//! The digits that Java gives a float. Hive makes text and decimals of those.

use rowferry_sdk::Value;

/// Either kind of float.
#[derive(Clone, Copy)]
pub struct Float {
    wide: f64,
    is_narrow: bool,
}

impl Float {
    #[inline]
    pub fn of(value: &Value<'_>) -> Option<Self> {
        match *value {
            Value::Float32(narrow) => Some(Self { wide: narrow.into(), is_narrow: true }),
            Value::Float64(wide) => Some(Self { wide, is_narrow: false }),
            _ => None,
        }
    }

    /// Of two, for its leading bit.
    fn exponent(self) -> i32 {
        (self.wide.abs().to_bits() >> 52) as i32 - 1023
    }

    pub fn is_whole(self) -> bool {
        self.wide.fract() == 0.0
    }

    /// Java gives a whole number that fits a `long` more digits than it needs, and all else the fewest.
    pub fn whole_digits(self) -> Option<i64> {
        if !self.is_whole() || self.exponent() > 62 {
            return None;
        }
        let bits = if self.is_narrow { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let unit = 10_i64.pow((1_i64 << (self.exponent() - bits as i32 - 1).max(0)).ilog10());
        Some((self.wide.abs() as i64 + unit / 2) / unit * unit * self.wide.signum() as i64)
    }

    /// Whether Java's versions may give it different digits. Those before 19 miss the fewest in these ranges.
    pub fn is_disputed(self) -> bool {
        let (least_normal, least_short) = if self.is_narrow { (-126, -10) } else { (-1022, -20) };
        let (exponent, is_power_of_two) = (self.exponent(), self.wide.to_bits() << 12 == 0);
        self.wide.is_finite()
            && self.wide != 0.0
            && (exponent < least_normal
                || (70..=86).contains(&exponent)
                || is_power_of_two && !(least_short..=62).contains(&exponent))
    }

    /// Appends `0.001`, `9999999.0` or `1.0E7`.
    pub fn write(self, out: &mut String) {
        if !self.wide.is_finite() || self.wide == 0.0 || (1e-3..1e7).contains(&self.wide.abs()) {
            let value = if self.is_narrow { Value::Float32(self.wide as f32) } else { Value::Float64(self.wide) };
            return value.write_text(out);
        }
        let scientific = match self.whole_digits() {
            Some(whole) => format!("{whole:e}"),
            None if self.is_narrow => format!("{:e}", self.wide as f32),
            None => format!("{:e}", self.wide),
        };
        out.push_str(&scientific.replace('e', if scientific.contains('.') { "E" } else { ".0E" }));
    }
}
