//! Plugins that encode a file format.

use crate::{Batch, Context, Reject, Result, Schema, Settings};

/// Encodes one file, which is all the bytes that it returns. The host names, stores and publishes it.
pub trait FileWriter: Sized + 'static {
    /// Its keys in the job's `[writer]`, beside the host's own such as `path` and `mode`.
    type Settings: Settings;

    /// Refuses a type that the format cannot hold, before any row moves.
    fn open(settings: Self::Settings, context: &Context, input: &Schema) -> Result<Self>;

    /// What the file will be like.
    fn format(&self) -> Format;

    /// Takes a batch with the types of the [`format`](Self::format).
    fn write(&mut self, batch: Batch) -> Result<Encoded>;

    /// The rest of the file. With no batch before it, a valid file of no rows.
    fn finish(&mut self) -> Result<Vec<u8>>;

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}

/// What a writer's files are like.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Format {
    /// The input's columns, each with the type that the file holds it as. The host converts the
    /// batches to these types, and rejects a row that would lose by it.
    pub schema: Schema,
    /// The end of a file's name, such as `.csv.gz`. It may be empty.
    pub extension: String,
    /// About how many bytes the writer holds at most.
    pub memory: u64,
}

impl Format {
    /// For a writer that holds no more than a batch.
    pub fn new(schema: Schema, extension: impl Into<String>) -> Self {
        Self { schema, extension: extension.into(), memory: 8 << 20 }
    }

    /// For one that gathers rows.
    pub fn with_memory(self, memory: u64) -> Self {
        Self { memory, ..self }
    }
}

/// The next part of a file.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Encoded {
    /// May be empty, while the writer gathers rows.
    pub bytes: Vec<u8>,
    /// The batch's rows that the file will not hold.
    pub rejects: Vec<Reject>,
}

impl From<Vec<u8>> for Encoded {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, rejects: Vec::new() }
    }
}
