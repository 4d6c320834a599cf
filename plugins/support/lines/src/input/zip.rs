//! The entries of a zip archive, in the archive's order.

use std::collections::VecDeque;
use std::io::{self, Read};

use encoding_rs::Encoding;
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};
use rowferry_sdk::{Error, File, Result};

use super::Text;
use super::lines::{Archive, Lines};
use super::stored::{Stored, carried, failure};

struct Archived(File);

impl ReaderAt for Archived {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let length = self.0.size().saturating_sub(offset).min(out.len() as u64);
        (&self.0.read(offset.min(self.0.size()), length).map_err(carried)?[..]).read(out)
    }
}

struct Entry {
    name: String,
    place: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    checksum: u32,
}

pub struct Zip {
    archive: ZipArchive<Archived>,
    unread: VecDeque<Entry>,
    /// Of the entries that have no byte-order mark.
    encoding: &'static Encoding,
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
            // What macOS and Hadoop add to a folder.
            let is_hidden = name.rsplit('/').next().is_some_and(|last| last.starts_with('.'));
            if entry.is_dir() || name.starts_with("__MACOSX/") || is_hidden {
                continue;
            }
            if name == "[Content_Types].xml" {
                return Err(unsupported("this is not text but a workbook; save it as CSV".into()));
            }
            if entry.flags().is_encrypted() || ![CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&method)
            {
                return Err(unsupported(format!(
                    "its entry {name:?} is encrypted, or not deflated; unpack the archive"
                )));
            }
            let is_deflated = method == CompressionMethod::DEFLATE;
            unread.push_back(Entry { name, place: entry.wayfinder(), is_deflated, checksum: entry.crc32() });
        }
        // Some programs let the count wrap round, so there may be more.
        if listed < archive.entries_hint() {
            return Err(io::Error::other("its list of entries ends early"));
        }
        Ok(Self { archive, unread, encoding })
    }
}

impl Archive for Zip {
    fn next_entry(&mut self) -> Result<Option<(String, Lines)>> {
        let Some(Entry { name, place, is_deflated, checksum }) = self.unread.pop_front() else { return Ok(None) };
        let (start, end) = self.archive.get_entry(place).map_err(unzipping).map_err(failure)?.compressed_data_range();
        let stored = Stored::new(&self.archive.get_ref().0, start..end);
        let bytes: Box<dyn Read> = if is_deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        let text = Text::of(Checked { bytes: CrcReader::new(bytes), checksum }, self.encoding, true);
        let lines = text.map_err(|error| error.within(&name))?.lines;
        Ok(Some((name, lines)))
    }
}

struct Checked {
    bytes: CrcReader<Box<dyn Read>>,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(out)? {
            0 if !out.is_empty() && self.bytes.crc().sum() != self.checksum => {
                Err(io::Error::other("an entry's checksum is wrong"))
            }
            length => Ok(length),
        }
    }
}

fn unsupported(message: String) -> io::Error {
    carried(Error::new(message))
}

fn unzipping(error: rawzip::Error) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => error,
        other => io::Error::other(other.to_string()),
    }
}
