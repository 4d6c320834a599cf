//! The end of a file: the stripes' statistics, a footer with the types and the stripes, and a postscript.

use prost::Message;
use rowferry_columnar::{Codec, Compressor, gather};
use rowferry_orc_messages::{
    CalendarKind, CompressionKind, Footer, Metadata, PostScript, ROWFERRY_WRITER, StripeInformation, Type, TypeKind,
};
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{DataType, Result, Schema};

use super::statistics::{ColumnStatistics, Statistics, StripeStatistics};
use super::stream::{BLOCK_BYTES, Stream};
use super::stripe::{GROUP_ROWS, Summary, column_types};

const MAGIC: &str = "ORC";
/// The first version of any writer but Java's. It tells readers that Java's early faults are not in the file.
const WRITER_VERSION: u32 = 6;

pub struct Tail {
    types: Vec<DataType>,
    statistics: Vec<Statistics>,
    metadata: Metadata,
    footer: Footer,
}

impl Tail {
    pub fn new(schema: &Schema, calendar: Calendar) -> Result<Self> {
        let calendar = match calendar {
            Calendar::Hybrid => CalendarKind::JulianGregorian,
            Calendar::Proleptic => CalendarKind::ProlepticGregorian,
        };
        let mut footer = Footer {
            row_index_stride: GROUP_ROWS as u32,
            writer: ROWFERRY_WRITER,
            calendar: calendar as i32,
            ..Footer::default()
        };
        declare(&DataType::Struct(schema.clone()), &mut footer.types)?;
        // Hive 2.3 looks a column up in lower case, and reads NULL if it is not there. Members keep their case.
        footer.types[0].field_names.iter_mut().for_each(|name| *name = name.to_lowercase());
        let statistics = vec![Statistics::default(); footer.types.len()];
        Ok(Self { types: column_types(schema), statistics, metadata: Metadata::default(), footer })
    }

    /// The file's first bytes, the first time.
    pub fn start(&mut self) -> Option<Vec<u8>> {
        (self.footer.header_length == 0).then(|| {
            (self.footer.header_length, self.footer.content_length) = (MAGIC.len() as u64, MAGIC.len() as u64);
            MAGIC.into()
        })
    }

    pub fn add_stripe(&mut self, Summary { information, statistics }: Summary) {
        let offset = self.footer.content_length;
        self.footer.content_length += information.index_length + information.data_length + information.footer_length;
        self.footer.number_of_rows += information.number_of_rows;
        self.footer.stripes.push(StripeInformation { offset, ..information });
        let columns = self.messages(&statistics).collect();
        self.metadata.stripe_statistics.push(StripeStatistics { columns }.encode_to_vec().into());
        self.statistics.iter_mut().zip(statistics).for_each(|(all, stripe)| all.merge(stripe));
    }

    pub fn finish(&mut self, compressor: &mut Compressor, pieces: &mut Vec<Vec<u8>>) -> Result<()> {
        self.footer.statistics = self.messages(&self.statistics).map(|column| column.encode_to_vec().into()).collect();
        let compression = match compressor.codec() {
            Codec::None => CompressionKind::None,
            Codec::Deflate | Codec::Gzip => CompressionKind::Zlib,
            Codec::Snappy => CompressionKind::Snappy,
            Codec::Zstd => CompressionKind::Zstd,
            Codec::Lz4 => CompressionKind::Lz4,
        };
        let postscript = PostScript {
            metadata_length: Stream::store(self.metadata.encode_to_vec(), compressor, pieces)?,
            footer_length: Stream::store(self.footer.encode_to_vec(), compressor, pieces)?,
            compression: compression as i32,
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            writer_version: WRITER_VERSION,
            magic: Some(MAGIC.into()),
        };
        pieces.extend([postscript.encode_to_vec(), vec![postscript.encoded_len() as u8]]);
        Ok(())
    }

    fn messages(&self, statistics: &[Statistics]) -> impl Iterator<Item = ColumnStatistics> {
        statistics.iter().zip(&self.types).map(|(statistics, data_type)| statistics.message(data_type))
    }
}

/// Appends a type and those below it, and gives its id.
fn declare(data_type: &DataType, types: &mut Vec<Type>) -> Result<u32> {
    use {DataType as T, TypeKind as K};
    let mut declared = Type::default();
    let kind = match data_type {
        T::Boolean => K::Boolean,
        T::Int8 => K::Byte,
        T::Int16 => K::Short,
        T::Int32 => K::Int,
        T::Int64 => K::Long,
        T::Float32 => K::Float,
        T::Float64 => K::Double,
        T::Text => K::String,
        T::Binary => K::Binary,
        T::Date => K::Date,
        T::Timestamp => K::Timestamp,
        T::Instant => K::TimestampInstant,
        T::List(_) => K::List,
        T::Map(..) => K::Map,
        T::Union(_) => K::Union,
        &(T::Varchar(length) | T::Char(length)) => {
            declared.maximum_length = length;
            if matches!(data_type, T::Char(_)) { K::Char } else { K::Varchar }
        }
        &T::Decimal { precision, scale } => {
            (declared.precision, declared.scale) = (precision.into(), scale.into());
            K::Decimal
        }
        T::Struct(fields) => {
            declared.field_names = fields.iter().map(|field| field.name.clone()).collect();
            K::Struct
        }
        other => return Err(gather::unexpected(other)),
    };
    let id = types.len();
    types.push(Type { kind: kind as i32, ..declared });
    types[id].subtypes = data_type.children().into_iter().map(|child| declare(child, types)).collect::<Result<_>>()?;
    Ok(id as u32)
}
