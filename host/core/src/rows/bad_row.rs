//! Rows that cannot be written. The [`Redactor`](super::Redactor) decides how much of them may be shown.

use std::fmt::{self, Display};

use rowferry_columns::{Batch, Field, Value};

use super::records::Origin;
use crate::error::{Error, error};

pub struct Place {
    pub source: String,
    /// From 1.
    pub row: u64,
    /// Where the rows are counted from.
    pub after_byte: u64,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, row {}", self.source, self.row)?;
        if self.after_byte > 0 { write!(f, " after byte {}", self.after_byte) } else { Ok(()) }
    }
}

#[derive(Debug, Clone)]
pub struct BadRow {
    pub origin: Origin,
    pub column: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    /// Each column's name and JSON, as the stage that refused the row got it. A reader has none.
    pub values: Vec<(String, String)>,
}

impl BadRow {
    pub fn new(origin: Origin, reason: impl Into<String>) -> Self {
        Self { origin, column: None, value: None, reason: reason.into(), values: Vec::new() }
    }

    pub fn with_values(self, schema: &[Field], batch: &Batch, row: usize) -> Self {
        let json = |(field, value): (&Field, Value<'_>)| {
            let mut json = String::new();
            value.write_json(&mut json);
            (field.name.clone(), json)
        };
        Self { values: schema.iter().zip(batch.row(row)).map(json).collect(), ..self }
    }

    /// `place` is that of its origin.
    pub fn to_error(&self, place: &Place) -> Error {
        let column = self.column.as_ref().map(|name| format!(", column {name}")).unwrap_or_default();
        let value = self.value.as_ref().map(|text| format!(", value \"{}\"", Value::Text(text).abridged()));
        error!("{place}{column}{}: {}", value.unwrap_or_default(), self.reason)
    }
}
