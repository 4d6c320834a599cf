//! An instance of a transformer.

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::plugin::{RowProcessor, Stage};
use rowferry_core::error::Result;
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::Rows;
use rowferry_core::rows::redact::Lineage;

use super::instance::Instance;
use crate::Plugin;
use crate::bindings::transformer::TransformerPlugin;
use crate::bindings::{batch_to_wire, schema_to_wire};

pub struct Transformer<'a> {
    instance: Instance<'a, TransformerPlugin>,
    split: u32,
    input: &'a [Field],
    output: Schema,
}

impl<'a> Transformer<'a> {
    pub fn open(plugin: &'a Plugin, split: u32, input: &'a [Field]) -> Result<Stage<'a>> {
        let mut instance = Instance::new(plugin, split, |store, instance| TransformerPlugin::new(store, instance))?;
        let (context, fields) = (instance.context(), schema_to_wire(input));
        let shape =
            instance.call(|guest, store| guest.rowferry_plugin_transformer().call_open(store, &context, &fields))?;

        let mut reads = shape.reads.map(|reads| reads.into_iter().map(|column| column as usize).collect::<Vec<_>>());
        if let Some(reads) = &mut reads {
            reads.sort_unstable();
            reads.dedup();
            if reads.last().is_some_and(|&last| last >= input.len()) {
                return Err(instance.broke_contract("it reads a column that its input lacks"));
            }
        }
        let output = instance.checked_schema(shape.output)?;
        let is_whole = |lineage: &Lineage| {
            lineage.len() == output.len() && lineage.iter().flatten().all(|&column| (column as usize) < input.len())
        };
        if !shape.lineage.as_ref().is_none_or(is_whole) {
            return Err(instance.broke_contract("its lineage does not match its columns"));
        }
        let instance = Box::new(Self { instance, split, input, output: output.clone() });
        Ok(Stage { instance, output, reads, lineage: shape.lineage })
    }
}

impl RowProcessor for Transformer<'_> {
    fn process(&mut self, input: Rows, metrics: &Metrics) -> Result<Rows> {
        let wire = batch_to_wire(input.batch);
        let output =
            self.instance.call(|guest, store| guest.rowferry_plugin_transformer().call_transform(store, &wire))?;
        let batch = self.instance.checked_batch(output.batch, &self.output)?;
        let (kept, mut bad) =
            self.instance.partition_rows(self.split, &input.ordinals, output.rejects, Some((wire, self.input)))?;
        bad.extend(input.bad);

        let origins = output.origins.as_deref().unwrap_or(&kept);
        if origins.len() != batch.rows() {
            let (rows, expected) = (batch.rows(), origins.len());
            return Err(self
                .instance
                .broke_contract(format_args!("it returned {rows} rows and accounts for {expected}")));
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
