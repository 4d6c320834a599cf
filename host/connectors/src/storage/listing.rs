//! Finding the data files that a path stands for, as Hive and Hadoop would.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use rowferry_core::tasks::POLL;
use rowferry_core::{Error, ErrorKind, Result, ensure, error};

use super::file_system::{Entry, Storage, unhidden};
use super::location::{Location, above_partitions, is_pattern, parts};
use super::table_formats::{marked_by, other_table_around, refuse_other_table};

/// Deeper than any partitioning. A link that leads back up ends here.
const MAX_DEPTH: usize = 32;

/// While a folder holds one of this name that is not empty, a run is changing its files, or was killed at that.
pub const PUBLISHING: &str = ".rowferry-publishing";
const PUBLISHING_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Listing {
    /// By path, which is the source order. Hidden, marker and zero-byte files are left out.
    pub files: BTreeMap<String, Entry>,
    /// How many were left out for having zero bytes.
    pub empty_files: usize,
    /// The folders that were met, and those that hold or stand beside a named file.
    pub folders: BTreeSet<String>,
    /// The folders that the path named, or that hold the files that it named.
    pub roots: BTreeSet<String>,
}

/// Of what a path [`matches`](matches()).
pub fn list_found(storage: &dyn Storage, found: Vec<Entry>) -> Result<Listing> {
    let mut listing = Listing::default();
    let (folders, files): (Vec<_>, Vec<_>) = found.iter().partition(|entry| entry.is_folder);
    let parents = files.iter().filter_map(|file| Some(file.path.rsplit_once('/')?.0.to_owned()));
    let parents = Vec::from_iter(BTreeSet::from_iter(parents));
    listing.roots.extend(folders.iter().map(|folder| &folder.path).chain(&parents).cloned());
    listing.add(storage, found, 0)?;
    let beside = storage.map_parallel(&parents, |parent| {
        // The right to read a file does not bring the right to list its folder.
        let inside = storage.list(parent).unwrap_or_default();
        Ok(Vec::from_iter(inside.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.path)))
    })?;
    listing.folders.extend(beside.into_iter().flatten().chain(parents));
    refuse_other_tables(storage, listing.roots.iter().map(String::as_str))?;
    Ok(listing)
}

impl Listing {
    /// Adds files, and all that folders hold. `depth` counts the folders that were entered to find them.
    pub fn add(&mut self, storage: &dyn Storage, entries: Vec<Entry>, depth: usize) -> Result<()> {
        let mut to_look_into = Vec::new();
        for entry in entries {
            if depth > MAX_DEPTH {
                return Err(error!("{} is more than {MAX_DEPTH} folders deep", storage.show(&entry.path)));
            }
            if entry.name().ends_with("._COPYING_") {
                return Err(not_ready(storage, &entry.path, "is still being uploaded; run again once it is done"));
            }
            if entry.is_folder || entry.size == 0 {
                self.empty_files += usize::from(!entry.is_folder);
                to_look_into.push(entry);
            } else {
                self.files.insert(entry.path.clone(), entry);
            }
        }
        let insides = storage.map_parallel(&to_look_into, |Entry { path, is_folder, .. }| match is_folder {
            true => visible(storage, path),
            false if storage.is_open(path).map_err(|cause| cause.within(storage.show(path)))? => {
                Err(not_ready(storage, path, "is still being written; run again once it is closed"))
            }
            false => Ok(Vec::new()),
        })?;
        self.folders.extend(to_look_into.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.path));
        insides.into_iter().try_for_each(|inside| self.add(storage, inside, depth + 1))
    }
}

/// What a folder holds that is not hidden, by name.
pub fn visible(storage: &dyn Storage, folder: &str) -> Result<Vec<Entry>> {
    let mut inside = storage.list(folder)?;
    for entry in &inside {
        refuse_other_table(marked_by(storage, folder, entry)?)?;
    }
    if inside.iter().any(|entry| entry.name() == PUBLISHING) {
        await_publishing(storage, folder)?;
        inside = storage.list(folder)?;
    }
    Ok(unhidden(inside))
}

/// For `folders` that a path has led into, or whose files it has named, past the table's own.
pub fn refuse_other_tables<'a>(storage: &dyn Storage, folders: impl Iterator<Item = &'a str>) -> Result<()> {
    let tables = Vec::from_iter(BTreeSet::from_iter(folders.map(above_partitions)));
    refuse_other_table(other_table_around(storage, tables.iter().copied())?)?;
    storage.map_parallel(&tables, |folder| await_publishing(storage, folder)).map(drop)
}

/// The hidden folder of the run that is publishing to a folder.
pub fn lock_holder(storage: &dyn Storage, folder: &str) -> Result<Option<Entry>> {
    let lock = format!("{folder}/{PUBLISHING}");
    // It comes and goes.
    let mut attempts = 0;
    while storage.stat(&lock)?.is_some() {
        attempts += 1;
        match storage.list(&lock) {
            Err(_) if attempts < 3 => {}
            inside => return Ok(inside?.pop()),
        }
    }
    Ok(None)
}

