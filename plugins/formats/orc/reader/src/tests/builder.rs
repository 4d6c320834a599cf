//! Putting together files that no writer would give us.

use prost::Message;
use rowferry_sdk::DataType;

use super::Read;
use crate::metadata::messages::{
    ColumnEncoding, ColumnStatistics, Footer, Metadata, PostScript, StreamInformation, StreamKind, StripeFooter,
    StripeInformation, StripeStatistics, Type, TypeKind,
};

/// An uncompressed file with one stripe, and one column named `c` whose id is 1.
pub struct FileBuilder {
    pub postscript: PostScript,
    pub footer: Footer,
    pub stripe: StripeFooter,
    /// The statistics' count of values, for each column id.
    pub counts: Vec<u64>,
    pub data: Vec<u8>,
}

impl FileBuilder {
    pub fn new(column_type: &str, rows: u64) -> Self {
        let mut types = Vec::new();
        declare(&format!("struct<c:{column_type}>").parse().unwrap(), &mut types);
        Self {
            postscript: PostScript { version: vec![0, 12], magic: Some("ORC".into()), ..PostScript::default() },
            stripe: StripeFooter {
                streams: Vec::new(),
                columns: vec![ColumnEncoding::default(); types.len()],
                writer_timezone: "UTC".into(),
            },
            footer: Footer { types, number_of_rows: rows, ..Footer::default() },
            counts: Vec::new(),
            data: Vec::new(),
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn stream(mut self, column: u32, kind: StreamKind, bytes: &[u8]) -> Self {
        self.stripe.streams.push(StreamInformation { kind: kind as i32, column, length: bytes.len() as u64 });
        self.data.extend(bytes);
        self
    }

    /// In the first run-length encoding, each number a run of its own. So are those below.
    pub fn unsigned(self, column: u32, kind: StreamKind, numbers: &[u64]) -> Self {
        let runs = numbers.iter().flat_map(|&number| [vec![0xff], varint(number.into())].concat());
        self.stream(column, kind, &runs.collect::<Vec<_>>())
    }

    pub fn signed(self, column: u32, kind: StreamKind, numbers: &[i64]) -> Self {
        self.unsigned(column, kind, &numbers.iter().map(|&number| zigzag(number.into()) as u64).collect::<Vec<_>>())
    }

    /// Eight rows to a byte, the first in the highest bit.
    pub fn present(self, column: u32, bitmap: &[u8]) -> Self {
        self.stream(column, StreamKind::Present, &bitmap.iter().flat_map(|&byte| [0xff, byte]).collect::<Vec<_>>())
    }

    pub fn strings(self, column: u32, values: &[&[u8]]) -> Self {
        let lengths: Vec<_> = values.iter().map(|value| value.len() as u64).collect();
        self.unsigned(column, StreamKind::Length, &lengths).stream(column, StreamKind::Data, &values.concat())
    }

    /// The file from `offset` on, where its stripe starts.
    pub fn bytes_from(mut self, offset: u64) -> Vec<u8> {
        let stripe_footer = self.stripe.encode_to_vec();
        self.footer.stripes.push(StripeInformation {
            offset,
            index_length: 0,
            data_length: self.data.len() as u64,
            footer_length: stripe_footer.len() as u64,
            number_of_rows: self.footer.number_of_rows,
        });
        let columns = self.counts.iter().map(|&number_of_values| ColumnStatistics { number_of_values }).collect();
        let stripe_statistics = vec![StripeStatistics { columns }.encode_to_vec().into()];
        let (metadata, footer) = (Metadata { stripe_statistics }.encode_to_vec(), self.footer.encode_to_vec());
        self.postscript.metadata_length += metadata.len() as u64;
        self.postscript.footer_length += footer.len() as u64;
        let postscript = self.postscript.encode_to_vec();
        let last_byte = vec![postscript.len() as u8];
        [self.data, stripe_footer, metadata, footer, postscript, last_byte].concat()
    }

    pub fn read(self) -> Read {
        Read::bytes([b"ORC".to_vec(), self.bytes_from(3)].concat())
    }
}

pub fn zigzag(number: i128) -> u128 {
    (number << 1 ^ number >> 127).cast_unsigned()
}

pub fn varint(mut number: u128) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn declare(data_type: &DataType, types: &mut Vec<Type>) {
    let mut declared = Type::default();
    declared.kind = match data_type {
        DataType::Boolean => TypeKind::Boolean,
        DataType::Int16 => TypeKind::Short,
        DataType::Int64 => TypeKind::Long,
        DataType::Text => TypeKind::String,
        DataType::Binary => TypeKind::Binary,
        DataType::Date => TypeKind::Date,
        DataType::Timestamp => TypeKind::Timestamp,
        DataType::List(_) => TypeKind::List,
        DataType::Union(_) => TypeKind::Union,
        &DataType::Decimal { precision, scale } => {
            (declared.precision, declared.scale) = (precision.into(), scale.into());
            TypeKind::Decimal
        }
        DataType::Struct(fields) => {
            declared.field_names = fields.iter().map(|field| field.name.clone()).collect();
            TypeKind::Struct
        }
        other => unimplemented!("{other}"),
    } as i32;
    let id = types.len();
    types.push(declared);
    for child in data_type.children() {
        let child_id = types.len() as u32;
        types[id].subtypes.push(child_id);
        declare(child, types);
    }
}
