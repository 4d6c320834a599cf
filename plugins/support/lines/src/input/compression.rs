//! The compressions of text files.

use std::io::{self, BufRead, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use rowferry_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocks::Blocks;
use super::stored::{Stored, failure};

const UNREAD_EXTENSIONS: [&str; 7] = ["7z", "br", "lzma", "lzo", "lzo_deflate", "rar", "xz"];
/// How many of a file's first bytes tell what it is.
pub const SIGNATURE_BYTES: usize = 512;
const TAR_SIGNATURE_AT: usize = 257;

/// How files start that are not text, and what to do about it.
const SIGNATURES: [(&[u8], &str, &str); 11] = [
    (b"\xff\x06\0\0sNaPpY", "Snappy", "set compression = \"snappy-frames\""),
    (b"\x1f\x8b\x08", "gzip", "set compression = \"gzip\""),
    (b"BZh91AY&SY", "bzip2", "set compression = \"bzip2\""),
    (b"\x28\xb5\x2f\xfd", "zstd", "set compression = \"zstd\""),
    (b"PK\x03\x04", "a zip archive or a workbook", "set compression = \"zip\", or save it as CSV"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "a workbook", "save it as CSV"),
    (b"\xfd7zXZ\0", "xz", "decompress it first"),
    (b"\x89LZO\0", "LZO", "decompress it first"),
    (b"PAR1\x15", "Parquet", "read it as that"),
    (b"SEQ\x06", "a SequenceFile", "copy the table to ORC in Hive"),
    (b"RCF\x01\x00", "an RCFile", "copy the table to ORC in Hive"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compression {
    None,
    Gzip,
    Bzip2,
    Zstd,
    Deflate,
    HadoopSnappy,
    HadoopLz4,
    SnappyFrames,
    Zip,
}

impl Compression {
    /// Goes by the name, as Hadoop does. The first bytes serve only to refuse what is not text.
    pub fn by_name(name: &str, stored: &mut Stored) -> Result<Self> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        Ok(match extension.as_deref().unwrap_or_default() {
            "gz" | "tgz" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "zst" | "zstd" => Self::Zstd,
            "deflate" => Self::Deflate,
            "snappy" => Self::HadoopSnappy,
            "lz4" => Self::HadoopLz4,
            "sz" => Self::SnappyFrames,
            "zip" => Self::Zip,
            other if UNREAD_EXTENSIONS.contains(&other) => {
                return Err(Error::new(format!(".{other} files cannot be read; use gzip, bzip2, zstd or none")));
            }
            _ => match binary_kind(stored.fill_buf().map_err(failure)?) {
                Some((kind, way_out)) => return Err(Error::new(format!("this is not text but {kind}; {way_out}"))),
                None => Self::None,
            },
        })
    }

    /// An archive stays as it is: its entries are expanded one by one.
    pub fn expand(self, stored: Stored) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::None | Self::Zip => Box::new(stored),
            Self::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Deflate => Box::new(MultiZlibDecoder(ZlibDecoder::new(stored))),
            Self::HadoopSnappy => Box::new(Blocks::snappy(stored)),
            Self::HadoopLz4 => Box::new(Blocks::lz4(stored)),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(stored)),
        })
    }
}

/// What a file that starts so is, if it is not text, and what to do about it.
pub fn binary_kind(start: &[u8]) -> Option<(&'static str, &'static str)> {
    let known = SIGNATURES.iter().find(|(signature, ..)| start.starts_with(signature));
    // Text too may have these letters.
    let has = |at: usize, letters: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(letters));
    let others =
        [(0, "ORC", "ORC", "read it as that"), (TAR_SIGNATURE_AT, "ustar", "a tar archive", "unpack it first")];
    let other = others.into_iter().find(|&(at, letters, ..)| has(at, letters.as_bytes()) && start.contains(&0));
    known.map(|&(_, kind, way_out)| (kind, way_out)).or(other.map(|(.., kind, way_out)| (kind, way_out)))
}

/// Goes on into a stream that was appended to the first, as Hadoop does.
struct MultiZlibDecoder(ZlibDecoder<Stored>);

impl Read for MultiZlibDecoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(out)?;
            if length > 0 || out.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
            let rest = self.0.get_mut().take_rest();
            self.0.reset(rest);
        }
    }
}
