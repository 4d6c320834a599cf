//! TIME, and the fractions of a second that it shares with DATETIME and TIMESTAMP.

use rowferry_sdk::{Column, DataType, Result, Time, Value};

use super::{Family, Fit, Target};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

pub const NANOS_PER_SECOND: u32 = 1_000_000_000;
/// 838:59:59, either side of zero.
const MAX_NANOS: u64 = (839 * 3600 - 1) * NANOS_PER_SECOND as u64;

/// The step between a column's values, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Tick(u32);

impl Tick {
    pub fn new(fraction_digits: u32) -> Self {
        Self(NANOS_PER_SECOND / 10_u32.pow(fraction_digits))
    }

    pub fn divides(self, nanos: u32) -> bool {
        nanos == 0 || nanos.is_multiple_of(self.0)
    }

    pub fn nanos(self) -> u32 {
        self.0
    }

    /// A whole number of ticks, halves going up. MySQL rounds to microseconds first, so that
    /// 0.4999995 becomes a whole second.
    pub fn round(self, nanos: u64) -> Fit<u64> {
        let nearest = |nanos: u64, step: u64| nanos.saturating_add(step / 2) / step * step;
        let rounded = nearest(nearest(nanos, 1000), self.0.into());
        Fit { value: rounded, is_rounded: rounded != nanos }
    }
}

pub struct TimeSpan {
    tick: Tick,
}

impl TimeSpan {
    pub fn new(fraction_digits: u32) -> Self {
        Self { tick: Tick::new(fraction_digits) }
    }

    fn fit(&self, value: &Value<'_>) -> Result<Fit<Time>, FitError> {
        let Time(nanos) = match *value {
            Value::Time(time) => time,
            Value::Text(text) if text.trim_ascii().is_empty() => return Err(FitError::EmptyText),
            Value::Text(text) => Time::parse(text.trim_ascii()).ok_or(FitError::NotATime)?,
            _ => return Err(FitError::NotATime),
        };
        let magnitude = self.tick.round(nanos.unsigned_abs());
        if magnitude.value > MAX_NANOS {
            return Err(FitError::OutOfRange);
        }
        Ok(magnitude.map(|magnitude| Time(magnitude as i64 * nanos.signum())))
    }
}

impl Target for TimeSpan {
    fn family(&self) -> Family {
        Family::Time(self.tick)
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        (*input == DataType::Time || input.is_text()).then_some(DataType::Time)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, _| Ok(self.fit(&value)?.map(Value::Time)))
    }
}
