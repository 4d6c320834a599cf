//! The data that rowferry and its plugins exchange, shared by the host and the SDK.
//!
//! A [`Schema`] is a list of [`Field`]s, each with a [`DataType`]. A [`Batch`] holds rows as one
//! [`Column`] for each field, in Apache Arrow's memory layout. A column is checked when it is made,
//! so reading it cannot fail. Work on whole buffers through [`Values`], or on one [`Value`] at a
//! time:
//!
//! ```
//! use rowferry_columns::{Column, DataType, Value};
//!
//! let mut cities = Column::empty(DataType::Text);
//! cities.push(Value::Text("Wuhan"))?;
//! cities.push(Value::Null)?;
//! assert_eq!(cities.get(0).to_string(), "Wuhan");
//! assert!(cities.is_null(1));
//! # Ok::<(), rowferry_columns::Invalid>(())
//! ```

#![deny(missing_docs)]

mod batch;
mod buffers;
mod column;
mod decimal;
mod edit;
mod hive_types;
mod schema;
mod text;
mod time;
mod value;
mod wire;

pub use batch::Batch;
pub use buffers::{Bitmap, Blobs, Offsets, Texts};
pub use column::{Column, Values};
pub use decimal::Decimal;
pub use ethnum::I256;
pub use schema::{DataType, Field, MAX_DEPTH, MAX_FIELDS, Schema, same_name};
pub use text::write_json_string;
pub use time::pattern::TimePattern;
#[cfg(feature = "zones")]
pub use time::zone::Zone;
pub use time::{Date, Time, Timestamp, calendar};
pub use value::{Nested, Value};

/// Why a type, a value or a set of buffers was refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid(pub String);

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

macro_rules! invalid {
    ($($format:tt)*) => { $crate::Invalid(format!($($format)*)) };
}
pub(crate) use invalid;
