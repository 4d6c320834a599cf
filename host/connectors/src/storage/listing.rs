//! Finding the data files that a path stands for, as Hive and Hadoop would.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use rowferry_core::error::{Error, ErrorKind, Result, error};
use rowferry_core::tasks::POLL;

use super::{Entry, Location, OtherTable, Storage, ask_each};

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

pub fn list(location: &Location, may_miss: bool) -> Result<Listing> {
    list_found(&*location.storage, matches(location, may_miss, &mut |_, _| Ok(false))?)
}

/// Of what a path [`matches`].
pub fn list_found(storage: &dyn Storage, found: Vec<Entry>) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut parents = BTreeSet::new();
    for entry in &found {
        if entry.is_folder {
            listing.roots.insert(entry.path.clone());
        } else {
            parents.extend(entry.path.rsplit_once('/').map(|(parent, _)| parent.to_owned()));
        }
    }
    listing.add(storage, found)?;
    let parents = Vec::from_iter(parents);
    let beside = ask_each(storage, &parents, |parent| {
        // The right to read a file does not bring the right to list its folder.
        let inside = entries(storage, parent).unwrap_or_default();
        Ok(Vec::from_iter(inside.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.path)))
    })?;
    listing.folders.extend(beside.into_iter().flatten());
    for parent in parents {
        listing.folders.insert(parent.clone());
        listing.roots.insert(parent);
    }
    refuse_other_tables(storage, listing.roots.iter().map(String::as_str))?;
    Ok(listing)
}

impl Listing {
    /// Adds files, and all that folders hold.
    pub fn add(&mut self, storage: &dyn Storage, entries: Vec<Entry>) -> Result<()> {
        self.add_at(storage, entries, 0)
    }

    fn add_at(&mut self, storage: &dyn Storage, entries: Vec<Entry>, depth: usize) -> Result<()> {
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
        let insides = ask_each(storage, &to_look_into, |Entry { path, is_folder, .. }| match is_folder {
            true => visible(storage, path),
            false if storage.is_open(path).map_err(|cause| cause.within(storage.show(path)))? => {
                Err(not_ready(storage, path, "is still being written; run again once it is closed"))
            }
            false => Ok(Vec::new()),
        })?;
        self.folders.extend(to_look_into.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.path));
        insides.into_iter().try_for_each(|inside| self.add_at(storage, inside, depth + 1))
    }
}

/// `_SUCCESS`, `_temporary`, `.hive-staging…`, `.crc` files. A partition's name may start with `_`.
pub fn is_hidden(entry: &Entry) -> bool {
    let name = entry.name();
    let is_partition = entry.is_partition() && !name.starts_with("_tmp.");
    name.starts_with('.') || name.starts_with('_') && !is_partition
}

/// What a folder holds that is not hidden, by name.
pub fn visible(storage: &dyn Storage, folder: &str) -> Result<Vec<Entry>> {
    let mut inside = entries(storage, folder)?;
    for entry in &inside {
        OtherTable::marked_by(storage, folder, entry)?.map_or(Ok(()), |table| Err(table.refusal()))?;
    }
    if inside.iter().any(|entry| entry.name() == PUBLISHING) {
        await_publishing(storage, folder)?;
        inside = entries(storage, folder)?;
    }
    inside.retain(|entry| !is_hidden(entry));
    inside.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(inside)
}

/// For `folders` that a path has led into, or whose files it has named, past the table's own.
pub fn refuse_other_tables<'a>(storage: &dyn Storage, folders: impl Iterator<Item = &'a str>) -> Result<()> {
    let tables = Vec::from_iter(BTreeSet::from_iter(folders.map(above_partitions)));
    OtherTable::around(storage, tables.iter().copied())?.map_or(Ok(()), |table| Err(table.refusal()))?;
    ask_each(storage, &tables, |folder| await_publishing(storage, folder)).map(drop)
}

/// The hidden folder of the run that is publishing to a folder.
pub fn publisher(storage: &dyn Storage, folder: &str) -> Result<Option<Entry>> {
    let lock = format!("{folder}/{PUBLISHING}");
    let (mut attempts, mut inside) = (0, Ok(Vec::new()));
    // It comes and goes.
    while attempts < 3 && status(storage, &lock)?.is_some() {
        inside = entries(storage, &lock);
        if inside.is_ok() {
            break;
        }
        attempts += 1;
    }
    if attempts < 3 { Ok(inside.unwrap_or_default().pop()) } else { inside.map(|_| None) }
}

