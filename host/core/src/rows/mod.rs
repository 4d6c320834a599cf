//! Rows on their way through a run: as batches of columns, as bad rows, and as encoded records.

pub mod bad_row;
pub mod records;
pub mod redact;

use rowferry_columns::Batch;

use crate::error::Result;
use bad_row::BadRow;

/// Rows of one split, at any stage of the pipeline.
pub struct Rows {
    pub batch: Batch,
    /// For each row of the batch, its ordinal in the split.
    pub ordinals: Vec<u64>,
    /// The rows that were left out as bad so far, in no order.
    pub bad: Vec<BadRow>,
}

impl Rows {
    /// Keeps the good and the bad rows whose ordinals pass.
    pub fn retain(mut self, passes: impl Fn(u64) -> bool) -> Result<Self> {
        self.bad.retain(|bad| passes(bad.origin.ordinal));
        let kept: Vec<u32> =
            (0..).zip(&self.ordinals).filter(|(_, ordinal)| passes(**ordinal)).map(|(row, _)| row).collect();
        if kept.len() < self.ordinals.len() {
            self.batch = self.batch.take(&kept)?;
            self.ordinals = kept.into_iter().map(|row| self.ordinals[row as usize]).collect();
        }
        Ok(self)
    }
}
