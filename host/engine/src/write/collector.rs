//! Records that are set aside one at a time, to be written later.

use std::sync::Mutex;

use rowferry_core::connector::Action;
use rowferry_core::rows::{Record, Records};
use rowferry_core::sort::{Sorted, Sorter};
use rowferry_core::{Result, lock};

use super::channels::ChannelPool;
use crate::compare::body;

const BATCH_BYTES: usize = 256 << 10;

/// Records that come one at a time. Most come in order, so sorting them only keeps them within memory.
pub struct Collector<'a> {
    sorter: Sorter<'a>,
    batch: Records,
}

impl<'a> Collector<'a> {
    pub fn new(sorter: Sorter<'a>) -> Self {
        Self { sorter, batch: Records::default() }
    }

    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        self.batch.push_record(record);
        self.spill()
    }

    pub fn push_with_key(&mut self, key: &[u8], record: Record<'_>) -> Result<()> {
        self.batch.push_with_key(key, record);
        self.spill()
    }

    /// Without the digest.
    pub fn push_body(&mut self, record: Record<'_>) -> Result<()> {
        self.batch.push(record.key(), record.origin(), body(record));
        self.spill()
    }

    fn spill(&mut self) -> Result<()> {
        if self.batch.bytes().len() < BATCH_BYTES { Ok(()) } else { self.sorter.add(std::mem::take(&mut self.batch)) }
    }

    pub fn finish(self, writing: &ChannelPool<'_>, action: Action) -> Result<Sorted<'a>> {
        self.sorter.add(self.batch)?;
        let mut sorted = self.sorter.finish();
        writing.prepare(&mut sorted, action).map(|()| sorted)
    }
}

/// Whatever the job's memory.
const LEAST_ROOM: usize = 16 << 20;

/// Rows that the table has rejected, and may take once others are written.
pub struct Deferred {
    rows: Mutex<Records>,
    /// In bytes.
    pub room: usize,
}

impl Deferred {
    pub fn new(writing: &ChannelPool<'_>) -> Self {
        Self { rows: Mutex::default(), room: (writing.budget.sorting / 2).max(LEAST_ROOM) }
    }

    pub fn unlimited() -> Self {
        Self { rows: Mutex::default(), room: usize::MAX }
    }

    pub fn has_room(&self) -> bool {
        lock(&self.rows).bytes().len() < self.room
    }

    pub fn push(&self, row: Record<'_>) {
        lock(&self.rows).push_record(row);
    }

    pub fn into_rows(self) -> Records {
        std::mem::take(&mut *lock(&self.rows))
    }
}
