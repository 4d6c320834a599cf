//! Files, on HDFS or on this machine.

mod address;
mod ahead;
mod cluster;
mod coalescing;
mod configuration;
mod hdfs;
mod listing;
mod local;
mod table_formats;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rowferry_core::error::{ErrorKind, Result, error};
use rowferry_core::job::Section;
use rowferry_core::tasks::{CancelToken, lock};

pub use ahead::{Ahead, Errand};
pub use cluster::{Cluster, Config};
pub use configuration::Configuration;
pub use listing::{
    Listing, PUBLISHING, above_partitions, entries, is_hidden, list, list_found, matches, publisher,
    refuse_other_tables, status, visible,
};
pub use table_formats::OtherTable;

/// How many folders or files a listing asks about at once.
const ASKERS: usize = 16;

/// Paths are absolute within the storage, with `/` between their parts. Errors do not repeat them.
pub trait Storage: Send + Sync {
    /// Whether each call waits for a round trip.
    fn is_remote(&self) -> bool;

    /// None if nothing is there.
    fn status(&self, path: &str) -> Result<Option<Entry>>;

    /// What is directly inside a folder, in any order.
    fn entries(&self, folder: &str) -> Result<Vec<Entry>>;

    /// Whether a writer has the file open, so that its listed size says little.
    fn is_open(&self, path: &str) -> Result<bool>;

    /// Opens the file as it was listed. One that has changed since is an error.
    fn open(&self, file: &Entry) -> Result<Box<dyn OpenFile>>;

    /// Starts a file that is not there yet, in a folder that is.
    fn create(&self, path: &str) -> Result<Box<dyn NewFile>>;

    /// Also those above it. It may be there already.
    fn make_folder(&self, path: &str) -> Result<()>;

    /// In one instant. A file takes the place of a file, and a folder that of an empty folder only.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Removes a folder, with all that it holds or else only if it is empty. It may be gone already.
    fn remove_folder(&self, path: &str, with_contents: bool) -> Result<()>;

    fn remove_file(&self, path: &str) -> Result<()>;

    /// Whether its users expect to find in a trash what was replaced.
    fn has_trash(&self) -> Result<bool> {
        Ok(false)
    }

    /// Moves a file or a folder to where the trash keeps what was removed from `original`.
    fn trash(&self, _path: &str, _original: &str) -> Result<()> {
        Err(error!("this storage has no trash"))
    }

    /// Sets its time of change to now.
    fn touch(&self, path: &str) -> Result<()>;

    /// The same for all paths that lead to one file.
    fn identity(&self, path: &str) -> String {
        self.show(path)
    }

    /// A path as the user would write it.
    fn show(&self, path: &str) -> String;
}

pub trait OpenFile: Send {
    /// Exactly `length` bytes, from within the listed size.
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>>;

    /// The same with no second attempt, for bytes that may not be needed.
    fn read_once(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        self.read(offset, length)
    }
}

pub trait NewFile: Send {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()>;

    /// Success means that the storage has all of it.
    fn close(&mut self) -> Result<()>;
}

