//! The operators of SQL.

pub mod arithmetic;
pub mod comparison;
