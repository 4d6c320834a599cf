//! Hive tables, as a [`source`] and as a [`target`].
//!
//! Both begin with the [`discovery`] of a metastore, and with the table's [`formats`]. The [`filter`] prunes
//! partitions, and [`acid`] tells which files and rows of a transactional table count.

mod acid;
mod config;
mod discovery;
mod filter;
mod formats;
mod source;
mod target;

pub use config::{Config as ReaderConfig, TableConfig, WriterConfig};
pub use source::{plan, plan_paths};
pub use target::HiveTarget;

/// Keys that say how to reach a table, and not which rows it has.
pub const TUNING_KEYS: [&str; 4] = ["metastore_principal", "lock", "streaming_wait", "allow_missing_partitions"];
