//! Paths, and their places on a storage.

use std::sync::Arc;

use super::file_system::Storage;

/// A path from a job or a metastore. One from a job may hold wildcards.
#[derive(Clone)]
pub struct Location {
    pub storage: Arc<dyn Storage>,
    /// Where the pattern starts. It is taken literally, since the user did not write it.
    pub(super) base: String,
    pub(super) pattern: String,
}

impl Location {
    pub fn new(storage: Arc<dyn Storage>, base: &str, pattern: &str) -> Self {
        Self { storage, base: base.to_owned(), pattern: pattern.to_owned() }
    }

    /// With any wildcards taken literally.
    pub fn path(&self) -> String {
        self.joined(&parts(&self.pattern))
    }

    pub fn show(&self) -> String {
        self.storage.show(&self.path())
    }

    /// The same however the way to it is spelled.
    pub fn identity(&self) -> String {
        let parts = parts(&self.pattern);
        let (plain, pattern) = parts.split_at(parts.iter().take_while(|part| !is_pattern(part)).count());
        format!("{}/{}", self.storage.identity(&self.joined(plain)), pattern.join("/"))
    }

    /// Another path on the same storage.
    pub fn with_path(&self, path: &str) -> Self {
        Self::new(self.storage.clone(), "", path)
    }

    pub(super) fn joined(&self, parts: &[&str]) -> String {
        parts.iter().fold(self.base.clone(), |path, part| format!("{path}/{part}"))
    }
}

pub fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

pub fn is_pattern(part: &str) -> bool {
    part.contains(['*', '?', '[', '{'])
}

/// The path, then each folder above it.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

pub fn is_partition(folder: &str) -> bool {
    folder.rsplit('/').next().is_some_and(|name| name.contains('='))
}

/// The table's folder, for that of a partition.
pub fn above_partitions(folder: &str) -> &str {
    ancestors(folder).find(|above| !is_partition(above)).unwrap_or_default()
}
