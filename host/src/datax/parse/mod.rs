//! From a DataX job's bytes to values that know their lines, and what is wrong with them.

pub mod diagnostics;
pub mod json;
pub mod param;
pub mod text;
pub mod variables;
