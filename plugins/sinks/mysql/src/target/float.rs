//! FLOAT and DOUBLE. A number fits if the text of what is stored is that number.
//!
//! Both are sent as doubles. The server reads a FLOAT as a double, checks its range and narrows it,
//! which takes the shortest text of a few floats out of range or to a neighbour.

use rowferry_casts::numeral::{Numeral, power_of_ten};
use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::{Family, Fit, Target, all_fit, number};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Single,
    Double,
}

pub struct Float {
    pub width: Width,
    /// The M and D of `double(M,D)`: digits in all, and after the point.
    pub digits: Option<(u8, u8)>,
    pub is_unsigned: bool,
}

impl Float {
    fn fit(&self, value: &Value<'_>, scratch: &mut String) -> Result<Fit<f64>, FitError> {
        if let Some(double) = self.unchanged(value) {
            return Ok(Fit::exact(double));
        }
        let (text, wanted) = number::read(value, scratch)?;
        if self.is_unsigned && wanted.is_negative() {
            return Err(FitError::OutOfRange);
        }
        let double: f64 = text.parse().map_err(|_| FitError::NotANumber)?;
        let (sent, shown) = match (self.digits, self.width) {
            (Some(digits), _) => (double, self.shown_with_digits(double, digits)?),
            (None, Width::Double) => (double, Value::Float64(double).to_string()),
            (None, Width::Single) => {
                let single: f32 = text.parse().map_err(|_| FitError::NotANumber)?;
                (single.into(), Value::Float32(single).to_string())
            }
        };
        let shown = Numeral::parse(&shown).ok_or(FitError::OutOfRange)?;
        let is_stored_exactly = || self.digits.is_none() && sent == double && is_exactly(sent, &wanted);
        Ok(Fit { value: sent, is_rounded: shown != wanted && !is_stored_exactly() })
    }

    /// A float that is stored bit for bit, whatever its text: a double that was once a float, say.
    fn unchanged(&self, value: &Value<'_>) -> Option<f64> {
        let double = match (value, self.width) {
            (&Value::Float32(single), Width::Single) => single.into(),
            (&Value::Float64(double), _) => double,
            _ => return None,
        };
        let stored = self.digits.map_or(Some(double), |digits| as_server_rounds(double, digits))?;
        (self.is_in_range(double) && self.narrowed(stored) == double).then_some(double)
    }

    /// What a column with (M,D) shows for a number.
    fn shown_with_digits(&self, double: f64, digits: (u8, u8)) -> Result<String, FitError> {
        let rounded = as_server_rounds(double, digits).filter(|&rounded| self.is_in_range(rounded));
        let stored = self.narrowed(rounded.ok_or(FitError::OutOfRange)?);
        let (shortest, scale) = (stored.to_string(), usize::from(digits.1));
        let is_too_long = shortest.split_once('.').is_some_and(|(_, fraction)| fraction.len() > scale);
        Ok(if is_too_long { format!("{stored:.scale$}") } else { shortest })
    }

    fn narrowed(&self, double: f64) -> f64 {
        if self.width == Width::Single { (double as f32).into() } else { double }
    }

    fn is_in_range(&self, double: f64) -> bool {
        let max = if self.width == Width::Single { f32::MAX.into() } else { f64::MAX };
        (if self.is_unsigned { 0.0 } else { -max }..=max).contains(&double)
    }
}

/// A float can hold a number whose text is not its shortest, such as 2^60.
fn is_exactly(double: f64, number: &Numeral<'_>) -> bool {
    /// After the point, in the least double.
    const MOST_DIGITS: usize = 1074;
    Numeral::parse(&format!("{double:.MOST_DIGITS$}")).is_some_and(|exact| exact == *number)
}

/// None if out of range. The server rounds in floating point and up from the floor, which can
/// change even a number that has few enough digits: -0.1 in `double(30,20)`.
fn as_server_rounds(double: f64, (precision, scale): (u8, u8)) -> Option<f64> {
    let factor = power_of_ten(scale.into());
    let rounded = double.floor() + ((double - double.floor()) * factor).round_ties_even() / factor;
    (rounded.abs() <= power_of_ten((precision - scale).into()) - 1.0 / factor).then_some(rounded)
}

impl Target for Float {
    fn family(&self) -> Family {
        Family::Number
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        number::is_source(input).then_some(DataType::Float64)
    }

    fn holds(&self, column: &Column) -> bool {
        let Values::Float64(slots) = column.values() else { return false };
        self.width == Width::Double && self.digits.is_none() && all_fit(column, slots, |&slot| self.is_in_range(slot))
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| Ok(self.fit(&value, scratch)?.map(Value::Float64)))
    }
}
