//! Runs JavaScript on each row, in QuickJS. `docs/plugins/script.md` is the manual.
//!
//! `rows.js` shows the script each row as a proxy. Only the values that it asks for cross into the
//! [`engine`], and only those that it changes come back, so the rest pass as whole buffers.

mod engine;
mod messages;
mod settings;
#[cfg(test)]
mod tests;
mod values;

use rowferry_sdk::{Batch, Context, Result, Schema, Transformed, Transformer};

use engine::Engine;
use settings::Settings;

struct Script {
    engine: Engine,
    output: Schema,
}

impl Transformer for Script {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema) -> Result<Self> {
        let output = settings.output(input)?;
        Ok(Self { engine: Engine::new(&settings.source()?, settings.params()?, input, &output, context)?, output })
    }

    fn output(&self) -> Schema {
        self.output.clone()
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        self.engine.run(batch)
    }
}

rowferry_sdk::export_transformer!(Script);
