//! Compressing a file as its lines are written.

use std::io::Write;
use std::mem::take;

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use rowferry_sdk::Result;
use schemars::JsonSchema;
use serde::Deserialize;

/// A batch as text, and a compressor's window.
pub const WRITING_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Bzip2,
    Zstd,
    Deflate,
}

/// The whole file is one member, since some readers stop after the first.
pub enum Compressor {
    None,
    Gzip(GzEncoder<Vec<u8>>),
    Bzip2(BzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Deflate(ZlibEncoder<Vec<u8>>),
}

impl Compressor {
    pub fn new(compression: Compression) -> Result<Self> {
        Ok(match compression {
            Compression::None => Self::None,
            Compression::Gzip => Self::Gzip(GzEncoder::new(Vec::new(), flate2::Compression::default())),
            Compression::Bzip2 => Self::Bzip2(BzEncoder::new(Vec::new(), bzip2::Compression::best())),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
            Compression::Deflate => Self::Deflate(ZlibEncoder::new(Vec::new(), flate2::Compression::default())),
        })
    }

    /// The end of a name by which Hadoop knows it.
    pub fn extension(&self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip(_) => ".gz",
            Self::Bzip2(_) => ".bz2",
            Self::Zstd(_) => ".zst",
            Self::Deflate(_) => ".deflate",
        }
    }

    /// Gives as much of the file as is ready.
    pub fn write(&mut self, text: Vec<u8>) -> Result<Vec<u8>> {
        Ok(match self {
            Self::None => text,
            Self::Gzip(encoder) => encoder.write_all(&text).map(|()| take(encoder.get_mut()))?,
            Self::Bzip2(encoder) => encoder.write_all(&text).map(|()| take(encoder.get_mut()))?,
            Self::Zstd(encoder) => encoder.write_all(&text).map(|()| take(encoder.get_mut()))?,
            Self::Deflate(encoder) => encoder.write_all(&text).map(|()| take(encoder.get_mut()))?,
        })
    }

    /// Gives the rest of the file.
    pub fn finish(&mut self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::None => Vec::new(),
            Self::Gzip(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut()))?,
            Self::Bzip2(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut()))?,
            Self::Zstd(encoder) => encoder.do_finish().map(|()| take(encoder.get_mut()))?,
            Self::Deflate(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut()))?,
        })
    }
}
