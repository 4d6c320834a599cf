//! The codecs. Each block of a stream is compressed alone.

use flate2::{FlushDecompress, Status};
use rowferry_orc_messages::{CompressionKind, PostScript};
use rowferry_sdk::{Error, Result};

use crate::damaged;

const DEFAULT_BLOCK_BYTES: u64 = 256 << 10;
const MAX_BLOCK_BYTES: u64 = 64 << 20;

/// Decompresses a block into a buffer, and says how much of it that filled.
type Decompress = fn(&[u8], &mut [u8]) -> Option<usize>;

#[derive(Clone, Copy)]
pub struct Compression {
    name: &'static str,
    decompress: Decompress,
    /// The most that a block decompresses to.
    pub block_bytes: usize,
}

impl Compression {
    /// None if the file is not compressed.
    pub fn of(postscript: &PostScript) -> Result<Option<Self>> {
        let code = postscript.compression;
        let (name, decompress): (_, Decompress) = match CompressionKind::try_from(code) {
            Ok(CompressionKind::None) => return Ok(None),
            Ok(CompressionKind::Zlib) => ("zlib", inflate),
            Ok(CompressionKind::Snappy) => {
                ("snappy", |block, out| snap::raw::Decoder::new().decompress(block, out).ok())
            }
            Ok(CompressionKind::Lzo) => ("lzo", |block, out| lzokay::decompress::decompress(block, out).ok()),
            Ok(CompressionKind::Lz4) => ("lz4", |block, out| lz4_flex::block::decompress_into(block, out).ok()),
            Ok(CompressionKind::Zstd) => ("zstd", |block, out| zstd::bulk::decompress_to_buffer(block, out).ok()),
            Ok(CompressionKind::Brotli) => return Err(unsupported("brotli")),
            Err(_) => return Err(unsupported(&format!("of kind {code}"))),
        };
        match postscript.compression_block_size.unwrap_or(DEFAULT_BLOCK_BYTES) {
            bytes @ 1..=MAX_BLOCK_BYTES => Ok(Some(Self { name, decompress, block_bytes: bytes as usize })),
            bytes => Err(damaged(format_args!("the postscript gives a block size of {bytes} bytes"))),
        }
    }

    pub fn decompress(&self, block: &[u8]) -> Result<Vec<u8>> {
        let mut plain = vec![0; self.block_bytes];
        let length = (self.decompress)(block, &mut plain)
            .ok_or_else(|| damaged(format_args!("a block is not valid {}", self.name)))?;
        // A wide table has thousands of streams, most of them far shorter than a block.
        plain.truncate(length);
        plain.shrink_to_fit();
        Ok(plain)
    }
}

fn unsupported(name: &str) -> Error {
    Error::new(format!("compression {name} is not supported; write the table with zlib or zstd"))
}

/// What ORC calls zlib is bare deflate, with no checksum.
fn inflate(block: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut inflater = flate2::Decompress::new(false);
    let status = inflater.decompress(block, out, FlushDecompress::Finish).ok()?;
    (status == Status::StreamEnd && inflater.total_in() == block.len() as u64).then(|| inflater.total_out() as usize)
}
