//! The rowferry host: everything but file formats and row mapping, which plugins do.
//!
//! Start at [`cli`], which calls `pipeline`. `docs/architecture.md` tours the flow and the modules.

pub mod cli;
mod conformance;
mod datax;
