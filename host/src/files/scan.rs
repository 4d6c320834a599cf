//! Reading one split as rows of the table.

use rowferry_columns::{Batch, Column, Value};

use super::inspect::Decoding;
use super::{FileSource, TableFile};
use crate::bad_row::BadRow;
use crate::error::Result;
use crate::records::Origin;
use crate::source::{Rows, SplitReader};

pub struct Scan<'a> {
    source: &'a FileSource,
    file: &'a TableFile,
    split: u32,
    /// Positions in the source's schema.
    columns: Vec<usize>,
    /// Those of them that the file has.
    stored: Vec<usize>,
    decoding: Decoding<'a>,
}

impl<'a> Scan<'a> {
    pub fn start(source: &'a FileSource, split: u32, columns: &[usize]) -> Result<Self> {
        let (file, chunks) = source.parts(split);
        let found = columns.iter().filter_map(|&column| Some((column, file.mapping.sources.get(column)?.as_ref()?)));
        let (stored, wanted): (Vec<_>, Vec<_>) = found.unzip();
        let decoding = file.data.decode(split, chunks, &wanted)?;
        Ok(Self { source, file, split, columns: columns.to_vec(), stored, decoding })
    }

    /// The columns whose stored type is not the table's, or None if a value does not suit it.
    fn converted(&self, batch: &Batch) -> Option<Vec<Option<Column>>> {
        let convert = |(column, &position): (&Column, &usize)| match &self.source.schema[position].data_type {
            same if column.data_type() == same => Some(None),
            other => self.file.mapping.conversion.apply(column, other).ok().map(Some),
        };
        batch.columns().iter().zip(&self.stored).map(convert).collect()
    }

    /// Makes bad rows of those with a value that the table's type cannot hold.
    fn set_aside_misfits(&self, rows: Rows) -> Result<Rows> {
        let mut misfits = Vec::new();
        let fields = Vec::from_iter(self.stored.iter().map(|&position| self.source.schema[position].clone()));
        for (row, &ordinal) in (0..).zip(&rows.ordinals) {
            let alone = rows.batch.take(&[row])?;
            misfits.extend(alone.columns().iter().zip(&self.stored).find_map(|(column, &position)| {
                let field = &self.source.schema[position];
                let cause = self.file.mapping.conversion.apply(column, &field.data_type).err()?;
                let bad = BadRow {
                    origin: Origin { split: self.split, ordinal },
                    column: Some(field.name.clone()),
                    value: Some(column.get(0).to_string()),
                    reason: format!("{cause}; the file has it as {}, so give the column that type", column.data_type()),
                    values: Vec::new(),
                };
                Some(bad.with_values(&fields, &alone, 0))
            }));
        }
        let mut rows =
            rows.retain(|ordinal| misfits.binary_search_by_key(&ordinal, |bad| bad.origin.ordinal).is_err())?;
        rows.bad.extend(misfits);
        Ok(rows)
    }

    /// Converts what the file holds, and adds what it lacks.
    fn complete(&self, rows: Rows) -> Result<Rows> {
        let Some(converted) = self.converted(&rows.batch) else {
            let count = rows.ordinals.len();
            let rest = self.set_aside_misfits(rows)?;
            assert!(rest.ordinals.len() < count, "a batch fails to convert only for one of its rows");
            return self.complete(rest);
        };
        let count = rows.batch.rows();
        let mut stored = rows.batch.into_columns().into_iter().zip(converted).map(|(old, new)| new.unwrap_or(old));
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
}
