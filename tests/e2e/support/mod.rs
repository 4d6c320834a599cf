//! What the tests share.

mod database;
mod far_hdfs;
mod hive;
mod proxy;
mod service;
pub mod session;
mod workspace;

pub use database::{Database, Profile};
pub use far_hdfs::FarHdfs;
pub use hive::{assert_rows_are_hives, fixture, hive_reader};
pub use proxy::{Fate, Proxy, Statement, Trap};
pub use service::Service;
pub use workspace::{Outcome, Workspace, binary, plugin, signal, wait_until};

pub fn environment(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use scripts/test, or see docs/development.md"))
}
