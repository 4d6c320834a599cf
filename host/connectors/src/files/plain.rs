//! The connector for files that are read as they are, by the plugin that the job names.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::Schema;
use rowferry_core::connector::FileManifest;
use rowferry_core::job::keys_of;
use rowferry_core::units::{Strings, Switch};
use rowferry_core::{CancelToken, ErrorKind, Job, Result, error};
use rowferry_sandbox::Plugin;
use schemars::JsonSchema;
use serde::Deserialize;

use super::convert::Conversion;
use super::guards::{self, Guards, is_on};
use super::inspect::{Format, inspect};
use super::source::{FileSource, Mapping, TableFile};
use super::{columns, partitions, transactional};
use crate::storage::{self, ListedFile, Location, Storage, Storages};

/// The host's keys in `[reader]`, beside those of the storage and the guards.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// A file, a folder or a pattern, on HDFS or on this machine; or a list of them.
    path: Strings,
    /// The files' columns by position, as `"name type"` in Hive's spelling. Default: the files' own.
    columns: Option<Strings>,
    /// Columns whose values are in `name=value` folders, as `"name type"`.
    #[serde(default)]
    partition_columns: Strings,
    /// Whether to read transactional tables too, and files whose columns differ, by position. Default: `false`.
    pub as_table: Option<Switch>,
    /// Whether a path with no data file is zero rows, rather than an error. Default: `true`.
    allow_no_files: Option<Switch>,
    /// Whether a file of zero bytes is enough for `allow_no_files = false`. Not with `as_table`. Default: `false`.
    count_empty_files: Option<Switch>,
    /// Whether a pattern that matches nothing draws a warning, rather than an error. Default: `false`.
    pub allow_no_match: Option<Switch>,
    /// Whether a listed column that no file has may put NULL in place of the target's values. Default: `false`.
    pub allow_missing_columns: Option<Switch>,
}

/// A `[reader]` of files, checked as far as it can be without them.
pub struct Request {
    pub paths: Vec<Location>,
    pub format: Arc<Format>,
    pub partition_fields: Schema,
    pub guards: Guards,
    pub storages: Storages,
    pub keys: Config,
}

impl Request {
    pub fn new(job: &Job, plugin: Plugin) -> Result<Self> {
        let section = &job.reader;
        let at_line = |cause| section.locate(cause);
        let (keys, guards): (Config, Guards) = (section.read()?, section.read()?);
        let declared =
            keys.columns.as_ref().map(|list| columns::parse(list, "columns")).transpose().map_err(at_line)?;
        let partition_fields = columns::parse(&keys.partition_columns, "partition_columns").map_err(at_line)?;
        let format = Format::new(plugin, declared).map_err(at_line)?;
        let storages = Storages::new(section, &job.folder)?;
        let paths: Result<_> = match &keys.path.0[..] {
            [] => Err(error!("path lists nothing")),
            paths => paths.iter().map(|path| storages.locate(path)).collect(),
        };
        let paths = paths.map_err(|cause| at_line(cause.or_at_setting("path")))?;
        Ok(Self { paths, format, partition_fields, guards, storages, keys })
    }

    pub fn show_paths(&self) -> String {
        Vec::from_iter(self.paths.iter().map(Location::show)).join(", ")
    }

    pub fn check_file_count(&self, files: usize) -> Result<()> {
        if files > 0 || self.keys.allow_no_files != Some(Switch(false)) {
            return Ok(());
        }
        let cause = error!("{} holds no data file; run again once the job that writes it is done", self.show_paths());
        Err(cause.with_kind(ErrorKind::NotReady))
    }
}

pub fn keys() -> Vec<String> {
    [keys_of::<Config>(), keys_of::<storage::Config>(), keys_of::<guards::Guards>()].concat()
}

pub fn plan(job: &Job, request: &Request, planned: Option<&FileManifest>, cancel: &CancelToken) -> Result<FileSource> {
    let (section, Request { format, partition_fields, guards, .. }) = (&job.reader, request);
    let at_line = |cause| section.locate(cause);
    let listed = list(request, planned).map_err(|cause| at_line(cause.or_at_setting("path")))?;
    let manifest = FileManifest::of(listed.iter().map(ListedFile::identity));
    planned.iter().try_for_each(|planned| planned.check_all_in(&manifest))?;
    let mut files = inspect(&listed.into_iter().map(|file| (file, format.clone())).collect::<Vec<_>>(), cancel)?;
    files.iter().try_for_each(transactional::refuse_events)?;
    let schema = columns::common_schema(format.declared.as_deref(), &mut files)
        .map_err(|cause| section.locate_setting(cause))?;
    files.retain(|file| !file.chunks.is_empty());
    partitions::note_undeclared(partition_fields, &files);
    partitions::refuse_clash(partition_fields, &schema).map_err(at_line)?;

    let conversion = Conversion::for_reading(false, job.settings.zone()?);
    let mut placed = Vec::<TableFile>::new();
    for data in files {
        let same = placed.last().filter(|last| Arc::ptr_eq(&last.data.schema, &data.schema));
        let new =
            || Arc::new(Mapping { sources: columns::sources(&schema, &data.schema), conversion: conversion.clone() });
        let mapping = same.map_or_else(new, |last| last.mapping.clone());
        let partition = partitions::values_in_path(&data.listed.entry.path, partition_fields);
        let partition = partition.map_err(|cause| at_line(cause.within(data.listed.show())))?;
        placed.push(TableFile { data, mapping, partition });
    }
    let source = FileSource::new(schema, partition_fields, placed, manifest);
    guards.check_rows(&source, cancel).map_err(|cause| section.locate_setting(cause))?;
    if !is_on(request.keys.allow_missing_columns) {
        guards::refuse_missing(job, &source, cancel)?;
    }
    Ok(source)
}

fn list(request: &Request, planned: Option<&FileManifest>) -> Result<Vec<ListedFile>> {
    let (mut files, mut seen, mut empty) = (Vec::new(), SeenPaths::default(), 0);
    for location in &request.paths {
        let found = storage::matches(location, is_on(request.keys.allow_no_match), &mut |_, _| Ok(false))?;
        let listing = storage::list_found(&*location.storage, found)?;
        empty += if is_on(request.keys.count_empty_files) { listing.empty_files } else { 0 };
        transactional::refuse_folders(listing.folders.iter().map(|folder| location.storage.show(folder)))?;
        // A plan's files have passed, and the others are not read.
        if planned.is_none() {
            request.guards.check_listing(&*location.storage, &listing)?;
        }
        for entry in listing.files.into_values() {
            if planned.is_none_or(|planned| planned.has(&location.storage.identity(&entry.path)))
                && seen.is_new(&*location.storage, &entry.path)?
            {
                files.push(ListedFile::whole(&location.storage, entry));
            }
        }
    }
    request.check_file_count(files.len() + empty).map(|()| files)
}

/// What the paths so far have led to. They may overlap.
#[derive(Default)]
pub struct SeenPaths(HashMap<String, String>);

impl SeenPaths {
    pub fn is_new(&mut self, storage: &dyn Storage, path: &str) -> Result<bool> {
        match self.0.insert(storage.identity(path), storage.show(path)) {
            Some(other) if other != storage.show(path) => {
                Err(error!("{other} and {} are one file; name only one", storage.show(path)))
            }
            known => Ok(known.is_none()),
        }
    }
}
