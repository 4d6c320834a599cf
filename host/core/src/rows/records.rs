//! Rows as a sink has encoded them, packed end to end with their sort keys and origins.
//!
//! The same bytes go through the sort, the spill file and the channels. A record is
//! `key length (u32) | payload length (u32) | key | split (u32) | ordinal (u64) | sibling (u32) | payload`.
//! The sibling tells apart the rows that a transformer made from one. Those three numbers are
//! big-endian, so that with the key they compare as one slice: the rank, which no two records share.

use crate::error::Result;

const HEADER: usize = 8;
const ORIGIN: usize = 16;
/// Of the digest that a comparable record's payload starts with.
pub const DIGEST_BYTES: usize = 16;
pub const MAX_SHARDS: usize = 4096;
pub const SHARD_PREFIX_BYTES: usize = 3;

/// Where a row came from. Splits are numbered in source order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub split: u32,
    /// The row's place in its split, from 0.
    pub ordinal: u64,
}

/// What the keys of a shard's records start with. As a whole key it is not unique.
pub fn shard_prefix(shard: usize) -> [u8; SHARD_PREFIX_BYTES] {
    [(shard >> 8) as u8, shard as u8, 1]
}

/// The shard with this [`shard_prefix`]. With none, there is only the first.
pub fn shard_at(prefix: &[u8]) -> usize {
    prefix.first_chunk().map_or(0, |&bytes| u16::from_be_bytes(bytes).into())
}

/// A key's last byte says whether it has a NULL, of which a unique index takes any number.
pub fn is_unique(key: &[u8]) -> bool {
    key.last() == Some(&0)
}

pub fn key_of(rank: &[u8]) -> &[u8] {
    &rank[..rank.len().saturating_sub(ORIGIN)]
}

/// The rest of a rank, which alone tells a source's records apart.
pub fn without_key(rank: &[u8]) -> &[u8] {
    &rank[key_of(rank).len()..]
}

pub fn origin_of(rank: &[u8]) -> Origin {
    let origin = rank.last_chunk::<ORIGIN>().map_or(0, |bytes| u128::from_be_bytes(*bytes));
    Origin { split: (origin >> 96) as u32, ordinal: (origin >> 32) as u64 }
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

    /// The start of the record at the start of `bytes`, up to its payload, which need not be there.
    pub fn head(bytes: &'a [u8]) -> Option<Self> {
        let key_end = HEADER + u32::from_le_bytes(*bytes.first_chunk()?) as usize;
        Some(Self { bytes: bytes.get(..key_end + ORIGIN)?, key_end })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// No key is a prefix of another.
    pub fn key(self) -> &'a [u8] {
        &self.bytes[HEADER..self.key_end]
    }

    /// What records are sorted by: the key, then the place in the source.
    pub fn rank(self) -> &'a [u8] {
        &self.bytes[HEADER..self.key_end + ORIGIN]
    }

    pub fn origin(self) -> Origin {
        origin_of(self.rank())
    }

    pub fn payload(self) -> &'a [u8] {
        &self.bytes[self.key_end + ORIGIN..]
    }
}

#[derive(Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
    count: usize,
    /// The origin and the sibling that were last pushed.
    last: Option<(Origin, u32)>,
}

impl Records {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    /// A batch is limited to far less than the 4 GiB that the lengths can say.
    pub fn push(&mut self, key: &[u8], origin: Origin, payload: &[u8]) {
        self.push_parts(key, origin, &[payload]);
    }

    /// The payload is the `parts`, end to end.
    pub fn push_parts(&mut self, key: &[u8], origin: Origin, parts: &[&[u8]]) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let sibling = self.last.filter(|(last, _)| *last == origin).map_or(0, |(_, sibling)| sibling + 1);
        self.last = Some((origin, sibling));
        self.bytes.extend((key.len() as u64 | (length as u64) << 32).to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.bytes.extend(origin.split.to_be_bytes());
        self.bytes.extend(origin.ordinal.to_be_bytes());
        self.bytes.extend(sibling.to_be_bytes());
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.count += 1;
    }

    pub fn push_record(&mut self, record: Record<'_>) {
        self.bytes.extend_from_slice(record.bytes);
        self.count += 1;
    }

    /// The same record under another key.
    pub fn push_with_key(&mut self, key: &[u8], record: Record<'_>) {
        self.bytes.extend((key.len() as u64 | (record.payload().len() as u64) << 32).to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(&record.bytes[record.key_end..]);
        self.count += 1;
    }

    pub fn without_payloads(&self) -> Self {
        let mut bare = Self::default();
        self.iter().for_each(|record| bare.push(record.key(), record.origin(), &[]));
        bare
    }

    /// The same, with each key after the `prefix`.
    pub fn prefixed(&self, prefix: &[u8]) -> Self {
        let mut longer = Self::with_capacity(self.bytes.len() + self.count * prefix.len());
        for record in self.iter() {
            longer.bytes.extend(
                ((prefix.len() + record.key().len()) as u64 | (record.payload().len() as u64) << 32).to_le_bytes(),
            );
            longer.bytes.extend_from_slice(prefix);
            longer.bytes.extend_from_slice(&record.bytes[HEADER..]);
        }
        Self { count: self.count, ..longer }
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

impl<'a> FromIterator<Record<'a>> for Records {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut packed = Self::default();
        records.into_iter().for_each(|record| packed.push_record(record));
        packed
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
