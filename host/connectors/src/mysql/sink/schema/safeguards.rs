//! Refuses a job that would double rows from one run to the next, or destroy what its source does not have.

use mysql_async::consts::ColumnFlags;
use rowferry_core::connector::{Mode, TargetTable};
use rowferry_core::{Result, error};

use super::deletions;
use crate::mysql::client::{Column, Connection, KeyPart, Table, UniqueKey, on_primary, quote_name};
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

/// Whether a row relies on its key to meet the one that the last run wrote.
pub fn needs_key(settings: &Settings) -> bool {
    matches!(settings.mode, Mode::Ignore | Mode::Upsert | Mode::Replace) && !deletions::may_delete(settings)
}

pub fn check_keys(connection: &mut Connection, settings: &Settings, table: &Table, mapped: &TargetTable) -> Result<()> {
    let (name, mode) = (&table.name, settings.mode);
    let is_constant = |part: &KeyPart| {
        table.column(&part.column).is_some_and(|column| column.has_constant_default)
            && mapped.position(&part.column).is_none()
    };
    if let Some(key) = table.unique_keys.iter().find(|key| mode.meets_old_rows() && key.parts.iter().all(is_constant)) {
        return Err(error!(
            "the source does not fill the unique key {} of {name}, so all rows would share its default and mode \
             {mode} would keep only one; fill the column {}, or drop the key",
            key.name, key.parts[0].column
        ));
    }
    if !needs_key(settings) || table.stable_keys(mapped).next().is_some() || is_keyed_view(connection, table, mapped)? {
        return Ok(());
    }
    let cause = error!(
        "the source fills no unique key of {name}, so mode {mode} would add its rows again on every run; give the \
         table such a key, or delete the old rows in pre_sql, or use mode overwrite, or mode insert to add rows"
    );
    Err(cause.at_setting("mode"))
}

/// A view shows no index, but its columns tell whether they belong to one.
fn is_keyed_view(connection: &mut Connection, table: &Table, mapped: &TargetTable) -> Result<bool, Fault> {
    if table.has_transactions || Table::has_transactions(connection, &table.name)?.is_some() {
        return Ok(false);
    }
    let names = Vec::from_iter(mapped.columns.iter().map(|column| quote_name(&column.name))).join(", ");
    let columns = connection.columns_of(&format!("SELECT {names} FROM {}", table.name.quoted()))?;
    Ok(columns.iter().any(|column| column.flags().intersects(ColumnFlags::PRI_KEY_FLAG | ColumnFlags::UNIQUE_KEY_FLAG)))
}

/// See [`SinkInfo::nullable_keys`](rowferry_core::connector::SinkInfo::nullable_keys). NULL in the `generated_id` asks for a new row.
pub fn nullable_keys(
    settings: &Settings,
    table: &Table,
    mapped: &TargetTable,
    generated_id: Option<usize>,
) -> Vec<Vec<usize>> {
    let nullable = |key: &UniqueKey| {
        let columns = key.parts.iter().filter_map(|part| mapped.position(&part.column));
        Vec::from_iter(columns.filter(|&column| mapped.columns[column].nullable && Some(column) != generated_id))
    };
    let keys = Vec::from_iter(table.stable_keys(mapped).map(nullable));
    if needs_key(settings) && !keys.iter().any(Vec::is_empty) { keys } else { Vec::new() }
}

/// Those whose values neither the source nor the server would give a row that is written anew.
pub fn unfilled<'a>(table: &'a Table, mapped: &TargetTable) -> Vec<&'a Column> {
    table.columns.iter().filter(|column| !column.is_automatic && !mapped.columns.contains(&column.target)).collect()
}

/// A column that the source has lost must not lose its values with it. A list of `columns` says that it may.
pub fn check_values_kept(
    connection: &mut Connection,
    settings: &Settings,
    table: &Table,
    mapped: &TargetTable,
) -> Result<()> {
    let columns = unfilled(table, mapped);
    if columns.is_empty() || settings.columns.as_ref().is_some_and(|listed| *listed != ["*"]) {
        return Ok(());
    }
    let is_by_mode = matches!(settings.mode, Mode::Overwrite | Mode::Replace);
    let (culprit, ended) = match is_by_mode {
        true => (format!("mode {}", settings.mode), vec!["TRUE".to_owned()]),
        false => ("pre_sql".to_owned(), deletions::conditions(settings)),
    };
    let cases = String::from_iter(columns.iter().enumerate().map(|(index, column)| {
        let name = quote_name(&column.target.name);
        let test = if column.has_constant_default { format!("<> DEFAULT({name})") } else { "IS NOT NULL".to_owned() };
        format!(" WHEN {name} {test} THEN {index}")
    }));
    for rows in ended {
        let from = table.name.quoted();
        let query = format!("SELECT CASE{cases} END FROM {from} WHERE {rows} AND CASE{cases} END IS NOT NULL LIMIT 1");
        // Where there is no such value, it reads the whole table.
        let usual_timeout = std::mem::replace(&mut connection.timeout, (settings.sql_timeout, "sql_timeout"));
        let found = on_primary(connection, |connection| connection.value::<usize>(&query));
        connection.timeout = usual_timeout;
        let (index, has) = match found {
            Ok(None) => continue,
            Ok(Some(index)) => (index, "has"),
            Err(fault) if fault.is_denied() => (0, "may have"),
            // The condition may mean something only in its script.
            Err(fault @ Fault::Refused(_)) if !is_by_mode && !fault.is_outage() => continue,
            Err(fault) => return Err(fault.into()),
        };
        let cause = error!(
            "the source does not fill the column {} of {}, which {has} values that {culprit} would destroy; add it to \
             the source, or use mode upsert or mirror, which keep them. To let them go, list the columns that the \
             source fills: columns = {:?}",
            columns[index].target.name,
            table.name,
            Vec::from_iter(mapped.columns.iter().map(|column| &column.name))
        );
        return Err(cause.at_setting(if is_by_mode { "mode" } else { "pre_sql" }));
    }
    Ok(())
}
