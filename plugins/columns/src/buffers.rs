//! The buffers that columns are made of.

use std::ops::Range;

use crate::{Invalid, invalid};

/// Bits packed as Arrow packs them: bit `i` is bit `i % 8` of byte `i / 8`.
#[derive(Debug, Clone, Default)]
pub struct Bitmap {
    bytes: Vec<u8>,
    len: usize,
}

impl Bitmap {
    /// The first `len` bits of `bytes`.
    pub fn new(mut bytes: Vec<u8>, len: usize) -> Result<Self, Invalid> {
        if bytes.len() < len.div_ceil(8) {
            return Err(invalid!("a bitmap of {} bytes cannot hold {len} bits", bytes.len()));
        }
        bytes.truncate(len.div_ceil(8));
        Ok(Self { bytes, len })
    }

    /// `len` times the same bit.
    pub fn filled(bit: bool, len: usize) -> Self {
        Self { bytes: vec![if bit { 0xff } else { 0 }; len.div_ceil(8)], len }
    }

    /// The number of bits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bit at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.bytes[index / 8] >> (index % 8) & 1 == 1
    }

    /// Appends a bit.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        let shift = self.len % 8;
        if shift == 0 {
            self.bytes.push(0);
        }
        let byte = &mut self.bytes[self.len / 8];
        *byte = *byte & !(1 << shift) | u8::from(bit) << shift;
        self.len += 1;
    }

    /// The packed bits. Those past the length have no meaning.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

impl FromIterator<bool> for Bitmap {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let (mut bytes, mut byte, mut len) = (Vec::new(), 0, 0_usize);
        for bit in bits {
            byte |= u8::from(bit) << (len % 8);
            len += 1;
            if len.is_multiple_of(8) {
                bytes.push(std::mem::take(&mut byte));
            }
        }
        bytes.resize(len.div_ceil(8), byte);
        Self { bytes, len }
    }
}

/// Where each row's bytes or items lie: row `i` has `offsets[i]..offsets[i + 1]`.
#[derive(Debug, Clone)]
pub struct Offsets(Vec<u32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    /// Takes offsets that start at 0 and never fall.
    pub fn new(offsets: Vec<u32>) -> Result<Self, Invalid> {
        if offsets.first() != Some(&0) || !offsets.is_sorted() {
            return Err(invalid!("offsets must start at 0 and never fall"));
        }
        Ok(Self(offsets))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.len() - 1
    }

    /// Where the last row ends.
    pub fn end(&self) -> usize {
        self.0[self.rows()] as usize
    }

    /// The range of one row.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }

    /// All the offsets: one more than there are rows.
    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }

    /// All the offsets: one more than there are rows.
    pub fn into_vec(self) -> Vec<u32> {
        self.0
    }

    /// Appends a row of `len` bytes or items.
    #[inline]
    pub fn push(&mut self, len: usize) -> Result<(), Invalid> {
        let end = self.end().checked_add(len).and_then(|end| u32::try_from(end).ok());
        self.0.push(end.ok_or_else(|| invalid!("a column holds at most 4 GiB"))?);
        Ok(())
    }

    pub(crate) fn check_end(&self, len: usize) -> Result<(), Invalid> {
        if self.end() == len { Ok(()) } else { Err(invalid!("offsets end at {}, the data at {len}", self.end())) }
    }
}

/// Strings, end to end in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    offsets: Offsets,
    data: String,
}

impl Texts {
    /// Checks that every row's range is UTF-8.
    pub fn new(offsets: Offsets, data: Vec<u8>) -> Result<Self, Invalid> {
        offsets.check_end(data.len())?;
        let data = String::from_utf8(data).map_err(|_| invalid!("text is not UTF-8"))?;
        if !data.is_ascii() && !offsets.0.iter().all(|&offset| data.is_char_boundary(offset as usize)) {
            return Err(invalid!("text is not UTF-8: an offset cuts a character"));
        }
        Ok(Self { offsets, data })
    }

    /// Where each string lies.
    pub fn offsets(&self) -> &Offsets {
        &self.offsets
    }

    /// All the strings, end to end.
    pub fn data(&self) -> &str {
        &self.data
    }

    /// The string of one row.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        &self.data[self.offsets.range(row)]
    }

    /// Appends a string.
    #[inline]
    pub fn push(&mut self, text: &str) -> Result<(), Invalid> {
        self.offsets.push(text.len()).map(|()| self.data.push_str(text))
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Result<Self, Invalid> {
        let mut taken = Self::default();
        taken.offsets.0.reserve(rows.len());
        if rows.len() > self.offsets.0.len() / 2 {
            taken.data.reserve(self.data.len());
        }
        // Neighbouring rows are copied together, since a filter mostly keeps long stretches.
        for stretch in rows.chunk_by(|&row, &next| next.checked_sub(1) == Some(row)) {
            let range = |row: u32| self.offsets.range(row as usize);
            stretch.iter().try_for_each(|&row| taken.offsets.push(range(row).len()))?;
            taken.data.push_str(&self.data[range(stretch[0]).start..range(stretch[stretch.len() - 1]).end]);
        }
        Ok(taken)
    }

    /// The offsets and the bytes.
    pub fn into_parts(self) -> (Offsets, Vec<u8>) {
        (self.offsets, self.data.into_bytes())
    }
}

/// Byte strings, end to end in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Blobs {
    offsets: Offsets,
    data: Vec<u8>,
}

impl Blobs {
    /// Checks that the offsets cover the data.
    pub fn new(offsets: Offsets, data: Vec<u8>) -> Result<Self, Invalid> {
        offsets.check_end(data.len()).map(|()| Self { offsets, data })
    }

    /// Where each byte string lies.
    pub fn offsets(&self) -> &Offsets {
        &self.offsets
    }

    /// The bytes of one row.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.data[self.offsets.range(row)]
    }

    /// Appends a byte string.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Invalid> {
        self.offsets.push(bytes.len()).map(|()| self.data.extend_from_slice(bytes))
    }

    /// The offsets and the bytes.
    pub fn into_parts(self) -> (Offsets, Vec<u8>) {
        (self.offsets, self.data)
    }
}
