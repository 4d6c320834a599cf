//! MySQL's [`Dialect`] of the commit protocol.

mod advisory_lock;
pub mod staging;

use std::time::Instant;

use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::{Action, Mode, SinkInfo};
use rowferry_core::units::Timeout;
use rowferry_core::{Result, error};

use super::encode::encoding::{NULL, fields};
use super::lookup::conditions::write_literal;
use super::progress::MySqlProgress;
use super::schema::{deletions, safeguards};
use super::table::MySqlTable;
use super::write::Writer;
use crate::mysql::client::{Connection, Table, TableName, quote_name, quote_text};
use crate::sql::dialect::{CONTROL_SLOT, Connection as _, Dialect, Relation, RowWriter, TableOptions};
use crate::sql::fault::Fault;
use advisory_lock::OwnerLock;
use staging::Staging;

/// A longer value is left out of the search for a row.
const MAX_COMPARED_BYTES: usize = 1000;

impl MySqlTable {
    fn table_of(&self, relation: Relation<'_>) -> TableName {
        match relation {
            Relation::Target => self.settings.table.clone(),
            Relation::Staging(run) => Staging::new(&self.settings.table, run).new,
            Relation::Replaced(run) => Staging::new(&self.settings.table, run).old,
        }
    }

    /// Those of its key are, or all if it has none.
    fn is_searched_by(&self, column: usize) -> bool {
        self.key.as_ref().is_none_or(|key| key.columns().any(|own| own == column))
    }

    /// A statement outlives its connection, and a DELETE that we gave up on must not land later.
    fn end_statement(&self, job: &str) {
        let connection = self.connector.with_limits(Timeout::seconds(2), &Default::default()).connect();
        if let Err(fault) = connection.and_then(|mut killer| killer.evict(job, CONTROL_SLOT..=CONTROL_SLOT)) {
            tracing::warn!("the statement may still be running on the server: {fault}");
        }
    }
}

impl Dialect for MySqlTable {
    type Connection = Connection;
    type Progress = MySqlProgress;

    fn describe(&self) -> (SinkInfo, TableOptions) {
        let Self { settings, table, session, .. } = self;
        let options = TableOptions {
            section: settings.section.clone(),
            product: "MySQL",
            address: settings.server.address.to_string(),
            key: fingerprint(settings.table.quoted()),
            shard: settings.shard,
            has_slice: settings.condition.is_some(),
            has_transactions: table.has_transactions,
            takes_one_channel: session.logs_statements,
            has_several_unique_keys: table.unique_keys.len() > 1,
            needs_key: safeguards::needs_key(settings),
            has_secrets: settings.has_secrets,
            pre_sql: settings.pre_sql.clone(),
            deleted_by_pre_sql: deletions::conditions(settings),
            post_sql: settings.post_sql.clone(),
            max_body_bytes: session.max_packet_bytes / 2,
            reconnect_timeout: settings.server.reconnect_timeout,
            cancel: self.cancel.clone(),
        };
        (self.info(), options)
    }

    fn progress_table(&self) -> Option<&MySqlProgress> {
        self.progress.as_ref()
    }

    fn connect(&self, for_script: bool) -> Result<Connection, Fault> {
        if for_script { self.connect_as_client() } else { self.connect_for_rows() }
    }

