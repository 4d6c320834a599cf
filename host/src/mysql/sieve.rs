//! Leaves out the rows of an upsert that the table has already.
//!
//! It asks for a transaction's rows by their keys, so its cost follows the source and not the table.
//! That is a fraction of what writing a row costs, and is wasted on one that has changed. So it first
//! asks for a sample, and goes on only if enough of that is unchanged.

use std::collections::{HashMap, HashSet};

use super::comparison::Comparison;
use super::connection::{Connection, Fault};
use super::{MySqlSink, conditions, sort_key};
use crate::records::Record;

const SAMPLE_ROWS: usize = 50;
/// Asking pays if one row in so many is unchanged.
const PAYS_AT_ONE_IN: usize = 5;

/// The rows that have to be written, in their order.
pub fn changed<'a>(
    sink: &MySqlSink,
    connection: &mut Connection,
    rows: &[Record<'a>],
) -> Result<Vec<Record<'a>>, Fault> {
    if rows.len() > 4 * SAMPLE_ROWS {
        let sample = Vec::from_iter(rows.iter().copied().step_by(rows.len() / SAMPLE_ROWS));
        if (sample.len() - sift(sink, connection, &sample)?.len()) * PAYS_AT_ONE_IN < sample.len() {
            return Ok(rows.to_vec());
        }
    }
    sift(sink, connection, rows)
}

fn sift<'a>(sink: &MySqlSink, connection: &mut Connection, rows: &[Record<'a>]) -> Result<Vec<Record<'a>>, Fault> {
    let mut keys = Vec::from_iter(rows.iter().map(|row| conditions::key_in(sink, row.payload())));
    keys.retain(|key| key.iter().all(Option::is_some));
    let (mut comparison, mut stored) = (Comparison::new(sink), HashSet::new());
    for keys in conditions::chunks(sink, &keys) {
        let visited = comparison.visit(connection, &conditions::any_of(sink, keys), |row| {
            stored.insert(row.digest());
        });
        match visited {
            // As for a key that the column's character set lacks. Writing the rows finds that one.
            Err(fault @ Fault::Refused(_)) if !fault.is_outage() && !connection.is_lost() => return Ok(rows.to_vec()),
            visited => visited?,
        }
    }
    if stored.is_empty() {
        return Ok(rows.to_vec());
    }

    // A row that is as the table has it must still be written after another with its key.
    let mut is_touched = HashMap::new();
    let is_needed = |row: &&Record<'_>| {
        comparison.take_line(row.payload());
        let is_new = !sort_key::is_unique(comparison.key()) || !stored.contains(&comparison.digest());
        let is_touched = is_touched.entry(comparison.key().to_vec()).or_insert(false);
        *is_touched |= is_new;
        *is_touched
    };
    Ok(rows.iter().filter(is_needed).copied().collect())
}
