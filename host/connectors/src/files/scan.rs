//! Reading one split as rows of the table.

use rowferry_columns::{Batch, Column, DataType, Schema, Value};
use rowferry_core::connector::source::{ChangedValues, SplitReader};
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;

use super::inspect::Decoding;
use super::{FileSource, Opened, TableFile};

pub struct Scan<'a> {
    source: &'a FileSource,
    file: &'a TableFile,
    split: u32,
    /// Positions in the source's schema.
    columns: Vec<usize>,
    /// Those of them that the file has.
    stored: Schema,
    decoding: Decoding<'a>,
    /// By the conversion to the table's types.
    rounded: u64,
}

impl<'a> Scan<'a> {
    pub fn start(source: &'a FileSource, opened: &Opened, split: u32, columns: &[usize]) -> Result<Self> {
        let (file, chunks) = source.parts(split);
        let found = columns.iter().filter_map(|&column| Some((column, file.mapping.sources.get(column)?.as_ref()?)));
        let (stored, wanted): (Vec<_>, Vec<_>) = found.unzip();
        let stored = stored.into_iter().map(|column| source.schema[column].clone()).collect();
        let decoding = file.data.decode(opened, split, chunks, &wanted)?;
        Ok(Self { source, file, split, columns: columns.to_vec(), stored, decoding, rounded: 0 })
    }

    /// Converts what the file holds, and adds what it lacks.
    fn complete(&mut self, rows: Rows) -> Result<Rows> {
        let advice = |stored: &DataType| format!("the file has it as {stored}, so give the column that type");
        let (rows, rounded) = self.file.mapping.conversion.fit_and_count(self.split, rows, &self.stored, advice)?;
        self.rounded += rounded;
        let count = rows.batch.rows();
        let mut stored = rows.batch.into_columns().into_iter();
        let sources = &self.file.mapping.sources;
        let column = |&position: &usize| {
            if sources.get(position).is_some_and(Option::is_some)
                && let Some(column) = stored.next()
            {
                return Ok(column);
            }
            let partition = position.checked_sub(sources.len()).map(|index| self.file.partition[index].get(0));
            Column::repeat(self.source.schema[position].data_type.clone(), &partition.unwrap_or(Value::Null), count)
        };
        let columns = self.columns.iter().map(column).collect::<Result<_, _>>()?;
        Ok(Rows { batch: Batch::new(count, columns)?, ..rows })
    }
}

impl SplitReader for Scan<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        self.decoding.next()?.map(|rows| self.complete(rows)).transpose()
    }

    fn changed_values(&self) -> ChangedValues {
        let changed = self.decoding.changed_values();
        ChangedValues { rounded: changed.rounded.saturating_add(self.rounded), ..changed }
    }
}
