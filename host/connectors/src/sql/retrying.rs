//! Connections that outlive faults: work that meets one is undone, and done again whole.

use std::sync::OnceLock;
use std::time::Instant;

use rowferry_core::logging::log_at;
use rowferry_core::{ErrorKind, Metrics, Result, error};
use tracing::Level;

use super::dialect::{CONTROL_SLOT, Connection, Control, Dialect, Table};
use super::fault::{Class, Fault};
use super::progress::{Head, Progress};

/// A deadlock is found at once and passes quickly. Each wait for a lock is long.
const ATTEMPTS_AFTER_DEADLOCKS: u32 = 30;
const ATTEMPTS_AFTER_LOCK_WAITS: u32 = 6;
/// However long each of them took to time out.
const LEAST_ATTEMPTS_IN_OUTAGE: u32 = 3;

/// This process, as the owner of a job on one table.
pub struct Owner<'a, D: Dialect> {
    pub table: &'a Table<D>,
    pub metrics: &'a Metrics,
    /// What the job's progress and locks go by.
    pub job: String,
    /// None if there is no table for it.
    pub progress: Option<Progress<'a, D::Progress>>,
    /// Once the run has begun, or is resumed.
    pub run: OnceLock<Head>,
}

impl<D: Dialect> Owner<'_, D> {
    pub fn connection(&self, slot: usize) -> RetryingConnection<'_, D> {
        RetryingConnection { owner: self, slot, is_for_script: false, open: None }
    }

    pub fn script_connection(&self) -> RetryingConnection<'_, D> {
        RetryingConnection { is_for_script: true, ..self.connection(CONTROL_SLOT) }
    }

    /// Does the `work` on a new connection.
    pub fn persist<T>(&self, work: impl FnMut(&mut D::Connection) -> Result<T, Fault>) -> Result<T> {
        self.connection(CONTROL_SLOT).persist(work)
    }

    /// Whether each transaction of rows commits together with a record of it.
    pub fn keeps_records(&self) -> bool {
        self.progress.is_some() && self.table.options.has_transactions
    }

    /// For each new connection: the job must still be ours, and the server must have all its rows.
    pub fn check_server(&self, connection: &mut D::Connection) -> Result<(), Fault> {
        self.progress.iter().try_for_each(|progress| progress.check_owner(connection))?;
        if self.run.get().is_some() && !self.keeps_records() && self.table.dialect.may_have_lost_commits(connection)? {
            return Err(Fault::Final(error!(
                "{} has restarted or failed over and may have lost committed rows, which only progress kept in \
                 their own transactions could tell; write them all again",
                self.table.options.product
            )));
        }
        Ok(())
    }
}

pub struct RetryingConnection<'a, D: Dialect> {
    owner: &'a Owner<'a, D>,
    slot: usize,
    is_for_script: bool,
    /// With a flag for its user, which is false at first.
    open: Option<(D::Connection, bool)>,
}

impl<D: Dialect> RetryingConnection<'_, D> {
    /// With no second attempt.
    pub fn connect(&mut self) -> Result<&mut (D::Connection, bool), Fault> {
        if let Some(open) = self.open.take().filter(|(open, _)| !open.is_lost()) {
            return Ok(self.open.insert(open));
        }
        let (Owner { table, job, .. }, slot) = (self.owner, self.slot);
        let mut connection = table.dialect.connect(self.is_for_script)?;
        let has_slot = connection.try_lock(job, slot)?;
        // Only the owner may end the slot's last connection, which otherwise is its successor's.
        self.owner.check_server(&mut connection)?;
        if !has_slot {
            connection.evict(job, slot..=slot)?;
            // A DELETE of pre_sql's that is still running could remove the rows that come after it.
            if !connection.try_lock(job, slot)? && slot == CONTROL_SLOT {
                return Err(Fault::Lost("an earlier statement has not ended yet".to_owned()));
            }
        }
        Ok(self.open.insert((connection, false)))
    }

    /// `work` must leave no transaction open when it succeeds.
    pub fn persist<T>(&mut self, mut work: impl FnMut(&mut D::Connection) -> Result<T, Fault>) -> Result<T> {
        self.repeat(|own| work(&mut own.connect()?.0))
    }

    /// The same for `work` that [connects](Self::connect) by itself.
    pub fn repeat<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T, Fault>) -> Result<T> {
        let Owner { table: Table { dialect, info, options }, metrics, .. } = self.owner;
        let (mut deadlocks, mut lock_waits, mut outages) = (0, 0, 0);
        let (mut out_since, mut said) = (None, String::new());
        loop {
            let fault = match work(self) {
                Ok(done) => return Ok(done),
                Err(fault) => fault,
            };
            self.undo(&fault);
            let (is_enough, advice) = match (&fault, fault.class()) {
                (_, Class::Deadlock) => {
                    metrics.deadlocks.add(1);
                    deadlocks += 1;
                    (deadlocks == ATTEMPTS_AFTER_DEADLOCKS, "see what else writes to it")
                }
                (_, Class::LockTimeout) => {
                    lock_waits += 1;
                    (lock_waits == ATTEMPTS_AFTER_LOCK_WAITS, "see what else writes to it")
                }
                _ if fault.is_outage() => {
                    outages += 1;
                    let is_late = out_since.get_or_insert_with(Instant::now).elapsed() > options.reconnect_timeout.0;
                    (is_late && outages >= LEAST_ATTEMPTS_IN_OUTAGE, "check the server, or raise reconnect_timeout")
                }
                (Fault::Refused(_), _) => return Err(error!("cannot write to {}: {fault}", info.table.name)),
                _ => return Err(fault.into()),
            };
            let (attempts, cause) = (deadlocks + lock_waits + outages, fault.to_string());
            if is_enough {
                let (table, address) = (&info.table.name, &options.address);
                let kind = if fault.is_outage() { ErrorKind::Unavailable } else { ErrorKind::Failed };
                let cause =
                    error!("gave up writing to {table} at {address} after {attempts} attempts: {cause}; {advice}");
                return Err(cause.with_kind(kind));
            }
            let is_news = fault.class() != Class::Deadlock && cause != said;
            log_at(if is_news { Level::WARN } else { Level::DEBUG }, format_args!("{cause}; trying again"));
            said = cause;
            metrics.retries.add(1);
            options.cancel.sleep(dialect.back_off(attempts))?;
        }
    }

    /// A connection of its own, to keep.
    pub fn detach(&mut self) -> Result<D::Connection, Fault> {
        self.connect()?;
        Ok(self.open.take().ok_or_else(|| Fault::Lost("the connection is closed".to_owned()))?.0)
    }

    /// Frees the locks now. After an outage the same address may lead to another server.
    fn undo(&mut self, fault: &Fault) {
        let is_usable = self.open.as_mut().is_some_and(|(open, _)| open.control(Control::Rollback).is_ok());
        if !is_usable || fault.is_outage() || self.is_for_script {
            self.open = None;
        }
    }
}
