//! A sorted sequence of records, in memory or spilled, that can be entered near any key.

use super::buffer::SortedBuffer;
use super::spill::{Blocks, Extent, SpillFile};
use crate::error::Result;
use crate::rows::Record;

/// A block ends with the record that takes it past this size.
pub const BLOCK_BYTES: usize = 32 << 10;

/// A larger record has a block of its own, and its head ends the block before. So a merge holds only the one that
/// it is at, however many runs it reads.
pub const WIDE_BYTES: usize = 64 << 10;

/// Enough to balance the ranges to about a percent each, and to enter a run with little to skip.
const MARKS_PER_RUN: usize = 256;

pub struct Run {
    pub body: Body,
    /// In order, the first at the run's start.
    pub marks: Vec<Mark>,
    pub count: usize,
    /// The size of the largest record.
    pub widest: usize,
}

pub enum Body {
    Memory(SortedBuffer),
    Spilled(Extent),
}

/// A record at which reading can start.
pub struct Mark {
    pub key: Box<[u8]>,
    /// Its index in the run.
    pub index: usize,
    /// Where its block is in the file, if the run is spilled.
    pub offset: u64,
}

impl Run {
    pub fn in_memory(buffer: SortedBuffer) -> Self {
        let (count, widest) = (buffer.count(), buffer.widest);
        let marked = (0..count).step_by(count.div_ceil(MARKS_PER_RUN).max(1));
        let marks = marked.map(|index| Mark { key: buffer.record(index).key().into(), index, offset: 0 }).collect();
        Self { body: Body::Memory(buffer), marks, count, widest }
    }

    /// Keys, each with the number of records that it stands for.
    pub fn sample(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let ends = self.marks.iter().skip(1).map(|mark| mark.index).chain([self.count]);
        self.marks.iter().zip(ends).map(|(mark, end)| (&*mark.key, end - mark.index))
    }

    /// The rest of the run, from some record before all that have `key` or a greater one.
    pub fn blocks_from(&self, key: &[u8]) -> Blocks<'_> {
        let Some(mark) = self.marks.get(self.marks.partition_point(|mark| *mark.key < *key).saturating_sub(1)) else {
            return Box::new(std::iter::empty());
        };
        match &self.body {
            Body::Spilled(extent) => extent.blocks_from(mark.offset),
            Body::Memory(buffer) => {
                let mut records = buffer.records_from(mark.index);
                Box::new(std::iter::from_fn(move || {
                    let mut block = Vec::new();
                    while block.len() < BLOCK_BYTES
                        && let Some(record) = records.next()
                    {
                        block.extend_from_slice(record.bytes());
                    }
                    (!block.is_empty()).then_some(Ok(block))
                }))
            }
        }
    }
}

pub struct RunWriter<'f, 'a> {
    spill: &'f mut SpillFile<'a>,
    records_per_mark: usize,
    block: Vec<u8>,
    marks: Vec<Mark>,
    count: usize,
    widest: usize,
}

impl<'f, 'a> RunWriter<'f, 'a> {
    pub fn new(spill: &'f mut SpillFile<'a>, count: usize) -> Self {
        let records_per_mark = count.div_ceil(MARKS_PER_RUN);
        Self { spill, records_per_mark, block: Vec::new(), marks: Vec::new(), count: 0, widest: 0 }
    }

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
            return self.write_block().and_then(|()| self.spill.append(bytes));
        }
        self.block.extend_from_slice(bytes);
        if self.block.len() >= BLOCK_BYTES { self.write_block() } else { Ok(()) }
    }

    fn write_block(&mut self) -> Result<()> {
        self.spill.append(&self.block).map(|()| self.block.clear())
    }

    pub fn finish(mut self) -> Result<Run> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        Ok(Run { body: Body::Spilled(self.spill.extent()?), marks: self.marks, count: self.count, widest: self.widest })
    }
}
