//! The codecs. Each block is compressed alone.

use std::io::Read;

use flate2::bufread::{DeflateEncoder, GzEncoder};
use rowferry_sdk::Result;

/// Higher levels take far longer, and save little on values that are encoded already.
const DEFLATE_LEVEL: flate2::Compression = flate2::Compression::new(3);
const ZSTD_LEVEL: i32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    None,
    Deflate,
    Gzip,
    Snappy,
    Zstd,
    Lz4,
}

pub struct Compressor {
    codec: Codec,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    compressed: Vec<u8>,
}

impl Compressor {
    pub fn new(codec: Codec) -> Result<Self> {
        let zstd = (codec == Codec::Zstd).then(|| zstd::bulk::Compressor::new(ZSTD_LEVEL)).transpose()?;
        Ok(Self { codec, snappy: snap::raw::Encoder::new(), zstd, compressed: Vec::new() })
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    pub fn compress<'a>(&'a mut self, plain: &'a [u8]) -> Result<&'a [u8]> {
        let compressed = &mut self.compressed;
        let length = match (self.codec, &mut self.zstd) {
            (Codec::Deflate, _) => refill(compressed, DeflateEncoder::new(plain, DEFLATE_LEVEL))?,
            (Codec::Gzip, _) => refill(compressed, GzEncoder::new(plain, DEFLATE_LEVEL))?,
            (Codec::Snappy, _) => {
                self.snappy.compress(plain, room(compressed, snap::raw::max_compress_len(plain.len())))?
            }
            (Codec::Lz4, _) => {
                let most = lz4_flex::block::get_maximum_output_size(plain.len());
                lz4_flex::block::compress_into(plain, room(compressed, most))?
            }
            (_, Some(zstd)) => {
                zstd.compress_to_buffer(plain, room(compressed, zstd::zstd_safe::compress_bound(plain.len())))?
            }
            (_, None) => return Ok(plain),
        };
        Ok(&self.compressed[..length])
    }
}

fn refill(buffer: &mut Vec<u8>, mut source: impl Read) -> std::io::Result<usize> {
    buffer.clear();
    source.read_to_end(buffer)
}

fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    buffer.resize(length.max(buffer.len()), 0);
    buffer
}
