//! Lines, which as in Hadoop end with LF, CRLF or CR.

use std::collections::VecDeque;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr2};
use rowferry_sdk::{Error, Result};

use super::encoding::{Transcoder, UNDECODABLE};
use super::stored::failure;

pub const MAX_ROW_BYTES: usize = 32 << 20;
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
        }
    }

    pub fn less_footer(self, lines: u64) -> Self {
        Self { footer_lines: lines as usize, ..self }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.current = Line::default();
        while self.ahead.len() <= self.footer_lines {
            let Some(line) = self.find()? else { return Ok(false) };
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
        match self.origin {
            0 => format!("line {line}"),
            origin => format!("line {line} after byte {origin}"),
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
