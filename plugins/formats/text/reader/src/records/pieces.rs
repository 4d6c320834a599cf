//! Cutting bytes at a delimiter.

use std::ops::Range;

use memchr::{memchr, memchr2};

/// What lies between delimiters: always at least one piece. Escapes stay in the pieces.
#[derive(Clone)]
pub struct Pieces<'a> {
    bytes: &'a [u8],
    delimiter: &'a [u8],
    escape: Option<u8>,
    start: Option<usize>,
    cuts_left: usize,
}

impl<'a> Pieces<'a> {
    pub fn new(bytes: &'a [u8], delimiter: &'a [u8], escape: Option<u8>) -> Self {
        Self { bytes, delimiter, escape, start: Some(0), cuts_left: usize::MAX }
    }

    /// The last of that many pieces takes the rest.
    pub fn at_most(self, pieces: usize) -> Self {
        Self { cuts_left: pieces.saturating_sub(1), ..self }
    }

    pub fn ranges(mut self) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || self.next_range())
    }

    #[inline]
    fn next_range(&mut self) -> Option<Range<usize>> {
        let start = self.start?;
        let end = if self.cuts_left == 0 { None } else { self.next_delimiter(start) };
        self.cuts_left = self.cuts_left.saturating_sub(1);
        self.start = end.map(|end| end + self.delimiter.len());
        Some(start..end.unwrap_or(self.bytes.len()))
    }

    #[inline]
    fn next_delimiter(&self, mut at: usize) -> Option<usize> {
        let (&first, more) = self.delimiter.split_first()?;
        loop {
            let rest = self.bytes.get(at..)?;
            at += self.escape.map_or_else(|| memchr(first, rest), |escape| memchr2(first, escape, rest))?;
            if self.bytes[at] == first && (more.is_empty() || self.bytes[at + 1..].starts_with(more)) {
                return Some(at);
            }
            at += if Some(self.bytes[at]) == self.escape { 2 } else { 1 };
        }
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.next_range().map(|range| &self.bytes[range])
    }
}
