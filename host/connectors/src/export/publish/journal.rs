//! The moves that publish a run, written down before the first so that another run can undo them.

use rowferry_core::error::{Error, Result, error};
use rowferry_core::tasks::{CancelToken, waiters};
use serde::{Deserialize, Serialize};

use super::site::Site;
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

#[derive(Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// Starts the names of the files that a change replaces.
    prefix: String,
    changes: Vec<Change>,
    /// Whether the folder of each is yet to be made.
    is_new: Vec<bool>,
}

pub fn staged(home: &str, file: u32) -> String {
    format!("{home}/new-{file}")
}

fn displaced(home: &str, change: usize, file: usize) -> String {
    format!("{home}/old-{change}-{file}")
}

impl Change {
    fn path(&self, site: &Site, name: &str) -> String {
        format!("{}/{name}", self.place(site))
    }

    fn place(&self, site: &Site) -> String {
        if self.folder.starts_with('/') { self.folder.clone() } else { site.path(&self.folder) }
    }

    pub(super) fn bring_in(&self, site: &Site, home: &str) -> Result<()> {
        self.new.iter().try_for_each(|(file, name)| site.rename(&staged(home, *file), &self.path(site, name)))
    }

    /// Whoever may write to the target may have written the journal, so it must lead nowhere else.
    fn stays_within(&self, site: &Site) -> bool {
        let mut names = self.old.iter().chain(self.new.iter().map(|(_, name)| name));
        (site.has_outposts || !self.folder.starts_with('/'))
            && !self.folder.split('/').any(|part| part == "..")
            && names.all(|name| !name.contains('/') && !name.trim_start_matches('.').is_empty())
    }
}

impl Journal {
    pub fn write(site: &Site, home: &str, prefix: &str, mut changes: Vec<Change>) -> Result<Self> {
        let is_new =
            CancelToken::default().map(waiters(), &changes, |(): &mut (), change| Ok(!site.has(&change.folder)?))?;
        let root = site.path("") + "/";
        for Change { folder, .. } in &mut changes {
            if let Some(inside) = format!("{folder}/").strip_prefix(&root) {
                *folder = inside.trim_end_matches('/').to_owned();
            }
        }
        let journal = Self { version: VERSION, prefix: prefix.to_owned(), changes, is_new };
        let draft = format!("{home}/{NAME}.draft");
        site.write(&draft, serde_json::to_vec(&journal).map_err(Error::new)?)?;
        site.rename(&draft, &format!("{home}/{NAME}")).map(|()| journal)
    }

    /// None if no file has moved.
    pub fn read(site: &Site, home: &str) -> Result<Option<Self>> {
        let path = format!("{home}/{NAME}");
        let Some(bytes) = site.read(&path)? else { return Ok(None) };
        let fault = match serde_json::from_slice::<Self>(&bytes) {
            Ok(journal) if journal.version != VERSION => {
                "is of a later version of rowferry; run this job with that one"
            }
            Ok(journal) if journal.changes.iter().all(|change| change.stays_within(site)) => return Ok(Some(journal)),
            Ok(_) => "names files outside this folder; run the hive job that wrote it",
            Err(_) => "is damaged; see which files the folder should hold, and then remove the journal",
        };
        Err(error!("{} {fault}", site.show(&path)))
    }

    /// The paths of the new files.
    pub fn published(&self, site: &Site) -> Vec<String> {
        self.changes.iter().flat_map(|change| change.new.iter().map(|(_, name)| change.path(site, name))).collect()
    }

    /// In each folder the old files go first, so that a reader never meets a row twice.
    pub fn carry_out(&self, site: &Site, home: &str) -> Result<()> {
        self.each_change(|index, change, is_new| {
            if is_new {
                let folder = change.place(site);
                site.storage.make_folder(&folder).map_err(|cause| cause.within(site.show(&folder)))?;
            }
            for (file, name) in change.old.iter().enumerate() {
                site.rename(&change.path(site, name), &displaced(home, index, file))?;
            }
            change.bring_in(site, home)
        })
    }

    /// Where each file that was moved out is kept, and where it was.
    pub fn replaced(&self, site: &Site, home: &str) -> Vec<(String, String)> {
        let mut replaced = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            let old = change.old.iter().enumerate();
            replaced.extend(old.map(|(file, name)| (displaced(home, index, file), change.path(site, name))));
        }
        replaced
    }

    /// From any point, even of an earlier undoing.
    pub fn undo(&self, site: &Site, home: &str) -> Result<()> {
        self.each_change(|index, change, is_new| {
            let (folder, mut returning) = (change.place(site), Vec::new());
            for (file, name) in change.old.iter().enumerate() {
                let path = displaced(home, index, file);
                returning.extend(site.has(&path)?.then_some((path, name)));
            }
            if !returning.is_empty() {
                site.storage.make_folder(&folder).map_err(|cause| cause.within(site.show(&folder)))?;
                self.refuse_newcomers(site, change, &returning)?;
            }
            for (file, name) in &change.new {
                if site.has(&change.path(site, name))? {
                    site.rename(&change.path(site, name), &staged(home, *file))?;
                }
            }
            returning.iter().try_for_each(|(path, name)| site.rename(path, &change.path(site, name)))?;
            // The levels above it go too, if nothing else is in them.
            let mut levels = ancestors(&folder);
            levels.all(|level| {
                is_new && level.len() > site.path("").len() && site.storage.remove_folder(level, false).is_ok()
            });
            Ok(())
        })
    }

    /// If another program has filled the folder since, the old files may hold its rows a second time.
    fn refuse_newcomers(&self, site: &Site, change: &Change, returning: &[(String, &String)]) -> Result<()> {
        let mut known = std::collections::HashSet::<&str>::from_iter(change.old.iter().map(String::as_str));
        for (_, name) in returning {
            known.remove(name.as_str());
        }
        known.extend(change.new.iter().map(|(_, name)| name.as_str()));
        let inside = site.storage.list(&change.place(site))?;
        let mut visible = inside.iter().filter(|entry| !entry.is_hidden());
        match visible.find(|entry| entry.name().starts_with(&self.prefix) && !known.contains(entry.name())) {
            None => Ok(()),
            Some(newcomer) => Err(error!(
                "{} was written after a run ended in the middle of replacing the files there. Remove it to have the \
                 old files put back, or remove {} to give them up",
                site.show(&newcomer.path),
                site.show(&site.path(PUBLISHING))
            )),
        }
    }

    /// No signal stops it: that would leave more to do than to go on.
    fn each_change(&self, work: impl Fn(usize, &Change, bool) -> Result<()> + Sync) -> Result<()> {
        CancelToken::default().distribute(waiters(), self.changes.len(), |(): &mut (), index| {
            work(index, &self.changes[index], self.is_new.get(index) == Some(&true))
        })
    }
}
