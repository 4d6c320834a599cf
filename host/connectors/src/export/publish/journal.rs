//! The moves that publish a run, written down before the first so that another run can undo them.

use rowferry_core::{CancelToken, Error, Result, error};
use serde::{Deserialize, Serialize};

use super::target_folder::TargetFolder;
use crate::storage::{PUBLISHING, ancestors};

const NAME: &str = "journal.json";
/// Within a version, fields are only added.
const VERSION: u32 = 1;

/// What happens to one folder.
#[derive(Serialize, Deserialize)]
pub struct Change {
    /// In the journal it starts at the root if it is inside that, since the root may be renamed or copied.
    pub folder: String,
    /// The names of what goes.
    pub old: Vec<String>,
    /// The numbers of the staged files that come, and their names.
    pub new: Vec<(u32, String)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// Starts the names of the files that a change replaces.
    prefix: String,
    changes: Vec<Change>,
    /// Whether the folder of each is yet to be made.
    is_new: Vec<bool>,
}

/// Where old files are kept, and their names.
type Backups<'a> = [(String, &'a String)];

pub fn staged(run_folder: &str, file: u32) -> String {
    format!("{run_folder}/new-{file}")
}

fn backup(run_folder: &str, change: usize, file: usize) -> String {
    format!("{run_folder}/old-{change}-{file}")
}

impl Change {
    fn path(&self, target: &TargetFolder, name: &str) -> String {
        format!("{}/{name}", self.place(target))
    }

    fn place(&self, target: &TargetFolder) -> String {
        if self.folder.starts_with('/') { self.folder.clone() } else { target.path(&self.folder) }
    }

    pub(super) fn move_in(&self, target: &TargetFolder, run_folder: &str) -> Result<()> {
        self.new.iter().try_for_each(|(file, name)| target.rename(&staged(run_folder, *file), &self.path(target, name)))
    }

    /// Whoever may write to the target may have written the journal, so it must lead nowhere else.
    fn stays_within(&self, target: &TargetFolder) -> bool {
        let mut names = self.old.iter().chain(self.new.iter().map(|(_, name)| name));
        (target.allows_outside_root || !self.folder.starts_with('/'))
            && !self.folder.split('/').any(|part| part == "..")
            && names.all(|name| !name.contains('/') && !name.trim_start_matches('.').is_empty())
    }
}

impl Journal {
    pub fn write(target: &TargetFolder, run_folder: &str, prefix: &str, mut changes: Vec<Change>) -> Result<Self> {
        let is_missing = |(): &mut (), change: &Change| Ok(!target.has(&change.folder)?);
        let is_new = CancelToken::default().map(target.threads, &changes, is_missing)?;
        let root = target.path("") + "/";
        for Change { folder, .. } in &mut changes {
            if let Some(inside) = format!("{folder}/").strip_prefix(&root) {
                *folder = inside.trim_end_matches('/').to_owned();
            }
        }
        let journal = Self { version: VERSION, prefix: prefix.to_owned(), changes, is_new };
        let draft = format!("{run_folder}/{NAME}.draft");
        target.write(&draft, serde_json::to_vec(&journal).map_err(Error::new)?)?;
        target.rename(&draft, &format!("{run_folder}/{NAME}")).map(|()| journal)
    }

    /// An empty one if no file has moved.
    pub fn read(target: &TargetFolder, run_folder: &str) -> Result<Self> {
        let path = format!("{run_folder}/{NAME}");
        let Some(bytes) = target.read(&path)? else { return Ok(Self::default()) };
        let fault = match serde_json::from_slice::<Self>(&bytes) {
            Ok(journal) if journal.version != VERSION => {
                "is of a later version of rowferry; run this job with that one"
            }
            Ok(journal) if journal.changes.iter().all(|change| change.stays_within(target)) => return Ok(journal),
            Ok(_) => "names files outside this folder; run the hive job that wrote it",
            Err(_) => "is damaged; see which files the folder should hold, and then remove the journal",
        };
        Err(error!("{} {fault}", target.show(&path)))
    }

