//! Leaves out the rows of an upsert that the table has already.
//!
//! It asks the table only about one transaction's keys, so its cost follows the source and not the table.
//! That is a fraction of what writing a row costs, and is wasted on one that has changed. So it first
//! asks for a sample, and goes on only if enough of that is unchanged.

use std::collections::{HashMap, HashSet};

use rowferry_core::rows::{DIGEST_BYTES, Record, is_unique};

use super::comparison::Comparison;
use super::conditions;
use crate::mysql::client::{Connection, Protocol};
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const SAMPLE_ROWS: usize = 50;
/// Asking pays if one row in so many is unchanged.
const PAYS_AT_ONE_IN: usize = 5;
/// Scanning a stretch of the key pays if the table has less than so many times the rows there.
const SCAN_PAYS_BELOW: usize = 2;

/// The digests of the table's rows, by their keys.
type Stored = HashMap<Vec<u8>, [u8; DIGEST_BYTES]>;

/// The rows that have to be written, in their order.
pub fn changed<'a>(
    sink: &MySqlTable,
    connection: &mut Connection,
    rows: &[Record<'a>],
) -> Result<Vec<Record<'a>>, Fault> {
    // An earlier row may change the one that a later is compared with, under what looks like another key.
    let has_keyless = rows.iter().any(|row| !sink.identity.is_in(row.payload()));
    if has_keyless || sink.collisions.key_may_repeat_unseen() && rows.iter().all(|row| !is_unique(row.key())) {
        return Ok(rows.to_vec());
    }
    match changed_if_it_pays(sink, connection, rows) {
        // As for a key that the column's character set lacks. Writing the rows finds that one.
        Err(fault @ Fault::Refused(_)) if !fault.is_outage() && !connection.is_lost() => Ok(rows.to_vec()),
        changed => changed,
    }
}

fn changed_if_it_pays<'a>(
    sink: &MySqlTable,
    connection: &mut Connection,
    rows: &[Record<'a>],
) -> Result<Vec<Record<'a>>, Fault> {
    if rows.len() <= 4 * SAMPLE_ROWS {
        return leave_out_unchanged(sink, connection, rows, Stored::new());
    }
    let sample = Vec::from_iter(rows.iter().copied().step_by(rows.len() / SAMPLE_ROWS));
    if (sample.len() - leave_out_unchanged(sink, connection, &sample, Stored::new())?.len()) * PAYS_AT_ONE_IN
        < sample.len()
    {
        return Ok(rows.to_vec());
    }
    let scanned = scan_stretch(sink, connection, rows)?;
    leave_out_unchanged(sink, connection, rows, scanned)
}

/// What the table has from the first row's key to the last's, or nothing if that is much more than the `rows`.
fn scan_stretch(sink: &MySqlTable, connection: &mut Connection, rows: &[Record<'_>]) -> Result<Stored, Fault> {
    let [first, last] = [0, rows.len() - 1].map(|row| conditions::key_in(sink, rows[row].payload()));
    let mut stored = Stored::with_capacity(rows.len());
    if let Some(stretch) = short_stretch(sink, connection, [&first, &last], rows.len())? {
        Comparison::new(sink).visit(connection, &stretch, Protocol::Binary, |row| remember(&mut stored, row))?;
    }
    Ok(stored)
}

/// A condition for the rows from one key to another, if reading them all costs less than asking for so many `keys`.
pub fn short_stretch(
    sink: &MySqlTable,
    connection: &mut Connection,
    [first, last]: [&conditions::Key<'_>; 2],
    keys: usize,
) -> Result<Option<Vec<u8>>, Fault> {
    let Some(stretch) = conditions::between(sink, first, last) else { return Ok(None) };
    let (table, most) = (sink.settings.table.quoted(), SCAN_PAYS_BELOW * keys);
    let condition = String::from_utf8_lossy(&stretch);
    let count = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {table} WHERE {condition} LIMIT {most}) AS stretch");
    Ok(connection.value(&count)?.is_some_and(|count: usize| count < most).then_some(stretch))
}

fn remember(stored: &mut Stored, row: &Comparison<'_>) {
    stored.insert(row.key().to_vec(), row.digest());
}

/// Asks for the keys that are not yet `stored`: the server's order may differ from ours, and leave some out of a stretch.
fn leave_out_unchanged<'a>(
    sink: &MySqlTable,
    connection: &mut Connection,
    rows: &[Record<'a>],
    mut stored: Stored,
) -> Result<Vec<Record<'a>>, Fault> {
    let mut comparison = Comparison::new(sink);
    let wanted = Vec::from_iter(rows.iter().map(|&row| {
        comparison.take_line(row.payload());
        (row, comparison.key().to_vec(), comparison.digest())
    }));
    let unknown = wanted.iter().filter(|(_, key, _)| is_unique(key) && !stored.contains_key(key));
    let unknown = Vec::from_iter(unknown.map(|(row, ..)| conditions::key_in(sink, row.payload())));
    for keys in conditions::chunks(sink, &unknown) {
        // Preparing would have the server parse a long list of keys twice.
        let condition = conditions::any_of(sink, keys);
        comparison.visit(connection, &condition, Protocol::Text, |row| remember(&mut stored, row))?;
    }

    // A row that is as the table has it must still be written after another with its key.
    let (mut needed, mut touched) = (Vec::new(), HashSet::new());
    for (row, key, digest) in &wanted {
        if !is_unique(key) || stored.get(key) != Some(digest) || touched.contains(key) {
            touched.insert(key);
            needed.push(*row);
        }
    }
    Ok(needed)
}
