//! Where a table's partitions are, in which format, and what the metastore is told of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use rowferry_core::{CancelToken, Error, Result, error, lock};
use rowferry_metastore::{Client, Parameters, Partition, Storage};

use super::context::{Names, TableContext, format_of, host_keys};
use crate::export::Encoding;
use crate::export::files::{Destination, Layout};
use crate::export::publish::TargetFolder;
use crate::hive::formats::Formats;
use crate::storage::Location;

/// Among the partitions that one run writes.
const MAX_FORMATS: usize = 256;

pub struct Partitions {
    context: TableContext,
    client: Mutex<Client>,

    /// Those that the table had when the run was planned.
    existing: Names,
    /// Of those of them that have been asked for.
    descriptors: Mutex<Descriptors>,
    /// The names of all the table's partitions, by the paths of their folders. Fetched when first needed.
    owners: OnceLock<Result<Names>>,
    usual: Encoding,
    /// Filled as they are needed, under the lock of the descriptors.
    others: Vec<OnceLock<(FormatKey, Encoding)>>,
}

type Descriptors = HashMap<String, Storage>;
/// All of a storage descriptor that says how its files are written.
type FormatKey = (Arc<str>, Arc<str>, Parameters);

fn format_key(stored: &Storage) -> FormatKey {
    (stored.input_format.clone(), stored.serde.clone(), stored.serde_parameters.clone())
}

impl Partitions {
    /// Errors have their line.
    pub(super) fn new(context: TableContext, mut client: Client) -> Result<Self> {
        let usual = context.encoding(&context.table.storage)?;
        usual.plugin.refuse_unknown_keys(host_keys())?;
        let existing = context.names(&mut client).map_err(|cause| context.section.locate(cause))?;
        let (descriptors, others) = (Mutex::default(), (0..MAX_FORMATS).map(|_| OnceLock::new()).collect());
        Ok(Self { context, client: Mutex::new(client), existing, descriptors, owners: OnceLock::new(), usual, others })
    }

    /// The metastore's name for it, if it was there.
    fn own_name(&self, partition: &str) -> Result<Option<&String>> {
        match self.existing.get(partition).map(Vec::as_slice) {
            Some([one, other, ..]) => Err(error!("{one} and {other} are partitions of the same values; drop one")),
            found => Ok(found.and_then(<[_]>::first)),
        }
    }

