//! Reading the wanted columns of a row group in few, large reads.
//!
//! All columns are decoded side by side, so each has a window on its bytes. The windows share a
//! budget in proportion to the columns' lengths. Columns that fit theirs are read at once, together
//! with their neighbours; the others move their windows on as their pages are used.

use std::cell::RefCell;
use std::ops::Range;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use parquet::errors::Result as LibraryResult;
use parquet::file::reader::{ChunkReader, Length};
use rowferry_sdk::{Error, File, Result};
use send_wrapper::SendWrapper;

use crate::{damaged, thrift, to_library};

const BUDGET_BYTES: u64 = 16 << 20;
const MIN_WINDOW_BYTES: u64 = 256 << 10;
const MAX_WINDOW_BYTES: u64 = 8 << 20;
/// Reading this much in vain costs less than another round trip.
const MAX_GAP_BYTES: u64 = 64 << 10;
pub const MAX_PAGE_BYTES: u64 = 256 << 20;
/// A header is short, unless it has statistics of long strings.
const HEADER_GUESSES: [u64; 3] = [1 << 10, 64 << 10, 16 << 20];

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// The most that the windows on any choice of these columns hold. A window that moves is copied.
pub fn most_held(columns: &[Range<u64>]) -> u64 {
    let least_windows: u64 = columns.iter().map(|column| length(column).min(MIN_WINDOW_BYTES)).sum();
    total_length(columns).min(BUDGET_BYTES + least_windows + 2 * MAX_WINDOW_BYTES)
}

fn total_length(columns: &[Range<u64>]) -> u64 {
    columns.iter().fold(0, |sum, column| sum.saturating_add(length(column)))
}

/// One window for each column, in the same order.
pub fn windows(file: &File, columns: &[Range<u64>]) -> Result<Vec<Window>> {
    let passes = total_length(columns).div_ceil(BUDGET_BYTES).max(1);
    let window = |column: &Range<u64>| Window {
        file: SendWrapper::new(file.clone()),
        end: column.end,
        size: length(column).div_ceil(passes).clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES),
        held: SendWrapper::new(RefCell::new((column.start, Bytes::new()))),
    };
    let windows: Vec<_> = columns.iter().map(window).collect();

    let mut whole: Vec<_> =
        columns.iter().zip(&windows).filter(|(column, window)| length(column) <= window.size).collect();
    whole.sort_by_key(|(column, _)| column.start);
    for neighbours in whole.chunk_by(|(a, _), (b, _)| b.start <= a.end + MAX_GAP_BYTES) {
        let start = neighbours[0].0.start;
        let end = neighbours.iter().fold(start, |end, (column, _)| end.max(column.end));
        let bytes = Bytes::from(file.read(start, end - start)?);
        for (column, window) in neighbours {
            window.held.borrow_mut().1 = bytes.slice((column.start - start) as usize..(column.end - start) as usize);
        }
    }
    Ok(windows)
}

/// A column's bytes, read front to back. The `parquet` crate asks for thread safety, but starts no thread.
pub struct Window {
    file: SendWrapper<File>,
    end: u64,
    size: u64,
    /// An offset in the file, and the bytes from there.
    held: SendWrapper<RefCell<(u64, Bytes)>>,
}

impl Window {
    /// The bytes from `start`: at least `least`, unless the column ends first.
    fn bytes_at(&self, start: u64, least: u64) -> Result<Bytes> {
        let (offset, bytes) = &mut *self.held.borrow_mut();
        let passed = start.checked_sub(*offset).filter(|_| start <= self.end);
        let passed = passed.ok_or_else(|| damaged("a page lies outside its column"))?;
        bytes.advance(passed.min(bytes.len() as u64) as usize);
        *offset = start;

        let held_end = start + bytes.len() as u64;
        if held_end < self.end.min(start + least) {
            let end = self.end.min((start + least).max(held_end + self.size));
            *bytes = [&bytes[..], &self.file.read(held_end, end - held_end)?].concat().into();
        }
        Ok(bytes.clone())
    }

    fn page_header(&self, start: u64) -> Result<Bytes> {
        for guess in HEADER_GUESSES {
            let bytes = self.bytes_at(start, guess)?;
            if let Some(size) = thrift::unpacked_page_size(&bytes) {
                return check_page_size(size).map(|()| bytes);
            }
        }
        Err(damaged(format_args!("there is no page header at byte {start}")))
    }

    fn page(&self, start: u64, length: usize) -> Result<Bytes> {
        check_page_size(length as u64)?;
        let bytes = self.bytes_at(start, length as u64)?;
        // A copy, since values point into their page and would keep the whole window alive.
        bytes.get(..length).map(Bytes::copy_from_slice).ok_or_else(|| damaged("a page runs past its column's end"))
    }
}

fn check_page_size(size: u64) -> Result<()> {
    if size <= MAX_PAGE_BYTES {
        return Ok(());
    }
    let limit = MAX_PAGE_BYTES >> 20;
    Err(Error::new(format!("a page is over {limit} MiB; write smaller pages, or restore the file if it is damaged")))
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for Window {
    type T = Reader<Bytes>;

    /// The page reader calls this for headers alone.
    fn get_read(&self, start: u64) -> LibraryResult<Self::T> {
        self.page_header(start).map(Buf::reader).map_err(to_library)
    }

    fn get_bytes(&self, start: u64, length: usize) -> LibraryResult<Bytes> {
        self.page(start, length).map_err(to_library)
    }
}
