//! BINARY, VARBINARY, the BLOB types and the spatial types.

use std::ops::RangeInclusive;

use rowferry_sdk::{Column, DataType, Result, Value, Values};

use super::text::{text_form, unpadded};
use super::{Family, Fit, Target, all_fit};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

pub struct Binary {
    /// BINARY(n) has only the one: it would pad a shorter value, which then reads back longer.
    pub lengths: RangeInclusive<usize>,
}

impl Target for Binary {
    fn family(&self) -> Family {
        Family::Binary { padded_to: *self.lengths.start() }
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        // A bit field could mean its bytes as well as its digits.
        (!matches!(input, DataType::Bit(_))).then_some(DataType::Binary)
    }

    fn holds(&self, column: &Column) -> bool {
        let Values::Binary(blobs) = column.values() else { return false };
        all_fit(column, 0..column.len(), |row| self.lengths.contains(&blobs.offsets().range(row).len()))
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let source = conversion.input.data_type();
        conversion.run(|_, value, scratch| {
            let bytes = match value {
                Value::Binary(bytes) => bytes,
                Value::Text(text) if text.len() > *self.lengths.end() => unpadded(text, source).as_bytes(),
                value => text_form(value, scratch)?.as_bytes(),
            };
            match bytes.len() {
                length if length < *self.lengths.start() => Err(FitError::TooShort),
                length if length > *self.lengths.end() => Err(FitError::TooLong),
                _ => Ok(Fit::exact(Value::Binary(bytes))),
            }
        })
    }
}

/// Takes the bytes that the server stores: four of SRID, then WKB. The server judges them.
pub struct Spatial;

impl Target for Spatial {
    fn family(&self) -> Family {
        Family::Binary { padded_to: 0 }
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        (*input == DataType::Binary).then_some(DataType::Binary)
    }

    fn holds(&self, _column: &Column) -> bool {
        true
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        Ok(conversion.input.clone())
    }
}
