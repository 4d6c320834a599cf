//! The traits through which the engine sees sources, plugins and targets.

pub mod clock;
mod export;
mod lease;
mod manifest;
mod mode;
mod plugin;
mod registry;
mod shard;
mod sink;
mod source;
mod table;

pub use self::{
    export::*, lease::*, manifest::*, mode::*, plugin::*, registry::*, shard::*, sink::*, source::*, table::*,
};
