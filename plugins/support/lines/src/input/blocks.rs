//! Hadoop's own container for Snappy and LZ4.
//!
//! A block is its length once expanded, then parts, each with its stored length before it. Lengths
//! are four bytes, big-endian.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::stored::Stored;

/// Hadoop writes 256 KiB at a time, or one longer line.
const MAX_BLOCK_BYTES: usize = 64 << 20;

/// Expands a part into a buffer, and gives its length there.
type Expand = fn(&[u8], &mut [u8]) -> io::Result<usize>;

pub struct Blocks {
    stored: Stored,
    expand: Expand,
    left_in_block: usize,
    part: Vec<u8>,
    expanded: Vec<u8>,
    unread: Range<usize>,
}

impl Blocks {
    pub fn snappy(stored: Stored) -> Self {
        Self::new(stored, |part, out| snap::raw::Decoder::new().decompress(part, out).map_err(io::Error::other))
    }

    pub fn lz4(stored: Stored) -> Self {
        Self::new(stored, |part, out| lz4_flex::block::decompress_into(part, out).map_err(io::Error::other))
    }

    fn new(stored: Stored, expand: Expand) -> Self {
        Self { stored, expand, left_in_block: 0, part: Vec::new(), expanded: Vec::new(), unread: 0..0 }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.stored.read_exact(&mut bytes)?;
        let length = Some(u32::from_be_bytes(bytes) as usize).filter(|&length| length <= MAX_BLOCK_BYTES);
        length.ok_or_else(|| io::Error::other("these are not Hadoop's blocks of at most 64 MiB"))
    }

    fn expand_part(&mut self) -> io::Result<()> {
        let length = self.length()?;
        self.part.resize(length, 0);
        self.stored.read_exact(&mut self.part)?;
        self.expanded.resize(self.expanded.len().max(self.left_in_block), 0);
        self.unread = 0..(self.expand)(&self.part, &mut self.expanded[..self.left_in_block])?;
        self.left_in_block -= self.unread.end;
        Ok(())
    }
}

impl Read for Blocks {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.left_in_block > 0 {
                self.expand_part()?;
            } else if self.stored.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.left_in_block = self.length()?;
            }
        }
        let length = (&self.expanded[self.unread.clone()]).read(out)?;
        self.unread.start += length;
        Ok(length)
    }
}
