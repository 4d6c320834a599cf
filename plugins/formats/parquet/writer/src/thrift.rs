//! Writing Thrift's compact encoding. Fields have the numbers of `parquet.thrift`, and come in their order.

use rowferry_columnar::{write_varint, zigzag};

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const I8: u8 = 3;
const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

#[derive(Clone, Default)]
pub struct Struct {
    bytes: Vec<u8>,
    last_id: u8,
}

impl Struct {
    /// No field that we write is more than 15 past the one before, so the short header will do.
    fn field(mut self, id: u8, kind: u8, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        self.bytes.push((id - self.last_id) << 4 | kind);
        write(&mut self.bytes);
        Self { last_id: id, ..self }
    }

    pub fn bool(self, id: u8, value: bool) -> Self {
        self.field(id, if value { TRUE } else { FALSE }, |_| {})
    }

    pub fn i8(self, id: u8, value: i8) -> Self {
        self.field(id, I8, |out| out.push(value.cast_unsigned()))
    }

    pub fn i32(self, id: u8, value: i32) -> Self {
        self.field(id, I32, |out| write_i32(value, out))
    }

    pub fn i64(self, id: u8, value: u64) -> Self {
        self.field(id, I64, |out| write_varint(zigzag(value.cast_signed()), out))
    }

    pub fn binary(self, id: u8, value: impl AsRef<[u8]>) -> Self {
        self.field(id, BINARY, |out| write_binary(value.as_ref(), out))
    }

    pub fn nested(self, id: u8, value: Self) -> Self {
        self.field(id, STRUCT, |out| value.write(out))
    }

    pub fn i32s(self, id: u8, items: &[i32]) -> Self {
        self.list(id, I32, items, |&item, out| write_i32(item, out))
    }

    pub fn strings(self, id: u8, items: &[String]) -> Self {
        self.list(id, BINARY, items, |item, out| write_binary(item.as_bytes(), out))
    }

    pub fn structs(self, id: u8, items: &[Self]) -> Self {
        self.list(id, STRUCT, items, Self::write)
    }

    /// Adds fields if there is a value for them.
    pub fn maybe<T>(self, value: Option<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => add(self, value),
            None => self,
        }
    }

    fn list<T>(self, id: u8, kind: u8, items: &[T], write: impl Fn(&T, &mut Vec<u8>)) -> Self {
        self.field(id, LIST, |out| {
            out.push((items.len().min(15) as u8) << 4 | kind);
            if items.len() >= 15 {
                write_varint(items.len() as u64, out);
            }
            items.iter().for_each(|item| write(item, out));
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bytes);
        out.push(0);
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.push(0);
        self.bytes
    }
}

fn write_i32(value: i32, out: &mut Vec<u8>) {
    write_varint(zigzag(value.into()), out);
}

fn write_binary(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}
