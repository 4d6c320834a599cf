//! The statements that only mode `mirror` needs.

use rowferry_columns::Batch;

use super::comparison::Comparison;
use super::connection::{Connection, Fault};
use super::settings::Settings;
use super::table::Table;
use super::{MySqlSink, conditions, encoding};
use crate::error::{Result, error};
use crate::records::{Origin, Record, Records};

/// Refuses a table that cannot be mirrored, an account that could not, and a `where` that is wrong.
pub fn check_possible(connection: &mut Connection, settings: &Settings, table: &Table, has_key: bool) -> Result<()> {
    let (name, slice) = (&settings.table, settings.slice());
    let lack = match () {
        () if !table.has_transactions => Some("is a view or has no transactions"),
        () => (!has_key).then_some("has no primary or unique key that the source fills"),
    };
    if let Some(lack) = lack {
        return Err(error!("mode mirror cannot be used, since {name} {lack}; use mode overwrite").at_setting("mode"));
    }
    match connection.rehearse(&format!("DELETE FROM {} WHERE {slice}", name.quoted())) {
        Err(fault) if fault.is_denied() => {
            Err(error!("{fault}; mode mirror needs SELECT, INSERT, UPDATE and DELETE on {name}").at_setting("url"))
        }
        _ => match connection.query(&format!("SELECT 1 FROM {} WHERE {slice} LIMIT 0", name.quoted())) {
            Err(fault @ Fault::Refused(_)) => {
                Err(error!("where cannot be used on {name}: {fault}").at_setting("where"))
            }
            answer => Ok(answer.map(drop)?),
        },
    }
}

/// Within a transaction. The `rows` are the table's own, as a scan gave them.
pub fn delete(sink: &MySqlSink, connection: &mut Connection, rows: &[Record<'_>]) -> Result<(), Fault> {
    let (table, slice) = (&sink.settings.table, sink.settings.slice());
    for (condition, count) in conditions::of_addresses(sink, rows.iter().map(|row| row.payload())) {
        let (start, end) = (format!("DELETE FROM {} WHERE {slice} AND ", table.quoted()), format!(" LIMIT {count}"));
        if connection.run([start.as_bytes(), &condition, end.as_bytes()].concat())?.affected_rows != count as u64 {
            return Err(Fault::Final(error!(
                "rows that were to be deleted from {table} have changed or gone since they were compared; run again"
            )));
        }
    }
    Ok(())
}

/// How many rows that have the keys of these lie outside the job's slice.
pub fn count_outside(sink: &MySqlSink, connection: &mut Connection, rows: &[Record<'_>]) -> Result<u64, Fault> {
    let (table, slice) = (sink.settings.table.quoted(), sink.settings.slice());
    let keys = Vec::from_iter(rows.iter().map(|row| conditions::key_in(sink, row.payload())));
    let count = |keys| {
        let keys = conditions::any_of(sink, keys);
        let query =
            format!("SELECT COUNT(*) FROM {table} WHERE {slice} IS NOT TRUE AND {}", String::from_utf8_lossy(&keys));
        Ok(connection.value::<u64>(&query)?.unwrap_or(0))
    };
    conditions::chunks(sink, &keys).map(count).sum()
}

/// An empty record for each row of the table that has one of the `keys`, as the server compares them.
pub fn find(sink: &MySqlSink, connection: &mut Connection, keys: &Batch) -> Result<Records, Fault> {
    let encodings = Vec::from_iter(sink.key.iter().flat_map(|key| key.columns()).map(|column| sink.encodings[column]));
    let mut lines = String::new();
    (0..keys.rows()).for_each(|row| encoding::write_line(&encodings, keys.columns(), row, &mut lines));
    let keys = Vec::from_iter(lines.split_terminator('\n').map(|line| encoding::fields(line.as_bytes()).collect()));
    let (mut comparison, mut found) = (Comparison::new(sink), Records::default());
    for keys in conditions::chunks(sink, &keys) {
        comparison.visit(connection, &conditions::any_of(sink, keys), |row, _| {
            found.push(row.key(), Origin { split: 0, ordinal: 0 }, &[]);
            Ok(())
        })?;
    }
    Ok(found)
}
