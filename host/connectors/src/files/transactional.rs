//! Tells the files of Hive's transactional tables from plain ones.
//!
//! Read as plain rows, they would bring back deleted, replaced and aborted ones.

use rowferry_columns::Field;
use rowferry_core::{Error, Result, error};

use super::inspect::DataFile;
use crate::storage::Entry;

const EVENT_COLUMNS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// What the name of a transactional table's folder says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FolderName {
    pub kind: FolderKind,
    /// The ids of the writes that it holds. A base has all up to its own.
    pub low: i64,
    pub high: i64,
    pub statement: Option<u32>,
    /// The transaction of the compactor that wrote it, from Hive 3.1 on.
    pub visibility: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FolderKind {
    Base,
    Delta,
    DeleteDelta,
}

impl FolderName {
    pub fn parse(name: &str) -> Option<Self> {
        // Hive pads ids to seven digits.
        let id = |digits: &str| digits.parse::<i64>().ok().filter(|_| digits.len() >= 7);
        let (name, visibility) = match name.rsplit_once("_v") {
            Some((name, transaction)) => (name, Some(transaction.parse().ok()?)),
            None => (name, None),
        };
        let parts: Vec<&str> = name.split('_').collect();
        let (kind, low, high, statement) = match parts[..] {
            ["base", high] => (FolderKind::Base, i64::MIN, high, &[][..]),
            ["delta", low, high, ref statement @ ..] => (FolderKind::Delta, id(low)?, high, statement),
            ["delete", "delta", low, high, ref statement @ ..] => (FolderKind::DeleteDelta, id(low)?, high, statement),
            _ => return None,
        };
        let statement = match statement {
            // Some versions of Hive 3 and 4 give LOAD DATA the statement -1.
            [] | ["-001"] => None,
            [number] => Some(number.parse().ok()?),
            _ => return None,
        };
        Some(Self { kind, low, high: id(high)?, statement, visibility })
    }

    /// Whether a name starts as one of these does.
    pub fn is_resembled_by(name: &str) -> bool {
        let rest = ["base_", "delta_", "delete_delta_"].into_iter().find_map(|kind| name.strip_prefix(kind));
        rest.is_some_and(|rest| rest.bytes().take_while(u8::is_ascii_digit).count() >= 7)
    }
}

/// Whether it is a base or a delta.
pub fn is_write(entry: &Entry) -> bool {
    entry.is_folder && FolderName::parse(entry.name()).is_some()
}

pub fn is_events(schema: &[Field]) -> bool {
    schema.len() == EVENT_COLUMNS.len() && schema.iter().zip(EVENT_COLUMNS).all(|(field, name)| field.is_named(name))
}

fn refusal(what: impl std::fmt::Display) -> Error {
    error!(
        "{what} of a transactional Hive table, which cannot be read as plain rows; \
         read that table's own folder with plugin = \"hive\""
    )
}

pub fn refuse_events(file: &DataFile) -> Result<()> {
    if is_events(&file.schema) { Err(refusal("it holds the change events").within(file.listed.show())) } else { Ok(()) }
}

/// Original files and those of insert-only tables look plain. Only the folders near them tell.
pub fn refuse_folders(mut folders: impl Iterator<Item = String>) -> Result<()> {
    let found = folders.find(|path| path.split('/').any(|name| FolderName::parse(name).is_some()));
    found.map_or(Ok(()), |path| Err(refusal(format_args!("{path} is a folder"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_hives_folders_from_lookalikes() {
        use FolderKind::*;
        for (name, kind, low, high, statement, visibility) in [
            ("base_0000005", Base, i64::MIN, 5, None, None),
            ("base_-9223372036854775808", Base, i64::MIN, i64::MIN, None, None),
            ("base_0000005_v0000031", Base, i64::MIN, 5, None, Some(31)),
            ("delta_10051045_10051046", Delta, 10_051_045, 10_051_046, None, None),
            ("delta_0000004_0000004_0002", Delta, 4, 4, Some(2), None),
            ("delta_0000004_0000004_-001", Delta, 4, 4, None, None),
            ("delete_delta_0000005_0000009_v0000012", DeleteDelta, 5, 9, None, Some(12)),
        ] {
            assert_eq!(FolderName::parse(name), Some(FolderName { kind, low, high, statement, visibility }));
        }
        for name in ["base_users", "base_2024", "base_0000005_old", "delta_2024_01", "delta", "base_view"] {
            assert_eq!(FolderName::parse(name), None, "{name}");
        }
    }
}
