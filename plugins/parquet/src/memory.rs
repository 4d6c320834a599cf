//! About how much a scan of all columns holds, as far as the footer tells.

use parquet::basic::{Compression, PageType};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use crate::fetch::{self, MAX_PAGE_BYTES};
use crate::footer::RowGroup;

/// What Java's library and Impala aim for. Their older versions do not count their pages.
const USUAL_PAGE_BYTES: u64 = 1 << 20;
const ZSTD_STATE_BYTES: u64 = 160 << 10;
const DECODER_BYTES: u64 = 16 << 10;

/// The decoded values, which for short strings take more room than the text, then the batch.
pub fn of_batches(batch_bytes: usize) -> u64 {
    4 * batch_bytes as u64
}

pub fn of_row_group(metadata: &ParquetMetaData, group: &RowGroup) -> u64 {
    let writer = metadata.file_metadata().created_by().unwrap_or_default();
    let has_usual_pages = writer.starts_with("parquet-mr") || writer.starts_with("impala");
    let (mut held, mut largest_page) = (fetch::most_held(&group.leaves), 0);
    for (leaf, extent) in metadata.row_group(group.index).columns().iter().zip(&group.leaves) {
        let unpacked = u64::try_from(leaf.uncompressed_size()).unwrap_or(0);
        let page = page_bytes(leaf, unpacked, has_usual_pages).min(MAX_PAGE_BYTES);
        let packed_dictionary = u64::try_from(leaf.data_page_offset()).unwrap_or(0).saturating_sub(extent.start);
        let ratio = unpacked.div_ceil((extent.end - extent.start).max(1));
        let dictionary = packed_dictionary.saturating_mul(ratio).min(unpacked).min(MAX_PAGE_BYTES);
        let codec = if matches!(leaf.compression(), Compression::ZSTD(_)) { ZSTD_STATE_BYTES } else { 0 };
        // A batch may span two pages, and a dictionary has an index beside its bytes.
        held += unpacked.min(2 * page) + 3 * dictionary + codec + DECODER_BYTES;
        largest_page = largest_page.max(page);
    }
    // One page at a time is also held packed, as fetched and as handed on.
    held + 2 * largest_page
}

fn page_bytes(leaf: &ColumnChunkMetaData, unpacked: u64, has_usual_pages: bool) -> u64 {
    let counts = leaf.page_encoding_stats().into_iter().flatten();
    let data_pages = counts.filter(|pages| pages.page_type != PageType::DICTIONARY_PAGE);
    match data_pages.map(|pages| u64::from(pages.count.unsigned_abs())).sum() {
        0 if has_usual_pages => unpacked.min(USUAL_PAGE_BYTES),
        pages => unpacked / u64::max(pages, 1),
    }
}
