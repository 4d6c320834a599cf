//! What a folder holds already, and whether a run may write beside it or in its place.

use std::collections::HashSet;
use std::path::Path;

use super::{Options, Place};
use crate::error::{Result, error};
use crate::files::transactional::FolderName;
use crate::source::Source;
use crate::storage::{self, Entry, Storage};

const USUAL_PREFIX: &str = "part";
/// More than any table has. A link that leads back up ends here.
const MAX_LEVELS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Create,
    Append,
    Overwrite,
}

/// Which of a folder's files are the target's.
#[derive(PartialEq)]
pub enum Scope {
    /// All, if they look like data.
    Folder,
    /// All, since Hive reads them all.
    Table,
    Prefix(String),
    File(String),
}

impl Scope {
    pub(super) fn prefix(&self) -> &str {
        if let Self::Prefix(prefix) = self { prefix } else { "" }
    }

    pub(super) fn file_name(&self, run: &str, number: u32, extension: &str) -> String {
        match self {
            Self::File(name) => name.clone(),
            Self::Prefix(prefix) => format!("{prefix}__{run}_{number:05}{extension}"),
            Self::Folder | Self::Table => format!("{USUAL_PREFIX}__{run}_{number:05}{extension}"),
        }
    }
}

pub struct Occupants {
    /// The identities of the files that the job reads, and of its reject file.
    own_files: HashSet<String>,
    job_folder: String,
}

impl Occupants {
    pub fn new(options: &Options, source: &dyn Source) -> Result<Self> {
        let (storage, root) = (&*options.site.storage, options.site.path(""));
        match storage::status(storage, &root)? {
            Some(entry) if !entry.is_folder => return Err(error!("{} is a file, not a folder", storage.show(&root))),
            _ if matches!(options.scope, Scope::File(_)) => refuse_transactional(storage, &root, &[])?,
            _ => refuse_managed_table(storage, &root)?,
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned();
        let splits = 0..if options.mode == Mode::Overwrite { source.splits().len() as u32 } else { 0 };
        let read = splits.map(|split| real(Path::new(&source.locate_split(split))));
        let own_files = read.chain(options.reject_file.as_deref().map(real)).collect();
        Ok(Self { own_files, job_folder: real(&options.job_folder.join(".")) })
    }

    /// The names of what must make way for a partition's new files.
    pub fn displaced(&self, options: &Options, place: &Place<'_>) -> Result<Vec<String>> {
        let (storage, folder) = (&*options.site.storage, &place.folder);
        let mut found = match &options.scope {
            Scope::File(name) => Vec::from_iter(storage::status(storage, &format!("{folder}/{name}"))?),
            _ => visible(storage, folder)?,
        };
        refuse_transactional(storage, folder, &found)?;
        found.retain(|entry| options.mode != Mode::Append && entry.name().starts_with(options.scope.prefix()));
        let is_beside_job = storage.identity(folder) == self.job_folder;
        for entry in &found {
            let looks_like_data = is_data(entry.name(), options.scope.prefix(), options.extension(place.encoding));
            let fault = match &options.scope {
                _ if options.mode == Mode::Create => {
                    "is there already; set mode to append or overwrite, or write elsewhere"
                }
                // Hive puts the parts of a UNION into these.
                Scope::Table
                    if entry.name().trim_start_matches("HIVE_UNION_SUBDIR_").parse::<u8>().is_ok()
                        && entry.is_folder =>
                {
                    let inside = storage.identity(&entry.path) + "/";
                    if !self.own_files.iter().any(|file| file.starts_with(&inside)) { continue } else { IS_OWN }
                }
                _ if entry.is_folder => "is a folder, and overwrite removes only files; remove it, or write elsewhere",
                _ if self.own_files.contains(&storage.identity(&entry.path)) => IS_OWN,
                Scope::Folder if !looks_like_data => IS_STRANGE,
                Scope::Prefix(_) if !looks_like_data && is_beside_job => IS_STRANGE,
                _ => continue,
            };
            return Err(error!("{} {fault}", storage.show(&entry.path)).at_setting("mode"));
        }
        Ok(found.iter().map(|entry| entry.name().to_owned()).collect())
    }
}

/// Files beside the partitions would stay, and be read with them.
pub fn refuse_unpartitioned(Options { site, scope, mode, .. }: &Options) -> Result<()> {
    if *mode == Mode::Append || *scope == Scope::Table {
        return Ok(());
    }
    let is_stray = |entry: &&Entry| {
        !entry.is_folder && entry.name().starts_with(scope.prefix()) && is_data(entry.name(), scope.prefix(), "")
    };
    match visible(&*site.storage, &site.path(""))?.iter().find(is_stray) {
        Some(file) => {
            Err(error!("{} is in no partition, and would stay; remove it, or write elsewhere", site.show(&file.path)))
        }
        None => Ok(()),
    }
}

const IS_OWN: &str = "is this job's source or reject file, which overwrite would remove; write elsewhere";
const IS_STRANGE: &str = "does not look like a data file, and overwrite would remove it; move it, or write elsewhere";

/// By the names that rowferry, DataX, Spark and Hive give, or by the extension of the new files.
fn is_data(name: &str, prefix: &str, extension: &str) -> bool {
    let is_numbered = name.split_once('_').is_some_and(|(task, _)| task.len() == 6 && task.parse::<u32>().is_ok());
    let is_unique = name[prefix.len()..]
        .rsplit_once("__")
        .is_some_and(|(_, id)| id.bytes().take_while(u8::is_ascii_hexdigit).count() >= 8);
    is_unique || is_numbered || name.starts_with("part-") || !extension.is_empty() && name.ends_with(extension)
}

/// Nothing if the folder is not there. Unlike a reader, it does not mind a run that is publishing.
fn visible(storage: &dyn Storage, folder: &str) -> Result<Vec<Entry>> {
    let is_there = storage::status(storage, folder)?.is_some();
    let mut inside = if is_there { storage::entries(storage, folder)? } else { Vec::new() };
    inside.retain(|entry| !storage::is_hidden(entry));
    inside.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(inside)
}

/// A new or empty partition does not tell what its table is, so one of the others is looked at.
fn refuse_managed_table(storage: &dyn Storage, root: &str) -> Result<()> {
    refuse_transactional(storage, root, &[])?;
    let mut folder = storage::above_partitions(root).to_owned();
    if let Some(kind) = storage::other_table(storage, &folder)? {
        return Err(error!(
            "{} is a {kind} table, which would not see new files; write elsewhere",
            storage.show(&folder)
        ));
    }
    for _ in 0..MAX_LEVELS {
        // The right to write to a partition does not bring the right to list its table.
        let inside = visible(storage, &folder).unwrap_or_default();
        refuse_transactional(storage, &folder, &inside)?;
        let partitions = inside.into_iter().filter(|entry| entry.is_folder && entry.name().contains('='));
        let Some(other) = partitions.min_by_key(|entry| entry.path == root) else { break };
        folder = other.path;
    }
    Ok(())
}

fn refuse_transactional(storage: &dyn Storage, folder: &str, inside: &[Entry]) -> Result<()> {
    let folders = inside.iter().filter(|entry| entry.is_folder).map(|entry| &*entry.path);
    match folders.chain([folder]).find(|path| path.split('/').any(|name| FolderName::parse(name).is_some())) {
        Some(path) => Err(error!(
            "{} belongs to a transactional Hive table, which only Hive may write; write to a plain table, and \
             INSERT from that",
            storage.show(path)
        )),
        None => Ok(()),
    }
}
