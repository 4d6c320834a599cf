//! A transformer: adds the domain of an e-mail address, and rejects a row whose address has none.

use rowferry_sdk::{ByRow, ColumnId, Columns, Context, DataType, Error, Fate, Result, Row, RowTransformer};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    /// The column that holds the address.
    column: String,
}

struct Domain {
    email: ColumnId,
    domain: ColumnId,
}

impl RowTransformer for Domain {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, columns: &mut Columns) -> Result<Self> {
        Ok(Self { email: columns.find_text(&settings.column)?, domain: columns.add("domain", DataType::Text)? })
    }

    fn transform(&mut self, row: &mut Row<'_>) -> Result<Fate> {
        if let Some(email) = row.get(self.email).as_text() {
            let (_, domain) = email.rsplit_once('@').ok_or_else(|| Error::new("the address has no @"))?;
            row.set(self.domain, domain.to_lowercase().as_str())?;
        }
        Ok(Fate::Keep)
    }
}

rowferry_sdk::export_transformer!(ByRow<Domain>);

#[cfg(test)]
mod tests {
    use rowferry_sdk::{Batch, Column, Field, Transformer, Value};

    use super::*;

    #[test]
    fn adds_the_domain() -> Result<()> {
        let (settings, input) = (Settings { column: "email".into() }, vec![Field::new("email", DataType::Text)]);
        let mut plugin = ByRow::<Domain>::open(settings, &Context::default(), &input)?;
        let emails = Column::from_values(DataType::Text, ["ada@Example.org", "nobody"].map(Value::Text))?;
        let output = plugin.transform(Batch::new(2, vec![emails])?)?;
        assert_eq!(output.batch.columns()[1].get(0).as_text(), Some("example.org"));
        assert_eq!(output.rejects[0].row, 1);
        Ok(())
    }
}
