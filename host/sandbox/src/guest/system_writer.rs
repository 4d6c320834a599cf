//! An instance of a writer to an outside system.

use rowferry_columns::Field;
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;
use rowferry_core::rows::bad_row::BadRow;

use super::instance::Instance;
use crate::Plugin;
use crate::bindings::system_writer::SystemWriterPlugin;
use crate::bindings::{batch_to_wire, schema_to_wire};

pub struct SystemWriter<'a> {
    instance: Instance<'a, SystemWriterPlugin>,
    split: u32,
    input: &'a [Field],
}

impl<'a> SystemWriter<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, input: &'a [Field]) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| SystemWriterPlugin::new(store, instance))?;
        let (context, fields) = (instance.context(), schema_to_wire(input));
        instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_open(store, &context, &fields))?;
        Ok(Self { instance, split, input })
    }

    /// Gives the rows that the system refused. It has all others.
    pub fn write(&mut self, id: &str, rows: &Rows) -> Result<Vec<BadRow>> {
        let wire = batch_to_wire(rows.batch.clone());
        let rejects =
            self.instance.call(|guest, store| guest.rowferry_plugin_system_writer().call_write(store, id, &wire))?;
        self.instance.partition_rows(self.split, &rows.ordinals, rejects, Some((wire, self.input))).map(|(_, bad)| bad)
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
