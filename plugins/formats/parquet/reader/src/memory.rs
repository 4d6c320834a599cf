//! What reading a row group holds, as far as the footer tells, and how to keep that within the plugin's memory.

use parquet::basic::{Encoding, PageType, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use rowferry_columnar::RangeReader;
use rowferry_columnar::memory::{limit, shares, total};
use rowferry_sdk::{Chunk, Context};

use crate::decode::pages::MAX_PAGE_BYTES;
use crate::metadata::footer::{Footer, RowGroup};

/// What Java's library and Impala aim for. Their older versions do not count their pages.
const USUAL_PAGE_BYTES: u64 = 1 << 20;
const DECODER_BYTES: u64 = 16 << 10;
/// The read buffers share this, and so much more for each column that wide tables do not take small reads.
const BUFFERS_BYTES: u64 = 16 << 20;
const BUFFER_BYTES_PER_COLUMN: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub struct Budget {
    /// The footer and a batch.
    held_throughout: u64,
    /// Half of the rest, since the footer gives only the mean size of a column's pages.
    for_columns: u64,
}

/// How some leaves of a row group are read.
pub struct Plan {
    pub buffer_bytes: u64,
    /// For each leaf that cannot keep its pages, how much it may [read ahead](crate::decode::read_ahead).
    pub read_ahead: Vec<Option<u64>>,
    /// About the most that the scan holds.
    pub bytes: u64,
}

impl Budget {
    pub fn new(metadata: &ParquetMetaData, context: &Context) -> Self {
        // The decoded values, which for short strings take more room than the text, then the batch.
        let held_throughout = metadata.memory_size() as u64 + 4 * context.batch_bytes as u64;
        let limit = limit(context);
        Self { held_throughout, for_columns: (limit.saturating_sub(held_throughout) / 2).max(limit / 8) }
    }

    /// `leaves` are places among the file's.
    pub fn plan(self, metadata: &ParquetMetaData, group: &RowGroup, leaves: &[usize]) -> Plan {
        let lengths: Vec<_> = leaves.iter().map(|&leaf| group.leaves[leaf].end - group.leaves[leaf].start).collect();
        let for_buffers =
            BUFFERS_BYTES + lengths.iter().map(|&length| length.min(BUFFER_BYTES_PER_COLUMN)).sum::<u64>();
        let buffer_bytes = RangeReader::size_within(&lengths, for_buffers.min(self.for_columns / 4));

        let writer = metadata.file_metadata().created_by().unwrap_or_default();
        let has_usual_pages = writer.starts_with("parquet-mr") || writer.starts_with("impala");
        let (mut needs, mut largest_page) = (Vec::new(), 0);
        for (&leaf, &length) in leaves.iter().zip(&lengths) {
            let stored = metadata.row_group(group.index).column(leaf);
            let (held, page) = uncompressed(stored, group.leaves[leaf].start, length, has_usual_pages);
            needs.push(length.min(buffer_bytes) + held + DECODER_BYTES);
            largest_page = largest_page.max(page);
        }

        // Whichever leaf is reading ahead holds its pages meanwhile, so the largest need cannot be saved.
        let most = self.for_columns + needs.iter().max().unwrap_or(&0);
        let given = if total(&needs) <= most { needs.clone() } else { shares(&needs, self.for_columns) };
        let read_ahead = given.iter().zip(&needs).map(|(&share, &need)| (share < need).then_some(share)).collect();
        // One page at a time is also held compressed, as fetched and as handed on, and a buffer that is refilled is copied.
        let moving =
            2 * largest_page + if lengths.iter().any(|&length| length > buffer_bytes) { buffer_bytes } else { 0 };
        Plan { buffer_bytes, read_ahead, bytes: self.held_throughout + total(&needs).min(most) + moving }
    }
}

/// One for each row group, with the memory for reading all columns.
pub fn chunks(footer: &Footer, context: &Context) -> Vec<Chunk> {
    let budget = Budget::new(&footer.metadata, context);
    let leaves = Vec::from_iter(0..footer.metadata.file_metadata().schema_descr().num_columns());
    let chunk = |group: &RowGroup| {
        let mut chunk = group.chunk();
        chunk.memory = budget.plan(&footer.metadata, group, &leaves).bytes;
        chunk
    };
    footer.row_groups.iter().map(chunk).collect()
}

/// What a leaf's decoder holds, and its largest page. The leaf is stored in `length` bytes from `start`.
fn uncompressed(leaf: &ColumnChunkMetaData, start: u64, length: u64, has_usual_pages: bool) -> (u64, u64) {
    let all = u64::try_from(leaf.uncompressed_size()).unwrap_or(0);
    let is_indexed = |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
    let dictionary = match u64::try_from(leaf.data_page_offset()).unwrap_or(0).saturating_sub(start) {
        // Older writers do not say where it ends.
        0 if leaf.encodings().any(is_indexed) => USUAL_PAGE_BYTES.min(all / 2),
        // What compression saved may all have been saved in the dictionary, as indexes hardly compress.
        compressed => compressed
            .saturating_mul(all.div_ceil(length.max(1)))
            .min(compressed.saturating_add(all.saturating_sub(length))),
    };
    let dictionary = dictionary.min(all).min(MAX_PAGE_BYTES);
    let page = page_bytes(leaf, all - dictionary, has_usual_pages).min(MAX_PAGE_BYTES);
    // A batch may span two pages, and a dictionary of strings has an index beside its bytes.
    let index = match leaf.column_type() {
        Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => {
            (2 * dictionary).min(leaf.num_values().unsigned_abs().saturating_mul(16))
        }
        _ => 0,
    };
    ((all - dictionary).min(2 * page) + dictionary + index, page.max(dictionary))
}

fn page_bytes(leaf: &ColumnChunkMetaData, uncompressed: u64, has_usual_pages: bool) -> u64 {
    let counts = leaf.page_encoding_stats().into_iter().flatten();
    let data_pages = counts.filter(|pages| pages.page_type != PageType::DICTIONARY_PAGE);
    match data_pages.map(|pages| u64::from(pages.count.unsigned_abs())).sum() {
        0 if has_usual_pages => uncompressed.min(USUAL_PAGE_BYTES),
        pages => uncompressed / u64::max(pages, 1),
    }
}
