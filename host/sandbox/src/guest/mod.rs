//! The guest's side: the calls into a plugin, and the checks of its answers.

pub mod instance;
pub mod readers;
mod row_plugin;
pub mod writers;
