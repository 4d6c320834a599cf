//! Files with exactly the schema, levels and values that a test chooses.

use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, Int96};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::Job;
use crate::decode::leaf::Stored;

pub struct Entries {
    pub values: Stored,
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
}

/// For a required column.
impl From<Stored> for Entries {
    fn from(values: Stored) -> Self {
        Self { values, definitions: Vec::new(), repetitions: Vec::new() }
    }
}

pub fn strings<T: AsRef<[u8]>>(values: impl IntoIterator<Item = T>) -> Stored {
    Stored::Bytes(values.into_iter().map(|value| ByteArray::from(value.as_ref().to_vec())).collect())
}

pub fn int96(julian_day: u32, second_of_day: u64) -> Stored {
    let nanos = second_of_day * 1_000_000_000;
    Stored::Int96(vec![Int96::from(vec![nanos as u32, (nanos >> 32) as u32, julian_day])])
}

pub fn job(fields: &str, leaves: Vec<Entries>) -> Job {
    Job::new(write(&format!("message m {{ {fields} }}"), WriterProperties::builder(), leaves))
}

pub fn write(schema: &str, properties: WriterPropertiesBuilder, leaves: Vec<Entries>) -> Vec<u8> {
    let schema = parse_message_type(schema).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for Entries { values, definitions, repetitions } in leaves {
        let mut column = group.next_column().unwrap().unwrap();
        let [definitions, repetitions] = [&definitions, &repetitions].map(|all| (!all.is_empty()).then_some(&all[..]));
        use {ColumnWriter as W, Stored as S};
        match (column.untyped(), values) {
            (W::Int32ColumnWriter(writer), S::Int32(values)) => writer.write_batch(&values, definitions, repetitions),
            (W::Int64ColumnWriter(writer), S::Int64(values)) => writer.write_batch(&values, definitions, repetitions),
            (W::Int96ColumnWriter(writer), S::Int96(values)) => writer.write_batch(&values, definitions, repetitions),
            (W::ByteArrayColumnWriter(writer), S::Bytes(all)) => writer.write_batch(&all, definitions, repetitions),
            (W::FixedLenByteArrayColumnWriter(writer), S::Fixed(all)) => {
                writer.write_batch(&all, definitions, repetitions)
            }
            _ => panic!("the values do not suit the schema"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}
