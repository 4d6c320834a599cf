//! Plugins that decode a file format.

use crate::{Batch, Context, File, Properties, Reject, Result, Schema, Settings};

/// A column of a file's schema: its position, then positions within structs.
/// `[5, 0]` is the first field of the sixth column, and null where that column is.
pub type ColumnPath = Vec<usize>;

/// Decodes a file format. The host lists the files, has each inspected, groups their chunks into
/// splits, and has a fresh instance scan each split.
pub trait FileReader: Sized + 'static {
    /// Its keys in the job's `[reader]`.
    type Settings: Settings;
    /// A read in progress.
    type Scan: Scan;

    /// `declared` is the job's `columns`. A format with no types of its own reads by them; any
    /// other reports the file's schema, and the host applies them.
    fn open(settings: Self::Settings, context: &Context, declared: Option<Schema>) -> Result<Self>;

    /// Says what the file holds and where it can be cut, reading as little as it can.
    fn inspect(&mut self, file: &File) -> Result<Layout>;

    /// Starts on neighbouring chunks from [`inspect`](Self::inspect). Batches must hold the
    /// `wanted` columns in that order, with the types that `inspect` gave.
    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<Self::Scan>;

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}

/// A read in progress.
pub trait Scan: 'static {
    /// The next rows, or none at the end.
    fn next(&mut self) -> Result<Option<Rows>>;
}

/// What a file holds and where it can be cut.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Layout {
    /// The file's columns.
    pub schema: Schema,
    /// In row order, and together all of the file's rows.
    pub chunks: Vec<Chunk>,
    /// What the file says of itself.
    pub properties: Properties,
}

impl Layout {
    /// A layout with no properties.
    pub fn new(schema: Schema, chunks: Vec<Chunk>) -> Self {
        Self { schema, chunks, properties: Vec::new() }
    }
}

/// A part of a file that can be read alone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// Where it starts in the file.
    pub offset: u64,
    /// Its length in bytes.
    pub length: u64,
    /// The ordinal of its first row in the file, from 0, if the format tells.
    pub first_row: Option<u64>,
    /// If the format tells. The host fails a read that gives another number.
    pub rows: Option<u64>,
    /// About how many bytes a reader holds while it reads this chunk.
    pub memory: u64,
    /// Whatever else a scan needs to know.
    pub properties: Properties,
}

impl Chunk {
    /// A range of bytes with an unknown number of rows, which a reader holds whole.
    pub fn new(offset: u64, length: u64) -> Self {
        Self { offset, length, first_row: None, rows: None, memory: length, properties: Vec::new() }
    }

    /// Says which rows of the file it holds.
    pub fn with_rows(self, first_row: u64, rows: u64) -> Self {
        Self { first_row: Some(first_row), rows: Some(rows), ..self }
    }
}

/// The next rows of a scan: those of the batch, and the rejected ones between them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rows {
    /// The good rows.
    pub batch: Batch,
    /// A reject's `row` is its place among the good and the rejected rows together.
    pub rejects: Vec<Reject>,
}

impl From<Batch> for Rows {
    fn from(batch: Batch) -> Self {
        Self { batch, rejects: Vec::new() }
    }
}
