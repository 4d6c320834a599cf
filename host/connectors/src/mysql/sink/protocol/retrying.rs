//! A connection that outlives faults: work that meets one is undone, and done again whole.

use std::time::Instant;

use rowferry_core::error::{ErrorKind, Result, error};

use super::advisory_lock::CONTROL_SLOT;
use super::lease::MySqlLease;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::{DEADLOCK, Fault, LOCK_WAIT_TIMEOUT};
use crate::network;

/// A deadlock is found at once and passes quickly. Each wait for a lock is long.
const ATTEMPTS_AFTER_DEADLOCKS: u32 = 30;
const ATTEMPTS_AFTER_LOCK_WAITS: u32 = 6;
/// However long each of them took to time out.
const LEAST_ATTEMPTS_IN_OUTAGE: u32 = 3;

pub struct RetryingConnection<'a> {
    lease: &'a MySqlLease<'a>,
    slot: usize,
    /// Whether its connections are left as the job's `session` has made them.
    is_for_script: bool,
    connection: Option<Connection>,
}

impl<'a> RetryingConnection<'a> {
    pub fn new(lease: &'a MySqlLease<'a>, slot: usize) -> Self {
        Self { lease, slot, is_for_script: false, connection: None }
    }

    pub fn for_script(lease: &'a MySqlLease<'a>) -> Self {
        Self { is_for_script: true, ..Self::new(lease, CONTROL_SLOT) }
    }

    pub fn connection(&mut self) -> Result<&mut Connection, Fault> {
        if let Some(open) = self.connection.take().filter(|open| !open.is_lost()) {
            return Ok(self.connection.insert(open));
        }
        let sink = self.lease.sink;
        let mut connection = if self.is_for_script { sink.connect_as_client() } else { sink.connect() }?;
        let has_slot = self.lease.locks.try_to_occupy(&mut connection, self.slot)?;
        // Only the owner may end the slot's last connection, which otherwise is its successor's.
        self.lease.check_server(&mut connection)?;
        if !has_slot {
            self.lease.locks.seize(&mut connection, self.slot)?;
        }
        Ok(self.connection.insert(connection))
    }

    pub fn into_connection(self) -> Option<Connection> {
        self.connection
    }

    /// `work` must leave no transaction open when it succeeds.
    pub fn persist<T>(&mut self, mut work: impl FnMut(&mut Connection) -> Result<T, Fault>) -> Result<T> {
        let (settings, metrics) = (&self.lease.sink.settings, self.lease.metrics);
        let patience = settings.server.reconnect_timeout;
        let (mut deadlocks, mut lock_waits, mut outages) = (0, 0, 0);
        let (mut out_since, mut said) = (None, String::new());
        loop {
            let fault = match self.connection().and_then(&mut work) {
                Ok(done) => return Ok(done),
                Err(fault) => fault,
            };
            self.undo(&fault);
            let (is_enough, advice) = match (&fault, fault.code()) {
                (_, Some(DEADLOCK)) => {
                    metrics.deadlocks.add(1);
                    deadlocks += 1;
                    (deadlocks == ATTEMPTS_AFTER_DEADLOCKS, "see what else writes to it")
                }
                (_, Some(LOCK_WAIT_TIMEOUT)) => {
                    lock_waits += 1;
                    (lock_waits == ATTEMPTS_AFTER_LOCK_WAITS, "see what else writes to it")
                }
                _ if fault.is_outage() => {
                    outages += 1;
                    let is_late = out_since.get_or_insert_with(Instant::now).elapsed() > patience.0;
                    (is_late && outages >= LEAST_ATTEMPTS_IN_OUTAGE, "check the server, or raise reconnect_timeout")
                }
                (Fault::Refused(_), _) => return Err(error!("cannot write to {}: {fault}", settings.table)),
                _ => return Err(fault.into()),
            };
            let (attempts, cause) = (deadlocks + lock_waits + outages, fault.to_string());
            if is_enough {
                let (table, address) = (&settings.table, &settings.server.address);
                let kind = if fault.is_outage() { ErrorKind::Unavailable } else { ErrorKind::Failed };
                let cause =
                    error!("gave up writing to {table} at {address} after {attempts} attempts: {cause}; {advice}");
                return Err(cause.with_kind(kind));
            }
            let is_news = fault.code() != Some(DEADLOCK) && cause != said;
            log::log!(if is_news { log::Level::Warn } else { log::Level::Debug }, "{cause}; trying again");
            said = cause;
            metrics.retries.add(1);
            self.lease.sink.cancel.sleep(network::back_off(attempts))?;
        }
    }

    /// Frees the locks now. After an outage the same address may lead to another server.
    fn undo(&mut self, fault: &Fault) {
        let is_usable = self.connection.as_mut().is_some_and(|open| open.run("ROLLBACK").is_ok());
        if !is_usable || fault.is_outage() || self.is_for_script {
            self.connection = None;
        }
    }
}
