//! A target's folder, and what other runs have left in it.

use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rowferry_core::error::{Result, error};
use rowferry_core::tasks::{CancelToken, POLL};

use super::journal::Journal;
use super::owner::Owner;
use super::{Staging, receipt};
use crate::storage::{self, Entry, Location, NewFile, Storage, ancestors};

/// A run on another machine loses the lock when it is watched for so long with no heartbeat.
const SILENT_FOR: Duration = Duration::from_secs(30);
/// Its files go when its last heartbeat is so old: far more than two clocks may differ by.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const RECEIPTS_KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone)]
pub struct Site {
    pub storage: Arc<dyn Storage>,
    root: String,
    /// Whether partitions may be outside the root, as only a metastore can say.
    pub has_outposts: bool,
    /// Whether replaced files are removed even where the storage has a trash.
    pub skips_trash: bool,
}

impl Site {
    pub fn at(location: &Location) -> Self {
        Self { storage: location.storage.clone(), root: location.path(), has_outposts: false, skips_trash: false }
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
    pub fn publisher(&self) -> Result<Option<Entry>> {
        storage::publisher(&*self.storage, &self.root)
    }

    /// Waits for a run that is publishing, or undoes its work if it is dead.
    pub fn repair(&self, cancel: &CancelToken) -> Result<()> {
        let (started, mut has_said) = (Instant::now(), false);
        let (mut last_seen, mut since) = (None, started);
        while let Some(holder) = self.publisher()? {
            let Some(owner) = Owner::parse(holder.name()) else {
                let advice = "run this job with the version that left it, or remove it if none did";
                return Err(error!("{} is unknown to this rowferry; {advice}", self.show(&holder.path)));
            };
            if last_seen.replace(holder.clone()).as_ref() != Some(&holder) {
                since = Instant::now();
            }
            if !owner.is_alive().unwrap_or_else(|| since.elapsed() < SILENT_FOR && !is_older(&holder, ABANDONED_AFTER))
            {
                if Staging::inherit(self, &holder.path)? {
                    let folder = self.show(&self.root);
                    tracing::warn!("an earlier run ended while it was publishing; {folder} is as it was before");
                }
                continue;
            }
            if started.elapsed().as_secs() >= 1 && !std::mem::replace(&mut has_said, true) {
                tracing::info!("waiting for another run that is publishing to {}", self.show(&self.root));
            }
            cancel.sleep(POLL)?;
        }
        Ok(())
    }

    /// Removes the folders of dead runs.
    pub(super) fn sweep(&self) {
        for entry in self.storage.list(&self.root).unwrap_or_default() {
            let Some(owner) = Owner::of_folder(entry.name()) else { continue };
            let has_heartbeat = || match self.storage.stat(&format!("{}/{owner}", entry.path)) {
                Ok(home) => !is_older(home.as_ref().unwrap_or(&entry), ABANDONED_AFTER),
                Err(_) => true,
            };
            let awaits_retry = || {
                let has_receipt = self.has(&format!("{}/{}", entry.path, receipt::NAME)).unwrap_or(true);
                has_receipt && !is_older(&entry, RECEIPTS_KEPT_FOR)
            };
            if !owner.is_alive().unwrap_or_else(has_heartbeat) && !awaits_retry() {
                self.discard(&entry.path);
            }
        }
    }

    /// Readers skip such a folder, so a failure costs only room.
    pub(super) fn discard(&self, hidden: &str) {
        if let Err(cause) = self.trash_replaced(hidden).and_then(|()| self.storage.remove_folder(hidden, true)) {
            tracing::warn!("{} is left for a later run to remove: {cause}", self.show(hidden));
        }
    }

    /// Under their old paths. They wait until now, so that publishing can be undone without the trash.
    fn trash_replaced(&self, hidden: &str) -> Result<()> {
        let replaced = Journal::read(self, hidden)?.map(|journal| journal.replaced(self, hidden)).unwrap_or_default();
        if replaced.is_empty() || !self.has_trash()? {
            return Ok(());
        }
        let trashed = self.storage.ask_each(&replaced, |(kept, original)| match self.has(kept)? {
            true => self.storage.trash(kept, original),
            false => Ok(()),
        });
        trashed.map(drop).map_err(|cause| cause.within("the files that were replaced cannot go to the trash"))
    }
}

fn is_older(folder: &Entry, limit: Duration) -> bool {
    (UNIX_EPOCH + Duration::from_nanos(folder.modified)).elapsed().is_ok_and(|age| age > limit)
}
