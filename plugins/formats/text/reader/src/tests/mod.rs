//! The plugin through its trait, as the host would call it.

mod archives;
mod csv;
mod files;
mod hive;
mod joined;
mod positional;
mod properties;

use rowferry_sdk::{Chunk, ColumnPath, Context, File, FileReader, Reject, Result, Scan, Schema, parse_settings};
use serde_json::Value as Json;

use crate::Text;

struct Job {
    settings: Json,
    columns: Option<Schema>,
    context: Context,
}

/// Rows are their values as JSON, with commas between. A reject's `row` counts from the start.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    rows: Vec<String>,
    rejects: Vec<Reject>,
}

impl Job {
    /// `columns` has semicolons between. If it is empty, none are declared.
    fn new(settings: Json, columns: &str) -> Self {
        let declared = || columns.split(';').map(|column| column.parse().unwrap()).collect();
        Self { settings, columns: (!columns.is_empty()).then(declared), context: Context::default() }
    }

    fn open(&self) -> Result<Text> {
        Text::open(parse_settings(&self.settings.to_string())?, &self.context, self.columns.clone())
    }

    fn scan(&self, file: &File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>, outcome: &mut Outcome) -> Result<()> {
        let mut scan = self.open()?.scan(file.clone(), chunks, wanted)?;
        while let Some(rows) = scan.next()? {
            let before = outcome.rows.len() + outcome.rejects.len();
            assert!((1..=self.context.batch_rows).contains(&(rows.batch.rows() + rows.rejects.len())));
            for mut reject in rows.rejects {
                reject.row += before;
                outcome.rejects.push(reject);
            }
            for row in 0..rows.batch.rows() {
                let mut text = String::new();
                for value in rows.batch.row(row) {
                    text.extend((!text.is_empty()).then_some(','));
                    value.write_json(&mut text);
                }
                outcome.rows.push(text);
            }
        }
        Ok(())
    }

    fn read_named(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<Outcome> {
        let file = File::from_bytes(name, bytes.as_ref().to_vec());
        let (layout, mut outcome) = (self.open()?.inspect(&file)?, Outcome::default());
        for chunk in layout.chunks {
            self.scan(&file, vec![chunk], all(layout.schema.len()), &mut outcome)?;
        }
        Ok(outcome)
    }

    fn read(&self, bytes: impl AsRef<[u8]>) -> Result<Outcome> {
        self.read_named("data", bytes)
    }

    #[track_caller]
    fn rows(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        let outcome = self.read(bytes).unwrap();
        assert_eq!(outcome.rejects, []);
        outcome.rows
    }

    /// The reason of the one reject.
    #[track_caller]
    fn reason(&self, bytes: impl AsRef<[u8]>) -> String {
        let Outcome { rows, rejects } = self.read(bytes).unwrap();
        assert_eq!(rejects.len(), 1, "{rows:?}");
        rejects[0].reason.clone()
    }

    #[track_caller]
    fn error(&self, bytes: impl AsRef<[u8]>) -> String {
        self.read(bytes).unwrap_err().message
    }
}

fn all(columns: usize) -> Vec<ColumnPath> {
    (0..columns).map(|column| vec![column]).collect()
}

#[track_caller]
fn assert_has(message: &str, part: &str) {
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}
