//! From a column's bytes to its values.
//!
//! [`pages`] reads the bytes, [`leaf`] has the `parquet` crate decode them into [`levels`] and values,
//! [`convert`] gives the values our types, and [`assemble`] builds nested columns from the levels.
//! Where the columns' pages do not fit in memory together, some [`read_ahead`].

pub mod assemble;
pub mod convert;
pub mod leaf;
pub mod levels;
pub mod pages;
pub mod read_ahead;
