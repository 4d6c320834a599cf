//! The `hive` reader.

mod cluster;
mod fixtures;
mod folders;
mod histories;
mod metastore;
mod orc;
mod simulation;

fn hive(path: impl AsRef<std::path::Path>, more: &str) -> String {
    format!("[reader]\nplugin = 'hive'\npath = {:?}\n{more}\n", path.as_ref())
}
