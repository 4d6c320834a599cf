//! The connector for files that are read as they are, by the plugin that the job names.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::manifest::FileManifest;
use rowferry_core::error::{ErrorKind, Result, error};
use rowferry_core::job::{Job, keys_of};
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::{Strings, Switch};
use rowferry_sandbox::Plugin;
use schemars::JsonSchema;
use serde::Deserialize;

use super::convert::Conversion;
use super::guards::{self, Guards};
use super::{DataFile, FileSource, Format, Listed, Mapping, TableFile, columns, inspect, partitions, transactional};
use crate::storage::{self, Location, Storage, Storages};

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
    as_table: Option<Switch>,
    /// Whether a path with no data file is zero rows, rather than an error. Default: `true`.
    allow_no_files: Option<Switch>,
    /// Whether a file of zero bytes is enough for `allow_no_files = false`. Not with `as_table`. Default: `false`.
    count_empty_files: Option<Switch>,
    /// Whether a pattern that matches nothing draws a warning, rather than an error. Default: `false`.
    allow_no_match: Option<Switch>,
    /// Whether a listed column that no file has may put NULL in place of the target's values. Default: `false`.
    allow_missing_columns: Option<Switch>,
}

/// A `[reader]` of files, checked as far as it can be without them.
pub struct Request {
    pub paths: Vec<Location>,
    pub format: Arc<Format>,
    pub partition_fields: Schema,
    pub guards: Guards,
    pub storages: Storages,
    pub is_for_tables: bool,
    pub allows_no_match: bool,
    pub allows_missing_columns: bool,
    allows_no_files: bool,
    counts_empty_files: bool,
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
        Ok(Self {
            paths: paths.map_err(|cause| at_line(cause.or_at_setting("path")))?,
            format,
            partition_fields,
            guards,
            storages,
            is_for_tables: keys.as_table.is_some_and(|switch| switch.0),
            allows_no_match: keys.allow_no_match.is_some_and(|switch| switch.0),
            allows_missing_columns: keys.allow_missing_columns.is_some_and(|switch| switch.0),
            counts_empty_files: keys.count_empty_files.is_some_and(|switch| switch.0),
            allows_no_files: keys.allow_no_files.is_none_or(|switch| switch.0),
        })
    }

    pub fn show_paths(&self) -> String {
        Vec::from_iter(self.paths.iter().map(Location::show)).join(", ")
    }

    pub fn check_file_count(&self, files: usize) -> Result<()> {
        if files > 0 || self.allows_no_files {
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
    let manifest = FileManifest::of(listed.iter().map(Listed::identity));
    planned.iter().try_for_each(|planned| planned.check_all_in(&manifest))?;
    let mut files = inspect(&listed.into_iter().map(|file| (file, format.clone())).collect::<Vec<_>>(), cancel)?;
    files.iter().try_for_each(transactional::refuse_events)?;
    let mut schema =
        columns::agree(format.declared.as_deref(), &mut files).map_err(|cause| section.locate_setting(cause))?;
    files.retain(|file| !file.chunks.is_empty());
    partitions::note_undeclared(partition_fields, &files);
    partitions::refuse_clash(partition_fields, &schema).map_err(at_line)?;

    let conversion = Conversion::for_reading(false, job.settings.zone()?);
    let files = place(files, &schema, partition_fields, &conversion).map_err(at_line)?;
    if !schema.is_empty() {
        schema.extend_from_slice(partition_fields);
    }
    let source = FileSource::new(schema, files, manifest);
    guards.check_rows(&source, cancel).map_err(|cause| section.locate_setting(cause))?;
    if !request.allows_missing_columns {
        columns::refuse_missing(job, &source, cancel)?;
    }
    Ok(source)
}

fn list(request: &Request, planned: Option<&FileManifest>) -> Result<Vec<Listed>> {
    let (mut files, mut seen, mut empty) = (Vec::new(), Seen::default(), 0);
    for location in &request.paths {
        let listing = storage::list(location, request.allows_no_match)?;
        empty += if request.counts_empty_files { listing.empty_files } else { 0 };
        transactional::refuse_folders(listing.folders.iter().map(|folder| location.storage.show(folder)))?;
        // A plan's files have passed, and the others are not read.
        if planned.is_none() {
            request.guards.check_listing(&*location.storage, &listing)?;
        }
        for entry in listing.files.into_values() {
            if planned.is_none_or(|planned| planned.has(&location.storage.identity(&entry.path)))
                && seen.is_new(&*location.storage, &entry.path)?
            {
                files.push(Listed::whole(&location.storage, entry));
            }
        }
    }
    request.check_file_count(files.len() + empty).map(|()| files)
}

/// What the paths so far have led to. They may overlap.
#[derive(Default)]
pub struct Seen(HashMap<String, String>);

impl Seen {
    pub fn is_new(&mut self, storage: &dyn Storage, path: &str) -> Result<bool> {
        match self.0.insert(storage.identity(path), storage.show(path)) {
            Some(other) if other != storage.show(path) => {
                Err(error!("{other} and {} are one file; name only one", storage.show(path)))
            }
            known => Ok(known.is_none()),
        }
    }
}

fn place(
    files: Vec<DataFile>,
    columns: &[Field],
    partition: &[Field],
    conversion: &Conversion,
) -> Result<Vec<TableFile>> {
    let mut placed = Vec::<TableFile>::new();
    for data in files {
        let mapping = match placed.last().filter(|last| Arc::ptr_eq(&last.data.schema, &data.schema)) {
            Some(last) => last.mapping.clone(),
            None => {
                Arc::new(Mapping { sources: columns::sources(columns, &data.schema), conversion: conversion.clone() })
            }
        };
        let partition = partitions::along(&data.listed.entry.path, partition);
        placed.push(TableFile {
            partition: partition.map_err(|cause| cause.within(data.listed.show()))?,
            data,
            mapping,
        });
    }
    Ok(placed)
}
