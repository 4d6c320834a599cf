//! The calls into a plugin, and the checks of its answers.

pub mod file_writer;
pub mod instance;
pub mod numbering;
pub mod reader;
pub mod row_plugin;
pub mod system_reader;
pub mod system_writer;
pub mod transformer;
pub mod writer;
