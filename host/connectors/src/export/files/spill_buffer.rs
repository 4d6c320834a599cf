//! Rows that wait for their partition's turn: in memory, and beyond that in a file with no name.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rowferry_columns::{Batch, Column, Field};
use rowferry_core::rows::Origin;
use rowferry_core::{Error, Metrics, Result, error};
use rowferry_sandbox::{pack, unpack};

use crate::export::encoding::TypedRows;

// Buffered rows are a batch when they pass either of these.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 2 << 20;

pub struct SpillBuffer {
    memory: usize,
    held: usize,
    buffered: HashMap<String, Buffered>,
    /// Where each partition's earlier rows are in the file.
    spilled: HashMap<String, VecDeque<Range<u64>>>,
    spill_dir: PathBuf,
    file: Option<File>,
    end: u64,
}

struct Buffered {
    columns: Vec<Column>,
    origins: Vec<Origin>,
}

impl Buffered {
    /// With the room that its buffers have to grow.
    fn memory(&self) -> usize {
        let columns = self.columns.iter().map(|column| size_of::<Column>() + column.byte_size());
        2 * (columns.sum::<usize>() + size_of_val(&*self.origins))
    }

    fn into_rows(self) -> Result<TypedRows> {
        Ok(TypedRows { batch: Batch::new(self.origins.len(), self.columns)?, origins: self.origins })
    }
}

impl SpillBuffer {
    pub fn new(memory: usize, spill_dir: &Path) -> Self {
        let (buffered, spilled) = Default::default();
        Self { memory, held: 0, buffered, spilled, spill_dir: spill_dir.to_owned(), file: None, end: 0 }
    }

    pub fn add(&mut self, partition: &str, TypedRows { batch, origins }: TypedRows, metrics: &Metrics) -> Result<()> {
        let (name, buffered) = match self.buffered.remove_entry(partition) {
            None => (partition.to_owned(), Buffered { columns: batch.into_columns(), origins }),
            Some((name, mut buffered)) => {
                self.held -= buffered.memory();
                for (column, more) in buffered.columns.iter_mut().zip(batch.columns()) {
                    more.iter().try_for_each(|value| column.push(value))?;
                }
                buffered.origins.extend(origins);
                (name, buffered)
            }
        };
        if buffered.origins.len() >= BATCH_ROWS || buffered.memory() / 2 >= BATCH_BYTES {
            return self.spill(name, buffered, metrics);
        }
        self.held += buffered.memory();
        self.buffered.insert(name, buffered);
        if self.held > self.memory {
            self.held = 0;
            let all = std::mem::take(&mut self.buffered);
            all.into_iter().try_for_each(|(name, rows)| self.spill(name, rows, metrics))?;
        }
        Ok(())
    }

    fn spill(&mut self, partition: String, buffered: Buffered, metrics: &Metrics) -> Result<()> {
        let TypedRows { batch, origins } = buffered.into_rows()?;
        let origins = Vec::from_iter(origins.iter().map(|origin| (origin.split, origin.ordinal)));
        let plain = [postcard::to_allocvec(&origins).map_err(Error::new)?, pack(batch)?].concat();
        let bytes = lz4_flex::compress_prepend_size(&plain);
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.spill_dir), Ok);
        file.and_then(|file| self.file.insert(file).write_all_at(&bytes, self.end))
            .map_err(|cause| self.failure(cause))?;
        let place = self.end..self.end + bytes.len() as u64;
        self.end = place.end;
        self.spilled.entry(partition).or_default().push_back(place);
        metrics.bytes_spilled.add(bytes.len());
        Ok(())
    }

    /// A partition's next rows, in the order in which they were added.
    pub fn take(&mut self, partition: &str, schema: &[Field]) -> Result<Option<TypedRows>> {
        let Some((file, place)) = self.file.as_ref().zip(self.spilled.get_mut(partition).and_then(VecDeque::pop_front))
        else {
            return self.buffered.remove(partition).map(Buffered::into_rows).transpose();
        };
        let mut bytes = vec![0; (place.end - place.start) as usize];
        file.read_exact_at(&mut bytes, place.start).map_err(|cause| self.failure(cause))?;
        let plain = lz4_flex::decompress_size_prepended(&bytes).map_err(|cause| self.failure(cause))?;
        let (origins, batch): (Vec<_>, _) = postcard::take_from_bytes(&plain).map_err(|cause| self.failure(cause))?;
        let origins = origins.into_iter().map(|(split, ordinal)| Origin { split, ordinal }).collect();
        Ok(Some(TypedRows { batch: unpack(batch, schema)?, origins }))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        let folder = self.spill_dir.display();
        error!("cannot keep rows in {folder}: {cause}; set settings.spill_dir to a folder with room")
    }
}
