//! The end of a file, which lists its columns and row groups.

use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use rowferry_columnar::changed;
use rowferry_sdk::{Chunk, Error, File, Result, Schema};

use crate::metadata::schema::{self, Node};
use crate::metadata::thrift;
use crate::settings::Assumptions;
use crate::time::rules::TimeRules;
use crate::{damaged, from_library};

const MAGIC: &[u8] = b"PAR1";
const MAGIC_BYTES: u64 = 4;
/// The footer's length, then the magic.
const TRAILER_BYTES: u64 = 8;
/// Holds most footers whole, which saves a second read.
const FIRST_READ_BYTES: u64 = 64 << 10;
const MAX_FOOTER_BYTES: u64 = 64 << 20;

pub struct Footer {
    pub metadata: ParquetMetaData,
    pub columns: Vec<Node>,
    /// Those that have rows.
    pub row_groups: Vec<RowGroup>,
}

pub struct RowGroup {
    /// Its place in `metadata`.
    pub index: usize,
    pub first_row: u64,
    pub rows: u64,
    /// Where each leaf column's pages lie.
    pub leaves: Vec<Range<u64>>,
}

impl Footer {
    pub fn read(file: &File, assumptions: &Assumptions) -> Result<Self> {
        let bytes = read_bytes(file)?;
        let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(&thrift::footer(&bytes)?, Some(&options))
            .map_err(from_library)?;
        let time_rules = TimeRules::new(metadata.file_metadata(), assumptions);
        let columns = schema::columns(metadata.file_metadata().schema(), &time_rules)?;
        let row_groups = row_groups(&metadata, file.size() - TRAILER_BYTES - bytes.len() as u64)?;
        Ok(Self { metadata, columns, row_groups })
    }

    pub fn schema(&self) -> Schema {
        self.columns.iter().map(Node::field).collect()
    }

    /// The place in `row_groups` of a chunk.
    pub fn find(&self, chunk: &Chunk) -> Result<usize> {
        let place = |chunk: &Chunk| (chunk.offset, chunk.length, chunk.rows);
        let found = self.row_groups.binary_search_by_key(&chunk.first_row, |group| Some(group.first_row)).ok();
        found.filter(|&index| place(&self.row_groups[index].chunk()) == place(chunk)).ok_or_else(changed)
    }
}

impl RowGroup {
    pub fn chunk(&self) -> Chunk {
        let start = self.leaves.iter().map(|range| range.start).min().unwrap_or(0);
        let end = self.leaves.iter().map(|range| range.end).max().unwrap_or(0);
        Chunk::new(start, end - start).with_rows(self.first_row, self.rows)
    }
}

fn read_bytes(file: &File) -> Result<Vec<u8>> {
    let size = file.size();
    let mut tail = file.read(size.saturating_sub(FIRST_READ_BYTES), size.min(FIRST_READ_BYTES))?;
    let length = match tail[..] {
        [.., a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
        [.., b'P', b'A', b'R', b'E'] => return Err(thrift::encrypted()),
        _ if MAGIC.starts_with(&file.read(0, size.min(MAGIC_BYTES))?) => {
            return Err(Error::new("the file has no footer: it is cut short, or is still being written"));
        }
        _ => return Err(Error::new("this is not a Parquet file; check the path and the format")),
    };
    if MAGIC_BYTES + length + TRAILER_BYTES > size {
        return Err(damaged(format_args!("a footer of {length} bytes cannot be in a file of {size}")));
    }
    if length > MAX_FOOTER_BYTES {
        let limit = MAX_FOOTER_BYTES >> 20;
        return Err(Error::new(format!("its footer is over {limit} MiB; write it with fewer, larger row groups")));
    }
    tail.truncate(tail.len() - TRAILER_BYTES as usize);
    match tail.len().checked_sub(length as usize) {
        Some(start) => Ok(tail.split_off(start)),
        None => file.read(size - TRAILER_BYTES - length, length),
    }
}

fn row_groups(metadata: &ParquetMetaData, data_end: u64) -> Result<Vec<RowGroup>> {
    let (mut groups, mut first_row) = (Vec::new(), 0_u64);
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let miscounted = || damaged(format_args!("row group {} claims {} rows", index + 1, group.num_rows()));
        let rows = u64::try_from(group.num_rows()).map_err(|_| miscounted())?;
        if rows > 0 {
            let leaves = group.columns().iter().map(|leaf| extent(leaf, data_end)).collect::<Result<_>>()?;
            groups.push(RowGroup { index, first_row, rows, leaves });
            first_row = first_row.checked_add(rows).ok_or_else(miscounted)?;
        } else if group.columns().iter().any(|leaf| leaf.num_values() != 0) {
            return Err(miscounted());
        }
    }
    // Early versions of Rust's writer left the total at 0.
    match metadata.file_metadata().num_rows() {
        total if total == 0 || u64::try_from(total) == Ok(first_row) => Ok(groups),
        total => Err(damaged(format_args!("the footer counts {total} rows, but its row groups {first_row}"))),
    }
}

fn extent(leaf: &ColumnChunkMetaData, data_end: u64) -> Result<Range<u64>> {
    if leaf.file_path().is_some_and(|path| !path.is_empty()) {
        return Err(Error::new("it only describes other files, as _metadata does; read those instead"));
    }
    // Some writers give an offset of 0 for a dictionary that they do not have.
    let start = leaf.dictionary_page_offset().filter(|&offset| offset != 0).unwrap_or(leaf.data_page_offset());
    match (u64::try_from(start), u64::try_from(leaf.compressed_size())) {
        (Ok(start @ MAGIC_BYTES..), Ok(length)) if start + length <= data_end => Ok(start..start + length),
        _ => Err(damaged(format_args!("column {} lies outside the file's data", leaf.column_path().string()))),
    }
}
