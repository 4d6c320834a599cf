//! Who is working on a job, told by the server's named locks, which end with their connections.
//!
//! They make a second copy wait, and let a successor end what a dead process left open. A server
//! may lack them: it is the epoch in the progress table that keeps rows from doubling.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rowferry_core::error::{ErrorKind, Result, error};
use rowferry_core::job::MAX_CHANNELS;
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::Timeout;

use crate::mysql::client::connection::Connection;
use crate::mysql::client::connector::Connector;
use crate::mysql::client::fault::Fault;

const PATIENCE: Timeout = Timeout::seconds(30);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// When a machine dies its sockets stay open, so the server must give up on a silent owner.
const SILENCE: Timeout = Timeout::seconds(15);

/// The slot of the connection that does not carry rows.
pub const CONTROL_SLOT: usize = 0;

/// The names of one job's locks. They hold only hex digits.
#[derive(Clone)]
pub struct Locks(String);

impl Locks {
    pub fn of(key: &str) -> Self {
        Self(format!("rowferry.{key}"))
    }

    pub fn has_owner(&self, connection: &mut Connection) -> Result<bool, Fault> {
        Ok(ask(connection, &format!("IS_USED_LOCK('{}')", self.0))?.is_some())
    }

    pub fn is_occupied(&self, connection: &mut Connection, slot: usize) -> Result<bool, Fault> {
        Ok(ask(connection, &format!("IS_USED_LOCK('{}.{slot}')", self.0))?.is_some())
    }

    /// Takes a slot, unless its last connection stays. One that is closing gets a moment to do so, since a KILL
    /// that meets its goodbye can leave a thread of MySQL 5.7 asleep for hours, with its locks.
    pub fn try_to_occupy(&self, connection: &mut Connection, slot: usize) -> Result<bool, Fault> {
        Ok(ask(connection, &format!("GET_LOCK('{}.{slot}', 1)", self.0))? != Some(0))
    }

    /// Gives a slot to this connection, ending the one that had it.
    pub fn seize(&self, connection: &mut Connection, slot: usize) -> Result<(), Fault> {
        self.evict(connection, slot..=slot)?;
        // A DELETE of pre_sql's that is still running could remove the rows that come after it.
        if !self.try_to_occupy(connection, slot)? && slot == CONTROL_SLOT {
            return Err(Fault::Lost("an earlier statement has not ended yet".to_owned()));
        }
        Ok(())
    }

    pub fn evict_channels(&self, connection: &mut Connection) -> Result<(), Fault> {
        self.evict(connection, CONTROL_SLOT + 1..=MAX_CHANNELS)
    }

    pub fn evict(&self, connection: &mut Connection, slots: impl Iterator<Item = usize>) -> Result<(), Fault> {
        let holders = Vec::from_iter(slots.map(|slot| format!("IS_USED_LOCK('{}.{slot}')", self.0)));
        let query = format!("SELECT CONNECTION_ID(), CONCAT_WS(',', {})", holders.join(", "));
        let rows = unless_refused(connection.query(&query))?.unwrap_or_default();
        // A proxy with numbers of its own would end a stranger.
        let Some(row) = rows.first().filter(|row| row.text(0) == connection.id.to_string()) else { return Ok(()) };
        for id in row.text(1).split(',').filter_map(|id| id.parse::<u64>().ok()) {
            unless_refused(connection.run(format!("KILL {id}")))?;
        }
        Ok(())
    }

    /// None if the server has no named locks.
    fn try_to_own(&self, connection: &mut Connection) -> Result<Option<bool>, Fault> {
        unless_refused(connection.run(format!("SET wait_timeout = {}", SILENCE.0.as_secs())))?;
        Ok(ask(connection, &format!("GET_LOCK('{}', 1)", self.0))?.map(|answer| answer == 1))
    }
}

fn unless_refused<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(Fault::Refused(_)) => Ok(None),
        answer => answer.map(Some),
    }
}

fn ask(connection: &mut Connection, call: &str) -> Result<Option<u64>, Fault> {
    Ok(unless_refused(connection.value(&format!("SELECT {call}")))?.flatten())
}

/// Holds the owner's locks, on a connection of its own, until it is dropped.
pub struct OwnerLock {
    cancel: CancelToken,
    heartbeat: Option<JoinHandle<()>>,
}

impl OwnerLock {
    /// `rival` says who else may have the lock.
    pub fn take(connector: &Connector, locks: Vec<Locks>, rival: &str, cancel: &CancelToken) -> Result<Self> {
        let cancel = cancel.child();
        let connector = connector.with_limits(SILENCE, &cancel);
        let mut has_said = false;
        let mut connection = connector.persist(|| {
            let (mut connection, started) = (connector.connect()?, Instant::now());
            for locks in &locks {
                while locks.try_to_own(&mut connection)? == Some(false) {
                    if started.elapsed() > PATIENCE.0 {
                        let cause = error!("{rival} is still running after {PATIENCE}; let it finish, or stop it");
                        return Err(cause.with_kind(ErrorKind::Busy));
                    }
                    if !std::mem::replace(&mut has_said, true) {
                        log::info!("{rival} is running; waiting up to {PATIENCE}");
                    }
                }
            }
            Ok(connection)
        })?;
        let ended = cancel.clone();
        let heartbeat = std::thread::spawn(move || {
            while ended.sleep(HEARTBEAT).is_ok() {
                if connection.is_lost() {
                    connector.connect().into_iter().for_each(|new| connection = new);
                }
                // Taking a lock that it holds already changes nothing.
                if let Err(fault) = locks.iter().try_for_each(|locks| locks.try_to_own(&mut connection).map(drop)) {
                    log::debug!("no heartbeat: {fault}");
                }
            }
        });
        Ok(Self { cancel, heartbeat: Some(heartbeat) })
    }
}

impl Drop for OwnerLock {
    fn drop(&mut self) {
        self.cancel.raise(error!("the run has ended"));
        drop(self.heartbeat.take().map(JoinHandle::join));
    }
}
