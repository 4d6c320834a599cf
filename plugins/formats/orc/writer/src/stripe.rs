//! A stripe: the row index of every column, then their streams, then a footer that lists both.

use prost::Message;
use rowferry_columnar::{Compressor, gather};
use rowferry_orc_messages::{StreamInformation, StripeFooter, StripeInformation};
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Batch, Column, DataType, Result, Schema, Values};

use super::column::ColumnWriter;
use super::statistics::Statistics;
use super::stream::Stream;

/// The rows of one entry in the row index.
pub const GROUP_ROWS: usize = 10_000;
const ROW_INDEX: i32 = 6;
/// With no offset, stored seconds are the wall clock itself. Readers move them to their own zone.
const WRITER_ZONE: &str = "GMT";

pub struct Stripe {
    /// By their ids.
    columns: Vec<ColumnWriter>,
    calendar: Calendar,
    rows: usize,
}

pub struct Summary {
    /// All but its offset.
    pub information: StripeInformation,
    pub statistics: Vec<Statistics>,
}

/// The types of a file's columns by their ids: the root, then each before those below it.
pub fn column_types(schema: &Schema) -> Vec<DataType> {
    fn subtree(data_type: &DataType) -> Vec<DataType> {
        [data_type.clone()].into_iter().chain(data_type.children().into_iter().flat_map(subtree)).collect()
    }
    subtree(&DataType::Struct(schema.clone()))
}

impl Stripe {
    pub fn new(schema: &Schema, calendar: Calendar) -> Self {
        Self { columns: column_types(schema).into_iter().map(ColumnWriter::new).collect(), calendar, rows: 0 }
    }

    pub fn add(&mut self, batch: &Batch, mut rows: &[u32], compressor: &mut Compressor) -> Result<()> {
        while !rows.is_empty() {
            let (now, later) = rows.split_at(rows.len().min(GROUP_ROWS - self.rows % GROUP_ROWS));
            self.columns[0].count(now.len());
            batch.columns().iter().try_fold(1, |id, column| self.add_column(id, column, now))?;
            self.rows += now.len();
            let step =
                if self.rows.is_multiple_of(GROUP_ROWS) { ColumnWriter::end_group } else { ColumnWriter::settle };
            self.columns.iter_mut().try_for_each(|column| step(column, compressor))?;
            rows = later;
        }
        Ok(())
    }

    /// Gives the id that follows the column and those below it.
    fn add_column(&mut self, id: usize, column: &Column, rows: &[u32]) -> Result<usize> {
        let mut below = self.columns[id].add(column, rows, self.calendar)?;
        if let Values::Repeated(offsets, _) = column.values() {
            below = gather::items(offsets, &below);
        }
        column.children().iter().enumerate().try_fold(id + 1, |id, (index, child)| match column.values() {
            Values::Union(tags, _) => {
                let chosen = below.iter().copied().filter(|&row| usize::from(tags[row as usize]) == index);
                self.add_column(id, child, &chosen.collect::<Vec<_>>())
            }
            _ => self.add_column(id, child, &below),
        })
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        self.columns.iter().map(ColumnWriter::memory).sum()
    }

    /// None if it has no rows.
    pub fn finish(mut self, compressor: &mut Compressor, pieces: &mut Vec<Vec<u8>>) -> Result<Option<Summary>> {
        if self.rows == 0 {
            return Ok(None);
        }
        if !self.rows.is_multiple_of(GROUP_ROWS) {
            self.columns.iter_mut().try_for_each(|column| column.end_group(compressor))?;
        }
        let mut footer = StripeFooter { writer_timezone: WRITER_ZONE.into(), ..StripeFooter::default() };
        let (mut data, mut data_streams, mut statistics) = (Vec::new(), Vec::new(), Vec::new());
        for (writer, column) in self.columns.into_iter().zip(0..) {
            let finished = writer.finish(compressor);
            let length = Stream::store(finished.index, compressor, pieces)?;
            footer.streams.push(StreamInformation { kind: ROW_INDEX, column, length });
            for (kind, stream) in finished.streams {
                let length = stream.finish(compressor, &mut data)?;
                data_streams.push(StreamInformation { kind: kind as i32, column, length });
            }
            footer.columns.push(finished.encoding);
            statistics.push(finished.statistics);
        }
        let [index_length, data_length] =
            [&footer.streams, &data_streams].map(|streams| streams.iter().map(|stream| stream.length).sum());
        footer.streams.append(&mut data_streams);
        pieces.append(&mut data);
        let footer_length = Stream::store(footer.encode_to_vec(), compressor, pieces)?;
        let number_of_rows = self.rows as u64;
        let information = StripeInformation { offset: 0, index_length, data_length, footer_length, number_of_rows };
        Ok(Some(Summary { information, statistics }))
    }
}
