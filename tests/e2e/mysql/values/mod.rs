//! How values reach their columns, and what becomes of those that cannot.

mod bad_rows;
mod conversions;
mod mapping;
mod rejects;
mod types;
