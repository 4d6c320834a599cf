//! One connection, with a time-out on every call.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{BinaryProtocol, Column, Conn, DriverError, QueryResult, Row, Statement, TextProtocol};
use rowferry_core::tasks::POLL;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error};

use super::fault::{IS_READ_ONLY, SILENCE, classify};
use crate::network;
use crate::sql::fault::Fault;

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// A limit, and the key that sets it.
pub type Limit = (Timeout, &'static str);

/// What the server said of a statement that succeeded.
pub struct Reply {
    pub affected_rows: u64,
    pub warnings: usize,
    /// How many rows it received, if it says.
    pub records: Option<u64>,
}

/// How the server sends a query's values.
#[derive(Clone, Copy)]
pub enum Protocol {
    Text,
    /// Numbers and times in binary: less work at both ends, and all of a FLOAT's digits.
    Binary,
}

/// A query whose rows are still coming.
struct Unread {
    /// None if they come as text.
    statement: Option<Statement>,
}

pub struct Connection {
    /// None once it is lost.
    conn: Option<Conn>,
    /// The server's number for it.
    pub id: u32,
    pub timeout: Limit,
    /// How many warnings the last query drew whose rows were all fetched.
    pub warnings: u16,
    /// Whether rowferry itself has made it read-only, so that a refusal to write is no outage.
    pub only_reads: bool,
    /// Whether its last call met one. Shared, so that it can be asked after the connection has been handed on.
    pub is_in_outage: Arc<AtomicBool>,
    unread: Option<Unread>,
    address: String,
    cancel: CancelToken,
}

/// Waits for the client, until the limit, or until it is cancelled.
pub fn wait<T>(call: impl Future<Output = T>, (limit, key): Limit, cancel: &CancelToken) -> Result<T, Fault> {
    let stopped = async {
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(reason) = cancel.check() {
                return Err(Fault::Final(reason));
            }
        }
    };
    let first = async {
        tokio::select! { answer = call => Ok(answer), cancel = stopped => cancel }
    };
    network::wait(limit.0, first).unwrap_or_else(|_| Err(Fault::Lost(format!("{SILENCE} {limit}, the job's {key}"))))
}

fn closed(address: &str) -> Fault {
    Fault::Lost(format!("the connection to MySQL at {address} is closed"))
}

/// The client turns `:name` into `?` before it prepares, and now and then takes a string's inside for SQL.
/// It refuses instead once it has seen a `?`, which it does in this comment.
fn unaltered(sql: &str) -> Cow<'_, str> {
    let has_name = sql.split(':').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase() || c == '_'));
    if has_name { format!("/*+ ? */ {sql}").into() } else { sql.into() }
}

impl Connection {
    pub fn new(conn: Conn, address: String, timeout: Timeout, cancel: &CancelToken) -> Self {
        Self {
            id: conn.id(),
            conn: Some(conn),
            timeout: (timeout, "timeout"),
            warnings: 0,
            only_reads: false,
            is_in_outage: Arc::default(),
            unread: None,
            address,
            cancel: cancel.clone(),
        }
    }

    fn call<T>(
        &mut self,
        cancel: &CancelToken,
        call: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>,
    ) -> Result<T, Fault> {
        let conn = self.conn.as_mut().ok_or_else(|| closed(&self.address))?;
        let answer = wait(call(conn), self.timeout, cancel).and_then(|answer| answer.map_err(classify));
        let answer = answer.map_err(|fault| match fault {
            Fault::Lost(how) => Fault::Lost(format!("lost the connection to MySQL at {}: {how}", self.address)),
            fault if self.only_reads && fault.code() == Some(IS_READ_ONLY) => Fault::Final(Error::new(fault)),
            fault => fault,
        });
        self.is_in_outage.store(answer.as_ref().is_err_and(Fault::is_outage), Ordering::Relaxed);
        if matches!(answer, Err(Fault::Lost(_) | Fault::Final(_))) {
            self.abandon();
        }
        answer
    }

    /// Closes the socket without a word.
    pub fn abandon(&mut self) {
        self.conn = None;
    }

    /// Not so behind a proxy with numbers of its own.
    pub fn is_direct(&mut self) -> Result<bool, Fault> {
        Ok(self.value("SELECT CONNECTION_ID()")? == Some(self.id))
    }

    pub fn is_lost(&self) -> bool {
        self.conn.is_none()
    }

    pub fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<Reply, Fault> {
        let sql = sql.as_ref();
        self.call(&self.cancel.clone(), async |conn| {
            conn.query_drop(sql).await?;
            // "Records: 3  Deleted: 0 …", in the server's language.
            let records = conn.info().split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
            Ok(Reply { affected_rows: conn.affected_rows(), warnings: conn.get_warnings().into(), records })
        })
    }

