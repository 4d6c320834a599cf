//! A range of a file as a stream.

use std::fmt;
use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;

use rowferry_sdk::{Error, File};

/// Pieces start small, since often only a line or two are wanted.
const FIRST_PIECE_BYTES: u64 = 64 << 10;
const MAX_PIECE_BYTES: u64 = 4 << 20;

pub struct Stored {
    file: File,
    unread: Range<u64>,
    piece: Cursor<Vec<u8>>,
}

impl Stored {
    pub fn new(file: &File, range: Range<u64>) -> Self {
        Self { file: file.clone(), unread: range, piece: Cursor::default() }
    }

    /// Moves what is left to a new stream.
    pub fn take_rest(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.file, 0..0))
    }
}

impl BufRead for Stored {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece.fill_buf()?.is_empty() && !self.unread.is_empty() {
            let last_length = std::mem::take(&mut self.piece).into_inner().len() as u64;
            let length = (8 * last_length).clamp(FIRST_PIECE_BYTES, MAX_PIECE_BYTES);
            let length = length.min(self.unread.end - self.unread.start);
            let piece = self.file.read(self.unread.start, length);
            self.piece = Cursor::new(piece.map_err(carried)?);
            self.unread.start += length;
        }
        self.piece.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.piece.consume(length);
    }
}

impl Read for Stored {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.piece.read(out)
    }
}

#[derive(Debug)]
struct Carried(Error);

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

/// Carries an error through a decompressor, so that one of the host's can still be retried.
pub fn carried(error: Error) -> io::Error {
    io::Error::other(Carried(error))
}

/// The error of a stream that began as [`Stored`]. What was not [`carried`] is a decompressor's.
#[cold]
pub fn failure(error: io::Error) -> Error {
    match error.downcast::<Carried>() {
        Ok(Carried(error)) => error,
        Err(error) => Error::new(format!(
            "cannot decompress it ({error}); restore the file if it is cut short or damaged, or else set compression"
        )),
    }
}
