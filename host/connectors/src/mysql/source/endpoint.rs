//! One account on one server. Shards that differ only in their database share an endpoint, and its connections.

use std::sync::Arc;

use rowferry_core::connector::clock::{Reliance, ServerClock};
use rowferry_core::{CancelToken, Error, ErrorKind, Result, Section, error};

use super::clock::Clock;
use super::settings::Shard;
use crate::mysql::client::{
    Connection, Connector, Family, Product, Server, Table, TableName, quote_name, run_users_statements, unlimit, zone,
};
use crate::sql::fault::Fault;

/// The job's `session` may change these. A proxy or an older server may refuse one.
const PREFERENCES: [&str; 5] = [
    // A slow writer leaves rows unread and connections idle. This is the most that every server takes.
    "SET net_write_timeout = 2147483",
    "SET wait_timeout = 2147483",
    "/*M!100300 SET idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */",
    // By default MySQL cuts the value at 1,024 bytes.
    "SET group_concat_max_len = 1073741824",
    // MySQL 8 fails if a row that it sorts does not fit. It takes the memory only as it needs it.
    "/*!80012 SET sort_buffer_size = GREATEST(@@sort_buffer_size, 67108864) */",
];

pub struct Endpoint {
    pub server: Server,
    pub connector: Connector,
    /// Learnt only where a TIMESTAMP needs it.
    pub clock: Option<Arc<Clock>>,
    /// What the job's other parts must agree with.
    pub zone: ServerClock,
}

impl Endpoint {
    pub fn connect(&self) -> Result<Connection, Fault> {
        let mut connection = self.connector.connect()?;
        prepare(&mut connection, &self.server, &self.connector.product).map(|()| connection)
    }
}

fn prepare(connection: &mut Connection, server: &Server, product: &Product) -> Result<(), Fault> {
    PREFERENCES.iter().try_for_each(|statement| connection.run_if_allowed(statement).map(drop))?;
    run_users_statements(connection, server)?;
    // These come after the job's `session`, which thus cannot undo them.
    unlimit(connection)?;
    product.needs(false).iter().try_for_each(|statement| connection.run(statement).map(drop))?;
    let access = if product.family == Family::TiDb { "" } else { ", READ ONLY" };
    connection.run(format!("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ{access}"))?;
    connection.only_reads = true;
    Ok(())
}

/// Makes `database` the one in which a connection looks for tables, if the endpoint's URL names another.
pub fn enter(connection: &mut Connection, database: Option<&str>) -> Result<(), Fault> {
    database.map_or(Ok(()), |database| connection.run(format!("USE {}", quote_name(database))).map(drop))
}

/// An endpoint, with the connection by which it is planned.
pub struct Planner {
    pub number: usize,
    pub endpoint: Endpoint,
    pub connection: Connection,
    pub database: Option<String>,
    /// Whether its shards name several databases.
    pub spans_databases: bool,
}

impl Planner {
    pub fn learn_clock(&mut self) -> Result<&Clock> {
        let clock = self.endpoint.clock.take().map_or_else(|| Clock::learn(&mut self.connection).map(Arc::new), Ok)?;
        Ok(self.endpoint.clock.insert(clock))
    }

    /// `instants` are the TIMESTAMP columns that it can name.
    pub fn note_sql(&mut self, sql: &str, instants: &[&str]) {
        self.endpoint.zone.reliance = self.endpoint.zone.reliance.max(Reliance::of(sql, instants));
    }

    /// The same for a query, any of whose words may be a table.
    pub fn note_query(&mut self, query: &str) -> Result<(), Fault> {
        if self.endpoint.zone.is_chosen || self.endpoint.zone.reliance == Reliance::Any {
            return Ok(());
        }
        let words = query.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let words = Vec::from_iter(words.filter(|word| word.parse::<u64>().is_err())).join("','");
        let rows = self.connection.query(&format!(
            "SELECT DISTINCT COLUMN_NAME FROM information_schema.COLUMNS WHERE DATA_TYPE = 'timestamp' \
             AND TABLE_NAME IN ('{words}') AND (TABLE_SCHEMA = DATABASE() OR TABLE_SCHEMA IN ('{words}'))"
        ));
        let names = match rows {
            Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Vec::new(),
            rows => rows?.iter().map(|row| row.text(0)).collect(),
        };
        self.note_sql(query, &Vec::from_iter(names.iter().map(String::as_str)));
        Ok(())
    }

