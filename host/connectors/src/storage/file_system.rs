//! What every storage does.

use std::sync::Arc;

use rowferry_core::{CancelToken, ErrorKind, Result, error};

/// How many folders or files a listing asks about at once.
const PARALLEL_CALLS: usize = 16;

/// Paths are absolute within the storage, with `/` between their parts. Errors need not name them.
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
    pub fn map_parallel<T: Sync, R: Send>(&self, items: &[T], call: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        if self.is_remote() && items.len() > 1 {
            CancelToken::default().map(PARALLEL_CALLS, items, |(): &mut (), item| call(item))
        } else {
            items.iter().map(call).collect()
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

/// A file as it was listed.
#[derive(Clone)]
pub struct ListedFile {
    pub storage: Arc<dyn Storage>,
    pub entry: Entry,
    /// Where its contents end: for one that a streaming writer left, before the file does.
    pub length: u64,
}

impl ListedFile {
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
