//! Text and binary values, stored end to end or as indexes into the stripe's dictionary.

use rowferry_sdk::{Blobs, Reject, Result, Texts, Value, Values};

use super::dictionary::Dictionary;
use super::{BatchBudget, Content, Presence, Source, total_length};
use crate::encoding::{Runs, Sign, Stream};
use crate::metadata::messages::StreamKind;

/// Enough for what [`Value::abridged`] shows.
const SHOWN_BYTES: usize = 128;
/// How far lengths are believed before their bytes have arrived.
const MAX_RESERVED_BYTES: usize = 4 << 20;

pub struct Strings {
    storage: Storage,
    is_text: bool,
}

enum Storage {
    Direct { lengths: Runs<i64>, data: Stream },
    Indexed { indexes: Runs<i64>, dictionary: Dictionary },
}

impl Strings {
    pub fn new(source: &Source, is_text: bool) -> Result<Self> {
        let lengths = source.integers(StreamKind::Length, Sign::Unsigned)?;
        let storage = match source.dictionary_size()? {
            None => Storage::Direct { lengths, data: source.stream(StreamKind::Data) },
            Some(size) => Storage::Indexed {
                indexes: source.integers(StreamKind::Data, Sign::Unsigned)?,
                dictionary: Dictionary::open(
                    size,
                    lengths,
                    source.stream(StreamKind::DictionaryData),
                    &source.stripe.dictionary_budget,
                )?,
            },
        };
        Ok(Self { storage, is_text })
    }
}

impl Content for Strings {
    fn slot_bytes(&self) -> u64 {
        4
    }

    fn measure(&mut self, values: usize, budget: &mut BatchBudget) -> Result<()> {
        budget.spend(match &mut self.storage {
            Storage::Direct { lengths, .. } => total_length(lengths.peek(values)?)?,
            Storage::Indexed { indexes, dictionary } => dictionary.total_length(indexes.peek(values)?)?,
        });
        Ok(())
    }

    fn read(&mut self, presence: &Presence, rejects: &mut Vec<Reject>) -> Result<Values> {
        let (mut lengths, bytes): (Vec<u32>, _) = match &mut self.storage {
            Storage::Direct { lengths, data } => {
                let lengths = lengths.take(presence.values())?;
                let total = usize::try_from(total_length(lengths)?)?;
                let mut bytes = Vec::with_capacity(MAX_RESERVED_BYTES.min(total));
                data.append_to(&mut bytes, total)?;
                (lengths.iter().map(|&length| length as u32).collect(), bytes)
            }
            Storage::Indexed { indexes, dictionary } => dictionary.gather(indexes, presence.values())?,
        };
        let offsets = presence.offsets(&lengths)?;
        if !self.is_text {
            return Ok(Values::Binary(Blobs::new(offsets, bytes)?));
        }
        let bytes = match String::from_utf8(bytes).map(|data| Texts::of_string(offsets, data)) {
            Ok(Ok(texts)) => return Ok(Values::Text(texts)),
            Ok(Err((_, data))) => data.into_bytes(),
            Err(invalid) => invalid.into_bytes(),
        };
        let valid = reject_invalid(&mut lengths, &bytes, rejects);
        Ok(Values::Text(Texts::new(presence.offsets(&lengths)?, valid)?))
    }

    fn is_finished(&mut self) -> Result<bool> {
        match &mut self.storage {
            Storage::Direct { lengths, data } => Ok(lengths.is_finished()? && data.is_finished()?),
            Storage::Indexed { indexes, .. } => indexes.is_finished(),
        }
    }
}

fn split<'a>(lengths: &[u32], mut bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    lengths.iter().map_while(move |&length| bytes.split_off(..length as usize))
}

/// Empties the values that are not UTF-8, and returns the bytes of the others.
fn reject_invalid(lengths: &mut [u32], bytes: &[u8], rejects: &mut Vec<Reject>) -> Vec<u8> {
    const REASON: &str = "the text is not UTF-8 (its bytes are shown in hex); correct it in the source";
    let values: Vec<_> = split(lengths, bytes).collect();
    let mut valid = Vec::with_capacity(bytes.len());
    for (index, value) in values.into_iter().enumerate() {
        if str::from_utf8(value).is_ok() {
            valid.extend_from_slice(value);
        } else {
            let shown = Value::Binary(&value[..value.len().min(SHOWN_BYTES)]).abridged();
            rejects.push(Reject::new(index, REASON).with_value(shown));
            lengths[index] = 0;
        }
    }
    valid
}
