//! A source made of files, which reader plugins decode.
//!
//! A connector lists the files, has them [`inspect`]ed, and says which of their columns are the
//! table's. [`FileSource`] groups their chunks into splits, and reads those. [`plain`] is the
//! connector for files taken as they are.

pub mod columns;
pub mod convert;
mod fetching;
pub mod guards;
mod inspect;
pub mod partitions;
pub mod plain;
mod scan;
pub mod transactional;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use rowferry_columns::{Column, Schema};
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::manifest::FileManifest;
use rowferry_core::connector::source::{Fetching, Source, SplitReader, SplitSize};
use rowferry_core::error::Result;
use rowferry_core::rows::bad_row::Place;
use rowferry_core::rows::records::Origin;
use rowferry_core::tasks::{CancelToken, lock};
use rowferry_core::units::{Size, counted};
use rowferry_sandbox::{Chunk, Stored};

use convert::Conversion;
use fetching::{Extent, SplitsAhead};
pub use fetching::{FilesAhead, Opened};
pub use inspect::{DataFile, Format, Listed, inspect};

// A split ends with the chunk that takes it past either of these.
const SPLIT_ROWS: u64 = 100_000;
const SPLIT_BYTES: u64 = 16 << 20;

/// A batch has at least one row, however large, and each crossing of the sandbox copies it.
const COPIES_OF_A_ROW: u64 = 10;

pub struct FileSource {
    /// The files' columns, then the partition columns.
    schema: Schema,
    files: Vec<TableFile>,
    splits: Vec<Split>,
    /// Those with no rows too.
    manifest: FileManifest,
    ahead: Mutex<Weak<SplitsAhead>>,
}

/// A file, with its place in the table.
pub struct TableFile {
    pub data: DataFile,
    pub mapping: Arc<Mapping>,
    /// One row for each partition column.
    pub partition: Arc<[Column]>,
}

/// How a file's columns become the table's.
pub struct Mapping {
    /// For each of the table's columns but those of partitions. None is NULL.
    pub sources: Vec<Option<Stored>>,
    pub conversion: Conversion,
}

struct Split {
    file: usize,
    chunks: Range<usize>,
}

impl FileSource {
    pub fn new(schema: Schema, files: Vec<TableFile>, manifest: FileManifest) -> Self {
        let splits = files.iter().enumerate().flat_map(|(index, file)| cut(index, &file.data.chunks)).collect();
        Self { schema, files, splits, manifest, ahead: Mutex::default() }
    }

    pub fn parts(&self, split: u32) -> (&TableFile, &[Chunk]) {
        let split = &self.splits[split as usize];
        let file = &self.files[split.file];
        (file, &file.data.chunks[split.chunks.clone()])
    }

    /// A split's file.
    pub fn open(&self, split: u32) -> Result<Opened> {
        let ahead = lock(&self.ahead).upgrade();
        ahead.and_then(|ahead| ahead.open(split)).unwrap_or_else(|| Opened::alone(&self.parts(split).0.data))
    }

    pub fn scan(&self, opened: &Opened, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        Ok(Box::new(scan::Scan::start(self, opened, split, columns)?))
    }
}

fn cut(file: usize, chunks: &[Chunk]) -> Vec<Split> {
    let (mut splits, mut start, mut rows, mut bytes) = (Vec::new(), 0, 0_u64, 0_u64);
    for (end, chunk) in (1..).zip(chunks) {
        rows = rows.saturating_add(chunk.rows.unwrap_or(0));
        bytes = bytes.saturating_add(chunk.length);
        if rows >= SPLIT_ROWS || bytes >= SPLIT_BYTES || end == chunks.len() {
            splits.push(Split { file, chunks: start..end });
            (start, rows, bytes) = (end, 0, 0);
        }
    }
    splits
}

fn memory_to_read(chunk: &Chunk) -> u64 {
    let stored_row = chunk.rows.and_then(|rows| chunk.length.checked_div(rows)).unwrap_or(0);
    chunk.memory.saturating_add(stored_row.saturating_mul(COPIES_OF_A_ROW))
}

