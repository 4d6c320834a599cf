use rowferry_sdk::{Batch, Column, Context, DataType, Field, Result, Schema, Transformed, Transformer, Value};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    /// What the new column holds.
    label: String,
}

/// Adds a column named `label`.
struct Label {
    label: String,
    output: Schema,
}

impl Transformer for Label {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        let mut output = input.clone();
        output.push(Field::new("label", DataType::Text));
        Ok(Self { label: settings.label, output })
    }

    fn output(&self) -> Schema {
        self.output.clone()
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let rows = batch.rows();
        let mut columns = batch.into_columns();
        columns.push(Column::repeat(DataType::Text, &Value::Text(&self.label), rows)?);
        Ok(Batch::new(rows, columns)?.into())
    }
}

rowferry_sdk::export_transformer!(Label);
