//! What the readers and writers of text files share.
//!
//! [`input`] turns a file into lines, and [`output`] compresses them. A [`LineFormat`] says how a line holds
//! its fields, by the job's keys or by a Hive table's serde. [`reading`] and [`times`] serve the readers.

mod format;
pub mod input;
pub mod output;
pub mod reading;
mod serdes;
pub mod times;

use rowferry_sdk::{Error, Value};

pub use crate::format::{Binary, LineFormat, Overrides, Syntax, encoding};

/// An error in that key of the job.
pub fn setting_error(key: &str, message: impl std::fmt::Display) -> Error {
    Error::new(message).at_setting(key)
}

/// Bytes of a file as a message shows them.
#[cold]
pub fn shown(bytes: &[u8]) -> String {
    Value::Text(&String::from_utf8_lossy(&bytes[..bytes.len().min(1000)])).abridged()
}
