//! Writing files aside, and making them visible all together or not at all.
//!
//! A run keeps its files in a hidden folder inside the target, named by its [`owner`]. It moves that
//! folder twice:
//!
//! ```text
//! .rowferry-OWNER/OWNER/         writing; a later run removes it if its owner is dead
//! .rowferry-publishing/OWNER/    publishing; a later run undoes its journal if its owner is dead
//! .rowferry-OWNER/               done, either way; it holds what is to be removed, and any receipt
//! ```
//!
//! The first move is the lock, since no folder can be renamed onto one that holds something. Under it
//! the run writes its [`journal`], moves the old files in and the new ones out. The second is the commit.
//!
//! A dead run's work is undone and not completed, because its retry will write the same rows. The heir
//! first renames the folder to its own name. Every move starts or ends in that folder, so a run that
//! was only taken for dead fails at its next one.

mod cleanup;
mod journal;
mod owner;
pub mod receipt;
mod site;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rowferry_core::error::{Error, Result, error};
use rowferry_core::logging::in_current_span;
use rowferry_core::tasks::{CancelToken, POLL, lock};

use crate::storage::{NewFile, PUBLISHING};
use cleanup::{ABANDONED_AFTER, is_older};
pub use journal::Change;
use journal::Journal;
use owner::Owner;
pub use site::Site;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// A run on another machine loses the lock when it is watched for so long with no heartbeat.
const SILENT_FOR: Duration = Duration::from_secs(30);
/// How often to try for a lock that nobody is seen to hold.
const LOCK_ATTEMPTS: u32 = 5;

impl Site {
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
                    let folder = self.show(&self.path(""));
                    tracing::warn!("an earlier run ended while it was publishing; {folder} is as it was before");
                }
                continue;
            }
            if started.elapsed().as_secs() >= 1 && !std::mem::replace(&mut has_said, true) {
                tracing::info!("waiting for another run that is publishing to {}", self.show(&self.path("")));
            }
            cancel.sleep(POLL)?;
        }
        Ok(())
    }
}

/// A run's hidden folder, which is removed when this is dropped.
pub struct Staging {
    site: Site,
    owner: Owner,
    /// Where it is now.
    home: Arc<Mutex<String>>,
    /// Whether the target's folder is there only for this.
    is_root_spare: AtomicBool,
    /// Then the folder stays until the process exits.
    has_receipt: AtomicBool,
    /// Ends the heartbeat when it is dropped.
    _alive: mpsc::Sender<()>,
}

impl Staging {
    /// Also removes those that dead runs have left.
    pub fn open(site: &Site) -> Result<Self> {
        let mut staging = Self::new(site);
        staging.is_root_spare = (!site.has(&site.path(""))?).into();
        site.storage.make_folder(&staging.home()).map_err(|cause| staging.unwritable(cause))?;
        site.sweep();
        Ok(staging)
    }

