//! One column's part of a stripe. A nested type is a column too, and so is each type below it.

use prost::Message;
use rowferry_columnar::{Compressor, Dictionary, gather};
use rowferry_orc_messages::{ColumnEncoding, EncodingKind, StreamKind};
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Column, DataType, Result};

use super::statistics::{RowIndex, RowIndexEntry, Statistics};
use super::stream::{Mark, Shape, Stream};
use super::strings::{self, Strings};
use super::values::{self, Content};

/// The rows of one entry in the row index.
#[derive(Default)]
struct Group {
    /// In the stream of nulls, then in the content's.
    starts: [Mark; 3],
    statistics: Statistics,
}

pub struct ColumnWriter {
    data_type: DataType,
    nulls: Stream,
    content: Content,
    groups: Vec<Group>,
    open: Group,
}

pub struct Finished {
    /// An encoded `RowIndex`.
    pub index: Vec<u8>,
    pub streams: Vec<(StreamKind, Stream)>,
    pub encoding: ColumnEncoding,
    pub statistics: Statistics,
}

impl ColumnWriter {
    pub fn new(data_type: DataType) -> Self {
        let strings =
            if data_type.is_text() { Strings::Trial(Dictionary::default(), Vec::new()) } else { Strings::Direct };
        let content = Content { strings, ..Content::default() };
        Self { data_type, nulls: Stream::default(), content, groups: Vec::new(), open: Group::default() }
    }

    /// Gives those of the rows that are not null.
    pub fn add(&mut self, column: &Column, rows: &[u32], calendar: Calendar) -> Result<Vec<u32>> {
        let present = gather::present(column, rows);
        self.nulls.add_bits(rows.iter().map(|&row| !column.is_null(row as usize)));
        let statistics = self.content.add(column, &present, calendar)?;
        self.open.statistics.merge(Statistics { has_null: present.len() < rows.len(), ..statistics });
        Ok(present)
    }

    /// For the root, which stands for the rows themselves.
    pub fn count(&mut self, rows: usize) {
        self.open.statistics.values += rows as u64;
    }

    pub fn settle(&mut self, compressor: &mut Compressor) -> Result<()> {
        self.nulls.settle(compressor)?;
        self.content.streams.iter_mut().try_for_each(|stream| stream.settle(compressor))
    }

    pub fn end_group(&mut self, compressor: &mut Compressor) -> Result<()> {
        let [data, lengths] = &mut self.content.streams;
        self.content.strings.end_trial(data, lengths);
        self.settle(compressor)?;
        let [first, second] = &self.content.streams;
        let next = Group { starts: [&self.nulls, first, second].map(Stream::mark), ..Group::default() };
        self.groups.push(std::mem::replace(&mut self.open, next));
        Ok(())
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let streams = self.content.streams.iter().chain([&self.nulls]).map(Stream::memory).sum::<usize>();
        streams + self.content.strings.memory() + size_of::<Group>() * self.groups.capacity()
    }

    /// Follows the end of the last group.
    pub fn finish(self, compressor: &Compressor) -> Finished {
        let Self { data_type, nulls, content: Content { streams: [first, mut second], strings }, groups, .. } = self;
        let mut statistics = Statistics::default();
        groups.iter().for_each(|group| statistics.merge(group.statistics.clone()));

        let is_numbered = matches!(strings, Strings::Numbered(_));
        let layout = if is_numbered { &[(StreamKind::Data, Shape::Runs)] } else { values::layout(&data_type) };
        let entry = |group: &Group| {
            let shapes = [Shape::Bits].into_iter().chain(layout.iter().map(|&(_, shape)| shape));
            let mut positions = Vec::new();
            for (start, shape) in group.starts.iter().zip(shapes).skip((!statistics.has_null).into()) {
                start.write(shape, compressor.codec(), &mut positions);
            }
            RowIndexEntry { positions, statistics: Some(group.statistics.message(&data_type)) }
        };
        let index = RowIndex { entries: groups.iter().map(entry).collect() }.encode_to_vec();

        let mut streams = Vec::from_iter(statistics.has_null.then_some((StreamKind::Present, nulls)));
        let (kind, dictionary_size) = if let Strings::Numbered(dictionary) = strings {
            let mut texts = Stream::default();
            strings::write_direct(dictionary.values(), &mut texts, &mut second);
            streams.extend([
                (StreamKind::Data, first),
                (StreamKind::Length, second),
                (StreamKind::DictionaryData, texts),
            ]);
            (EncodingKind::DictionaryV2, dictionary.count() as u32)
        } else {
            streams.extend(layout.iter().map(|&(kind, _)| kind).zip([first, second]));
            (if has_integers(&data_type) { EncodingKind::DirectV2 } else { EncodingKind::Direct }, 0)
        };
        Finished { index, streams, encoding: ColumnEncoding { kind: kind as i32, dictionary_size }, statistics }
    }
}

/// Readers refuse the name of version 2 for a column that has no runs of integers.
fn has_integers(data_type: &DataType) -> bool {
    use DataType as T;
    !matches!(data_type, T::Boolean | T::Int8 | T::Float32 | T::Float64 | T::Struct(_) | T::Union(_))
}
