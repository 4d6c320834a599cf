//! Instances of the readers of files and of outside systems.

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::ChangedValues;
use rowferry_core::{Result, Rows};

use super::instance::Instance;
use crate::bindings::{Chunk, GuestFile, Split, schema_to_wire, types};
use crate::bindings::{reader::ReaderPlugin, system_reader::SystemReaderPlugin};
use crate::plugin::Plugin;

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

pub type Reader<'a> = RowReader<'a, ReaderPlugin>;
pub type SystemReader<'a> = RowReader<'a, SystemReaderPlugin>;

/// Checks what a reader gives, and numbers its rows within their split.
pub struct RowReader<'a, Guest> {
    instance: Instance<'a, Guest>,
    /// Of the batches of the present scan.
    pub schema: Schema,
    rows_given: u64,
    /// In a row.
    empty_answers: u32,
}

impl<Guest> RowReader<'_, Guest> {
    /// Rejected rows included.
    pub fn rows_given(&self) -> u64 {
        self.rows_given
    }

    pub fn changed_values(&self) -> ChangedValues {
        self.instance.store.data().changed
    }

    /// Whether its last call ended in a trap or at a limit, rather than with an answer.
    pub fn has_crashed(&self) -> bool {
        self.instance.has_crashed
    }

    fn number(&mut self, batch: types::Batch, rejects: Vec<types::Reject>) -> Result<Rows> {
        let batch = self.instance.checked_batch(batch, &self.schema)?;
        let all: Vec<u64> = (self.rows_given..).take(batch.rows() + rejects.len()).collect();
        self.empty_answers = if all.is_empty() { self.empty_answers + 1 } else { 0 };
        if self.empty_answers > MAX_EMPTY_ANSWERS {
            return Err(self.instance.broke_contract("it keeps giving batches with no rows"));
        }
        self.rows_given += all.len() as u64;
        let (kept, bad) = self.instance.partition_rows(&all, rejects, None)?;
        Ok(Rows { batch, ordinals: kept.into_iter().map(|row| all[row as usize]).collect(), bad })
    }
}

impl<'a> Reader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, declared: Option<&[Field]>) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| ReaderPlugin::new(store, instance))?;
        let (context, declared) = (instance.context(), declared.map(schema_to_wire));
        instance
            .call(|guest, store| guest.rowferry_plugin_file_reader().call_open(store, &context, declared.as_ref()))?;
        Ok(Self { instance, schema: Schema::new(), rows_given: 0, empty_answers: 0 })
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
        rows.map(|rows| self.number(rows.batch, rows.rejects)).transpose()
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_file_reader().call_close(store))
    }
}

impl<'a> SystemReader<'a> {
    pub fn open(plugin: &'a Plugin, split: u32) -> Result<Self> {
        let mut instance = Instance::new(plugin, split, |store, instance| SystemReaderPlugin::new(store, instance))?;
        let context = instance.context();
        let schema = instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_open(store, &context))?;
        Ok(Self { schema: instance.checked_schema(schema)?, instance, rows_given: 0, empty_answers: 0 })
    }

    pub fn plan(&mut self) -> Result<Vec<Split>> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_plan(store))
    }

    pub fn start(&mut self, split: &Split) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_start(store, split))
    }

    pub fn next(&mut self) -> Result<Option<Rows>> {
        let rows = self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_next(store))?;
        rows.map(|rows| self.number(rows.batch, rows.rejects)).transpose()
    }

    pub fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_system_reader().call_close(store))
    }
}
