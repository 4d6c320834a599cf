//! From a file to lines of UTF-8: [`stored`] bytes, then [`compression`], [`encoding`] and [`lines`].

mod blocks;
mod compression;
mod encoding;
mod lines;
mod stored;
mod zip;

use std::io::{Cursor, Read};

use encoding_rs::Encoding;
use rowferry_sdk::{Chunk, Context, Error, File, Result};

pub use self::compression::Compression;
use self::compression::{SIGNATURE_BYTES, binary_kind};
pub use self::lines::{BYTE_ORDER_MARK, Lines, MAX_ROW_BYTES};
use self::stored::{Stored, failure};
use self::zip::Zip;
use crate::reading::changed;

pub const CHUNK_BYTES: u64 = 16 << 20;
/// A piece of the file, the lines in hand and a decompressor's window.
const READING_BYTES: u64 = 12 << 20;

pub fn chunks(file: &File, can_be_cut: bool, context: &Context) -> Vec<Chunk> {
    let step = if can_be_cut { CHUNK_BYTES } else { file.size() };
    let chunk = |offset| {
        let mut chunk = Chunk::new(offset, step.min(file.size() - offset));
        chunk.first_row = (offset == 0).then_some(0);
        chunk.memory = READING_BYTES + 2 * context.batch_bytes as u64;
        chunk
    };
    (0..file.size().div_ceil(step.max(1))).map(|index| chunk(index * step)).collect()
}

/// The lines of a file or of an archive's entry.
struct Text {
    lines: Lines,
    encoding: &'static Encoding,
    mark_bytes: usize,
}

impl Text {
    fn of(mut bytes: impl Read + 'static, encoding: &'static Encoding, is_expanded: bool) -> Result<Self> {
        let (mut start, mut more) = (Vec::new(), [0; SIGNATURE_BYTES]);
        bytes.by_ref().take(3).read_to_end(&mut start).map_err(failure)?;
        let length = bytes.read(&mut more).map_err(failure)?;
        start.extend_from_slice(&more[..length]);
        if let Some((kind, _)) = binary_kind(&start).filter(|_| is_expanded) {
            return Err(Error::new(format!("decompressed, this is not text but {kind}; unpack it first")));
        }
        let (encoding, mark_bytes) = Encoding::for_bom(&start).unwrap_or((encoding, 0));
        let lines = Lines::new(Cursor::new(start.split_off(mark_bytes)).chain(bytes), encoding, 0);
        Ok(Self { lines, encoding, mark_bytes })
    }
}

/// What the start of a file told about the rest.
pub struct Input {
    file: File,
    encoding: &'static Encoding,
    mark_bytes: u64,
    can_be_cut: bool,
}

impl Input {
    /// Also gives all the file's lines, or those of an archive's first entry.
    pub fn open(file: &File, compression: Option<Compression>, encoding: &'static Encoding) -> Result<(Self, Lines)> {
        let mut stored = Stored::new(file, 0..file.size());
        let compression = match compression {
            _ if file.size() == 0 => Compression::None,
            Some(compression) => compression,
            None => Compression::by_name(file.name(), &mut stored)?,
        };
        let Text { lines, encoding, mark_bytes } = if compression == Compression::Zip {
            Text { lines: Lines::of_archive(Zip::open(file, encoding).map_err(failure)?)?, encoding, mark_bytes: 0 }
        } else {
            Text::of(compression.expand(stored).map_err(failure)?, encoding, compression != Compression::None)?
        };
        // In these encodings no byte of a longer character looks like a line break.
        let can_be_cut = compression == Compression::None && encoding.is_ascii_compatible();
        Ok((Self { file: file.clone(), encoding, mark_bytes: mark_bytes as u64, can_be_cut }, lines))
    }

    /// Whether every line break in the stored bytes ends a line.
    pub fn can_be_cut(&self) -> bool {
        self.can_be_cut
    }

    /// The lines whose first byte is in these chunks, less the file's first `head_lines`. None for the whole file.
    pub fn lines_of_part(&self, chunks: &[Chunk], head_lines: u64) -> Result<Option<Lines>> {
        let start = chunks.first().map_or(0, |chunk| chunk.offset);
        let end = chunks.last().map_or(0, |chunk| chunk.offset.saturating_add(chunk.length));
        if (start, end) == (0, self.file.size()) {
            return Ok(None);
        }
        if !self.can_be_cut || end > self.file.size() {
            return Err(changed());
        }
        let body = self.after_lines(self.mark_bytes, head_lines)?;
        let line_start = |offset| if offset <= body { Ok(body) } else { self.after_lines(offset - 1, 1) };
        let (start, end) = (line_start(start)?, line_start(end)?);
        Ok(Some(Lines::new(Stored::new(&self.file, start..end), self.encoding, start)))
    }

    fn after_lines(&self, offset: u64, count: u64) -> Result<u64> {
        let mut lines = Lines::new(Stored::new(&self.file, offset..self.file.size()), encoding_rs::UTF_8, offset);
        lines.skip(count)?;
        Ok(offset + lines.bytes_passed())
    }
}
