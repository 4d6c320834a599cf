//! Files, on HDFS or on this machine.

mod hdfs;
mod listing;
mod local;

use std::path::Path;
use std::sync::Arc;

pub use listing::list;

use crate::error::{Result, error};
use crate::units::Timeout;

/// Paths are absolute within the storage, with `/` between their parts. Errors do not repeat them.
pub trait Storage: Send + Sync {
    /// None if nothing is there.
    fn status(&self, path: &str) -> Result<Option<Entry>>;

    /// What is directly inside a folder, in any order.
    fn entries(&self, folder: &str) -> Result<Vec<Entry>>;

    /// Opens the file as it was listed. One that has changed since is an error.
    fn open(&self, file: &Entry) -> Result<Box<dyn OpenFile>>;

    /// A path as the user would write it.
    fn show(&self, path: &str) -> String;
}

pub trait OpenFile: Send {
    /// Exactly `length` bytes, from within the listed size.
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub path: String,
    pub is_folder: bool,
    pub size: u64,
    /// In the storage's own unit: it serves only to notice a change.
    pub modified: u64,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn check_unchanged(&self, now: Option<Self>) -> Result<()> {
        let change = match now {
            Some(now) if now == *self => return Ok(()),
            Some(_) => "changed",
            None => "vanished",
        };
        Err(error!("the file {change} after it was listed; run again once nothing writes to it"))
    }
}

/// A path from a job, which may hold wildcards.
pub struct Location {
    pub storage: Arc<dyn Storage>,
    /// Where the pattern starts. It is taken literally, since the user did not write it.
    base: String,
    pattern: String,
}

impl Location {
    /// The path is taken as it is written: in a partition's name, `%2F` is just those characters.
    pub fn parse(path: &str, job_folder: &Path, timeout: Timeout) -> Result<Self> {
        let local =
            |base: String, pattern: &str| Self { storage: Arc::new(local::Local), base, pattern: pattern.into() };
        let url = path.split_once("://").filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        match url.map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            Some((scheme, rest)) if scheme == "hdfs" || scheme == "viewfs" => {
                let (authority, pattern) = rest.split_once('/').unwrap_or((rest, ""));
                let storage = Arc::new(hdfs::Hdfs::new(&scheme, authority, timeout)?);
                Ok(Self { storage, base: String::new(), pattern: pattern.into() })
            }
            Some((scheme, rest)) if scheme == "file" && rest.starts_with('/') => Ok(local(String::new(), rest)),
            Some((scheme, _)) => Err(error!("{scheme}:// cannot be read; use hdfs://, file:/// or a local path")),
            None if path.is_empty() => Err(error!("the path is empty")),
            None if path.starts_with('/') => Ok(local(String::new(), path)),
            None => {
                let folder = std::path::absolute(job_folder.join("."));
                let folder = folder.map_err(|cause| error!("cannot find the job's folder: {cause}"))?;
                Ok(local(folder.to_string_lossy().trim_end_matches('/').to_owned(), path))
            }
        }
    }
}
