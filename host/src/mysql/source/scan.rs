//! Reading one split: its rows, as they come, into batches.

use std::ops::ControlFlow;

use mysql_async::{Row, Value as Sent};
use rowferry_columns::{Batch, Column, Field, Value};

use super::decode::{Decoder, show};
use super::pool::Loan;
use crate::bad_row::BadRow;
use crate::error::{Error, Result, error};
use crate::mysql::connection::{Connection, Fault};
use crate::records::Origin;
use crate::source::{Rows, SplitReader};

/// A batch ends with the row that takes it to one of these.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 2 << 20;
/// What a value counts as, beside its bytes.
const SLOT_BYTES: usize = 8;

pub struct Scan<'a> {
    /// None once all rows have come.
    pub link: Option<(Connection, Loan<'a>)>,
    /// Each with its place in a row.
    pub fields: Vec<(&'a Field, usize)>,
    pub decoder: Decoder<'a>,
    /// Of the next row.
    pub origin: Origin,
    /// Is told the code and text of a warning that the query drew.
    pub warn: Box<dyn Fn(&str, &str) + 'a>,
}

pub fn failed(fault: Fault) -> Error {
    match fault {
        Fault::Lost(how) => error!("lost the connection to MySQL before all rows had come: {how}; run again"),
        fault => fault.into(),
    }
}

impl SplitReader for Scan<'_> {
    fn next(&mut self) -> Result<Option<Rows>> {
        let Some((mut connection, loan)) = self.link.take() else { return Ok(None) };
        let mut columns = Vec::from_iter(self.fields.iter().map(|(field, _)| Column::empty(field.data_type.clone())));
        let (mut ordinals, mut bad, mut bytes) = (Vec::new(), Vec::new(), 0);
        let (mut has_more, mut is_full) = (true, false);
        while has_more && !is_full {
            let fetched = connection.fetch(|row| {
                bytes += self.push(&row, &mut columns, &mut bad);
                ordinals.push(self.origin.ordinal);
                self.origin.ordinal += 1;
                is_full = ordinals.len() == BATCH_ROWS || bytes >= BATCH_BYTES;
                if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            has_more = fetched.map_err(failed)?;
        }
        if has_more {
            self.link = Some((connection, loan));
        } else {
            if connection.warnings > 0 {
                let warnings = connection.query("SHOW WARNINGS LIMIT 8")?;
                let grave = warnings.iter().filter(|row| row.text("Level") != "Note");
                grave.for_each(|row| (self.warn)(&row.text("Code"), &row.text("Message")));
            }
            loan.give_back(connection);
        }
        if ordinals.is_empty() {
            return Ok(None);
        }

        let mut rows = Rows { batch: Batch::new(ordinals.len(), columns)?, ordinals, bad: Vec::new() };
        if !bad.is_empty() {
            rows = rows.retain(|ordinal| bad.binary_search_by_key(&ordinal, |bad| bad.origin.ordinal).is_err())?;
        }
        Ok(Some(Rows { bad, ..rows }))
    }
}

impl Scan<'_> {
    /// Gives the row's size. A bad row goes in too, with NULL for what cannot be read.
    #[inline]
    fn push(&self, row: &Row, columns: &mut [Column], bad: &mut Vec<BadRow>) -> usize {
        let mut bytes = SLOT_BYTES * columns.len();
        for (column, &(field, place)) in columns.iter_mut().zip(&self.fields) {
            let sent = row.as_ref(place).unwrap_or(&Sent::NULL);
            if let Sent::Bytes(sent) = sent {
                bytes += sent.len();
            }
            if let Err(misfit) = self.decoder.push(sent, column) {
                // Were it refused, the column would be short, and so would the batch be.
                drop(column.push(Value::Null));
                if bad.last().is_none_or(|last| last.origin != self.origin) {
                    let (column, value) = (Some(field.name.clone()), Some(show(sent)));
                    let reason = misfit.reason(&field.data_type);
                    bad.push(BadRow { origin: self.origin, column, value, reason, values: Vec::new() });
                }
            }
        }
        bytes
    }
}
