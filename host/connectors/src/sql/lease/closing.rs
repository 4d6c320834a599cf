//! The steps that end a run. Each may have been done already, by an earlier process.

use rowferry_core::checkpoint::{Acknowledgement, RunDigest};
use rowferry_core::{ErrorKind, Result, error};

use super::TableLease;
use crate::sql::dialect::{CONTROL_SLOT, Connection, Dialect, Relation, Table};
use crate::sql::fault::Fault;
use crate::sql::progress::{FINISHED, Head};

impl<D: Dialect> TableLease<'_, D> {
    /// Whether the run has yet to be finished. Then the server must have all its transactions.
    fn is_open(&self, connection: &mut D::Connection, run: &str) -> Result<bool, Fault> {
        if self.has_status(connection, FINISHED, run)? {
            return Ok(false);
        }
        self.owner.progress.iter().try_for_each(|progress| progress.check_all_kept(connection, run)).map(|()| true)
    }

    pub fn check_complete(&self) -> Result<()> {
        let run = &self.run()?.header.id;
        self.owner.persist(|connection| self.is_open(connection, run)).map(drop)
    }

    /// Gives the rows of a staging table to the target's readers.
    pub fn publish(&self) -> Result<()> {
        let (Table { dialect, info, .. }, head) = (self.table, self.run()?);
        let run = &*head.header.id;
        if !self.is_staged() || self.membership.is_some() {
            return Ok(());
        }
        if self.owner.metrics.rows_written.get() == 0 {
            info.allow_empty.clone()?;
        }
        self.owner.persist(|connection| {
            let is_swapped = |open: &mut D::Connection| dialect.exists(open, Relation::Replaced(run));
            match self.is_open(connection, run)? && !connection.in_transaction(is_swapped)? {
                true => dialect.swap(connection, run, &head.table_version),
                false => Ok(()),
            }
        })
    }

    pub fn close(&self, digest: Option<&RunDigest>) -> Result<()> {
        let (totals, unreported) = (serde_json::to_value(self.owner.metrics).ok(), digest.cloned());
        let mut head = Head { totals, written: self.written(), unreported, ..self.run()?.clone() };
        head.header.snapshot = None;
        let head = self.finished.get_or_init(|| head);
        let post_sql = if self.membership.is_some() { &[][..] } else { &self.table.options.post_sql };
        let closed = self.owner.script_connection().persist(|connection| {
            if !self.is_open(connection, &head.header.id)? {
                return Ok(());
            }
            self.check_pre_sql(connection)?;
            self.run_script(connection, "post_sql", post_sql)?;
            // On one connection, or a crash could leave a finished worker that its run knows nothing of.
            if let Some((membership, totals)) = self.membership.as_ref().zip(head.totals.clone()) {
                membership.complete(connection, totals, head.written)?;
            }
            self.set_status(connection, FINISHED, head)
        });
        closed.map_err(|cause| match cause.recovery() {
            None if self.membership.is_none() => {
                error!("{cause}; every row had been written").with_kind(cause.kind().unwrap_or(ErrorKind::Failed))
            }
            _ => cause,
        })
    }

    pub fn clean_up(&self) -> Result<()> {
        let (run, mut control) = (&self.run()?.header.id, self.owner.connection(CONTROL_SLOT));
        if self.is_staged() && self.membership.is_none() {
            control.persist(|connection| self.table.dialect.drop_replaced(connection, run))?;
        }
        // No failure, since the next run forgets them too.
        if let Some(progress) = &self.owner.progress
            && let Err(fault) = control.connect().and_then(|(connection, _)| progress.forget_entries(connection, run))
        {
            tracing::debug!("the finished run's entries stay: {fault}");
        }
        Ok(())
    }

    /// For a run that has finished, in this process or in the previous one.
    pub fn acknowledgement(&self) -> Result<Acknowledgement> {
        let head = self.finished.get().or(self.previous.as_ref()).filter(|head| head.unreported.is_some());
        let Some((progress, head)) = self.owner.progress.as_ref().zip(head) else { return Ok(None) };
        self.owner.connection(CONTROL_SLOT).repeat(|control| progress.acknowledgement(control.detach()?, head))
    }
}
