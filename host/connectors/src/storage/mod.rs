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
pub use listing::{Listing, PUBLISHING, list_found, matches, publisher, refuse_other_tables, visible};
pub use table_formats::{other_table_around, refuse_other_table};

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

    /// Whether a writer has the file open, so that its listed size says little. False if the storage cannot tell.
    fn is_open(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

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

/// The errors of these name their path, and `""` is the root.
impl dyn Storage + '_ {
    pub fn stat(&self, path: &str) -> Result<Option<Entry>> {
        self.status(if path.is_empty() { "/" } else { path }).map_err(|cause| cause.within(self.show(path)))
    }

    pub fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.entries(if folder.is_empty() { "/" } else { folder }).map_err(|cause| cause.within(self.show(folder)))
    }

    /// What is not hidden, by name. Nothing if the folder is not there.
    pub fn list_unhidden(&self, folder: &str) -> Result<Vec<Entry>> {
        Ok(if self.stat(folder)?.is_some() { unhidden(self.list(folder)?) } else { Vec::new() })
    }

    pub fn read(&self, file: &Entry, offset: u64, length: u64) -> Result<Vec<u8>> {
        let bytes = self.open(file).and_then(|mut open| open.read(offset, length as usize));
        bytes.map_err(|cause| cause.within(self.show(&file.path)))
    }

    /// The answers in the order of the items. A remote storage is asked about several at once.
    pub fn ask_each<T: Sync, R: Send>(&self, items: &[T], ask: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        if self.is_remote() && items.len() > 1 {
            CancelToken::default().map(ASKERS, items, |(): &mut (), item| ask(item))
        } else {
            items.iter().map(ask).collect()
        }
    }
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

    /// `_SUCCESS`, `_temporary`, `.hive-staging…`, `.crc` files. A partition's name may start with `_`.
    pub fn is_hidden(&self) -> bool {
        let name = self.name();
        name.starts_with('.') || name.starts_with('_') && (!self.is_partition() || name.starts_with("_tmp."))
    }

    /// For a storage that opens this listed file.
    pub fn check_unchanged(&self, now: Option<Self>) -> Result<()> {
        let change = match now {
            Some(now) if now == *self => return Ok(()),
            Some(_) => "changed",
            None => "vanished",
        };
        let cause = error!("the file {change} after it was listed; run again once nothing writes to it");
        Err(cause.with_kind(ErrorKind::NotReady))
    }
}

/// In the order of their paths.
pub fn unhidden(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| !entry.is_hidden());
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    entries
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
        Self { storage: self.storage.clone(), base: String::new(), pattern: path.to_owned() }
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
        let url = url.map(|(scheme, rest)| match rest.strip_prefix('/') {
            Some(rest) => (scheme.to_ascii_lowercase(), rest.split_once('/').unwrap_or((rest, ""))),
            None => (scheme.to_ascii_lowercase(), ("", rest)),
        });
        match url {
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
        if !clients.contains_key(authority) {
            let address = address::resolve(self.cluster.configuration()?, authority)?;
            let known = clients.get(&address).cloned();
            let client = known.map_or_else(|| hdfs::Hdfs::new(address.clone(), &self.cluster).map(Arc::new), Ok)?;
            clients.extend([(address, client.clone()), (authority.to_owned(), client)]);
        }
        Ok(clients[authority].clone())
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

/// A file as it was listed.
#[derive(Clone)]
pub struct Listed {
    pub storage: Arc<dyn Storage>,
    pub entry: Entry,
    /// Where its contents end: for one that a streaming writer left, before the file does.
    pub length: u64,
}

impl Listed {
    pub fn identity(&self) -> String {
        self.storage.identity(&self.entry.path)
    }

    pub fn whole(storage: &Arc<dyn Storage>, entry: Entry) -> Self {
        Self { storage: storage.clone(), length: entry.size, entry }
    }

    pub fn show(&self) -> String {
        self.storage.show(&self.entry.path)
    }
}
