//! Rows as a sink has encoded them, packed end to end with their sort keys and origins.
//!
//! The same bytes go through the sort, the spill file and the channels. A record is
//! `key length (u32) | payload length (u32) | key | split (u32) | ordinal (u64) | payload`, with the
//! origin big-endian, so that key and origin compare as one slice.

use rowferry_columns::Value;

use crate::error::{Error, Result, error};

const HEADER: usize = 8;
const ORIGIN: usize = 12;

/// Where a row came from. Splits are numbered in source order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub split: u32,
    /// The row's place in its split, from 0.
    pub ordinal: u64,
}

/// A row that cannot be written.
#[derive(Debug, Clone)]
pub struct BadRow {
    pub origin: Origin,
    pub column: Option<String>,
    pub value: Option<String>,
    pub reason: String,
}

impl BadRow {
    /// The error that it ends a run with. `place` is that of its origin.
    pub fn into_error(self, place: &str) -> Error {
        let column = self.column.map(|name| format!(", column {name}")).unwrap_or_default();
        let value = self.value.map(|text| format!(", value \"{}\"", Value::Text(&text).abridged())).unwrap_or_default();
        error!("{place}{column}{value}: {}", self.reason)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    bytes: &'a [u8],
    key_end: usize,
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`.
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let lengths = u64::from_le_bytes(*bytes.first_chunk()?);
        let key_end = HEADER + lengths as u32 as usize;
        Some(Self { bytes: bytes.get(..key_end + ORIGIN + (lengths >> 32) as usize)?, key_end })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// No key is a prefix of another.
    pub fn key(self) -> &'a [u8] {
        &self.bytes[HEADER..self.key_end]
    }

    /// What records are sorted by: the key, then the origin.
    pub fn rank(self) -> &'a [u8] {
        &self.bytes[HEADER..self.key_end + ORIGIN]
    }

    pub fn origin(self) -> Origin {
        let origin = self.bytes[self.key_end..][..ORIGIN].iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte));
        Origin { split: (origin >> 64) as u32, ordinal: origin as u64 }
    }

    pub fn payload(self) -> &'a [u8] {
        &self.bytes[self.key_end + ORIGIN..]
    }
}

#[derive(Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
    count: usize,
}

impl Records {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), count: 0 }
    }

    /// A batch is limited to far less than the 4 GiB that the lengths can say.
    pub fn push(&mut self, key: &[u8], origin: Origin, payload: &[u8]) {
        self.bytes.extend((key.len() as u64 | (payload.len() as u64) << 32).to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.bytes.extend(origin.split.to_be_bytes());
        self.bytes.extend(origin.ordinal.to_be_bytes());
        self.bytes.extend_from_slice(payload);
        self.count += 1;
    }

    pub fn push_record(&mut self, record: Record<'_>) {
        self.bytes.extend_from_slice(record.bytes);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Gives back spare capacity, so that its length is what it costs.
    pub fn shrink(&mut self) {
        self.bytes.shrink_to_fit();
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || Record::first(rest).inspect(|record| rest = &rest[record.bytes.len()..]))
    }
}

/// Records one at a time, each borrowed until the next is asked for.
pub trait RecordStream {
    fn next(&mut self) -> Result<Option<Record<'_>>>;

    /// The next records, until there are `rows` of them or they pass `bytes`. None at the end.
    fn take(&mut self, rows: usize, bytes: usize) -> Result<Option<Records>> {
        let mut taken = Records::default();
        while taken.count < rows
            && taken.bytes.len() < bytes
            && let Some(record) = self.next()?
        {
            taken.push_record(record);
        }
        Ok((taken.count > 0).then_some(taken))
    }
}
