//! The progress table's definition, and whether this account can use the table.

use rowferry_core::error::error;

use super::COLUMNS;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::TableName;
use crate::mysql::client::table::Table;

pub const USUAL_NAME: &str = "_rowferry_progress";

pub fn definition(name: &TableName) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS {} (
  job CHAR(32) CHARACTER SET ascii NOT NULL,
  entry BIGINT UNSIGNED NOT NULL COMMENT '0 is the run; the others are its transactions',
  version SMALLINT UNSIGNED NOT NULL,
  epoch BIGINT UNSIGNED NOT NULL,
  run VARCHAR(16) NOT NULL,
  status VARCHAR(16) NOT NULL,
  target VARCHAR(160) NOT NULL,
  updated_at DATETIME(6) NOT NULL COMMENT 'UTC',
  body MEDIUMTEXT NOT NULL,
  PRIMARY KEY (job, entry)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT 'How far the runs of rowferry have come'",
        name.quoted()
    )
}

pub enum Standing {
    Usable,
    Missing,
    /// Why not.
    Unusable(String),
}

/// Looks at the table, and changes nothing.
pub fn standing(connection: &mut Connection, name: &TableName) -> Result<Standing, Fault> {
    let table = name.quoted();
    let uses = [
        format!("SELECT {COLUMNS} FROM {table}"),
        format!("INSERT INTO {table} ({COLUMNS}) VALUES ('', 0, 0, 0, '', '', '', NOW(), '')"),
        format!("UPDATE {table} SET epoch = 0"),
        format!("DELETE FROM {table}"),
    ];
    for sql in uses {
        match connection.check_statement(&sql) {
            Err(fault) if matches!(fault.code(), Some(1049 | 1146)) => return Ok(Standing::Missing),
            Err(fault) if fault.is_denied() => return Ok(Standing::Unusable(fault.to_string())),
            Err(fault) if fault.code() == Some(1054) => {
                return Err(Fault::Final(error!(
                    "{name} is no progress table ({fault}); set state_table to a new name"
                )));
            }
            // Any other refusal may be of preparing alone, as by a proxy.
            Ok(()) | Err(Fault::Refused(_)) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(match Table::has_transactions(connection, name)? {
        Some(true) => Standing::Usable,
        Some(false) => Standing::Unusable("its engine has no transactions".to_owned()),
        None => Standing::Missing,
    })
}

/// Where progress would be kept, in words, and that table's definition unless it is ready for use.
pub fn describe(connection: &mut Connection, name: &TableName) -> Result<(String, Option<String>), Fault> {
    let place = match standing(connection, name)? {
        Standing::Usable => return Ok((format!("in {name}"), None)),
        Standing::Missing => format!("in {name}, which a run creates as shown below, if it has the grant CREATE"),
        Standing::Unusable(why) => format!("none, so a failed run cannot resume; {name} is of no use: {why}"),
    };
    Ok((place, Some(definition(name))))
}
