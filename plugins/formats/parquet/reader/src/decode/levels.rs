//! Definition and repetition levels, and the source of a leaf's rows.

use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use rowferry_sdk::Result;

use crate::from_library;

/// A level for each entry; or none at all, if the column cannot have one above 0.
#[derive(Default)]
pub struct Levels {
    pub entries: usize,
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
}

impl Levels {
    /// Each entry's definition and repetition level, from the entry at `start`.
    pub fn starting_at(&self, start: usize) -> impl Iterator<Item = (i16, i16)> {
        let level = |levels: &[i16], entry: usize| levels.get(entry).copied().unwrap_or(0);
        (start..self.entries).map(move |entry| (level(&self.definitions, entry), level(&self.repetitions, entry)))
    }
}

pub trait ReadRows<T: DataType> {
    /// Appends the levels and values of so many rows. Returns how many there were.
    fn read_rows(&mut self, rows: usize, levels: &mut Levels, values: &mut Vec<T::T>) -> Result<usize>;
}

impl<T: DataType> ReadRows<T> for ColumnReaderImpl<T> {
    fn read_rows(&mut self, rows: usize, levels: &mut Levels, values: &mut Vec<T::T>) -> Result<usize> {
        let (definitions, repetitions) = (Some(&mut levels.definitions), Some(&mut levels.repetitions));
        let (rows, _, entries) = self.read_records(rows, definitions, repetitions, values).map_err(from_library)?;
        levels.entries += entries;
        Ok(rows)
    }
}
