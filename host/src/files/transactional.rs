//! Tells the files of Hive's transactional tables from plain ones.
//!
//! Read as plain rows, they would bring back deleted, replaced and aborted ones.

use rowferry_columns::Field;

use crate::error::{Error, Result, error};

const EVENT_COLUMNS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

fn refusal(what: impl std::fmt::Display) -> Error {
    error!(
        "{what} of a transactional Hive table, which cannot be read as plain rows; \
         copy the table into a plain one with INSERT … SELECT, and read that"
    )
}

pub fn refuse_events(schema: &[Field]) -> Result<()> {
    let is_events = schema.len() == EVENT_COLUMNS.len()
        && schema.iter().zip(EVENT_COLUMNS).all(|(field, name)| field.is_named(name));
    if is_events { Err(refusal("it holds the change events")) } else { Ok(()) }
}

/// Original files and those of insert-only tables look plain. Only the folders near them tell.
pub fn refuse_folders(mut folders: impl Iterator<Item = String>) -> Result<()> {
    let found = folders.find(|path| path.split('/').any(is_base_or_delta));
    found.map_or(Ok(()), |path| Err(refusal(format_args!("{path} is a folder"))))
}

fn is_base_or_delta(name: &str) -> bool {
    // Hive pads write ids to seven digits.
    let is_id = |id: &str| id.len() >= 7 && id.bytes().all(|byte| byte.is_ascii_digit());
    match name.split('_').collect::<Vec<_>>()[..] {
        ["base", id] => is_id(id.trim_start_matches('-')),
        ["base", id, visibility] => is_id(id) && visibility.starts_with('v'),
        ["delta", min, max, ..] | ["delete", "delta", min, max, ..] => is_id(min) && is_id(max),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_hives_folders_from_lookalikes() {
        let hives = ["base_0000005", "base_-9223372036854775808", "base_0000005_v0000031", "delta_0051045_0051045"];
        let more = ["delta_0000004_0000004_0000", "delete_delta_0000005_0000009_v0000012"];
        for name in hives.into_iter().chain(more) {
            assert!(is_base_or_delta(name), "{name}");
        }
        for name in ["base_users", "base_2024", "base_0000005_old", "delta_2024_01", "delta"] {
            assert!(!is_base_or_delta(name), "{name}");
        }
    }
}
