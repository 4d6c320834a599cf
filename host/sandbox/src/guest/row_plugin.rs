//! Instances of transformers and table writers, as the engine sees them.

use std::collections::BTreeSet;

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::{RowPlugin, RowProcessor, Stage, TargetColumn, TargetTable};
use rowferry_core::rows::Lineage;
use rowferry_core::{Error, Metrics, Result, Rows};

use super::instance::Instance;
use crate::bindings::{batch_to_wire, schema_to_wire, table_writer as wire};
use crate::bindings::{transformer::TransformerPlugin, writer::WriterPlugin};
use crate::plugin::Plugin;

impl RowPlugin for Plugin {
    fn name(&self) -> &str {
        self.name()
    }

    fn describe(&self) -> String {
        self.describe()
    }

    fn locate(&self, cause: Error) -> Error {
        self.locate(cause)
    }

    fn open<'a>(&'a self, split: u32, input: &'a [Field], table: Option<&TargetTable>) -> Result<Stage<'a>> {
        table.map_or_else(|| open_transformer(self, split, input), |table| open_writer(self, split, input, table))
    }
}

struct Processor<'a, Guest> {
    instance: Instance<'a, Guest>,
    input: &'a [Field],
    output: Schema,
}

fn open_transformer<'a>(plugin: &'a Plugin, split: u32, input: &'a [Field]) -> Result<Stage<'a>> {
    let mut instance = Instance::new(plugin, split, |store, instance| TransformerPlugin::new(store, instance))?;
    let (context, fields) = (instance.context(), schema_to_wire(input));
    let shape =
        instance.call(|guest, store| guest.rowferry_plugin_transformer().call_open(store, &context, &fields))?;

    let reads = shape.reads.map(|reads| BTreeSet::from_iter(reads.into_iter().map(|column| column as usize)));
    if reads.iter().flatten().any(|&column| column >= input.len()) {
        return Err(instance.broke_contract("it reads a column that its input lacks"));
    }
    let output = instance.checked_schema(shape.output)?;
    let is_whole = |lineage: &Lineage| {
        lineage.len() == output.len() && lineage.iter().flatten().all(|&column| (column as usize) < input.len())
    };
    if !shape.lineage.as_ref().is_none_or(is_whole) {
        return Err(instance.broke_contract("its lineage does not match its columns"));
    }
    let instance = Box::new(Processor { instance, input, output: output.clone() });
    Ok(Stage { instance, output, reads: reads.map(Vec::from_iter), lineage: shape.lineage })
}

impl RowProcessor for Processor<'_, TransformerPlugin> {
    fn process(&mut self, input: Rows, metrics: &Metrics) -> Result<Rows> {
        let wire = batch_to_wire(input.batch);
        let output =
            self.instance.call(|guest, store| guest.rowferry_plugin_transformer().call_transform(store, &wire))?;
        let batch = self.instance.checked_batch(output.batch, &self.output)?;
        let (kept, mut bad) =
            self.instance.partition_rows(&input.ordinals, output.rejects, Some((wire, self.input)))?;
        bad.extend(input.bad);

        let origins = output.origins.as_deref().unwrap_or(&kept);
        if origins.len() != batch.rows() {
            let fault = format!("it returned {} rows and accounts for {}", batch.rows(), origins.len());
            return Err(self.instance.broke_contract(fault));
        }
        // Searching onwards only, so that falling origins fail too.
        let (mut unmatched, mut parents) = (kept.iter(), 0);
        for siblings in origins.chunk_by(u32::eq) {
            if !unmatched.any(|&row| row == siblings[0]) {
                return Err(self.instance.broke_contract(format_args!("the origin {} is out of place", siblings[0])));
            }
            parents += 1;
        }
        metrics.rows_filtered.add(kept.len() - parents);
        metrics.rows_added.add(origins.len() - parents);
        Ok(Rows { batch, ordinals: origins.iter().map(|&row| input.ordinals[row as usize]).collect(), bad })
    }

    fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_transformer().call_close(store))
    }
}

fn open_writer<'a>(plugin: &'a Plugin, split: u32, input: &'a [Field], table: &TargetTable) -> Result<Stage<'a>> {
    let mut instance = Instance::new(plugin, split, |store, instance| WriterPlugin::new(store, instance))?;
    let (context, fields, table) = (instance.context(), schema_to_wire(input), table_to_wire(table));
    let output = instance
        .call(|guest, store| guest.rowferry_plugin_table_writer().call_open(store, &context, &fields, &table))?;
    let output = instance.checked_schema(output)?;
    if output.len() != table.columns.len() || output.iter().any(|field| field.data_type.is_nested()) {
        return Err(instance.broke_contract("its schema must have one flat field for each column of the table"));
    }
    let instance = Box::new(Processor { instance, input, output: output.clone() });
    Ok(Stage { instance, output, reads: None, lineage: None })
}

impl RowProcessor for Processor<'_, WriterPlugin> {
    fn process(&mut self, input: Rows, metrics: &Metrics) -> Result<Rows> {
        let wire = batch_to_wire(input.batch);
        let fitted = self.instance.call(|guest, store| guest.rowferry_plugin_table_writer().call_fit(store, &wire))?;
        let batch = self.instance.checked_batch(fitted.batch, &self.output)?;
        let (kept, mut bad) =
            self.instance.partition_rows(&input.ordinals, fitted.rejects, Some((wire, self.input)))?;
        bad.extend(input.bad);
        if kept.len() != batch.rows() {
            let (rows, expected) = (batch.rows(), kept.len());
            return Err(self.instance.broke_contract(format_args!("it returned {rows} rows of {expected}")));
        }
        metrics.values_rounded.add(fitted.rounded);
        Ok(Rows { batch, ordinals: kept.into_iter().map(|row| input.ordinals[row as usize]).collect(), bad })
    }

    fn close(&mut self) -> Result<()> {
        self.instance.call(|guest, store| guest.rowferry_plugin_table_writer().call_close(store))
    }
}

fn table_to_wire(table: &TargetTable) -> wire::Table {
    let column = |column: &TargetColumn| {
        let TargetColumn { name, sql_type, nullable, properties } = column.clone();
        wire::TargetColumn { name, sql_type, nullable, properties }
    };
    let columns = table.columns.iter().map(column).collect();
    wire::Table { name: table.name.clone(), database: table.database.to_owned(), columns, properties: Vec::new() }
}
