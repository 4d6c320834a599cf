//! The sources and targets that the host itself implements.

pub mod export;
pub mod files;
pub mod hive;
pub mod mysql;
pub mod network;
pub mod sql;
pub mod storage;
pub mod system_source;
