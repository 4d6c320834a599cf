//! What it takes to find rows in another shard than their own, and to delete them there.

use std::collections::HashSet;

use rowferry_core::Result;
use rowferry_core::connector::Mode;
use rowferry_core::rows::{Record, RecordStream, Records, SHARD_PREFIX_BYTES, is_unique};

use super::comparison::Comparison;
use super::mirroring::lacks_character;
use super::{conditions, skip_unchanged};
use crate::mysql::client::{Protocol, begin_on_primary};
use crate::mysql::sink::encode::encoding;
use crate::mysql::sink::encode::spelling::Spelling;
use crate::mysql::sink::schema::{foreign_keys, safeguards};
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const KEYS_AT_ONCE: usize = 10_000;
const BYTES_AT_ONCE: usize = 2 << 20;

/// See [`Shard::addresses`](rowferry_core::connector::Shard::addresses).
pub fn addresses(sink: &MySqlTable, records: &Records) -> Records {
    let (mut comparison, mut address, mut addresses) = (Comparison::new(sink), Vec::new(), Records::default());
    for record in records.iter().filter(|record| sink.identity.is_in(record.payload())) {
        comparison.take_line(record.payload());
        if is_unique(comparison.key()) {
            conditions::write_address(sink, comparison.key(), |column| comparison.cell(column), None, &mut address);
            addresses.push_parts(comparison.key(), record.origin(), &[&record.key()[..SHARD_PREFIX_BYTES], &address]);
        }
    }
    addresses
}

/// See [`Shard::look_up`](rowferry_core::connector::Shard::look_up).
pub fn look_up(
    sink: &MySqlTable,
    addresses: &mut dyn RecordStream,
    found: &mut dyn FnMut(Record<'_>) -> Result<()>,
) -> Result<(), Fault> {
    let (mut connection, mut comparison, columns) =
        (sink.connect_patiently()?, Comparison::new(sink), sink.key_columns());
    // Then a stretch of the index has all that lie between two of the keys.
    let is_in_order = columns.iter().all(|&column| matches!(sink.spellings[column], Spelling::Integer { .. }));
    begin_on_primary(&mut connection)?;
    while let Some(batch) = addresses.take(KEYS_AT_ONCE, BYTES_AT_ONCE).map_err(Fault::Final)? {
        let keys: Vec<conditions::Key<'_>> = (batch.iter())
            .map(|row| encoding::fields(&row.payload()[SHARD_PREFIX_BYTES..]).take(columns.len()).collect())
            .collect();
        let stretch = match is_in_order {
            true => {
                skip_unchanged::short_stretch(sink, &mut connection, [&keys[0], &keys[keys.len() - 1]], keys.len())?
            }
            false => None,
        };
        let mut stored = HashSet::new();
        let mut visit = |condition: &[u8]| {
            comparison.visit(&mut connection, condition, Protocol::Text, |row| {
                stored.insert(row.key().to_vec());
            })
        };
        let mut lists = Vec::from_iter(conditions::chunks(sink, &keys).filter(|_| stretch.is_none()));
        stretch.iter().try_for_each(|stretch| visit(stretch))?;
        while let Some(keys) = lists.pop() {
            match visit(&conditions::any_of(sink, keys)) {
                // The table cannot have that key, but may have the others.
                Err(fault) if lacks_character(&fault) => lists.extend(keys.chunks(1).filter(|_| keys.len() > 1)),
                visited => visited?,
            }
        }
        batch.iter().filter(|row| stored.contains(row.key())).try_for_each(&mut *found).map_err(Fault::Final)?;
    }
    Ok(())
}

/// By what the server says of itself, since it may have several addresses.
pub fn place(sink: &MySqlTable) -> Result<String, Fault> {
    let mut connection = sink.connect_patiently()?;
    begin_on_primary(&mut connection)?;
    let names =
        connection.query("SHOW VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid', 'hostname', 'port')")?;
    Ok(format!(
        "{} {:?}",
        sink.settings.table.quoted().to_lowercase(),
        Vec::from_iter(names.iter().map(|row| row.text(1)))
    ))
}

/// See [`Shard::obstacle_to_moving`](rowferry_core::connector::Shard::obstacle_to_moving).
pub fn obstacle_to_moving(sink: &MySqlTable) -> Result<Option<String>, Fault> {
    let table = &sink.settings.table;
    let why = match (sink.settings.mode, safeguards::unfilled(&sink.table, &sink.mapped).first()) {
        (Mode::Ignore, _) => Some("mode ignore neither moves a row nor may add it a second time".to_owned()),
        (Mode::Upsert, Some(column)) => {
            Some(format!("moving it would lose its column {}, which the source does not fill", column.target.name))
        }
        (Mode::Upsert, None) => foreign_keys::cascade_from(&mut sink.connect_patiently()?, table)?
            .map(|name| format!("deleting it there would set off the foreign key {name}")),
        _ => None,
    };
    Ok(why.map(|why| format!("{table} has its key, and {why}")))
}
