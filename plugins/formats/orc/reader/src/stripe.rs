//! Fetching the wanted streams of one stripe.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use prost::Message;
use rowferry_columnar::RangeReader;
use rowferry_sdk::{File, Result};

use crate::damaged;
use crate::encoding::{Compression, Stream};
use crate::memory::{DictionaryBudget, MemoryBudget};
use crate::metadata::messages::{self, ColumnEncoding, EncodingKind, StreamKind, StripeFooter, StripeStatistics};
use crate::metadata::tail::StripeExtent;

/// A column's id, and which of its streams.
type StreamName = (usize, StreamKind);

/// A stripe's wanted streams, still compressed. Those too long for their share of memory are read as they are used.
pub struct Stripe {
    streams: BTreeMap<StreamName, RangeReader>,
    compression: Option<Compression>,
    encodings: Vec<ColumnEncoding>,
    statistics: StripeStatistics,
    pub writer_zone: Option<String>,
    pub dictionary_budget: Rc<DictionaryBudget>,
}

impl Stripe {
    /// `is_wanted` has an entry for each column id.
    pub fn fetch(
        file: &File,
        extent: &StripeExtent,
        compression: Option<Compression>,
        statistics: Bytes,
        is_wanted: &[bool],
        budget: MemoryBudget,
    ) -> Result<Self> {
        let footer = file.read(extent.footer.start, extent.footer.end - extent.footer.start)?;
        let footer: StripeFooter =
            messages::parse(footer.into(), compression).map_err(|error| error.within("footer"))?;
        if footer.columns.len() != is_wanted.len() {
            let (encoded, declared) = (footer.columns.len(), is_wanted.len());
            return Err(damaged(format_args!("it has {encoded} columns, but the file has {declared}")));
        }

        let wanted = locate_streams(&footer, &extent.streams, is_wanted)?;
        let lengths: Vec<_> = wanted.iter().map(|(_, range)| range.end - range.start).collect();
        let size = RangeReader::size_within(&lengths, budget.streams);
        let mut streams = BTreeMap::new();
        for (name, range) in wanted {
            if streams.insert(name, RangeReader::new(file, range, size)).is_some() {
                return Err(damaged("its footer lists a stream twice"));
            }
        }
        RangeReader::fill_small(streams.values_mut())?;
        Ok(Self {
            streams,
            compression,
            encodings: footer.columns,
            statistics: StripeStatistics::decode(statistics).map_err(|error| damaged(error).within("statistics"))?,
            writer_zone: Some(footer.writer_timezone).filter(|zone| !zone.is_empty()),
            dictionary_budget: DictionaryBudget::new(budget.dictionaries),
        })
    }

    pub fn has_stream(&self, column: usize, kind: StreamKind) -> bool {
        self.streams.contains_key(&(column, kind))
    }

    /// Writers may leave out an empty stream, so a missing one is empty.
    pub fn stream(&self, column: usize, kind: StreamKind) -> Stream {
        Stream::new(self.streams.get(&(column, kind)).cloned().unwrap_or_else(|| Bytes::new().into()), self.compression)
    }

    pub fn encoding(&self, column: usize) -> Result<EncodingKind> {
        EncodingKind::try_from(self.encodings[column].kind).map_err(|_| damaged("its encoding is unknown"))
    }

    pub fn dictionary_size(&self, column: usize) -> usize {
        self.encodings[column].dictionary_size as usize
    }

    /// How many values that are not null the writer counted. One that keeps no count may write zero.
    pub fn counted_values(&self, column: usize) -> Option<u64> {
        self.statistics.columns.get(column).map(|column| column.number_of_values).filter(|&count| count > 0)
    }
}

/// The wanted streams that hold data, in file order.
fn locate_streams(
    footer: &StripeFooter,
    area: &Range<u64>,
    is_wanted: &[bool],
) -> Result<Vec<(StreamName, Range<u64>)>> {
    let mut wanted = Vec::new();
    let mut end = area.start;
    for stream in &footer.streams {
        let start = end;
        end = start.saturating_add(stream.length);
        let column = stream.column as usize;
        let &is_wanted = is_wanted.get(column).ok_or_else(|| damaged("it has a stream for no column"))?;
        if let Ok(kind) = StreamKind::try_from(stream.kind)
            && is_wanted
            && start < end
        {
            wanted.push(((column, kind), start..end));
        }
    }
    if end == area.end { Ok(wanted) } else { Err(damaged("its streams do not add up to its length")) }
}
