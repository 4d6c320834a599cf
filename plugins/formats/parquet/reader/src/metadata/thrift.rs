//! A first pass over Thrift's compact encoding, before the `parquet` crate decodes it.
//!
//! Thrift has a reader skip a field whose type is not the expected one, but the crate goes by the id alone.
//! So it is given a copy with only the fields that we need, each of its right type. It also recurses and
//! allocates as the file tells it to, and passes over the sign of encryption; those are checked here.

use rowferry_columnar::{write_varint, zigzag};
use rowferry_sdk::{Error, MAX_DEPTH, MAX_FIELDS, Result};

use self::Shape::{Binary, Bool, I8, I32, I64, List, Struct, Text, Union};
use crate::damaged;

mod kind {
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const I8: u8 = 3;
    pub const I16: u8 = 4;
    pub const I32: u8 = 5;
    pub const I64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const BINARY: u8 = 8;
    pub const LIST: u8 = 9;
    pub const SET: u8 = 10;
    pub const MAP: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const UUID: u8 = 13;
}

/// Parquet's own structures nest less than half as deep.
const MAX_STRUCTURE_DEPTH: usize = 16;
/// A list or map takes two levels of Parquet's schema for one of ours.
const MAX_SCHEMA_DEPTH: usize = 2 * MAX_DEPTH + 1;

/// A type in `parquet.thrift`. Fields are listed by their ids there.
#[derive(Clone, Copy)]
enum Shape {
    Bool,
    I8,
    I32,
    I64,
    Binary,
    /// Made valid UTF-8, since no value depends on the bytes that are not.
    Text,
    List(&'static Shape),
    Struct(&'static [(i64, Shape)]),
    /// A member that is not listed is kept as an empty struct.
    Union(&'static [(i64, Shape)]),
}

const TIME_TYPE: Shape = Struct(&[(1, Bool), (2, Union(&[]))]);
const LOGICAL_TYPE: Shape =
    Union(&[(5, Struct(&[(1, I32), (2, I32)])), (7, TIME_TYPE), (8, TIME_TYPE), (10, Struct(&[(1, I8), (2, Bool)]))]);
const SCHEMA_ELEMENT: Shape =
    Struct(&[(1, I32), (2, I32), (3, I32), (4, Binary), (5, I32), (6, I32), (7, I32), (8, I32), (10, LOGICAL_TYPE)]);
const PAGE_ENCODING_STATS: Shape = Struct(&[(1, I32), (2, I32), (3, I32)]);
const COLUMN_META_DATA: Shape = Struct(&[
    (1, I32),
    (2, List(&I32)),
    (4, I32),
    (5, I64),
    (6, I64),
    (7, I64),
    (9, I64),
    (11, I64),
    (13, List(&PAGE_ENCODING_STATS)),
]);
const COLUMN_CHUNK: Shape = Struct(&[(1, Text), (2, I64), (3, COLUMN_META_DATA)]);
const ROW_GROUP: Shape = Struct(&[(1, List(&COLUMN_CHUNK)), (2, I64), (3, I64)]);
const KEY_VALUE: Shape = Struct(&[(1, Text), (2, Text)]);
const FILE_META_DATA: Shape = Struct(&[
    (1, I32),
    (2, List(&SCHEMA_ELEMENT)),
    (3, I64),
    (4, List(&ROW_GROUP)),
    (5, List(&KEY_VALUE)),
    (6, Text),
    (8, Struct(&[])),
]);
const PAGE_HEADER: Shape = Struct(&[
    (1, I32),
    (2, I32),
    (3, I32),
    (4, I32),
    (5, Struct(&[(1, I32), (2, I32), (3, I32), (4, I32)])),
    (7, Struct(&[(1, I32), (2, I32)])),
    (8, Struct(&[(1, I32), (2, I32), (3, I32), (4, I32), (5, I32), (6, I32), (7, Bool)])),
]);

pub fn encrypted() -> Error {
    Error::new("the file is encrypted, which is not supported; write a copy without encryption")
}

pub fn too_deep() -> Error {
    Error::new(format!("its types nest more than {MAX_DEPTH} deep; write it with flatter ones"))
}

pub fn too_wide() -> Error {
    Error::new(format!("it has more than {MAX_FIELDS} columns and nested fields; write it with fewer"))
}

/// The copy of a `FileMetaData`, checked.
pub fn footer(bytes: &[u8]) -> Result<Vec<u8>> {
    let (mut copy, mut child_counts, mut is_encrypted) = (Vec::new(), Vec::new(), false);
    let walked = Input(bytes).copy(FILE_META_DATA, &mut copy).and_then(|()| {
        Input(&copy).fields(|input, id, kind| {
            is_encrypted |= id == 8;
            if id != 2 {
                return input.skip(kind, 0);
            }
            let (length, _) = input.list_header()?;
            (0..length).try_for_each(|_| input.numbers([5]).map(|[children]| child_counts.push(children)))
        })
    });
    walked.ok_or_else(|| damaged("the footer cannot be decoded"))?;
    if is_encrypted { Err(encrypted()) } else { check_tree(&child_counts).map(|()| copy) }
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

pub struct PageHeader {
    pub copy: Vec<u8>,
    /// Of the header in the file.
    pub length: usize,
    pub uncompressed_bytes: u64,
    pub compressed_bytes: u64,
}

/// None unless `bytes` start with a whole one.
pub fn page_header(bytes: &[u8]) -> Option<PageHeader> {
    let (mut input, mut copy) = (Input(bytes), Vec::new());
    input.copy(PAGE_HEADER, &mut copy)?;
    let [uncompressed_bytes, compressed_bytes] = Input(&copy).numbers([2, 3])?;
    Some(PageHeader { copy, length: bytes.len() - input.0.len(), uncompressed_bytes, compressed_bytes })
}

impl Shape {
    fn kind(self) -> u8 {
        match self {
            Bool => kind::TRUE,
            I8 => kind::I8,
            I32 => kind::I32,
            I64 => kind::I64,
            Binary | Text => kind::BINARY,
            List(_) => kind::LIST,
            Struct(_) | Union(_) => kind::STRUCT,
        }
    }

    /// Whether a field of this kind, whose value starts `input`, has this type.
    fn matches(self, found: u8, mut input: Input) -> bool {
        match (self, found) {
            (Bool, kind::FALSE) => true,
            // Thrift's own readers do not look at the kind of the items, so some writers get it wrong.
            (List(item), kind::LIST) => match (item, input.list_header()) {
                (_, Some((0, _))) | (I32, Some((_, kind::I16..=kind::I64))) => true,
                (_, header) => header.is_some_and(|(_, items)| items == item.kind()),
            },
            _ => found == self.kind(),
        }
    }
}

#[derive(Clone, Copy)]
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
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

    fn integer(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn binary(&mut self) -> Option<&'a [u8]> {
        self.varint().and_then(|length| self.take(length))
    }

    /// The length, and the kind of the items.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() }, header & 15))
    }

    /// Has `read` consume each field of a struct, given its id and kind.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, i64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0_i64;
        while let header @ 1.. = self.byte()? {
            id = if header >> 4 == 0 { self.integer()? } else { id.checked_add((header >> 4).into())? };
            read(self, id, header & 15)?;
        }
        Some(())
    }

    /// Consumes a copied struct, and returns the numbers with these ids, or 0 for one that it lacks.
    fn numbers<const N: usize>(&mut self, ids: [i64; N]) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        self.fields(|input, id, kind| match ids.iter().position(|&wanted| wanted == id) {
            Some(place) => u64::try_from(input.integer()?).ok().map(|found| numbers[place] = found),
            None => input.skip(kind, 0),
        })?;
        Some(numbers)
    }

