//! A column's dictionary in one stripe.
//!
//! It is held whole if the stripe's dictionaries fit their budget. If not, it is decompressed again and again,
//! each time to copy out the values of as many coming rows as its share holds.

use std::rc::Rc;

use rowferry_sdk::{Error, Offsets, Result};

use super::total_length;
use crate::damaged;
use crate::encoding::{Runs, Stream};
use crate::memory::DictionaryBudget;

/// A copy of this fixed size is one instruction in WASM, and one of any other size is a call.
const SHORT_COPY: usize = 16;
const MAX_DICTIONARY_BYTES: u64 = 1 << 30;
/// How many lengths or indexes are decoded before their bytes are looked at.
const STEP: usize = 4096;
/// For a value that is copied out ahead: its index, with room to grow, and its place.
const BYTES_PER_VALUE: u64 = 24;

pub struct Dictionary {
    entries: Entries,
    budget: Rc<DictionaryBudget>,
    reservation: usize,
    data: Data,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each column")]
enum Data {
    /// Padded, so that a short copy can start at any entry.
    Whole(Vec<u8>),
    /// The stream at its start, and the values of the coming rows from `taken` on.
    Stored { stream: Stream, ahead: Vec<u8>, taken: usize },
}

impl Dictionary {
    /// Reads only the lengths of its `size` entries.
    pub fn open(size: usize, lengths: Runs<i64>, stream: Stream, budget: &Rc<DictionaryBudget>) -> Result<Self> {
        let entries = Entries::read(size, lengths)?;
        let (reservation, data) =
            (budget.reserve(entries.0.end() as u64), Data::Stored { stream, ahead: Vec::new(), taken: 0 });
        Ok(Self { entries, budget: budget.clone(), reservation, data })
    }

    /// Also checks the indexes.
    pub fn total_length(&self, indexes: &[i64]) -> Result<u64> {
        self.entries.total_length(indexes)
    }

    /// The lengths and the bytes of the entries that the next `count` indexes name.
    pub fn gather(&mut self, indexes: &mut Runs<i64>, count: usize) -> Result<(Vec<u32>, Vec<u8>)> {
        let (entries, share) = (&self.entries, self.budget.share(self.reservation));
        if let Data::Stored { stream, .. } = &mut self.data
            && share >= entries.0.end() as u64
        {
            self.data = Data::Whole(entries.read_all(stream)?);
        }
        let total = usize::try_from(entries.total_length(indexes.peek(count)?)?)?;
        match &mut self.data {
            Data::Whole(data) => Ok(entries.copy(data, indexes.take(count)?, total)),
            Data::Stored { stream, ahead, taken } => {
                if ahead.len() - *taken < total {
                    // Frees the old ones first.
                    (*ahead, *taken) = (Vec::new(), 0);
                    let coming = entries.count_within(indexes, count, share)?;
                    *ahead = entries.read_some(stream.clone(), indexes.peek(coming)?)?;
                }
                *taken += total;
                let lengths = indexes.take(count)?.iter().map(|&index| entries.0.range(index as usize).len() as u32);
                Ok((lengths.collect(), ahead[*taken - total..*taken].to_vec()))
            }
        }
    }
}

/// Where each entry lies in the dictionary's stream.
struct Entries(Offsets);

impl Entries {
    fn read(size: usize, mut lengths: Runs<i64>) -> Result<Self> {
        // In steps, so that memory is taken only for entries that are really there.
        let mut offsets = Offsets::default();
        while offsets.rows() < size {
            let lengths = lengths.take(STEP.min(size - offsets.rows()))?;
            if total_length(lengths)? + (offsets.end() + size_of_val(offsets.as_slice())) as u64 > MAX_DICTIONARY_BYTES
            {
                return Err(Error::new(
                    "its dictionary is over 1 GiB; leave the column out, or restore the file if it is damaged",
                ));
            }
            lengths.iter().try_for_each(|&length| offsets.push(length as usize))?;
        }
        check_end(lengths.is_finished()?).map(|()| Self(offsets))
    }

    fn total_length(&self, indexes: &[i64]) -> Result<u64> {
        let size = self.0.rows() as u64;
        indexes
            .iter()
            .try_fold(0, |sum: u64, &index| {
                (index.cast_unsigned() < size).then(|| sum + self.0.range(index as usize).len() as u64)
            })
            .ok_or_else(|| damaged("a value lies outside its dictionary"))
    }

    fn read_all(&self, stream: &mut Stream) -> Result<Vec<u8>> {
        let mut data = Vec::with_capacity(self.0.end() + SHORT_COPY);
        stream.append_to(&mut data, self.0.end())?;
        data.extend([0; SHORT_COPY]);
        check_end(stream.is_finished()?).map(|()| data)
    }

    fn copy(&self, data: &[u8], indexes: &[i64], total: usize) -> (Vec<u32>, Vec<u8>) {
        let (mut bytes, mut end) = (vec![0; total + SHORT_COPY], 0);
        let copy = |&index: &i64| {
            let entry = self.0.range(index as usize);
            let (source, target, length) = (&data[entry.start..], &mut bytes[end..], entry.len());
            match (target.first_chunk_mut::<SHORT_COPY>(), source.first_chunk()) {
                (Some(target), Some(source)) if length <= SHORT_COPY => *target = *source,
                _ => target[..length].copy_from_slice(&source[..length]),
            }
            end += length;
            length as u32
        };
        let lengths = indexes.iter().map(copy).collect();
        bytes.truncate(total);
        (lengths, bytes)
    }

    /// How many of the coming values fit the `share`, and at least `least`.
    fn count_within(&self, indexes: &mut Runs<i64>, least: usize, share: u64) -> Result<usize> {
        let (mut count, mut bytes) = (0_usize, 0);
        while let more @ [_, ..] = &indexes.peek_at_most(count + STEP)?[count..] {
            for index in more.chunks(1) {
                bytes += self.total_length(index)? + BYTES_PER_VALUE;
                if bytes > share && count >= least {
                    return Ok(count);
                }
                count += 1;
            }
        }
        Ok(count)
    }

    /// These entries end to end, from one pass over the stream.
    fn read_some(&self, mut stream: Stream, indexes: &[i64]) -> Result<Vec<u8>> {
        let (mut values, mut end) = (vec![0; usize::try_from(self.total_length(indexes)?)?], 0);
        let place = |&index: &i64| {
            let start = end;
            end += self.0.range(index as usize).len() as u32;
            (index as u32, start)
        };
        let mut places: Vec<_> = indexes.iter().map(place).collect();
        places.sort_unstable();

        let mut passed = 0;
        for uses in places.chunk_by(|left, right| left.0 == right.0) {
            let entry = self.0.range(uses[0].0 as usize);
            stream.skip(entry.start - std::mem::replace(&mut passed, entry.end))?;
            let value = stream.take(entry.len())?;
            uses.iter().for_each(|&(_, start)| values[start as usize..][..value.len()].copy_from_slice(value));
        }
        stream.skip(self.0.end() - passed)?;
        check_end(stream.is_finished()?).map(|()| values)
    }
}

fn check_end(is_finished: bool) -> Result<()> {
    if is_finished { Ok(()) } else { Err(damaged("a dictionary is longer than the stripe's footer says")) }
}
