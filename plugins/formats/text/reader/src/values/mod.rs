//! From a field's bytes to a value: as [`hive`] reads them, or in the spellings [`common`] in CSV.

mod common;
mod hive;
mod numbers;

use std::rc::Rc;

use rowferry_lines::Syntax;
use rowferry_lines::shown;
use rowferry_sdk::counts::Changed;
use rowferry_sdk::{Column, DataType, Result, Value};

use crate::dialect::Dialect;
use crate::records::{Cell, UNDECODABLE};
use crate::settings::Policy;

/// How other programs write NULL.
const USUAL_NULLS: [&str; 6] = ["NULL", "\\N", "NA", "N/A", "#N/A", "None"];

type Parsed<'a> = Result<Value<'a>, ParseError<'a>>;

/// Why a field is not exactly a value of its type.
pub struct ParseError<'a> {
    cause: &'static str,
    /// What may stand for it. With none, its row is always rejected.
    coerced: Option<Value<'a>>,
    change: Change,
}

#[derive(Clone, Copy)]
enum Change {
    Nulled,
    Cut,
    Rounded,
}

impl<'a> ParseError<'a> {
    pub fn null(cause: &'static str) -> Self {
        Self::changed(Change::Nulled, cause, Value::Null)
    }

    /// Of a nested value that loses a part.
    pub fn part_dropped(cause: &'static str) -> Self {
        Self::changed(Change::Cut, cause, Value::Null)
    }

    fn changed(change: Change, cause: &'static str, value: Value<'a>) -> Self {
        Self { cause, coerced: Some(value), change }
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, ParseError<'static>> {
    str::from_utf8(bytes).map_err(|_| ParseError { cause: UNDECODABLE, coerced: None, change: Change::Nulled })
}

/// The worst error in one field, which may hold many values.
#[derive(Default)]
pub struct FieldError {
    pub rejects: bool,
    pub reason: String,
    pub value: String,
}

/// Kept apart from the parser's scratch, which an error may borrow.
#[derive(Default)]
struct ErrorLog {
    last: FieldError,
    is_new: bool,
    has_example: bool,
    changed: Changed,
}

impl ErrorLog {
    #[cold]
    fn note(&mut self, error: &ParseError<'_>, bytes: &[u8], data_type: &DataType, policy: Policy) {
        let rejects = error.coerced.is_none() || policy == Policy::Reject;
        *match error.change {
            Change::Nulled => &mut self.changed.nulled,
            Change::Cut => &mut self.changed.cut,
            Change::Rounded => &mut self.changed.rounded,
        } += 1;
        let is_first = !std::mem::replace(&mut self.is_new, true);
        if is_first || rejects && !self.last.rejects {
            self.last.rejects = rejects;
            // Of the values that pass, only the first is ever shown.
            if rejects || !self.has_example {
                let may_be_null = USUAL_NULLS.iter().any(|null| bytes.eq_ignore_ascii_case(null.as_bytes()));
                let advice = if may_be_null { "; if it means NULL, set null to that text" } else { "" };
                self.last.reason = format!("it does not fit {data_type}: {}{advice}", error.cause);
                self.last.value = shown(bytes);
            }
        }
    }
}

pub struct Parser {
    pub dialect: Rc<Dialect>,
    /// About how large the batch is so far.
    pub bytes: usize,
    /// Whether `NA` is NULL too.
    pub na_is_null: bool,
    time_zone: String,
    scratch: Vec<u8>,
    errors: ErrorLog,
}

impl Parser {
    pub fn new(dialect: Rc<Dialect>, time_zone: &str) -> Self {
        Self {
            dialect,
            bytes: 0,
            na_is_null: false,
            time_zone: time_zone.to_owned(),
            scratch: Vec::new(),
            errors: ErrorLog::default(),
        }
    }

    #[inline]
    pub fn is_null(&self, bytes: &[u8]) -> bool {
        self.dialect.empty_is_null && bytes.is_empty()
            || self.na_is_null && bytes == b"NA"
            || self.dialect.format.null.as_ref().is_some_and(|null| null.len() == bytes.len() && null.iter().eq(bytes))
    }

    /// Hands the cell's value to `take`, or what stands for it if it has an error.
    #[inline]
    fn with_value<T>(&mut self, cell: Cell<'_>, data_type: &DataType, take: impl FnOnce(Value<'_>) -> T) -> T {
        // Quotes tell text from the text of NULL. Other types have no such ambiguity.
        let may_be_any = data_type.is_text() || matches!(data_type, DataType::Binary);
        let is_literal = cell.is_quoted && may_be_any && !self.dialect.quoted_null;
        if !is_literal && self.is_null(cell.bytes) || !may_be_any && cell.bytes.is_empty() {
            return take(Value::Null);
        }
        let parsed = match self.dialect.format.syntax {
            Syntax::Hive => hive::parse(cell.bytes, data_type, &self.dialect, &self.time_zone, &mut self.scratch),
            _ => common::parse(cell.bytes, data_type, &self.dialect, &self.time_zone, &mut self.scratch),
        };
        take(parsed.unwrap_or_else(|error| {
            self.errors.note(&error, cell.bytes, data_type, self.dialect.bad_values);
            error.coerced.unwrap_or(Value::Null)
        }))
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'_>, data_type: &DataType, column: &mut Column) -> Result<()> {
        let pushed = self.with_value(cell, data_type, |value| {
            let length = match value {
                Value::Text(text) | Value::Json(text) => text.len(),
                Value::Binary(bytes) => bytes.len(),
                _ => 0,
            };
            column.push(value).ok().map(|()| length)
        });
        self.bytes += pushed.unwrap_or(0);
        // The column is the judge of JSON and of a bit field's width.
        if pushed.is_none() {
            self.note(&ParseError::null("mend it, or declare the column string"), cell.bytes, data_type);
            column.push(Value::Null)?;
        }
        Ok(())
    }

    /// Appends a text that only equal keys share. False for NULL.
    pub fn write_key(&mut self, bytes: &[u8], data_type: &DataType, out: &mut String) -> bool {
        // A key that is kept is counted when it is pushed.
        let counted = self.errors.changed;
        let is_present = self.with_value(Cell { bytes, is_quoted: false }, data_type, |value| {
            value.write_text(out);
            !matches!(value, Value::Null)
        });
        self.errors.changed = counted;
        is_present
    }

    pub fn note(&mut self, error: &ParseError<'_>, bytes: &[u8], data_type: &DataType) {
        self.errors.note(error, bytes, data_type, self.dialect.bad_values);
    }

    /// How many values were noted since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> Changed {
        std::mem::take(&mut self.errors.changed)
    }

    /// What was noted since the last call.
    #[inline]
    pub fn take_error(&mut self) -> Option<&FieldError> {
        let ErrorLog { last, is_new, has_example, .. } = &mut self.errors;
        *has_example |= *is_new && !last.rejects;
        std::mem::take(is_new).then_some(last)
    }
}
