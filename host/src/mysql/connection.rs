//! One connection, with a time-out on every call.

use std::fmt::{self, Display};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Row, ServerError};

use crate::crew::{POLL, Stop};
use crate::error::Error;
use crate::network;
use crate::units::Timeout;

pub const DEADLOCK: u16 = 1213;
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
const OPTION_FORBIDS: u16 = 1290;
/// A cluster that is not ready, faults of the network or of a commit, a killed statement, a read-only
/// server, and what proxies say of a server that they have lost.
const OUTAGES: [u16; 16] =
    [1047, 1158, 1159, 1160, 1161, 1180, 1317, 1792, 1836, 2002, 2003, 2006, 2013, 3100, 3101, 9001];

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);
const STREAMED_BYTES: usize = 256 << 10;
/// What the client holds for a value, beside its bytes.
const CELL_BYTES: usize = 48;

/// A limit, and the key that sets it.
pub type Limit = (Timeout, &'static str);

#[derive(Debug)]
pub enum Fault {
    /// The server said no, and the connection lives.
    Refused(ServerError),
    /// The connection is gone, and its open transaction with it.
    Lost(String),
    /// Trying again is no use.
    Final(Error),
}

impl Fault {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.code) } else { None }
    }

    pub fn is_too_many_connections(&self) -> bool {
        matches!(self.code(), Some(1040 | 1203 | 1226))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code(), Some(1044 | 1142 | 1143))
    }

    /// Whether a new connection, a little later, may fare better.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Lost(_) => true,
            Self::Refused(no) if no.code == OPTION_FORBIDS => no.message.contains("read-only"),
            Self::Refused(no) => OUTAGES.contains(&no.code) || self.is_too_many_connections(),
            Self::Final(_) => false,
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(ServerError { code, message, .. }) => write!(f, "{message} (MySQL error {code})"),
            Self::Lost(how) => f.write_str(how),
            Self::Final(cause) => cause.fmt(f),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        if let Fault::Final(cause) = fault { cause } else { Self::new(fault) }
    }
}

/// What the server said of a statement that succeeded.
pub struct Reply {
    pub affected_rows: u64,
    pub warnings: usize,
    /// How many rows it received, if it says.
    pub records: Option<u64>,
}

pub struct Connection {
    /// None once it is lost.
    conn: Option<Conn>,
    /// The server's number for it.
    pub id: u32,
    pub timeout: Limit,
    /// Whether a channel has made it ready for rows.
    pub has_written: bool,
    stop: Stop,
}

/// Waits for the client, until the limit or the stop.
fn wait<T>(call: impl Future<Output = mysql_async::Result<T>>, (limit, key): Limit, stop: &Stop) -> Result<T, Fault> {
    let stopped = async {
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(reason) = stop.check() {
                return Err(Fault::Final(reason));
            }
        }
    };
    let answered = async { call.await.map_err(classify) };
    let first = async {
        tokio::select! { answer = answered => answer, stop = stopped => stop }
    };
    network::wait(limit.0, first)
        .unwrap_or_else(|_| Err(Fault::Lost(format!("MySQL did not answer within {limit}, the writer's {key}"))))
}

fn closed() -> Fault {
    Fault::Lost("the connection is closed".to_owned())
}

