use std::io::{Error, ErrorKind, Read, Result};

use super::{Message, Struct, VERSION, Value, tag};

/// Hive's deepest structure has under ten levels.
pub(super) const MAX_DEPTH: usize = 32;
/// The most that one message's values may hold. A million partition names take a tenth of this.
pub(super) const MAX_BYTES: usize = 1 << 30;

impl Message {
    /// Reads one message. Memory grows with the bytes that arrive, never with the lengths that they claim.
    /// What is not Thrift, or is past the limits, is `InvalidData`.
    pub fn decode(input: impl Read) -> Result<Self> {
        let mut decoder = Decoder { input, room: MAX_BYTES };
        let [version @ .., _, kind] = decoder.array::<4>()?;
        if version != VERSION {
            return Err(invalid("it does not speak Thrift's binary protocol"));
        }
        let name = String::from_utf8_lossy(&decoder.binary()?).into_owned();
        let sequence = i32::from_be_bytes(decoder.array()?);
        Ok(Self { name, kind, sequence, body: decoder.fields(0)? })
    }
}

struct Decoder<R> {
    input: R,
    room: usize,
}

impl<R: Read> Decoder<R> {
    fn value(&mut self, tag: u8, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("values are nested more than {MAX_DEPTH} deep")));
        }
        Ok(match tag {
            tag::BOOL => Value::Bool(self.array()? != [0]),
            tag::BYTE => Value::Byte(u8::from_be_bytes(self.array()?)),
            tag::DOUBLE => Value::Double(u64::from_be_bytes(self.array()?)),
            tag::I16 => Value::I16(i16::from_be_bytes(self.array()?)),
            tag::I32 => Value::I32(i32::from_be_bytes(self.array()?)),
            tag::I64 => Value::I64(i64::from_be_bytes(self.array()?)),
            tag::BINARY => Value::Binary(self.binary()?),
            tag::STRUCT => Value::Struct(self.fields(depth)?),
            tag::MAP => {
                let [key, value] = self.array()?;
                let entries = self.items(|this| Ok((this.value(key, depth + 1)?, this.value(value, depth + 1)?)))?;
                Value::Map(key, value, entries)
            }
            tag::SET | tag::LIST => {
                let [item] = self.array()?;
                Value::List(item, self.items(|this| this.value(item, depth + 1))?)
            }
            _ => return Err(invalid(format!("Thrift has no type {tag}"))),
        })
    }

    fn fields(&mut self, depth: usize) -> Result<Struct> {
        let mut fields = Vec::new();
        loop {
            let [tag] = self.array()?;
            if tag == tag::STOP {
                return Ok(Struct(fields));
            }
            self.spend(size_of::<(i16, Value)>())?;
            fields.push((i16::from_be_bytes(self.array()?), self.value(tag, depth + 1)?));
        }
    }

    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = u32::from_be_bytes(self.array()?) as usize;
        self.spend(count.saturating_mul(size_of::<T>()))?;
        (0..count).map(|_| item(self)).collect()
    }

    fn binary(&mut self) -> Result<Vec<u8>> {
        let bytes = read_binary(&mut self.input, self.room)?;
        self.spend(bytes.len())?;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        read_array(&mut self.input)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

pub(crate) fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Reads a length of at most `limit`, and that many bytes.
pub(crate) fn read_binary(input: &mut impl Read, limit: usize) -> Result<Vec<u8>> {
    let length = u32::from_be_bytes(read_array(input)?) as usize;
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length.min(4096));
    if input.take(length as u64).read_to_end(&mut bytes)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

pub(crate) fn invalid(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidData, cause.into())
}

fn too_large() -> Error {
    invalid(format!("a message is too large (the limit is {} MiB)", MAX_BYTES >> 20))
}
