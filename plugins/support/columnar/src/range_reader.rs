//! Reading many ranges of a file side by side, in bounded memory and few requests.

use std::ops::Range;

use bytes::{Buf, Bytes};
use rowferry_sdk::{File, Result};

use crate::memory;

const MIN_BYTES: u64 = 4 << 10;
/// What the SDK asks of the host in one call.
const MAX_BYTES: u64 = 8 << 20;
/// Reading this much in vain costs less than another round trip.
const MAX_GAP_BYTES: u64 = 64 << 10;

/// A range of a file, read front to back.
#[derive(Clone)]
pub struct RangeReader {
    file: File,
    /// What is not yet taken.
    rest: Range<u64>,
    /// How far it reads ahead.
    size: u64,
    /// The start of `rest`.
    held: Bytes,
}

impl RangeReader {
    /// Reads nothing yet.
    pub fn new(file: &File, range: Range<u64>, size: u64) -> Self {
        Self { file: file.clone(), rest: range, size: size.clamp(MIN_BYTES, MAX_BYTES), held: Bytes::new() }
    }

    /// The size with which readers of ranges of these lengths hold about `budget` together.
    pub fn size_within(lengths: &[u64], budget: u64) -> u64 {
        memory::ceiling(lengths, budget).clamp(MIN_BYTES, MAX_BYTES)
    }

    /// Fills those of one file's readers that can hold their whole range, neighbours in one read.
    pub fn fill_small<'a>(readers: impl Iterator<Item = &'a mut Self>) -> Result<()> {
        let mut small: Vec<_> = readers.filter(|reader| (1..=reader.size).contains(&reader.remaining())).collect();
        small.sort_by_key(|reader| reader.rest.start);
        for neighbours in small.chunk_by_mut(|left, right| right.rest.start <= left.rest.end + MAX_GAP_BYTES) {
            let start = neighbours[0].rest.start;
            let end = neighbours.iter().fold(start, |end, reader| end.max(reader.rest.end));
            let bytes = Bytes::from(neighbours[0].file.read(start, end - start)?);
            for Self { rest, held, .. } in neighbours {
                *held = bytes.slice((rest.start - start) as usize..(rest.end - start) as usize);
            }
        }
        Ok(())
    }

    /// Where in the file the next byte is.
    pub fn offset(&self) -> u64 {
        self.rest.start
    }

    pub fn remaining(&self) -> u64 {
        self.rest.end - self.rest.start
    }

    /// Another reader of the same file, which reads its range at once.
    pub fn on(&self, range: Range<u64>) -> Self {
        Self::new(&self.file, range, MAX_BYTES)
    }

    /// Goes back to an earlier offset, and lets go of its bytes.
    pub fn rewind(&mut self, offset: u64) {
        (self.rest.start, self.held) = (offset, Bytes::new());
    }

    /// The next bytes: at least `least`, unless the range ends first.
    pub fn peek(&mut self, least: u64) -> Result<&[u8]> {
        let held = self.held.len() as u64;
        if held < least.min(self.remaining()) {
            let more = self.file.read(self.rest.start + held, least.max(self.size).min(self.remaining() - held))?;
            self.held = if held == 0 { more.into() } else { [&self.held[..], &more].concat().into() };
        }
        Ok(&self.held)
    }

    /// Takes as many bytes as are at hand, and none only at the end.
    pub fn take_some(&mut self) -> Result<Bytes> {
        self.rest.start += self.peek(1)?.len() as u64;
        Ok(std::mem::take(&mut self.held))
    }

    /// None if fewer are left.
    pub fn take(&mut self, length: usize) -> Result<Option<Bytes>> {
        if length as u64 > self.remaining() {
            return Ok(None);
        }
        let taken = if length <= self.held.len() { self.held.split_to(length) } else { self.take_past_held(length)? };
        self.rest.start += length as u64;
        Ok(Some(taken))
    }

    fn take_past_held(&mut self, length: usize) -> Result<Bytes> {
        let mut taken = Vec::with_capacity(length);
        taken.extend_from_slice(&std::mem::take(&mut self.held));
        let (start, missing) = (self.rest.start + taken.len() as u64, length - taken.len());
        let is_large = missing as u64 >= self.size;
        let wanted = if is_large { missing as u64 + self.size } else { self.size };
        let mut read = Bytes::from(self.file.read(start, wanted.min(self.rest.end - start))?);
        taken.extend_from_slice(&read[..missing]);
        read.advance(missing);
        // A view would keep all that was read alive.
        self.held = if is_large { Bytes::copy_from_slice(&read) } else { read };
        Ok(taken.into())
    }
}

/// On bytes that have been read.
impl From<Bytes> for RangeReader {
    fn from(held: Bytes) -> Self {
        Self { file: File::from_bytes("", Vec::new()), rest: 0..held.len() as u64, size: MIN_BYTES, held }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::*;

    #[test]
    fn any_steps_give_the_files_bytes_and_read_each_once() {
        let (mut random, mut content) = (fastrand::Rng::with_seed(1), vec![0; 100_000]);
        random.fill(&mut content);
        for _ in 0..200 {
            let (inner, read) = (File::from_bytes("inner", content.clone()), Rc::new(Cell::new(0)));
            let counter = read.clone();
            let file = File::new("counted", inner.size(), move |offset, length| {
                counter.set(counter.get() + length as usize);
                inner.read(offset, length.into())
            });
            let (start, end) = (random.usize(..50_000), random.usize(50_000..=content.len()));
            let mut reader = RangeReader::new(&file, start as u64..end as u64, random.u64(..60_000));
            RangeReader::fill_small([&mut reader].into_iter()).unwrap();
            let mut rest = &content[start..end];
            while !rest.is_empty() {
                let length = random.usize(..30_000) >> random.u32(..12);
                match random.u8(..5) {
                    0 => assert!(reader.peek(length as u64).unwrap().starts_with(&rest[..length.min(rest.len())])),
                    1 => rest = rest.strip_prefix(&reader.take_some().unwrap()[..]).unwrap(),
                    _ => assert_eq!(reader.take(length).unwrap().as_deref(), rest.split_off(..length)),
                }
                assert_eq!(reader.remaining(), rest.len() as u64);
            }
            assert_eq!(read.get(), end - start);
        }
    }
}
