//! The foreign keys that bear on how a table's rows are written.

use rowferry_core::{Error, error};

use crate::mysql::client::{Connection, TableName, TextRow, quote_text};
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

/// The columns of a row, each with the one that it names in its parent.
pub type Reference = Vec<(String, String)>;

fn are_checked(connection: &mut Connection) -> Result<bool, Fault> {
    Ok(connection.value::<u8>("SELECT @@foreign_key_checks")? != Some(0))
}

pub fn to_itself(connection: &mut Connection, table: &TableName) -> Result<Vec<Reference>, Fault> {
    let (database, name) = (quote_text(&table.database), quote_text(&table.table));
    let rows = connection.query(&format!(
        "SELECT CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE \
         WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {name} \
         AND REFERENCED_TABLE_SCHEMA = {database} AND REFERENCED_TABLE_NAME = {name} ORDER BY 1"
    ))?;
    if rows.is_empty() || !are_checked(connection)? {
        return Ok(Vec::new());
    }
    let reference = |rows: &[TextRow]| Reference::from_iter(rows.iter().map(|row| (row.text(1), row.text(2))));
    Ok(rows.chunk_by(|one, other| one.text(0) == other.text(0)).map(reference).collect())
}

/// The name of one by which deleting a row of the table deletes or changes rows that refer to it.
pub fn cascade_from(connection: &mut Connection, table: &TableName) -> Result<Option<String>, Fault> {
    connection.value(&format!(
        "SELECT CONSTRAINT_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = {} \
         AND REFERENCED_TABLE_NAME = {} AND DELETE_RULE IN ('CASCADE', 'SET NULL') AND @@foreign_key_checks",
        quote_text(&table.database),
        quote_text(&table.table)
    ))
}

/// For a mode that deletes rows which the source has, or whose children it has.
pub fn cascade_error(settings: &Settings, foreign_key: &str) -> Error {
    let cause = error!(
        "mode {} cannot be used, since deleting a row of {} would delete or change others of its rows through the \
         foreign key {foreign_key}; use mode upsert, make that key ON DELETE RESTRICT, or add \
         session = \"SET foreign_key_checks = 0\"",
        settings.mode, settings.table
    );
    cause.at_setting("mode")
}

/// The name of a foreign key of the table that its own deletes set off, at once or through other tables.
pub fn cascade_into_itself(connection: &mut Connection, table: &TableName) -> Result<Option<String>, Fault> {
    if !are_checked(connection)? {
        return Ok(None);
    }
    let mut parents = |child: &TableName, rules: &str| {
        let rows = connection.query(&format!(
            "SELECT CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME \
             FROM information_schema.REFERENTIAL_CONSTRAINTS \
             WHERE CONSTRAINT_SCHEMA = {} AND TABLE_NAME = {} AND DELETE_RULE IN ({rules})",
            quote_text(&child.database),
            quote_text(&child.table)
        ))?;
        let parents = rows.iter().map(|row| (row.text(0), TableName { database: row.text(1), table: row.text(2) }));
        Ok::<_, Fault>(Vec::from_iter(parents))
    };
    // With lower_case_table_names, the server spells them its own way.
    let folded = |name: &TableName| name.quoted().to_lowercase();
    let (mut pending, mut seen) = (parents(table, "'CASCADE', 'SET NULL', 'SET DEFAULT'")?, Vec::new());
    while let Some((foreign_key, parent)) = pending.pop() {
        if folded(&parent) == folded(table) {
            return Ok(Some(foreign_key));
        }
        if !seen.contains(&parent) {
            pending.extend(parents(&parent, "'CASCADE'")?.into_iter().map(|(_, next)| (foreign_key.clone(), next)));
            seen.push(parent);
        }
    }
    Ok(None)
}
