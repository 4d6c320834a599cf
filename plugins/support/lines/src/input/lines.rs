//! Lines, which as in Hadoop end with LF, CRLF or CR.
//!
//! One stored file may hold several: the entries of an archive, or files that were joined. The lines
//! stop at the end of each.

use std::collections::VecDeque;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr2};
use rowferry_sdk::{Error, Result};

use super::encoding::{Transcoder, UNDECODABLE};
use super::stored::failure;

pub const MAX_ROW_BYTES: usize = 32 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const READ_BYTES: usize = 64 << 10;

/// Positions in the buffer. The line break is `end..next`.
#[derive(Clone, Copy, Default)]
struct Line {
    start: usize,
    end: usize,
    next: usize,
}

/// Holds the current line, the lines that may turn out to be the footer, and one read beyond.
pub struct Lines {
    source: Box<dyn Read>,
    is_transcoded: bool,
    is_exhausted: bool,
    /// Where in the file the source starts.
    origin: u64,
    buffer: Vec<u8>,
    filled: usize,
    /// Where the lines that have not been found yet start.
    unsearched: usize,
    bytes_dropped: u64,
    current: Line,
    ahead: VecDeque<Line>,
    footer_lines: usize,
    count: u64,
    /// Whether a line that starts with a byte-order mark starts another file.
    stops_at_marks: bool,
    /// With the name of the entry that these lines are of.
    archive: Option<(Box<dyn Archive>, String)>,
}

pub(super) trait Archive {
    /// The name and the lines of the next entry.
    fn next_entry(&mut self) -> Result<Option<(String, Lines)>>;
}

impl Lines {
    pub fn new(source: impl Read + 'static, encoding: &'static Encoding, origin: u64) -> Self {
        let is_transcoded = encoding != UTF_8;
        Self {
            source: if is_transcoded { Box::new(Transcoder::new(source, encoding)) } else { Box::new(source) },
            is_transcoded,
            is_exhausted: false,
            origin,
            buffer: Vec::new(),
            filled: 0,
            unsearched: 0,
            bytes_dropped: 0,
            current: Line::default(),
            ahead: VecDeque::new(),
            footer_lines: 0,
            count: 0,
            stops_at_marks: false,
            archive: None,
        }
    }

    pub(super) fn of_archive(archive: impl Archive + 'static) -> Result<Self> {
        let mut lines = Self::new(std::io::empty(), UTF_8, 0);
        lines.archive = Some((Box::new(archive), String::new()));
        lines.next_entry().map(|_| lines)
    }

    pub fn stopping_at_marks(self, stops_at_marks: bool) -> Self {
        Self { stops_at_marks, ..self }
    }

    pub fn less_footer(self, lines: u64) -> Self {
        Self { footer_lines: lines as usize, ..self }
    }

    /// Moves to the next line, if this file has one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.step(self.stops_at_marks)
    }

    /// The same within a value, where a byte-order mark is text.
    pub fn advance_in_value(&mut self) -> Result<bool> {
        self.step(false)
    }

    /// From the end of one file to the start of the next, if there is one.
    pub fn next_file(&mut self) -> Result<bool> {
        if !self.stops_at_marks || !self.is_at_mark() {
            return self.next_entry();
        }
        self.count += self.ahead.len() as u64;
        self.ahead.clear();
        self.unsearched += BYTE_ORDER_MARK.len();
        Ok(true)
    }

    /// From anywhere in an archive's entry to the start of the next, if there is one.
    pub fn next_entry(&mut self) -> Result<bool> {
        let Some((archive, _)) = &mut self.archive else { return Ok(false) };
        let Some((name, lines)) = archive.next_entry()? else { return Ok(false) };
        let archive = self.archive.take().map(|(archive, _)| (archive, name));
        *self = Self { archive, footer_lines: self.footer_lines, stops_at_marks: self.stops_at_marks, ..lines };
        Ok(true)
    }

    fn is_at_mark(&self) -> bool {
        self.buffer[self.unsearched..self.filled].starts_with(BYTE_ORDER_MARK)
    }

    fn step(&mut self, stops_at_marks: bool) -> Result<bool> {
        self.current = Line::default();
        while self.ahead.len() <= self.footer_lines {
            let Some(line) = self.find()? else { return Ok(false) };
            if stops_at_marks && self.is_at_mark() {
                return Ok(false);
            }
            self.unsearched = line.next;
            self.ahead.push_back(line);
        }
        self.current = self.ahead.pop_front().unwrap_or_default();
        self.count += 1;
        Ok(true)
    }

    pub fn skip(&mut self, lines: u64) -> Result<()> {
        let goal = self.count.saturating_add(lines);
        while self.count < goal && self.advance()? {}
        Ok(())
    }

    #[inline]
    pub fn line(&self) -> &[u8] {
        &self.buffer[self.current.start..self.current.end]
    }

    pub fn line_break(&self) -> &[u8] {
        &self.buffer[self.current.end..self.current.next]
    }

    /// The number of the current line, from 1.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn bytes_passed(&self) -> u64 {
        self.bytes_dropped + self.unsearched as u64
    }

    /// Whether text from these lines had bytes that were not of the file's encoding.
    pub fn has_undecodable(&self, text: &[u8]) -> bool {
        self.is_transcoded && memchr(UNDECODABLE, text).is_some()
    }

    /// Where the line of that number is, for a message.
    pub fn place(&self, line: u64) -> String {
        match (&self.archive, self.origin) {
            (Some((_, entry)), _) => format!("line {line} of {entry}"),
            (None, 0) => format!("line {line}"),
            (None, origin) => format!("line {line} after byte {origin}"),
        }
    }

    fn find(&mut self) -> Result<Option<Line>> {
        let mut end = self.unsearched;
        loop {
            let (start, bytes) = (self.unsearched, &self.buffer[..self.filled]);
            end = memchr2(b'\n', b'\r', &bytes[end..]).map_or(bytes.len(), |length| end + length);
            if end - start > MAX_ROW_BYTES {
                let (place, limit) = (self.place(self.count + self.ahead.len() as u64 + 1), MAX_ROW_BYTES >> 20);
                return Err(Error::new(format!(
                    "{place} is over {limit} MiB, the most for a row; is it text, one row a line?"
                )));
            }
            let next = match bytes[end..] {
                [b'\r', b'\n', ..] => end + 2,
                [b'\n', ..] | [b'\r', _, ..] => end + 1,
                _ if self.is_exhausted => bytes.len(),
                _ => {
                    end -= self.read_more()?;
                    continue;
                }
            };
            return Ok((start < next).then_some(Line { start, end, next }));
        }
    }

    /// Returns how far the buffer's contents moved towards its start.
    fn read_more(&mut self) -> Result<usize> {
        let mut dropped = 0;
        if self.buffer.len() - self.filled < READ_BYTES {
            dropped = self.ahead.front().map_or(self.unsearched, |line| line.start);
            self.buffer.copy_within(dropped..self.filled, 0);
            for Line { start, end, next } in &mut self.ahead {
                (*start, *end, *next) = (*start - dropped, *end - dropped, *next - dropped);
            }
            self.filled -= dropped;
            self.unsearched -= dropped;
            self.bytes_dropped += dropped as u64;
            // Room in step with what is kept, so that a long line is not moved over and over.
            self.buffer.resize(self.buffer.len().max(self.filled + self.filled / 4 + 2 * READ_BYTES), 0);
        }
        let length = self.source.read(&mut self.buffer[self.filled..][..READ_BYTES]).map_err(failure)?;
        self.filled += length;
        self.is_exhausted = length == 0;
        Ok(dropped)
    }
}
