//! Rows, held as columns.

use crate::{Column, Invalid, Value, invalid};

/// Some rows of a table: one column for each field of its schema, all of the same length.
#[derive(Debug, Clone)]
pub struct Batch {
    rows: usize,
    columns: Vec<Column>,
}

impl Batch {
    /// The row count stands apart, since a batch may have rows and no columns.
    pub fn new(rows: usize, columns: Vec<Column>) -> Result<Self, Invalid> {
        match columns.iter().position(|column| column.len() != rows) {
            Some(index) => Err(invalid!("column {} has {} rows, the batch {rows}", index + 1, columns[index].len())),
            None => Ok(Self { rows, columns }),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns, in the schema's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns, in the schema's order.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    /// The given rows, in that order. Rows may repeat.
    pub fn take(&self, rows: &[u32]) -> Result<Self, Invalid> {
        let columns = self.columns.iter().map(|column| column.take(rows)).collect::<Result<_, _>>()?;
        Ok(Self { rows: rows.len(), columns })
    }

    /// About how many bytes its buffers hold.
    pub fn byte_size(&self) -> usize {
        self.columns.iter().map(Column::byte_size).sum()
    }
}
