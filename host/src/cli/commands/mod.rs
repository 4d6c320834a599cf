//! One module for each subcommand.

pub mod check;
pub mod convert;
pub mod init;
pub mod launcher;
pub mod plan;
pub mod plugin;
pub mod preview;
pub mod run;
pub mod schema;
pub mod status;
pub mod verify;
