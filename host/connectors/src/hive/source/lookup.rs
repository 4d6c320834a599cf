//! Finds the transactional table that lies in a folder, in a metastore that can only be asked by name.

use std::collections::HashSet;

use rowferry_core::{CancelToken, Error, Result};
use rowferry_metastore::{Client, Table};

use crate::storage::{Location, Storages, above_partitions};

use rowferry_metastore as metastore;

/// Tries the names that the path suggests, and only then reads the description of every table.
pub fn table_at(
    client: &mut Client,
    storages: &Storages,
    folder: &Location,
    cancel: &CancelToken,
) -> Result<Option<Table>> {
    let path = folder.path();
    let mut parts = path.rsplit('/');
    let (last, parent) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default().to_lowercase());
    // Hive 4 may name a table's folder `orders.v0000012`.
    let (name, usual) = (last.split('.').next().unwrap_or(last), parent.strip_suffix(".db").unwrap_or("default"));
    let is_here = |table: &Table| Ok::<_, Error>(table.is_transactional() && lies_in(table, storages, folder)?);
    let by_name = |client: &mut Client, database: &str| match client.table(database, name) {
        Err(metastore::Error::NoSuchDatabase(_) | metastore::Error::NoSuchTable { .. }) => Ok(None),
        table => table.map(Some),
    };
    if let Some(table) = by_name(client, usual)?
        && is_here(&table)?
    {
        return Ok(Some(table));
    }

    let mut databases = client.databases()?;
    databases.sort_by_key(|database| database != parent.trim_end_matches(".db"));
    for database in databases.iter().filter(|database| *database != usual) {
        cancel.check()?;
        if let Some(table) = unless_refused(by_name(client, database))?
            && is_here(&table)?
        {
            return Ok(Some(table));
        }
    }
    tracing::info!("{} is named after no transactional table, so all tables are searched for it", folder.show());
    for database in &databases {
        cancel.check()?;
        let mut outcome = Ok(false);
        let found = client.find_table(database, |table| {
            outcome = is_here(table);
            !matches!(outcome, Ok(false))
        });
        if let Some(table) = unless_refused(found)? {
            return outcome.map(|_| Some(table));
        }
    }
    Ok(None)
}

/// An account may see few of the databases.
fn unless_refused(answer: metastore::Result<Option<Table>>) -> Result<Option<Table>> {
    match answer {
        Err(metastore::Error::Refused { .. }) => Ok(None),
        answer => Ok(answer?),
    }
}

/// A job may reach a cluster by a NameNode's address where the metastore has its name service. But another
/// cluster may hold a copy under the same path, so the folders are compared too.
fn lies_in(table: &Table, storages: &Storages, folder: &Location) -> Result<bool> {
    let (path, location) = (folder.path(), table.storage.location.trim_end_matches('/'));
    let own = match storages.locate(location) {
        Ok(own) if own.storage.identity(&own.path()) == folder.storage.identity(&path) => return Ok(true),
        _ if !folder.storage.is_remote() || !location.starts_with("hdfs:") || !location.ends_with(&path) => {
            return Ok(false);
        }
        own => own,
    };
    let compare = |own: Location| {
        let changed =
            |place: &Location| place.storage.stat(&place.path()).map(|entry| entry.map(|entry| entry.modified));
        // A write may come between two of the questions.
        let (before, theirs, after) = (changed(folder)?, changed(&own)?, changed(folder)?);
        Ok(own.path() == path && (before..=after).contains(&theirs))
    };
    own.and_then(compare).map_err(|cause| cause.within(format_args!("{} lies in {location}", table.full_name())))
}

/// A table that was found, and the partitions that it had just after its snapshot was taken.
pub struct OwningTable {
    pub table: Table,
    names: HashSet<String>,
    /// Of all its partitions. Fetched for a folder that is named after none.
    locations: Option<Vec<String>>,
}

impl OwningTable {
    pub fn new(client: &mut Client, table: Table) -> Result<Self> {
        Ok(Self { names: client.partition_names(&table)?.into_iter().collect(), table, locations: None })
    }

    pub fn has(&mut self, client: &mut Client, partition: &Location) -> Result<bool> {
        let name = name_of(partition);
        if self.table.partition_columns.is_empty() || self.names.contains(&name) {
            return Ok(true);
        }
        if self.locations.is_none() {
            let all = client.partitions(&self.table, &Vec::from_iter(&self.names))?;
            self.locations = Some(all.into_iter().map(|partition| partition.storage.location).collect());
        }
        let end = format!("/{name}");
        Ok(self.locations.iter().flatten().any(|location| location.trim_end_matches('/').ends_with(&end)))
    }
}

/// As its folders spell it.
pub fn name_of(partition: &Location) -> String {
    let path = partition.path();
    path[above_partitions(&path).len()..].trim_start_matches('/').to_owned()
}
