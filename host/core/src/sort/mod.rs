//! An external sort of records that ends in key ranges, for the channels to take.
//!
//! Threads add records to a shared [`Buffer`]. The one that fills it sorts it and writes it to the
//! [`SpillFile`] as a run, while the others fill a second. The last buffer stays in memory. No
//! merged copy is ever written: each range is its own [`Merge`] of its part of every run.

mod buffer;
mod merge;
mod run;
mod spill;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Mutex;

use crate::error::Result;
use crate::metrics::Metrics;
use crate::rows::{Record, RecordStream, Records};
use crate::tasks::{CancelToken, lock};
use buffer::Buffer;
pub use merge::Merge;
use run::{BLOCK_BYTES, Run, RunWriter, WIDE_BYTES};
use spill::SpillFile;

/// Compressing is half of a sort's work, and only a large spill needs the room that it saves.
const UNPACKED_MEMORIES: u64 = 4;

pub struct Sorter<'a> {
    buffer_bytes: usize,
    metrics: &'a Metrics,
    filling: Mutex<Buffer>,
    spilled: Mutex<(SpillFile<'a>, Vec<Run>)>,
}

impl<'a> Sorter<'a> {
    /// Holds at most about `memory` bytes, and half of that once it is finished.
    pub fn new(memory: usize, spill_dir: &'a Path, metrics: &'a Metrics) -> Self {
        let spilled = Mutex::new((
            SpillFile::new(spill_dir, UNPACKED_MEMORIES.saturating_mul(memory as u64), metrics),
            Vec::new(),
        ));
        Self { buffer_bytes: memory / 2, metrics, filling: Mutex::default(), spilled }
    }

    pub fn add(&self, records: Records) -> Result<()> {
        self.metrics.waits.sorting.time(|| self.store(records))
    }

    fn store(&self, records: Records) -> Result<()> {
        let mut filling = lock(&self.filling);
        filling.push(records);
        if filling.cost() < self.buffer_bytes {
            return Ok(());
        }
        // Waiting for the file with the buffer locked is what keeps a third buffer from filling.
        let (file, runs) = &mut *lock(&self.spilled);
        let full = std::mem::take(&mut *filling);
        drop(filling);
        let sorted = full.sort();
        let mut writer = RunWriter::new(file, sorted.count());
        sorted.records_from(0).try_for_each(|record| writer.push(record))?;
        runs.push(writer.finish()?);
        Ok(())
    }

    pub fn finish(self) -> Sorted<'a> {
        let (file, runs) = &mut *lock(&self.spilled);
        runs.push(self.metrics.waits.sorting.time(|| Run::in_memory(std::mem::take(&mut *lock(&self.filling)).sort())));
        Sorted { runs: std::mem::take(runs), spare_file: file.successor(), metrics: self.metrics }
    }
}

pub struct Sorted<'a> {
    runs: Vec<Run>,
    spare_file: SpillFile<'a>,
    metrics: &'a Metrics,
}

impl Sorted<'_> {
    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// The size of the largest record.
    pub fn widest(&self) -> usize {
        self.runs.iter().map(|run| run.widest).max().unwrap_or(0)
    }

    pub fn records(&self) -> Merge<'_> {
        Merge::new(&self.runs, &[], None)
    }

    /// Whether a later record has its key.
    pub fn has_repeat_of(&self, record: Record<'_>) -> Result<bool> {
        let mut repeats = Merge::new(&self.runs, record.key(), Some(&[record.key(), &[0]].concat()));
        while let Some(other) = repeats.next()? {
            if other.rank() > record.rank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Cuts the keys from `start`, and below `end`, into at most `wanted` ranges of about equal count.
    pub fn ranges(&self, start: &[u8], end: Option<&[u8]>, wanted: usize) -> Vec<Merge<'_>> {
        let is_within = |(key, _): &(&[u8], usize)| *key >= start && end.is_none_or(|end| *key < end);
        let mut sample: Vec<_> = self.runs.iter().flat_map(Run::sample).filter(is_within).collect();
        sample.sort_unstable();
        let (mut starts, mut passed, count) = (vec![start], 0, sample.iter().map(|(_, weight)| weight).sum::<usize>());
        for (key, weight) in sample {
            if passed >= count * starts.len() / wanted && starts.len() < wanted && starts.last() != Some(&key) {
                starts.push(key);
            }
            passed += weight;
        }
        let range = |index: usize| Merge::new(&self.runs, starts[index], starts.get(index + 1).copied().or(end));
        (0..starts.len()).map(range).collect()
    }

    /// Merges runs, if need be, until so many `ranges` can be read at once in about `memory` bytes.
    pub fn fit_ranges_into(&mut self, memory: usize, ranges: usize, cancel: &CancelToken) -> Result<()> {
        let blocks = memory / (BLOCK_BYTES + self.widest().min(WIDE_BYTES));
        let most_runs = (blocks / ranges).max(2);
        while self.runs.len() > most_runs {
            let fan_in = self.runs.len().div_ceil(most_runs).min(blocks).max(2);
            // A file of its own for each pass, so that the last one's space is given back.
            let mut file = self.spare_file.successor();
            let merge = |group: &[Run]| {
                let mut records = Merge::new(group, &[], None);
                let mut writer = RunWriter::new(&mut file, group.iter().map(|run| run.count).sum());
                while let Some(record) = records.next()? {
                    cancel.check()?;
                    writer.push(record)?;
                }
                writer.finish()
            };
            self.runs =
                self.metrics.waits.sorting.time(|| self.runs.chunks(fan_in).map(merge).collect::<Result<_>>())?;
            self.metrics.merge_passes.add(1);
        }
        Ok(())
    }

    pub fn into_index(self) -> Index {
        Index(self.runs)
    }
}

/// Sorted records that can be entered at any key, any number of times.
pub struct Index(Vec<Run>);

impl Index {
    pub fn records_from(&self, key: &[u8]) -> Merge<'_> {
        Merge::new(&self.0, key, None)
    }
}
