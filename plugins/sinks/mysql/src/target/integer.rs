//! The integer types, BIT and YEAR.

use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::{Family, Fit, Target, all_fit, number};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

pub struct Integer {
    min: i128,
    max: i128,
    /// The width of a BIT column.
    bit_field: Option<u8>,
}

impl Integer {
    pub fn new(bits: u8, is_unsigned: bool) -> Self {
        let min = if is_unsigned { 0 } else { -1 << (bits - 1) };
        Self { min, max: min + (1 << bits) - 1, bit_field: None }
    }

    pub fn bit_field(bits: u8) -> Self {
        Self { bit_field: Some(bits), ..Self::new(bits, true) }
    }

    fn contains(&self, integer: impl Into<i128>) -> bool {
        (self.min..=self.max).contains(&integer.into())
    }

    fn contains_all<I: Copy + Into<i128>>(&self, column: &Column, slots: &[I]) -> bool {
        all_fit(column, slots, |&slot| self.contains(slot))
    }

    fn fit(&self, value: &Value<'_>, scratch: &mut String) -> Result<Fit<Value<'static>>, FitError> {
        let integer = match *value {
            Value::Boolean(bit) => Fit::exact(bit.into()),
            Value::Int(signed) => Fit::exact(signed.into()),
            Value::UInt(unsigned) | Value::Bit(unsigned) => Fit::exact(unsigned.into()),
            Value::Decimal(whole) if whole.scale == 0 => Fit::exact(whole.unscaled.try_into().unwrap_or(i128::MAX)),
            _ => number::round(value, 0, self.min >= 0, scratch)?
                .map(|decimal| i128::try_from(decimal.unscaled).unwrap_or(i128::MAX)),
        };
        if !self.contains(integer.value) {
            return Err(FitError::OutOfRange);
        }
        Ok(integer.map(|integer| match self.bit_field {
            Some(_) => Value::Bit(integer as u64),
            None if integer < 0 => Value::Int(integer as i64),
            None => Value::UInt(integer as u64),
        }))
    }
}

impl Target for Integer {
    fn family(&self) -> Family {
        match (self.bit_field, self.min, self.max) {
            (Some(bits), ..) => Family::Bit(bits),
            (_, _, ..=255) => Family::TinyInt,
            (_, 0, _) => Family::Unsigned,
            _ => Family::Number,
        }
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        if !number::is_source(input) {
            return None;
        }
        Some(match self.bit_field {
            Some(bits) => DataType::Bit(bits),
            None if *input == DataType::Boolean || input.integer_range().is_some() => input.clone(),
            None if self.min < 0 => DataType::Int64,
            None => DataType::UInt64,
        })
    }

    fn holds(&self, column: &Column) -> bool {
        if column.data_type().integer_range().is_some_and(|(min, max)| self.contains(min) && self.contains(max)) {
            return true;
        }
        match column.values() {
            Values::Boolean(_) => true,
            Values::Int8(slots) => self.contains_all(column, slots),
            Values::Int16(slots) => self.contains_all(column, slots),
            Values::Int32(slots) => self.contains_all(column, slots),
            Values::Int64(slots) => self.contains_all(column, slots),
            Values::UInt8(slots) => self.contains_all(column, slots),
            Values::UInt16(slots) => self.contains_all(column, slots),
            Values::UInt32(slots) => self.contains_all(column, slots),
            Values::UInt64(slots) => self.contains_all(column, slots),
            _ => false,
        }
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| self.fit(&value, scratch))
    }
}

/// Sent as four digits, since the server takes the text `0` for 2000.
pub struct Year;

impl Target for Year {
    fn family(&self) -> Family {
        Family::Year
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        (number::is_source(input) && *input != DataType::Boolean).then_some(DataType::Text)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| {
            let Fit { value: year, is_rounded } = Integer::new(16, true).fit(&value, scratch)?;
            scratch.clear();
            match year {
                Value::UInt(0) => scratch.push_str("0000"),
                // The server would move 1 to 99 to another century.
                Value::UInt(1901..=2155) => year.write_text(scratch),
                _ => return Err(FitError::OutOfRange),
            }
            Ok(Fit { value: Value::Text(scratch), is_rounded })
        })
    }
}
