//! A column's unpacked pages, checked for what the `parquet` crate's decoders take on trust.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as LibraryResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use rowferry_sdk::{Error, Result};

use crate::fetch::Window;
use crate::from_library;

pub struct Pages {
    reader: SerializedPageReader<Window>,
    /// How many values and nulls the footer says are still to come.
    entries_left: i64,
    holds_strings: bool,
    has_dictionary: bool,
}

impl Pages {
    pub fn new(leaf: &ColumnChunkMetaData, extent: &Range<u64>, window: Window) -> Result<Self> {
        let refused = |name| {
            Error::new(format!("compression {name} is not supported; write the table with snappy, gzip, zstd or lz4"))
        };
        let compression = match leaf.compression() {
            Compression::LZO => return Err(refused("lzo")),
            Compression::BROTLI(_) => return Err(refused("brotli")),
            supported => supported,
        };
        let checked = ColumnChunkMetaData::builder(leaf.column_descr_ptr())
            .set_compression(compression)
            .set_data_page_offset(extent.start.try_into()?)
            .set_total_compressed_size((extent.end - extent.start).try_into()?)
            .build();
        let reader = checked.and_then(|leaf| SerializedPageReader::new(Arc::new(window), &leaf, 0, None));
        Ok(Self {
            reader: reader.map_err(from_library)?,
            entries_left: leaf.num_values(),
            holds_strings: leaf.column_descr().physical_type() == Type::BYTE_ARRAY,
            has_dictionary: false,
        })
    }

    fn check(&mut self, page: &Page) -> Result<(), &'static str> {
        let bytes = page.buffer().len() as u64;
        if page.is_dictionary_page() {
            self.has_dictionary = true;
            let is_whole =
                if self.holds_strings { has_strings(page) } else { u64::from(page.num_values()) <= 8 * bytes };
            return if is_whole { Ok(()) } else { Err("a dictionary is cut short") };
        }
        self.entries_left -= i64::from(page.num_values());
        match *page {
            _ if self.entries_left < 0 => Err("the pages hold more values than the footer says"),
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. }
                if u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len) > bytes =>
            {
                Err("a page is shorter than its levels")
            }
            _ if !self.has_dictionary
                && matches!(page.encoding(), Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY) =>
            {
                Err("a page refers to a dictionary that is missing")
            }
            _ => Ok(()),
        }
    }
}

/// Whether a dictionary has all of its strings, each after its length.
fn has_strings(dictionary: &Page) -> bool {
    let size =
        |rest: &[u8]| rest.first_chunk().and_then(|&length| (u32::from_le_bytes(length) as usize).checked_add(4));
    (0..dictionary.num_values()).try_fold(&dictionary.buffer()[..], |rest, _| rest.get(size(rest)?..)).is_some()
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> LibraryResult<Option<Page>> {
        while self.entries_left > 0 {
            let missing = || ParquetError::General("the pages hold fewer values than the footer says".into());
            let page = self.reader.get_next_page()?.ok_or_else(missing)?;
            self.check(&page).map_err(|cause| ParquetError::General(cause.into()))?;
            // The column reader would take an empty page for the end.
            if page.is_dictionary_page() || page.num_values() > 0 {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    fn at_record_boundary(&mut self) -> LibraryResult<bool> {
        Ok(self.entries_left == 0)
    }

    fn peek_next_page(&mut self) -> LibraryResult<Option<PageMetadata>> {
        self.reader.peek_next_page()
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
