//! ORC's metadata messages, with only the fields that our reader or our writer uses.
//!
//! Codes stay `i32`, and are converted with `try_from`, since the derived getters would take an unknown
//! code for the first one. A `required` field is written even if it is 0, which other readers tell from
//! no field at all; it may be missing from what is read.

use bytes::Bytes;
use prost::{Enumeration, Message};

/// Our id as a writer. Apache ORC gives out small ones, and readers take any other for a correct writer.
pub const ROWFERRY_WRITER: u32 = u16::from_be_bytes(*b"rf") as u32;

#[derive(Message)]
pub struct PostScript {
    #[prost(uint64, tag = "1")]
    pub footer_length: u64,
    /// A [`CompressionKind`].
    #[prost(int32, required, tag = "2")]
    pub compression: i32,
    #[prost(uint64, optional, tag = "3")]
    pub compression_block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    #[prost(uint64, required, tag = "5")]
    pub metadata_length: u64,
    #[prost(uint32, tag = "6")]
    pub writer_version: u32,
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
    #[prost(uint64, tag = "1")]
    pub header_length: u64,
    /// Of the header and the stripes.
    #[prost(uint64, tag = "2")]
    pub content_length: u64,
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserMetadataItem>,
    #[prost(uint64, required, tag = "6")]
    pub number_of_rows: u64,
    /// Each a `ColumnStatistics`, left encoded since our reader needs none.
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub statistics: Vec<Bytes>,
    #[prost(uint32, tag = "8")]
    pub row_index_stride: u32,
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
    #[prost(uint64, required, tag = "5")]
    pub number_of_rows: u64,
}

#[derive(Clone, Message)]
pub struct Type {
    /// A [`TypeKind`].
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    pub subtypes: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub field_names: Vec<String>,
    #[prost(uint32, tag = "4")]
    pub maximum_length: u32,
    #[prost(uint32, tag = "5")]
    pub precision: u32,
    #[prost(uint32, required, tag = "6")]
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
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint32, required, tag = "2")]
    pub column: u32,
    #[prost(uint64, required, tag = "3")]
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
    #[prost(int32, required, tag = "1")]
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
    /// Each a `StripeStatistics`, left encoded since a scan needs few of them.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub stripe_statistics: Vec<Bytes>,
}
