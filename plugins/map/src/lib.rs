//! Selects, renames and adds columns. `docs/map.md` is the manual.
//!
//! Opening works the [`Settings`] into a [`Plan`], which says where each output column comes from.

mod constant;
mod literal;
mod plan;
mod settings;
#[cfg(test)]
mod tests;

use rowferry_sdk::{Batch, Context, Error, Result, Schema, Transformed, Transformer};

use plan::{Plan, Source};
use settings::Settings;

struct Map {
    plan: Plan,
}

impl Transformer for Map {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        Ok(Self { plan: Plan::new(&settings, input)? })
    }

    fn output(&self) -> Schema {
        self.plan.outputs.iter().map(|output| output.field.clone()).collect()
    }

    fn reads(&self) -> Option<Vec<usize>> {
        self.plan.reads.clone()
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let rows = batch.rows();
        // A plan uses no input column twice, so each is moved, not copied.
        let mut inputs: Vec<_> = batch.into_columns().into_iter().map(Some).collect();
        let columns = self.plan.outputs.iter().map(|output| match &output.source {
            Source::Input(position) => inputs
                .get_mut(*position)
                .and_then(Option::take)
                .ok_or_else(|| Error::new("the batch has fewer columns than its schema")),
            Source::Constant(constant) => constant.repeat(rows),
        });
        Ok(Batch::new(rows, columns.collect::<Result<_>>()?)?.into())
    }
}

rowferry_sdk::export_transformer!(Map);
