//! Whether rows must be written in source order, as far as the table alone tells.
//!
//! What depends on the rows themselves is in [`collisions`](crate::mysql::sink::lookup::collisions).

use rowferry_core::connector::{Mode, TargetTable};

use crate::mysql::client::{Connection, Table, quote_text};
use crate::mysql::sink::encode::sort_key::SortKey;
use crate::mysql::sink::settings::Settings;
use crate::sql::fault::Fault;

/// Why they must, if they must. With `keep_order`, all that the order could change counts, down to generated ids.
pub fn matters(
    connection: &mut Connection,
    settings: &Settings,
    table: &Table,
    mapped: &TargetTable,
    has_parents: bool,
) -> Result<Option<&'static str>, Fault> {
    let (mode, is_asked) = (settings.mode, settings.keep_order == Some(true));
    if settings.keep_order == Some(false) || mode == Mode::Mirror {
        return Ok(None);
    }
    // Sorting by a key keeps that key's repeats in order.
    let (has_key, has_stable_key) = (SortKey::choose(table, mapped).is_some(), table.stable_keys(mapped).count() > 0);
    let triggers = format!(
        "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {} AND EVENT_OBJECT_TABLE = {}",
        quote_text(&table.name.database),
        quote_text(&table.name.table)
    );
    Ok(Some(if is_asked && table.unique_keys.len() > usize::from(has_key) {
        "rows may meet on another unique key"
    } else if has_stable_key && !has_key && (mode.meets_old_rows() || settings.allows_bad_rows) {
        "rows may meet on a unique key that they cannot be sorted by"
    } else if is_asked && table.generates_ids() {
        "the table generates ids"
    } else if !table.has_transactions
        && (is_asked || mode.meets_old_rows() && (!has_key || table.has_second_key(mapped)))
    {
        "the table is a view or has no transactions"
    } else if has_parents && (is_asked || mode == Mode::Replace) {
        "the table has a foreign key to itself"
    } else if !connection.query(&triggers)?.is_empty() {
        "the table has a trigger"
    } else {
        return Ok(None);
    }))
}
