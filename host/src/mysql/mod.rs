//! MySQL and MariaDB as a sink.
//!
//! Planning reads the [`settings`], opens a [`session`], looks at the [`table`] or its [`definition`], and finds the
//! [`mapping`]. Rows become lines by [`encoding`] and are ordered by [`sort_key`]. A [`channel`]
//! owns the transactions, in which it sends lines by one of the [`methods`].

mod address;
mod channel;
mod connection;
mod definition;
mod encoding;
mod mapping;
mod methods;
mod session;
mod settings;
mod sort_key;
mod sql;
mod table;

use std::sync::Once;

use rowferry_columns::{Field, Schema};

pub use settings::{Keys, Settings};

use crate::crew::Stop;
use crate::error::{Result, error};
use crate::records::{Origin, Records};
use crate::sink::{Channel, Purpose, Sink, TargetTable};
use crate::source::Rows;
use crate::units::counted;
use channel::MySqlChannel;
use connection::{Connection, Fault};
use definition::Definition;
use encoding::Encoding;
use methods::Method;
use session::{Connector, Session};
use settings::Mode;
use sort_key::SortKey;
use sql::Statements;
use table::{IdLimit, Table};

pub struct MySqlSink {
    settings: Settings,
    connector: Connector,
    session: Session,
    table: Table,
    /// If the table has yet to be created.
    ddl: Option<String>,
    mapped: TargetTable,
    encodings: Vec<Encoding>,
    key: Option<SortKey>,
    statements: Statements,
    id_limit: Option<IdLimit>,
    method: Method,
    /// Why the method is not the fastest, and the way out.
    slower_because: Option<String>,
    said_slower: Once,
}

impl MySqlSink {
    pub fn plan(
        settings: Settings,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnOnce(&TargetTable) -> Result<Schema>,
        stop: &Stop,
    ) -> Result<Self> {
        let section = settings.section.clone();
        Self::inspect(settings, purpose, input, fit, stop).map_err(|cause| section.locate(cause))
    }

    fn inspect(
        settings: Settings,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnOnce(&TargetTable) -> Result<Schema>,
        stop: &Stop,
    ) -> Result<Self> {
        let (connector, mut connection) = Connector::first(&settings, stop)?;
        let mut session = Session::learn(&mut connection, &settings)?;
        session.apply(&mut connection)?;
        let is_new = settings.create_table && !Table::exists(&mut connection, &settings.table)?;
        if is_new && input.is_empty() {
            let cause = error!("the source has no files to tell its columns; list them in reader.columns");
            return Err(cause.at_setting("create_table"));
        }
        let definition = is_new.then(|| Definition::new(input, &settings, &mut connection)).transpose()?;
        let (table, ddl) = match definition {
            Some(Definition { table, sql }) if purpose == Purpose::Check => (table, Some(sql)),
            definition => {
                definition.iter().try_for_each(|definition| definition.create(&mut connection))?;
                (Table::read(&mut connection, &settings.table)?, None)
            }
        };
        let mapped = mapping::map(input, &table, settings.columns.as_deref(), session.database)?;
        let encodings = Encoding::of_columns(&fit(&mapped)?, &mapped, session.utc_offset)?;
        session.pins_zone = encodings.iter().any(|encoding| matches!(encoding, Encoding::Instant { .. }));

        let statements = Statements::new(&settings, &mapped, &encodings, &session);
        let key = SortKey::choose(&table, &mapped);
        let (mut method, mut slower_because, mut id_limit) = (Method::Insert, None, None);
        if !input.is_empty() {
            table.refuse_constant_key(&mapped, settings.mode)?;
            statements.check_allowed(&mut connection, &settings)?;
            let stage = ddl.is_none().then_some(&*statements.create_stage);
            (method, slower_because) = Method::choose(&mut connection, &settings, &session, &table, stage)?;
            id_limit = table.id_limit(&mut connection, &mapped, &session, settings.mode)?;
            if key.is_none() && settings.mode != Mode::Insert {
                let (table, mode) = (&settings.table, settings.mode);
                log::warn!("the source fills no whole unique key of {table}, so mode {mode} may only add rows");
            }
        }
        let said_slower = Once::new();
        Ok(Self {
            settings,
            connector,
            session,
            table,
            ddl,
            mapped,
            encodings,
            key,
            statements,
            id_limit,
            method,
            slower_because,
            said_slower,
        })
    }

    /// A connection that is ready for rows.
    fn connect(&self) -> Result<Connection, Fault> {
        let mut connection = self.connector.connect()?;
        session::run_users_statements(&mut connection, &self.settings)?;
        self.session.apply(&mut connection)?;
        Ok(connection)
    }

