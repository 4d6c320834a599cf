//! A Hive table as a source: the rows of Hive's own `SELECT *`, read straight from its files.
//!
//! The [`table`] comes from the metastore's [`catalog`] or from its [`folders`]. Each partition's files are listed
//! and inspected, and [`matching`] maps their columns to the table's. From there they are read like any files,
//! but for the rows that were deleted.
//!
//! A file reader with `as_table` finds its partitions by [`paths`]. The [`view`] says which writes count. For a
//! transactional table that is named by its folder, that takes a [`lookup`] in the metastore.

mod catalog;
mod folders;
mod lookup;
mod matching;
mod paths;
mod table;
mod view;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};

use rowferry_columns::Schema;
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::{FileManifest, PinnedSource};
use rowferry_core::job::keys_of;
use rowferry_core::tasks::waiters;
use rowferry_core::{CancelToken, Error, ErrorKind, Job, Result, counted, error};
use rowferry_sandbox::Sandbox;

use super::acid::{AcidMerge, Contents};
use super::config::{Config, Matching, TableConfig};
use super::filter::{Condition, at_partitions_key};
use super::formats::Formats;
use crate::files::plain::Request;
use crate::files::transactional::is_events;
use crate::files::{self, DataFile, FileSource, Guards, TableFile, TableState, is_on, partitions, refuse_missing};
use crate::storage::{self, ListedFile, Storages};
use matching::{Matcher, infer};
use table::{Columns, Partition, Selection, Table};
use view::{ReadView, vanished};

/// A file with rows, and its partition.
type Found<'a> = (DataFile, &'a Partition);

