//! A blocking client for the metastore of Hive 1.2 to 4, with what it takes to read and to fill tables.
//!
//! A [`Client`] describes a [`Table`] and its [`Partition`]s. To read a transactional table, take a
//! [`ReadLease`] before listing any file: it keeps Hive's cleaner away, and holds the [`Snapshot`]
//! that says which writes count.
//!
//! ```no_run
//! use rowferry_metastore::{Client, Options, ReadLease};
//!
//! let options = Options::new(["thrift://hms-1:9083", "thrift://hms-2:9083"], "etl");
//! let mut client = Client::connect(&options)?;
//! let table = client.table("crm", "profiles")?;
//! let lease = ReadLease::acquire(&options, &table, |name| name >= "dt=2024")?;
//! for partition in client.partitions(&table, lease.partition_names())? {
//!     println!("{} up to write {}", partition.storage.location, lease.snapshot().writes().high_watermark);
//!     lease.check()?;
//! }
//! lease.release()?;
//! # Ok::<(), rowferry_metastore::Error>(())
//! ```
//!
//! Numbers beside fields are those of Hive's `hive_metastore.thrift`.

#![deny(missing_docs)]

mod changes;
mod client;
mod connection;
mod error;
mod lease;
mod options;
mod partition;
mod snapshot;
mod storage;
mod table;
#[doc(hidden)] // The tests make the calls that rowferry has no need of.
pub mod thrift;

pub use client::Client;
pub use error::{Error, Result};
pub use lease::ReadLease;
pub use options::{Kerberos, Options};
pub use partition::{DEFAULT_PARTITION, Partition, partition_values};
pub use snapshot::{IdList, Snapshot};
pub use storage::{Column, Parameters, Storage};
pub use table::{Table, TableKind};
