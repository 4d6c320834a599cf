use super::{Message, Struct, VERSION, Value, tag};

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION[0], VERSION[1], 0, self.kind];
        write_binary(self.name.as_bytes(), &mut out);
        out.extend(self.sequence.to_be_bytes());
        self.body.encode(&mut out);
        out
    }
}

impl Struct {
    fn encode(&self, out: &mut Vec<u8>) {
        for (id, value) in &self.0 {
            out.push(value.tag());
            out.extend(id.to_be_bytes());
            value.encode(out);
        }
        out.push(tag::STOP);
    }
}

impl Value {
    pub(super) fn tag(&self) -> u8 {
        match self {
            Self::Bool(_) => tag::BOOL,
            Self::Byte(_) => tag::BYTE,
            Self::Double(_) => tag::DOUBLE,
            Self::I16(_) => tag::I16,
            Self::I32(_) => tag::I32,
            Self::I64(_) => tag::I64,
            Self::Binary(_) => tag::BINARY,
            Self::Struct(_) => tag::STRUCT,
            Self::Map(..) => tag::MAP,
            Self::List(..) => tag::LIST,
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(flag) => out.push(u8::from(*flag)),
            Self::Byte(byte) => out.push(*byte),
            Self::Double(bits) => out.extend(bits.to_be_bytes()),
            Self::I16(number) => out.extend(number.to_be_bytes()),
            Self::I32(number) => out.extend(number.to_be_bytes()),
            Self::I64(number) => out.extend(number.to_be_bytes()),
            Self::Binary(bytes) => write_binary(bytes, out),
            Self::Struct(fields) => fields.encode(out),
            Self::Map(key_tag, value_tag, entries) => {
                out.extend([key_tag, value_tag]);
                length(entries.len(), out);
                for (key, value) in entries {
                    key.encode(out);
                    value.encode(out);
                }
            }
            Self::List(item_tag, items) => {
                out.push(*item_tag);
                length(items.len(), out);
                items.iter().for_each(|item| item.encode(out));
            }
        }
    }
}

/// Appends `bytes` after their length.
pub(crate) fn write_binary(bytes: &[u8], out: &mut Vec<u8>) {
    length(bytes.len(), out);
    out.extend(bytes);
}

fn length(length: usize, out: &mut Vec<u8>) {
    // Thrift has no way to say more, and every server refuses a negative length.
    out.extend(i32::try_from(length).unwrap_or(-1).to_be_bytes());
}
