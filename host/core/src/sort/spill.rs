//! Runs on disk: blocks, each after its stored length, in a file that has no name.
//!
//! No other user can open such a file, and the system frees it however the process ends.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result, error};
use crate::metrics::Metrics;

const LENGTH_BYTES: usize = 8;

pub struct SpillFile<'a> {
    folder: &'a Path,
    metrics: &'a Metrics,
    /// Made when it is first needed, so that a small job needs no folder.
    file: Option<Arc<File>>,
    pub length: u64,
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

    pub fn append(&mut self, block: &[u8]) -> Result<()> {
        let file = self.file()?;
        let packed = (self.length >= self.packed_from).then(|| lz4_flex::compress_prepend_size(block));
        let body = packed.as_deref().unwrap_or(block);
        for part in [&(body.len() as u64).to_le_bytes()[..], body] {
            file.write_all_at(part, self.length).map_err(|cause| failure(self.folder, cause))?;
            self.length += part.len() as u64;
        }
        self.metrics.bytes_spilled.add(LENGTH_BYTES + body.len());
        Ok(())
    }

    /// From its start to what has been appended so far.
    pub fn extent(&mut self) -> Result<Extent> {
        Ok(Extent {
            file: self.file()?,
            end: self.length,
            packed_from: self.packed_from,
            folder: self.folder.to_owned(),
        })
    }

    fn file(&mut self) -> Result<Arc<File>> {
        let new = || tempfile::tempfile_in(self.folder).map(Arc::new).map_err(|cause| failure(self.folder, cause));
        let file = self.file.take().map_or_else(new, Ok)?;
        Ok(self.file.insert(file).clone())
    }
}

/// Records end to end, of which the last may be only the head of a wide one.
pub type Blocks<'a> = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send + 'a>;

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
