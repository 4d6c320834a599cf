//! Asking the plugins what files hold, and decoding parts of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rowferry_columns::Schema;
use rowferry_core::connector::{ChangedValues, SplitReader};
use rowferry_core::tasks::waiters;
use rowferry_core::{CancelToken, Result, Rows, counted, error, lock};
use rowferry_sandbox::{Chunk, Layout, Plugin, Reader, Stored};

use super::prefetch::{Extent, HeadTail, Prefetcher, SharedFile};
use crate::storage::ListedFile;

// The properties of a layout that the host uses.
/// "inserts,updates,deletes".
const EVENT_COUNTS: &str = "hive.acid.stats";
const INFERRED: &str = "rowferry.inferred";
const UNSEEN: &str = "rowferry.unseen";
const SKIPPED_HEADER: &str = "rowferry.skipped-header";

/// How many of the latest schemas a file's is compared with.
const SCHEMAS_TRIED: usize = 16;
/// For the ends of the files that wait to be inspected.
const BYTES_AHEAD: usize = 24 << 20;

/// A reader plugin, with the columns that it is told of.
pub struct Format {
    pub plugin: Plugin,
    pub declared: Option<Schema>,
}

#[derive(Clone)]
pub struct DataFile {
    pub listed: ListedFile,
    pub format: Arc<Format>,
    /// Shared between files that agree, since a table may have very many.
    pub schema: Arc<Schema>,
    /// None is empty.
    pub chunks: Vec<Chunk>,
    pub event_counts: Option<String>,
    pub sample: Sample,
    /// What was read to inspect it.
    ends: HeadTail,
}

/// What the reader of a format with no schema says of the file's first rows.
#[derive(Clone, Default)]
pub struct Sample {
    /// Whether they gave the columns and their types.
    pub is_inferred: bool,
    /// The positions of the columns of which they tell nothing.
    pub unseen: Vec<usize>,
    /// The names, a line each, in a header that is passed over to read by position.
    pub skipped_header: Option<String>,
}

impl Format {
    /// Has the plugin check its settings, even if there turn out to be no files.
    pub fn new(plugin: Plugin, declared: Option<Schema>) -> Result<Arc<Self>> {
        Reader::open(&plugin, 0, declared.as_deref()).and_then(|mut reader| reader.close())?;
        Ok(Arc::new(Self { plugin, declared }))
    }

    fn open(&self, split: u32) -> Result<Reader<'_>> {
        Reader::open(&self.plugin, split, self.declared.as_deref())
    }
}

/// In the order given.
pub fn inspect(files: &[(ListedFile, Arc<Format>)], cancel: &CancelToken) -> Result<Vec<DataFile>> {
    let schemas = Mutex::new(Vec::<Arc<Schema>>::new());
    let prefetcher = Prefetcher::of_files(files.iter().map(|(listed, _)| listed.clone()), BYTES_AHEAD, cancel);
    let numbered = Vec::from_iter(files.iter().enumerate());
    let inspected =
        cancel.map(waiters(), &numbered, |open: &mut Option<(&Arc<Format>, Reader<'_>)>, &(index, file)| {
            let (listed, format) = file;
            let (_, reader) = match open.take().filter(|(known, _)| Arc::ptr_eq(known, format)) {
                Some(same) => open.insert(same),
                None => open.insert((format, format.open(0)?)),
            };
            let layout = prefetcher.with(index, |file| reader.inspect(file.for_guest()));
            let (Layout { schema, mut chunks, properties }, ends) =
                layout.map_err(|cause| cause.within(listed.show()))?;
            chunks.retain(|chunk| chunk.rows != Some(0));
            let property = |wanted: &str| properties.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
            let event_counts = property(EVENT_COUNTS).cloned();
            let unseen =
                property(UNSEEN).into_iter().flat_map(|list| list.split(',')).flat_map(str::parse::<usize>).collect();
            let skipped_header = property(SKIPPED_HEADER).cloned();
            let sample = Sample { is_inferred: property(INFERRED).is_some(), unseen, skipped_header };

            let mut schemas = lock(&schemas);
            let known = schemas.iter().rev().take(SCHEMAS_TRIED).find(|known| ***known == schema).cloned();
            let schema = known.unwrap_or_else(|| schemas.push_mut(Arc::new(schema)).clone());
            Ok(DataFile { listed: listed.clone(), format: format.clone(), schema, chunks, event_counts, sample, ends })
        })?;
    refuse_moved_names(&inspected)?;
    Ok(inspected)
}

/// By position, a column that has moved would swap values with another. One that was renamed stays in its place.
fn refuse_moved_names(files: &[DataFile]) -> Result<()> {
    let mut first_seen = HashMap::<String, (usize, &DataFile)>::new();
    for file in files.iter().filter(|file| !file.chunks.is_empty()) {
        let Some(header) = &file.sample.skipped_header else { continue };
        let names = Vec::from_iter(header.split('\n').map(str::to_lowercase));
        let mut uses = HashMap::<&str, usize>::new();
        for name in &names {
            *uses.entry(name.as_str()).or_default() += 1;
        }
        for (position, name) in names.iter().enumerate() {
            if name.is_empty() || uses[name.as_str()] > 1 {
                continue;
            }
            let (known, other) = *first_seen.entry(name.clone()).or_insert((position, file));
            if known != position && (known < other.schema.len() || position < file.schema.len()) {
                return Err(error!(
                    "the headers of {} and {} have \"{name}\" in different places, so by position values would be \
                     swapped; read each order in a job of its own, or by name in a TOML job with no fields and no \
                     skip_lines",
                    other.listed.show(),
                    file.listed.show()
                ));
            }
        }
    }
    Ok(())
}

impl DataFile {
    /// What a split of these chunks may read.
    pub(super) fn extent(&self, chunks: &[Chunk]) -> Extent {
        let start = chunks.iter().map(|chunk| chunk.offset).min().unwrap_or(0);
        let end = chunks.iter().map(|chunk| chunk.offset.saturating_add(chunk.length)).max().unwrap_or(0);
        let size = self.listed.length;
        Extent { listed: self.listed.clone(), ends: Some(self.ends), body: start.min(size)..end.min(size) }
    }

    /// Reads the `wanted` columns of some of its chunks, as they are stored.
    pub fn decode(&self, opened: &SharedFile, split: u32, chunks: &[Chunk], wanted: &[&Stored]) -> Result<Decoder<'_>> {
        let mut reader = self.format.open(split)?;
        reader.start(opened.for_guest(), chunks, wanted)?;
        Ok(Decoder { reader, plugin: &self.format.plugin, rows_expected: rows_in(chunks) })
    }
}

pub struct Decoder<'a> {
    reader: Reader<'a>,
    plugin: &'a Plugin,
    rows_expected: Option<u64>,
}

impl SplitReader for Decoder<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        let rows = self.reader.next()?;
        let given = self.reader.rows_given();
        if let Some(expected) = self.rows_expected.filter(|&all| given > all || rows.is_none() && given < all) {
            let (expected, plugin) = (counted(expected, "row"), self.plugin.name());
            return Err(error!("a part of it should hold {expected}, but {plugin} read {given}; it may be damaged"));
        }
        if rows.is_none() {
            self.reader.close()?;
        }
        Ok(rows)
    }

    fn changed_values(&self) -> ChangedValues {
        self.reader.changed_values()
    }
}

/// If they all tell.
pub fn rows_in(chunks: &[Chunk]) -> Option<u64> {
    chunks.iter().try_fold(0_u64, |sum, chunk| Some(sum.saturating_add(chunk.rows?)))
}