/// Until it is done, the folder has only a part of its rows.
fn await_publishing(storage: &dyn Storage, folder: &str) -> Result<()> {
    let started = Instant::now();
    while lock_holder(storage, folder)?.is_some() {
        if started.elapsed() > PUBLISHING_WAIT {
            let advice = "wait for it, or run the job that writes there again";
            let cause =
                error!("a run is publishing files to {}, or was killed at that; {advice}", storage.show(folder));
            return Err(cause.with_kind(ErrorKind::NotReady));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

fn not_ready(storage: &dyn Storage, path: &str, why: &str) -> Error {
    error!("{} {why}", storage.show(path)).with_kind(ErrorKind::NotReady)
}

/// The patterns that the first list of places stands for, each of which must match. `dt={1,2}` is such a
/// list, while after a wildcard, as in `*.{csv,tsv}`, braces list kinds of file.
fn alternatives(pattern: &str) -> Option<BTreeSet<String>> {
    pattern.match_indices('{').find_map(|(start, _)| {
        let (before, (list, after)) = (&pattern[..start], pattern[start + 1..].split_once('}')?);
        let is_plain = !before.rsplit('/').next()?.contains(['*', '?', '[', '\\'])
            && list.split(',').all(|choice| !choice.is_empty() && !choice.contains(['{', '[', '\\', '/']));
        is_plain.then(|| list.split(',').map(|choice| format!("{before}{choice}{after}")).collect())
    })
}

type Intercept<'a> = dyn FnMut(&mut Vec<Entry>, &[&str]) -> Result<bool> + 'a;

/// What the path names, or failing that, what it matches as a pattern.
///
/// Before each step `intercept` gets the folders that are matched so far, with the pattern's other parts.
/// It may take some out, and then says so. If the pattern `may_miss`, matching nothing only draws a warning.
pub fn matches(location: &Location, may_miss: bool, intercept: &mut Intercept<'_>) -> Result<Vec<Entry>> {
    let storage = &*location.storage;
    let (parts, whole) = (parts(&location.pattern), location.path());
    if let Some(entry) = storage.stat(&whole)? {
        return Ok(vec![entry]);
    }
    let Some(first_pattern) = parts.iter().position(|part| is_pattern(part)) else {
        return Err(not_ready(storage, &whole, "does not exist"));
    };
    if let Some(patterns) = alternatives(&location.pattern).filter(|_| !may_miss) {
        let each =
            patterns.into_iter().map(|pattern| matches(&Location { pattern, ..location.clone() }, false, intercept));
        return Ok(each.collect::<Result<Vec<_>>>()?.concat());
    }
    let mut found = Vec::from_iter(storage.stat(&location.joined(&parts[..first_pattern]))?);
    // `folder/*` says the same as `folder`, which may be empty.
    let mut may_be_empty = parts[first_pattern..] == ["*"] && found.iter().any(|entry| entry.is_folder);
    for (step, part) in parts.iter().enumerate().skip(first_pattern) {
        found.retain(|entry| entry.is_folder);
        may_be_empty |= intercept(&mut found, &parts[step..])?;
        // Tools disagree on whether it may stand for no folder.
        ensure!(
            *part != "**",
            "a pattern cannot hold ** as a whole part; a folder stands for every file below it, and **.csv for \
                 those that end so"
        );
        if part.contains("**") {
            let glob = matcher(&parts[step..].join("/").replace("**", "*"))?;
            for folder in std::mem::take(&mut found) {
                found.extend(matches_below(storage, &folder.path, "", &glob)?);
            }
            break;
        }
        let glob = matcher(part)?;
        let is_match = |entry: &Entry| glob.is_match(entry.name()) && !(is_pattern(part) && entry.is_hidden());
        let matching = |folder: &Entry| Ok(Vec::from_iter(storage.list(&folder.path)?.into_iter().filter(is_match)));
        found = storage.map_parallel(&found, matching)?.into_iter().flatten().collect();
    }
    if found.is_empty() && !may_be_empty {
        let cause = not_ready(storage, &whole, "matches nothing");
        if !may_miss {
            return Err(cause);
        }
        tracing::warn!("{cause}");
    }
    Ok(found)
}

/// Its wildcards match `/` too.
fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).empty_alternates(true).build();
    Ok(glob.map_err(|cause| error!("\"{pattern}\" is not a valid pattern: {}", cause.kind()))?.compile_matcher())
}

/// The files, at any depth, whose paths match from the `prefix` on.
fn matches_below(storage: &dyn Storage, folder: &str, prefix: &str, glob: &GlobMatcher) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    if prefix.matches('/').count() > MAX_DEPTH {
        return Err(error!("{} is more than {MAX_DEPTH} folders deep", storage.show(folder)));
    }
    for entry in visible(storage, folder)? {
        let path = format!("{prefix}{}", entry.name());
        if entry.is_folder && entry.name() != "lost+found" {
            found.extend(matches_below(storage, &entry.path, &format!("{path}/"), glob)?);
        } else if !entry.is_folder && glob.is_match(&path) {
            found.push(entry);
        }
    }
    Ok(found)
}
