//! What the `datax` transformer and the `mysql` writer share: exact [`Numeral`](numeral::Numeral)s, and
//! DataX's conversions. `docs/reference/datax-values.md` has the rules.
//!
//! DataX has six [`Kind`]s of value. [`Casts`] turns a value of any type into each of them, or gives
//! the [`Fault`] that makes its row dirty.

mod casts;
mod dates;
mod fault;
mod kind;
mod numbers;
pub mod numeral;
#[cfg(test)]
mod tests;
mod zone;

pub use casts::Casts;
pub use dates::{Dates, Formats};
pub use fault::Fault;
pub use kind::{Kind, LONG, ReadFrom};
pub use numbers::{is_double, parse_long};

/// The nearest value that a type holds. Whether rounding is allowed is for the caller to say.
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

/// NULL in Hive's text. No number, boolean or date is spelled so, so in those it needs no `nullFormat`.
pub const HIVE_NULL: &str = "\\N";
