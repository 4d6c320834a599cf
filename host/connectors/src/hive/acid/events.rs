//! The five columns that stand before each row in a transactional table's files.

use std::fmt::{self, Display};

use rowferry_columns::Value;
use rowferry_core::connector::SplitReader;
use rowferry_core::{Result, error};
use rowferry_sandbox::Chunk;

use crate::files::{DataFile, SharedFile, columns};

/// From Hive 3 on, the bucket field has a version in its top three bits, the bucket in bits 16 to
/// 27, and the statement in the lowest twelve. Before, it is the bucket.
const VERSION_1: i32 = 1 << 29;
pub const MAX_BUCKET: u16 = 0xfff;

#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub operation: Operation,
    pub key: Key,
    pub rank: Rank,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

/// Hive's `ROW__ID`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Key {
    /// The write that inserted the row.
    pub write: i64,
    pub bucket: i32,
    pub row: i64,
}

/// Of the events of one key, the highest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// The write that made the event.
    pub write: i64,
    /// Of its layer.
    pub precedence: u32,
}

pub fn bucket_field(bucket: u16, statement: u32) -> i32 {
    VERSION_1 | i32::from(bucket) << 16 | (statement & 0xfff) as i32
}

impl Key {
    pub const BYTES: usize = 22;

    /// Bytes that sort as a file's keys do, but with each bucket's together.
    pub fn bytes(self) -> [u8; Self::BYTES] {
        // Hive 2 and 3 spell the bucket of a row from before the table was transactional differently.
        let field = match u16::try_from(self.bucket) {
            Ok(bucket @ ..=MAX_BUCKET) if self.write == 0 => bucket_field(bucket, 0),
            _ => self.bucket,
        };
        let bucket = if field >= VERSION_1 { field >> 16 } else { field } as u16;
        let mut bytes = [0; Self::BYTES];
        bytes[..2].copy_from_slice(&bucket.to_be_bytes());
        bytes[2..10].copy_from_slice(&self.write.to_be_bytes());
        bytes[10..14].copy_from_slice(&field.to_be_bytes());
        bytes[14..].copy_from_slice(&self.row.to_be_bytes());
        bytes
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(write {}, bucket {}, row {})", self.write, self.bucket, self.row)
    }
}

/// Goes through the events of some chunks of a file, without reading their rows.
pub fn each(
    file: &DataFile,
    opened: &SharedFile,
    chunks: &[Chunk],
    precedence: u32,
    mut visit: impl FnMut(Event) -> Result<()>,
) -> Result<()> {
    let wanted: Vec<_> = columns::stored(&[], &file.schema[..5]).collect();
    let mut decoder = file.decode(opened, 0, chunks, &wanted.iter().collect::<Vec<_>>())?;
    let damaged = || error!("an event has no valid operation or key; the file is damaged, so restore it");
    while let Some(rows) = decoder.next()? {
        if !rows.bad.is_empty() {
            return Err(damaged());
        }
        for row in 0..rows.batch.rows() {
            let number = |column: usize| match rows.batch.columns()[column].get(row) {
                Value::Int(number) => Ok(number),
                _ => Err(damaged()),
            };
            let operation = match number(0)? {
                0 => Operation::Insert,
                1 => Operation::Update,
                2 => Operation::Delete,
                _ => return Err(damaged()),
            };
            let key = Key { write: number(1)?, bucket: number(2)?.try_into().map_err(|_| damaged())?, row: number(3)? };
            visit(Event { operation, key, rank: Rank { write: number(4)?, precedence } })?;
        }
    }
    Ok(())
}
