//! Instances of the writers of files and to outside systems.

use rowferry_columns::{Batch, Field, Schema};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Result, Rows};

use super::instance::Instance;
use crate::bindings::{batch_to_wire, schema_to_wire};
use crate::bindings::{file_writer::FileWriterPlugin, system_writer::SystemWriterPlugin};
use crate::plugin::Plugin;

#[derive(Clone, PartialEq)]
pub struct FileFormat {
    /// The input's columns, each with the type that the file holds it as.
    pub schema: Schema,
    pub extension: String,
    /// About how many bytes an instance holds at most.
    pub memory: usize,
}

/// It makes one file.
pub struct FileWriter<'a> {
    instance: Instance<'a, FileWriterPlugin>,
    pub format: FileFormat,
}

impl<'a> FileWriter<'a> {
    pub fn open(plugin: &'a Plugin, file: u32, input: &[Field]) -> Result<Self> {
        let mut instance = Instance::new(plugin, file, |store, instance| FileWriterPlugin::new(store, instance))?;
        let (context, fields) = (instance.context(), schema_to_wire(input));
        let format =
            instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_open(store, &context, &fields))?;
        let (schema, extension) = (instance.checked_schema(format.schema)?, format.extension);
        if schema.len() != input.len() {
            return Err(instance.broke_contract("its schema must have one field for each column of its input"));
        } else if extension.contains(|sign: char| sign == '/' || sign.is_control()) {
            return Err(instance.broke_contract("its extension cannot be a part of a file's name"));
        }
        let memory = format.memory.try_into().unwrap_or(usize::MAX);
        Ok(Self { instance, format: FileFormat { schema, extension, memory } })
    }

    /// Gives the file's next bytes, and the rows that it will not hold.
    pub fn write(&mut self, batch: Batch, origins: &[Origin]) -> Result<(Vec<u8>, Vec<BadRow>)> {
        let wire = batch_to_wire(batch);
        let encoded =
            self.instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_write(store, &wire))?;
        if encoded.rejects.is_empty() {
            return Ok((encoded.bytes, Vec::new()));
        }
        // The rows may be of several splits, so they are first known by their positions.
        let positions = Vec::from_iter(0..origins.len() as u64);
        let (_, mut bad) =
            self.instance.partition_rows(&positions, encoded.rejects, Some((wire, &self.format.schema)))?;
        bad.iter_mut().for_each(|bad| bad.origin = origins[bad.origin.ordinal as usize]);
        Ok((encoded.bytes, bad))
    }

    /// Gives the rest of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let rest = self.instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_finish(store))?;
        self.instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_close(store)).map(|()| rest)
    }
}

pub struct SystemWriter<'a> {
    instance: Instance<'a, SystemWriterPlugin>,
    input: &'a [Field],
}

impl<'a> SystemWriter<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, input: &'a [Field]) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| SystemWriterPlugin::new(store, instance))?;
        let (context, fields) = (instance.context(), schema_to_wire(input));
        instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_open(store, &context, &fields))?;
        Ok(Self { instance, input })
    }

    /// Gives the rows that the system refused. It has all others.
    pub fn write(&mut self, id: &str, rows: &Rows) -> Result<Vec<BadRow>> {
        let wire = batch_to_wire(rows.batch.clone());
        let rejects =
            self.instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_write(store, id, &wire))?;
        self.instance.partition_rows(&rows.ordinals, rejects, Some((wire, self.input))).map(|(_, bad)| bad)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_commit(store))
    }

    pub fn abort(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_abort(store))
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_close(store))
    }
}
