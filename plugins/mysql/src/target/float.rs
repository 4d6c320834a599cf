//! FLOAT and DOUBLE. A number fits if the shortest text of what is stored is that number.

use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::{Fit, Target, all_fit, number};
use crate::fitter::Conversion;
use crate::misfit::Misfit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Single,
    Double,
}

impl Width {
    fn nearest(self, number: &str) -> Option<Value<'static>> {
        match self {
            Self::Single => number.parse().ok().map(Value::Float32),
            Self::Double => number.parse().ok().map(Value::Float64),
        }
    }
}

pub struct Float {
    pub width: Width,
    /// The M and D of `double(M,D)`: digits in all, and after the point.
    pub digits: Option<(u8, u8)>,
    pub is_unsigned: bool,
}

impl Float {
    fn fit(&self, value: &Value<'_>, scratch: &mut String) -> Result<Fit<f64>, Misfit> {
        let (text, wanted) = number::read(value, scratch)?;
        if self.is_unsigned && wanted.is_negative() {
            return Err(Misfit::OutOfRange);
        }
        let nearest = match self.digits.and_then(|(_, scale)| wanted.round(scale)) {
            Some(Fit { value, is_rounded: true }) => self.width.nearest(&Value::Decimal(value).to_string()),
            _ => self.width.nearest(text),
        };
        let nearest = nearest.ok_or(Misfit::NotANumber)?;

        let mut shortest = String::new();
        let (shortest, stored) = number::read(&nearest, &mut shortest).map_err(|_| Misfit::OutOfRange)?;
        if self.digits.is_some_and(|(precision, scale)| stored.whole_digits() > (precision - scale).into()) {
            return Err(Misfit::OutOfRange);
        }
        let sent = match nearest {
            Value::Float64(double) => double,
            Value::Float32(single) => double_for(single, shortest),
            _ => return Err(Misfit::NotANumber),
        };
        Ok(Fit { value: sent, is_rounded: stored != wanted && !self.loses_no_bit(value) })
    }

    /// A double that was once a float has a long text, yet goes back into a FLOAT unchanged.
    fn loses_no_bit(&self, value: &Value<'_>) -> bool {
        self.digits.is_none() && matches!(*value, Value::Float64(double) if f64::from(double as f32) == double)
    }
}

/// The server reads a FLOAT as a double, checks its range, and narrows it. That takes the shortest
/// text of a few floats out of range or to a neighbour, so those go with all their digits.
fn double_for(single: f32, shortest: &str) -> f64 {
    let arrives = |double: &f64| *double as f32 == single && double.abs() <= f32::MAX.into();
    shortest.parse().ok().filter(arrives).unwrap_or(single.into())
}

impl Target for Float {
    fn output(&self, input: &DataType) -> Option<DataType> {
        number::is_source(input).then_some(DataType::Float64)
    }

    fn holds(&self, column: &Column) -> bool {
        let Values::Float64(slots) = column.values() else { return false };
        let range = if self.is_unsigned { 0.0..=f64::MAX } else { f64::MIN..=f64::MAX };
        self.width == Width::Double && self.digits.is_none() && all_fit(column, slots, |slot| range.contains(slot))
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| Ok(self.fit(&value, scratch)?.map(Value::Float64)))
    }
}
