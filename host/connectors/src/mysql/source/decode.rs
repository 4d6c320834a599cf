//! From the server's binary values to a column's.

use std::sync::Arc;

use mysql_async::Value as Sent;
use rowferry_columns::{Column, DataType, Date, Decimal, Time, Timestamp, Value};

use super::clock::Clock;
use super::settings::ZeroDates;

/// Why a value cannot be read.
pub enum BadValue {
    ZeroDate,
    InvalidDate,
    TwoInstants,
    UnclearBits,
    NotText,
    OtherType,
}

/// For one column of a result.
pub struct Decoder {
    pub clock: Option<Arc<Clock>>,
    pub zero_dates: ZeroDates,
    /// The width of a BIT that an expression gives. It may come as its bytes or as digits.
    pub computed_bits: Option<u32>,
}

impl Decoder {
    /// Tells whether it has made the value NULL. After a misfit the column is as it was.
    #[inline]
    pub fn push(&self, sent: &Sent, column: &mut Column) -> Result<bool, BadValue> {
        let (value, is_nulled) = match self.value(sent, column.data_type()) {
            Err(BadValue::ZeroDate) if self.zero_dates != ZeroDates::Reject => (Value::Null, true),
            Err(BadValue::InvalidDate) if self.zero_dates == ZeroDates::NullInvalid => (Value::Null, true),
            value => (value?, false),
        };
        column.push(value).map(|()| is_nulled).map_err(|_| BadValue::OtherType)
    }

    #[inline]
    fn value<'v>(&self, sent: &'v Sent, data_type: &DataType) -> Result<Value<'v>, BadValue> {
        use DataType as T;
        let text = |bytes| str::from_utf8(bytes).map_err(|_| BadValue::NotText);
        Ok(match (sent, data_type) {
            (Sent::NULL, _) => Value::Null,
            (Sent::Bytes(bytes), T::Binary) => Value::Binary(bytes),
            (Sent::Bytes(bytes), T::Json) => Value::Json(text(bytes)?),
            (Sent::Bytes(bytes), T::Bit(_)) => Value::Bit(self.bits(bytes)?),
            (Sent::Bytes(digits), T::Decimal { .. }) => Value::Decimal(decimal(digits).ok_or(BadValue::OtherType)?),
            (Sent::Bytes(digits), T::Instant) => since_1970(decimal(digits).ok_or(BadValue::OtherType)?)?,
            (Sent::Bytes(bytes), _) => Value::Text(text(bytes)?),
            (&Sent::Int(seconds), T::Instant) => since_1970(Decimal::new(seconds, 0))?,
            (&Sent::UInt(seconds), T::Instant) => since_1970(Decimal::new(seconds, 0))?,
            (&Sent::Int(bits @ 0..), T::Bit(_)) => Value::Bit(bits as u64),
            (&Sent::UInt(bits), T::Bit(_)) => Value::Bit(bits),
            (&Sent::Int(number), _) => Value::Int(number),
            (&Sent::UInt(number), _) => Value::UInt(number),
            (&Sent::Float(number), T::Float64) => Value::Float64(number.into()),
            (&Sent::Float(number), _) => Value::Float32(number),
            (&Sent::Double(number), _) => Value::Float64(number),
            (&Sent::Time(is_negative, days, hours, minutes, seconds, micros), _) => {
                let seconds = i64::from(days.min(1000)) * 86_400 + seconds_of(hours, minutes, seconds);
                let nanos = seconds * 1_000_000_000 + i64::from(micros) * 1000;
                Value::Time(Time(if is_negative { -nanos } else { nanos }))
            }
            (Sent::Date(0, 0, 0, 0, 0, 0, 0), _) => return Err(BadValue::ZeroDate),
            (&Sent::Date(year, month, day, hours, minutes, seconds, micros), _) => {
                let date = Date::from_ymd(year.into(), month.into(), day.into()).filter(|_| year > 0);
                let date = date.ok_or(BadValue::InvalidDate)?;
                let seconds = date.midnight().seconds + seconds_of(hours, minutes, seconds);
                let time = Timestamp { seconds, nanos: micros.saturating_mul(1000) };
                match data_type {
                    T::Date if time == date.midnight() => Value::Date(date),
                    T::Instant => Value::Instant(
                        self.clock.as_ref().and_then(|clock| clock.instant(time)).ok_or(BadValue::TwoInstants)?,
                    ),
                    _ => Value::Timestamp(time),
                }
            }
        })
    }

    fn bits(&self, bytes: &[u8]) -> Result<u64, BadValue> {
        let plain = (bytes.len() <= 8).then(|| bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        let Some(width) = self.computed_bits else { return plain.ok_or(BadValue::OtherType) };
        let fits = |bits: &u64| u64::BITS - bits.leading_zeros() <= width;
        let spelt = str::from_utf8(bytes).ok().and_then(|digits| digits.parse().ok()).filter(fits);
        match (plain.filter(|bits| fits(bits) && bytes.len() == width.div_ceil(8) as usize), spelt) {
            (Some(bits), None) | (None, Some(bits)) => Ok(bits),
            _ => Err(BadValue::UnclearBits),
        }
    }
}

