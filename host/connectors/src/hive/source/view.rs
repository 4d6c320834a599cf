//! Which writes of a source's transactional tables count, and how that is known.
//!
//! Files alone do not tell a rolled-back or open write from a committed one. So a metastore says, or the job.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use rowferry_core::connector::PinnedSource;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error, ErrorKind, Job, Result, error, lock};
use rowferry_metastore::{Client, Options, ReadLease, Table};
use serde::Deserialize;

use super::lookup::{self, OwningTable};
use crate::hive::acid::{self, Contents, Ids, Snapshot, Snapshots, table_of};
use crate::hive::config::{TableConfig, WriteIds};
use crate::hive::discovery::Metastore;
use crate::storage::{Location, Storages, above_partitions};

/// Hive's own time-out for a transaction, within which a live writer closes its batch.
const STREAMING_WAIT: Timeout = Timeout::seconds(300);

/// Picks partitions by their names.
type Wanted<'a> = &'a dyn Fn(&str) -> bool;

pub struct ReadView<'a> {
    pub job: &'a Job,
    pub storages: &'a Storages,
    pub cancel: &'a CancelToken,
    pub keys: TableConfig,
    pub pinned: PinnedSource<'a>,
    pub snapshots: Snapshots,
    pub leases: Vec<ReadLease>,
    /// Whether the job names its table.
    is_by_name: bool,
    /// The transactional folders that were met, by [`table_of`]. No metastore knows those with None.
    owners: BTreeMap<String, Option<OwningTable>>,
    /// Of the metastore that was asked for them.
    client: Mutex<Option<Client>>,
}

impl<'a> ReadView<'a> {
    pub fn new(
        job: &'a Job,
        storages: &'a Storages,
        pinned: PinnedSource<'a>,
        cancel: &'a CancelToken,
    ) -> Result<Self> {
        let (keys, (snapshots, leases, is_by_name, owners, client)) = (job.reader.read()?, Default::default());
        let mut view = Self { job, storages, cancel, keys, pinned, snapshots, leases, is_by_name, owners, client };
        match pinned.snapshot {
            Some(stored) => view.snapshots = Snapshots::deserialize(stored).map_err(Error::new)?,
            None => view.snapshots.usual = view.narrowed(Snapshot::default()),
        }
        Ok(view)
    }

    fn stated_ids(&self) -> Option<&WriteIds> {
        self.keys.snapshot.as_ref()?.0.as_ref()
    }

    /// A write must count for the job too.
    fn narrowed(&self, snapshot: Snapshot) -> Snapshot {
        let stated = self.stated_ids().map(WriteIds::ids).unwrap_or_default();
        Snapshot { writes: snapshot.writes.within(&stated), ..snapshot }
    }

    /// For the table that the job names. Gives the names of its partitions, at least those that are `wanted`.
    pub fn of_named(&mut self, client: &mut Client, table: &Table, wanted: Wanted<'_>) -> Result<Vec<String>> {
        self.is_by_name = true;
        if table.is_transactional()
            && let Some(snapshot) = self.take_snapshot(client, table, wanted)?
        {
            self.snapshots.usual = snapshot;
        }
        // They are named after the snapshot is taken, so that none of its writes is missed.
        Ok(match self.leases.last() {
            Some(lease) => lease.partition_names().to_vec(),
            None => client.partition_names(table)?,
        })
    }

    /// Locks the `wanted` partitions first. None if the snapshot of an earlier run stands.
    fn take_snapshot(&mut self, client: &mut Client, table: &Table, wanted: Wanted<'_>) -> Result<Option<Snapshot>> {
        let snapshot = match self.keys.lock.is_none_or(|lock| lock.0) {
            true => {
                Snapshot::from(self.leases.push_mut(ReadLease::acquire(&client.options, table, wanted)?).snapshot())
            }
            false => Snapshot::from(&client.snapshot(table)?),
        };
        Ok(self.pinned.snapshot.is_none().then(|| self.narrowed(snapshot)))
    }

    /// For the folders of transactional `partitions`. Says whether it has taken a snapshot.
    pub fn look_up(&mut self, partitions: impl Iterator<Item = Location>) -> Result<bool> {
        let mut tables = BTreeMap::new();
        for partition in partitions {
            let folder = partition.with_path(above_partitions(&partition.path()));
            let (_, names) = tables.entry(table_of(&partition)).or_insert((folder, HashSet::new()));
            names.insert(lookup::name_of(&partition));
        }

        let own = (self.keys.metastore.as_ref(), self.keys.metastore_principal.as_deref());
        // A job that states its snapshot asks no metastore but its own.
        let asks = !tables.is_empty() && (own.0.is_some() || self.keys.snapshot.is_none());
        let metastore = if asks { Metastore::find(own, &self.job.reader, self.job, self.storages)? } else { None };
        for (identity, (folder, names)) in tables {
            let mut owner = None;
            if let Some(metastore) = &metastore {
                let asking = format!("{} is transactional, so {} is asked", folder.show(), metastore.description);
                let found = self.find_owner(&metastore.options, &folder, &|name| names.contains(name));
                owner = found.map_err(|cause| cause.within(asking))?;
            }
            if owner.is_none() && !self.needs_no_metastore() {
                return Err(self.refusal(&folder, metastore.as_ref()));
            }
            self.owners.insert(identity, owner);
        }
        Ok(self.owners.values().any(Option::is_some))
    }