    /// For what a proxy, an older server or a look-alike may refuse. False if it did.
    pub fn run_if_allowed(&mut self, sql: &str) -> Result<bool, Fault> {
        match self.run(sql) {
            Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Not cut short by cancelling, since only its answer tells whether the rows are in.
    pub fn commit(&mut self) -> Result<(), Fault> {
        self.call(&CancelToken::default(), async |conn| conn.query_drop("COMMIT").await)
    }

    /// Sends a statement and waits for no answer, as the last act of the process.
    pub fn send_and_leave(mut self, sql: &str) {
        // The relay behind a Unix socket would end with the process, before it has passed the statement on.
        if self.conn.as_ref().is_some_and(|conn| conn.opts().socket().is_some()) {
            return drop(self.run(sql));
        }
        let (Some(mut conn), _runtime) = (self.conn.take(), network::RUNTIME.enter()) else { return };
        // The first poll writes it to the idle socket.
        drop(futures_util::FutureExt::now_or_never(conn.query_drop(sql)));
        std::mem::forget(conn);
    }

    /// Has the server check a statement, and the account's right to it, without running it.
    pub fn check_statement(&mut self, sql: &str) -> Result<(), Fault> {
        self.call(&self.cancel.clone(), async |conn| conn.prep(sql).await.map(drop))
    }

    /// Runs a LOAD DATA LOCAL. The server gets these packets, whatever file it asks for.
    pub fn load(&mut self, sql: &str, packets: Vec<Bytes>) -> Result<Reply, Fault> {
        if let Some(conn) = &mut self.conn {
            conn.set_infile_handler(async { Ok(futures_util::stream::iter(packets).map(Ok).boxed()) });
        }
        let reply = self.run(sql);
        // A refused statement leaves the handler in place, and the rows with it.
        if let Some(conn) = &mut self.conn {
            conn.set_infile_handler(async { Err(mysql_async::LocalInfileError::NoHandler.into()) });
        }
        reply
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<TextRow>, Fault> {
        let rows = self.call(&self.cancel.clone(), async |conn| conn.query::<Row, _>(sql).await)?;
        Ok(rows.into_iter().map(TextRow).collect())
    }

    /// The columns that a query would give. It is not run.
    pub fn columns_of(&mut self, sql: &str) -> Result<Arc<[Column]>, Fault> {
        self.call(&self.cancel.clone(), async |conn| {
            let statement = conn.prep(&*unaltered(sql)).await?;
            if statement.num_params() > 0 {
                return Err(DriverError::MixedParams.into());
            }
            let columns = statement.columns();
            conn.close(statement).await.map(|()| columns)
        })
    }

    /// Starts a query whose rows are then [fetched](Self::fetch), and gives its columns.
    pub fn start(&mut self, sql: &str, protocol: Protocol) -> Result<Arc<[Column]>, Fault> {
        let (statement, columns) = self.call(&self.cancel.clone(), async |conn| match protocol {
            Protocol::Text => Ok((None, conn.query_iter(sql).await?.columns())),
            Protocol::Binary => {
                let statement = conn.prep(&*unaltered(sql)).await?;
                Ok((Some(statement.clone()), conn.exec_iter(statement, ()).await?.columns()))
            }
        })?;
        self.unread = Some(Unread { statement });
        Ok(columns.unwrap_or_default())
    }

    /// The same, in binary unless the query cannot be prepared, as behind some proxies.
    pub fn start_in_either_protocol(&mut self, sql: &str) -> Result<(), Fault> {
        let is_plain = matches!(unaltered(sql), Cow::Borrowed(_));
        match is_plain.then(|| self.start(sql, Protocol::Binary)) {
            Some(Err(fault @ Fault::Refused(_))) if fault.is_outage() => Err(fault),
            None | Some(Err(Fault::Refused(_))) => self.start(sql, Protocol::Text).map(drop),
            Some(started) => started.map(drop),
        }
    }

    /// Lends `each` the next rows as they come, until it has had enough or a moment has passed, so the
    /// time-out is for silence only. Tells whether there may be more. False comes only from the server's
    /// own mark for the end. After a fault the connection is closed.
    pub fn fetch(&mut self, mut each: impl FnMut(Row) -> ControlFlow<()>) -> Result<bool, Fault> {
        let Unread { statement } = self.unread.as_ref().ok_or_else(|| closed(&self.address))?;
        let (statement, cancel, started) = (statement.clone(), self.cancel.clone(), Instant::now());
        let has_more = self.call(&cancel, async |conn| {
            loop {
                let row = match statement {
                    Some(_) => QueryResult::<BinaryProtocol>::new(&mut *conn).next().await?,
                    None => QueryResult::<TextProtocol>::new(&mut *conn).next().await?,
                };
                let Some(row) = row else { return Ok(false) };
                if each(row).is_break() || started.elapsed() > POLL {
                    return Ok(true);
                }
            }
        });
        match has_more {
            Ok(true) => cancel.check().map_err(Fault::Final).map(|()| true),
            Ok(false) => {
                self.unread = None;
                self.warnings = self.conn.as_ref().map_or(0, Conn::get_warnings);
                let close = |statement| self.call(&cancel, async |conn| conn.close(statement).await);
                statement.map_or(Ok(()), close).map(|()| false)
            }
            fault => fault,
        }
        .inspect_err(|_| self.abandon())
    }

    /// The first value of a query. None if it is NULL, or there is no row.
    pub fn value<T: std::str::FromStr>(&mut self, sql: &str) -> Result<Option<T>, Fault> {
        Ok(self.query(sql)?.first().and_then(|row| row.get(0)?.parse().ok()))
    }
}

impl Drop for Connection {
    /// Without the goodbye the server would log an aborted connection.
    fn drop(&mut self) {
        // It would first have to read all the rows that are left.
        if let Some(conn) = self.conn.take().filter(|_| self.unread.is_none()) {
            drop(network::wait(GOODBYE_TIMEOUT, conn.disconnect()));
        }
    }
}

pub struct TextRow(Row);

impl TextRow {
    /// None for NULL.
    pub fn get(&self, column: impl mysql_async::prelude::ColumnIndex) -> Option<String> {
        let bytes: Vec<u8> = self.0.get_opt(column)?.ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Empty for NULL.
    pub fn text(&self, column: impl mysql_async::prelude::ColumnIndex) -> String {
        self.get(column).unwrap_or_default()
    }
}
