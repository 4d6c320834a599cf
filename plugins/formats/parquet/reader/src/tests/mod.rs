//! Tests through the plugin's own interface, and what they share.

mod builder;
mod damage;
mod fixtures;
mod nesting;
mod scanning;
mod thrift;
mod times;
mod values;
mod written;

use rowferry_sdk::{ColumnPath, Context, File, FileReader, Layout, Result, Rows, Scan, Schema, Value, parse_settings};
use serde_json::{Value as Json, json};

use crate::Parquet;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../../../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn expected_rows(name: &str) -> Vec<Json> {
    serde_json::Deserializer::from_slice(&fixture(name)).into_iter().map(Result::unwrap).collect()
}

fn to_json(value: Value) -> Json {
    let mut text = String::new();
    value.write_json(&mut text);
    text.parse().unwrap()
}

/// One file and how to read it.
#[derive(Clone)]
struct Job {
    file: File,
    settings: Json,
    context: Context,
    declared: Option<Schema>,
    /// None for all columns.
    wanted: Option<Vec<ColumnPath>>,
}

impl Job {
    fn new(bytes: Vec<u8>) -> Self {
        let file = File::from_bytes("test.parquet", bytes);
        Self { file, settings: json!({}), context: Context::default(), declared: None, wanted: None }
    }

    fn named(name: &str) -> Self {
        Self::new(fixture(&format!("parquet/{name}.parquet")))
    }

    fn set(mut self, key: &str, value: &str) -> Self {
        self.settings[key] = value.into();
        self
    }

    fn in_zone(mut self, zone: &str) -> Self {
        (self.context.time_zone, self.context.is_time_zone_stated) = (zone.into(), true);
        self
    }

    fn with_memory(mut self, bytes: u64) -> Self {
        self.context.memory = bytes;
        self
    }

    fn only(self, paths: &[&[usize]]) -> Self {
        Self { wanted: Some(paths.iter().copied().map(Vec::from).collect()), ..self }
    }

    fn plugin(&self) -> Result<Parquet> {
        Parquet::open(parse_settings(&self.settings.to_string())?, &self.context, self.declared.clone())
    }

    fn inspect(&self) -> Result<Layout> {
        self.plugin()?.inspect(&self.file)
    }

    fn types(&self) -> Vec<String> {
        self.inspect().unwrap().schema.iter().map(|field| field.data_type.to_string()).collect()
    }

    /// Also checks that the batches have the types that `inspect` gave.
    fn run(&self) -> Result<Vec<Rows>> {
        let Layout { schema, chunks, .. } = self.inspect()?;
        let all = (0..schema.len()).map(|position| vec![position]).collect();
        let mut scan = self.plugin()?.scan(self.file.clone(), chunks, self.wanted.clone().unwrap_or(all))?;
        let mut batches = Vec::new();
        while let Some(rows) = scan.next()? {
            let types = rows.batch.columns().iter().map(|column| column.data_type());
            assert!(self.wanted.is_some() || types.eq(schema.iter().map(|field| &field.data_type)));
            batches.push(rows);
        }
        Ok(batches)
    }

    /// Each row as an array, and in the place of a rejected one an object of its column and value.
    fn rows(&self) -> Vec<Json> {
        let mut all = Vec::new();
        for Rows { batch, rejects, .. } in self.run().unwrap() {
            let first = all.len();
            all.extend((0..batch.rows()).map(|row| batch.row(row).map(to_json).collect::<Json>()));
            for reject in rejects {
                all.insert(first + reject.row, json!({ reject.column.unwrap(): reject.value }));
            }
        }
        all
    }

    #[track_caller]
    fn fails_with(&self, words: &str) {
        match self.run() {
            Ok(_) => panic!("it was read, but should fail with: {words}"),
            Err(error) => assert!(error.message.contains(words), "{error}"),
        }
    }
}
