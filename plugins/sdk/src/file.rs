//! Reading the job's files through the host.

use std::rc::Rc;

use crate::{Error, Result};

/// Half of what the host allows in one call, since a piece is held on both sides for a moment.
const PIECE_BYTES: u64 = 8 << 20;

type ReadPiece = dyn Fn(u64, u32) -> Result<Vec<u8>>;

/// One of the job's files, wherever it is stored. Clones share the file.
#[derive(Clone)]
pub struct File {
    name: String,
    size: u64,
    read_piece: Rc<ReadPiece>,
}

impl File {
    /// A file that `read` serves by offset and length, for a plugin's own tests.
    pub fn new(name: impl Into<String>, size: u64, read: impl Fn(u64, u32) -> Result<Vec<u8>> + 'static) -> Self {
        Self { name: name.into(), size, read_piece: Rc::new(read) }
    }

    /// A file held in memory, for a plugin's own tests.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self::new(name, bytes.len() as u64, move |offset, length| {
            Ok(bytes[offset as usize..][..length as usize].to_vec())
        })
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Exactly `length` bytes. Each call may cost a network round trip: read neighbours together.
    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let Some(end) = offset.checked_add(length).filter(|&end| end <= self.size) else {
            let size = self.size;
            return Err(Error::new(format!("{length} bytes at offset {offset} lie past the file's end at {size}")));
        };
        if length <= PIECE_BYTES {
            return (self.read_piece)(offset, length as u32);
        }
        let mut bytes = Vec::with_capacity(usize::try_from(length)?);
        for start in (offset..end).step_by(PIECE_BYTES as usize) {
            bytes.extend((self.read_piece)(start, PIECE_BYTES.min(end - start) as u32)?);
        }
        Ok(bytes)
    }
}
