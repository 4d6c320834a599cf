//! What each family of MySQL types holds.

pub mod binary;
pub mod calendar;
pub mod decimal;
pub mod float;
pub mod integer;
pub mod json;
pub mod members;
mod number;
pub mod text;
pub mod time;

use rowferry_sdk::{Column, DataType, Result};

use crate::fitter::Conversion;

/// The type of a table's column.
pub trait Target {
    /// The type of the fitted values, which tells the host how to encode and sort them. None if
    /// the pair makes no sense. Only a column that keeps its type can pass through untouched.
    fn output(&self, input: &DataType) -> Option<DataType>;

    /// Whether a quick look at the buffers shows that every value fits as it is. Asked only of a
    /// column that keeps its type; false is always safe.
    fn holds(&self, _column: &Column) -> bool {
        false
    }

    /// Fits a column value by value.
    fn convert(&self, conversion: Conversion<'_>) -> Result<Column>;
}

/// The nearest value that a column holds. Whether rounding is allowed is not a target's concern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fit<T> {
    pub value: T,
    pub is_rounded: bool,
}

impl<T> Fit<T> {
    pub fn exact(value: T) -> Self {
        Self { value, is_rounded: false }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Fit<U> {
        Fit { value: change(self.value), is_rounded: self.is_rounded }
    }
}

/// Whether the slot of every row that is not null passes the test.
fn all_fit<T>(column: &Column, slots: impl IntoIterator<Item = T>, fits: impl Fn(T) -> bool) -> bool {
    slots.into_iter().enumerate().all(|(row, slot)| fits(slot) || column.is_null(row))
}
