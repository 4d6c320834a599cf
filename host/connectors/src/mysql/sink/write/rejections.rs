//! Why the server would not take a row, in words for the user.

use rowferry_core::checkpoint::RejectedRow;
use rowferry_core::connector::Mode;
use rowferry_core::rows::{Record, without_quotations};
use rowferry_core::secrets;

use super::sender::DUPLICATE_KEY;
use crate::mysql::client::TableName;
use crate::mysql::sink::encode::encoding;
use crate::mysql::sink::lookup::conditions;
use crate::mysql::sink::schema::identity::Identity;
use crate::mysql::sink::table::MySqlTable;

pub fn of(sink: &MySqlTable, table: &TableName, row: Record<'_>, code: Option<u16>, message: &str) -> RejectedRow {
    // The server counts rows within the statement, and knows the table by its staging name.
    let message = message.trim_end_matches(" at row 1").to_owned().replace(&table.table, &sink.settings.table.table);
    let is_named =
        |name: &&String| message.ends_with(&format!("olumn '{name}'")) || message.ends_with(&format!(".`{name}`"));
    let column = sink.mapped.columns.iter().map(|column| &column.name).find(is_named).cloned();
    RejectedRow { rank: row.rank().to_vec(), column, reason: reason(sink, code, &message) }
}

/// What the server would say of a row whose key the table has.
pub fn of_repeat(sink: &MySqlTable, row: Record<'_>) -> RejectedRow {
    let values = conditions::key_in(sink, row.payload()).into_iter().flatten().map(encoding::unescape);
    let name = sink.key.as_ref().map_or("", |key| &key.name);
    let message = format!("Duplicate entry '{:.64}' for key '{name}'", Vec::from_iter(values).join("-"));
    RejectedRow { rank: row.rank().to_vec(), column: None, reason: reason(sink, Some(DUPLICATE_KEY), &message) }
}

/// Whether the table has the key that the row was sorted by. False if the server's words do not tell.
pub fn has_met_key(sink: &MySqlTable, rejection: &RejectedRow) -> bool {
    let Some((message, _)) = rejection.reason.rsplit_once(&format!(" (MySQL error {DUPLICATE_KEY})")) else {
        return false;
    };
    let name = message.trim_end_matches('\'').rsplit([' ', '.', '\'']).next();
    sink.key.as_ref().is_some_and(|key| Some(&*key.name) == name)
}

pub fn reason(sink: &MySqlTable, code: Option<u16>, message: &str) -> String {
    if Identity::is_mismatch(code, message) {
        return sink.identity.explain_mismatch(&sink.mapped);
    }
    // The reason is stored with the progress.
    let message = if sink.settings.has_secrets { without_values(message) } else { message.to_owned() };
    let message = secrets::hide(&message);
    let advice = match (code, sink.settings.mode) {
        (Some(DUPLICATE_KEY), Mode::Insert) => {
            "; to allow keys that are there already, use mode upsert, replace or ignore"
        }
        (Some(DUPLICATE_KEY), Mode::Overwrite) => "; the source repeats this key",
        (Some(DUPLICATE_KEY), Mode::Mirror) => "; another row of the source, or one outside where, has this key",
        _ => "",
    };
    code.map_or(message.clone(), |code| format!("{message} (MySQL error {code}){advice}"))
}

/// The server quotes the value, and after it the name of the key or the column, which stays.
fn without_values(message: &str) -> String {
    let name = [" for key ", " for column "].into_iter().filter_map(|words| message.rfind(words)).max();
    let (values, name) = message.split_at(name.unwrap_or(message.len()));
    without_quotations(values) + &name.replace('\'', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_pass_for_the_keys_name() {
        for message in ["Duplicate entry 'O'Hara-1' for key 'uk'", "Duplicate entry 'a' for key 'b' for key 'uk'"] {
            assert_eq!(without_values(message), "Duplicate entry (sensitive) for key uk");
        }
    }
}
