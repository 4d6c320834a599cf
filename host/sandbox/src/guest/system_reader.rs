//! An instance of a reader of an outside system.

use rowferry_columns::Schema;
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;

use super::instance::Instance;
use super::numbering::Numbering;
use crate::Plugin;
use crate::bindings::system_reader::SystemReaderPlugin;
pub use crate::bindings::system_reader::exports::rowferry::plugin::system_reader::Split;

pub struct SystemReader<'a> {
    instance: Instance<'a, SystemReaderPlugin>,
    numbering: Numbering,
    pub schema: Schema,
}

impl<'a> SystemReader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| SystemReaderPlugin::new(store, instance))?;
        let context = instance.context();
        let schema = instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_open(store, &context))?;
        Ok(Self { schema: instance.checked_schema(schema)?, instance, numbering: Numbering::new(split) })
    }

    pub fn plan(&mut self) -> Result<Vec<Split>> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_plan(store))
    }

    pub fn start(&mut self, split: &Split) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_start(store, split))
    }

    pub fn next(&mut self) -> Result<Option<Rows>> {
        let rows = self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_next(store))?;
        rows.map(|rows| self.numbering.number(&self.instance, &self.schema, rows.batch, rows.rejects)).transpose()
    }

    /// Rejected rows included.
    pub fn rows_given(&self) -> u64 {
        self.numbering.rows_given
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_close(store))
    }
}