fn seconds_of(hours: u8, minutes: u8, seconds: u8) -> i64 {
    i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds)
}

/// What UNIX_TIMESTAMP gives, which is 0 for the zero date.
fn since_1970(seconds: Decimal) -> Result<Value<'static>, BadValue> {
    match seconds.with_scale(6).and_then(|micros| i64::try_from(micros.unscaled).ok()) {
        Some(0) => Err(BadValue::ZeroDate),
        Some(micros @ 1..) => {
            Ok(Value::Instant(Timestamp { seconds: micros / 1_000_000, nanos: (micros % 1_000_000) as u32 * 1000 }))
        }
        _ => Err(BadValue::OtherType),
    }
}

/// Most fit 64 bits, which is several times faster.
#[inline]
fn decimal(text: &[u8]) -> Option<Decimal> {
    if text.len() > 18 {
        return Decimal::parse(str::from_utf8(text).ok()?);
    }
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut unscaled, mut scale) = (0_i64, 0);
    for (at, &digit) in digits.iter().enumerate() {
        match digit {
            b'0'..=b'9' => unscaled = unscaled * 10 + i64::from(digit - b'0'),
            b'.' => scale = digits.len() - at - 1,
            _ => return None,
        }
    }
    Some(Decimal::new(if digits.len() < text.len() { -unscaled } else { unscaled }, scale as u8))
}

impl BadValue {
    pub fn reason(&self, data_type: &DataType) -> String {
        match self {
            Self::ZeroDate => "it is a zero date; correct it, or set zero_dates = \"null\"".into(),
            Self::InvalidDate => {
                "it is no day of the years 1 to 9999; correct it, or set zero_dates = \"null_invalid\"".into()
            }
            Self::TwoInstants => "the session's clock shows this time twice, so its instant is not known; set \
                                  session = \"SET time_zone = '+00:00'\""
                .into(),
            Self::UnclearBits => "the server does not say how it has spelt this BIT; add + 0 to the expression".into(),
            Self::NotText => "it is not valid Unicode; correct it, or CAST the column AS BINARY".into(),
            Self::OtherType => format!("it does not fit {data_type}, the column's type; CAST it to one that it fits"),
        }
    }
}

/// A value for a message.
pub fn show(sent: &Sent) -> String {
    match sent {
        Sent::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        other => other.as_sql(true).trim_matches('\'').to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_decimals_of_any_length() {
        let mut random = fastrand::Rng::with_seed(65);
        for _ in 0..5000 {
            let (whole, fraction, sign) =
                (random.usize(1..25), random.usize(..12), if random.bool() { "-" } else { "" });
            let mut digits = |count| String::from_iter((0..count).map(|_| random.digit(10)));
            let text = format!("{sign}{}{}{}", digits(whole), if fraction > 0 { "." } else { "" }, digits(fraction));
            assert_eq!(decimal(text.as_bytes()), Some(Decimal::parse(&text).unwrap()), "{text}");
        }
    }
}
