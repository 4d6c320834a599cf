//! Tells the folders of Iceberg, Delta Lake, Hudi and Paimon tables, whose metadata says which files and rows count.

use std::collections::BTreeSet;

use rowferry_core::{ErrorKind, Result, error};

use super::file_system::{Entry, Storage};
use super::location::above_partitions;

/// What a table's folder holds; where that name is a common one, a part of some name inside it; and the format.
const MARKERS: [(&str, Option<&str>, &str); 5] = [
    ("_delta_log", None, "a Delta Lake"),
    (".hoodie", None, "a Hudi"),
    (".hoodie_partition_metadata", None, "a Hudi"),
    ("metadata", Some(".metadata.json"), "an Iceberg"),
    ("schema", Some("schema-0"), "a Paimon"),
];

/// What an entry of the `folder` shows it to be, such as `/lake/orders is an Iceberg table`.
pub fn marked_by(storage: &dyn Storage, folder: &str, entry: &Entry) -> Result<Option<String>> {
    let Some((_, inner, format)) = MARKERS.iter().find(|(name, ..)| entry.name() == *name) else { return Ok(None) };
    // `schema-0.json` is anybody's.
    let has_part = |own: &Entry, part: &str| own.name() == part || part.starts_with('.') && own.name().contains(part);
    let is_marker = match inner {
        Some(part) => entry.is_folder && storage.list(&entry.path)?.iter().any(|own| has_part(own, part)),
        None => true,
    };
    Ok(is_marker.then(|| format!("{} is {format} table", storage.show(folder))))
}

/// The same for a table that is, or holds at any depth, one of the `folders`.
pub fn other_table_around<'a>(storage: &dyn Storage, folders: impl Iterator<Item = &'a str>) -> Result<Option<String>> {
    let mut ways = Vec::new();
    for folder in BTreeSet::from_iter(folders.map(above_partitions)) {
        ways.extend((!folder.contains("/..")).then(|| folder.to_owned()));
        ways.extend((!storage.is_remote()).then(|| storage.identity(folder)));
    }
    let above = ways.iter().flat_map(|way| way.match_indices('/').map(|(end, _)| &way[..end]));
    let all = BTreeSet::from_iter(above.chain(ways.iter().map(String::as_str)));
    let places = Vec::from_iter(all.into_iter().flat_map(|folder| MARKERS.map(|(name, ..)| (folder, name))));
    let found = storage.map_parallel(&places, |&(folder, name)| {
        let entry = storage.stat(&format!("{folder}/{name}"));
        match entry.and_then(|entry| entry.map_or(Ok(None), |entry| marked_by(storage, folder, &entry))) {
            // The folders far above may be closed to this account, or be no part of a view's mounts.
            Err(cause) if cause.kind() != Some(ErrorKind::Unavailable) => Ok(None),
            found => found,
        }
    })?;
    Ok(found.into_iter().flatten().next())
}

pub fn refuse_other_table(found: Option<String>) -> Result<()> {
    found.map_or(Ok(()), |table| Err(error!("{table}, whose files hold deleted rows too; copy it into a Hive table")))
}