    /// Consumes a value that [matches](Shape::matches) the shape. Headers are written in their long forms.
    fn copy(&mut self, shape: Shape, out: &mut Vec<u8>) -> Option<()> {
        let mut write_binary = |bytes: &[u8]| {
            write_varint(bytes.len() as u64, out);
            out.extend_from_slice(bytes);
        };
        match shape {
            // A field's boolean is in its header.
            Bool => {}
            Binary => write_binary(self.binary()?),
            Text => write_binary(String::from_utf8_lossy(self.binary()?).as_bytes()),
            I8 => out.push(self.byte()?),
            I32 | I64 => write_varint(self.varint()?, out),
            List(&item) => {
                let (length, _) = self.list_header()?;
                out.push(0xf0 | item.kind());
                write_varint(length, out);
                (0..length).try_for_each(|_| self.copy(item, out))?;
            }
            Struct(fields) | Union(fields) => {
                let unlisted = matches!(shape, Union(_)).then_some(Struct(&[]));
                self.fields(|input, id, kind| {
                    let expected = fields.iter().find(|field| field.0 == id).map(|field| field.1).or(unlisted);
                    let Some(field) = expected.filter(|field| field.matches(kind, *input)) else {
                        return input.skip(kind, 0);
                    };
                    out.push(kind);
                    write_varint(zigzag(id), out);
                    input.copy(field, out)
                })?;
                out.push(0);
            }
        }
        Some(())
    }

    fn skip(&mut self, found: u8, depth: usize) -> Option<()> {
        match found {
            _ if depth > MAX_STRUCTURE_DEPTH => None,
            kind::TRUE | kind::FALSE => Some(()),
            kind::I8 => self.take(1).map(drop),
            kind::I16..=kind::I64 => self.varint().map(drop),
            kind::DOUBLE => self.take(8).map(drop),
            kind::UUID => self.take(16).map(drop),
            kind::BINARY => self.binary().map(drop),
            kind::LIST | kind::SET => {
                let (length, items) = self.list_header()?;
                (0..length).try_for_each(|_| self.skip_item(items, depth))
            }
            kind::MAP => {
                let length = self.varint()?;
                let kinds = if length == 0 { 0 } else { self.byte()? };
                (0..length).try_for_each(|_| self.skip_item(kinds >> 4, depth).and(self.skip_item(kinds & 15, depth)))
            }
            kind::STRUCT => self.fields(|input, _, kind| input.skip(kind, depth + 1)),
            _ => None,
        }
    }

    /// In a collection, a boolean takes a byte.
    fn skip_item(&mut self, found: u8, depth: usize) -> Option<()> {
        self.skip(if matches!(found, kind::TRUE | kind::FALSE) { kind::I8 } else { found }, depth + 1)
    }
}