    /// Also tells whether it has transactions, which is not known of a view.
    pub fn describe(&mut self, name: &TableName) -> Result<(Table, Option<bool>), Fault> {
        // The job's SQL is for the session's mode, but the name is quoted for the plain one.
        self.connection.run("SET @rowferry_mode = @@sql_mode, sql_mode = ''")?;
        let table = Table::describe(&mut self.connection, name)?;
        let has_transactions =
            if table.has_transactions { Some(true) } else { Table::has_transactions(&mut self.connection, name)? };
        self.connection.run("SET sql_mode = @rowferry_mode")?;
        Ok((table, has_transactions))
    }
}

#[derive(Default)]
pub struct Planners {
    pub all: Vec<Planner>,
    /// So that each costs one wait, however many shards name it.
    unreachable: Vec<(Server, Error)>,
}

impl Planners {
    /// The first of the shard's servers that connects, in the shard's database.
    pub fn reach(&mut self, shard: &Shard, cancel: &CancelToken) -> Result<&mut Planner> {
        let mut causes = Vec::new();
        for server in &shard.servers {
            match self.find(server, &shard.section, cancel) {
                Ok(number) => {
                    causes.iter().for_each(|cause| tracing::warn!("{cause}; reading from {}", server.address));
                    let (planner, database) = (&mut self.all[number], &server.address.database);
                    if planner.database != *database {
                        enter(&mut planner.connection, database.as_deref())
                            .map_err(|fault| Error::from(fault).at_setting("url"))?;
                        (planner.database, planner.spans_databases) = (database.clone(), true);
                    }
                    return Ok(planner);
                }
                Err(cause) if cause.setting() == Some("url") => causes.push(cause),
                Err(cause) => return Err(cause),
            }
            cancel.check()?;
        }
        let all = error!("{}", Vec::from_iter(causes.iter().map(Error::to_string)).join("; and ")).at_setting("url");
        let may_come_back = causes.iter().any(|cause| cause.kind() == Some(ErrorKind::Unavailable));
        Err(if may_come_back { all.with_kind(ErrorKind::Unavailable) } else { all })
    }

    fn find(&mut self, server: &Server, section: &Section, cancel: &CancelToken) -> Result<usize> {
        if let Some(planner) = self.all.iter().find(|planner| is_same_endpoint(&planner.endpoint.server, server)) {
            return Ok(planner.number);
        }
        if let Some((_, cause)) = self.unreachable.iter().find(|(other, _)| is_same_endpoint(other, server)) {
            return Err(cause.clone());
        }
        let (connector, mut connection) = Connector::first(server, cancel)
            .inspect_err(|cause| self.unreachable.push((server.clone(), cause.clone())))?;
        prepare(&mut connection, server, &connector.product)?;
        let zone = zone::clock_of(&mut connection, server, section)?;
        let (number, endpoint) = (self.all.len(), Endpoint { server: server.clone(), connector, clock: None, zone });
        let database = server.address.database.clone();
        self.all.push(Planner { number, endpoint, connection, database, spans_databases: false });
        Ok(number)
    }
}

fn is_same_endpoint(one: &Server, other: &Server) -> bool {
    let (a, b) = (&one.address, &other.address);
    (&a.host, a.port, &a.user, &a.password, a.database.is_some())
        == (&b.host, b.port, &b.user, &b.password, b.database.is_some())
        && (&one.tls, &one.session, one.timeout) == (&other.tls, &other.session, other.timeout)
}
