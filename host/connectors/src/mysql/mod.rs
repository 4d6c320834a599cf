//! MySQL and MariaDB: the [`client`], and on it a [`source`] and a [`sink`].

mod client;
mod sink;
pub mod source;

pub use client::address::Address;
pub use client::server::Config as ServerConfig;
pub use client::sql::quote_name;
pub use sink::settings::{Config as WriterConfig, MODES, SHARD_KEYS, Settings, keys};
pub use sink::sink;
