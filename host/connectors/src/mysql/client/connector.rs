//! Making connections to one server, and waiting for it while it is down.

use std::sync::atomic::Ordering;

use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error, ErrorKind, Result};

use super::connection::Connection;
use super::fault::classify;
use super::login::Login;
use super::product::Product;
use super::server::Server;
use super::zone;
use crate::network::wait_out;
use crate::sql::fault::Fault;

/// Undoes what a server's own defaults may do to any client. The job's `session` may set the time limits again.
const RESETS: [&str; 2] = [
    "SET sql_select_limit = 18446744073709551615",
    "SET sql_big_selects = 1, completion_type = 0 /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */",
];

#[derive(Clone)]
pub struct Connector {
    login: Login,
    address: String,
    pub product: Product,
    /// Gives a session the job's time zone.
    set_zone: Option<String>,
    connect_timeout: Timeout,
    timeout: Timeout,
    reconnect_timeout: Timeout,
    cancel: CancelToken,
}

impl Connector {
    /// A lone connection, as the server's defaults make it.
    pub fn connect_once(server: &Server, cancel: &CancelToken) -> Result<Connection, Fault> {
        Self::log_in(server, cancel).map(|(_, connection)| connection)
    }

    /// Makes the first connection, which settles how the others are made.
    pub fn first(server: &Server, cancel: &CancelToken) -> Result<(Self, Connection)> {
        let first = || {
            let (login, mut connection) = Self::log_in(server, cancel)?;
            reset(&mut connection)?;
            let connector = Self {
                login,
                address: server.address.to_string(),
                product: Product::learn(&mut connection)?,
                set_zone: server.zone.as_ref().map(|wanted| zone::set(&mut connection, wanted)).transpose()?.flatten(),
                connect_timeout: server.connect_timeout,
                timeout: server.timeout,
                reconnect_timeout: server.reconnect_timeout,
                cancel: cancel.clone(),
            };
            Ok((connector, connection))
        };
        first().map_err(|fault: Fault| {
            let advice = match fault.code() {
                Some(1044 | 1045 | 1698) => "; check the user, the password and the grants",
                Some(1049) => "; create the database first, or correct its name",
                _ => "",
            };
            let cause = match fault {
                Fault::Refused(_) => fault.advising(advice).within(format_args!("MySQL at {}", server.address)),
                fault => fault.into(),
            };
            cause.at_setting("url")
        })
    }

    fn log_in(server: &Server, cancel: &CancelToken) -> Result<(Login, Connection), Fault> {
        let address = server.address.to_string();
        let (login, conn) = Login::find(server, cancel).map_err(|fault| unreachable(&address, fault))?;
        Ok((login, Connection::new(conn, address, server.timeout, cancel)))
    }

    pub fn connect(&self) -> Result<Connection, Fault> {
        let conn = self.login.attempt(self.connect_timeout, &self.cancel).and_then(|answer| answer.map_err(classify));
        let conn = conn.map_err(|fault| unreachable(&self.address, fault))?;
        let mut connection = Connection::new(conn, self.address.clone(), self.timeout, &self.cancel);
        reset(&mut connection)?;
        self.set_zone.iter().try_for_each(|statement| connection.run(statement).map(drop))?;
        Ok(connection)
    }

    /// For `work` that makes its own connections, and does no harm when it is done again.
    pub fn persist<T, E: Into<Error>>(&self, mut work: impl FnMut() -> Result<T, E>) -> Result<T> {
        wait_out(self.reconnect_timeout, &self.cancel, || work().map_err(Into::into))
    }

    /// The same, with one limit for connecting and for each call.
    pub fn with_limits(&self, limit: Timeout, cancel: &CancelToken) -> Self {
        Self { connect_timeout: limit, timeout: limit, cancel: cancel.clone(), ..self.clone() }
    }

    pub fn describe(&self) -> String {
        format!("at {} {} TLS", self.address, if self.login.has_tls() { "with" } else { "without" })
    }
}

fn reset(connection: &mut Connection) -> Result<(), Fault> {
    RESETS.iter().try_for_each(|statement| connection.run_if_allowed(statement).map(drop))
}

fn unreachable(address: &str, fault: Fault) -> Fault {
    match fault {
        Fault::Lost(how) => Fault::Lost(format!("cannot connect to MySQL at {address}: {how}")),
        fault => fault,
    }
}

/// Does the `work` with a first connection, and again with another if the server is lost meanwhile.
pub fn with_first_connection<T>(
    server: &Server,
    cancel: &CancelToken,
    mut work: impl FnMut(Connector, Connection) -> Result<T>,
) -> Result<T> {
    wait_out(server.reconnect_timeout, cancel, || {
        let (connector, connection) = Connector::first(server, cancel)?;
        let is_in_outage = connection.is_in_outage.clone();
        work(connector, connection).map_err(|cause| match is_in_outage.load(Ordering::Relaxed) {
            true => cause.with_kind(ErrorKind::Unavailable).at_setting("url"),
            false => cause,
        })
    })
}
