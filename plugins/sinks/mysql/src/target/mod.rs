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

pub use rowferry_casts::Fit;
use rowferry_sdk::{Column, DataType, Result};

use crate::conversion::Conversion;

/// The type of a table's column.
pub trait Target {
    fn family(&self) -> Family;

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

/// The types that DataX sends a value to in the same way, with what that way needs to know.
#[derive(Clone)]
pub enum Family {
    /// All the numbers but those below.
    Number,
    /// The unsigned integers from SMALLINT up.
    Unsigned,
    TinyInt,
    Year,
    Bit(u8),
    Text(text::Text),
    Members(members::Members),
    Json,
    Binary {
        padded_to: usize,
    },
    Calendar(calendar::CalendarKind, time::Tick),
    Time(time::Tick),
}

/// Whether the slot of every row that is not null passes the test.
pub fn all_fit<T>(column: &Column, slots: impl IntoIterator<Item = T>, fits: impl Fn(T) -> bool) -> bool {
    slots.into_iter().enumerate().all(|(row, slot)| fits(slot) || column.is_null(row))
}
