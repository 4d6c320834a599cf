//! The `hive` reader.

mod by_path;
mod cluster;
mod definitions;
mod fixtures;
mod folders;
mod histories;
mod metastore;
mod missing;
mod orc;
mod simulation;
mod table_formats;

const ALL: &str = "snapshot = 'all'\n";

fn hive(path: impl AsRef<std::path::Path>, more: &str) -> String {
    format!("[reader]\nplugin = 'hive'\npath = {:?}\n{more}\n", path.as_ref())
}
