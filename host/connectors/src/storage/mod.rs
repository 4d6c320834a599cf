//! Files, on HDFS or on this machine.

mod coalescing;
mod file_system;
mod hdfs;
mod listing;
mod local;
mod location;
mod prefetch;
mod table_formats;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rowferry_core::{Result, Section, error, lock};

pub use file_system::{Entry, ListedFile, NewFile, OpenFile, Storage};
pub use hdfs::cluster::{Cluster, Config};
pub use hdfs::configuration::Configuration;
pub use listing::{Listing, PUBLISHING, list_found, lock_holder, matches, refuse_other_tables, visible};
pub use location::{Location, above_partitions, ancestors, is_partition};
pub use prefetch::{Fetch, PrefetchQueue};
pub use table_formats::{other_table_around, refuse_other_table};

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
        let local = |base: &str, pattern| Location::new(Arc::new(local::Local), base, pattern);
        let url = path.split_once(":/").filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        // Hadoop prints a URL that has no host with one slash.
        let url = url.map(|(scheme, rest)| match rest.strip_prefix('/') {
            Some(rest) => (scheme.to_ascii_lowercase(), rest.split_once('/').unwrap_or((rest, ""))),
            None => (scheme.to_ascii_lowercase(), ("", rest)),
        });
        match url {
            Some((scheme, (authority, path))) if scheme == "hdfs" => Ok(Location::new(self.hdfs(authority)?, "", path)),
            Some((scheme, (authority, path))) if scheme == "viewfs" => {
                let (url, pattern) = hdfs::address::follow_mount(self.cluster.configuration()?, authority, path)?;
                let mounted = self.locate(&url)?;
                Ok(Location::new(mounted.storage.clone(), &mounted.path(), &pattern))
            }
            Some((scheme, ("", pattern))) if scheme == "file" => Ok(local("", pattern)),
            Some((scheme, _)) => Err(error!("{scheme}:// cannot be reached; use hdfs://, file:/// or a local path")),
            // Not shown, since it may hold a password.
            None if path.starts_with("jdbc:") => Err(error!("a JDBC URL is no path; name the table's folder")),
            None if path.is_empty() => Err(error!("the path is empty")),
            None if path.starts_with('/') => Ok(local("", path)),
            None => {
                let folder = std::path::absolute(self.job_folder.join("."));
                let folder = folder.map_err(|cause| error!("cannot find the job's folder: {cause}"))?;
                Ok(local(folder.to_string_lossy().trim_end_matches('/'), path))
            }
        }
    }

    /// One client serves all the spellings of its cluster.
    fn hdfs(&self, authority: &str) -> Result<Arc<hdfs::Hdfs>> {
        let mut clients = lock(&self.clients);
        if !clients.contains_key(authority) {
            let address = hdfs::address::resolve(self.cluster.configuration()?, authority)?;
            let known = clients.get(&address).cloned();
            let client = known.map_or_else(|| hdfs::Hdfs::new(address.clone(), &self.cluster).map(Arc::new), Ok)?;
            clients.extend([(address, client.clone()), (authority.to_owned(), client)]);
        }
        Ok(clients[authority].clone())
    }
}
