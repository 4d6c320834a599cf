//! The job's `pre_sql` and `post_sql`.

use std::time::Instant;

use rowferry_core::error::error;
use rowferry_core::units::Timeout;

use super::MySqlLease;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::sink::protocol::advisory_lock::CONTROL_SLOT;

impl MySqlLease<'_> {
    /// Runs `pre_sql` or `post_sql` as a client would, and then makes the connection ours.
    pub(super) fn run_script(
        &self,
        connection: &mut Connection,
        key: &str,
        statements: &[String],
    ) -> Result<(), Fault> {
        self.within_script(connection, |connection| self.run_statements(connection, key, statements))
    }

    /// The same for any `work`, which has the scripts' time-out, and is committed.
    pub(super) fn within_script(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Connection) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let usual_timeout = std::mem::replace(&mut connection.timeout, (self.sink.settings.sql_timeout, "sql_timeout"));
        work(connection)?;
        connection.commit()?;
        connection.timeout = usual_timeout;
        connection.run("UNLOCK TABLES")?;
        self.sink.session.apply(connection)
    }

    pub(super) fn run_statements(
        &self,
        connection: &mut Connection,
        key: &str,
        statements: &[String],
    ) -> Result<(), Fault> {
        let settings = &self.sink.settings;
        for (index, statement) in statements.iter().enumerate() {
            let started = Instant::now();
            let Err(fault) = connection.run(statement) else { continue };
            if fault.is_outage() && started.elapsed() < settings.sql_timeout.0 {
                return Err(fault);
            }
            if connection.is_lost() {
                self.end_statement();
            }
            let cause = error!("{key} failed: {fault}").at_setting(format!("{key}[{index}]"));
            return Err(Fault::Final(settings.section.locate(cause)));
        }
        Ok(())
    }

    /// A statement outlives its connection, and a DELETE that we gave up on must not land later.
    fn end_statement(&self) {
        let connection = self.sink.connector.with_limits(Timeout::seconds(2), &Default::default()).connect();
        if let Err(fault) = connection.and_then(|mut killer| self.locks.evict(&mut killer, [CONTROL_SLOT].into_iter()))
        {
            log::warn!("the statement may still be running on the server: {fault}");
        }
    }
}
