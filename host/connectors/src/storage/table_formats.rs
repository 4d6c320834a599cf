//! Tells the folders of Iceberg, Delta Lake, Hudi and Paimon tables, whose metadata says which files and rows count.

use std::collections::BTreeSet;

use rowferry_core::error::{Error, ErrorKind, Result, error};

use super::listing::{above_partitions, entries, status};
use super::{Entry, Storage, ask_each};

/// What a table's folder holds; where that name is a common one, a part of some name inside it; and the format.
const MARKS: [(&str, Option<&str>, &str); 5] = [
    ("_delta_log", None, "a Delta Lake"),
    (".hoodie", None, "a Hudi"),
    (".hoodie_partition_metadata", None, "a Hudi"),
    ("metadata", Some(".metadata.json"), "an Iceberg"),
    ("schema", Some("schema-0"), "a Paimon"),
];

pub struct OtherTable {
    /// Such as `/lake/orders is an Iceberg table`.
    pub description: String,
}

impl OtherTable {
    /// The one that an entry of the `folder` shows it to be.
    pub(super) fn marked_by(storage: &dyn Storage, folder: &str, entry: &Entry) -> Result<Option<Self>> {
        let Some((_, inner, format)) = MARKS.iter().find(|(name, ..)| entry.name() == *name) else { return Ok(None) };
        let is_mark = match inner {
            Some(part) => {
                // `schema-0.json` is anybody's.
                let has_part = |own: &Entry| own.name() == *part || part.starts_with('.') && own.name().contains(part);
                entry.is_folder && entries(storage, &entry.path)?.iter().any(has_part)
            }
            None => true,
        };
        Ok(is_mark.then(|| Self { description: format!("{} is {format} table", storage.show(folder)) }))
    }

    /// One that is, or holds at any depth, one of the `folders`.
    pub fn around<'a>(storage: &dyn Storage, folders: impl Iterator<Item = &'a str>) -> Result<Option<Self>> {
        let mut ways = Vec::new();
        for folder in BTreeSet::from_iter(folders.map(above_partitions)) {
            ways.extend((!folder.contains("/..")).then(|| folder.to_owned()));
            ways.extend((!storage.is_remote()).then(|| storage.identity(folder)));
        }
        let above = ways.iter().flat_map(|way| way.match_indices('/').map(|(end, _)| &way[..end]));
        let all = BTreeSet::from_iter(above.chain(ways.iter().map(String::as_str)));
        let places = Vec::from_iter(all.into_iter().flat_map(|folder| MARKS.map(|(name, ..)| (folder, name))));
        let found = ask_each(storage, &places, |&(folder, name)| {
            let entry = status(storage, &format!("{folder}/{name}"));
            match entry.and_then(|entry| entry.map_or(Ok(None), |entry| Self::marked_by(storage, folder, &entry))) {
                // The folders far above may be closed to this account, or be no part of a view's mounts.
                Err(cause) if cause.kind() != Some(ErrorKind::Unavailable) => Ok(None),
                found => found,
            }
        })?;
        Ok(found.into_iter().flatten().next())
    }

    pub fn refusal(self) -> Error {
        error!("{}, whose files hold deleted rows too; copy it into a Hive table", self.description)
    }
}
