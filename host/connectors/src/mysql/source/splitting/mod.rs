//! Cuts a table's [`selection`] into splits, along its [`key`] at [`bounds`].

pub mod bounds;
pub mod key;
pub mod selection;
