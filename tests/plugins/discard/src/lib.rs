//! Takes every column and keeps no row, so that the benchmark can time reading alone.

use rowferry_sdk::{Batch, Context, Result, Schema, Transformed, Transformer};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {}

struct Discard(Schema);

impl Transformer for Discard {
    type Settings = Settings;

    fn open(_: Settings, _: &Context, input: &Schema) -> Result<Self> {
        Ok(Self(input.clone()))
    }

    fn output(&self) -> Schema {
        self.0.clone()
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let mut nothing = Transformed::from(batch.take(&[])?);
        nothing.origins = Some(Vec::new());
        Ok(nothing)
    }
}

rowferry_sdk::export_transformer!(Discard);
