//! The steps that end a run. Each may have been done already, by an earlier process.

use rowferry_core::checkpoint::RunDigest;
use rowferry_core::connector::sink::Sink;
use rowferry_core::error::{Error, ErrorKind, Result, error};

use super::{MySqlLease, OpenRun};
use crate::exit;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::sink::protocol::advisory_lock::CONTROL_SLOT;
use crate::mysql::sink::protocol::progress::{FINISHED, Head, Progress};
use crate::mysql::sink::protocol::retrying::RetryingConnection;

impl MySqlLease<'_> {
    fn check_all_kept(&self, connection: &mut Connection, run: &OpenRun) -> Result<(), Fault> {
        self.progress.iter().try_for_each(|progress| progress.check_all_kept(connection, run.id()))
    }

    fn unless_finished(
        &self,
        mut retrying: RetryingConnection<'_>,
        mut step: impl FnMut(&mut Connection, &OpenRun) -> Result<(), Fault>,
    ) -> Result<()> {
        let run = self.run()?;
        retrying.persist(|connection| match self.has_status(connection, FINISHED, run.id())? {
            true => Ok(()),
            false => self.check_all_kept(connection, run).and_then(|()| step(connection, run)),
        })
    }

    pub fn check_complete(&self) -> Result<()> {
        self.unless_finished(RetryingConnection::new(self, CONTROL_SLOT), |_, _| Ok(()))
    }

    /// Gives the rows to the table's readers, or a share's to its run.
    pub fn hand_over(&self) -> Result<()> {
        if let Some(membership) = &self.membership {
            let totals = serde_json::to_value(self.metrics).map_err(Error::new)?;
            return self.unless_finished(RetryingConnection::new(self, CONTROL_SLOT), |connection, _| {
                membership.complete(connection, totals.clone(), self.written())
            });
        }
        let (sink, Some(staging)) = (self.sink, &self.run()?.staging) else { return Ok(()) };
        if self.metrics.rows_written.get() == 0 {
            sink.allow_empty()?;
        }
        self.unless_finished(RetryingConnection::new(self, CONTROL_SLOT), |connection, run| {
            staging.swap(connection, &run.head.mark, sink.settings.swap_timeout, &sink.cancel)
        })
    }

    fn written(&self) -> u64 {
        self.progress.as_ref().map_or(0, Progress::written)
    }

    pub fn close(&self, digest: Option<&RunDigest>) -> Result<()> {
        let (totals, unreported) = (serde_json::to_value(self.metrics).ok(), digest.cloned());
        let mut head = Head { totals, written: self.written(), unreported, ..self.run()?.head.clone() };
        head.header.snapshot = None;
        let head = self.finished.get_or_init(|| head);
        let closed = self.unless_finished(RetryingConnection::for_script(self), |connection, _| {
            self.check_pre_sql(connection)?;
            self.run_script(
                connection,
                "post_sql",
                if self.membership.is_some() { &[] } else { &self.sink.settings.post_sql },
            )?;
            self.set_status(connection, FINISHED, head)
        });
        closed.map_err(|cause| match cause.recovery() {
            None => error!("{cause}; every row had been written").with_kind(cause.kind().unwrap_or(ErrorKind::Failed)),
            Some(_) => cause,
        })
    }

    pub fn clean_up(&self) -> Result<()> {
        let run = self.run()?;
        let mut retrying = RetryingConnection::new(self, CONTROL_SLOT);
        run.staging
            .iter()
            .filter(|_| self.membership.is_none())
            .try_for_each(|staging| retrying.persist(|connection| staging.drop_old(connection)))?;
        // No failure, since the next run forgets them too.
        let forget = |progress: &Progress| progress.forget_entries(retrying.connection()?, run.id());
        if let Some(Err(fault)) = self.progress.as_ref().map(forget) {
            log::debug!("the finished run's entries stay: {fault}");
        }
        Ok(())
    }

    /// For a run that has finished, in this process or in the past one.
    pub fn acknowledge_at_exit(&self) -> Result<()> {
        let head = self.finished.get().or(self.previous.as_ref()).filter(|head| head.unreported.is_some());
        let Some((progress, head)) = self.progress.as_ref().zip(head) else { return Ok(()) };
        let (statement, mut retrying) = (progress.acknowledgement(head)?, RetryingConnection::new(self, CONTROL_SLOT));
        // A proxy with numbers of its own may drop the statement of a client that has left.
        let is_direct =
            retrying.persist(|connection| Ok(connection.value("SELECT CONNECTION_ID()")? == Some(connection.id)))?;
        let Some(mut connection) = retrying.into_connection() else { return Ok(()) };
        exit::on_success(move || match is_direct {
            true => connection.send_and_leave(&statement),
            false => drop(connection.run(&statement)),
        });
        Ok(())
    }
}
