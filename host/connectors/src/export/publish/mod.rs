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
//! A dead run's work is undone and not completed, because its retry will write the same rows. The run
//! that takes over first renames the folder to its own name. Every move starts or ends in that folder, so a
//! run that was only taken for dead fails at its next one.

mod cleanup;
mod journal;
mod owner;
pub mod receipt;
mod target_folder;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rowferry_core::logging::in_current_span;
use rowferry_core::tasks::POLL;
use rowferry_core::{CancelToken, Error, Result, error, lock};

use crate::storage::{NewFile, PUBLISHING};
use cleanup::{ABANDONED_AFTER, is_older};
pub use journal::Change;
use journal::Journal;
pub use owner::Owner;
pub use target_folder::TargetFolder;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// A run on another machine loses the lock when it is watched for so long with no heartbeat.
const SILENT_FOR: Duration = Duration::from_secs(30);
/// How often to try for a lock that nobody is seen to hold.
const LOCK_ATTEMPTS: u32 = 5;

impl TargetFolder {
    /// Waits for a run that is publishing, or undoes its work if it is dead.
    pub fn repair(&self, cancel: &CancelToken) -> Result<()> {
        let (started, mut has_said) = (Instant::now(), false);
        let (mut last_seen, mut since) = (None, started);
        while let Some(holder) = self.lock_holder()? {
            let Some(owner) = Owner::parse(holder.name()) else {
                let advice = "run this job with the version that left it, or remove it if none did";
                return Err(error!("{} is unknown to this rowferry; {advice}", self.show(&holder.path)));
            };
            if last_seen.replace(holder.clone()).as_ref() != Some(&holder) {
                since = Instant::now();
            }
            let has_heartbeat = || since.elapsed() < SILENT_FOR && !is_older(&holder, ABANDONED_AFTER);
            if !(self.is_alive)(&owner).unwrap_or_else(has_heartbeat) {
                if Staging::take_over(self, &holder.path)? {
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
    target: TargetFolder,
    owner: Owner,
    /// Where it is now.
    run_folder: Arc<Mutex<String>>,
    /// Whether the target's folder is there only for this.
    is_root_unused: AtomicBool,
    /// Whether the folder outlasts this, since it may hold the receipt of rows that are published.
    is_kept: AtomicBool,
    /// Whether it took the lock to check a receipt, and has not begun to publish.
    is_locked_early: AtomicBool,
    /// Ends the heartbeat when it is dropped.
    _alive: mpsc::Sender<()>,
}

impl Staging {
    /// Also removes those that dead runs have left.
    pub fn open(target: &TargetFolder) -> Result<Self> {
        let mut staging = Self::new(target);
        staging.is_root_unused = (!target.has(&target.path(""))?).into();
        target.storage.make_folder(&staging.run_folder()).map_err(|cause| staging.unwritable(cause))?;
        target.remove_abandoned();
        Ok(staging)
    }

    /// With no folder yet.
    fn new(target: &TargetFolder) -> Self {
        let (owner, (alive, ended)) = (Owner::new(), mpsc::channel());
        let run_folder = Arc::new(Mutex::new(target.path(&format!("{}/{owner}", owner.folder()))));
        let (storage, its_folder) = (target.storage.clone(), run_folder.clone());
        std::thread::spawn(in_current_span(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                let folder = lock(&its_folder).clone();
                storage.touch(&folder).unwrap_or_else(|cause| tracing::debug!("no heartbeat at {folder}: {cause}"));
            }
        }));
        let (target, (is_root_unused, is_kept, is_locked_early)) = (target.clone(), Default::default());
        Self { target, owner, run_folder, is_root_unused, is_kept, is_locked_early, _alive: alive }
    }

    /// Unlike every other run's.
    pub fn id(&self) -> &str {
        &self.owner.id
    }

    /// Of those that will be published in the `folder`.
    pub fn create(&self, file: u32, folder: &str) -> Result<Box<dyn NewFile>> {
        self.target.create(&journal::staged(&self.run_folder(), file), folder).map_err(|cause| self.unwritable(cause))
    }

    pub fn unwritable(&self, cause: Error) -> Error {
        cause.within(format_args!("cannot write to {}", self.target.show(&self.target.path(""))))
    }

    fn run_folder(&self) -> String {
        lock(&self.run_folder).clone()
    }

    fn own_folder(&self) -> String {
        self.target.path(&self.owner.folder())
    }

    fn locked_folder(&self) -> String {
        self.target.path(&format!("{PUBLISHING}/{}", self.owner))
    }

    /// Makes the `changes`, which it asks for once no other run can make any, and then calls `after_publish`.
    /// `prefix` starts the names of all the files that they stand in place of.
    pub fn publish(
        &self,
        prefix: &str,
        changes: impl FnOnce() -> Result<Vec<Change>>,
        after_publish: impl FnOnce() -> Result<()>,
        cancel: &CancelToken,
    ) -> Result<()> {
        if !self.is_locked_early.swap(false, Relaxed) {
            self.lock(cancel)?;
        }
        let published = changes().and_then(|changes| {
            let journal = Journal::write(&self.target, &self.run_folder(), prefix, changes)?;
            journal.apply(&self.target, &self.run_folder()).and_then(|()| after_publish()).and_then(|()| self.unlock())
        });
        published.inspect(|()| self.is_root_unused.store(false, Relaxed)).inspect_err(|_| {
            if let Err(cause) = self.undo() {
                tracing::warn!("the files could not be put back as they were, which the next run will do: {cause}");
            }
        })
    }

    /// For one file of a given name, which one rename publishes.
    pub fn publish_one(&self, changes: impl FnOnce() -> Result<Vec<Change>>, cancel: &CancelToken) -> Result<()> {
        self.lock(cancel)?;
        let published = changes()
            .and_then(|changes| changes.iter().try_for_each(|change| change.move_in(&self.target, &self.run_folder())));
        self.unlock().unwrap_or_else(|cause| tracing::warn!("{cause}"));
        published
    }

    fn lock(&self, cancel: &CancelToken) -> Result<()> {
        let mut attempts = 0;
        loop {
            cancel.check()?;
            let Err(cause) = self.target.rename(&self.own_folder(), &self.target.path(PUBLISHING)) else { break };
            // A rename whose answer was lost may have been made.
            match self.target.lock_holder()? {
                Some(holder) if holder.path == self.locked_folder() => break,
                Some(_) => self.target.repair(cancel)?,
                None if attempts == LOCK_ATTEMPTS => return Err(cause),
                None => attempts += 1,
            }
        }
        *lock(&self.run_folder) = self.locked_folder();
        Ok(())
    }

    fn unlock(&self) -> Result<()> {
        if let Err(cause) = self.target.rename(&self.run_folder(), &self.own_folder())
            // A rename whose answer was lost may have been made. If that cannot be told, it may have been the commit.
            && !self.target.has(&self.own_folder()).inspect_err(|_| self.is_kept.store(true, Relaxed))?
        {
            return Err(cause);
        }
        // This fails if another run has the lock by now.
        drop(self.target.storage.remove_folder(&self.target.path(PUBLISHING), false));
        Ok(())
    }

    /// Takes the lock from a dead run, and undoes its work. False if another has been quicker.
    fn take_over(target: &TargetFolder, folder: &str) -> Result<bool> {
        let successor = Self::new(target);
        *lock(&successor.run_folder) = successor.locked_folder();
        match target.rename(folder, &successor.run_folder()) {
            Err(cause) if target.has(folder)? => Err(cause),
            Err(_) if !target.has(&successor.run_folder())? => Ok(false),
            _ => successor.undo().map(|()| true),
        }
    }

    fn undo(&self) -> Result<()> {
        Journal::read(&self.target, &self.run_folder())?.undo(&self.target, &self.run_folder())?;
        self.unlock()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.is_locked_early.load(Relaxed) {
            self.unlock().unwrap_or_else(|cause| tracing::warn!("{cause}"));
        }
        if !self.is_kept.load(Relaxed) {
            self.target.discard(&self.own_folder());
        }
        if self.is_root_unused.load(Relaxed) {
            // It stays if it holds anything. An empty one could pass for a day with no rows.
            drop(self.target.storage.remove_folder(&self.target.path(""), false));
        }
    }
}
