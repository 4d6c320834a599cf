//! The fastest way to send rows that a table and its server allow.

use std::fmt::{self, Display};

use rowferry_core::Result;
use rowferry_core::connector::{Mode, TargetTable};

use super::grants::can_see_triggers;
use crate::mysql::client::{Connection, Table, quote_text, with_any_date};
use crate::mysql::sink::session::Session;
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    Load,
    /// LOAD DATA cannot update, so an upsert loads a temporary table and inserts from that.
    LoadThroughStage,
    /// For an upsert, where the server would [do the same](replace_is_upsert).
    LoadReplacing,
    Insert,
}

impl Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Load => "LOAD DATA",
            Self::LoadThroughStage => "LOAD DATA through a temporary table",
            Self::LoadReplacing => "LOAD DATA, updating rows in place",
            Self::Insert => "multi-row INSERT",
        })
    }
}

/// A bulk statement reserves ids a block at a time. If the row that opens a block meets its key, the
/// server steps back to the end of the last block, and so into ids that another connection holds.
/// The next rows then meet strangers on the primary key, and are lost with no error. A multi-row
/// INSERT reserves once. MySQL has mended this for ON DUPLICATE KEY UPDATE, but not for IGNORE.
fn reuses_ids(mode: Mode, session: &Session) -> bool {
    mode == Mode::Ignore || mode == Mode::Upsert && session.database != "mysql"
}

impl Method {
    /// The fastest that is allowed, and if that is not the fastest of all, why. With no table yet,
    /// there is no `create_stage` to try.
    pub fn choose(
        connection: &mut Connection,
        settings: &Settings,
        mode: Mode,
        session: &Session,
        table: &Table,
        mapped: &TargetTable,
        create_stage: Option<&str>,
    ) -> Result<(Self, Option<String>)> {
        let why = if !table.has_transactions {
            "the table is a view or has no transactions, so one channel writes and nothing is retried; InnoDB is safer"
                .to_owned()
        } else if session.logs_statements {
            "binlog_format is STATEMENT, which forbids READ COMMITTED, so one channel writes; ROW is faster".to_owned()
        } else if !settings.load_data {
            return Ok((Self::Insert, None));
        } else if !session.allows_load_data {
            "the server's local_infile is off, so rows go by INSERT; with it on, LOAD DATA is faster".to_owned()
        } else if table.generates_ids() && session.interleaves_ids && reuses_ids(mode, session) {
            "rows go by INSERT, since with innodb_autoinc_lock_mode = 2 a bulk load could give two of them one id"
                .to_owned()
        } else if mode != Mode::Upsert {
            return Ok((Self::Load, None));
        } else if create_stage.is_some() && replace_is_upsert(connection, table, mapped)? {
            return Ok((Self::LoadReplacing, None));
        } else {
            match create_stage.map(|sql| with_any_date(connection, |connection| connection.run(sql))).transpose() {
                Ok(_) => return Ok((Self::LoadThroughStage, None)),
                Err(fault) if fault.code() == Some(1044) => format!(
                    "rows go by INSERT; with the grant CREATE TEMPORARY TABLES on {}, upsert is faster",
                    table.name.database
                ),
                Err(fault @ Fault::Refused(_)) => format!("rows go by INSERT, for want of a temporary table: {fault}"),
                Err(fault) => return Err(fault.into()),
            }
        };
        Ok((Self::Insert, Some(why)))
    }
}

/// On a table with one unique key and nothing that a delete would set off, the server carries out REPLACE as an
/// update in place. If every column is mapped, that is just what an upsert does, with no temporary table.
///
/// As far as can be told beforehand. A foreign key may be hidden from the account, so see [`rows_deleted`].
fn replace_is_upsert(connection: &mut Connection, table: &Table, mapped: &TargetTable) -> Result<bool, Fault> {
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
