//! The trait of each kind of plugin, and its helpers.

pub mod file_writer;
pub mod reader;
pub mod rewriter;
pub mod row;
pub mod rows_builder;
pub mod system;
pub mod transformer;
pub mod writer;
