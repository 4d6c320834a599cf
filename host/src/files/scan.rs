//! Reading one split.

use rowferry_columns::{Batch, Column, Value};

use super::{DataFile, FileSource, rows_in};
use crate::error::{Result, error};
use crate::sandbox::Reader;
use crate::source::{Rows, SplitReader};
use crate::units::counted;

pub struct Scan<'a> {
    source: &'a FileSource,
    file: &'a DataFile,
    /// Positions in the source's schema.
    columns: Vec<usize>,
    reader: Reader<'a>,
    rows_expected: Option<u64>,
}

impl<'a> Scan<'a> {
    pub fn start(source: &'a FileSource, split: u32, columns: &[usize]) -> Result<Self> {
        let (file, chunks) = source.parts(split);
        let stored: Vec<usize> = columns.iter().copied().filter(|&column| column < file.schema.len()).collect();
        let mut reader = Reader::open(&source.plugin, split, source.declared.as_deref())?;
        reader.start(file.listed.open()?, chunks, &file.schema, &stored)?;
        Ok(Self { source, file, columns: columns.to_vec(), reader, rows_expected: rows_in(chunks) })
    }

    /// Widens what the file holds, and adds what it lacks.
    fn complete(&self, stored: Batch) -> Result<Batch> {
        let rows = stored.rows();
        let mut stored = stored.into_columns().into_iter();
        let first_partition_column = self.source.schema.len() - self.file.partition.len();
        let column = |&position: &usize| {
            let data_type = &self.source.schema[position].data_type;
            if position < self.file.schema.len()
                && let Some(column) = stored.next()
            {
                return column.widen(data_type);
            }
            let partition = position.checked_sub(first_partition_column).map(|index| &self.file.partition[index]);
            Column::repeat(data_type.clone(), &partition.map_or(Value::Null, |value| value.get(0)), rows)
        };
        Ok(Batch::new(rows, self.columns.iter().map(column).collect::<Result<_, _>>()?)?)
    }
}

impl SplitReader for Scan<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        let rows = self.reader.next()?;
        let given = self.reader.rows_given();
        if let Some(expected) = self.rows_expected.filter(|&all| given > all || rows.is_none() && given < all) {
            let (expected, plugin) = (counted(expected, "row"), self.source.plugin.name());
            return Err(error!("a part of it should hold {expected}, but {plugin} read {given}; it may be damaged"));
        }
        match rows {
            Some(rows) => Ok(Some(Rows { batch: self.complete(rows.batch)?, ..rows })),
            None => self.reader.close().map(|()| None),
        }
    }
}
