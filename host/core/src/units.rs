//! Values as jobs spell them and as messages show them.
//!
//! Variables are filled into strings, so every setting also takes its value as a string.

use std::fmt::{self, Display};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::Value;

use crate::error::{Result, error, suggestion};

/// Deserializes a scalar by its text. `expected` completes "expected …".
fn from_text<'de, D: Deserializer<'de>, T>(
    from: D,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let value = Value::deserialize(from)?;
    let parsed = parse(value.as_str().unwrap_or(&value.to_string()).trim());
    parsed.ok_or_else(|| D::Error::custom(format_args!("expected {expected}, not {value}")))
}

/// A number of bytes, such as `"512MiB"`.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(title = "size", extend("type" = ["string", "integer"]))]
pub struct Size(pub usize);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "a size such as \"512MiB\"", |text| {
            text.parse::<bytesize::ByteSize>().ok()?.as_u64().try_into().ok().map(Self)
        })
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&bytesize::ByteSize(self.0 as u64).display().iec().to_string().replace(".0 ", " "))
    }
}

/// A time limit, such as `"30s"` or `"5m"`. A bare number is seconds.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(title = "time", extend("type" = ["string", "integer"]))]
pub struct Timeout(#[schemars(with = "String")] pub Duration);

impl Timeout {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "a time above zero, such as \"30s\" or \"5m\"", |text| {
            let limit = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
            limit.ok().filter(|limit| !limit.is_zero()).map(Self)
        })
    }
}

impl Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A whole number above zero.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(extend("minimum" = 1))]
pub struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "a whole number above zero", |text| text.parse().ok().filter(|&count| count > 0).map(Self))
    }
}

/// A whole number, from zero up.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
pub struct Whole(pub u64);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "a whole number", |text| text.parse().ok().map(Self))
    }
}

/// A number of rows, or a share of them such as `"0.1%"`.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(with = "String", title = "number or share", extend("type" = ["string", "integer"]))]
pub enum Allowance {
    Rows(u64),
    /// Whole, so that 0.1% of 1,000 rows is exactly one.
    PerBillion(u64),
}

const BILLION: u64 = 1_000_000_000;

impl Allowance {
    pub const HALF: Self = Self::PerBillion(BILLION / 2);

    pub fn is_none(self) -> bool {
        self.of(u64::MAX) == 0
    }

    pub fn of(self, rows: u64) -> u64 {
        match self {
            Self::Rows(most) => most,
            // Transformers may add rows, and those may be bad too.
            Self::PerBillion(BILLION) => u64::MAX,
            Self::PerBillion(share) => (u128::from(rows) * u128::from(share) / u128::from(BILLION)) as u64,
        }
    }
}

impl<'de> Deserialize<'de> for Allowance {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "a number of rows, or a share such as \"0.1%\"", |text| match text.strip_suffix('%') {
            None => text.parse().ok().map(Self::Rows),
            Some(percent) => {
                let percent = percent.trim().parse().ok().filter(|percent: &f64| (0.0..=100.0).contains(percent))?;
                Some(Self::PerBillion((percent / 100.0 * BILLION as f64).round() as u64))
            }
        })
    }
}

impl Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => rows.fmt(f),
            Self::PerBillion(share) => write!(f, "\"{}%\"", *share as f64 / (BILLION / 100) as f64),
        }
    }
}

/// `true` or `false`.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
pub struct Switch(pub bool);

impl<'de> Deserialize<'de> for Switch {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from, "true or false", |text| text.to_lowercase().parse().ok().map(Self))
    }
}

/// One string, or a list of them.
#[derive(Debug, Clone, Default, PartialEq, JsonSchema)]
#[schemars(extend("type" = ["string", "array"]))]
pub struct Strings(pub Vec<String>);

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(one) => Ok(Self(vec![one])),
            many => {
                Vec::deserialize(many).map(Self).map_err(|_| D::Error::custom("expected a string or a list of strings"))
            }
        }
    }
}

/// `1 row`, `1,000 rows`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Leaves out the middle of a text of over `limit` bytes, since a message ends with its way out.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(limit / 4), text.ceil_char_boundary(text.len() - limit / 4));
    format!("{}…{}", &text[..start], &text[end..])
}

/// One of the words that the `key` takes, in any case.
pub fn choice<T: Copy>(key: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let spelling = given.trim().to_lowercase().replace('-', "_");
    choices.iter().find(|(name, _)| *name == spelling).map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let advice = suggestion(given, names.clone()).unwrap_or_else(|| format!("; use one of {}", names.join(", ")));
        error!("{key} cannot be \"{given}\"{advice}").at_setting(key)
    })
}