    fn find(&self, partition: &str) -> Result<Destination<'_>> {
        let TableContext { table, storages, .. } = &self.context;
        let Some(name) = self.own_name(partition)? else {
            return Ok(Destination { folder: self.context.target.path(partition), encoding: &self.usual });
        };
        let mut descriptors = lock(&self.descriptors);
        if !descriptors.contains_key(name) {
            let found = lock(&self.client).partitions(table, &[name])?;
            descriptors.extend(found.into_iter().map(|found| (found.name, found.storage)));
        }
        let stored = &descriptors[name];
        format_of(stored)?;
        // Hive reads a partition by its own columns, and would show NULL for the others.
        if !stored.columns.is_empty() && *stored.columns != *table.columns() {
            return Err(error!("it has other columns than its table; drop it, or repeat the ALTER TABLE with CASCADE"));
        }
        let location = storages.locate(&stored.location)?;
        if location.storage.show("") != self.context.target.show("") {
            let place = location.show();
            return Err(error!("it is at {place}, which no rename from the table's folder can reach; move it"));
        }
        Ok(Destination { folder: location.path(), encoding: self.encoding_of(stored)? })
    }

    /// A partition of an external table keeps its folder when it is renamed, and any can be given another's.
    fn refuse_shared(&self, partition: &str, folder: &str) -> Result<()> {
        // This spares a new partition the fetching of all the others.
        if partition.is_empty() || self.context.target.storage.stat(folder)?.is_none() {
            return Ok(());
        }
        let owners = self.owners.get_or_init(|| self.fetch_owners()).as_ref().map_err(Error::clone)?;
        let own = self.own_name(partition)?.map_or(partition, String::as_str);
        let Some(other) = owners.get(folder).into_iter().flatten().find(|owner| *owner != own) else { return Ok(()) };
        let advice = "move one of them, and ALTER TABLE … SET LOCATION";
        Err(error!("its folder {} belongs to the partition {other}; {advice}", self.context.target.show(folder)))
    }

    fn fetch_owners(&self) -> Result<Names> {
        let (TableContext { table, storages, .. }, mut client) = (&self.context, lock(&self.client));
        let (names, mut owners) = (client.partition_names(table)?, Names::new());
        for Partition { name, storage, .. } in client.partitions(table, &names)? {
            // What cannot be located is on a file system that is not written.
            if let Ok(location) = storages.locate(&storage.location) {
                owners.entry(location.path()).or_default().push(name);
            }
        }
        Ok(owners)
    }

    /// Most metastores' databases hold such names equal, and would register only one of them.
    fn refuse_equal_but_for_spaces(&self, partitions: &[&str]) -> Result<()> {
        let existing = self.existing.values().flatten().map(|name| (name.trim_end_matches(' '), name.as_str()));
        let mut seen = HashMap::<&str, &str>::from_iter(existing);
        for &name in partitions.iter().filter(|name| !self.existing.contains_key(**name)) {
            if let Some(other) = seen.insert(name.trim_end_matches(' '), name) {
                return Err(error!(
                    "the partitions \"{other}\" and \"{name}\" of {} differ only in their last spaces, which a \
                     metastore may not tell apart; trim the values with map",
                    self.context.table.full_name()
                ));
            }
        }
        Ok(())
    }

    /// The metastore passes over a name that its database holds equal to another, so the result is checked.
    fn register(&self, client: &mut Client, new: &[&str]) -> Result<()> {
        client.add_partitions(&self.context.table, new)?;
        let (names, table) = (self.context.names(client)?, self.context.table.full_name());
        let Some(name) = new.iter().find(|name| !names.contains_key(**name)) else { return Ok(()) };
        Err(error!("the metastore took \"{name}\" for another partition of {table}; change the value with map"))
    }

    /// Goes by the metastore's own list, since any other name may be taken for an older partition's.
    fn unregister(&self, client: &mut Client, new: &[&str]) -> Result<()> {
        let names = self.context.names(client)?;
        let added = Vec::from_iter(new.iter().filter_map(|name| names.get(*name)).flatten());
        Ok(client.drop_partitions(&self.context.table, &added)?)
    }

    fn encoding_of(&self, stored: &Storage) -> Result<&Encoding> {
        let key = format_key(stored);
        if key == format_key(&self.context.table.storage) {
            return Ok(&self.usual);
        }
        let cell = self.others.iter().find(|cell| cell.get().is_none_or(|(known, _)| *known == key));
        let cell = cell.ok_or_else(|| error!("the partitions have over {MAX_FORMATS} formats; write fewer at once"))?;
        if let Some((_, known)) = cell.get() {
            return Ok(known);
        }
        let encoding = self.context.encoding(stored)?;
        Ok(&cell.get_or_init(|| (key, encoding)).1)
    }

    /// The files were made for the table and its partitions as they were.
    fn is_unchanged(&self, client: &mut Client, partitions: &[&str], descriptors: &Descriptors) -> Result<bool> {
        let TableContext { table: then, storages, .. } = &self.context;
        let (now, names) = (client.table(&then.database, &then.name)?, self.context.names(client)?);
        if now.storage != then.storage || now.partition_columns != then.partition_columns || now.is_transactional() {
            return Ok(false);
        }
        let mut present = Vec::new();
        for &partition in partitions {
            match (self.existing.get(partition), names.get(partition)) {
                (None, None) => {}
                // Another run has added it, as this one would.
                (None, Some(added)) if added == &[partition] => present.extend(added),
                (Some(own), Some(same)) if own == same => present.extend(same),
                _ => return Ok(false),
            }
        }
        let is_same = |Partition { name, storage, .. }: &Partition| match descriptors.get(name) {
            Some(stored) => storage == stored,
            None => {
                let is_usual =
                    |location: Location| location.show() == self.context.target.show(&self.context.target.path(name));
                storages.locate(&storage.location).is_ok_and(is_usual)
                    && format_key(storage) == format_key(&then.storage)
            }
        };
        Ok(client.partitions(then, &present)?.iter().all(is_same))
    }
}

