//! Rows in memory as a source, which can fail at any batch.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rowferry_columns::{Batch, Schema};
use rowferry_core::connector::{Source, SplitReader, SplitSize};
use rowferry_core::error::{Error, Result};
use rowferry_core::rows::{Origin, Place, Rows};

use crate::model::{self, Row};

const BATCH_ROWS: usize = 5;

#[derive(Clone)]
pub struct MemorySource {
    schema: Schema,
    pub splits: Vec<Vec<Row>>,
    /// Like the times of files, it need not change with the rows.
    pub fingerprint: u32,
    /// How many calls succeed before one fails, and with what. Its clones count together.
    pub failure: Option<Arc<(AtomicUsize, Error)>>,
}

impl MemorySource {
    pub fn new(rows: &[Row], rows_per_split: usize) -> Self {
        let splits = rows.chunks(rows_per_split).map(<[Row]>::to_vec).collect();
        Self { schema: model::schema(), splits, fingerprint: 0, failure: None }
    }

    pub fn failing_after(&self, calls: usize, cause: Error) -> Self {
        Self { failure: Some(Arc::new((calls.into(), cause))), ..self.clone() }
    }
}

impl Source for MemorySource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        self.splits.iter().map(|rows| SplitSize { rows: Some(rows.len() as u64), is_exact: true, memory: 0 }).collect()
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        Ok(Box::new(Reader { source: self, rows: &self.splits[split as usize], columns: columns.to_vec(), given: 0 }))
    }

    fn locate(&self, origin: Origin) -> Place {
        Place { source: self.locate_split(origin.split), row: origin.ordinal + 1, after_byte: 0 }
    }

    fn locate_split(&self, split: u32) -> String {
        format!("split {split}")
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.to_string()
    }

    fn describe(&self) -> String {
        "memory".to_owned()
    }
}

struct Reader<'a> {
    source: &'a MemorySource,
    rows: &'a [Row],
    columns: Vec<usize>,
    given: usize,
}

impl SplitReader for Reader<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        if let Some((_, cause)) = self.source.failure.as_deref().filter(|(calls, _)| calls.fetch_sub(1, Relaxed) == 0) {
            return Err(cause.clone());
        }
        let Some(rows) = self.rows[self.given..].chunks(BATCH_ROWS).next() else { return Ok(None) };
        let (whole, ordinals) = (model::batch(rows), (self.given as u64..).take(rows.len()).collect());
        let columns = self.columns.iter().map(|&column| whole.columns()[column].clone()).collect();
        self.given += rows.len();
        Ok(Some(Rows { batch: Batch::new(rows.len(), columns)?, ordinals, bad: Vec::new() }))
    }
}
