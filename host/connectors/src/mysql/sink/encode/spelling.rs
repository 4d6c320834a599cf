//! One spelling for each value, whether it comes from the source or back from the table.
//!
//! Both what it reads and what it writes are fields of a line, with their escapes.

use rowferry_columns::{Column, Values};

use super::encoding::unescape;
use crate::mysql::client::push_escaped;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spelling {
    Exact,
    /// ZEROFILL adds zeros before it.
    Integer {
        is_signed: bool,
    },
    /// The scale adds zeros after it too.
    Decimal,
    /// With the D of `float(M,D)`.
    Float {
        is_single: bool,
        decimals: Option<i32>,
    },
    /// Its fraction of a second is filled with zeros.
    Clock,
    /// CHAR drops the spaces at its end.
    Padded,
    Json,
    Uuid,
    Inet6,
}

impl Spelling {
    pub const DOUBLE: Self = Self::Float { is_single: false, decimals: None };

    pub fn of(sql_type: &str) -> Self {
        let mut words = sql_type.split(['(', ',', ')', ' ']);
        match words.next().unwrap_or_default() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => {
                Self::Integer { is_signed: !sql_type.contains("unsigned") }
            }
            "bit" => Self::Integer { is_signed: false },
            "decimal" => Self::Decimal,
            name @ ("float" | "double") => Self::Float {
                is_single: name == "float",
                decimals: words.nth(1).and_then(|digits| digits.parse().ok()),
            },
            "datetime" | "timestamp" | "time" => Self::Clock,
            "char" => Self::Padded,
            "json" => Self::Json,
            "uuid" => Self::Uuid,
            "inet6" => Self::Inet6,
            _ => Self::Exact,
        }
    }

    /// Whether the fields that are written for this column surely need no respelling.
    pub fn is_kept_by(self, column: &Column) -> bool {
        let is_minus_zero = |number: &f64| *number == 0.0 && number.is_sign_negative();
        match (self, column.values()) {
            (Self::Exact, _) => true,
            (Self::Integer { .. }, _) => column.data_type().integer_range().is_some(),
            (Self::DOUBLE, Values::Float64(numbers)) => !numbers.iter().any(is_minus_zero),
            _ => false,
        }
    }

    #[inline]
    pub fn respell(self, field: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(match self {
            Self::Exact => field,
            Self::Clock => without_last_zeros(field),
            Self::Padded => without_last(b' ', field),
            Self::Integer { .. } => without_first_zeros(field),
            Self::Decimal => without_last_zeros(without_first_zeros(field)),
            _ => return self.rewrite(field, out).unwrap_or_else(|| out.extend_from_slice(field)),
        });
    }

    fn rewrite(self, field: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let text = match self {
            Self::Float { .. } => {
                self.write_float(str::from_utf8(field).ok()?.parse().ok()?, out);
                return Some(());
            }
            Self::Json => normal(serde_json::from_str(&unescape(field)).ok()?).to_string(),
            Self::Inet6 => unescape(field).parse::<std::net::Ipv6Addr>().ok()?.to_string(),
            _ => unescape(field).replace('-', "").to_lowercase(),
        };
        push_escaped(text.as_bytes(), out);
        Some(())
    }

    pub fn write_float(self, number: f64, out: &mut Vec<u8>) {
        let (number, mut buffer) = (self.kept(number).unwrap_or(number), zmij::Buffer::new());
        let is_single = matches!(self, Self::Float { is_single: true, .. });
        out.extend(if is_single { buffer.format(number as f32) } else { buffer.format(number) }.as_bytes());
    }

    /// What the server keeps of a number, if this is a float's.
    pub fn stored_float(self, field: &[u8]) -> Option<f64> {
        self.kept(str::from_utf8(field).ok()?.parse().ok()?)
    }

    fn kept(self, number: f64) -> Option<f64> {
        let Self::Float { is_single, decimals } = self else { return None };
        let round = |factor: f64| number.floor() + ((number - number.floor()) * factor).round_ties_even() / factor;
        // Adding zero turns -0 into 0.
        let number = decimals.map_or(number, |decimals| round(10_f64.powi(decimals))) + 0.0;
        Some(if is_single { (number as f32).into() } else { number })
    }
}

pub fn without_last(byte: u8, field: &[u8]) -> &[u8] {
    &field[..field.iter().rposition(|&other| other != byte).map_or(0, |last| last + 1)]
}

fn without_first_zeros(mut field: &[u8]) -> &[u8] {
    while let [b'0', b'0'..=b'9', ..] = field {
        field = &field[1..];
    }
    field
}

fn without_last_zeros(field: &[u8]) -> &[u8] {
    if field.contains(&b'.') { without_last(b'.', without_last(b'0', field)) } else { field }
}

/// The server reorders keys, and keeps no difference between 1.0 and 1.
fn normal(document: serde_json::Value) -> serde_json::Value {
    use serde_json::Value as Json;
    match document {
        Json::Array(items) => items.into_iter().map(normal).collect(),
        Json::Object(mut members) => {
            members.sort_keys();
            members.into_iter().map(|(key, value)| (key, normal(value))).collect()
        }
        Json::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(whole) if whole.fract() == 0.0 && whole.abs() < i64::MAX as f64 => (whole as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_of_one_value_agree() {
        for (sql_type, ours, servers, other) in [
            ("int(5) unsigned zerofill", "100", "00100", "10"),
            ("int", "0", "000", "1"),
            ("decimal(6,3) zerofill", "0.5", "000.500", "5"),
            ("decimal(6,3)", "-10", "-10.000", "-1"),
            ("float", "0.10000000149011612", "0.1", "0.10000001"),
            ("double(5,2)", "1.005", "1", "1.01"),
            ("double", "-0.0", "0", "5e-324"),
            ("datetime(3)", "2024-01-31 08:00:00", "2024-01-31 08:00:00.000", "2024-01-31 08:00:00.001"),
            ("char(4)", "a   ", "a", "A"),
            ("varchar(4)", "a ", "a ", "a"),
            ("json", r#"{"bb":[1.0],"a":1e2}"#, r#"{"a": 100.0, "bb": [1]}"#, r#"{"a": "100", "bb": [1]}"#),
        ] {
            let [ours, servers, other] = [ours, servers, other].map(|text| {
                let mut out = Vec::new();
                Spelling::of(sql_type).respell(text.as_bytes(), &mut out);
                out
            });
            assert_eq!(ours, servers, "{sql_type}");
            assert_ne!(ours, other, "{sql_type}");
        }
    }
}
