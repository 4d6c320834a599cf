//! The rowferry host: everything but file formats and row mapping, which plugins do.
//!
//! Start at [`cli`], which calls `pipeline`. `docs/architecture.md` tours the flow and the modules.

mod error;

mod address_space;
mod bad_row;
pub mod cli;
mod clock;
mod connectors;
mod crew;
mod datax;
mod exit;
mod export;
mod files;
mod hive;
mod job;
mod json;
mod ledger;
mod mysql;
mod network;
mod pipeline;
mod records;
mod sandbox;
mod secrets;
mod sink;
mod sort;
mod source;
mod storage;
mod system_source;
mod tally;
mod units;
