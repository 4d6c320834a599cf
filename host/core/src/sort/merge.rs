//! The records of one key range, from all runs, in order. It holds one block for each run.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::run::Run;
use super::spill::Blocks;
use crate::error::Result;
use crate::rows::{Record, RecordStream};

pub struct Merge<'a> {
    /// Left until the first record is asked for, so that each channel's thread does its own seeking.
    unopened: &'a [Run],
    start: Box<[u8]>,
    end: Option<Box<[u8]>>,
    /// The top one is at the record that was last returned.
    cursors: BinaryHeap<Reverse<Cursor<'a>>>,
}

impl<'a> Merge<'a> {
    /// Keys from `start`, and below `end`.
    pub(super) fn new(runs: &'a [Run], start: &[u8], end: Option<&[u8]>) -> Self {
        Self { unopened: runs, start: start.into(), end: end.map(Into::into), cursors: BinaryHeap::new() }
    }
}

impl RecordStream for Merge<'_> {
    fn next(&mut self) -> Result<Option<Record<'_>>> {
        if let Some(mut top) = self.cursors.peek_mut()
            && !top.0.advance(&self.start, self.end.as_deref())?
        {
            PeekMut::pop(top);
        }
        for run in std::mem::take(&mut self.unopened) {
            let mut cursor = Cursor { blocks: run.blocks_from(&self.start), block: Vec::new(), offset: 0 };
            if cursor.advance(&self.start, self.end.as_deref())? {
                self.cursors.push(Reverse(cursor));
            }
        }
        if self.cursors.peek().is_some_and(|top| top.0.record().is_none())
            && let Some(mut top) = self.cursors.peek_mut()
        {
            top.0.next_block()?;
        }
        Ok(self.cursors.peek().and_then(|top| top.0.record()))
    }
}

struct Cursor<'a> {
    blocks: Blocks<'a>,
    block: Vec<u8>,
    offset: usize,
}

impl Cursor<'_> {
    /// None if it is at the head of a wide one, which the next block holds.
    fn record(&self) -> Option<Record<'_>> {
        Record::first(&self.block[self.offset..])
    }

    fn head(&self) -> Option<Record<'_>> {
        Record::head(&self.block[self.offset..])
    }

    fn next_block(&mut self) -> Result<bool> {
        (self.block, self.offset) = (Vec::new(), 0);
        let Some(block) = self.blocks.next() else { return Ok(false) };
        self.block = block?;
        Ok(true)
    }

    /// Moves to the next record in the range. False if there is none.
    fn advance(&mut self, start: &[u8], end: Option<&[u8]>) -> Result<bool> {
        loop {
            if self.record().is_none() && self.head().is_some() {
                self.next_block()?;
            }
            self.offset += self.record().map_or(0, |record| record.bytes().len());
            if self.head().is_none() && !self.next_block()? {
                return Ok(false);
            }
            if let Some(key) = self.head().map(Record::key).filter(|key| *key >= start) {
                return Ok(end.is_none_or(|end| key < end));
            }
        }
    }
}

impl Ord for Cursor<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.head().map(Record::rank).cmp(&other.head().map(Record::rank))
    }
}

impl PartialOrd for Cursor<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor<'_> {}
