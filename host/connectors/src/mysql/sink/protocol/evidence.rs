//! Whether a table still has what an unfinished run has written to it.
//!
//! Others may be writing to it too, so this looks only for signs that it was emptied or replaced.

use rowferry_core::rows::records::{Record, Records};

use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::{TableName, quote_name, quote_text};
use crate::mysql::sink::MySqlSink;
use crate::mysql::sink::encode::encoding::fields;
use crate::mysql::sink::lookup::conditions::write_literal;
use crate::mysql::sink::settings::Mode;

/// Without a key, each costs a scan of the table.
const SAMPLES_WITHOUT_KEY: usize = 3;
pub const MAX_COMPARED_BYTES: usize = 1000;

/// Changes when the table is created again, and with some kinds of ALTER.
pub fn birth(connection: &mut Connection, table: &TableName) -> Result<String, Fault> {
    let (database, table) = (quote_text(&table.database), quote_text(&table.table));
    let query = format!(
        "SELECT UNIX_TIMESTAMP(CREATE_TIME) FROM information_schema.TABLES \
         WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {table}"
    );
    Ok(connection.value(&query)?.unwrap_or_default())
}

pub struct Evidence<'a> {
    pub sink: &'a MySqlSink,
    pub written: u64,
    pub samples: &'a Records,
}

impl Evidence<'_> {
    /// Rows with no key are looked for only if it `scans`.
    pub fn is_in(&self, connection: &mut Connection, table: &TableName, scans: bool) -> Result<bool, Fault> {
        let (sink, table) = (self.sink, table.quoted());
        let least = match sink.settings.mode {
            Mode::Insert | Mode::Overwrite => self.written,
            // It compares again, whatever the table holds.
            Mode::Mirror => 0,
            _ => self.written.min(1),
        };
        if least > 0 && connection.query(&format!("SELECT 1 FROM {table} LIMIT 1 OFFSET {}", least - 1))?.is_empty() {
            return Ok(false);
        }
        let (columns, most) = match &sink.key {
            Some(key) => (Vec::from_iter(key.columns()), usize::MAX),
            None if scans => (Vec::from_iter(0..sink.encodings.len()), SAMPLES_WITHOUT_KEY),
            None => return Ok(true),
        };
        for sample in self.samples.iter().step_by(self.samples.count().div_ceil(most).max(1)) {
            if connection.query(&self.search(&table, &columns, sample))?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn search(&self, table: &str, columns: &[usize], row: Record<'_>) -> String {
        let mut sql = format!("SELECT 1 FROM {table} WHERE TRUE").into_bytes();
        for (position, field) in fields(row.payload()).enumerate().filter(|(position, _)| columns.contains(position)) {
            let column = &self.sink.mapped.columns[position];
            let is_inexact = ["float", "double", "json"].iter().any(|name| column.sql_type.starts_with(name));
            let keeps_null = self.sink.generated_id != Some(position);
            if !is_inexact && field.map_or(keeps_null, |field| field.len() <= MAX_COMPARED_BYTES) {
                sql.extend(format!(" AND {} <=> ", quote_name(&column.name)).bytes());
                write_literal(self.sink, position, field, &mut sql);
            }
        }
        String::from_utf8_lossy(&sql).into_owned() + " LIMIT 1"
    }
}
