//! What a file says of itself: its [`footer`], with the [`schema`] and the [`kind`] of each leaf column.

pub mod footer;
pub mod kind;
pub mod schema;
pub mod thrift;
