//! One spelling for each value, whether it comes from the source or back from the table.

use std::borrow::Cow;

use rowferry_columns::{Column, Decimal, Value};

use super::MySqlSink;
use super::encoding::{Encoding, NULL, write_escaped};
use super::sort_key;
use super::sql::quote_name;
use crate::error::{Result, error};
use crate::records::{Origin, Records};
use crate::source::Rows;

const BATCH_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Spelling {
    Exact,
    /// ZEROFILL adds zeros before it.
    Integer,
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
    fn of(sql_type: &str) -> Self {
        let mut words = sql_type.split(['(', ',', ')', ' ']);
        match words.next().unwrap_or_default() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => Self::Integer,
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

    fn respell(self, text: &str) -> Cow<'_, str> {
        let respelled = match self {
            Self::Exact => return text.into(),
            Self::Clock => return without_last_zeros(text).into(),
            Self::Padded => return text.trim_end_matches(' ').into(),
            Self::Integer | Self::Decimal => {
                let zeros = text.bytes().zip(text.bytes().skip(1)).take_while(|&(a, b)| a == b'0' && b != b'.').count();
                return without_last_zeros(&text[zeros..]).into();
            }
            Self::Float { is_single, decimals } => text.parse().ok().map(|number| stored(number, is_single, decimals)),
            Self::Json => serde_json::from_str(text).ok().map(|document| normal(document).to_string()),
            Self::Uuid => Some(text.replace('-', "").to_lowercase()),
            Self::Inet6 => text.parse::<std::net::Ipv6Addr>().ok().map(|address| address.to_string()),
        };
        respelled.map_or(text.into(), Cow::Owned)
    }
}

fn without_last_zeros(text: &str) -> &str {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

/// What the server keeps of a number.
fn stored(number: f64, is_single: bool, decimals: Option<i32>) -> String {
    let round = |factor: f64| number.floor() + ((number - number.floor()) * factor).round_ties_even() / factor;
    // Adding zero turns -0 into 0.
    let number = decimals.map_or(number, |decimals| round(10_f64.powi(decimals))) + 0.0;
    if is_single { Value::Float32(number as f32) } else { Value::Float64(number) }.to_string()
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

pub struct Comparison<'a> {
    sink: &'a MySqlSink,
    spellings: Vec<Spelling>,
    /// Of the row at hand. None is NULL.
    cells: Vec<Option<String>>,
    key: Vec<u8>,
    line: String,
}

impl<'a> Comparison<'a> {
    pub fn new(sink: &'a MySqlSink) -> Self {
        let spellings = Vec::from_iter(sink.mapped.columns.iter().map(|column| Spelling::of(&column.sql_type)));
        Self { sink, cells: vec![None; spellings.len()], spellings, key: Vec::new(), line: String::new() }
    }

    pub fn encode(&mut self, split: u32, rows: &Rows) -> Records {
        let (mut records, mut text) = (Records::default(), String::new());
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            for (position, column) in rows.batch.columns().iter().enumerate() {
                self.set(position, self.text_of(column, position, row, &mut text));
            }
            self.push(Origin { split, ordinal }, &mut records);
        }
        records
    }

    fn text_of<'t>(&self, column: &'t Column, position: usize, row: usize, text: &'t mut String) -> Option<&'t str> {
        match column.get(row) {
            Value::Null => None,
            Value::Text(text) | Value::Json(text) => Some(text),
            value => {
                text.clear();
                self.sink.encodings[position].write(value, text);
                Some(text)
            }
        }
    }

    /// One statement, and so one snapshot.
    pub fn scan(&mut self, deliver: &mut dyn FnMut(Records) -> Result<()>) -> Result<()> {
        let sink = self.sink;
        // As text, a FLOAT has only six digits, and a BIT is its bytes.
        let selected = sink.mapped.columns.iter().zip(&self.spellings).map(|(column, spelling)| match spelling {
            Spelling::Float { .. } => format!("{} + 0e0", quote_name(&column.name)),
            _ if column.sql_type.starts_with("bit") => format!("{} + 0", quote_name(&column.name)),
            _ => quote_name(&column.name),
        });
        let selected = Vec::from_iter(selected.chain(["0".to_owned()])).join(", ");
        let (mut records, mut ordinal) = (Records::default(), 0);
        let query = format!("SELECT {selected} FROM {}", sink.settings.table.quoted());
        let scanned = sink.connect().and_then(|mut connection| {
            connection.stream(&query, |row| {
                for (position, encoding) in sink.encodings.iter().enumerate() {
                    let text = row.bytes(position).map(|bytes| match encoding {
                        Encoding::Hex => hex::encode(bytes).into(),
                        _ => String::from_utf8_lossy(bytes),
                    });
                    self.set(position, text.as_deref());
                }
                self.push(Origin { split: 0, ordinal }, &mut records);
                ordinal += 1;
                if records.bytes().len() < BATCH_BYTES { Ok(()) } else { deliver(std::mem::take(&mut records)) }
            })
        });
        scanned.map_err(|fault| error!("cannot read {}: {fault}", sink.settings.table))?;
        deliver(records)
    }

    fn set(&mut self, position: usize, text: Option<&str>) {
        let mut cell = self.cells[position].take().unwrap_or_default();
        cell.clear();
        self.cells[position] = text.map(|text| cell + &self.spellings[position].respell(text));
    }

    /// A row that no key tells apart goes by a digest of its values.
    fn push(&mut self, origin: Origin, records: &mut Records) {
        self.line.clear();
        for cell in &self.cells {
            match cell {
                Some(text) => write_escaped(text, &mut self.line),
                None => self.line.push_str(NULL),
            }
            self.line.push('\t');
        }
        self.line.pop();
        self.line.push('\n');

        self.key.clear();
        if let Some(key) = &self.sink.key {
            let binary = |position: usize| self.cells[position].as_ref().and_then(|text| hex::decode(text).ok());
            let bytes =
                Vec::from_iter(key.columns().map(|at| binary(at).filter(|_| self.sink.encodings[at] == Encoding::Hex)));
            let values = key.columns().zip(&bytes).map(|(position, bytes)| match (&self.cells[position], bytes) {
                (None, _) => Value::Null,
                (_, Some(bytes)) => Value::Binary(bytes),
                (Some(text), _) if self.spellings[position] == Spelling::Integer => {
                    Value::Decimal(Decimal::new(text.parse::<i128>().unwrap_or_default(), 0))
                }
                (Some(text), _) => Value::Text(text),
            });
            key.write(values, &mut self.key);
        }
        if !sort_key::is_unique(&self.key) {
            sort_key::write_digest(self.line.as_bytes(), &mut self.key);
        }
        records.push(&self.key, origin, self.line.as_bytes());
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
            let [ours, servers, other] = [ours, servers, other].map(|text| Spelling::of(sql_type).respell(text));
            assert_eq!(ours, servers, "{sql_type}");
            assert_ne!(ours, other, "{sql_type}");
        }
    }
}
