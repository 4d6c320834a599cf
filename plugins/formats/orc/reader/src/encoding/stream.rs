//! The bytes of one stream, decompressed a block at a time.

use bytes::{Buf, Bytes};
use rowferry_columnar::RangeReader;
use rowferry_sdk::Result;

use super::Compression;
use crate::damaged;

const HEADER_BYTES: usize = 3;

#[derive(Clone)]
pub struct Stream {
    compression: Option<Compression>,
    /// The blocks after the current one, as they are stored.
    stored: RangeReader,
    block: Bytes,
    position: usize,
    /// For a read that spans blocks.
    joined: Vec<u8>,
}

impl Stream {
    pub fn new(stored: RangeReader, compression: Option<Compression>) -> Self {
        Self { compression, stored, block: Bytes::new(), position: 0, joined: Vec::new() }
    }

    /// If it is not, the current block has a byte to read afterwards.
    pub fn is_finished(&mut self) -> Result<bool> {
        while self.position == self.block.len() {
            if self.stored.remaining() == 0 {
                return Ok(true);
            }
            (self.block, self.position) = (Bytes::new(), 0);
            self.block = self.next_block()?;
        }
        Ok(false)
    }

    fn next_block(&mut self) -> Result<Bytes> {
        let Some(compression) = self.compression else { return self.stored.take_some() };
        let mut header = self.stored.take(HEADER_BYTES)?.ok_or_else(|| damaged("a block's header is cut short"))?;
        let header = header.get_uint_le(HEADER_BYTES);
        let (length, is_plain) = ((header >> 1) as usize, header & 1 == 1);
        let block = self.stored.take(length)?.ok_or_else(|| damaged("a block is longer than its stream"))?;
        if is_plain { Ok(block) } else { compression.decompress(&block).map(Bytes::from) }
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        if self.is_finished()? { Err(damaged("a stream ends before its last value")) } else { Ok(()) }
    }

    /// Consumes what is left of the current block.
    pub fn rest_of_block(&mut self) -> &[u8] {
        &self.block[std::mem::replace(&mut self.position, self.block.len())..]
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        if self.position == self.block.len() {
            self.refill()?;
        }
        self.position += 1;
        Ok(self.block[self.position - 1])
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&[u8]> {
        if length <= self.block.len() - self.position {
            self.position += length;
            return Ok(&self.block[self.position - length..self.position]);
        }
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        self.append_to(&mut joined, length)?;
        self.joined = joined;
        Ok(&self.joined)
    }

    /// Grows `out` only as bytes arrive, so a damaged length cannot exhaust the memory.
    pub fn append_to(&mut self, out: &mut Vec<u8>, length: usize) -> Result<()> {
        self.pass(length, |piece| out.extend_from_slice(piece))
    }

    pub fn skip(&mut self, length: usize) -> Result<()> {
        self.pass(length, |_| {})
    }

    #[inline]
    fn pass(&mut self, mut length: usize, mut visit: impl FnMut(&[u8])) -> Result<()> {
        while length > 0 {
            self.refill()?;
            let piece = length.min(self.block.len() - self.position);
            visit(&self.block[self.position..][..piece]);
            self.position += piece;
            length -= piece;
        }
        Ok(())
    }

    /// A base-128 number of up to 64 bits, low digits first.
    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        self.wide_varint()?.try_into().map_err(|_| damaged("a number has over 64 bits"))
    }

    /// A base-128 number of up to 128 bits, low digits first.
    #[inline]
    pub fn wide_varint(&mut self) -> Result<u128> {
        // Most numbers end within nine digits, and 128-bit shifts are slow in WASM.
        let mut low = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            low |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(low.into());
            }
        }
        let mut number = u128::from(low);
        for shift in (63..u128::BITS).step_by(7) {
            let byte = self.byte()?;
            let digit = u128::from(byte & 0x7f);
            if digit.leading_zeros() < shift {
                break;
            }
            number |= digit << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(damaged("a number has over 128 bits"))
    }
}
