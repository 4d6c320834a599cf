//! What a folder holds already, and whether a run may write beside it or in its place.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use rowferry_core::connector::Source;
use rowferry_core::{Result, error, lock};

use super::options::{Destination, Mode, Options, Scope, before_unique};
use crate::files::transactional::FolderName;
use crate::storage::{self, Entry, Storage};

/// More than any table has. A link that leads back up ends here.
const MAX_LEVELS: usize = 32;

pub struct ExistingFiles {
    /// The identities of the job's file, of those that it reads, and of its reject file.
    own_files: HashSet<String>,
    job_folder: String,
    /// The folders above partitions that were found to hold no rows of another partitioning.
    checked: Mutex<HashSet<String>>,
}

impl ExistingFiles {
    pub fn new(options: &Options, source: &dyn Source) -> Result<Self> {
        let (storage, root) = (&*options.target.storage, options.target.path(""));
        match storage.stat(&root)? {
            Some(entry) if !entry.is_folder => return Err(error!("{} is a file, not a folder", storage.show(&root))),
            _ if matches!(options.scope, Scope::File(_)) => refuse_transactional(storage, &root, &[])?,
            _ => refuse_managed_table(storage, &root)?,
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned();
        let splits = 0..if options.mode == Mode::Overwrite { source.splits().len() as u32 } else { 0 };
        let read = splits.map(|split| real(Path::new(&source.locate_split(split))));
        let own_files =
            read.chain(options.settings.reject_file.as_deref().map(real)).chain([real(&options.job_file)]).collect();
        Ok(Self { own_files, job_folder: real(&options.job_folder.join(".")), checked: Mutex::default() })
    }

    /// The names of what must make way for a partition's new files.
    pub fn to_replace(&self, options: &Options, place: &Destination<'_>) -> Result<Vec<String>> {
        let (storage, folder) = (&*options.target.storage, &place.folder);
        let mut found = match &options.scope {
            Scope::File(name) => Vec::from_iter(storage.stat(&format!("{folder}/{name}"))?),
            _ => storage.list_unhidden(folder)?,
        };
        refuse_transactional(storage, folder, &found)?;
        let extension = options.extension(place.encoding);
        self.refuse_other_partitioning(options, place, &found)?;
        found.retain(|entry| options.mode != Mode::Append && options.scope.has(entry.name()));
        let is_beside_job = storage.identity(folder) == self.job_folder;
        for entry in &found {
            let looks_like_data = is_data(entry.name(), extension);
            let is_union_part = entry.name().trim_start_matches("HIVE_UNION_SUBDIR_").parse::<u8>().is_ok();
            let fault = match &options.scope {
                Scope::File(_) if options.mode == Mode::Create => FILE_IS_THERE,
                _ if options.mode == Mode::Create => IS_THERE,
                // Hive puts the parts of a UNION into these.
                Scope::Table if entry.is_folder && is_union_part => {
                    let inside = storage.identity(&entry.path) + "/";
                    if !self.own_files.iter().any(|file| file.starts_with(&inside)) { continue } else { IS_OWN }
                }
                _ if entry.is_folder => "is a folder, and overwrite removes only files; remove it, or write elsewhere",
                _ if self.own_files.contains(&storage.identity(&entry.path)) => IS_OWN,
                Scope::Folder if !looks_like_data => IS_NOT_DATA,
                Scope::Prefix(_) if !looks_like_data && is_beside_job => IS_NOT_DATA,
                _ => continue,
            };
            return Err(error!("{} {fault}", storage.show(&entry.path)).at_setting("mode"));
        }
        Ok(found.iter().map(|entry| entry.name().to_owned()).collect())
    }

    /// Looks above a partition's folder, and at what is `inside` it.
    fn refuse_other_partitioning(&self, options: &Options, place: &Destination<'_>, inside: &[Entry]) -> Result<()> {
        let (folder, extension) = (&place.folder, options.extension(place.encoding));
        if options.mode == Mode::Append || matches!(options.scope, Scope::Table | Scope::File(_)) {
            return Ok(());
        }
        let mut above = options.target.path("");
        for level in folder[above.len()..].split('/').filter(|level| !level.is_empty()) {
            if !lock(&self.checked).contains(&above) {
                refuse_unpartitioned(options, &above, level, extension)?;
                lock(&self.checked).insert(above.clone());
            }
            above = format!("{above}/{level}");
        }
        // In the other scopes, a folder is refused if it is displaced, and else is not the job's.
        let below = inside.iter().filter(|entry| entry.is_partition() && matches!(options.scope, Scope::Named(_)));
        refuse_data(options, below.cloned().collect(), extension)
    }
}

/// Files beside the partitions of this `level`, or in those of another column, would stay and be read with them.
pub fn refuse_unpartitioned(options: &Options, folder: &str, level: &str, extension: &str) -> Result<()> {
    if options.mode == Mode::Append || options.scope == Scope::Table {
        return Ok(());
    }
    let mut others = options.target.storage.list_unhidden(folder)?;
    others.retain(|entry| !entry.is_folder || entry.name().split('=').next() != level.split('=').next());
    refuse_data(options, others, extension)
}

/// If a data file of the target's is among the `entries`, or in the partitions among them.
fn refuse_data(Options { target, scope, .. }: &Options, mut entries: Vec<Entry>, extension: &str) -> Result<()> {
    entries.reverse();
    while let Some(entry) = entries.pop() {
        if entry.is_partition() && entry.path.matches('=').count() < MAX_LEVELS {
            entries.extend(target.storage.list_unhidden(&entry.path)?);
        } else if !entry.is_folder && scope.has(entry.name()) && is_data(entry.name(), extension) {
            return Err(error!(
                "{} is in no partition of this job's partition_by, and would stay; remove it, or write elsewhere",
                target.show(&entry.path)
            ));
        }
    }
    Ok(())
}

const IS_THERE: &str = "is there already; set mode to append or overwrite, or write elsewhere";
const FILE_IS_THERE: &str = "is there already; set mode to overwrite, or write elsewhere";
const IS_OWN: &str = "is this job's source, reject file or job file, which overwrite would remove; write elsewhere";
const IS_NOT_DATA: &str = "does not look like a data file, and overwrite would remove it; move it, or write elsewhere";

/// By the names that rowferry, DataX, Spark and Hive give, or by the extension of the new files.
fn is_data(name: &str, extension: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_hives = match Vec::from_iter(name.split('.').next().unwrap_or(name).split('_'))[..] {
        [task, attempt] => task.len() == 6 && [task, attempt].into_iter().all(is_number),
        [task, attempt, "copy", copy] => task.len() == 6 && [task, attempt, copy].into_iter().all(is_number),
        _ => false,
    };
    let task = ["part-m-", "part-r-", "part-"].into_iter().find_map(|start| name.strip_prefix(start));
    let is_hadoops = task.is_some_and(|task| task.starts_with(|sign: char| sign.is_ascii_digit()));
    is_hives || is_hadoops || before_unique(name).is_some() || !extension.is_empty() && name.ends_with(extension)
}

/// A new or empty partition does not tell what its table is, so one of the others is looked at.
fn refuse_managed_table(storage: &dyn Storage, root: &str) -> Result<()> {
    refuse_transactional(storage, root, &[])?;
    let mut folder = storage::above_partitions(root).to_owned();
    if let Some(table) = storage::other_table_around(storage, [root].into_iter())? {
        return Err(error!("{table}, which would not see new files; write elsewhere"));
    }
    for _ in 0..MAX_LEVELS {
        // The right to write to a partition does not bring the right to list its table.
        let inside = storage.list_unhidden(&folder).unwrap_or_default();
        refuse_transactional(storage, &folder, &inside)?;
        let partitions = inside.into_iter().filter(Entry::is_partition);
        let Some(other) = partitions.min_by_key(|entry| entry.path == root) else { break };
        folder = other.path;
    }
    Ok(())
}

fn refuse_transactional(storage: &dyn Storage, folder: &str, inside: &[Entry]) -> Result<()> {
    let folders = inside.iter().filter(|entry| entry.is_folder).map(|entry| &*entry.path);
    let found = folders.chain([folder]).find(|path| path.split('/').any(|name| FolderName::parse(name).is_some()));
    let Some(path) = found.map(|path| storage.show(path)) else { return Ok(()) };
    let advice = "write to a plain table, and INSERT from that";
    Err(error!("{path} belongs to a transactional Hive table, which only Hive may write; {advice}"))
}
