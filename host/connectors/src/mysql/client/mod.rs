//! Reaching the server, and putting each connection into the state that the write path relies on.
//!
//! A [`connector`] makes connections, by the [`login`] that its first one found: with [`tls`] or without, and
//! perhaps through a [`relay`]. It learns the [`product`], and sets the job's [`zone`].

mod address;
mod connection;
mod connector;
pub mod fault;
pub mod login;
mod product;
pub mod relay;
pub mod server;
mod sql;
mod table;
pub mod tls;
pub mod zone;

pub use self::{address::*, connection::*, connector::*, product::*, sql::*, table::*};

use rowferry_core::error;

use crate::sql::fault::Fault;
pub use server::Server;

/// Runs the job's `session`.
pub fn run_users_statements(connection: &mut Connection, server: &Server) -> Result<(), Fault> {
    connection.run("SET NAMES utf8mb4")?;
    for (index, statement) in server.session.iter().enumerate() {
        connection.run(statement).map_err(|fault| match fault {
            Fault::Refused(_) if !fault.is_outage() => {
                Fault::Final(error!("session failed: {fault}").at_setting(format!("session[{index}]")))
            }
            fault => fault,
        })?;
    }
    // The connections of `pre_sql` and `post_sql` read and commit the run's progress too.
    if !server.session.is_empty() {
        connection
            .run_if_allowed("SET sql_select_limit = 18446744073709551615, sql_big_selects = 1, completion_type = 0")?;
    }
    Ok(())
}

/// Undoes what the server's defaults or the job's `session` have set that would hide rows or refuse statements.
pub fn unlimit(connection: &mut Connection) -> Result<(), Fault> {
    connection.run("SET NAMES utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615")?;
    connection
        .run_if_allowed("SET sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0, completion_type = 0")?;
    Ok(())
}
