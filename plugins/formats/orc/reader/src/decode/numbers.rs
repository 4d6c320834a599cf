//! Booleans, integers and floats.

use rowferry_sdk::{Reject, Result, Values};

use super::{Content, Presence, Source, presence};
use crate::damaged;
use crate::encoding::{Runs, Sign, Stream};
use crate::metadata::messages::StreamKind;

pub fn booleans(source: &Source) -> Box<dyn Content> {
    Box::new(Encoded {
        runs: Runs::booleans(source.stream(StreamKind::Data)),
        slot_bytes: 1,
        convert: |bits: &[bool], presence: &Presence| {
            presence::bitmap(&presence.spread(bits.to_vec())).map(Values::Boolean)
        },
    })
}

pub fn bytes(source: &Source) -> Box<dyn Content> {
    Box::new(Encoded {
        runs: Runs::bytes(source.stream(StreamKind::Data)),
        slot_bytes: 1,
        convert: |bytes: &[u8], presence: &Presence| {
            Ok(Values::Int8(presence.spread(bytes.iter().map(|byte| byte.cast_signed()).collect())))
        },
    })
}

pub fn integers<T>(source: &Source, wrap: fn(Vec<T>) -> Values) -> Result<Box<dyn Content>>
where
    T: TryFrom<i64> + Copy + Default + 'static,
{
    Ok(Box::new(Encoded {
        runs: source.integers(StreamKind::Data, Sign::Signed)?,
        slot_bytes: size_of::<T>() as u64,
        convert: move |wide: &[i64], presence: &Presence| Ok(wrap(presence.spread(narrow(wide)?))),
    }))
}

pub fn narrow<T: TryFrom<i64> + Default>(wide: &[i64]) -> Result<Vec<T>> {
    // With no early exit, so that it is compiled to vector instructions.
    if wide.iter().fold(true, |fit, &value| fit & T::try_from(value).is_ok()) {
        Ok(wide.iter().map(|&value| T::try_from(value).unwrap_or_default()).collect())
    } else {
        Err(damaged("a value is outside the range of its type"))
    }
}

pub fn floats<T: Copy + Default + 'static, const N: usize>(
    source: &Source,
    from_bytes: impl Fn([u8; N]) -> T + 'static,
    wrap: fn(Vec<T>) -> Values,
) -> Box<dyn Content> {
    Box::new(Plain {
        stream: source.stream(StreamKind::Data),
        slot_bytes: N,
        convert: move |bytes: &[u8], presence: &Presence| {
            wrap(presence.spread(bytes.as_chunks().0.iter().copied().map(&from_bytes).collect()))
        },
    })
}

/// One run-length encoded stream.
struct Encoded<T, F> {
    runs: Runs<T>,
    slot_bytes: u64,
    convert: F,
}

impl<T, F: Fn(&[T], &Presence) -> Result<Values>> Content for Encoded<T, F> {
    fn slot_bytes(&self) -> u64 {
        self.slot_bytes
    }

    fn read(&mut self, presence: &Presence, _: &mut Vec<Reject>) -> Result<Values> {
        (self.convert)(self.runs.take(presence.values())?, presence)
    }

    fn is_finished(&mut self) -> Result<bool> {
        self.runs.is_finished()
    }
}

/// One stream of values as they lie in memory.
struct Plain<F> {
    stream: Stream,
    slot_bytes: usize,
    convert: F,
}

impl<F: Fn(&[u8], &Presence) -> Values> Content for Plain<F> {
    fn slot_bytes(&self) -> u64 {
        self.slot_bytes as u64
    }

    fn read(&mut self, presence: &Presence, _: &mut Vec<Reject>) -> Result<Values> {
        Ok((self.convert)(self.stream.take(presence.values() * self.slot_bytes)?, presence))
    }

    fn is_finished(&mut self) -> Result<bool> {
        self.stream.is_finished()
    }
}