/// The answers in the order of the items. A remote storage is asked about several at once.
pub fn ask_each<T: Sync, R: Send>(
    storage: &dyn Storage,
    items: &[T],
    ask: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if storage.is_remote() && items.len() > 1 {
        CancelToken::default().map(ASKERS, items, |(): &mut (), item| ask(item))
    } else {
        items.iter().map(ask).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub path: String,
    pub is_folder: bool,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: u64,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// By its name, as in `dt=2024-01-31`.
    pub fn is_partition(&self) -> bool {
        self.is_folder && self.name().contains('=')
    }

    fn check_unchanged(&self, now: Option<Self>) -> Result<()> {
        let change = match now {
            Some(now) if now == *self => return Ok(()),
            Some(_) => "changed",
            None => "vanished",
        };
        let cause = error!("the file {change} after it was listed; run again once nothing writes to it");
        Err(cause.with_kind(ErrorKind::NotReady))
    }
}

/// A path from a job or a metastore. One from a job may hold wildcards.
#[derive(Clone)]
pub struct Location {
    pub storage: Arc<dyn Storage>,
    /// Where the pattern starts. It is taken literally, since the user did not write it.
    base: String,
    pattern: String,
}

impl Location {
    /// With any wildcards taken literally.
    pub fn path(&self) -> String {
        self.joined(&self.parts())
    }

    pub fn show(&self) -> String {
        self.storage.show(&self.path())
    }

    /// The same however the way to it is spelled.
    pub fn identity(&self) -> String {
        let parts = self.parts();
        let (plain, pattern) =
            parts.split_at(parts.iter().position(|part| listing::is_pattern(part)).unwrap_or(parts.len()));
        format!("{}/{}", self.storage.identity(&self.joined(plain)), pattern.join("/"))
    }

    /// Another path on the same storage.
    pub fn with_path(&self, path: &str) -> Self {
        Self { storage: self.storage.clone(), base: String::new(), pattern: path.to_owned() }
    }

    fn parts(&self) -> Vec<&str> {
        self.pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
    }

    fn joined(&self, parts: &[&str]) -> String {
        parts.iter().fold(self.base.clone(), |path, part| format!("{path}/{part}"))
    }
}

/// The storages that a section's paths lead to, with one client for each.
pub struct Storages {
    pub cluster: Arc<Cluster>,
    job_folder: PathBuf,
    clients: Mutex<HashMap<String, Arc<hdfs::Hdfs>>>,
}

impl Storages {
    pub fn new(section: &Section, job_folder: &Path) -> Result<Self> {
        let cluster = Cluster::new(section.read()?, job_folder).map_err(|cause| section.locate(cause))?;
        Ok(Self { cluster: cluster.into(), job_folder: job_folder.to_owned(), clients: Mutex::default() })
    }

    /// The path is taken as it is written: in a partition's name, `%2F` is just those characters.
    pub fn locate(&self, path: &str) -> Result<Location> {
        let local = |base, pattern: &str| Location { storage: Arc::new(local::Local), base, pattern: pattern.into() };
        let url = path.split_once(":/").filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        // Hadoop prints a URL that has no host with one slash.
        let parts = url.map(|(scheme, rest)| match rest.strip_prefix('/') {
            Some(rest) => (scheme.to_ascii_lowercase(), rest.split_once('/').unwrap_or((rest, ""))),
            None => (scheme.to_ascii_lowercase(), ("", rest)),
        });
        match parts {
            Some((scheme, (authority, pattern))) if scheme == "hdfs" => {
                Ok(Location { storage: self.hdfs(authority)?, base: String::new(), pattern: pattern.into() })
            }
            Some((scheme, (authority, path))) if scheme == "viewfs" => {
                let (url, pattern) = address::follow_mount(self.cluster.configuration()?, authority, path)?;
                let mounted = self.locate(&url)?;
                Ok(Location { base: mounted.path(), pattern, storage: mounted.storage })
            }
            Some((scheme, ("", pattern))) if scheme == "file" => Ok(local(String::new(), pattern)),
            Some((scheme, _)) => Err(error!("{scheme}:// cannot be reached; use hdfs://, file:/// or a local path")),
            // Not shown, since it may hold a password.
            None if path.starts_with("jdbc:") => Err(error!("a JDBC URL is no path; name the table's folder")),
            None if path.is_empty() => Err(error!("the path is empty")),
            None if path.starts_with('/') => Ok(local(String::new(), path)),
            None => {
                let folder = std::path::absolute(self.job_folder.join("."));
                let folder = folder.map_err(|cause| error!("cannot find the job's folder: {cause}"))?;
                Ok(local(folder.to_string_lossy().trim_end_matches('/').to_owned(), path))
            }
        }
    }

    /// One client serves all the spellings of its cluster.
    fn hdfs(&self, authority: &str) -> Result<Arc<hdfs::Hdfs>> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(authority) {
            return Ok(client.clone());
        }
        let address = address::resolve(self.cluster.configuration()?, authority)?;
        let client = match clients.get(&address) {
            Some(client) => client.clone(),
            None => Arc::new(hdfs::Hdfs::new(address.clone(), &self.cluster)?),
        };
        clients.extend([(address, client.clone()), (authority.to_owned(), client.clone())]);
        Ok(client)
    }
}
