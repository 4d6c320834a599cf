//! The traits through which the engine sees sources, plugins and targets.

pub mod clock;
pub mod export;
pub mod lease;
pub mod manifest;
pub mod mode;
pub mod plugin;
pub mod registry;
pub mod shard;
pub mod sink;
pub mod source;
pub mod table;
