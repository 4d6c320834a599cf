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

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let pack = |rows: &[u32]| rows.iter().rfold(0, |byte, &row| byte << 1 | u8::from(self.get(row as usize)));
        let (whole, rest) = rows.as_chunks::<8>();
        let bytes = whole.iter().map(|eight| pack(eight)).chain((!rest.is_empty()).then(|| pack(rest)));
        Self { bytes: bytes.collect(), len: rows.len() }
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
        // With no early exit, so that it is compiled to vector instructions.
        let falls = || offsets.iter().zip(&offsets[1..]).fold(false, |falls, (one, next)| falls | (next < one));
        if offsets.first() != Some(&0) || falls() {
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
        self.0.push(end.ok_or_else(too_large)?);
        Ok(())
    }

    pub(crate) fn check_end(&self, len: usize) -> Result<(), Invalid> {
        if self.end() == len { Ok(()) } else { Err(invalid!("offsets end at {}, the data at {len}", self.end())) }
    }
}

fn too_large() -> Invalid {
    invalid!("a column holds at most 4 GiB")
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
        Self::of_string(offsets, String::from_utf8(data).map_err(|_| invalid!("text is not UTF-8"))?)
            .map_err(|(cause, _)| cause)
    }

    /// The same for data that is known to be UTF-8 as a whole. An error gives it back.
    pub fn of_string(offsets: Offsets, data: String) -> Result<Self, (Invalid, String)> {
        // Unlike `is_ascii`, this is compiled to vector instructions in WASM too.
        let is_ascii = data.bytes().fold(0, |bits, byte| bits | byte).is_ascii();
        match offsets.check_end(data.len()) {
            Err(cause) => Err((cause, data)),
            Ok(()) if is_ascii || offsets.0.iter().all(|&offset| data.is_char_boundary(offset as usize)) => {
                Ok(Self { offsets, data })
            }
            Ok(()) => Err((invalid!("text is not UTF-8: an offset cuts a character"), data)),
        }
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
        let (old, mut offsets, mut end) = (&self.offsets.0[..], Vec::with_capacity(rows.len() + 1), 0_u64);
        offsets.push(0);
        offsets.extend(rows.iter().map(|&row| {
            end = end.wrapping_add(old[row as usize + 1].wrapping_sub(old[row as usize]).into());
            end as u32
        }));
        let mut data = String::with_capacity(u32::try_from(end).map_err(|_| too_large())? as usize);
        // Neighbouring rows are copied together, since a filter mostly keeps long stretches.
        for stretch in rows.chunk_by(|&row, &next| row.wrapping_add(1) == next) {
            let (first, last) = (stretch[0] as usize, stretch[stretch.len() - 1] as usize);
            data.push_str(&self.data[old[first] as usize..old[last + 1] as usize]);
        }
        Ok(Self { offsets: Offsets(offsets), data })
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
