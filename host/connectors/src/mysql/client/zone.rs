//! The time zone of a session: setting the job's, and learning which one it has.

use rowferry_columns::Timestamp;
use rowferry_core::Section;
use rowferry_core::connector::clock::{self, SAMPLES, ServerClock};

use super::connection::Connection;
use super::server::{NamedZone, Server};
use crate::sql::fault::Fault;

/// Comes as near to the `wanted` zone as the server can, and gives the statement that did it, if any.
/// [`clock::check`] tells whether that is near enough.
pub fn set(connection: &mut Connection, wanted: &NamedZone) -> Result<Option<String>, Fault> {
    let statement = |value: &str| format!("SET time_zone = '{value}'");
    let offsets = clock::offsets_of(&wanted.zone);
    // A server knows names only once its zone tables are loaded, and reads `GMT+8` with the opposite sign.
    let is_a_name = !wanted.name.contains(['+', '-']) || wanted.name.contains('/');
    if is_a_name && connection.run_if_allowed(&statement(&wanted.name))? {
        return Ok(Some(statement(&wanted.name)));
    }
    // The zone of its machine has all the rules.
    if is_a_name && offsets_at(connection, &SAMPLES)?.as_ref() == Some(&offsets) {
        return Ok(None);
    }
    let today = statement(&clock::spell(offsets[0]));
    Ok(connection.run_if_allowed(&today)?.then_some(today))
}

/// After the job's `session`.
pub fn clock_of(connection: &mut Connection, server: &Server, section: &Section) -> Result<ServerClock, Fault> {
    let offsets = offsets_at(connection, &SAMPLES)?.unwrap_or_default();
    let is_chosen = server.shows_wall_clocks || server.session.iter().any(|sql| clock::mentions(sql, "time_zone"));
    Ok(ServerClock::new(format!("MySQL at {}", server.address), section.clone(), offsets, is_chosen))
}

/// In seconds east of UTC. None if the server does not tell.
pub fn offsets_at(connection: &mut Connection, instants: &[i64]) -> Result<Option<Vec<i64>>, Fault> {
    let shown = Vec::from_iter(instants.iter().map(|instant| format!("FROM_UNIXTIME({instant})")));
    let rows = match connection.query(&format!("SELECT {}", shown.join(","))) {
        Err(fault @ Fault::Refused(_)) if !fault.is_outage() => return Ok(None),
        rows => rows?,
    };
    let offset = |(at, instant): (usize, &i64)| Some(Timestamp::parse(&rows.first()?.get(at)?)?.seconds - instant);
    Ok(instants.iter().enumerate().map(offset).collect())
}
