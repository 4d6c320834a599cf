//! A column's decompressed pages, checked for what the `parquet` crate's decoders take on trust.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as LibraryResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use rowferry_columnar::RangeReader;
use rowferry_sdk::{Error, Result};
use send_wrapper::SendWrapper;

use crate::metadata::thrift::{self, PageHeader};
use crate::{damaged, from_library, to_library};

pub const MAX_PAGE_BYTES: u64 = 256 << 20;
/// A header is short, unless it has statistics of long strings.
const HEADER_GUESSES: [u64; 3] = [1 << 10, 64 << 10, 16 << 20];

/// Clones share their place. The `parquet` crate asks for thread safety, but starts no thread.
#[derive(Clone)]
pub struct Pages(SendWrapper<Rc<RefCell<State>>>);

struct State {
    codec: Codec,
    input: RangeReader,
    /// How many values and nulls the footer says there are, and how many the pages so far have held.
    entries: i64,
    entries_passed: i64,
    /// Where it can go back to: so many entries passed, and the offset of the page after them.
    starts: Vec<(i64, u64)>,
    dictionary: Option<Range<u64>>,
    /// Whether the present decoder has been given it.
    is_dictionary_given: bool,
    /// A page that has to follow the dictionary.
    waiting: Option<Page>,
}

struct Codec {
    column: ColumnDescPtr,
    compression: Compression,
}

impl Pages {
    pub fn new(leaf: &ColumnChunkMetaData, input: RangeReader) -> Result<Self> {
        let refused = |name| {
            Error::new(format!("compression {name} is not supported; write the table with snappy, gzip, zstd or lz4"))
        };
        let compression = match leaf.compression() {
            Compression::LZO => return Err(refused("lzo")),
            Compression::BROTLI(_) => return Err(refused("brotli")),
            supported => supported,
        };
        let state = State {
            codec: Codec { column: leaf.column_descr_ptr(), compression },
            entries: leaf.num_values(),
            entries_passed: 0,
            starts: vec![(0, input.offset())],
            dictionary: None,
            is_dictionary_given: false,
            waiting: None,
            input,
        };
        Ok(Self(SendWrapper::new(Rc::new(RefCell::new(state)))))
    }

    /// Lets go of all bytes, and readies the page with this entry for a new decoder. Returns how many entries
    /// come before it in that page.
    pub fn rewind(&self, entry: i64) -> usize {
        let state = &mut *self.0.borrow_mut();
        let later = state.starts.partition_point(|&(passed, _)| passed <= entry);
        let (passed, offset) = state.starts[later - 1];
        state.input.rewind(offset);
        (state.entries_passed, state.starts) = (passed, vec![(passed, offset)]);
        (state.is_dictionary_given, state.waiting) = (false, None);
        (entry - passed) as usize
    }
}

impl State {
    fn next(&mut self) -> Result<Option<Page>> {
        while self.waiting.is_none() && self.entries_passed < self.entries {
            let start = self.input.offset();
            let Some(page) = self.codec.read(&mut self.input)? else { continue };
            if page.is_data_page() {
                self.entries_passed += i64::from(page.num_values());
            }
            if self.entries_passed > self.entries {
                return Err(damaged("the pages hold more values than the footer says"));
            }
            self.starts.push((self.entries_passed, self.input.offset()));

            if page.is_dictionary_page() {
                if self.dictionary.replace(start..self.input.offset()).is_some_and(|first| first.start != start) {
                    return Err(damaged("it has two dictionaries"));
                }
                self.is_dictionary_given = true;
                return Ok(Some(page));
            }
            // The column reader would take an empty page for the end.
            if page.num_values() > 0 {
                let is_indexed = matches!(page.encoding(), Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
                self.waiting = Some(page);
                if is_indexed && !std::mem::replace(&mut self.is_dictionary_given, true) {
                    let missing = || damaged("a page refers to a dictionary that is missing");
                    return self.codec.read(&mut self.input.on(self.dictionary.clone().ok_or_else(missing)?));
                }
            }
        }
        Ok(self.waiting.take())
    }
}

impl Codec {
    /// The next page, or none if that is an index.
    fn read(&self, input: &mut RangeReader) -> Result<Option<Page>> {
        let header = read_header(input)?;
        if header.uncompressed_bytes.max(header.compressed_bytes) > MAX_PAGE_BYTES {
            let advice = "write smaller pages, or restore the file if it is damaged";
            return Err(Error::new(format!("a page is over {} MiB; {advice}", MAX_PAGE_BYTES >> 20)));
        }
        let stored = input.take(header.length + header.compressed_bytes as usize)?;
        // A copy, which the crate needs after our header, and which keeps values from holding on to the read buffer.
        let page = stored.map(|stored| Bytes::from([&header.copy[..], &stored[header.length..]].concat()));
        let page = page.ok_or_else(|| damaged("a page runs past its column's end"))?;

        let alone = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.compression)
            .set_total_compressed_size(page.len().try_into()?)
            .build();
        let page = alone.and_then(|alone| SerializedPageReader::new(Arc::new(page), &alone, 0, None)?.get_next_page());
        page.map_err(from_library)?.map(|page| self.check(&page).map(|()| page)).transpose()
    }

    fn check(&self, page: &Page) -> Result<()> {
        let bytes = page.buffer().len() as u64;
        match *page {
            Page::DictionaryPage { num_values, .. } => {
                let holds_strings = self.column.physical_type() == Type::BYTE_ARRAY;
                let is_whole = if holds_strings { has_strings(page) } else { u64::from(num_values) <= 8 * bytes };
                if is_whole { Ok(()) } else { Err(damaged("a dictionary is cut short")) }
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. }
                if u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len) > bytes =>
            {
                Err(damaged("a page is shorter than its levels"))
            }
            _ => Ok(()),
        }
    }
}

fn read_header(input: &mut RangeReader) -> Result<PageHeader> {
    if input.remaining() == 0 {
        return Err(damaged("the pages hold fewer values than the footer says"));
    }
    for guess in HEADER_GUESSES {
        if let Some(header) = thrift::page_header(input.peek(guess)?) {
            return Ok(header);
        }
    }
    Err(damaged(format_args!("there is no page header at byte {}", input.offset())))
}

/// Whether a dictionary has all of its strings, each after its length.
fn has_strings(dictionary: &Page) -> bool {
    let size =
        |rest: &[u8]| rest.first_chunk().and_then(|&length| (u32::from_le_bytes(length) as usize).checked_add(4));
    (0..dictionary.num_values()).try_fold(&dictionary.buffer()[..], |rest, _| rest.get(size(rest)?..)).is_some()
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> LibraryResult<Option<Page>> {
        self.0.borrow_mut().next().map_err(to_library)
    }

    fn at_record_boundary(&mut self) -> LibraryResult<bool> {
        let state = self.0.borrow();
        Ok(state.entries_passed == state.entries)
    }

    /// The crate calls this only to skip rows, which we never ask of it.
    fn peek_next_page(&mut self) -> LibraryResult<Option<PageMetadata>> {
        Err(ParquetError::General("pages cannot be looked at ahead".into()))
    }

    fn skip_next_page(&mut self) -> LibraryResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = LibraryResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
