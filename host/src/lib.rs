//! The rowferry binary: the command line, DataX jobs, and the list of connectors.
//!
//! Start at [`cli`], which calls the engine. `docs/internals/architecture.md` tours the flow and the crates.

pub mod cli;
mod conformance;
mod datax;
pub mod registry;
