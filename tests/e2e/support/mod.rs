//! What the tests share.

mod database;
mod far_hdfs;
mod hive;
mod proxy;
mod service;
pub mod session;
mod workspace;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use database::{Database, Profile};
pub use far_hdfs::FarHdfs;
pub use hive::{assert_rows_are_hives, fixture, hive_reader};
pub use proxy::{Fate, Proxy, Statement, Trap};
pub use service::Service;
pub use workspace::{Outcome, Workspace, binary, plugin, signal, wait_until};

/// A variable of the tests. If it is not set, its server is started in the folder `ROWFERRY_TEST_SERVERS`.
pub fn environment(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        let folder = std::env::var("ROWFERRY_TEST_SERVERS");
        let folder = folder
            .unwrap_or_else(|_| panic!("{name} is not set; use scripts/test, or see docs/internals/development.md"));
        let output = Command::new(repository("scripts/servers")).args(["get", &folder, name]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    })
}

/// The path of one of the repository's files.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}
