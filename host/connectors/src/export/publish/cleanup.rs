//! Removes the hidden folders of runs that have ended.

use std::time::{Duration, UNIX_EPOCH};

use rowferry_core::Result;

use super::journal::Journal;
use super::owner::Owner;
use super::target_folder::TargetFolder;
use crate::storage::Entry;

/// The files of a run on another machine go when its last heartbeat is so old: far more than two clocks may differ by.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const RECEIPTS_KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);
/// The file in a hidden folder that keeps it for the retry of an append.
pub const RECEIPT: &str = "receipt.json";

impl TargetFolder {
    /// Removes the folders of dead runs.
    pub(super) fn remove_abandoned(&self) {
        for entry in self.storage.list(&self.path("")).unwrap_or_default() {
            let Some(owner) = Owner::of_folder(entry.name()) else { continue };
            let has_heartbeat = || match self.storage.stat(&format!("{}/{owner}", entry.path)) {
                Ok(run_folder) => !is_older(run_folder.as_ref().unwrap_or(&entry), ABANDONED_AFTER),
                Err(_) => true,
            };
            let awaits_retry = || {
                let has_receipt = self.has(&format!("{}/{RECEIPT}", entry.path)).unwrap_or(true);
                has_receipt && !is_older(&entry, RECEIPTS_KEPT_FOR)
            };
            if !(self.is_alive)(&owner).unwrap_or_else(has_heartbeat) && !awaits_retry() {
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
        let replaced = Journal::read(self, hidden)?.replaced(self, hidden);
        if replaced.is_empty() || !self.has_trash()? {
            return Ok(());
        }
        let trashed = self.storage.map_parallel(&replaced, |(kept, original)| match self.has(kept)? {
            true => self.storage.trash(kept, original),
            false => Ok(()),
        });
        trashed.map(drop).map_err(|cause| cause.within("the files that were replaced cannot go to the trash"))
    }
}

pub fn is_older(folder: &Entry, limit: Duration) -> bool {
    (UNIX_EPOCH + Duration::from_nanos(folder.modified)).elapsed().is_ok_and(|age| age > limit)
}
