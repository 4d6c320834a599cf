//! A sorted sequence of records, in memory or spilled, that can be entered near any key.

use super::buffer::SortedBuffer;
use super::spill::Extent;
use crate::error::Result;

/// A block ends with the record that takes it past this size.
pub const BLOCK_BYTES: usize = 32 << 10;

/// A larger record has a block of its own, and its head ends the block before. So a merge holds only the one that
/// it is at, however many runs it reads.
pub const WIDE_BYTES: usize = 64 << 10;

/// Enough to balance the ranges to about a percent each, and to enter a run with little to skip.
pub const MARKS_PER_RUN: usize = 256;

/// Records end to end, of which the last may be only the head of a [wide](WIDE_BYTES) one.
pub type Blocks<'a> = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send + 'a>;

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
