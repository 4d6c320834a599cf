//! An instance of a file reader.

use rowferry_columns::{Field, Schema};

use super::bindings::reader::ReaderPlugin;
pub use super::bindings::reader::exports::rowferry::plugin::file_reader::Chunk;
use super::bindings::schema_to_wire;
use super::instance::Instance;
use super::{GuestFile, Plugin};
use crate::error::Result;
use crate::source::Rows;

pub struct Layout {
    pub schema: Schema,
    pub chunks: Vec<Chunk>,
}

pub struct Reader<'a> {
    instance: Instance<'a, ReaderPlugin>,
    split: u32,
    /// Of the batches of the present scan.
    schema: Schema,
    rows_given: u64,
}

impl<'a> Reader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, declared: Option<&[Field]>) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| ReaderPlugin::new(store, instance))?;
        let (context, declared) = (instance.context(), declared.map(schema_to_wire));
        instance
            .call(|guest, store| guest.rowferry_plugin_file_reader().call_open(store, &context, declared.as_ref()))?;
        Ok(Self { instance, split, schema: Schema::new(), rows_given: 0 })
    }

    pub fn inspect(&mut self, file: GuestFile) -> Result<Layout> {
        let layout = self.instance.call(|guest, store| {
            let file = store.data_mut().resources.push(file)?;
            guest.rowferry_plugin_file_reader().call_inspect(store, file)
        })?;
        Ok(Layout { schema: self.instance.checked_schema(layout.schema)?, chunks: layout.chunks })
    }

    /// `wanted` are positions in the file's `schema`.
    pub fn start(&mut self, file: GuestFile, chunks: &[Chunk], schema: &[Field], wanted: &[usize]) -> Result<()> {
        self.schema = wanted.iter().map(|&position| schema[position].clone()).collect();
        let paths: Vec<_> = wanted.iter().map(|&position| vec![position as u32]).collect();
        self.instance.call(|guest, store| {
            let file = store.data_mut().resources.push(file)?;
            guest.rowferry_plugin_file_reader().call_start(store, file, chunks, &paths)
        })
    }

    pub fn next(&mut self) -> Result<Option<Rows>> {
        let Some(rows) = self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_next(store))?
        else {
            return Ok(None);
        };
        let batch = self.instance.checked_batch(rows.batch, &self.schema)?;
        let all: Vec<u64> = (self.rows_given..).take(batch.rows() + rows.rejects.len()).collect();
        self.rows_given += all.len() as u64;
        let (kept, bad) = self.instance.part(self.split, &all, rows.rejects)?;
        Ok(Some(Rows { batch, ordinals: kept.into_iter().map(|row| all[row as usize]).collect(), bad }))
    }

    /// Rejected rows included.
    pub fn rows_given(&self) -> u64 {
        self.rows_given
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_close(store))
    }
}
