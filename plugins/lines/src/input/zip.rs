//! The entries of a zip archive as one text, in the archive's order.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};
use rowferry_sdk::{Error, File};

use super::stored::{Stored, carried};

type Summed = BufReader<CrcReader<Box<dyn Read>>>;

struct Archived(File);

impl ReaderAt for Archived {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let length = self.0.size().saturating_sub(offset).min(out.len() as u64);
        (&self.0.read(offset.min(self.0.size()), length).map_err(carried)?[..]).read(out)
    }
}

struct Entry {
    place: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    checksum: u32,
}

pub struct Zip {
    archive: ZipArchive<Archived>,
    unread: VecDeque<Entry>,
    /// With the checksum that it must come to.
    current: Option<(Summed, u32)>,
    encoding: &'static Encoding,
    last_byte: Option<u8>,
}

impl Zip {
    pub fn open(file: &File, encoding: &'static Encoding) -> io::Result<Self> {
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let located = ZipLocator::new().locate_in_reader(Archived(file.clone()), &mut buffer, file.size());
        let archive = located.map_err(|(_, error)| unzipping(error))?;
        let (mut listing, mut unread, mut listed) = (archive.entries(&mut buffer), VecDeque::new(), 0);
        while let Some(entry) = listing.next_entry().map_err(unzipping)? {
            listed += 1;
            let (name, method) =
                (String::from_utf8_lossy(entry.file_path().as_ref()).into_owned(), entry.compression_method());
            // What macOS adds to an archive.
            if entry.is_dir() || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store") {
                continue;
            }
            if name == "[Content_Types].xml" {
                return Err(refusal("this is not text but a workbook; save it as CSV".into()));
            }
            if entry.flags().is_encrypted() || ![CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&method)
            {
                return Err(refusal(format!("its entry {name:?} is encrypted, or not deflated; unpack the archive")));
            }
            let is_deflated = method == CompressionMethod::DEFLATE;
            unread.push_back(Entry { place: entry.wayfinder(), is_deflated, checksum: entry.crc32() });
        }
        // Some programs let the count wrap round, so there may be more.
        if listed < archive.entries_hint() {
            return Err(io::Error::other("its list of entries ends early"));
        }
        Ok(Self { archive, unread, current: None, encoding, last_byte: None })
    }

    fn begin(&mut self, entry: &Entry) -> io::Result<()> {
        let (start, end) = self.archive.get_entry(entry.place).map_err(unzipping)?.compressed_data_range();
        let stored = Stored::new(&self.archive.get_ref().0, start..end);
        let bytes: Box<dyn Read> =
            if entry.is_deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        let mut bytes = BufReader::new(CrcReader::new(bytes));
        let (encoding, mark_bytes) = Encoding::for_bom(bytes.fill_buf()?).unwrap_or((self.encoding, 0));
        if self.last_byte.is_none() {
            self.encoding = encoding;
        } else if encoding != self.encoding || !encoding.is_ascii_compatible() {
            return Err(refusal("its entries are in UTF-16 or in several encodings; unpack the archive".into()));
        } else if encoding == UTF_8 {
            bytes.consume(mark_bytes);
        }
        self.current = Some((bytes, entry.checksum));
        Ok(())
    }
}

impl Read for Zip {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if let Some((bytes, checksum)) = &mut self.current {
                let length = bytes.read(out)?;
                if length > 0 {
                    self.last_byte = Some(out[length - 1]);
                    return Ok(length);
                }
                if bytes.get_ref().crc().sum() != *checksum {
                    return Err(io::Error::other("an entry's checksum is wrong"));
                }
            }
            let Some(entry) = self.unread.pop_front() else { break };
            self.begin(&entry)?;
            // Or else the last row of one entry and the first of the next would become one.
            if !matches!(self.last_byte, None | Some(b'\n' | b'\r')) {
                (out[0], self.last_byte) = (b'\n', Some(b'\n'));
                return Ok(1);
            }
        }
        Ok(0)
    }
}

fn refusal(message: String) -> io::Error {
    carried(Error::new(message))
}

fn unzipping(error: rawzip::Error) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => error,
        other => io::Error::other(other.to_string()),
    }
}