impl Layout for Partitions {
    fn name(&self) -> Option<String> {
        Some(self.context.table.full_name())
    }

    fn usual_encoding(&self) -> &Encoding {
        &self.usual
    }

    fn place(&self, _: &TargetFolder, partition: &str) -> Result<Destination<'_>> {
        self.find(partition)
            .and_then(|place| self.refuse_shared(partition, &place.folder).map(|()| place))
            .map_err(|cause| cause.within(format_args!("{} {partition}", self.context.table.full_name())))
    }

    fn count_rows(&self, partitions: &[&str], cancel: &CancelToken) -> Result<Vec<(String, Option<u64>)>> {
        let TableContext { table, section, sandbox, .. } = &self.context;
        let without_keys = section.standing_for("table", serde_json::Value::Null);
        let (mut formats, mut counts) = (Formats::new(sandbox, &without_keys, Vec::new()), Vec::new());
        for &partition in partitions {
            let own = self.own_name(partition)?;
            // The files in the folder of a new partition are not the table's.
            if own.is_none() && !partition.is_empty() {
                continue;
            }
            let folder = self.find(partition)?.folder;
            let stored = own.map_or_else(|| table.storage.clone(), |name| lock(&self.descriptors)[name].clone());
            // A child, since an old file that cannot be read is no reason to keep it.
            let rows = self.context.count_rows(&folder, &stored, &mut formats, &cancel.child());
            cancel.check()?;
            if let Some(rows) = rows.transpose() {
                let rows = rows.inspect_err(|cause| tracing::debug!("the old rows are not counted: {cause}"));
                counts.push((own.cloned().unwrap_or_default(), rows.ok()));
            }
        }
        Ok(counts)
    }

    /// The statistics go first, so that they are never wrong wherever the run is killed.
    fn before_publish(&self, partitions: &[&str]) -> Result<()> {
        self.refuse_equal_but_for_spaces(partitions)?;
        let (descriptors, mut client) = (lock(&self.descriptors), lock(&self.client));
        if !self.is_unchanged(&mut client, partitions, &descriptors)? {
            let table = self.context.table.full_name();
            return Err(error!("{table} or one of its partitions was altered while the files were written; run again"));
        }
        let own = partitions.iter().filter_map(|partition| self.existing.get(*partition)).flatten();
        Ok(client.forget_statistics(&self.context.table, &Vec::from_iter(own))?)
    }

    /// New partitions come last, since they wake the jobs that wait for them.
    fn after_publish(&self, partitions: &[&str]) -> Result<()> {
        let (table, mut client) = (&self.context.table, lock(&self.client));
        let names = self.context.names(&mut client)?;
        let (present, new): (Vec<&str>, Vec<&str>) =
            partitions.iter().partition(|partition| names.contains_key(**partition));
        client
            .forget_statistics(table, &Vec::from_iter(present.into_iter().flat_map(|partition| &names[partition])))?;
        if table.partition_columns.is_empty() || new.is_empty() {
            return Ok(());
        }
        self.register(&mut client, &new).inspect_err(|_| {
            if let Err(cause) = self.unregister(&mut client, &new) {
                tracing::warn!("new partitions of {} may stay registered, with no rows: {cause}", table.full_name());
            }
        })
    }
}
