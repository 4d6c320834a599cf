//! Decoding ORC's metadata.
//!
//! Of the statistics, only the counts are read. That also keeps the rest from failing a message: the
//! minimum and maximum of a string column need not be UTF-8.

use bytes::Bytes;
use prost::Message;
pub use rowferry_orc_messages::*;
use rowferry_sdk::Result;

use crate::damaged;
use crate::encoding::{Compression, Stream};

const MAX_MESSAGE_BYTES: usize = 256 << 20;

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
    let mut stream = Stream::new(stored.into(), compression);
    let mut plain = Vec::new();
    while !stream.is_finished()? {
        plain.extend_from_slice(stream.rest_of_block());
        if plain.len() > MAX_MESSAGE_BYTES {
            return Err(damaged(format_args!("it unpacks to over {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
    }
    M::decode(Bytes::from(plain)).map_err(damaged)
}
