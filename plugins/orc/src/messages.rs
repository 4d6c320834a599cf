//! ORC's metadata messages, with only the fields that this reader uses.
//!
//! Leaving fields out also keeps them from failing a message: the minimum and maximum of a string
//! column need not be UTF-8. Codes stay `i32`, and are converted with `try_from`, since the derived
//! getters would take an unknown code for the first one.

use bytes::Bytes;
use prost::{Enumeration, Message};
use rowferry_sdk::Result;

use crate::damaged;
use crate::encoding::{Compression, Stream};

const MAX_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Message)]
pub struct PostScript {
    #[prost(uint64, tag = "1")]
    pub footer_length: u64,
    /// A [`CompressionKind`].
    #[prost(int32, tag = "2")]
    pub compression: i32,
    #[prost(uint64, optional, tag = "3")]
    pub compression_block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    #[prost(uint64, tag = "5")]
    pub metadata_length: u64,
    #[prost(string, optional, tag = "8000")]
    pub magic: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
pub enum CompressionKind {
    None = 0,
    Zlib = 1,
    Snappy = 2,
    Lzo = 3,
    Lz4 = 4,
    Zstd = 5,
    Brotli = 6,
}

#[derive(Message)]
pub struct Footer {
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserMetadataItem>,
    #[prost(uint64, tag = "6")]
    pub number_of_rows: u64,
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(message, optional, tag = "10")]
    pub encryption: Option<Encryption>,
    /// A [`CalendarKind`].
    #[prost(int32, tag = "11")]
    pub calendar: i32,
}

#[derive(Debug, Clone, Copy, Enumeration)]
pub enum CalendarKind {
    Unknown = 0,
    JulianGregorian = 1,
    ProlepticGregorian = 2,
}

#[derive(Message)]
pub struct StripeInformation {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(uint64, tag = "2")]
    pub index_length: u64,
    #[prost(uint64, tag = "3")]
    pub data_length: u64,
    #[prost(uint64, tag = "4")]
    pub footer_length: u64,
    #[prost(uint64, tag = "5")]
    pub number_of_rows: u64,
}

#[derive(Clone, Message)]
pub struct Type {
    /// A [`TypeKind`].
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    pub subtypes: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub field_names: Vec<String>,
    #[prost(uint32, tag = "4")]
    pub maximum_length: u32,
    #[prost(uint32, tag = "5")]
    pub precision: u32,
    #[prost(uint32, tag = "6")]
    pub scale: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
pub enum TypeKind {
    Boolean = 0,
    Byte = 1,
    Short = 2,
    Int = 3,
    Long = 4,
    Float = 5,
    Double = 6,
    String = 7,
    Binary = 8,
    Timestamp = 9,
    List = 10,
    Map = 11,
    Struct = 12,
    Union = 13,
    Decimal = 14,
    Date = 15,
    Varchar = 16,
    Char = 17,
    TimestampInstant = 18,
}

#[derive(Message)]
pub struct UserMetadataItem {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct Encryption {
    #[prost(message, repeated, tag = "3")]
    pub variants: Vec<EncryptionVariant>,
}

#[derive(Message)]
pub struct EncryptionVariant {
    /// The id of the encrypted column.
    #[prost(uint32, tag = "1")]
    pub root: u32,
}

#[derive(Message)]
pub struct StripeFooter {
    /// In file order, with no gaps.
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<StreamInformation>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnEncoding>,
    #[prost(string, tag = "3")]
    pub writer_timezone: String,
}

#[derive(Message)]
pub struct StreamInformation {
    /// A [`StreamKind`], or the code of an index.
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub column: u32,
    #[prost(uint64, tag = "3")]
    pub length: u64,
}

/// The streams that hold values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum StreamKind {
    Present = 0,
    Data = 1,
    Length = 2,
    DictionaryData = 3,
    Secondary = 5,
}

#[derive(Clone, Message)]
pub struct ColumnEncoding {
    /// An [`EncodingKind`].
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub dictionary_size: u32,
}

#[derive(Debug, Clone, Copy, Enumeration)]
pub enum EncodingKind {
    Direct = 0,
    Dictionary = 1,
    DirectV2 = 2,
    DictionaryV2 = 3,
}

#[derive(Message)]
pub struct Metadata {
    /// Each a [`StripeStatistics`], left encoded since a scan needs few of them.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub stripe_statistics: Vec<Bytes>,
}

#[derive(Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Message)]
pub struct ColumnStatistics {
    /// Not counting nulls.
    #[prost(uint64, tag = "1")]
    pub number_of_values: u64,
}

/// Decompresses and decodes a message.
pub fn parse<M: Message + Default>(stored: Bytes, compression: Option<Compression>) -> Result<M> {
    let mut stream = Stream::new(stored, compression);
    let mut plain = Vec::new();
    while !stream.is_finished()? {
        plain.extend_from_slice(stream.rest_of_block());
        if plain.len() > MAX_MESSAGE_BYTES {
            return Err(damaged(format_args!("it unpacks to over {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
    }
    M::decode(Bytes::from(plain)).map_err(damaged)
}
