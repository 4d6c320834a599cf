//! Groups the chunks of files into splits, and reads those as rows of the table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use rowferry_columns::{Batch, Bitmap, Column, DataType, Field, Schema, Value};
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::{ChangedValues, Fetching, FileManifest, Source, SplitReader, SplitSize};
use rowferry_core::rows::{Origin, Place};
use rowferry_core::units::Size;
use rowferry_core::{CancelToken, Result, Rows, counted, lock};
use rowferry_sandbox::{Chunk, Stored};

use super::convert::Conversion;
use super::inspect::{DataFile, Decoder, rows_in};
use super::prefetch::{Prefetcher, SharedFile};

// A split ends with the chunk that takes it past either of these.
const SPLIT_ROWS: u64 = 100_000;
const SPLIT_BYTES: u64 = 16 << 20;

/// A batch has at least one row, however large, and each crossing of the sandbox copies it.
const COPIES_OF_A_ROW: u64 = 10;

pub struct FileSource {
    /// The files' columns, then the partition columns.
    schema: Schema,
    pub(super) files: Vec<TableFile>,
    splits: Vec<Split>,
    /// Those with no rows too.
    manifest: FileManifest,
    prefetcher: Mutex<Weak<Prefetcher>>,
    /// None for files that are read as they are.
    pub table: Option<TableState>,
}

/// What a table knows beside its files' rows.
pub struct TableState {
    pub description: String,
    /// A digest of all its files, those with only deletes too.
    pub listing: String,
    pub snapshot: Option<serde_json::Value>,
    pub deletes: Box<dyn Deletes>,
}

/// Tells which rows of a table's files are alive. A file goes by its position in the source.
pub trait Deletes: Send + Sync {
    /// About how many bytes it takes to find the live rows of a file. None if all are.
    fn memory(&self, index: usize) -> Option<usize>;

    /// For each row of the `chunks`, whether it is alive. None if all are.
    fn live_rows(&self, index: usize, file: &DataFile, opened: &SharedFile, chunks: &[Chunk])
    -> Result<Option<Bitmap>>;

    /// Every split has been read.
    fn finish(&self);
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
    pub fn new(mut schema: Schema, partition: &[Field], files: Vec<TableFile>, manifest: FileManifest) -> Self {
        let splits = files.iter().enumerate().flat_map(|(index, file)| make_splits(index, &file.data.chunks)).collect();
        if !schema.is_empty() {
            schema.extend_from_slice(partition);
        }
        Self { schema, files, splits, manifest, prefetcher: Mutex::default(), table: None }
    }

    pub(super) fn parts(&self, split: u32) -> (&TableFile, &[Chunk]) {
        let split = &self.splits[split as usize];
        let file = &self.files[split.file];
        (file, &file.data.chunks[split.chunks.clone()])
    }

    /// Reads a split, less the rows that the `table` has deleted. With none, those are read too.
    pub(super) fn scan(
        &self,
        split: u32,
        columns: &[usize],
        table: Option<&TableState>,
    ) -> Result<Box<dyn SplitReader + '_>> {
        let ((file, chunks), prefetcher) = (self.parts(split), lock(&self.prefetcher).upgrade());
        let opened = prefetcher.and_then(|own| own.open(split)).unwrap_or_else(|| file.data.extent(&[]).open())?;
        let live =
            table.map_or(Ok(None), |own| own.deletes.live_rows(self.part_of(split), &file.data, &opened, chunks))?;
        let found = columns.iter().filter_map(|&column| Some((column, file.mapping.sources.get(column)?.as_ref()?)));
        let (stored, wanted): (Vec<_>, Vec<_>) = found.map(|(column, own)| (self.schema[column].clone(), own)).unzip();
        let (decoder, columns) = (file.data.decode(&opened, split, chunks, &wanted)?, columns.to_vec());
        Ok(Box::new(Scan { source: self, file, split, columns, stored, decoder, live, rounded: 0 }))
    }
}

