//! DECIMAL.

use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::{Family, Target, all_fit, number};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

pub struct FixedPoint {
    pub precision: u8,
    pub scale: u8,
    pub is_unsigned: bool,
}

impl Target for FixedPoint {
    fn family(&self) -> Family {
        Family::Number
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        match *input {
            DataType::Decimal { scale, .. } if scale == self.scale => Some(input.clone()),
            _ => number::is_source(input).then_some(DataType::Decimal { precision: self.precision, scale: self.scale }),
        }
    }

    fn holds(&self, column: &Column) -> bool {
        match (column.data_type(), column.values()) {
            (&DataType::Decimal { precision, .. }, _) if precision <= self.precision && !self.is_unsigned => true,
            (_, Values::Decimal128(slots)) => {
                let max = 10_i128.saturating_pow(self.precision.into()) - 1;
                let range = if self.is_unsigned { 0..=max } else { -max..=max };
                all_fit(column, slots, |slot| range.contains(slot))
            }
            _ => false,
        }
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| {
            let decimal = number::round(&value, self.scale, self.is_unsigned, scratch)?;
            if decimal.value.fits(self.precision) { Ok(decimal.map(Value::Decimal)) } else { Err(FitError::OutOfRange) }
        })
    }
}
