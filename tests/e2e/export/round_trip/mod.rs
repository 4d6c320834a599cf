//! MySQL to HDFS and back, and what Hive and pyarrow make of our files.

mod hive;
mod mysql;
mod pyarrow;
mod sample;

use crate::support::environment;

/// A folder that does not exist yet.
fn hdfs_folder() -> String {
    format!("{}/rowferry-{:08x}", environment("ROWFERRY_TEST_HDFS"), fastrand::u32(..))
}

/// `keys` start with the plugin's name.
fn section(name: &str, keys: &str, path: &str) -> String {
    format!("[{name}]\npath = '{path}'\nplugin = {keys}\n")
}
