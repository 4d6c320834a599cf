//! Checks what a reader gives, and numbers its rows within their split.

use rowferry_columns::Field;
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;

use super::instance::Instance;
use crate::bindings::types;

const MAX_EMPTY_ANSWERS: u32 = 100_000;

pub struct Numbering {
    split: u32,
    pub rows_given: u64,
    /// In a row.
    empty_answers: u32,
}

impl Numbering {
    pub fn new(split: u32) -> Self {
        Self { split, rows_given: 0, empty_answers: 0 }
    }

    pub fn number<Guest>(
        &mut self,
        instance: &Instance<'_, Guest>,
        schema: &[Field],
        batch: types::Batch,
        rejects: Vec<types::Reject>,
    ) -> Result<Rows> {
        let batch = instance.checked_batch(batch, schema)?;
        let all: Vec<u64> = (self.rows_given..).take(batch.rows() + rejects.len()).collect();
        self.empty_answers = if all.is_empty() { self.empty_answers + 1 } else { 0 };
        if self.empty_answers > MAX_EMPTY_ANSWERS {
            return Err(instance.broke_contract("it keeps giving batches with no rows"));
        }
        self.rows_given += all.len() as u64;
        let (kept, bad) = instance.partition_rows(self.split, &all, rejects, None)?;
        Ok(Rows { batch, ordinals: kept.into_iter().map(|row| all[row as usize]).collect(), bad })
    }
}
