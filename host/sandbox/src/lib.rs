//! Runs plugins as WASM components, trusting neither their code nor their answers.
//!
//! A [`Sandbox`] loads a job's section as a [`Plugin`]. A [`Reader`], a [`FileWriter`] and the like
//! are each one fresh instance of it, for one task. The generated bindings stay inside this crate.

pub mod address_space;
mod bindings;
pub mod catalog;
mod code_cache;
mod guest;
mod host;
mod interface;
mod loader;
mod plugin;

pub use bindings::{Chunk, GuestFile, Split, pack, unpack};
pub use guest::readers::{Layout, Reader, Stored, SystemReader};
pub use guest::writers::{FileFormat, FileWriter, SystemWriter};
pub use host::http::tls_config;
pub use interface::Interface;
pub use loader::Sandbox;
pub use plugin::{Config as PluginConfig, Plugin};