    fn lock_jobs(&self, jobs: Vec<String>, rival: &str) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(OwnerLock::take(&self.connector, jobs, rival, &self.cancel)?))
    }

    fn may_have_lost_commits(&self, connection: &mut Connection) -> Result<bool, Fault> {
        self.session.may_have_lost_commits(connection, self.table.has_transactions)
    }

    fn wait_for_replicas(&self) -> Result<()> {
        self.replicas.wait()
    }

    fn row_writer(&self, relation: Relation<'_>, action: Action) -> Box<dyn RowWriter<Connection> + '_> {
        Box::new(Writer::new(self, self.table_of(relation), action))
    }

    fn name(&self, relation: Relation<'_>) -> String {
        self.table_of(relation).to_string()
    }

    fn exists(&self, connection: &mut Connection, relation: Relation<'_>) -> Result<bool, Fault> {
        Table::exists(connection, &self.table_of(relation))
    }

    /// The time of its creation changes with some kinds of ALTER too.
    fn version(&self, connection: &mut Connection) -> Result<String, Fault> {
        let name = &self.settings.table;
        if self.settings.mode == Mode::Overwrite {
            return Staging::definition(connection, name);
        }
        let (database, table) = (quote_text(&name.database), quote_text(&name.table));
        let query = format!(
            "SELECT UNIX_TIMESTAMP(CREATE_TIME) FROM information_schema.TABLES \
             WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {table}"
        );
        Ok(connection.value(&query)?.unwrap_or_default())
    }

    fn changed_column(&self, connection: &mut Connection) -> Result<Option<String>, Fault> {
        let now = Table::describe(connection, &self.settings.table)?.seen_by(&self.settings);
        let changed =
            self.mapped.columns.iter().find(|mapped| !now.columns.iter().any(|column| column.target == **mapped));
        Ok(changed.map(|column| column.name.clone()))
    }

    fn count(&self, connection: &mut Connection, condition: &str) -> Result<u64, Fault> {
        let query = format!("SELECT COUNT(*) FROM {} WHERE {condition}", self.settings.table.quoted());
        Ok(connection.value(&query)?.unwrap_or(0))
    }

    fn has_at_least(&self, connection: &mut Connection, relation: Relation<'_>, rows: u64) -> Result<bool, Fault> {
        let query = format!("SELECT 1 FROM {} LIMIT 1 OFFSET {}", self.table_of(relation).quoted(), rows - 1);
        Ok(!connection.query(&query)?.is_empty())
    }

    fn contains(&self, connection: &mut Connection, relation: Relation<'_>, payload: &[u8]) -> Result<bool, Fault> {
        let mut sql = format!("SELECT 1 FROM {} WHERE TRUE", self.table_of(relation).quoted()).into_bytes();
        for (position, (field, column)) in fields(payload).zip(&self.mapped.columns).enumerate() {
            let is_inexact = ["float", "double", "json"].iter().any(|name| column.sql_type.starts_with(name));
            let is_compared =
                field.map_or(self.generated_id != Some(position), |field| field.len() <= MAX_COMPARED_BYTES);
            if self.is_searched_by(position) && is_compared && !is_inexact {
                sql.extend(format!(" AND {} <=> ", quote_name(&column.name)).bytes());
                write_literal(self, position, field, &mut sql);
            }
        }
        Ok(!connection.query(&(String::from_utf8_lossy(&sql) + " LIMIT 1"))?.is_empty())
    }

    fn sample_of(&self, payload: &[u8]) -> String {
        let searched = |(position, field): (usize, Option<&[u8]>)| match field {
            _ if !self.is_searched_by(position) => String::new(),
            None => NULL.to_owned(),
            Some(field) if field.len() > MAX_COMPARED_BYTES => "-".repeat(MAX_COMPARED_BYTES + 1),
            Some(field) => String::from_utf8_lossy(field).into_owned(),
        };
        Vec::from_iter(fields(payload).enumerate().map(searched)).join("\t") + "\n"
    }

    fn in_script(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Connection) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let usual_timeout = std::mem::replace(&mut connection.timeout, (self.settings.sql_timeout, "sql_timeout"));
        work(connection)?;
        connection.commit()?;
        connection.timeout = usual_timeout;
        self.session.apply(connection)
    }

    fn run_script(
        &self,
        connection: &mut Connection,
        job: &str,
        key: &str,
        statements: &[String],
    ) -> Result<(), Fault> {
        for (index, statement) in statements.iter().enumerate() {
            let started = Instant::now();
            let Err(fault) = connection.run(statement) else { continue };
            if fault.is_outage() && started.elapsed() < self.settings.sql_timeout.0 {
                return Err(fault);
            }
            if connection.is_lost() {
                self.end_statement(job);
            }
            let cause = error!("{key} failed: {fault}").at_setting(format!("{key}[{index}]"));
            return Err(Fault::Final(self.settings.section.locate(cause)));
        }
        connection.run("UNLOCK TABLES").map(drop)
    }

    fn create_staging(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        Staging::new(&self.settings.table, run).create(connection)
    }

    fn swap(&self, connection: &mut Connection, run: &str, version: &str) -> Result<(), Fault> {
        Staging::new(&self.settings.table, run).swap(connection, version, self.settings.swap_timeout, &self.cancel)
    }

    fn drop_replaced(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        let staging = Staging::new(&self.settings.table, run);
        staging.drop(connection, &staging.old)
    }
}
