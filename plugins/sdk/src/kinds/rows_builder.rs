//! A reader's answer, made one row at a time.

use crate::{Batch, Column, Field, Reject, Result, Rows, Value};

/// Gathers good and bad rows in the order in which they are read.
pub struct RowsBuilder<'a> {
    fields: &'a [Field],
    /// With a slot for each bad row too.
    columns: Vec<Column>,
    good: Vec<u32>,
    rejects: Vec<Reject>,
}

impl<'a> RowsBuilder<'a> {
    /// One with no rows yet.
    pub fn new(fields: &'a [Field]) -> Self {
        let columns = fields.iter().map(|field| Column::empty(field.data_type.clone())).collect();
        Self { fields, columns, good: Vec::new(), rejects: Vec::new() }
    }

    /// How many rows it has been given, good or bad.
    pub fn count(&self) -> usize {
        self.good.len() + self.rejects.len()
    }

    /// Adds a row, asking for the value of each column by its position. One that is none, or that the
    /// column's type does not hold, rejects the row.
    pub fn push<'v>(&mut self, mut value: impl FnMut(usize, &Field) -> Option<Value<'v>>) -> Result<()> {
        let mut cells = self.fields.iter().zip(&mut self.columns).enumerate();
        let mismatch = cells.find_map(|(position, (field, column))| {
            value(position, field).and_then(|value| column.push(value).ok()).is_none().then_some(field)
        });
        match mismatch {
            Some(Field { name, data_type, .. }) => {
                self.add(Reject::new(self.count(), format!("it is not a valid {data_type}")).in_column(name))
            }
            None => {
                self.good.push(self.count() as u32);
                Ok(())
            }
        }
    }

    /// Adds a bad row. Leave its values out of the reason.
    pub fn reject(&mut self, reason: impl Into<String>) -> Result<()> {
        self.add(Reject::new(self.count(), reason))
    }

    fn add(&mut self, reject: Reject) -> Result<()> {
        let mut unfilled = self.columns.iter_mut().filter(|column| column.len() == reject.row);
        unfilled.try_for_each(|column| column.push(Value::Null))?;
        self.rejects.push(reject);
        Ok(())
    }

    /// The rows, with the `wanted` columns in that order.
    pub fn finish(self, wanted: impl IntoIterator<Item = usize>) -> Result<Rows> {
        let columns = wanted.into_iter().map(|position| self.columns[position].take(&self.good));
        Ok(Rows { batch: Batch::new(self.good.len(), columns.collect::<Result<_, _>>()?)?, rejects: self.rejects })
    }
}
