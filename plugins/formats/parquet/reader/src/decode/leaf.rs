//! Decoding one leaf column into levels and stored values, a number of rows at a time.

use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self as stored, ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescPtr;
use rowferry_sdk::Result;

use crate::damaged;
use crate::decode::levels::{Levels, ReadRows};
use crate::decode::pages::Pages;
use crate::decode::read_ahead::{Numbers, Queue, ReadAhead, Strings, Value};

/// Values as they are stored, without the nulls.
pub enum Stored {
    Boolean(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Int96(Vec<Int96>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Bytes(Vec<ByteArray>),
    Fixed(Vec<FixedLenByteArray>),
}

/// Holds the rows that have been decoded and not yet taken.
pub struct Leaf {
    column: ColumnDescPtr,
    values: Box<dyn Decode>,
    levels: Levels,
    rows: usize,
    /// What an entry takes in a batch, beside the bytes of a string.
    entry_bytes: usize,
}

impl Leaf {
    /// With a `share` of memory, it reads so much ahead and keeps no pages.
    pub fn new(column: ColumnDescPtr, pages: Pages, share: Option<usize>, entry_bytes: usize) -> Self {
        let source = Source { column: column.clone(), pages, share };
        let values = match column.physical_type() {
            Physical::BOOLEAN => source.decoder::<Numbers<stored::BoolType>>(Stored::Boolean, |_| 0),
            Physical::INT32 => source.decoder::<Numbers<stored::Int32Type>>(Stored::Int32, |_| 0),
            Physical::INT64 => source.decoder::<Numbers<stored::Int64Type>>(Stored::Int64, |_| 0),
            Physical::INT96 => source.decoder::<Numbers<stored::Int96Type>>(Stored::Int96, |_| 0),
            Physical::FLOAT => source.decoder::<Numbers<stored::FloatType>>(Stored::Float, |_| 0),
            Physical::DOUBLE => source.decoder::<Numbers<stored::DoubleType>>(Stored::Double, |_| 0),
            Physical::BYTE_ARRAY => source.decoder::<Strings<stored::ByteArrayType>>(Stored::Bytes, ByteArray::len),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                source.decoder::<Strings<stored::FixedLenByteArrayType>>(Stored::Fixed, |_| 0)
            }
        };
        Self { column, values, levels: Levels::default(), rows: 0, entry_bytes }
    }

    pub fn name(&self) -> String {
        self.column.path().string()
    }

    /// What every row takes in a batch, if they all take the same.
    pub fn row_bytes(&self) -> Option<usize> {
        let varies = self.column.max_rep_level() > 0 || self.column.physical_type() == Physical::BYTE_ARRAY;
        (!varies).then_some(self.entry_bytes)
    }

    /// Decodes one more row for each of `sizes`, and adds to it what that row takes in a batch.
    pub fn measure(&mut self, sizes: &mut [usize]) -> Result<()> {
        let (first_entry, mut value, mut row) = (self.levels.entries, self.values.len(), 0);
        self.decode(sizes.len())?;
        let defined = self.column.max_def_level();
        for (definition, repetition) in self.levels.starting_at(first_entry) {
            row += usize::from(repetition == 0);
            let size = sizes.get_mut(row.wrapping_sub(1)).ok_or_else(|| damaged("a row starts inside a list"))?;
            *size = size.saturating_add(self.entry_bytes);
            if definition == defined {
                *size = size.saturating_add(self.values.byte_length(value));
                value += 1;
            }
        }
        Ok(())
    }

    fn decode(&mut self, rows: usize) -> Result<()> {
        let first_entry = self.levels.entries;
        if self.values.decode(rows, &mut self.levels)? != rows {
            return Err(damaged("it has fewer rows than its row group"));
        }
        self.rows += rows;
        let is_within = |levels: &[i16], most: i16| {
            let new = levels.get(first_entry..).unwrap_or_default();
            new.iter().fold(0, |greatest, level| level.cast_unsigned().max(greatest)) <= most.cast_unsigned()
        };
        let is_valid = is_within(&self.levels.definitions, self.column.max_def_level())
            && is_within(&self.levels.repetitions, self.column.max_rep_level());
        if is_valid { Ok(()) } else { Err(damaged("a level is deeper than its type")) }
    }

    pub fn take(&mut self, rows: usize) -> Result<(Levels, Stored)> {
        if rows > self.rows {
            self.decode(rows - self.rows)?;
        }
        let Levels { entries, definitions, repetitions } = &mut self.levels;
        let taken = if repetitions.is_empty() {
            rows
        } else {
            (0..*entries).filter(|&entry| repetitions[entry] == 0).nth(rows).unwrap_or(*entries)
        };
        let levels =
            Levels { entries: taken, definitions: front(definitions, taken), repetitions: front(repetitions, taken) };
        (*entries, self.rows) = (*entries - taken, self.rows - rows);
        let defined = self.column.max_def_level();
        let nulls = levels.definitions.iter().filter(|&&definition| definition < defined).count();
        Ok((levels, self.values.take(taken - nulls)))
    }

    /// Checks that nothing follows the row group's last row.
    pub fn finish(&mut self) -> Result<()> {
        self.values.decode(1, &mut self.levels)?;
        if self.levels.entries == 0 { Ok(()) } else { Err(damaged("it has more rows than its row group")) }
    }
}

/// Removes and returns up to `count` items.
fn front<T>(items: &mut Vec<T>, count: usize) -> Vec<T> {
    let rest = items.split_off(count.min(items.len()));
    std::mem::replace(items, rest)
}

/// A [`Decoder`] of any type.
trait Decode {
    /// Returns how many rows there were.
    fn decode(&mut self, rows: usize, levels: &mut Levels) -> Result<usize>;
    fn len(&self) -> usize;
    fn byte_length(&self, value: usize) -> usize;
    fn take(&mut self, values: usize) -> Stored;
}

struct Decoder<T: stored::DataType> {
    reader: Box<dyn ReadRows<T>>,
    values: Vec<T::T>,
    wrap: fn(Vec<T::T>) -> Stored,
    byte_length: fn(&T::T) -> usize,
}

struct Source {
    column: ColumnDescPtr,
    pages: Pages,
    share: Option<usize>,
}

impl Source {
    fn decoder<Q: Queue>(
        self,
        wrap: fn(Vec<Value<Q>>) -> Stored,
        byte_length: fn(&Value<Q>) -> usize,
    ) -> Box<dyn Decode> {
        let reader: Box<dyn ReadRows<Q::Type>> = match self.share {
            None => Box::new(ColumnReaderImpl::<Q::Type>::new(self.column, Box::new(self.pages))),
            Some(share) => Box::new(ReadAhead::<Q>::new(self.column, self.pages, share)),
        };
        Box::new(Decoder { reader, values: Vec::new(), wrap, byte_length })
    }
}

impl<T: stored::DataType> Decode for Decoder<T> {
    fn decode(&mut self, rows: usize, levels: &mut Levels) -> Result<usize> {
        self.reader.read_rows(rows, levels, &mut self.values)
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn byte_length(&self, value: usize) -> usize {
        (self.byte_length)(&self.values[value])
    }

    fn take(&mut self, values: usize) -> Stored {
        (self.wrap)(front(&mut self.values, values))
    }
}
