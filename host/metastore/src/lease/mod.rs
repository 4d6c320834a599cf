//! The read lock on a transactional table.

mod heartbeat;
mod locks;

use std::time::Duration;

use crate::error::{Error, Result};
use crate::{client::Client, options::Options, snapshot::Snapshot, table::Table};
use heartbeat::Heartbeat;
use locks::Locks;

/// How long `release` waits for the metastore.
const RELEASE_WAIT: Duration = Duration::from_secs(15);

/// A snapshot of a transactional table, whose files Hive's cleaner leaves alone while this value lives.
///
/// It holds what a query in Hive holds. Up to Apache Hive 3.1 the cleaner waits for the locks on exactly the table
/// or partition that was compacted, so each partition is locked too. Later cleaners wait for the oldest open
/// transaction, so since Hive 3 one is opened. Writers are not held up, but for those that need the table to
/// themselves, such as DROP.
///
/// A thread sends heartbeats on a connection of its own. Dropping the lease gives everything back, and waits at most
/// three seconds for that; after a crash it expires with `hive.txn.timeout`.
pub struct ReadLease {
    snapshot: Snapshot,
    partition_names: Vec<String>,
    heartbeat: Heartbeat,
}

impl ReadLease {
    /// Locks `table` and those of its partitions whose escaped names are `wanted`, and then takes the snapshot.
    /// `wanted` may be asked about a name twice.
    pub fn acquire(options: &Options, table: &Table, mut wanted: impl FnMut(&str) -> bool) -> Result<Self> {
        let mut list = |client: &mut Client| -> Result<Vec<String>> {
            Ok(client.partition_names(table)?.into_iter().filter(|name| wanted(name)).collect())
        };
        let mut locks = Locks::new(Client::connect(options)?, table);
        let lifetime = locks.client.lock_lifetime();
        let locked = list(&mut locks.client)?;
        if locks.client.has_write_ids()? {
            locks.open_transaction()?;
        }
        locks.acquire(&locked)?;

        // Whoever we waited for may have altered the table.
        if !reads_alike(table, &locks.client.table(&table.database, &table.name)?) {
            return Err(Error::TableChanged(table.full_name()));
        }
        let snapshot = locks.client.snapshot(table)?;
        locks.pin(snapshot.writes())?;

        // A write in the snapshot may have made partitions since the first listing. The cleaner heeds even a
        // lock that is queued, and to wait for this one could be to wait for somebody who waits for our first.
        let partition_names = list(&mut locks.client)?;
        let new: Vec<_> = partition_names.iter().filter(|name| locked.binary_search(name).is_err()).cloned().collect();
        if !new.is_empty() {
            locks.enqueue(&new)?;
        }
        Ok(Self { snapshot, partition_names, heartbeat: Heartbeat::start(locks, lifetime)? })
    }

    /// The writes to read.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The wanted partitions, in order. They were listed after the snapshot, so none of its writes is missed.
    pub fn partition_names(&self) -> &[String] {
        &self.partition_names
    }

    /// Fails if the lock is gone, or has had no heartbeat for so long that it may be. Makes no call.
    pub fn check(&self) -> Result<()> {
        self.heartbeat.check()
    }

    /// Gives everything back like a drop, and fails if the lock did not last until now.
    pub fn release(mut self) -> Result<()> {
        self.heartbeat.stop(RELEASE_WAIT);
        self.heartbeat.check()
    }
}

/// Parameters are left out, since statistics change with every write.
fn reads_alike(a: &Table, b: &Table) -> bool {
    a.storage == b.storage
        && a.partition_columns == b.partition_columns
        && (a.is_transactional(), a.is_insert_only()) == (b.is_transactional(), b.is_insert_only())
}
