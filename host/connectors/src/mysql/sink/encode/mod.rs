//! Rows as lines, and as keys to sort and compare them by.

pub mod encoder;
pub mod encoding;
pub mod sort_key;
pub mod spelling;