    fn find_owner(&mut self, options: &Options, folder: &Location, wanted: Wanted<'_>) -> Result<Option<OwningTable>> {
        let mut client = lock(&self.client).take().map_or_else(|| Client::connect(options), Ok)?;
        let mut owner = None;
        if let Some(table) = lookup::table_at(&mut client, self.storages, folder, self.cancel)? {
            let snapshot = self.take_snapshot(&mut client, &table, wanted)?;
            self.snapshots.tables.extend(snapshot.map(|snapshot| (table_of(folder), snapshot)));
            owner = Some(OwningTable::new(&mut client, table)?);
        }
        *lock(&self.client) = Some(client);
        Ok(owner)
    }

    fn needs_no_metastore(&self) -> bool {
        let settings = &self.job.settings;
        let is_stated = self.keys.snapshot.is_some() || settings.is_for_datax && settings.counts_all_writes;
        is_stated || self.pinned.snapshot.is_some()
    }

    fn refusal(&self, folder: &Location, asked: Option<&Metastore>) -> Error {
        let cause = asked.map_or("none is named".to_owned(), |asked| {
            format!("{} has no such table in that folder", asked.description)
        });
        let place = if self.job.settings.is_for_datax { "the site file's [settings]" } else { "[reader]" };
        error!(
            "{} is a transactional table. Only its metastore can tell rolled-back and open writes from committed \
             ones, and {cause}. Either name it as metastore = \"thrift://HOST:9083\" in {place}, or count every write with \
             this line there: snapshot = \"all\"",
            folder.show()
        )
    }

    /// None if the folder does not exist.
    pub fn list(&self, partition: &Location) -> Result<Option<Contents>> {
        let max_wait = self.keys.streaming_wait.unwrap_or(STREAMING_WAIT);
        acid::list(partition, self.snapshots.of(partition), self.pinned.manifest, max_wait, self.cancel)
    }

    /// Checks the contents of the `listed` partitions, and empties those that their tables do not have.
    pub fn check_listed(&mut self, listed: Vec<&Location>, contents: &mut [Contents]) -> Result<()> {
        let needs_no_metastore = self.needs_no_metastore();
        let transactional =
            listed.into_iter().zip(&mut *contents).filter(|(_, own)| !self.is_by_name && own.is_transactional);
        for (partition, contents) in transactional {
            match (self.owners.get_mut(&table_of(partition)), &mut *lock(&self.client)) {
                // A write that fails leaves its new partitions unregistered, and the metastore may forget that it failed.
                (Some(Some(owner)), Some(client)) if !contents.files.is_empty() => {
                    let is_registered = owner.has(client, partition)?;
                    if !is_registered {
                        let (partition, table) = (partition.show(), owner.table.full_name());
                        tracing::info!("{partition} is no partition of {table}, so it has no rows");
                        contents.files.clear();
                    }
                }
                (None, _) if !needs_no_metastore => {
                    let cause = error!("{} became transactional while it was listed; run again", partition.show());
                    return Err(cause.with_kind(ErrorKind::NotReady));
                }
                _ => {}
            }
        }
        // A resumed run compares its files with those that it had.
        if self.pinned.snapshot.is_none() { self.check_cleaner(contents) } else { Ok(()) }
    }

    /// A file that the cleaner took before the listing is missed by nothing else.
    fn check_cleaner(&self, contents: &[Contents]) -> Result<()> {
        let Some(folder) = contents.iter().find_map(|contents| contents.superseding.as_ref()) else { return Ok(()) };
        let (advice, kind) = match &self.leases[..] {
            _ if self.stated_ids().is_some() => ("take a later snapshot", ErrorKind::Refused),
            [] => ("run again, or with lock = true", ErrorKind::NotReady),
            leases if leases.iter().all(|lease| lease.check().is_ok()) => return Ok(()),
            _ => ("run again, since the read lock was lost", ErrorKind::NotReady),
        };
        let cause =
            error!("{folder} is past the snapshot, and Hive's cleaner may have removed what it replaces; {advice}");
        Err(cause.with_kind(kind))
    }

    /// What gives the same rows again. With no metastore to name the last write, the folders do.
    pub fn pinned(&self, contents: &[Contents]) -> Snapshots {
        let mut pinned = self.snapshots.clone();
        if !self.is_by_name && self.pinned.snapshot.is_none() {
            let layers = contents.iter().flat_map(|contents| &contents.files).filter_map(|(_, layer)| *layer);
            let last = layers.map(|layer| layer.name.high).fold(0, i64::max);
            pinned.usual.writes = pinned.usual.writes.within(&Ids::new(last, &[], &[]));
        }
        pinned
    }

    /// For the plan of a transactional table.
    pub fn facts(&self) -> Vec<String> {
        let names = Vec::from_iter(self.owners.values().flatten().map(|owner| owner.table.full_name()));
        let counts_all = self.owners.values().any(Option::is_none) && self.stated_ids().is_none();
        let mut facts = vec!["transactional".to_owned()];
        facts.extend((!names.is_empty()).then(|| format!("with the committed writes of {}", names.join(" and "))));
        let is_said = counts_all && self.pinned.manifest.is_none();
        facts.extend(is_said.then(|| "with all writes, committed or not".to_owned()));
        facts.extend((!self.leases.is_empty()).then(|| "under a read lock".to_owned()));
        facts
    }
}

pub fn vanished(partition: &Location) -> Error {
    error!("{} vanished while it was listed; run again", partition.show()).with_kind(ErrorKind::NotReady)
}
