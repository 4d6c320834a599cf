//! Tests through the plugin's own interface, and what they share.

mod builder;
mod damage;
mod encodings;
mod fixtures;
mod hive;
mod reference;
mod scanning;
mod values;
mod written;

use std::path::{Path, PathBuf};

use rowferry_sdk::{Batch, ColumnPath, Context, File, FileReader, Layout, Result, Rows, Scan, Value, parse_settings};
use serde_json::Value as Json;

use crate::Orc;

/// Files with the same rows, in every compression and both run-length encodings.
const TYPE_FILES: [&str; 7] = [
    "orc/types_none.orc",
    "orc/types_zlib.orc",
    "orc/types_snappy.orc",
    "orc/types_zstd.orc",
    "orc/types_lz4.orc",
    "orc/types_lzo.orc",
    "orc/types_v1.orc",
];

fn fixture_path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../tests/fixtures").join(name)
}

fn fixture_bytes(name: impl AsRef<Path>) -> Vec<u8> {
    std::fs::read(fixture_path(name)).unwrap()
}

fn json_lines(name: impl AsRef<Path>) -> Vec<Vec<Json>> {
    let text = String::from_utf8(fixture_bytes(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn json(value: Value) -> Json {
    let mut text = String::new();
    value.write_json(&mut text);
    serde_json::from_str(&text).unwrap()
}

fn json_rows(batch: &Batch) -> impl Iterator<Item = Vec<Json>> {
    (0..batch.rows()).map(|row| batch.row(row).map(json).collect())
}

/// A read of one file, as the host would drive it.
struct Read {
    file: File,
    settings: &'static str,
    context: Context,
    /// None for all columns.
    wanted: Option<Vec<ColumnPath>>,
}

impl Read {
    fn file(file: File) -> Self {
        Self { file, settings: "{}", context: Context::default(), wanted: None }
    }

    fn bytes(bytes: Vec<u8>) -> Self {
        Self::file(File::from_bytes("test.orc", bytes))
    }

    fn fixture(name: impl AsRef<Path>) -> Self {
        Self::bytes(fixture_bytes(name))
    }

    fn with_settings(self, settings: &'static str) -> Self {
        Self { settings, ..self }
    }

    fn in_zone(mut self, zone: &str) -> Self {
        (self.context.time_zone, self.context.is_time_zone_stated) = (zone.into(), true);
        self
    }

    fn with_memory(mut self, bytes: u64) -> Self {
        self.context.memory = bytes;
        self
    }

    fn wanting(self, paths: &[&[usize]]) -> Self {
        Self { wanted: Some(paths.iter().map(|path| path.to_vec()).collect()), ..self }
    }

    fn in_batches_of(mut self, rows: usize, bytes: usize) -> Self {
        (self.context.batch_rows, self.context.batch_bytes) = (rows, bytes);
        self
    }

    fn open(&self) -> Result<Orc> {
        Orc::open(parse_settings(self.settings)?, &self.context, None)
    }

    fn layout(&self) -> Result<Layout> {
        self.open()?.inspect(&self.file)
    }

    fn start(&self) -> Result<impl Iterator<Item = Result<Rows>> + use<>> {
        let layout = self.layout()?;
        let wanted = self.wanted.clone().unwrap_or_else(|| (0..layout.schema.len()).map(|index| vec![index]).collect());
        let mut scan = self.open()?.scan(self.file.clone(), layout.chunks, wanted)?;
        Ok(std::iter::from_fn(move || scan.next().transpose()))
    }

    fn batches(&self) -> Result<Vec<Rows>> {
        self.start()?.collect()
    }

    /// Every row, of a file that has no bad one.
    fn rows(&self) -> Vec<Vec<Json>> {
        let batches = self.batches().unwrap();
        batches.iter().for_each(|rows| assert_eq!(rows.rejects, []));
        batches.iter().flat_map(|rows| json_rows(&rows.batch)).collect()
    }

    /// The first column as text, with each rejected row in its place as `column! value`.
    fn shown(&self) -> Vec<String> {
        let show = |rows: Rows| {
            let mut shown: Vec<_> = rows.batch.columns()[0].iter().map(|value| value.to_string()).collect();
            for reject in rows.rejects {
                shown.insert(reject.row, format!("{}! {}", reject.column.unwrap(), reject.value.unwrap()));
            }
            shown
        };
        self.batches().unwrap().into_iter().flat_map(show).collect()
    }

    #[track_caller]
    fn assert_fails(&self, expected: &str) {
        let message = self.batches().expect_err(expected).message;
        assert!(message.contains(expected), "{message}");
    }
}
