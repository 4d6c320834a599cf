//! The statements that only mode `mirror` needs.

use rowferry_core::connector::{Ambiguity, KeyLookup, MatchingRows};
use rowferry_core::rows::{Origin, Record};
use rowferry_core::{Result, error};

use super::comparison::Comparison;
use super::conditions;
use crate::mysql::client::{Connection, Protocol, Table, begin_on_primary, with_any_date};
use crate::mysql::sink::encode::encoder::Encoder;
use crate::mysql::sink::encode::encoding;
use crate::mysql::sink::encode::sort_key::SortKey;
use crate::mysql::sink::schema::foreign_keys;
use crate::mysql::sink::settings::Settings;
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

/// Refuses a table that cannot be mirrored, an account that could not, and a `where` that is wrong.
pub fn check_possible(
    connection: &mut Connection,
    settings: &Settings,
    table: &Table,
    key: Option<&SortKey>,
    generated_id: Option<usize>,
) -> Result<()> {
    let (name, slice) = (&settings.table, settings.slice());
    let lack = match () {
        () if !table.has_transactions => Some("is a view or has no transactions"),
        () => key.is_none().then_some("has no primary or unique key that the source fills"),
    };
    if let Some(lack) = lack {
        return Err(error!("mode mirror cannot be used, since {name} {lack}; change that, or use mode overwrite")
            .at_setting("mode"));
    }
    if settings.condition.is_some() && key.is_some_and(|key| key.columns().any(|column| Some(column) == generated_id)) {
        let cause = error!(
            "where cannot be used with generate_ids on the key of {name}, since a row that takes a new id cannot be \
             found again to check that it meets where; leave the id out of the source, or give each row its own"
        );
        return Err(cause.at_setting("generate_ids"));
    }
    if let Some(foreign_key) = foreign_keys::cascade_into_itself(connection, name)? {
        return Err(foreign_keys::cascade_error(settings, &foreign_key));
    }
    match connection.check_statement(&format!("DELETE FROM {} WHERE {slice}", name.quoted())) {
        Err(fault) if fault.is_denied() => {
            Err(error!("{fault}; mode mirror needs SELECT, INSERT, UPDATE and DELETE on {name}").at_setting("url"))
        }
        _ => match connection.query(&format!("SELECT 1 FROM {} WHERE {slice} LIMIT 0", name.quoted())) {
            Err(fault @ Fault::Refused(_)) if !fault.is_outage() => {
                Err(error!("where cannot be used on {name}: {fault}").at_setting("where"))
            }
            answer => Ok(answer.map(drop)?),
        },
    }
}

/// Whether a column was compared with a text that its character set cannot hold.
pub fn lacks_character(fault: &Fault) -> bool {
    matches!(fault.code(), Some(1267 | 1270 | 1271 | 3854 | 3988))
}

/// Within a transaction. The `rows` are the table's own, as a scan gave them.
pub fn delete(sink: &MySqlTable, connection: &mut Connection, rows: &[Record<'_>]) -> Result<(), Fault> {
    with_any_date(connection, |connection| delete_by_addresses(sink, connection, rows))
}

fn delete_by_addresses(sink: &MySqlTable, connection: &mut Connection, rows: &[Record<'_>]) -> Result<(), Fault> {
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
pub fn count_outside(sink: &MySqlTable, connection: &mut Connection, rows: &[Record<'_>]) -> Result<u64, Fault> {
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

/// The rows of the table that have one of the `keys`, as the server compares them.
pub fn find(sink: &MySqlTable, keys: KeyLookup<'_>) -> Result<MatchingRows, Fault> {
    let (columns, mut lines) = (Vec::from_iter(sink.key.iter().flat_map(SortKey::columns)), Vec::new());
    let is_text = |&column: &usize| !sink.mapped.columns[column].properties.is_empty();
    let (mut keys, is_settled): (Vec<conditions::Key<'_>>, _) = match keys {
        KeyLookup::Fitted(batch) => {
            let encodings = Vec::from_iter(columns.iter().map(|&column| sink.encodings[column]));
            let mut encoder = Encoder::new(&encodings, batch.columns());
            (0..batch.rows()).for_each(|row| encoder.write_line(row, &mut lines));
            (lines.split_inclusive(|&byte| byte == b'\n').map(|line| encoding::fields(line).collect()).collect(), false)
        }
        // Only a collation or another shard can hide a row from the comparison.
        KeyLookup::Missing(rows) => (
            rows.iter().map(|row| conditions::key_in(sink, row.payload())).collect(),
            sink.settings.shard.is_none() && !columns.iter().any(is_text),
        ),
    };
    let anywhere = || MatchingRows { ambiguity: Ambiguity::All, ..MatchingRows::default() };
    let id = columns.iter().position(|&column| Some(column) == sink.generated_id);
    if id.is_some_and(|id| keys.iter().any(|key| matches!(key[id], None | Some(b"0")))) {
        return Ok(anywhere());
    }
    let (mut found, count) = (MatchingRows::default(), keys.len());
    keys.retain(|key| key.iter().all(Option::is_some));
    if keys.len() < count {
        found.ambiguity = Ambiguity::NullKeys;
    }
    if is_settled || keys.is_empty() {
        return Ok(found);
    }
    // No condition on a prefix both uses the index and follows the collation.
    if sink.key.as_ref().is_some_and(SortKey::has_prefix) {
        return Ok(anywhere());
    }
    let (mut connection, mut comparison) = (sink.connect_patiently()?, Comparison::new(sink));
    begin_on_primary(&mut connection)?;
    for keys in conditions::chunks(sink, &keys) {
        let visited = comparison.visit(&mut connection, &conditions::any_of(sink, keys), Protocol::Text, |row| {
            found.rows.push(row.key(), Origin { split: 0, ordinal: 0 }, &[]);
        });
        match visited {
            Err(fault) if lacks_character(&fault) => return Ok(anywhere()),
            visited => visited?,
        }
    }
    Ok(found)
}
