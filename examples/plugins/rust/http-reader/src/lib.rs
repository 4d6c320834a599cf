//! A reader of an outside system: a service that gives its rows in pages.
//!
//! `GET url` answers `{"pages": 3}`, and `GET url/0` an array of objects. Each page is a split.

use std::collections::HashMap;

use rowferry_sdk::http::Request;
use rowferry_sdk::{Context, Error, Result, Rows, RowsBuilder, Scan, Schema, Split, SystemReader, Value};
use serde_json::value::RawValue;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    /// The service's address. The job must grant its host.
    url: String,
    /// The objects' members, as "name type".
    columns: Vec<String>,
}

#[derive(serde::Deserialize)]
struct Index {
    pages: u32,
}

struct HttpReader {
    url: String,
    schema: Schema,
}

impl SystemReader for HttpReader {
    type Settings = Settings;
    type Scan = Page;

    fn open(settings: Settings, _: &Context) -> Result<Self> {
        let schema = settings.columns.iter().map(|column| column.parse()).collect::<Result<_, _>>();
        Ok(Self { url: settings.url, schema: schema.map_err(|cause| Error::new(cause).at_setting("columns"))? })
    }

    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn plan(&mut self) -> Result<Vec<Split>> {
        let Index { pages } = serde_json::from_slice(&get(&self.url)?)?;
        Ok((0..pages).map(|page| Split::new(format!("page {page}"), page.to_string())).collect())
    }

    fn scan(&mut self, split: Split) -> Result<Page> {
        Ok(Page(Some(parse(&get(&format!("{}/{}", self.url, split.token))?, &self.schema)?)))
    }
}

struct Page(Option<Rows>);

impl Scan for Page {
    fn next(&mut self) -> Result<Option<Rows>> {
        Ok(self.0.take())
    }
}

fn get(url: &str) -> Result<Vec<u8>> {
    Ok(Request::new("GET", url).send()?.successful()?.body)
}

/// Numbers are taken as they are written, so that none passes through a double.
fn parse(page: &[u8], schema: &Schema) -> Result<Rows> {
    let mut rows = RowsBuilder::new(schema);
    for object in serde_json::from_slice::<Vec<HashMap<String, Option<&RawValue>>>>(page)? {
        let text = |json: &RawValue| serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned());
        let texts = Vec::from_iter(schema.iter().map(|field| object.get(&field.name).copied().flatten().map(text)));
        rows.push(|position, field| match &texts[position] {
            Some(text) => Value::parse(text, &field.data_type),
            None => Some(Value::Null),
        })?;
    }
    rows.finish(0..schema.len())
}

rowferry_sdk::export_system_reader!(HttpReader);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() -> Result<()> {
        let rows = parse(br#"[{"n": 12345678901234567.89}, {"n": "x"}, {}]"#, &vec!["n decimal(20,2)".parse()?])?;
        let values = Vec::from_iter(rows.batch.columns()[0].iter().map(|value| value.to_string()));
        assert_eq!(values, ["12345678901234567.89", "NULL"]);
        assert_eq!(rows.rejects[0].row, 1);
        Ok(())
    }
}
