//! Opening an endpoint's connections so that they all see the same rows.
//!
//! MySQL cannot hand a snapshot from one connection to another. But while one connection holds a read lock
//! on the tables, no write to them is under way, so the snapshots that others take meanwhile are equal.
//! Without that lock, one connection reads it all. One address may lead to several servers, of which the
//! lock holds only one still.

use rowferry_core::{counted, error};

use super::endpoint::Endpoint;
use super::part::Part;
use crate::mysql::client::fault::{DEADLOCK, LOCK_WAIT_TIMEOUT};
use crate::mysql::client::{Connection, Product};
use crate::sql::fault::{Class, Fault};

/// Other sessions' writes queue behind the request, so it is made once, and briefly. Without
/// autocommit, InnoDB locks too, which also holds back what cascades from other tables.
const BEFORE_LOCKING: &str = "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, autocommit = 0";
const BEGIN: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT";
/// Tells a server from its replicas.
const SERVER: &str = "CONCAT_WS(' ', @@server_id, @@hostname, @@port)";

/// How an endpoint is to be read.
pub struct Method {
    pub connections: usize,
    /// Whether several statements must see the same rows.
    pub needs_snapshot: bool,
    /// Quoted.
    tables: Vec<String>,
}

impl Method {
    pub fn new(parts: &[&Part], most_connections: usize, is_consistent: bool, product: &Product) -> Self {
        let mut tables = Vec::from_iter(parts.iter().filter_map(|part| Some(part.table()?.quoted())));
        tables.sort();
        tables.dedup();
        let can_share = !is_consistent || product.is_genuine() && parts.iter().all(|part| part.can_be_locked());
        let splits = parts.iter().map(|part| part.splits()).sum();
        let connections = if can_share { most_connections.min(splits) } else { 1 };
        Self { connections, needs_snapshot: is_consistent && splits > 1, tables }
    }

    /// At least one connection, each within its transaction.
    pub fn open(&self, endpoint: &Endpoint) -> Result<Vec<Connection>, Fault> {
        let needs_lock = self.needs_snapshot && self.connections > 1;
        let mut connections = vec![endpoint.connect()?];
        while connections.len() < self.connections + usize::from(needs_lock) {
            match endpoint.connect() {
                Err(fault) if fault.class() == Class::TooManyConnections => break,
                connection => connections.push(connection?),
            }
        }
        let mut holder = None;
        if needs_lock {
            holder = if connections.len() > 2 { connections.pop() } else { None };
            let hindrance = holder.as_mut().map_or(Ok(Some("it takes no more connections")), |one| self.lock(one))?;
            if let Some(why) = hindrance {
                let address = &endpoint.server.address;
                tracing::info!("reading {address} over one connection, so as to see one snapshot: {why}");
                holder = None;
                connections.truncate(1);
            }
        }
        for connection in &mut connections {
            connection.run(BEGIN)?;
        }
        let locked = holder.as_mut().map(Backend::of).transpose()?;
        // Its answer also proves that the lock was held until now.
        holder.map(|mut holder| holder.run("UNLOCK TABLES")).transpose()?;
        if self.needs_snapshot && endpoint.connector.product.is_genuine() {
            connections = keep_to_one_server(connections, locked.as_ref(), endpoint)?;
        }
        tracing::debug!("reading {} over {}", endpoint.server.address, counted(connections.len(), "connection"));

        // A snapshot covers a table only from its first use on: until then, another could take its name.
        // They also share one clock, so that NOW() is the same for all splits.
        let now = connections[0].value::<f64>("SELECT @@timestamp")?;
        for connection in &mut connections {
            for table in &self.tables {
                connection.run(format!("SELECT 1 FROM {table} LIMIT 0"))?;
            }
            now.map(|now| connection.run_if_allowed(&format!("SET timestamp = {now:.6}"))).transpose()?;
        }
        Ok(connections)
    }

    /// Says why, if it cannot.
    fn lock(&self, holder: &mut Connection) -> Result<Option<&'static str>, Fault> {
        let locks =
            Vec::from_iter(self.tables.iter().zip(1..).map(|(table, number)| format!("{table} AS t{number} READ")));
        match holder.run(BEFORE_LOCKING).and_then(|_| holder.run(format!("LOCK TABLES {}", locks.join(", ")))) {
            Ok(_) => Ok(None),
            Err(fault) if fault.is_denied() => Ok(Some("more would need the grant LOCK TABLES")),
            Err(fault) if matches!(fault.code(), Some(LOCK_WAIT_TIMEOUT | DEADLOCK)) => {
                Ok(Some("a transaction kept its tables from being locked"))
            }
            Err(Fault::Refused(_)) => Ok(Some("it does not let its tables be locked")),
            Err(fault) => Err(fault),
        }
    }
}

/// Where a connection's statements go.
#[derive(PartialEq)]
enum Backend {
    Server(String),
    /// A proxy sends its SELECTs elsewhere than its other statements, and so out of its transaction.
    Split,
    Unknown,
}

impl Backend {
    fn of(connection: &mut Connection) -> Result<Self, Fault> {
        if !connection.run_if_allowed(&format!("SET @rowferry_server = {SERVER}"))? {
            return Ok(Self::Unknown);
        }
        let rows = connection.query(&format!("SELECT {SERVER}, @rowferry_server"))?;
        Ok(match rows.first().map(|row| (row.text(0), row.text(1))) {
            Some((selected, set)) if selected == set => Self::Server(selected),
            _ => Self::Split,
        })
    }
}

/// Those of the `connections` that reach the server that was `locked`, or else one.
fn keep_to_one_server(
    connections: Vec<Connection>,
    locked: Option<&Backend>,
    endpoint: &Endpoint,
) -> Result<Vec<Connection>, Fault> {
    let (mut kept, mut others) = (Vec::new(), Vec::new());
    for mut connection in connections {
        match Backend::of(&mut connection)? {
            Backend::Split => {
                return Err(Fault::Final(error!(
                    "a proxy sends SELECT out of its transaction, so each split would be read at another moment; \
                     connect to the server itself, or have the proxy keep a transaction on one server"
                )));
            }
            backend @ Backend::Server(_) if Some(&backend) == locked => kept.push(connection),
            _ => others.push(connection),
        }
    }
    if locked.is_some() && !others.is_empty() {
        let (address, count) = (&endpoint.server.address, counted(kept.len().max(1), "connection"));
        tracing::info!("reading {address} over {count}, so as to see one snapshot: it may lead to several servers");
    }
    others.truncate(1);
    Ok(if kept.is_empty() { others } else { kept })
}