pub fn plan(job: &Job, sandbox: &Sandbox, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<FileSource> {
    let section = &job.reader;
    // The table's keys are read here too, so that their errors come before any server is asked.
    let (keys, _, guards): (Config, TableConfig, Guards) = (section.read()?, section.read()?, section.read()?);
    let storages = Storages::new(section, &job.folder)?;
    let mut view = ReadView::new(job, &storages, pinned, cancel)?;
    let table = find_table(&keys, &mut view, sandbox)?;
    let mut contents = list(&table, &keys, &guards, &view).map_err(|cause| section.locate_setting(cause))?;
    let locations = table.partitions.iter().map(|partition| &partition.location).collect();
    view.check_listed(locations, &mut contents).map_err(|cause| section.locate(cause))?;
    assemble(&table, contents, &guards, view)
}

/// For a file reader with `as_table`.
pub fn plan_paths(job: &Job, request: &Request, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<FileSource> {
    let mut view = ReadView::new(job, &request.storages, pinned, cancel)?;
    let (table, contents) = paths::table(request, &mut view)?;
    assemble(&table, contents, &request.guards, view)
}

/// `contents` are those of the table's partitions.
fn assemble(table: &Table, contents: Vec<Contents>, guards: &Guards, view: ReadView<'_>) -> Result<FileSource> {
    let (job, section, cancel) = (view.job, &view.job.reader, view.cancel);
    let is_transactional = table.is_transactional.unwrap_or(contents.iter().any(|contents| contents.is_transactional));
    let pinned = view.pinned(&contents);
    let name = |file: &ListedFile| format!("{} {}\n", file.length, file.identity());
    let listed = contents.iter().flat_map(|contents| &contents.files);
    let folders = contents.iter().flat_map(|contents| &contents.folders);
    let manifest = FileManifest::of(listed.clone().map(|(file, _)| file.identity()).chain(folders.cloned()));
    view.pinned.manifest.iter().try_for_each(|planned| planned.check_all_in(&manifest))?;
    let listing = fingerprint(String::from_iter(listed.map(|(file, _)| name(file))));
    let mut merge = AcidMerge::new(&job.settings, cancel);
    let found = inspect(table, contents, &view, &mut merge)?;
    let (schema, files) = map_columns(table, found, &view).map_err(|cause| section.locate(cause))?;

    let description = describe(table, is_transactional.then_some(&view));
    let snapshot = serde_json::to_value(pinned).ok().filter(|_| is_transactional);
    merge.leases = Mutex::new(view.leases);
    let mut source = FileSource::new(schema, &table.partition_columns, files, manifest);
    source.table = Some(TableState { description, listing, snapshot, deletes: Box::new(merge) });
    guards.check_rows(&source, cancel).map_err(|cause| section.locate_setting(cause))?;
    if !table.allows_missing_columns {
        refuse_missing(job, &source, cancel)?;
    }
    Ok(source)
}

fn find_table(keys: &Config, view: &mut ReadView<'_>, sandbox: &Sandbox) -> Result<Table> {
    let section = &view.job.reader;
    let host_keys =
        [keys_of::<Config>(), keys_of::<TableConfig>(), keys_of::<storage::Config>(), keys_of::<Guards>()].concat();

    let condition = keys.partitions.as_deref().filter(|text| !text.trim().is_empty()).map(Condition::parse);
    let condition = condition.transpose().map_err(|cause| section.locate(at_partitions_key(cause)))?;
    let condition = condition.as_ref();

    let selection = &mut Selection { keys, condition, formats: Formats::new(sandbox, section, host_keys.clone()) };
    let table = match (&keys.table, &keys.path) {
        (Some(name), None) => {
            if let Some(key) = ["columns", "partition_columns"].into_iter().find(|key| section.get(key).is_some()) {
                return Err(section.locate(error!("{key} comes from the metastore; leave it out").at_setting(key)));
            }
            if view.keys.metastore.is_none() {
                section.refuse_misspellings(&["metastore"], &host_keys)?;
            }
            catalog::table(name, selection, view)?
        }
        (None, Some(path)) => folders::table(path, selection, view)?,
        _ => {
            section.refuse_misspellings(&["metastore", "table", "path"], &host_keys)?;
            return Err(section.locate(error!("give either metastore and table, or path")));
        }
    };
    // A plan's partitions have passed.
    if let Some(condition) = condition.filter(|_| view.pinned.manifest.is_none()) {
        check_partitions(&table, keys, condition).map_err(|cause| section.locate(cause.at_setting("partitions")))?;
    }
    Ok(table)
}

/// Read as no rows, a partition that is late would empty its part of a target that is replaced.
fn check_partitions(table: &Table, keys: &Config, condition: &Condition) -> Result<()> {
    let (which, key) = match &table.partitions[..] {
        _ if is_on(keys.allow_no_partitions) => return Ok(()),
        [] => ("meets the condition".to_owned(), "allow_no_partitions"),
        _ if is_on(keys.allow_missing_partitions) => return Ok(()),
        partitions => {
            let names = Vec::from_iter(partitions.iter().map(|partition| &*partition.name));
            let Some(values) = condition.on(&table.partition_columns)?.first_missing(&names)? else { return Ok(()) };
            (format!("that meets the condition has {values}"), "allow_missing_partitions")
        }
    };
    let advice = "check its values against the partitions' names, run again once the partition is there, or set";
    Err(error!("no partition of {} {which}; {advice} {key} = true", table.name).with_kind(ErrorKind::NotReady))
}

fn list(table: &Table, keys: &Config, guards: &Guards, view: &ReadView<'_>) -> Result<Vec<Contents>> {
    if table.partitions.is_empty() && guards.requires_marker() {
        let cause = error!("{} has no partition to read; run again once the job that writes it is done", table.name);
        return Err(cause.at_setting("require_success_file").with_kind(ErrorKind::NotReady));
    }
    let listed = view.cancel.map(waiters(), &table.partitions, |(): &mut (), Partition { location, .. }| {
        let contents = view.list(location)?;
        let files = contents.iter().flat_map(|contents| &contents.files);
        let newest = files.map(|(file, _)| file.entry.modified).max().unwrap_or(0);
        if view.pinned.manifest.is_none() {
            guards.check_folder(&*location.storage, &location.path(), newest)?;
        }
        match contents {
            Some(contents) if contents.is_transactional && table.is_transactional == Some(false) => Err(error!(
                "{} holds the folders of a transactional table, but {} is not one; name the table that writes them",
                location.show(),
                table.name
            )),
            None if table.is_transactional.is_none() => Err(vanished(location)),
            contents => Ok(contents),
        }
    })?;
    let mut absent = table.partitions.iter().zip(&listed).filter(|(_, contents)| contents.is_none());
    if let Some((first, _)) = absent.next() {
        let (count, first) = (counted(absent.count() + 1, "folder"), first.location.show());
        let cause = format!("the metastore names {count} of {} that the storage lacks, first {first}", table.name);
        if !is_on(keys.allow_missing_partitions) && view.pinned.manifest.is_none() {
            let advice = "restore it, drop its partition, or set allow_missing_partitions = true to read it as no rows";
            return Err(error!("{cause}; {advice}").at_setting("table").with_kind(ErrorKind::NotReady));
        }
        tracing::warn!("{cause}; that means no rows");
    }
    Ok(listed.into_iter().map(Option::unwrap_or_default).collect())
}

fn inspect<'a>(
    table: &'a Table,
    contents: Vec<Contents>,
    view: &ReadView<'_>,
    merge: &mut AcidMerge,
) -> Result<Vec<Found<'a>>> {
    let listed = table.partitions.iter().zip(&contents).flat_map(|(partition, contents)| {
        contents.files.iter().map(|(file, _)| (file.clone(), partition.format.clone()))
    });
    let mut inspected = files::inspect(&Vec::from_iter(listed), view.cancel)?.into_iter();
    let mut found = Vec::new();
    for (partition, contents) in table.partitions.iter().zip(contents) {
        let files = contents.files.into_iter().zip(&mut inspected).map(|((_, layer), file)| (file, layer));

        let writes = &view.snapshots.of(&partition.location).writes;
        found.extend(merge.add_partition(files.collect(), writes)?.into_iter().map(|file| (file, partition)));
    }
    Ok(found)
}

