//! An instance of a file reader.

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::source::ChangedValues;
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;

use super::instance::Instance;
use super::numbering::Numbering;
use crate::bindings::reader::ReaderPlugin;
pub use crate::bindings::reader::exports::rowferry::plugin::file_reader::Chunk;
use crate::bindings::schema_to_wire;
use crate::{GuestFile, Plugin};

pub struct Layout {
    pub schema: Schema,
    pub chunks: Vec<Chunk>,
    pub properties: Vec<(String, String)>,
}

/// A column of a file, or a member of one of its structs.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    /// Its position in the file, then positions within structs.
    pub path: Vec<u32>,
    pub field: Field,
}

pub struct Reader<'a> {
    instance: Instance<'a, ReaderPlugin>,
    /// Of the batches of the present scan.
    schema: Schema,
    numbering: Numbering,
}

impl<'a> Reader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, declared: Option<&[Field]>) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| ReaderPlugin::new(store, instance))?;
        let (context, declared) = (instance.context(), declared.map(schema_to_wire));
        instance
            .call(|guest, store| guest.rowferry_plugin_file_reader().call_open(store, &context, declared.as_ref()))?;
        Ok(Self { instance, schema: Schema::new(), numbering: Numbering::new(split) })
    }

    pub fn inspect(&mut self, file: GuestFile) -> Result<Layout> {
        let layout = self.instance.call(|guest, store| {
            let file = store.data_mut().resources.push(file)?;
            guest.rowferry_plugin_file_reader().call_inspect(store, file)
        })?;
        let schema = self.instance.checked_schema(layout.schema)?;
        Ok(Layout { schema, chunks: layout.chunks, properties: layout.properties })
    }

    pub fn start(&mut self, file: GuestFile, chunks: &[Chunk], wanted: &[&Stored]) -> Result<()> {
        self.schema = wanted.iter().map(|stored| stored.field.clone()).collect();
        let paths: Vec<_> = wanted.iter().map(|stored| stored.path.clone()).collect();
        self.instance.call(|guest, store| {
            let file = store.data_mut().resources.push(file)?;
            guest.rowferry_plugin_file_reader().call_start(store, file, chunks, &paths)
        })
    }

    pub fn next(&mut self) -> Result<Option<Rows>> {
        let rows = self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_next(store))?;
        rows.map(|rows| self.numbering.number(&self.instance, &self.schema, rows.batch, rows.rejects)).transpose()
    }

    /// Rejected rows included.
    pub fn rows_given(&self) -> u64 {
        self.numbering.rows_given
    }

    pub fn changed_values(&self) -> ChangedValues {
        self.instance.changed_values()
    }

    /// Whether its last call ended in a trap or at a limit, rather than with an answer.
    pub fn has_crashed(&self) -> bool {
        self.instance.has_crashed
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_close(store))
    }
}
