//! Reading one split: its rows, as they come, into batches.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver};

use mysql_async::{Row, Value as Sent};
use rowferry_columns::{Batch, Column, DataType, Field, Value};
use rowferry_core::connector::{ChangedValues, SplitReader};
use rowferry_core::error::Recovery;
use rowferry_core::logging::in_current_span;
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Error, Result, Rows, error};

use super::decode::{Decoder, show};
use super::pool::Checkout;
use crate::mysql::client::Connection;
use crate::mysql::client::fault::SILENCE;
use crate::sql::fault::Fault;

/// A batch ends with the row that takes it to one of these.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 2 << 20;
/// What a value counts as, beside its bytes.
const SLOT_BYTES: usize = 8;
/// Warnings that a value was cut or dropped, or the result cut short, at one of the server's limits.
const LIMITS: [(&str, &str); 3] =
    [("1260", "group_concat_max_len"), ("1301", "max_allowed_packet"), ("1931", "max_recursive_iterations")];

/// Is told the code and text of each warning that the query drew.
type Warn = dyn Fn(&str, &str) + Send;

pub struct Scan {
    /// Each with its place in a row.
    pub fields: Vec<(Field, usize, Decoder)>,
    /// Of the next row.
    pub origin: Origin,
    pub warn: Box<Warn>,
    /// How many values of good rows have been made NULL.
    pub nulled: u64,
}

/// What a scan's thread sends.
enum Message {
    Rows(Rows),
    End(ChangedValues),
}

struct Batches {
    messages: Receiver<Result<Message>>,
    changed: ChangedValues,
}

pub fn failed(fault: Fault) -> Error {
    match fault {
        Fault::Lost(ref how) if how.contains(SILENCE) => fault.advising("; raise it for a query that is slow to start"),
        // The snapshot went with the connection, so only a new attempt can go on.
        Fault::Lost(_) => fault.advising(", before all rows had come").with_recovery(Recovery::Retry),
        fault => fault.into(),
    }
}

impl SplitReader for Batches {
    fn next(&mut self) -> Result<Option<Rows>> {
        let stopped = |_| Err(error!("the rows have stopped before their end; please report this"));
        Ok(match self.messages.recv().unwrap_or_else(stopped)? {
            Message::Rows(rows) => Some(rows),
            Message::End(changed) => {
                self.changed = changed;
                None
            }
        })
    }

    fn changed_values(&self) -> ChangedValues {
        self.changed
    }
}

impl Scan {
    /// Reads the query that the connection has started, a batch ahead and on a thread of its own. So
    /// even a lone connection is kept busy while plugins work.
    pub fn start(mut self, mut connection: Connection, checkout: Checkout) -> Result<Box<dyn SplitReader>> {
        let (sender, receiver) = mpsc::sync_channel(0);
        let read = move || {
            loop {
                match self.batch(&mut connection) {
                    Ok((rows, true)) => sender.send(Ok(Message::Rows(rows))).ok()?,
                    Ok((last, false)) => {
                        checkout.give_back(connection);
                        if !last.ordinals.is_empty() || !last.bad.is_empty() {
                            sender.send(Ok(Message::Rows(last))).ok()?;
                        }
                        let changed = ChangedValues { nulled: self.nulled, ..ChangedValues::default() };
                        return sender.send(Ok(Message::End(changed))).ok();
                    }
                    Err(cause) => return sender.send(Err(cause)).ok(),
                }
            }
        };
        std::thread::Builder::new()
            .spawn(in_current_span(read))
            .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        Ok(Box::new(Batches { messages: receiver, changed: ChangedValues::default() }))
    }

    /// Also tells whether there may be more.
    fn batch(&mut self, connection: &mut Connection) -> Result<(Rows, bool)> {
        // Plain text is the quickest to fill.
        let filled = |field: &Field| if field.data_type.is_text() { DataType::Text } else { field.data_type.clone() };
        let mut columns = Vec::from_iter(self.fields.iter().map(|(field, ..)| Column::empty(filled(field))));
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
        if !has_more && connection.warnings > 0 {
            self.heed_warnings(connection)?;
        }

        let typed = columns.into_iter().zip(&self.fields).map(|(column, (field, ..))| column.widen(&field.data_type));
        let batch = Batch::new(ordinals.len(), typed.collect::<Result<_, _>>()?)?;
        let mut rows = Rows::new(batch, ordinals);
        if !bad.is_empty() {
            rows = rows.retain(|ordinal| bad.binary_search_by_key(&ordinal, |bad| bad.origin.ordinal).is_err())?;
        }
        Ok((Rows { bad, ..rows }, has_more))
    }

    fn heed_warnings(&self, connection: &mut Connection) -> Result<()> {
        for row in connection.query("SHOW WARNINGS").map_err(failed)?.iter().filter(|row| row.text("Level") != "Note") {
            let (code, message) = (row.text("Code"), row.text("Message"));
            if let Some((_, limit)) = LIMITS.iter().find(|(known, _)| *known == code) {
                return Err(error!("the server has cut the result: {message} (MySQL warning {code}); raise {limit}"));
            }
            (self.warn)(&code, &message);
        }
        Ok(())
    }

    /// Gives the row's size. A bad row goes in too, with NULL for what cannot be read.
    #[inline]
    fn push(&mut self, row: &Row, columns: &mut [Column], bad: &mut Vec<BadRow>) -> usize {
        let (mut bytes, mut nulled, bad_before) = (SLOT_BYTES * columns.len(), 0, bad.len());
        for (column, (field, place, decoder)) in columns.iter_mut().zip(&self.fields) {
            let sent = row.as_ref(*place).unwrap_or(&Sent::NULL);
            if let Sent::Bytes(sent) = sent {
                bytes += sent.len();
            }
            if let Err(misfit) = decoder.push(sent, column).map(|is_nulled| nulled += u64::from(is_nulled)) {
                // Every column takes NULL, and the batch checks their lengths.
                drop(column.push(Value::Null));
                if bad.len() == bad_before {
                    let (column, value) = (Some(field.name.clone()), Some(show(sent)));
                    let reason = misfit.reason(&field.data_type);
                    bad.push(BadRow { origin: self.origin, column, value, reason, values: Vec::new() });
                }
            }
        }
        self.nulled += if bad.len() == bad_before { nulled } else { 0 };
        bytes
    }
}
