//! Finding the data files that a path stands for, as Hive and Hadoop would.

use std::collections::{BTreeMap, BTreeSet};

use globset::Glob;

use super::{Entry, Location, Storage};
use crate::error::{Result, error};

/// Deeper than any partitioning. A link that leads back up ends here.
const MAX_DEPTH: usize = 32;

#[derive(Debug, Default)]
pub struct Listing {
    /// By path, which is the source order. Hidden, marker and zero-byte files are left out.
    pub files: BTreeMap<String, Entry>,
    /// The folders that were met, and those that hold or stand beside a named file.
    pub folders: BTreeSet<String>,
}

pub fn list(location: &Location) -> Result<Listing> {
    let storage = &*location.storage;
    let mut listing = Listing::default();
    let mut parents = BTreeSet::new();
    for entry in matches(location)? {
        if !entry.is_folder {
            parents.extend(entry.path.rsplit_once('/').map(|(parent, _)| parent.to_owned()));
        }
        listing.add(storage, entry, 0)?;
    }
    for parent in parents {
        // The right to read a file does not bring the right to list its folder.
        let beside = entries(storage, &parent).unwrap_or_default();
        listing.folders.extend(beside.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.path));
        listing.folders.insert(parent);
    }
    Ok(listing)
}

impl Listing {
    fn add(&mut self, storage: &dyn Storage, entry: Entry, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(error!("{} is more than {MAX_DEPTH} folders deep", storage.show(&entry.path)));
        }
        if entry.name().ends_with("._COPYING_") {
            return Err(error!("{} is still being uploaded; run again once it is done", storage.show(&entry.path)));
        }
        if entry.is_folder {
            for inside in entries(storage, &entry.path)?.into_iter().filter(|inside| !is_hidden(inside)) {
                self.add(storage, inside, depth + 1)?;
            }
            self.folders.insert(entry.path);
        } else if entry.size > 0 {
            self.files.insert(entry.path.clone(), entry);
        }
        Ok(())
    }
}

/// `_SUCCESS`, `_temporary`, `.hive-staging…`, `.crc` files. A partition's name may start with `_`.
fn is_hidden(entry: &Entry) -> bool {
    let name = entry.name();
    let is_partition = entry.is_folder && name.contains('=') && !name.starts_with("_tmp.");
    name.starts_with('.') || name.starts_with('_') && !is_partition
}

fn rooted(path: &str) -> &str {
    if path.is_empty() { "/" } else { path }
}

fn entries(storage: &dyn Storage, folder: &str) -> Result<Vec<Entry>> {
    storage.entries(rooted(folder)).map_err(|cause| cause.within(storage.show(folder)))
}

/// What the path names, or failing that, what it matches as a pattern.
fn matches(location: &Location) -> Result<Vec<Entry>> {
    let storage = &*location.storage;
    let status = |path: &str| storage.status(rooted(path)).map_err(|cause| cause.within(storage.show(path)));
    let is_pattern = |part: &str| part.contains(['*', '?', '[', '{']);
    let parts: Vec<&str> = location.pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let joined = |parts: &[&str]| parts.iter().fold(location.base.clone(), |path, part| format!("{path}/{part}"));

    let whole = joined(&parts);
    if let Some(entry) = status(&whole)? {
        return Ok(vec![entry]);
    }
    let Some(first_pattern) = parts.iter().position(|part| is_pattern(part)) else {
        return Err(error!("{} does not exist", storage.show(&whole)));
    };
    let mut found = Vec::from_iter(status(&joined(&parts[..first_pattern]))?);
    // `folder/*` says the same as `folder`, which may be empty.
    let may_be_empty = parts[first_pattern..] == ["*"] && found.iter().any(|entry| entry.is_folder);
    for part in &parts[first_pattern..] {
        let glob = Glob::new(part).map_err(|cause| error!("\"{part}\" is not a valid pattern: {}", cause.kind()))?;
        let glob = glob.compile_matcher();
        for folder in std::mem::take(&mut found).into_iter().filter(|entry| entry.is_folder) {
            let is_match = |entry: &Entry| glob.is_match(entry.name()) && !(is_pattern(part) && is_hidden(entry));
            found.extend(entries(storage, &folder.path)?.into_iter().filter(is_match));
        }
    }
    if found.is_empty() && !may_be_empty {
        return Err(error!("{} matches nothing", storage.show(&whole)));
    }
    Ok(found)
}
