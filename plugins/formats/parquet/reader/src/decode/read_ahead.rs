//! Decoding a column whose dictionary and pages there is no room to keep.
//!
//! Rows need all columns side by side, and a thousand columns have a gigabyte of dictionaries. So such a column
//! decodes as many coming rows as its share of memory holds, and lets go of its pages until those are used up.

use std::collections::VecDeque;

use bytes::Bytes;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{AsBytes, ByteArray, DataType};
use parquet::schema::types::ColumnDescPtr;
use rowferry_sdk::Result;

use crate::damaged;
use crate::decode::levels::{Levels, ReadRows};
use crate::decode::pages::Pages;

/// How many rows are decoded before their size is looked at.
const MAX_STEP_ROWS: usize = 256;

pub struct ReadAhead<Q> {
    column: ColumnDescPtr,
    pages: Pages,
    share: usize,
    /// How many entries have been decoded in all, and how many before the next in its page.
    decoded: i64,
    before_in_page: usize,
    /// Whole rows that are not yet taken.
    entries: usize,
    definitions: VecDeque<i16>,
    repetitions: VecDeque<i16>,
    values: Q,
}

impl<Q: Queue> ReadAhead<Q> {
    pub fn new(column: ColumnDescPtr, pages: Pages, share: usize) -> Self {
        let (definitions, repetitions, values) = Default::default();
        Self { column, pages, share, decoded: 0, before_in_page: 0, entries: 0, definitions, repetitions, values }
    }

    fn refill(&mut self) -> Result<()> {
        // Frees the old ones first.
        (self.definitions, self.repetitions, self.values) = Default::default();
        let mut reader = ColumnReaderImpl::<Q::Type>::new(self.column.clone(), Box::new(self.pages.clone()));
        let (mut levels, mut values) = (Levels::default(), Vec::new());

        // A page may start inside a row, so the place in it is counted in entries. They end with a row.
        while levels.entries < self.before_in_page {
            let rows = if self.column.max_rep_level() > 0 { 1 } else { self.before_in_page - levels.entries };
            if reader.read_rows(rows.min(MAX_STEP_ROWS), &mut levels, &mut values)? == 0 {
                return Err(damaged("a page has changed while it was read"));
            }
            values.clear();
            levels.definitions.clear();
            levels.repetitions.clear();
        }

        levels.entries = 0;
        let (mut rows, mut step) = (0_usize, 1_usize);
        while let more @ 1.. = reader.read_rows(step, &mut levels, &mut values)? {
            self.values.append(&mut values);
            rows += more;
            let bytes = self.values.bytes() + size_of::<i16>() * (levels.definitions.len() + levels.repetitions.len());
            step = (self.share.saturating_sub(bytes) / bytes.div_ceil(rows).max(1)).min(MAX_STEP_ROWS).min(2 * step);
            if step == 0 {
                break;
            }
        }
        drop(reader);
        self.decoded += levels.entries as i64;
        self.before_in_page = self.pages.rewind(self.decoded);

        self.values.shrink_to_fit();
        levels.definitions.shrink_to_fit();
        levels.repetitions.shrink_to_fit();
        (self.definitions, self.repetitions) = (levels.definitions.into(), levels.repetitions.into());
        self.entries = levels.entries;
        Ok(())
    }

    /// How many of these rows it holds, and their entries.
    fn held(&self, rows: usize) -> (usize, usize) {
        if self.repetitions.is_empty() {
            return (rows.min(self.entries), rows.min(self.entries));
        }
        let ends = (1..=self.entries).filter(|&end| self.repetitions.get(end).is_none_or(|&level| level == 0));
        ends.take(rows).fold((0, 0), |(rows, _), end| (rows + 1, end))
    }
}

impl<Q: Queue> ReadRows<Q::Type> for ReadAhead<Q> {
    fn read_rows(&mut self, wanted: usize, levels: &mut Levels, values: &mut Vec<Value<Q>>) -> Result<usize> {
        let mut given = 0;
        while given < wanted {
            if self.entries == 0 {
                self.refill()?;
            }
            let (rows @ 1.., entries) = self.held(wanted - given) else { break };
            let defined = self.column.max_def_level();
            let nulls = self.definitions.iter().take(entries).filter(|&&level| level != defined).count();
            self.values.take(entries - nulls, values);
            levels.definitions.extend(self.definitions.drain(..entries.min(self.definitions.len())));
            levels.repetitions.extend(self.repetitions.drain(..entries.min(self.repetitions.len())));
            levels.entries += entries;
            self.entries -= entries;
            given += rows;
        }
        Ok(given)
    }
}

pub type Value<Q> = <<Q as Queue>::Type as DataType>::T;

/// Values that keep no page alive.
pub trait Queue: Default + 'static {
    type Type: DataType;

    /// Empties `values`.
    fn append(&mut self, values: &mut Vec<Value<Self>>);
    fn take(&mut self, count: usize, values: &mut Vec<Value<Self>>);
    fn bytes(&self) -> usize;
    fn shrink_to_fit(&mut self);
}

pub struct Numbers<T: DataType>(VecDeque<T::T>);

impl<T: DataType> Default for Numbers<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: DataType> Queue for Numbers<T> {
    type Type = T;

    fn append(&mut self, values: &mut Vec<T::T>) {
        self.0.extend(values.drain(..));
    }

    fn take(&mut self, count: usize, values: &mut Vec<T::T>) {
        values.extend(self.0.drain(..count));
    }

    fn bytes(&self) -> usize {
        self.0.len() * size_of::<T::T>()
    }

    fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }
}

/// End to end.
pub struct Strings<T> {
    lengths: VecDeque<u32>,
    data: Vec<u8>,
    taken: usize,
    stored_as: std::marker::PhantomData<T>,
}

impl<T> Default for Strings<T> {
    fn default() -> Self {
        Self { lengths: VecDeque::new(), data: Vec::new(), taken: 0, stored_as: std::marker::PhantomData }
    }
}

impl<T: DataType<T: From<ByteArray>>> Queue for Strings<T> {
    type Type = T;

    fn append(&mut self, values: &mut Vec<T::T>) {
        for value in values.drain(..) {
            self.lengths.push_back(value.as_bytes().len() as u32);
            self.data.extend_from_slice(value.as_bytes());
        }
    }

    fn take(&mut self, count: usize, values: &mut Vec<T::T>) {
        let total: usize = self.lengths.range(..count).map(|&length| length as usize).sum();
        // A copy, or the last values would keep the old queue alive beside the next.
        let mut data = Bytes::copy_from_slice(&self.data[self.taken..][..total]);
        self.taken += total;
        let next = |length: u32| <T::T as From<ByteArray>>::from(data.split_to(length as usize).into());
        values.extend(self.lengths.drain(..count).map(next));
    }

    fn bytes(&self) -> usize {
        self.data.len() + self.lengths.len() * size_of::<u32>()
    }

    fn shrink_to_fit(&mut self) {
        self.lengths.shrink_to_fit();
        self.data.shrink_to_fit();
    }
}
