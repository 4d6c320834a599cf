//! The connector for files that are read as they are, by the plugin that the job names.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::Field;
use schemars::JsonSchema;
use serde::Deserialize;

use super::convert::Conversion;
use super::guards::Guards;
use super::{
    DataFile, FileSource, Format, Listed, Mapping, TableFile, columns, guards, inspect, partitions, transactional,
};
use crate::crew::Stop;
use crate::error::{Result, error};
use crate::job::{Job, keys_of};
use crate::sandbox::Plugin;
use crate::storage::{self, Storages};
use crate::units::Strings;

/// The host's keys in `[reader]`, beside those of the storage and the guards.
#[derive(Deserialize, JsonSchema)]
struct Keys {
    /// A file, a folder or a pattern, on HDFS or on this machine; or a list of them.
    path: Strings,
    /// The files' columns by position, as `"name type"` in Hive's spelling.
    columns: Option<Strings>,
    /// Columns whose values are in `name=value` folders, as `"name type"`.
    #[serde(default)]
    partition_columns: Strings,
}

pub fn keys() -> Vec<String> {
    [keys_of::<Keys>(), keys_of::<storage::Keys>(), keys_of::<guards::Guards>()].concat()
}

pub fn plan(job: &Job, plugin: Plugin, stop: &Stop) -> Result<FileSource> {
    let section = &job.reader;
    let at_line = |cause| section.locate(cause);
    let (keys, guards): (Keys, Guards) = (section.read()?, section.read()?);
    let declared = keys.columns.as_ref().map(|list| columns::parse(list, "columns")).transpose().map_err(at_line)?;
    let partition_fields = columns::parse(&keys.partition_columns, "partition_columns").map_err(at_line)?;
    let format = Format::new(plugin, declared).map_err(at_line)?;

    let listed = list(&keys.path, &Storages::new(section, &job.folder)?, &guards);
    let listed = listed.map_err(|cause| at_line(cause.or_at_setting("path")))?;
    let mut files = inspect(&listed.into_iter().map(|file| (file, format.clone())).collect::<Vec<_>>(), stop)?;
    files.iter().try_for_each(transactional::refuse_events)?;
    let mut schema =
        columns::agree(format.declared.as_deref(), &files).map_err(|cause| section.locate_setting(cause))?;
    files.retain(|file| !file.chunks.is_empty());
    partitions::note_undeclared(&partition_fields, &files);
    partitions::refuse_clash(&partition_fields, &schema).map_err(at_line)?;

    let conversion = Conversion::for_reading(false, job.settings.zone()?);
    let files = place(files, schema.len(), &partition_fields, &conversion).map_err(at_line)?;
    if !schema.is_empty() {
        schema.extend(partition_fields);
    }
    let source = FileSource::new(schema, files);
    guards.check_rows(&source, stop).map_err(|cause| section.locate_setting(cause))?;
    Ok(source)
}

fn list(paths: &Strings, storages: &Storages, guards: &Guards) -> Result<Vec<Listed>> {
    if paths.0.is_empty() {
        return Err(error!("path lists nothing"));
    }
    let (mut files, mut seen) = (Vec::new(), HashMap::new());
    for path in &paths.0 {
        let location = storages.locate(path)?;
        let listing = storage::list(&location)?;
        transactional::refuse_folders(listing.folders.iter().map(|folder| location.storage.show(folder)))?;
        guards.check_listing(&*location.storage, &listing)?;
        for file in listing.files.into_values().map(|entry| Listed::whole(&location.storage, entry)) {
            match seen.insert(file.storage.identity(&file.entry.path), file.show()) {
                None => files.push(file),
                // Paths may overlap.
                Some(same) if same == file.show() => {}
                Some(other) => return Err(error!("{other} and {} are one file; name only one", file.show())),
            }
        }
    }
    Ok(files)
}

/// Columns go by position.
fn place(files: Vec<DataFile>, columns: usize, partition: &[Field], conversion: &Conversion) -> Result<Vec<TableFile>> {
    let mut placed = Vec::<TableFile>::new();
    for data in files {
        let mapping = match placed.last().filter(|last| Arc::ptr_eq(&last.data.schema, &data.schema)) {
            Some(last) => last.mapping.clone(),
            None => {
                let stored = columns::stored(&[], &data.schema).map(Some).chain(std::iter::repeat(None));
                Arc::new(Mapping { sources: stored.take(columns).collect(), conversion: conversion.clone() })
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
