//! Who is working on a job, told by the server's named locks. A job's key holds only hex digits.

use std::ops::RangeInclusive;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rowferry_core::logging::in_current_span;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, ErrorKind, Result, error};

use crate::mysql::client::{Connection, Connector};
use crate::sql::dialect::{self, Control};
use crate::sql::fault::Fault;

const PATIENCE: Timeout = Timeout::seconds(30);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// When a machine dies its sockets stay open, so the server must give up on a silent owner.
const SILENCE: Timeout = Timeout::seconds(15);

fn lock_name(job: &str, slot: Option<usize>) -> String {
    format!("'rowferry.{job}{}'", slot.map(|slot| format!(".{slot}")).unwrap_or_default())
}

impl dialect::Connection for Connection {
    fn control(&mut self, control: Control) -> Result<(), Fault> {
        let statement = match control {
            Control::Begin => "BEGIN",
            Control::Commit => return self.commit(),
            Control::Rollback => "ROLLBACK",
            Control::Savepoint => "SAVEPOINT rowferry",
            Control::RollbackToSavepoint => "ROLLBACK TO SAVEPOINT rowferry",
        };
        self.run(statement).map(drop)
    }

    fn abandon(&mut self) {
        self.abandon();
    }

    fn is_lost(&self) -> bool {
        self.is_lost()
    }

    fn is_locked(&mut self, job: &str, slot: Option<usize>) -> Result<bool, Fault> {
        Ok(ask(self, &format!("IS_USED_LOCK({})", lock_name(job, slot)))?.is_some())
    }

    /// A connection that is closing gets a moment to do so, since a KILL that meets its goodbye can leave a thread
    /// of MySQL 5.7 asleep for hours, with its locks.
    fn try_lock(&mut self, job: &str, slot: usize) -> Result<bool, Fault> {
        Ok(ask(self, &format!("GET_LOCK({}, 1)", lock_name(job, Some(slot))))? != Some(0))
    }

    fn evict(&mut self, job: &str, slots: RangeInclusive<usize>) -> Result<(), Fault> {
        let holders = Vec::from_iter(slots.map(|slot| format!("IS_USED_LOCK({})", lock_name(job, Some(slot)))));
        let query = format!("SELECT CONNECTION_ID(), CONCAT_WS(',', {})", holders.join(", "));
        let rows = unless_refused(self.query(&query))?.unwrap_or_default();
        // A proxy with numbers of its own would end a stranger.
        let Some(row) = rows.first().filter(|row| row.text(0) == self.id.to_string()) else { return Ok(()) };
        for id in row.text(1).split(',').filter_map(|id| id.parse::<u64>().ok()) {
            unless_refused(self.run(format!("KILL {id}")))?;
        }
        Ok(())
    }
}

/// None if the server has no named locks.
fn try_to_own(connection: &mut Connection, job: &str) -> Result<Option<bool>, Fault> {
    unless_refused(connection.run(format!("SET wait_timeout = {}", SILENCE.0.as_secs())))?;
    Ok(ask(connection, &format!("GET_LOCK({}, 1)", lock_name(job, None)))?.map(|answer| answer == 1))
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
    pub fn take(connector: &Connector, jobs: Vec<String>, rival: &str, cancel: &CancelToken) -> Result<Self> {
        let cancel = cancel.child();
        let connector = connector.with_limits(SILENCE, &cancel);
        let mut has_said = false;
        let mut connection = connector.persist(|| {
            let (mut connection, started) = (connector.connect()?, Instant::now());
            for job in &jobs {
                while try_to_own(&mut connection, job)? == Some(false) {
                    if started.elapsed() > PATIENCE.0 {
                        let cause = error!("{rival} is still running after {PATIENCE}; let it finish, or stop it");
                        return Err(cause.with_kind(ErrorKind::Busy));
                    }
                    if !std::mem::replace(&mut has_said, true) {
                        tracing::info!("{rival} is running; waiting up to {PATIENCE}");
                    }
                }
            }
            Ok(connection)
        })?;
        let ended = cancel.clone();
        let heartbeat = std::thread::spawn(in_current_span(move || {
            while ended.sleep(HEARTBEAT).is_ok() {
                if connection.is_lost() {
                    connector.connect().into_iter().for_each(|new| connection = new);
                }
                // Taking a lock that it holds already changes nothing.
                if let Err(fault) = jobs.iter().try_for_each(|job| try_to_own(&mut connection, job).map(drop)) {
                    tracing::debug!("no heartbeat: {fault}");
                }
            }
        }));
        Ok(Self { cancel, heartbeat: Some(heartbeat) })
    }
}

impl Drop for OwnerLock {
    fn drop(&mut self) {
        self.cancel.raise(error!("the run has ended"));
        drop(self.heartbeat.take().map(JoinHandle::join));
    }
}
