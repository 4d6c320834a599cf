//! An instance of a file reader.

use rowferry_columns::{Field, Schema};

use super::bindings::reader::ReaderPlugin;
pub use super::bindings::reader::exports::rowferry::plugin::file_reader::Chunk;
use super::bindings::schema_to_wire;
use super::instance::Instance;
use super::{GuestFile, Plugin};
use crate::error::Result;
use crate::source::Rows;

const MAX_EMPTY_ANSWERS: u32 = 100_000;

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
    split: u32,
    /// Of the batches of the present scan.
    schema: Schema,
    rows_given: u64,
    /// In a row.
    empty_answers: u32,
}

impl<'a> Reader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, declared: Option<&[Field]>) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| ReaderPlugin::new(store, instance))?;
        let (context, declared) = (instance.context(), declared.map(schema_to_wire));
        instance
            .call(|guest, store| guest.rowferry_plugin_file_reader().call_open(store, &context, declared.as_ref()))?;
        Ok(Self { instance, split, schema: Schema::new(), rows_given: 0, empty_answers: 0 })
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
        let Some(rows) = self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_next(store))?
        else {
            return Ok(None);
        };
        let batch = self.instance.checked_batch(rows.batch, &self.schema)?;
        let all: Vec<u64> = (self.rows_given..).take(batch.rows() + rows.rejects.len()).collect();
        self.empty_answers = if all.is_empty() { self.empty_answers + 1 } else { 0 };
        if self.empty_answers > MAX_EMPTY_ANSWERS {
            return Err(self.instance.broke_contract("it keeps giving batches with no rows"));
        }
        self.rows_given += all.len() as u64;
        let (kept, bad) = self.instance.part(self.split, &all, rows.rejects, None)?;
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
