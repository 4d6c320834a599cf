//! Fetching the wanted streams of one stripe.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use rowferry_sdk::{Error, File, Result};

use crate::damaged;
use crate::encoding::{Compression, Stream};
use crate::messages::{self, ColumnEncoding, EncodingKind, StreamKind, StripeFooter, StripeStatistics};
use crate::tail::StripeExtent;

/// Reading over a gap of this size costs less than another round trip.
const MAX_GAP_BYTES: u64 = 64 << 10;
/// Leaves room in a 32-bit address space.
const MAX_FETCHED_BYTES: u64 = 2 << 30;

/// A column's id, and which of its streams.
type StreamName = (usize, StreamKind);

/// A stripe's wanted streams, still compressed. They are views of the bytes as they were read.
pub struct Stripe {
    streams: BTreeMap<StreamName, Bytes>,
    compression: Option<Compression>,
    encodings: Vec<ColumnEncoding>,
    statistics: StripeStatistics,
    pub writer_zone: Option<String>,
}

impl Stripe {
    /// `is_wanted` has an entry for each column id.
    pub fn fetch(
        file: &File,
        extent: &StripeExtent,
        compression: Option<Compression>,
        statistics: Bytes,
        is_wanted: &[bool],
    ) -> Result<Self> {
        let read = |range: &Range<u64>| file.read(range.start, range.end - range.start).map(Bytes::from);
        let footer: StripeFooter =
            messages::parse(read(&extent.footer)?, compression).map_err(|error| error.within("footer"))?;
        if footer.columns.len() != is_wanted.len() {
            let (encoded, declared) = (footer.columns.len(), is_wanted.len());
            return Err(damaged(format_args!("it has {encoded} columns, but the file has {declared}")));
        }

        let wanted = locate_streams(&footer, &extent.streams, is_wanted)?;
        if wanted.iter().map(|(_, range)| range.end - range.start).sum::<u64>() > MAX_FETCHED_BYTES {
            return Err(Error::new("it is over 2 GiB; select fewer columns, or write the table with smaller stripes"));
        }
        let mut streams = BTreeMap::new();
        for neighbours in wanted.chunk_by(|(_, left), (_, right)| right.start - left.end <= MAX_GAP_BYTES) {
            let span = neighbours[0].1.start..neighbours[neighbours.len() - 1].1.end;
            let bytes = read(&span)?;
            for (name, range) in neighbours {
                let stream = bytes.slice((range.start - span.start) as usize..(range.end - span.start) as usize);
                if streams.insert(*name, stream).is_some() {
                    return Err(damaged("its footer lists a stream twice"));
                }
            }
        }
        Ok(Self {
            streams,
            compression,
            encodings: footer.columns,
            statistics: StripeStatistics::decode(statistics).map_err(|error| damaged(error).within("statistics"))?,
            writer_zone: Some(footer.writer_timezone).filter(|zone| !zone.is_empty()),
        })
    }

    pub fn has_stream(&self, column: usize, kind: StreamKind) -> bool {
        self.streams.contains_key(&(column, kind))
    }

    /// Writers may leave out an empty stream, so a missing one is empty.
    pub fn stream(&self, column: usize, kind: StreamKind) -> Stream {
        Stream::new(self.streams.get(&(column, kind)).cloned().unwrap_or_default(), self.compression)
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
