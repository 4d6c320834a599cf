//! The rows by which `finish`, which does not read the source, knows that a share is still in the table.
//!
//! They are among the first that the share wrote, since emptying the table at any later time takes those.

use std::sync::Mutex;

use rowferry_core::checkpoint::Completion;
use rowferry_core::rows::records::{Origin, Record, Records};
use rowferry_core::tasks::lock;

use super::evidence::{Evidence, MAX_COMPARED_BYTES};
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::TableName;
use crate::mysql::sink::MySqlSink;
use crate::mysql::sink::encode::encoding::{NULL, fields};
use crate::mysql::sink::settings::Mode;

const SAMPLES: usize = 8;
/// Keeps an entry far below any server's limit for a statement.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

/// Lines, with only the fields that are searched by.
pub struct Samples {
    lines: Mutex<Vec<String>>,
    hides_keys: bool,
}

impl Samples {
    pub fn new(hides_keys: bool) -> Self {
        Self { lines: Mutex::default(), hides_keys }
    }

    /// Draws on `rows` that were written to the `table`, until it has enough.
    pub fn draw(
        &self,
        sink: &MySqlSink,
        connection: &mut Connection,
        table: &TableName,
        rows: &[Record<'_>],
    ) -> Result<(), Fault> {
        // Without a key a sample is a whole row, and finding it costs a scan.
        let most = match sink.key {
            Some(_) if self.hides_keys => 0,
            Some(_) => SAMPLES,
            None => usize::from(!sink.settings.has_secrets),
        };
        for row in rows.iter().step_by(rows.len().div_ceil(SAMPLES).max(1)) {
            if lock(&self.lines).len() >= most {
                break;
            }
            let line = searched_fields(sink, *row);
            // It may have been ignored, or have got another key from the server.
            if line.len() <= MAX_SAMPLE_BYTES && is_in(sink, connection, table, &line, false)? {
                lock(&self.lines).push(line);
            }
        }
        Ok(())
    }

    pub fn lines(&self) -> Vec<String> {
        lock(&self.lines).clone()
    }
}

fn searched_fields(sink: &MySqlSink, row: Record<'_>) -> String {
    let searched = |(position, field): (usize, Option<&[u8]>)| match field {
        _ if sink.key.as_ref().is_some_and(|key| key.columns().all(|column| column != position)) => String::new(),
        None => NULL.to_owned(),
        Some(field) if field.len() > MAX_COMPARED_BYTES => "-".repeat(MAX_COMPARED_BYTES + 1),
        Some(field) => String::from_utf8_lossy(field).into_owned(),
    };
    Vec::from_iter(fields(row.payload()).enumerate().map(searched)).join("\t") + "\n"
}

fn is_in(
    sink: &MySqlSink,
    connection: &mut Connection,
    table: &TableName,
    line: &str,
    may_be_another: bool,
) -> Result<bool, Fault> {
    let mut samples = Records::default();
    samples.push(&[], Origin { split: 0, ordinal: 0 }, line.as_bytes());
    Evidence { sink, written: 0, samples: &samples }.is_in(connection, table, may_be_another)
}

/// Whether the `table`, which `may_be_another` by now, still has the rows of these shares.
pub fn are_in(
    sink: &MySqlSink,
    connection: &mut Connection,
    table: &TableName,
    shares: &[Completion],
    may_be_another: bool,
) -> Result<bool, Fault> {
    // By another unique key, a later row may have taken a sample's place.
    let may_displace = matches!(sink.settings.mode, Mode::Upsert | Mode::Replace) && sink.table.unique_keys.len() > 1;
    for Completion { samples, .. } in shares {
        let mut found = 0;
        for line in samples {
            found += usize::from(is_in(sink, connection, table, line, may_be_another)?);
        }
        if found < samples.len() && (found == 0 || !may_displace) {
            return Ok(false);
        }
    }
    let written = shares.iter().map(|share| share.written).sum();
    Evidence { sink, written, samples: &Records::default() }.is_in(connection, table, false)
}
