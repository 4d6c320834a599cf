//! What a reader holds in the metastore: shared locks and, since Hive 3, the transaction that owns them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::client::{Client, request, response};
use crate::error::{CallError, Error, Result};
use crate::snapshot::IdList;
use crate::table::{AGENT, Table};
use crate::thrift::{Map, Struct};

// Members of TxnType, LockType, LockLevel, DataOperationType and LockState.
const READ_ONLY: i32 = 2;
const SHARED_READ: i32 = 1;
const TABLE: i32 = 2;
const PARTITION: i32 = 3;
const SELECT: i32 = 1;
const ACQUIRED: i32 = 1;
const WAITING: i32 = 2;

const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Gives everything back when dropped.
pub(crate) struct Locks {
    pub client: Client,
    pub table: Table,
    transaction: Option<i64>,
    ids: Vec<i64>,
}

impl Locks {
    pub fn new(client: Client, table: &Table) -> Self {
        Self { client, table: table.clone(), transaction: None, ids: Vec::new() }
    }

    /// Hive 3 ignores the type, and opens an ordinary transaction, as for its own queries.
    pub fn open_transaction(&mut self) -> Result<()> {
        let (user, host) = self.owner()?;
        let one = Struct::new().with(1, 1_i32).with(2, &*user).with(3, &*host).with(4, AGENT).with(7, READ_ONLY);
        let result = self.client.call_once("open_txns", request(one))?;
        let ids: Vec<i64> = response(&result)?.get(1, "txn_ids")?;
        self.transaction = Some(*ids.first().ok_or_else(|| Error::Malformed("`txn_ids` is empty".into()))?);
        Ok(())
    }

    /// Locks the table and these partitions, waiting for those who hold them exclusively.
    pub fn acquire(&mut self, partitions: &[String]) -> Result<()> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(50));
        let (id, mut state) = self.enqueue(partitions)?;
        while state == WAITING {
            let left = self.client.options.lock_wait.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Err(Error::LockTimeout { table: self.table.full_name(), waited: started.elapsed() });
            }
            sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 2);
            // This is a heartbeat too.
            let result = self.client.call("check_lock", request(Struct::new().with(1, id)))?;
            state = response(&result)?.get(2, "state")?;
        }
        if state != ACQUIRED {
            let message = format!("the read lock on `{}` was not granted; run again", self.table.full_name());
            return Err(Error::Refused { call: "lock", message });
        }
        Ok(())
    }

    /// Asks for one lock on the table and these partitions, and gives its id and state.
    pub fn enqueue(&mut self, partitions: &[String]) -> Result<(i64, i32)> {
        let (user, host) = self.owner()?;
        let (database, table) = (plain(&self.table.database)?, plain(&self.table.name)?);
        let component = |level, partition: Option<&str>| {
            let target = Struct::new().with(1, SHARED_READ).with(2, level).with(3, database).with(4, table);
            target.with_optional(5, partition).with(6, SELECT).with(7, true)
        };
        let mut components = vec![component(TABLE, None)];
        for name in partitions {
            components.push(component(PARTITION, Some(plain(name)?)));
        }
        let lock = Struct::new().with(1, components).with_optional(2, self.transaction);
        let result = self.client.call_once("lock", request(lock.with(3, &*user).with(4, &*host).with(5, AGENT)))?;
        let id = response(&result)?.get(1, "lockid")?;
        self.ids.push(id);
        Ok((id, response(&result)?.get(2, "state")?))
    }

    /// Tells Hive 4 which writes we read. With `metastore.txn.use.minhistorywriteid`, its cleaner goes by that alone.
    pub fn pin(&mut self, writes: &IdList) -> Result<()> {
        let Some(transaction) = self.transaction else { return Ok(()) };
        let lowest_unseen = writes.open.first().copied().unwrap_or(writes.high_watermark.saturating_add(1));
        let name = self.table.full_name();
        let arguments = Struct::new().with(1, transaction).with(2, Map(vec![(&*name, lowest_unseen)]));
        match self.client.call_once("add_write_ids_to_min_history", arguments) {
            Ok(_) | Err(CallError::UnknownCall(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Keeps everything alive. The error is `LockLost` if the metastore says that it is gone.
    pub fn heartbeat(&mut self) -> Result<()> {
        let beats = match self.transaction {
            Some(transaction) => vec![Struct::new().with(2, transaction)],
            None => self.ids.iter().map(|&id| Struct::new().with(1, id)).collect(),
        };
        beats.into_iter().try_for_each(|beat| match self.client.call("heartbeat", request(beat)) {
            Err(CallError::Thrown { message, .. }) => {
                Err(Error::LockLost { table: self.table.full_name(), cause: message })
            }
            result => Ok(result.map(drop)?),
        })
    }

    fn owner(&mut self) -> Result<(String, String)> {
        let user = plain(&self.client.options.user)?.to_owned();
        Ok((user, self.client.connection()?.local_ip().to_string()))
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        // A commit frees the transaction's locks and, unlike an abort, leaves nothing for Hive to clean up.
        let (call, ids) = match self.transaction {
            Some(transaction) => ("commit_txn", vec![transaction]),
            None => ("unlock", std::mem::take(&mut self.ids)),
        };
        for id in ids {
            // What cannot be given back expires after hive.txn.timeout.
            let _ = self.client.call(call, request(Struct::new().with(1, id)));
        }
    }
}

/// The metastore pastes these names into its SQL unescaped. Partition names have both marks percent-escaped.
fn plain(name: &str) -> Result<&str> {
    if name.contains(['\'', '\\']) {
        let message = format!("Hive cannot take a lock with the name `{name}`; use one without quotes or backslashes");
        return Err(Error::InvalidOptions(message));
    }
    Ok(name)
}
