//! Rows on their way through a run: as batches of columns, as bad rows, and as encoded records.

mod bad_row;
mod records;
mod redact;

pub use self::{bad_row::*, records::*, redact::*};

use rowferry_columns::Batch;

use crate::error::Result;

/// Rows of one split, at any stage of the pipeline.
pub struct Rows {
    pub batch: Batch,
    /// For each row of the batch, its ordinal in the split.
    pub ordinals: Vec<u64>,
    /// The rows that were left out as bad so far, in no order.
    pub bad: Vec<BadRow>,
}

impl Rows {
    pub fn new(batch: Batch, ordinals: Vec<u64>) -> Self {
        Self { batch, ordinals, bad: Vec::new() }
    }

    /// The good rows at these `places`. All bad rows so far go with them.
    pub fn take(&mut self, places: &[u32]) -> Result<Self> {
        let are_all = places.iter().copied().eq(0..self.ordinals.len() as u32);
        let batch = if are_all { self.batch.clone() } else { self.batch.take(places)? };
        let ordinals = places.iter().map(|&place| self.ordinals[place as usize]).collect();
        Ok(Self { batch, ordinals, bad: std::mem::take(&mut self.bad) })
    }

    /// Keeps the good and the bad rows whose ordinals pass.
    pub fn retain(mut self, passes: impl Fn(u64) -> bool) -> Result<Self> {
        self.bad.retain(|bad| passes(bad.origin.ordinal));
        let kept = (0..).zip(&self.ordinals).filter(|(_, ordinal)| passes(**ordinal)).map(|(row, _)| row);
        self.take(&Vec::from_iter(kept))
    }
}