fn classify(cause: mysql_async::Error) -> Fault {
    match cause {
        // Its last words, as it shuts down, or ends a killed or idle connection.
        mysql_async::Error::Server(last) if matches!(last.code, 1053 | 1927 | 3169 | 4031) => Fault::Lost(last.message),
        mysql_async::Error::Server(refusal) => Fault::Refused(refusal),
        cause => {
            let chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
            Fault::Lost(chain.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}

impl Connection {
    pub fn open(options: Opts, connect_timeout: Timeout, timeout: Timeout, stop: &Stop) -> Result<Self, Fault> {
        let conn = wait(async { Conn::new(options).await }, (connect_timeout, "connect_timeout"), stop)?;
        Ok(Self {
            id: conn.id(),
            conn: Some(conn),
            timeout: (timeout, "timeout"),
            has_written: false,
            stop: stop.clone(),
        })
    }

    fn call<T>(
        &mut self,
        stop: &Stop,
        call: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>,
    ) -> Result<T, Fault> {
        let conn = self.conn.as_mut().ok_or_else(closed)?;
        let answer = wait(call(conn), self.timeout, stop);
        if matches!(answer, Err(Fault::Lost(_) | Fault::Final(_))) {
            self.abandon();
        }
        answer
    }

    /// Closes the socket without a word.
    pub fn abandon(&mut self) {
        self.conn = None;
    }

    pub fn is_lost(&self) -> bool {
        self.conn.is_none()
    }

    pub fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<Reply, Fault> {
        let sql = sql.as_ref();
        self.call(&self.stop.clone(), async |conn| {
            conn.query_drop(sql).await?;
            // "Records: 3  Deleted: 0 …", in the server's language.
            let records = conn.info().split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
            Ok(Reply { affected_rows: conn.affected_rows(), warnings: conn.get_warnings().into(), records })
        })
    }

    /// Not cut short by the stop, since only its answer tells whether the rows are in.
    pub fn commit(&mut self) -> Result<(), Fault> {
        self.call(&Stop::default(), async |conn| conn.query_drop("COMMIT").await)
    }

    /// After a fault, the caller rolls back.
    pub fn in_transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.run("BEGIN")?;
        let done = work(self)?;
        self.commit().map(|()| done)
    }

    /// Has the server check a statement, and the account's right to it, without running it.
    pub fn rehearse(&mut self, sql: &str) -> Result<(), Fault> {
        self.call(&self.stop.clone(), async |conn| conn.prep(sql).await.map(drop))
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
        let rows = self.call(&self.stop.clone(), async |conn| conn.query::<Row, _>(sql).await)?;
        Ok(rows.into_iter().map(TextRow).collect())
    }

    /// Hands on the rows of a query as they come. The time-out is for each few of them.
    pub fn stream(&mut self, sql: &str, mut each: impl FnMut(TextRow) -> Result<(), Error>) -> Result<(), Fault> {
        let (limit, stop) = (self.timeout, self.stop.clone());
        // Dropped on a fault, since it could be used again only after reading all the other rows.
        let mut conn = self.conn.take().ok_or_else(closed)?;
        let mut result = wait(conn.query_iter(sql), limit, &stop)?;
        let mut has_more = true;
        while has_more {
            let mut rows = Vec::new();
            let some = async {
                let mut bytes = 0;
                while bytes < STREAMED_BYTES {
                    let Some(row) = result.next().await?.map(TextRow) else { return Ok(false) };
                    bytes +=
                        (0..row.0.len()).map(|at| row.bytes(at).map_or(0, <[u8]>::len) + CELL_BYTES).sum::<usize>();
                    rows.push(row);
                }
                Ok(true)
            };
            has_more = wait(some, limit, &stop)?;
            stop.check().and_then(|()| rows.into_iter().try_for_each(&mut each)).map_err(Fault::Final)?;
        }
        drop(result);
        self.conn = Some(conn);
        Ok(())
    }

    /// The first value of a query. None if it is NULL, or there is no row.
    pub fn value<T: std::str::FromStr>(&mut self, sql: &str) -> Result<Option<T>, Fault> {
        Ok(self.query(sql)?.first().and_then(|row| row.get(0)?.parse().ok()))
    }
}

impl Drop for Connection {
    /// Without the goodbye the server would log an aborted connection.
    fn drop(&mut self) {
        if let Some(conn) = self.conn.take() {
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

    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        if let mysql_async::Value::Bytes(bytes) = self.0.as_ref(column)? { Some(bytes) } else { None }
    }

    /// Empty for NULL.
    pub fn text(&self, column: impl mysql_async::prelude::ColumnIndex) -> String {
        self.get(column).unwrap_or_default()
    }
}