    fn say_slower(&self, why: &str) {
        self.said_slower.call_once(|| log::info!("{why}"));
    }

    /// Runs `pre_sql` or `post_sql` in the server's own SQL mode, as a client would.
    fn run_script(&self, key: &str, statements: &[String]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let mut connection = self.connector.connect()?;
        session::run_users_statements(&mut connection, &self.settings)?;
        connection.timeout = (self.settings.sql_timeout, "sql_timeout");
        for (index, statement) in statements.iter().enumerate() {
            let failed = |fault| error!("{key} failed: {fault}").at_setting(format!("{key}[{index}]"));
            let ran = connection.run(statement);
            if connection.is_lost() {
                self.connector.end_statement_of(connection.id);
            }
            ran.map_err(|fault| self.settings.section.locate(failed(fault)))?;
        }
        Ok(connection.commit()?)
    }
}

impl Sink for MySqlSink {
    fn table(&self) -> &TargetTable {
        &self.mapped
    }

    fn has_key(&self) -> bool {
        self.key.is_some()
    }

    fn encode(&self, split: u32, rows: &Rows) -> Records {
        let columns = rows.batch.columns();
        let mut records = Records::with_capacity(2 * rows.batch.byte_size());
        let (mut key, mut line) = (Vec::new(), String::new());
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            key.clear();
            line.clear();
            self.key.iter().for_each(|sort_key| sort_key.write(columns, row, &mut key));
            encoding::write_line(&self.encodings, columns, row, &mut line);
            records.push(&key, Origin { split, ordinal }, line.as_bytes());
        }
        records
    }

    fn allow_empty(&self) -> Result<()> {
        if self.settings.pre_sql.is_empty() || self.settings.allow_empty {
            return Ok(());
        }
        let cause =
            error!("there are no rows to write, so pre_sql was not run; if that is fine, set allow_empty = true");
        Err(self.settings.section.locate(cause.at_setting("pre_sql")))
    }

    fn prepare(&self) -> Result<()> {
        if self.settings.pre_sql.is_empty() {
            return Ok(());
        }
        self.run_script("pre_sql", &self.settings.pre_sql)?;
        // The rows have been fitted already, and the server would round some of them in silence.
        let now = Table::read(&mut self.connect()?, &self.settings.table)?;
        match self.mapped.columns.iter().find(|mapped| !now.columns.iter().any(|column| column.target == **mapped)) {
            Some(column) => Err(error!("pre_sql changed the column {}; alter the table before the job", column.name)),
            None => Ok(()),
        }
    }

    fn open_channels(&self, wanted: usize) -> Result<Vec<Box<dyn Channel + '_>>> {
        self.slower_because.iter().for_each(|why| self.say_slower(why));
        let wanted = if self.session.logs_statements || !self.table.has_transactions { 1 } else { wanted };
        let mut channels: Vec<Box<dyn Channel>> = Vec::new();
        while channels.len() < wanted {
            match self.connect() {
                Ok(connection) => channels.push(Box::new(MySqlChannel::new(self, connection))),
                Err(fault) if fault.is_too_many_connections() && !channels.is_empty() => {
                    log::warn!("going on with {} of {wanted}: {fault}", counted(channels.len(), "channel"));
                    break;
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(channels)
    }

    fn finish(&self) -> Result<()> {
        let ran = self.run_script("post_sql", &self.settings.post_sql);
        ran.map_err(|cause| error!("{cause}; every row had been written"))
    }

    fn definition(&self) -> Option<&str> {
        self.ddl.as_deref()
    }

    fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { table, mode, pre_sql, post_sql, .. } = &self.settings;
        let mut lines = vec![
            ("target", format!("{table} on {}, {}", self.session.product(), self.connector.describe())),
            ("mode", format!("{mode}, by {}", self.method)),
        ];
        lines.extend(self.slower_because.clone().map(|why| ("note", why)));
        if self.settings.create_table {
            let fate =
                if self.ddl.is_some() { "a run creates it as shown below" } else { "it exists, and stays as it is" };
            lines.push(("create_table", fate.to_owned()));
        }
        for (key, script) in [("pre_sql", pre_sql), ("post_sql", post_sql)] {
            lines.extend((!script.is_empty()).then(|| (key, counted(script.len(), "statement"))));
        }
        lines.push(("key", self.key.as_ref().map_or("none that the source fills".to_owned(), ToString::to_string)));
        lines
    }
}
