//! What becomes of each row of a batch. Columns keep all their rows until the end.

use rowferry_casts::Fault;
use rowferry_sdk::{Batch, Column, DataType, Reject, Result, Transformed, Value};

/// Where a fault is met.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// `reading`, `writing` or a step's name. It starts the reason, and the host counts by it.
    pub stage: &'a str,
    pub column: &'a str,
}

pub struct RowFilter {
    /// Neither dirty nor filtered out. No later stage sees any other row.
    is_kept: Vec<bool>,
    dropped: usize,
    rejects: Vec<Reject>,
}

impl RowFilter {
    pub fn new(rows: usize) -> Self {
        Self { is_kept: vec![true; rows], dropped: 0, rejects: Vec::new() }
    }

    /// Makes a column from each value, NULL included, and an empty string to write in.
    pub fn convert(
        &mut self,
        input: &Column,
        data_type: &DataType,
        location: Location<'_>,
        convert: &dyn for<'v> Fn(Value<'v>, &'v mut String) -> Result<Value<'v>, Fault>,
    ) -> Result<Column> {
        let (mut output, mut scratch) = (Column::empty(data_type.clone()), String::new());
        for row in 0..input.len() {
            scratch.clear();
            let converted = if self.is_kept[row] { convert(input.get(row), &mut scratch) } else { Ok(Value::Null) };
            if let Err(fault) = converted.and_then(|value| output.push(value).map_err(|_| Fault::OutOfRange)) {
                self.reject(input, row, location, fault);
                output.push(Value::Null)?;
            }
        }
        Ok(output)
    }

    /// Drops the rows whose value matches.
    pub fn filter(
        &mut self,
        input: &Column,
        location: Location<'_>,
        matches: impl for<'v> Fn(Value<'v>, &'v mut String) -> Result<bool, Fault>,
    ) {
        let mut scratch = String::new();
        for row in 0..input.len() {
            scratch.clear();
            match self.is_kept[row].then(|| matches(input.get(row), &mut scratch)) {
                Some(Ok(true)) => self.drop_row(row),
                Some(Err(fault)) => self.reject(input, row, location, fault),
                _ => {}
            }
        }
    }

    fn drop_row(&mut self, row: usize) {
        self.is_kept[row] = false;
        self.dropped += 1;
    }

    #[cold]
    fn reject(&mut self, input: &Column, row: usize, Location { stage, column }: Location<'_>, fault: Fault) {
        self.drop_row(row);
        let reject = Reject::new(row, format!("{stage}: {}", fault.reason()));
        self.rejects.push(reject.in_column(column).with_value(input.get(row).abridged()));
    }

    pub fn finish(mut self, columns: Vec<Column>) -> Result<Transformed> {
        let batch = Batch::new(self.is_kept.len(), columns)?;
        if self.dropped == 0 {
            return Ok(batch.into());
        }
        let kept = Vec::from_iter((0..).zip(self.is_kept).filter(|&(_, is_kept)| is_kept).map(|(row, _)| row));
        let mut transformed = Transformed::from(batch.take(&kept)?);
        self.rejects.sort_unstable_by_key(|reject| reject.row);
        (transformed.origins, transformed.rejects) = (Some(kept), self.rejects);
        Ok(transformed)
    }
}
