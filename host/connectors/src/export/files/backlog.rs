//! Rows that wait for their partition's turn: in memory, and beyond that in a file with no name.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rowferry_columns::{Batch, Column, Field};
use rowferry_core::error::{Error, Result, error};
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::records::Origin;
use rowferry_sandbox::{pack, unpack};

use crate::export::encoding::Fitted;

// Gathered rows are a batch when they pass either of these.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 2 << 20;

pub struct Backlog {
    memory: usize,
    held: usize,
    gathered: HashMap<String, Gathered>,
    /// Where each partition's earlier rows are in the file.
    spilled: HashMap<String, VecDeque<Range<u64>>>,
    spill_dir: PathBuf,
    file: Option<File>,
    end: u64,
}

struct Gathered {
    columns: Vec<Column>,
    origins: Vec<Origin>,
}

impl Gathered {
    /// With the room that its buffers have to grow.
    fn memory(&self) -> usize {
        let columns = self.columns.iter().map(|column| size_of::<Column>() + column.byte_size());
        2 * (columns.sum::<usize>() + size_of_val(&*self.origins))
    }

    fn into_rows(self) -> Result<Fitted> {
        Ok(Fitted { batch: Batch::new(self.origins.len(), self.columns)?, origins: self.origins })
    }
}

impl Backlog {
    pub fn new(memory: usize, spill_dir: &Path) -> Self {
        let (gathered, spilled) = Default::default();
        Self { memory, held: 0, gathered, spilled, spill_dir: spill_dir.to_owned(), file: None, end: 0 }
    }

    pub fn add(&mut self, partition: &str, Fitted { batch, origins }: Fitted, metrics: &Metrics) -> Result<()> {
        let (name, gathered) = match self.gathered.remove_entry(partition) {
            None => (partition.to_owned(), Gathered { columns: batch.into_columns(), origins }),
            Some((name, mut gathered)) => {
                self.held -= gathered.memory();
                for (column, more) in gathered.columns.iter_mut().zip(batch.columns()) {
                    more.iter().try_for_each(|value| column.push(value))?;
                }
                gathered.origins.extend(origins);
                (name, gathered)
            }
        };
        if gathered.origins.len() >= BATCH_ROWS || gathered.memory() / 2 >= BATCH_BYTES {
            return self.spill(name, gathered, metrics);
        }
        self.held += gathered.memory();
        self.gathered.insert(name, gathered);
        if self.held > self.memory {
            self.held = 0;
            let all = std::mem::take(&mut self.gathered);
            all.into_iter().try_for_each(|(name, rows)| self.spill(name, rows, metrics))?;
        }
        Ok(())
    }

    fn spill(&mut self, partition: String, gathered: Gathered, metrics: &Metrics) -> Result<()> {
        let Fitted { batch, origins } = gathered.into_rows()?;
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
    pub fn take(&mut self, partition: &str, schema: &[Field]) -> Result<Option<Fitted>> {
        let Some((file, place)) = self.file.as_ref().zip(self.spilled.get_mut(partition).and_then(VecDeque::pop_front))
        else {
            return self.gathered.remove(partition).map(Gathered::into_rows).transpose();
        };
        let mut bytes = vec![0; (place.end - place.start) as usize];
        file.read_exact_at(&mut bytes, place.start).map_err(|cause| self.failure(cause))?;
        let plain = lz4_flex::decompress_size_prepended(&bytes).map_err(|cause| self.failure(cause))?;
        let (origins, batch): (Vec<_>, _) = postcard::take_from_bytes(&plain).map_err(|cause| self.failure(cause))?;
        let origins = origins.into_iter().map(|(split, ordinal)| Origin { split, ordinal }).collect();
        Ok(Some(Fitted { batch: unpack(batch, schema)?, origins }))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        let folder = self.spill_dir.display();
        error!("cannot keep rows in {folder}: {cause}; set settings.spill_dir to a folder with room")
    }
}