    /// With no folder yet.
    fn new(site: &Site) -> Self {
        let (owner, (alive, ended)) = (Owner::new(), mpsc::channel());
        let home = Arc::new(Mutex::new(site.path(&format!("{}/{owner}", owner.folder()))));
        let (storage, its_home) = (site.storage.clone(), home.clone());
        std::thread::spawn(in_current_span(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                let home = lock(&its_home).clone();
                storage.touch(&home).unwrap_or_else(|cause| tracing::debug!("no heartbeat at {home}: {cause}"));
            }
        }));
        Self { site: site.clone(), owner, home, is_root_spare: false.into(), has_receipt: false.into(), _alive: alive }
    }

    /// Unlike every other run's.
    pub fn id(&self) -> &str {
        &self.owner.id
    }

    /// Of those that will be published in the `folder`.
    pub fn create(&self, file: u32, folder: &str) -> Result<Box<dyn NewFile>> {
        self.site.create(&journal::staged(&self.home(), file), folder).map_err(|cause| self.unwritable(cause))
    }

    pub fn unwritable(&self, cause: Error) -> Error {
        cause.within(format_args!("cannot write to {}", self.site.show(&self.site.path(""))))
    }

    fn home(&self) -> String {
        lock(&self.home).clone()
    }

    fn own_folder(&self) -> String {
        self.site.path(&self.owner.folder())
    }

    fn locked_home(&self) -> String {
        self.site.path(&format!("{PUBLISHING}/{}", self.owner))
    }

    /// Makes the `changes`, which it asks for once no other run can make any, and then calls `announce`.
    /// `prefix` starts the names of all the files that they stand in place of.
    pub fn publish(
        &self,
        prefix: &str,
        changes: impl FnOnce() -> Result<Vec<Change>>,
        announce: impl FnOnce() -> Result<()>,
        cancel: &CancelToken,
    ) -> Result<()> {
        self.lock(cancel)?;
        let published = changes().and_then(|changes| {
            let journal = Journal::write(&self.site, &self.home(), prefix, changes)?;
            journal.carry_out(&self.site, &self.home()).and_then(|()| announce()).and_then(|()| self.unlock())
        });
        published.inspect(|()| self.is_root_spare.store(false, Relaxed)).inspect_err(|_| {
            if let Err(cause) = self.undo() {
                tracing::warn!("the files could not be put back as they were, which the next run will do: {cause}");
            }
        })
    }

    /// For one file of a given name, which one rename publishes.
    pub fn publish_one(&self, changes: impl FnOnce() -> Result<Vec<Change>>, cancel: &CancelToken) -> Result<()> {
        self.lock(cancel)?;
        let published = changes()
            .and_then(|changes| changes.iter().try_for_each(|change| change.bring_in(&self.site, &self.home())));
        self.unlock().unwrap_or_else(|cause| tracing::warn!("{cause}"));
        published
    }

    fn lock(&self, cancel: &CancelToken) -> Result<()> {
        let mut attempts = 0;
        loop {
            cancel.check()?;
            let Err(cause) = self.site.rename(&self.own_folder(), &self.site.path(PUBLISHING)) else { break };
            // A rename whose answer was lost may have been made.
            match self.site.publisher()? {
                Some(holder) if holder.path == self.locked_home() => break,
                Some(_) => self.site.repair(cancel)?,
                None if attempts == LOCK_ATTEMPTS => return Err(cause),
                None => attempts += 1,
            }
        }
        *lock(&self.home) = self.locked_home();
        Ok(())
    }

    fn unlock(&self) -> Result<()> {
        let moved = self.site.rename(&self.home(), &self.own_folder());
        moved.or_else(|cause| if self.site.has(&self.own_folder())? { Ok(()) } else { Err(cause) })?;
        // This fails if another run has the lock by now.
        drop(self.site.storage.remove_folder(&self.site.path(PUBLISHING), false));
        Ok(())
    }

    /// Takes the lock from a dead run, and undoes its work. False if another has been quicker.
    fn inherit(site: &Site, folder: &str) -> Result<bool> {
        let heir = Self::new(site);
        *lock(&heir.home) = heir.locked_home();
        match site.rename(folder, &heir.home()) {
            Err(cause) if site.has(folder)? => Err(cause),
            Err(_) if !site.has(&heir.home())? => Ok(false),
            _ => heir.undo().map(|()| true),
        }
    }

    fn undo(&self) -> Result<()> {
        Journal::read(&self.site, &self.home())?.map_or(Ok(()), |journal| journal.undo(&self.site, &self.home()))?;
        self.unlock()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.has_receipt.load(Relaxed) {
            self.site.discard(&self.own_folder());
        }
        if self.is_root_spare.load(Relaxed) {
            // It stays if it holds anything. An empty one could pass for a day with no rows.
            drop(self.site.storage.remove_folder(&self.site.path(""), false));
        }
    }
}
