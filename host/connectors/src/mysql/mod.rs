//! MySQL and MariaDB: the [`client`], and on it a [`source`] and a [`sink`].

mod client;
mod sink;
pub mod source;

use crate::sql::Database;
pub use client::server::Config as ServerConfig;
pub use client::{Address, quote_name};
pub use sink::settings::{Config as WriterConfig, SHARD_KEYS};

pub const DATABASE: Database = Database {
    name: "mysql",
    source: source::plan,
    source_identity: source::identity,
    writer_keys: sink::settings::keys,
    sink: sink::read,
};
