//! A file reader's paths with `as_table`: each transactional partition that they lead to is read
//! whole, as Hive would, and all other files as they are.

use std::collections::{BTreeMap, HashSet};

use globset::Glob;
use rowferry_core::connector::FileManifest;
use rowferry_core::tasks::waiters;
use rowferry_core::{Error, Result, error};

use super::table::{Columns, Partition, Table};
use super::view::{ReadView, vanished};
use crate::files::plain::{Request, SeenPaths};
use crate::files::transactional::{FolderName, is_write};
use crate::files::{is_on, partitions};
use crate::hive::acid::Contents;
use crate::hive::config::Matching;
use crate::storage::{self, Entry, ListedFile, Location, ancestors};

/// A folder, and those of its files that are read. None stands for a transactional partition.
type FolderFiles = (Location, Option<Vec<Entry>>);

/// With the contents of its partitions.
pub fn table(request: &Request, view: &mut ReadView<'_>) -> Result<(Table, Vec<Contents>)> {
    let (section, pinned) = (&view.job.reader, view.pinned);
    let at_line = |cause: Error| section.locate(cause.or_at_setting("path"));
    let mut units = list_folders(request, pinned.manifest).map_err(at_line)?;
    let transactional = units.iter().filter(|(_, files)| files.is_none()).map(|(location, _)| location.clone());
    // A write in a snapshot may have made a partition since the first listing.
    if view.look_up(transactional).map_err(at_line)? {
        units = list_folders(request, pinned.manifest).map_err(at_line)?;
    }
    let mut contents = view.cancel.map(waiters(), &units, |(): &mut (), (location, files)| match files {
        Some(files) => {
            let files = files.iter().map(|entry| (ListedFile::whole(&location.storage, entry.clone()), None));
            Ok(Contents { files: files.collect(), ..Contents::default() })
        }
        None => view.list(location)?.ok_or_else(|| vanished(location)),
    })?;
    view.check_listed(units.iter().map(|(location, _)| location).collect(), &mut contents).map_err(at_line)?;
    request.check_file_count(contents.iter().map(|contents| contents.files.len()).sum()).map_err(at_line)?;

    let partition = |(location, _): FolderFiles| {
        let values = partitions::values_in_path(&format!("{}/", location.path()), &request.partition_fields);
        let values = values.map_err(|cause| at_line(cause.within(location.show())))?;
        let (name, format) = (location.path(), request.format.clone());
        Ok(Partition { name, location, values, format, matching: Some(Matching::Position) })
    };
    let table = Table {
        name: request.show_paths(),
        columns: request.format.declared.clone().map_or(Columns::Positional, Columns::Declared),
        partition_columns: request.partition_fields.clone(),
        partitions: units.into_iter().map(partition).collect::<Result<_>>()?,
        allows_missing_columns: is_on(request.keys.allow_missing_columns),
        is_transactional: None,
    };
    Ok((table, contents))
}

fn list_folders(request: &Request, planned: Option<&FileManifest>) -> Result<Vec<FolderFiles>> {
    let (mut units, mut seen) = (Vec::new(), SeenPaths::default());
    for location in &request.paths {
        let storage = &*location.storage;
        let found = find(location, is_on(request.keys.allow_no_match))?;
        let named: HashSet<_> = found.iter().filter(|entry| entry.is_folder).map(|entry| entry.path.clone()).collect();
        let listing = storage::list_found(storage, found)?;
        if planned.is_none() {
            request.guards.check_listing(storage, &listing)?;
        }

        let mut folders = BTreeMap::new();
        for (partition, _) in listing.folders.iter().filter_map(|folder| split_at_write(folder)) {
            if !ancestors(partition).any(|folder| named.contains(folder)) {
                return Err(only_a_part(location, partition));
            }
            folders.insert(partition, None);
        }
        for entry in listing.files.values() {
            let mut above = ancestors(&entry.path).skip(1);
            let is_plain = !above.clone().any(|folder| matches!(folders.get(folder), Some(None)));
            if is_plain
                && planned.is_none_or(|planned| planned.has(&storage.identity(&entry.path)))
                && seen.is_new(storage, &entry.path)?
            {
                let files: &mut Option<_> = folders.entry(above.next().unwrap_or_default()).or_default();
                files.get_or_insert_with(Vec::new).push(entry.clone());
            }
        }
        for (folder, files) in folders {
            if files.is_some() || seen.is_new(storage, folder)? {
                units.push((location.with_path(folder), files));
            }
        }
    }
    Ok(units)
}

/// What a path matches. Where it leads into a transactional partition, that partition's folder.
fn find(location: &Location, may_miss: bool) -> Result<Vec<Entry>> {
    let (storage, path, mut whole) = (&*location.storage, location.path(), Vec::new());
    let mut intercept = |folders: &mut Vec<Entry>, rest: &[&str]| {
        let mut tables = HashSet::new();
        for folder in &*folders {
            let inside = storage::visible(storage, &folder.path)?;
            if inside.iter().any(is_write) {
                if !means_all(rest, &inside) {
                    return Err(only_a_part(location, &folder.path));
                }
                tables.insert(storage::above_partitions(&folder.path).to_owned());
            }
        }
        // A partition that has only its original files belongs to its table all the same.
        whole.extend(folders.extract_if(.., |folder| tables.contains(storage::above_partitions(&folder.path))));
        Ok(!tables.is_empty())
    };
    // Up to its first wildcard, a path is not taken in steps.
    if let Some((partition, rest)) = split_at_write(&path)
        && let Some(folder) = storage.stat(partition)?
        && intercept(&mut vec![folder], &Vec::from_iter(rest.split('/')))?
    {
        return Ok(whole);
    }
    let others = storage::matches(location, may_miss, &mut intercept)?;
    Ok([whole, others].concat())
}

/// What stands before the first `base_N` or `delta_N_M` of a path, and the rest.
fn split_at_write(path: &str) -> Option<(&str, &str)> {
    let mut cuts = path.match_indices('/').map(|(end, _)| (&path[..end], &path[end + 1..]));
    cuts.find(|(_, rest)| rest.split('/').next().and_then(FolderName::parse).is_some())
}

/// Whether the `rest` of a pattern picks no particular writes or buckets of what is `inside` a partition.
/// `delta_*` picks a kind of folder, which changes with each compaction, so it can only mean the table.
fn means_all(rest: &[&str], inside: &[Entry]) -> bool {
    let is_general = |part: &&str| part.contains('*') && !part.contains(|sign: char| sign.is_ascii_digit());
    let Some((first, below)) = rest.split_first() else { return true };
    let matches_all = |glob: Glob| {
        let glob = glob.compile_matcher();
        inside.iter().all(|entry| glob.is_match(entry.name()))
    };
    below.iter().all(is_general) && (is_general(first) || Glob::new(first).is_ok_and(matches_all))
}

fn only_a_part(location: &Location, partition: &str) -> Error {
    let (path, partition) = (location.show(), location.storage.show(partition));
    error!(
        "{path} names only a part of the transactional table in {partition}, whose rows depend on all of its files; \
         name that folder"
    )
}
