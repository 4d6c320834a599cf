//! Files, the printer and outside systems as targets.
//!
//! [`files`] is the exporter of both a [`folder`] and a Hive table, and has [`publish`] make its files visible.

mod encoding;
pub mod files;
pub mod folder;
mod print;
pub mod publish;
mod system;

pub use encoding::Encoding;
pub use folder::Folder;
pub use print::{Config as PrintConfig, Printer};
pub use system::System;
