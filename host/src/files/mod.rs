//! A source made of files, which a reader plugin decodes.
//!
//! Planning lists the files, has the plugin inspect each, and groups their chunks into splits.

mod columns;
mod partitions;
mod scan;
mod transactional;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rowferry_columns::{Column, Field, Schema};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::crew::{Stop, cores, lock};
use crate::error::{Error, Result, error};
use crate::job::Section;
use crate::records::Origin;
use crate::sandbox::{Chunk, GuestFile, Layout, Plugin, Reader};
use crate::source::{Source, SplitReader, SplitSize};
use crate::storage::{self, Entry, Location, Storage};
use crate::units::{Size, Strings, Timeout, counted};

// A split ends with the chunk that takes it past either of these.
const SPLIT_ROWS: u64 = 100_000;
const SPLIT_BYTES: u64 = 16 << 20;

/// The host's keys in `[reader]`.
#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// A file, a folder or a pattern, on HDFS or on this machine; or a list of them.
    path: Strings,
    /// The files' columns by position, as `"name type"` in Hive's spelling.
    columns: Option<Strings>,
    /// Columns whose values are in `name=value` folders, as `"name type"`.
    #[serde(default)]
    partition_columns: Strings,
    /// How long to wait for each answer of the storage.
    timeout: Option<Timeout>,
}

pub struct FileSource {
    plugin: Plugin,
    declared: Option<Schema>,
    /// The files' columns, then the partition columns.
    schema: Schema,
    files: Vec<DataFile>,
    splits: Vec<Split>,
}

/// A file as it was listed.
#[derive(Clone)]
struct Listed {
    storage: Arc<dyn Storage>,
    entry: Entry,
}

struct DataFile {
    listed: Listed,
    /// Shared between neighbours that agree, since a table may have very many files.
    schema: Arc<Schema>,
    chunks: Vec<Chunk>,
    /// One row for each partition column.
    partition: Vec<Column>,
}

struct Split {
    file: usize,
    chunks: Range<usize>,
}

impl Listed {
    fn show(&self) -> String {
        self.storage.show(&self.entry.path)
    }

    fn open(&self) -> Result<GuestFile> {
        let mut file = self.storage.open(&self.entry)?;
        let read = Box::new(move |offset, length| file.read(offset, length));
        Ok(GuestFile { name: self.entry.name().to_owned(), size: self.entry.size, read })
    }
}

impl FileSource {
    pub fn plan(plugin: Plugin, section: &Section, job_folder: &Path, stop: &Stop) -> Result<Self> {
        let keys: Keys = section.read()?;
        let at_line = |cause| section.locate(cause);
        let declared =
            keys.columns.as_ref().map(|list| columns::parse(list, "columns")).transpose().map_err(at_line)?;
        let partition_fields = columns::parse(&keys.partition_columns, "partition_columns").map_err(at_line)?;
        Reader::open(&plugin, 0, declared.as_deref()).and_then(|mut reader| reader.close()).map_err(at_line)?;

        let listed = list(&keys, job_folder).map_err(|cause| at_line(cause.at_setting("path")))?;
        let mut files = inspect(&plugin, declared.as_deref(), listed, stop)?;
        let mut schema = columns::agree(declared.as_deref(), &files).map_err(|cause| section.locate_setting(cause))?;
        files.retain(|file| !file.chunks.is_empty());
        partitions::assign(&partition_fields, &schema, &mut files).map_err(at_line)?;
        if !schema.is_empty() {
            schema.extend(partition_fields);
        }
        let splits = files.iter().enumerate().flat_map(|(index, file)| cut(index, &file.chunks)).collect();
        Ok(Self { plugin, declared, schema, files, splits })
    }

    fn parts(&self, split: u32) -> (&DataFile, &[Chunk]) {
        let split = &self.splits[split as usize];
        let file = &self.files[split.file];
        (file, &file.chunks[split.chunks.clone()])
    }
}

fn list(keys: &Keys, job_folder: &Path) -> Result<Vec<Listed>> {
    if keys.path.0.is_empty() {
        return Err(error!("path lists nothing"));
    }
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in &keys.path.0 {
        let location = Location::parse(path, job_folder, keys.timeout.unwrap_or(Timeout::seconds(60)))?;
        let listing = storage::list(&location)?;
        transactional::refuse_folders(listing.folders.iter().map(|folder| location.storage.show(folder)))?;
        let found = listing.files.into_values().map(|entry| Listed { storage: location.storage.clone(), entry });
        // Paths may overlap, and no file must be read twice.
        files.extend(found.filter(|file| seen.insert(file.show())));
    }
    Ok(files)
}

fn inspect(plugin: &Plugin, declared: Option<&[Field]>, listed: Vec<Listed>, stop: &Stop) -> Result<Vec<DataFile>> {
    let inspected = Mutex::new(Vec::<(usize, DataFile)>::new());
    // More threads than cores, since they mostly wait for storage.
    stop.share(cores().max(8), listed.len(), |reader: &mut Option<Reader<'_>>, index| {
        let listed = listed[index].clone();
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(Reader::open(plugin, 0, declared)?),
        };
        let layout = listed.open().and_then(|file| reader.inspect(file));
        let checked = layout.and_then(|layout| transactional::refuse_events(&layout.schema).map(|()| layout));
        let Layout { schema, mut chunks } = checked.map_err(|cause: Error| cause.within(listed.show()))?;
        chunks.retain(|chunk| chunk.rows != Some(0));

        let mut inspected = lock(&inspected);
        let same = inspected.last().map(|(_, file)| file.schema.clone()).filter(|known| **known == schema);
        let schema = same.unwrap_or_else(|| Arc::new(schema));
        inspected.push((index, DataFile { listed, schema, chunks, partition: Vec::new() }));
        Ok(())
    })?;
    let mut inspected = std::mem::take(&mut *lock(&inspected));
    inspected.sort_unstable_by_key(|(index, _)| *index);
    Ok(inspected.into_iter().map(|(_, file)| file).collect())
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

fn rows_in(chunks: &[Chunk]) -> Option<u64> {
    chunks.iter().try_fold(0_u64, |sum, chunk| Some(sum.saturating_add(chunk.rows?)))
}

impl Source for FileSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        let size = |split| {
            let (_, chunks) = self.parts(split);
            let memory = chunks.iter().map(|chunk| chunk.memory).max().unwrap_or(0);
            SplitSize { rows: rows_in(chunks), memory: memory.try_into().unwrap_or(usize::MAX) }
        };
        (0..self.splits.len() as u32).map(size).collect()
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        Ok(Box::new(scan::Scan::start(self, split, columns)?))
    }

    fn locate(&self, origin: Origin) -> String {
        let (file, chunks) = self.parts(origin.split);
        let (file, row) = (file.listed.show(), origin.ordinal + 1);
        match chunks[0].first_row {
            Some(first) => format!("{file}, row {}", first.saturating_add(row)),
            None => format!("{file}, row {row} after byte {}", chunks[0].offset),
        }
    }

    fn locate_split(&self, split: u32) -> String {
        self.parts(split).0.listed.show()
    }

    fn describe(&self) -> String {
        let bytes = self.files.iter().fold(0_usize, |sum, file| sum.saturating_add(file.listed.entry.size as usize));
        let (files, splits) = (counted(self.files.len(), "file"), counted(self.splits.len(), "split"));
        format!("{files} ({}) in {splits}, read by {}", Size(bytes), self.plugin.name())
    }
}
