//! Run-length encoded streams, with a look ahead.

use rowferry_sdk::Result;

use super::{RleVersion, Sign, Stream, integers};

/// Appends the values of a stream's next run.
type DecodeRun<T> = fn(&mut Stream, &mut Vec<T>) -> Result<()>;

/// Values that can be looked at before they are taken, which is how a batch is sized.
pub struct Runs<T> {
    stream: Stream,
    decode_run: DecodeRun<T>,
    decoded: Vec<T>,
    taken: usize,
    /// How many values may be left over at the end.
    padding: usize,
}

impl<T> Runs<T> {
    fn new(stream: Stream, decode_run: DecodeRun<T>) -> Self {
        Self { stream, decode_run, decoded: Vec::new(), taken: 0, padding: 0 }
    }

    pub fn peek(&mut self, count: usize) -> Result<&[T]> {
        if self.decoded.len() - self.taken < count {
            self.decoded.drain(..std::mem::take(&mut self.taken));
            while self.decoded.len() < count {
                (self.decode_run)(&mut self.stream, &mut self.decoded)?;
            }
        }
        Ok(&self.decoded[self.taken..][..count])
    }

    /// Fewer only at the end.
    pub fn peek_at_most(&mut self, count: usize) -> Result<&[T]> {
        while self.decoded.len() - self.taken < count && !self.stream.is_finished()? {
            self.peek(self.decoded.len() - self.taken + 1)?;
        }
        self.peek(count.min(self.decoded.len() - self.taken))
    }

    pub fn take(&mut self, count: usize) -> Result<&[T]> {
        self.peek(count)?;
        self.taken += count;
        Ok(&self.decoded[self.taken - count..self.taken])
    }

    /// Takes as many values as are at hand, and none only at the end.
    pub fn take_some(&mut self) -> Result<&[T]> {
        if self.taken == self.decoded.len() && !self.stream.is_finished()? {
            self.peek(1)?;
        }
        self.take(self.decoded.len() - self.taken)
    }

    pub fn is_finished(&mut self) -> Result<bool> {
        Ok(self.decoded.len() - self.taken <= self.padding && self.stream.is_finished()?)
    }
}

impl Runs<u8> {
    pub fn bytes(stream: Stream) -> Self {
        Self::new(stream, |stream, out| byte_run(stream, |byte| out.push(byte)))
    }
}

impl Runs<bool> {
    /// Eight to a byte, the first in the highest bit.
    pub fn booleans(stream: Stream) -> Self {
        let bits = |stream: &mut Stream, out: &mut Vec<bool>| {
            byte_run(stream, |byte| out.extend([7, 6, 5, 4, 3, 2, 1, 0].map(|bit| byte >> bit & 1 == 1)))
        };
        Self { padding: 7, ..Self::new(stream, bits) }
    }
}

impl Runs<i64> {
    /// An unsigned value of 2^63 or more comes out negative, as in Java.
    pub fn integers(stream: Stream, version: RleVersion, sign: Sign) -> Self {
        Self::new(
            stream,
            match (version, sign) {
                (RleVersion::V1, Sign::Signed) => integers::run_v1::<true>,
                (RleVersion::V1, Sign::Unsigned) => integers::run_v1::<false>,
                (RleVersion::V2, Sign::Signed) => integers::run_v2::<true>,
                (RleVersion::V2, Sign::Unsigned) => integers::run_v2::<false>,
            },
        )
    }
}

fn byte_run(stream: &mut Stream, emit: impl FnMut(u8)) -> Result<()> {
    match integers::Header::read(stream)? {
        integers::Header::Repeat(count) => std::iter::repeat_n(stream.byte()?, count).for_each(emit),
        integers::Header::Literals(count) => stream.take(count)?.iter().copied().for_each(emit),
    }
    Ok(())
}