    /// The paths of the new files.
    pub fn published(&self, target: &TargetFolder) -> Vec<String> {
        self.changes.iter().flat_map(|change| change.new.iter().map(|(_, name)| change.path(target, name))).collect()
    }

    /// In each folder the old files go first, so that a reader never meets a row twice.
    pub fn apply(&self, target: &TargetFolder, run_folder: &str) -> Result<()> {
        self.each_change(target.threads, |index, change, is_new| {
            if is_new {
                let folder = change.place(target);
                target.storage.make_folder(&folder).map_err(|cause| cause.within(target.show(&folder)))?;
            }
            for (file, name) in change.old.iter().enumerate() {
                target.rename(&change.path(target, name), &backup(run_folder, index, file))?;
            }
            change.move_in(target, run_folder)
        })
    }

    /// Where each file that was moved out is kept, and where it was.
    pub fn replaced(&self, target: &TargetFolder, run_folder: &str) -> Vec<(String, String)> {
        let mut replaced = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            let old = change.old.iter().enumerate();
            replaced.extend(old.map(|(file, name)| (backup(run_folder, index, file), change.path(target, name))));
        }
        replaced
    }

    /// From any point, even of an earlier undoing.
    pub fn undo(&self, target: &TargetFolder, run_folder: &str) -> Result<()> {
        self.each_change(target.threads, |index, change, is_new| {
            let (folder, mut returning) = (change.place(target), Vec::new());
            for (file, name) in change.old.iter().enumerate() {
                let path = backup(run_folder, index, file);
                returning.extend(target.has(&path)?.then_some((path, name)));
            }
            if !returning.is_empty() {
                target.storage.make_folder(&folder).map_err(|cause| cause.within(target.show(&folder)))?;
                self.refuse_foreign_files(target, change, &returning)?;
            }
            for (file, name) in &change.new {
                // A file of a given name replaces its namesake, which may not have left yet, or may be back already.
                let is_old = change.old.contains(name) && returning.iter().all(|(_, own)| *own != name);
                if !is_old && target.has(&change.path(target, name))? {
                    target.rename(&change.path(target, name), &staged(run_folder, *file))?;
                }
            }
            returning.iter().try_for_each(|(path, name)| target.rename(path, &change.path(target, name)))?;
            // The levels above it go too, if nothing else is in them.
            let mut levels = ancestors(&folder);
            levels.all(|level| {
                is_new && level.len() > target.path("").len() && target.storage.remove_folder(level, false).is_ok()
            });
            Ok(())
        })
    }

    /// If another program has filled the folder since, the old files may hold its rows a second time.
    fn refuse_foreign_files(&self, target: &TargetFolder, change: &Change, returning: &Backups<'_>) -> Result<()> {
        let mut known = std::collections::HashSet::<&str>::from_iter(change.old.iter().map(String::as_str));
        for (_, name) in returning {
            known.remove(name.as_str());
        }
        known.extend(change.new.iter().map(|(_, name)| name.as_str()));
        let inside = target.storage.list(&change.place(target))?;
        let mut visible = inside.iter().filter(|entry| !entry.is_hidden());
        match visible.find(|entry| entry.name().starts_with(&self.prefix) && !known.contains(entry.name())) {
            None => Ok(()),
            Some(foreign) => Err(error!(
                "{} was written after a run ended in the middle of replacing the files there. Remove it to have the \
                 old files put back, or remove {} to give them up",
                target.show(&foreign.path),
                target.show(&target.path(PUBLISHING))
            )),
        }
    }

    /// No signal stops it: that would leave more to do than to go on.
    fn each_change(&self, threads: usize, work: impl Fn(usize, &Change, bool) -> Result<()> + Sync) -> Result<()> {
        CancelToken::default().distribute(threads, self.changes.len(), |(): &mut (), index| {
            work(index, &self.changes[index], self.is_new.get(index) == Some(&true))
        })
    }
}
