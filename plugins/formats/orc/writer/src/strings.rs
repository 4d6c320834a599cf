//! Text and binary. A column's first values in a stripe decide whether it has a dictionary there.

use rowferry_columnar::Dictionary;

use super::runs;
use super::stream::Stream;

/// The trial ends early once the dictionary is this large.
const MAX_TRIAL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub enum Strings {
    #[default]
    Direct,
    /// With the numbers of the values so far.
    Trial(Dictionary, Vec<u32>),
    Numbered(Dictionary),
}

impl Strings {
    pub fn add(&mut self, values: &[&[u8]], data: &mut Stream, lengths: &mut Stream) {
        match self {
            Self::Direct => write_direct(values.iter().copied(), data, lengths),
            Self::Numbered(dictionary) => {
                let numbers: Vec<_> = values.iter().map(|value| dictionary.intern(value).into()).collect();
                runs::unsigned(&numbers, &mut data.plain);
            }
            Self::Trial(dictionary, numbers) => {
                numbers.extend(values.iter().map(|value| dictionary.intern(value)));
                if dictionary.data().len() > MAX_TRIAL_BYTES {
                    self.end_trial(data, lengths);
                }
            }
        }
    }

    /// Keeps the dictionary if at least a fifth of the values were repeats.
    pub fn end_trial(&mut self, data: &mut Stream, lengths: &mut Stream) {
        match std::mem::take(self) {
            Self::Trial(dictionary, numbers) if dictionary.count() < numbers.len() / 5 * 4 => {
                runs::unsigned(&numbers.into_iter().map(i64::from).collect::<Vec<_>>(), &mut data.plain);
                *self = Self::Numbered(dictionary);
            }
            Self::Trial(dictionary, numbers) => {
                write_direct(numbers.iter().map(|&number| dictionary.get(number)), data, lengths);
            }
            decided => *self = decided,
        }
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        match self {
            Self::Direct => 0,
            Self::Trial(dictionary, numbers) => dictionary.memory() + 4 * numbers.capacity(),
            Self::Numbered(dictionary) => dictionary.memory(),
        }
    }
}

pub fn write_direct<'a>(values: impl Iterator<Item = &'a [u8]>, data: &mut Stream, lengths: &mut Stream) {
    let copied = values.inspect(|value| data.plain.extend_from_slice(value));
    runs::unsigned(&copied.map(|value| value.len() as i64).collect::<Vec<_>>(), &mut lengths.plain);
}
