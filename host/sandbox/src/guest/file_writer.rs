//! An instance of a file writer, which makes one file.

use rowferry_columns::{Batch, Field, Schema};
use rowferry_core::error::Result;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::rows::records::Origin;

use super::instance::Instance;
use crate::Plugin;
use crate::bindings::file_writer::FileWriterPlugin;
use crate::bindings::{batch_to_wire, schema_to_wire};

#[derive(Clone, PartialEq)]
pub struct FileFormat {
    /// The input's columns, each with the type that the file holds it as.
    pub schema: Schema,
    pub extension: String,
    /// About how many bytes an instance holds at most.
    pub memory: usize,
}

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
            self.instance.partition_rows(0, &positions, encoded.rejects, Some((wire, &self.format.schema)))?;
        bad.iter_mut().for_each(|bad| bad.origin = origins[bad.origin.ordinal as usize]);
        Ok((encoded.bytes, bad))
    }

    /// Gives the rest of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let rest = self.instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_finish(store))?;
        self.instance.call(|guest, store| guest.rowferry_plugin_file_writer().call_close(store)).map(|()| rest)
    }
}
