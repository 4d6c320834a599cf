//! An instance of a table writer.

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::plugin::{RowProcessor, Stage};
use rowferry_core::connector::table::{TargetColumn, TargetTable};
use rowferry_core::error::Result;
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::Rows;

use super::instance::Instance;
use crate::Plugin;
use crate::bindings::writer::WriterPlugin;
use crate::bindings::writer::exports::rowferry::plugin::table_writer as wire;
use crate::bindings::{batch_to_wire, schema_to_wire};

pub struct Writer<'a> {
    instance: Instance<'a, WriterPlugin>,
    split: u32,
    input: &'a [Field],
    output: Schema,
}

impl<'a> Writer<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, input: &'a [Field], table: &TargetTable) -> Result<Stage<'a>> {
        let mut instance = Instance::new(plugin, split, |store, instance| WriterPlugin::new(store, instance))?;
        let (context, fields, table) = (instance.context(), schema_to_wire(input), table_to_wire(table));
        let output = instance
            .call(|guest, store| guest.rowferry_plugin_table_writer().call_open(store, &context, &fields, &table))?;
        let output = instance.checked_schema(output)?;
        if output.len() != table.columns.len() || output.iter().any(|field| field.data_type.is_nested()) {
            return Err(instance.broke_contract("its schema must have one flat field for each column of the table"));
        }
        let instance = Box::new(Self { instance, split, input, output: output.clone() });
        Ok(Stage { instance, output, reads: None, lineage: None })
    }
}

impl RowProcessor for Writer<'_> {
    fn process(&mut self, input: Rows, metrics: &Metrics) -> Result<Rows> {
        let wire = batch_to_wire(input.batch);
        let fitted = self.instance.call(|guest, store| guest.rowferry_plugin_table_writer().call_fit(store, &wire))?;
        let batch = self.instance.checked_batch(fitted.batch, &self.output)?;
        let (kept, mut bad) =
            self.instance.partition_rows(self.split, &input.ordinals, fitted.rejects, Some((wire, self.input)))?;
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
    let column = |TargetColumn { name, sql_type, nullable, properties }| wire::TargetColumn {
        name,
        sql_type,
        nullable,
        properties,
    };
    wire::Table {
        name: table.name.clone(),
        database: table.database.to_owned(),
        columns: table.columns.iter().cloned().map(column).collect(),
        properties: Vec::new(),
    }
}