fn make_splits(file: usize, chunks: &[Chunk]) -> Vec<Split> {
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

impl Source for FileSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        let size = |split| {
            let (_, chunks) = self.parts(split);
            let memory = chunks.iter().map(memory_to_read).max().unwrap_or(0);
            let for_deletes = self.table.as_ref().and_then(|table| table.deletes.memory(self.part_of(split)));
            let memory = memory.try_into().unwrap_or(usize::MAX).saturating_add(for_deletes.unwrap_or(0));
            SplitSize { rows: rows_in(chunks), is_exact: for_deletes.is_none(), memory }
        };
        (0..self.splits.len() as u32).map(size).collect()
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        self.scan(split, columns, self.table.as_ref())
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
        let splits = splits.iter().filter(|&&split| (split as usize) < self.splits.len());
        let extents = splits.map(|&split| (split, self.parts(split).0.data.extent(self.parts(split).1)));
        let prefetcher = Arc::new(Prefetcher::start(extents.collect(), reads_all, memory, cancel));
        *lock(&self.prefetcher) = Arc::downgrade(&prefetcher);
        Some(prefetcher)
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
            let (file, offset) = (listed.identity(), chunks[0].offset);
            fingerprint(format!("{} {offset} {} {file}", listed.length, rows_in(chunks).unwrap_or(0)))
        };
        let of_splits = fingerprint(String::from_iter((0..self.splits.len() as u32).map(of_split)));
        let Some(table) = &self.table else { return of_splits };
        fingerprint(of_splits + &table.listing)
    }

    fn snapshot(&self) -> Option<serde_json::Value> {
        self.table.as_ref()?.snapshot.clone()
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
        let table = self.table.as_ref().map_or(String::new(), |table| format!("{}: ", table.description));
        format!("{table}{files} ({}) in {splits}{read_by}{}", Size(bytes), plugins.join(" and "))
    }

    fn finish(&self) {
        self.table.iter().for_each(|table| table.deletes.finish());
    }
}

/// Reads one split as rows of the table.
struct Scan<'a> {
    source: &'a FileSource,
    file: &'a TableFile,
    split: u32,
    /// Positions in the source's schema.
    columns: Vec<usize>,
    /// Those of them that the file has.
    stored: Schema,
    decoder: Decoder<'a>,
    /// By ordinal. None if all are.
    live: Option<Bitmap>,
    /// By the conversion to the table's types.
    rounded: u64,
}

impl Scan<'_> {
    /// Converts what the file holds, and adds what it lacks.
    fn complete(&mut self, rows: Rows) -> Result<Rows> {
        let advice = |stored: &DataType| format!("the file has it as {stored}, so give the column that type");
        let (rows, rounded) = self.file.mapping.conversion.fit(self.split, rows, &self.stored, &advice)?;
        self.rounded += rounded;
        let count = rows.batch.rows();
        let mut stored = rows.batch.into_columns().into_iter();
        let sources = &self.file.mapping.sources;
        let column = |&position: &usize| {
            if sources.get(position).is_some_and(Option::is_some)
                && let Some(column) = stored.next()
            {
                return Ok(column);
            }
            let partition = position.checked_sub(sources.len()).map(|index| self.file.partition[index].get(0));
            Column::repeat(self.source.schema[position].data_type.clone(), &partition.unwrap_or(Value::Null), count)
        };
        let columns = self.columns.iter().map(column).collect::<Result<_, _>>()?;
        let rows = Rows { batch: Batch::new(count, columns)?, ..rows };
        let Some(live) = &self.live else { return Ok(rows) };
        rows.retain(|ordinal| live.get(ordinal as usize))
    }
}

impl SplitReader for Scan<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        self.decoder.next()?.map(|rows| self.complete(rows)).transpose()
    }

    fn changed_values(&self) -> ChangedValues {
        let changed = self.decoder.changed_values();
        ChangedValues { rounded: changed.rounded.saturating_add(self.rounded), ..changed }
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
