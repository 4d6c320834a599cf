//! Runs on disk: blocks, each after its stored length, in a file that has no name.
//!
//! No other user can open such a file, and the system frees it however the process ends.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::run::{BLOCK_BYTES, Blocks, Body, MARKS_PER_RUN, Mark, Run, WIDE_BYTES};
use crate::error::{Error, Result, error};
use crate::metrics::Metrics;
use crate::rows::records::Record;

const LENGTH_BYTES: usize = 8;

pub struct SpillFile<'a> {
    folder: &'a Path,
    metrics: &'a Metrics,
    /// Made when it is first needed, so that a small job needs no folder.
    file: Option<Arc<File>>,
    length: u64,
    /// Blocks that start here or later are compressed.
    packed_from: u64,
}

fn failure(folder: &Path, cause: impl std::fmt::Display) -> Error {
    error!("cannot sort in {}: {cause}; set settings.spill_dir to a folder with room for the table", folder.display())
}

impl<'a> SpillFile<'a> {
    pub fn new(folder: &'a Path, packed_from: u64, metrics: &'a Metrics) -> Self {
        Self { folder, metrics, file: None, length: 0, packed_from }
    }

    /// An empty one in the same folder.
    pub fn successor(&self) -> Self {
        Self::new(self.folder, self.packed_from, self.metrics)
    }

    fn append(&mut self, file: &File, block: &[u8]) -> Result<()> {
        let packed = (self.length >= self.packed_from).then(|| lz4_flex::compress_prepend_size(block));
        let body = packed.as_deref().unwrap_or(block);
        for part in [&(body.len() as u64).to_le_bytes()[..], body] {
            file.write_all_at(part, self.length).map_err(|cause| failure(self.folder, cause))?;
            self.length += part.len() as u64;
        }
        self.metrics.bytes_spilled.add(LENGTH_BYTES + body.len());
        Ok(())
    }

    pub fn start_run(&mut self, count: usize) -> Result<RunWriter<'_, 'a>> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => Arc::new(tempfile::tempfile_in(self.folder).map_err(|cause| failure(self.folder, cause))?),
        };
        self.file = Some(file.clone());
        let records_per_mark = count.div_ceil(MARKS_PER_RUN);
        Ok(RunWriter { spill: self, file, records_per_mark, block: Vec::new(), marks: Vec::new(), count: 0, widest: 0 })
    }
}

pub struct RunWriter<'f, 'a> {
    spill: &'f mut SpillFile<'a>,
    file: Arc<File>,
    records_per_mark: usize,
    block: Vec<u8>,
    marks: Vec<Mark>,
    count: usize,
    widest: usize,
}

impl RunWriter<'_, '_> {
    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        if self.block.is_empty()
            && self.marks.last().is_none_or(|last| self.count - last.index >= self.records_per_mark)
        {
            self.marks.push(Mark { key: record.key().into(), index: self.count, offset: self.spill.length });
        }
        let bytes = record.bytes();
        self.count += 1;
        self.widest = self.widest.max(bytes.len());
        if record.payload().len() > WIDE_BYTES {
            self.block.extend_from_slice(&bytes[..bytes.len() - record.payload().len()]);
            return self.write_block().and_then(|()| self.spill.append(&self.file, bytes));
        }
        self.block.extend_from_slice(bytes);
        if self.block.len() >= BLOCK_BYTES { self.write_block() } else { Ok(()) }
    }

    fn write_block(&mut self) -> Result<()> {
        self.spill.append(&self.file, &self.block).map(|()| self.block.clear())
    }

    pub fn finish(mut self) -> Result<Run> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        let SpillFile { folder, length, packed_from, .. } = *self.spill;
        let extent = Extent { file: self.file, end: length, packed_from, folder: folder.to_owned() };
        Ok(Run { body: Body::Spilled(extent), marks: self.marks, count: self.count, widest: self.widest })
    }
}

/// Where a run is in its file.
pub struct Extent {
    file: Arc<File>,
    end: u64,
    packed_from: u64,
    folder: PathBuf,
}

impl Extent {
    pub fn blocks_from(&self, mut offset: u64) -> Blocks<'_> {
        Box::new(std::iter::from_fn(move || {
            (offset < self.end).then(|| self.read_block(&mut offset).map_err(|cause| failure(&self.folder, cause)))
        }))
    }

    fn read_block(&self, offset: &mut u64) -> std::io::Result<Vec<u8>> {
        let mut length = [0; LENGTH_BYTES];
        self.file.read_exact_at(&mut length, *offset)?;
        let mut body = vec![0; u64::from_le_bytes(length).min(self.end - *offset) as usize];
        self.file.read_exact_at(&mut body, *offset + LENGTH_BYTES as u64)?;
        let is_packed = *offset >= self.packed_from;
        *offset += (LENGTH_BYTES + body.len()) as u64;
        if is_packed { lz4_flex::decompress_size_prepended(&body).map_err(std::io::Error::other) } else { Ok(body) }
    }
}
