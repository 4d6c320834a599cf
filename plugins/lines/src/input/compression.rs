//! The compressions of text files.

use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use rowferry_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocks::Blocks;
use super::stored::{Stored, failure};
use super::zip::Zip;

const UNREAD_EXTENSIONS: [&str; 8] = ["7z", "br", "lzma", "lzo", "lzo_deflate", "rar", "tgz", "xz"];

/// How files start that are not text, and the way out.
const SIGNATURES: [(&[u8], &str); 10] = [
    (b"\xff\x06\0\0sNaPpY", "Snappy; set compression = \"snappy-frames\""),
    (b"\x1f\x8b\x08", "gzip; set compression = \"gzip\""),
    (b"BZh91AY&SY", "bzip2; set compression = \"bzip2\""),
    (b"\x28\xb5\x2f\xfd", "zstd; set compression = \"zstd\""),
    (b"PK\x03\x04", "a zip archive or a workbook; set compression = \"zip\", or save it as CSV"),
    (b"\xfd7zXZ\0", "xz; decompress it first"),
    (b"\x89LZO\0", "LZO; decompress it first"),
    (b"PAR1\x15", "Parquet; read it as that"),
    (b"SEQ\x06", "a SequenceFile; copy the table to ORC in Hive"),
    (b"RCF\x01\x00", "an RCFile; copy the table to ORC in Hive"),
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
            "gz" => Self::Gzip,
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
            _ => refuse_binary(stored.fill_buf().map_err(failure)?).map(|()| Self::None)?,
        })
    }

    pub fn expand(self, stored: Stored, encoding: &'static Encoding) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::None => Box::new(stored),
            Self::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Deflate => Box::new(MultiZlibDecoder(ZlibDecoder::new(stored))),
            Self::HadoopSnappy => Box::new(Blocks::snappy(stored)),
            Self::HadoopLz4 => Box::new(Blocks::lz4(stored)),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(stored)),
            Self::Zip => Box::new(Zip::open(stored.file(), encoding)?),
        })
    }
}

fn refuse_binary(start: &[u8]) -> Result<()> {
    let known = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map(|(_, what)| *what);
    // Text too may start with these three letters.
    let orc = (start.starts_with(b"ORC") && start.contains(&0)).then_some("ORC; read it as that");
    known.or(orc).map_or(Ok(()), |what| Err(Error::new(format!("this is not text but {what}"))))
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
