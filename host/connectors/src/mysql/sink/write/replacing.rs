//! When an upsert may go as LOAD DATA … REPLACE, which needs no temporary table.
//!
//! On a table with one unique key and nothing that a delete would set off, the server carries out
//! REPLACE as an update in place. If every column is mapped, that is just what an upsert does.

use rowferry_core::connector::table::TargetTable;

use crate::mysql::client::connection::Connection;
use crate::mysql::client::sql::quote_text;
use crate::mysql::client::table::Table;
use crate::mysql::sink::schema::grants::can_see_triggers;
use crate::sql::fault::Fault;

/// As far as can be told beforehand. A foreign key may be hidden from the account, so see [`rows_deleted`].
pub fn is_upsert(connection: &mut Connection, table: &Table, mapped: &TargetTable) -> Result<bool, Fault> {
    let stored = table.columns.iter().filter(|column| !column.is_generated).count();
    if table.unique_keys.len() != 1 || stored != mapped.columns.len() || table.generates_ids() {
        return Ok(false);
    }
    let (database, name) = (quote_text(&table.name.database), quote_text(&table.name.table));
    let triggers = format!(
        "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {database} AND EVENT_OBJECT_TABLE = {name}"
    );
    let children = format!(
        "SELECT 1 FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = {database} \
         AND REFERENCED_TABLE_NAME = {name}"
    );
    // A system-versioned table of MariaDB's would keep other history.
    let plain = format!(
        "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {name} \
         AND TABLE_TYPE = 'BASE TABLE'"
    );
    let mut is_so = || {
        connection.check_statement(&format!("DELETE FROM {}", table.name.quoted()))?;
        Ok(can_see_triggers(connection, &table.name)?
            && connection.query(&triggers)?.is_empty()
            && connection.query(&children)?.is_empty()
            && !connection.query(&plain)?.is_empty()
            && rows_deleted(connection)?.is_some())
    };
    match is_so() {
        Err(Fault::Refused(_)) => Ok(false),
        answer => answer,
    }
}

/// By this connection so far. If a REPLACE has raised it, it must be rolled back.
pub fn rows_deleted(connection: &mut Connection) -> Result<Option<u64>, Fault> {
    Ok(connection.query("SHOW SESSION STATUS LIKE 'Handler_delete'")?.first().and_then(|row| row.text(1).parse().ok()))
}
