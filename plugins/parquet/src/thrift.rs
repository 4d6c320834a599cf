//! A first look at Thrift's compact encoding, before the `parquet` crate decodes it.
//!
//! The crate recurses and allocates as the file tells it to, and passes over the sign of encryption.
//! So the few fields that decide those are read here.

use rowferry_sdk::{Error, MAX_DEPTH, MAX_FIELDS, Result};

use crate::damaged;

const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// Parquet's own structures nest less than half as deep.
const MAX_STRUCTURE_DEPTH: usize = 16;
/// A list or map takes two levels of Parquet's schema for one of ours.
const MAX_SCHEMA_DEPTH: usize = 2 * MAX_DEPTH + 1;

pub fn encrypted() -> Error {
    Error::new("the file is encrypted, which is not supported; write a copy without encryption")
}

pub fn too_deep() -> Error {
    Error::new(format!("its types nest more than {MAX_DEPTH} deep; write it with flatter ones"))
}

pub fn too_wide() -> Error {
    Error::new(format!("it has more than {MAX_FIELDS} columns and nested fields; write it with fewer"))
}

/// Checks a `FileMetaData`.
pub fn check_footer(bytes: &[u8]) -> Result<()> {
    let (mut child_counts, mut is_encrypted) = (Vec::new(), false);
    let walked = Input(bytes).fields(|input, id, kind| {
        is_encrypted |= (id, kind) == (8, STRUCT);
        if (id, kind) != (2, LIST) {
            return input.skip(kind, 0);
        }
        let (length, _) = input.list_header()?;
        (0..length).try_for_each(|_| input.struct_number(5).map(|children| child_counts.push(children)))
    });
    walked.ok_or_else(|| damaged("the footer cannot be decoded"))?;
    if is_encrypted { Err(encrypted()) } else { check_tree(&child_counts) }
}

/// The schema's elements are listed parent first.
fn check_tree(child_counts: &[u64]) -> Result<()> {
    if child_counts.len() > 2 * MAX_FIELDS {
        return Err(too_wide());
    }
    let mut children_left = vec![1];
    for &children in child_counts {
        *children_left.last_mut().ok_or_else(|| damaged("the schema has several roots"))? -= 1;
        children_left.push(children);
        if children_left.len() > MAX_SCHEMA_DEPTH + 1 {
            return Err(too_deep());
        }
        while children_left.pop_if(|left| *left == 0).is_some() {}
    }
    if children_left.is_empty() { Ok(()) } else { Err(damaged("the schema lacks some of its fields")) }
}

/// The size that a page unpacks to, if `bytes` start with a whole `PageHeader`.
pub fn unpacked_page_size(bytes: &[u8]) -> Option<u64> {
    Input(bytes).struct_number(2)
}

struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn pass(&mut self, length: u64) -> Option<()> {
        self.0.split_off(..usize::try_from(length).ok()?).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn non_negative(&mut self) -> Option<u64> {
        self.varint().filter(|zigzag| zigzag & 1 == 0).map(|zigzag| zigzag >> 1)
    }

    /// The length, and the kind of the items.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() }, header & 15))
    }

    /// Has `read` consume each field of a struct, given its id and kind.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, u64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0;
        while let header @ 1.. = self.byte()? {
            id = if header >> 4 == 0 { self.non_negative()? } else { id + u64::from(header >> 4) };
            read(self, id, header & 15)?;
        }
        Some(())
    }

    /// Consumes a struct, and returns one of its numbers, or 0 if it lacks that.
    fn struct_number(&mut self, wanted: u64) -> Option<u64> {
        let mut number = 0;
        self.fields(|input, id, kind| {
            if (id, kind) == (wanted, I32) {
                input.non_negative().map(|found| number = found)
            } else {
                input.skip(kind, 0)
            }
        })?;
        Some(number)
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_STRUCTURE_DEPTH => None,
            // A field's boolean is in its header.
            1 | 2 => Some(()),
            3 => self.pass(1),
            4..=6 => self.varint().map(drop),
            7 => self.pass(8),
            8 => self.varint().and_then(|length| self.pass(length)),
            LIST | 10 => match self.list_header()? {
                (length, 1 | 2) => self.pass(length),
                (length, items) => (0..length).try_for_each(|_| self.skip(items, depth + 1)),
            },
            STRUCT => self.fields(|input, _, kind| input.skip(kind, depth + 1)),
            _ => None,
        }
    }
}