/// Until it is done, the folder has only a part of its rows.
fn await_publishing(storage: &dyn Storage, folder: &str) -> Result<()> {
    let started = Instant::now();
    while publisher(storage, folder)?.is_some() {
        if started.elapsed() > PUBLISHING_WAIT {
            let cause = error!(
                "a run is publishing files to {}, or was killed at that; wait for it, or run the job that writes \
                 there again",
                storage.show(folder)
            );
            return Err(cause.with_kind(ErrorKind::NotReady));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// The table's folder, for that of a partition.
pub fn above_partitions(mut folder: &str) -> &str {
    while let Some((parent, _)) = folder.rsplit_once('/').filter(|(_, name)| name.contains('=')) {
        folder = parent;
    }
    folder
}

fn not_ready(storage: &dyn Storage, path: &str, why: &str) -> Error {
    error!("{} {why}", storage.show(path)).with_kind(ErrorKind::NotReady)
}

fn rooted(path: &str) -> &str {
    if path.is_empty() { "/" } else { path }
}

pub fn status(storage: &dyn Storage, path: &str) -> Result<Option<Entry>> {
    storage.status(rooted(path)).map_err(|cause| cause.within(storage.show(path)))
}

pub fn entries(storage: &dyn Storage, folder: &str) -> Result<Vec<Entry>> {
    storage.entries(rooted(folder)).map_err(|cause| cause.within(storage.show(folder)))
}

pub fn is_pattern(part: &str) -> bool {
    part.contains(['*', '?', '[', '{'])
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

type Claim<'a> = dyn FnMut(&mut Vec<Entry>, &[&str]) -> Result<bool> + 'a;

/// What the path names, or failing that, what it matches as a pattern.
///
/// Before each step `claim` gets the folders that are matched so far, with the pattern's other parts.
/// It may take some out, and then says so. If the pattern `may_miss`, matching nothing only draws a warning.
pub fn matches(location: &Location, may_miss: bool, claim: &mut Claim<'_>) -> Result<Vec<Entry>> {
    let storage = &*location.storage;
    let (parts, whole) = (location.parts(), location.path());
    if let Some(entry) = status(storage, &whole)? {
        return Ok(vec![entry]);
    }
    let Some(first_pattern) = parts.iter().position(|part| is_pattern(part)) else {
        return Err(not_ready(storage, &whole, "does not exist"));
    };
    if let Some(patterns) = alternatives(&location.pattern).filter(|_| !may_miss) {
        let each = patterns.into_iter().map(|pattern| matches(&Location { pattern, ..location.clone() }, false, claim));
        return Ok(each.collect::<Result<Vec<_>>>()?.concat());
    }
    let mut found = Vec::from_iter(status(storage, &location.joined(&parts[..first_pattern]))?);
    // `folder/*` says the same as `folder`, which may be empty.
    let mut may_be_empty = parts[first_pattern..] == ["*"] && found.iter().any(|entry| entry.is_folder);
    for (step, part) in parts.iter().enumerate().skip(first_pattern) {
        found.retain(|entry| entry.is_folder);
        may_be_empty |= claim(&mut found, &parts[step..])?;
        // Tools disagree on whether it may stand for no folder.
        if *part == "**" {
            return Err(error!(
                "a pattern cannot hold ** as a whole part; a folder stands for every file below it, and **.csv for \
                 those that end so"
            ));
        }
        if part.contains("**") {
            let glob = matcher(&parts[step..].join("/").replace("**", "*"))?;
            for folder in std::mem::take(&mut found) {
                add_matches_below(storage, &folder.path, "", &glob, &mut found)?;
            }
            break;
        }
        let glob = matcher(part)?;
        let is_match = |entry: &Entry| glob.is_match(entry.name()) && !(is_pattern(part) && is_hidden(entry));
        let matching =
            |folder: &Entry| Ok(Vec::from_iter(entries(storage, &folder.path)?.into_iter().filter(is_match)));
        found = ask_each(storage, &found, matching)?.into_iter().flatten().collect();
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
    match GlobBuilder::new(pattern).empty_alternates(true).build() {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(cause) => Err(error!("\"{pattern}\" is not a valid pattern: {}", cause.kind())),
    }
}

/// Adds the files, at any depth, whose paths match from the `prefix` on.
fn add_matches_below(
    storage: &dyn Storage,
    folder: &str,
    prefix: &str,
    glob: &GlobMatcher,
    found: &mut Vec<Entry>,
) -> Result<()> {
    if prefix.matches('/').count() > MAX_DEPTH {
        return Err(error!("{} is more than {MAX_DEPTH} folders deep", storage.show(folder)));
    }
    for entry in visible(storage, folder)? {
        let path = format!("{prefix}{}", entry.name());
        if entry.is_folder && entry.name() != "lost+found" {
            add_matches_below(storage, &entry.path, &format!("{path}/"), glob, found)?;
        } else if !entry.is_folder && glob.is_match(&path) {
            found.push(entry);
        }
    }
    Ok(())
}
