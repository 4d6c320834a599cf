//! The traits through which the engine sees sources, plugins and targets.

pub mod clock;
pub mod manifest;
pub mod sink;
pub mod source;
pub mod table;
