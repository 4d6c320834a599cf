//! A Hive table as a source: the rows of Hive's own `SELECT *`, read straight from its files.
//!
//! The [`table`] comes from the metastore's [`catalog`] or from its [`folders`], less the partitions
//! that the [`filter`] prunes. [`acid`] lists each partition's files, the plugins of their
//! [`formats`] inspect them, and [`matching`] lays their columns onto the table's. From there they
//! are read like any files, but for the rows that [`acid`] finds dead.
//!
//! A file reader with `as_table` finds its partitions by [`paths`]. The [`view`] says which writes
//! count. For a transactional table that is named by its folder, that takes the [`discovery`] of a
//! metastore, and the [`lookup`] of the table there. A table is written as a [`target`].

mod acid;
mod config;
mod discovery;
mod filter;
mod formats;
mod source;
mod target;

pub use source::{plan, plan_paths};

pub use config::{Config as ReaderConfig, TableConfig, WriterConfig};
pub use target::HiveTarget;

/// Keys that say how to reach a table, and not which rows it has.
pub const TUNING_KEYS: [&str; 4] = ["metastore_principal", "lock", "streaming_wait", "allow_missing_partitions"];