/// If they all tell.
pub fn rows_in(chunks: &[Chunk]) -> Option<u64> {
    chunks.iter().try_fold(0_u64, |sum, chunk| Some(sum.saturating_add(chunk.rows?)))
}

impl Source for FileSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        let size = |split| {
            let (_, chunks) = self.parts(split);
            let memory = chunks.iter().map(memory_to_read).max().unwrap_or(0);
            SplitSize { rows: rows_in(chunks), is_exact: true, memory: memory.try_into().unwrap_or(usize::MAX) }
        };
        (0..self.splits.len() as u32).map(size).collect()
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        self.scan(&self.open(split)?, split, columns)
    }

    fn fetch_ahead(
        &self,
        splits: &[u32],
        columns: &[usize],
        memory: usize,
        cancel: &CancelToken,
    ) -> Option<Arc<dyn Fetching>> {
        let remote = self.files.iter().find(|file| file.data.listed.storage.is_remote())?;
        let reads_all = (0..remote.mapping.sources.len()).all(|column| columns.contains(&column));
        let splits = Vec::from_iter(splits.iter().copied().filter(|&split| (split as usize) < self.splits.len()));
        let extents = splits
            .iter()
            .map(|&split| self.parts(split))
            .map(|(file, chunks)| Extent::of(&file.data, chunks))
            .collect();
        let ahead = Arc::new(SplitsAhead::start(&splits, extents, reads_all, memory, cancel));
        *lock(&self.ahead) = Arc::downgrade(&ahead);
        Some(ahead)
    }

    fn part_of(&self, split: u32) -> usize {
        self.splits[split as usize].file
    }

    fn part_count(&self) -> usize {
        self.files.len()
    }

    fn locate(&self, origin: Origin) -> Place {
        let (file, chunks) = self.parts(origin.split);
        let (before, after_byte) = chunks[0].first_row.map_or((0, chunks[0].offset), |first| (first, 0));
        Place { source: file.data.listed.show(), row: before.saturating_add(origin.ordinal + 1), after_byte }
    }

    /// Not of the files' times, which differ between copies.
    fn fingerprint(&self) -> String {
        let of_split = |split| {
            let (TableFile { data: DataFile { listed, .. }, .. }, chunks) = self.parts(split);
            let (file, offset) = (listed.storage.identity(&listed.entry.path), chunks[0].offset);
            fingerprint(format!("{} {offset} {} {file}", listed.length, rows_in(chunks).unwrap_or(0)))
        };
        fingerprint(String::from_iter((0..self.splits.len() as u32).map(of_split)))
    }

    fn manifest(&self) -> Option<&FileManifest> {
        Some(&self.manifest)
    }

    fn locate_split(&self, split: u32) -> String {
        self.parts(split).0.data.listed.show()
    }

    fn describe(&self) -> String {
        let files = self.files.iter().map(|file| &file.data);
        let bytes = files.clone().fold(0_usize, |sum, file| sum.saturating_add(file.listed.length as usize));
        let plugins = BTreeMap::from_iter(files.map(|file| (file.format.plugin.name(), &file.format.plugin)));
        let plugins = Vec::from_iter(plugins.values().map(|plugin| plugin.describe()));
        let read_by = if plugins.is_empty() { "" } else { ", read by " };
        let (files, splits) = (counted(self.files.len(), "file"), counted(self.splits.len(), "split"));
        format!("{files} ({}) in {splits}{read_by}{}", Size(bytes), plugins.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_rows_add_to_what_a_reader_estimates() {
        let mib = |rows| {
            let (length, memory) = (50 << 20, 70 << 20);
            memory_to_read(&Chunk { offset: 0, length, first_row: None, rows, memory, properties: Vec::new() }) >> 20
        };
        assert_eq!([Some(5), Some(500_000), Some(0), None].map(mib), [170, 70, 70, 70]);
    }
}