fn map_columns(table: &Table, found: Vec<Found<'_>>, view: &ReadView<'_>) -> Result<(Schema, Vec<TableFile>)> {
    let (all, rule) = (found.iter().map(|(file, _)| file), view.keys.match_columns);
    if matches!(table.columns, Columns::Positional) && rule.is_none() {
        matching::refuse_moved(all.clone())?;
    }
    let schema = match &table.columns {
        Columns::Metastore(columns) | Columns::Declared(columns) => columns.clone(),
        Columns::Positional if rule == Some(Matching::Name) => matching::all_names(all),
        origin => infer(all, origin),
    };
    partitions::refuse_clash(&table.partition_columns, &schema)?;
    let matcher = Matcher { table: &schema, origin: &table.columns, zone: view.job.settings.zone()? };
    let (mut mappings, mut files, mut has_said) = (HashMap::new(), Vec::new(), false);
    for (data, partition) in found {
        let rule = if is_events(&data.schema) { Some(Matching::Position) } else { rule.or(partition.matching) };
        let key = (Arc::as_ptr(&data.schema), rule);
        if let Entry::Vacant(unknown) = mappings.entry(key) {
            let here = |cause: Error| cause.within(data.listed.show()).at_setting("columns");
            let mapping = matcher.map(&data, rule).map_err(here)?;
            if let Some(lacking) = mapping.sources.iter().position(Option::is_none)
                && !matching::holds_only_deletes(&data)
                && !std::mem::replace(&mut has_said, true)
            {
                let (file, name) = (data.listed.show(), &schema[lacking].name);
                tracing::info!("some files, such as {file}, have no column {name}; as in Hive, what they lack is NULL");
            }
            unknown.insert(Arc::new(mapping));
        }
        files.push(TableFile { mapping: mappings[&key].clone(), partition: partition.values.clone(), data });
    }

    Ok((schema, files))
}

/// With the view of one that is transactional.
fn describe(table: &Table, view: Option<&ReadView<'_>>) -> String {
    let mut facts = vec![table.name.clone()];
    facts.extend(view.into_iter().flat_map(ReadView::facts));
    facts.extend((!table.partition_columns.is_empty()).then(|| counted(table.partitions.len(), "partition")));
    facts.join(", ")
}
