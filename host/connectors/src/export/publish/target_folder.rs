//! A target's folder.

use std::sync::Arc;

use rowferry_core::Result;
use rowferry_core::tasks::waiters;

use super::owner::Owner;
use crate::storage::{self, Entry, Location, NewFile, Storage, ancestors};

type Liveness = dyn Fn(&Owner) -> Option<bool> + Send + Sync;

#[derive(Clone)]
pub struct TargetFolder {
    pub storage: Arc<dyn Storage>,
    root: String,
    /// Whether partitions may be outside the root, as only a metastore can say.
    pub allows_outside_root: bool,
    /// Whether replaced files are removed even where the storage has a trash.
    pub skips_trash: bool,
    /// How many folders are changed at once.
    pub threads: usize,
    /// [`Owner::is_alive`], but for runs that share one process.
    pub is_alive: Arc<Liveness>,
}

impl TargetFolder {
    pub fn at(location: &Location) -> Self {
        let (storage, root, is_alive) = (location.storage.clone(), location.path(), Arc::new(Owner::is_alive));
        Self { storage, root, allows_outside_root: false, skips_trash: false, threads: waiters(), is_alive }
    }

    /// Of something inside the root, or with `""` of the root.
    pub fn path(&self, inside: &str) -> String {
        if inside.is_empty() { self.root.clone() } else { format!("{}/{inside}", self.root) }
    }

    pub fn show(&self, path: &str) -> String {
        self.storage.show(path)
    }

    pub(super) fn has(&self, path: &str) -> Result<bool> {
        self.storage.stat(path).map(|entry| entry.is_some())
    }

    /// A small file, if it is there.
    pub(super) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.storage.stat(path)?.map(|file| self.storage.read(&file, 0, file.size)).transpose()
    }

    pub(super) fn write(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let written = self.storage.create(path).and_then(|mut file| file.write(bytes).and_then(|()| file.close()));
        written.map_err(|cause| cause.within(self.show(path)))
    }

    pub(super) fn rename(&self, from: &str, to: &str) -> Result<()> {
        let renamed = self.storage.rename(from, to);
        renamed.map_err(|cause| cause.within(format_args!("cannot move {} to {to}", self.show(from))))
    }

    /// Starts a file that is `staged` for a `folder`. A file takes its group and its ACL from the folder that
    /// it is made in, and keeps them when it moves. So it is made there, hidden, and moved aside at once.
    pub(super) fn create(&self, staged: &str, folder: &str) -> Result<Box<dyn NewFile>> {
        for above in ancestors(folder).take_while(|above| *above != self.root) {
            if self.has(above)? {
                let hidden = format!("{above}/.rowferry-new-{:016x}", fastrand::u64(..));
                let file = self.storage.create(&hidden)?;
                let moved = self.rename(&hidden, staged).inspect_err(|_| drop(self.storage.remove_file(&hidden)));
                return moved.map(|()| file);
            }
        }
        self.storage.create(staged)
    }

    pub fn has_trash(&self) -> Result<bool> {
        Ok(!self.skips_trash && self.storage.has_trash()?)
    }

    /// The folder of the run that has the lock.
    pub fn lock_holder(&self) -> Result<Option<Entry>> {
        storage::lock_holder(&*self.storage, &self.root)
    }
}
