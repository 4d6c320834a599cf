//! One stream of a stripe, compressed block by block as it fills.

use rowferry_columnar::{Codec, Compressor};
use rowferry_sdk::Result;

use super::runs;

pub const BLOCK_BYTES: usize = 256 << 10;

/// How a stream's values are encoded, which decides what a reader needs to find one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Raw,
    Runs,
    Bits,
}

/// A place in a stream. A run always starts there.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    block: usize,
    byte: usize,
    bit: usize,
}

#[derive(Default)]
pub struct Stream {
    /// Encoded, and not yet compressed.
    pub plain: Vec<u8>,
    /// Those that do not yet fill a byte.
    bits: Vec<bool>,
    blocks: Vec<Vec<u8>>,
    stored_bytes: usize,
}

impl Stream {
    /// The blocks of a message.
    pub fn store(message: Vec<u8>, compressor: &mut Compressor, pieces: &mut Vec<Vec<u8>>) -> Result<u64> {
        Self { plain: message, ..Self::default() }.finish(compressor, pieces)
    }

    pub fn add_bits(&mut self, bits: impl Iterator<Item = bool>) {
        self.bits.extend(bits);
        let (whole, rest) = self.bits.as_chunks::<8>();
        let pack = |bits: &[bool; 8]| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        runs::bytes(&whole.iter().map(pack).collect::<Vec<_>>(), &mut self.plain);
        self.bits = rest.to_vec();
    }

    /// Compresses the blocks that are full.
    pub fn settle(&mut self, compressor: &mut Compressor) -> Result<()> {
        self.compress(self.plain.len() / BLOCK_BYTES * BLOCK_BYTES, compressor)
    }

    /// Where the next value will be, once the stream is settled.
    pub fn mark(&self) -> Mark {
        Mark { block: self.stored_bytes, byte: self.plain.len(), bit: self.bits.len() }
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        self.stored_bytes + self.plain.capacity()
    }

    /// Gives its length.
    pub fn finish(mut self, compressor: &mut Compressor, pieces: &mut Vec<Vec<u8>>) -> Result<u64> {
        self.add_bits(std::iter::repeat_n(false, (8 - self.bits.len()) % 8));
        self.compress(self.plain.len(), compressor)?;
        pieces.append(&mut self.blocks);
        Ok(self.stored_bytes as u64)
    }

    fn compress(&mut self, length: usize, compressor: &mut Compressor) -> Result<()> {
        if length == 0 {
            return Ok(());
        }
        for plain in self.plain[..length].chunks(BLOCK_BYTES) {
            let header_bytes = if compressor.codec() == Codec::None { 0 } else { 3 };
            let compressed = compressor.compress(plain)?;
            let (body, is_plain) = if compressed.len() < plain.len() { (compressed, false) } else { (plain, true) };
            let header = (body.len() << 1 | usize::from(is_plain)).to_le_bytes();
            self.blocks.push([&header[..header_bytes], body].concat());
            self.stored_bytes += header_bytes + body.len();
        }
        self.plain = self.plain[length..].to_vec();
        Ok(())
    }
}

impl Mark {
    /// Appends it as the row index spells it.
    pub fn write(self, shape: Shape, codec: Codec, positions: &mut Vec<u64>) {
        let Self { block, byte, bit } = self;
        let start = if codec == Codec::None { &[block + byte][..] } else { &[block, byte] };
        let within = match shape {
            Shape::Raw => &[][..],
            Shape::Runs => &[0],
            Shape::Bits => &[0, bit],
        };
        positions.extend(start.iter().chain(within).map(|&position| position as u64));
    }
}
