//! Sends rows by any [`Method`], all with the same result.
//!
//! LOAD DATA and INSERT IGNORE turn errors into warnings. So every statement's warnings and counts
//! are checked, and whatever is not expected is a [`SendError`].

use std::ops::RangeInclusive;

use bytes::Bytes;
use rowferry_core::Result;
use rowferry_core::connector::Mode;
use rowferry_core::rows::Record;
use rowferry_core::units::Size;

use super::statements::Statements;
use crate::mysql::client::fault::{DEADLOCK, LOCK_WAIT_TIMEOUT, refusal};
use crate::mysql::client::{Connection, Reply};
use crate::mysql::sink::encode::encoding::write_tuple;
use crate::mysql::sink::lookup::mirroring::{count_outside, lacks_character};
use crate::mysql::sink::schema::method::{Method, rows_deleted};
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const INSERT_BYTES: usize = 1 << 20;
const PACKET_BYTES: usize = 128 << 10;
/// Of a packet, for the protocol's own use.
const PACKET_OVERHEAD: usize = 16;

pub const DUPLICATE_KEY: u16 = 1062;
pub const IS_REFERENCED: u16 = 1451;
/// Deprecated syntax, and a statement that a replica might run differently.
const HARMLESS_WARNINGS: [u16; 2] = [1287, 1592];
/// Faults of a row whose SQLSTATE does not say so.
const ROW_ERRORS: [RangeInclusive<u16>; 24] = [
    // Its size, its partition, and its point's reference system.
    1118..=1118,
    1526..=1526,
    1748..=1748,
    3643..=3643,
    // A view's CHECK OPTION, a SIGNAL, a CHECK.
    1369..=1369,
    1643..=1644,
    3819..=3819,
    // A text that its character set lacks.
    1300..=1300,
    1366..=1366,
    1977..=1977,
    3854..=3854,
    3988..=3988,
    // A value that a function cannot take, in a generated column, an index, a CHECK or a trigger.
    1210..=1210,
    1256..=1259,
    1301..=1301,
    1411..=1411,
    1525..=1525,
    3513..=3514,
    3751..=3752,
    3903..=3907,
    // The same for a regular expression, and for JSON.
    1139..=1139,
    3684..=3700,
    3143..=3143,
    4035..=4046,
];
/// The SQLSTATE classes of a warning made an error, a trigger's query with no row or with several, bad data, a
/// constraint, a view's CHECK OPTION, a trigger's SIGNAL, and an unknown reference system.
const ROW_STATES: [&str; 8] = ["01", "02", "21", "22", "23", "44", "45", "SR"];

pub enum SendError {
    /// Something is wrong with at least one of the rows.
    Rows {
        code: Option<u16>,
        message: String,
    },
    Fault(Fault),
}

impl From<Fault> for SendError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(no)
                if ROW_ERRORS.iter().any(|codes| codes.contains(&no.code))
                    || ROW_STATES.iter().any(|class| no.state.starts_with(class)) =>
            {
                Self::Rows { code: Some(no.code), message: no.message }
            }
            fault => Self::Fault(fault),
        }
    }
}

fn surprise(message: String) -> SendError {
    SendError::Rows { code: None, message }
}

pub struct Sender<'a> {
    pub sink: &'a MySqlTable,
    pub mode: Mode,
    pub statements: &'a Statements,
    pub connection: &'a mut Connection,
}

impl Sender<'_> {
    /// Returns how many of the rows were ignored.
    pub fn send(&mut self, method: Method, rows: &[Record<'_>]) -> Result<usize, SendError> {
        if self.sink.settings.condition.is_none() {
            return self.send_anywhere(method, rows);
        }
        // Rows of other slices may share a key that has a NULL.
        let before = match count_outside(self.sink, self.connection, rows) {
            Err(fault) if lacks_character(&fault) => {
                return Err(surprise("the key has a character that its column's character set lacks".to_owned()));
            }
            count => count?,
        };
        let ignored = self.send_anywhere(method, rows)?;
        if count_outside(self.sink, self.connection, rows)? > before {
            return Err(surprise("the row does not meet the writer's where; filter it out, or widen that".to_owned()));
        }
        Ok(ignored)
    }

    fn send_anywhere(&mut self, method: Method, rows: &[Record<'_>]) -> Result<usize, SendError> {
        let (mode, session) = (self.mode, &self.sink.session);
        // Each ignored row is a warning, and all must be read back to be sure that none is worse.
        let most_rows = if mode == Mode::Ignore { session.warnings_kept.saturating_sub(2).max(1) } else { usize::MAX };
        let takes_new_ids = mode == Mode::Upsert && self.sink.generated_id.is_some();
        let identity = &self.sink.identity;
        let is_keyless = |row: &Record<'_>| takes_new_ids && !identity.is_in(row.payload());
        let method = if rows.iter().any(is_keyless) { Method::Insert } else { method };
        let send = |rows| match method {
            Method::Load => self.load(rows, &self.statements.load, mode),
            Method::LoadReplacing => self.load_replacing(rows),
            Method::LoadThroughStage => self.load_through_stage(rows),
            Method::Insert => self.insert_all(rows),
        };
        rows.chunks(most_rows).map(send).sum()
    }

    fn load(&mut self, rows: &[Record<'_>], sql: &str, mode: Mode) -> Result<usize, SendError> {
        let mut lines = Bytes::from(rows.iter().map(|row| row.payload()).collect::<Vec<_>>().concat());
        let packet_bytes = PACKET_BYTES.min(self.sink.session.max_packet_bytes - PACKET_OVERHEAD);
        let packets = std::iter::from_fn(|| (!lines.is_empty()).then(|| lines.split_to(packet_bytes.min(lines.len()))));
        let reply = self.connection.load(sql, packets.collect())?;
        self.audit(&reply, rows.len(), mode)
    }

    fn load_replacing(&mut self, rows: &[Record<'_>]) -> Result<usize, SendError> {
        let before = rows_deleted(self.connection)?;
        let loaded = self.load(rows, &self.statements.load_replacing, Mode::Replace);
        match loaded {
            Ok(_) if rows_deleted(self.connection)? != before => {
                Err(SendError::Rows { code: Some(IS_REFERENCED), message: "REPLACE has deleted a row".to_owned() })
            }
            loaded => loaded,
        }
    }

    fn load_through_stage(&mut self, rows: &[Record<'_>]) -> Result<usize, SendError> {
        self.load(rows, &self.statements.load, Mode::Insert)?;
        let reply = self.connection.run(&self.statements.upsert_from_stage)?;
        self.audit(&reply, rows.len(), Mode::Upsert)
    }

    fn insert_all(&mut self, rows: &[Record<'_>]) -> Result<usize, SendError> {
        let (sink, statements, is_upsert) = (self.sink, self.statements, self.mode == Mode::Upsert);
        let has_key = |row: &Record<'_>| !is_upsert || sink.identity.is_in(row.payload());
        let after = |row: &Record<'_>| if has_key(row) { &statements.insert.1 } else { &statements.after_keyless };
        rows.chunk_by(|one, other| has_key(one) == has_key(other)).map(|rows| self.insert(rows, after(&rows[0]))).sum()
    }

    fn insert(&mut self, mut rows: &[Record<'_>], after: &str) -> Result<usize, SendError> {
        let before = &self.statements.insert.0;
        let packet_bytes = self.sink.session.max_packet_bytes;
        let room = packet_bytes.saturating_sub(after.len() + PACKET_OVERHEAD);
        let mut ignored = 0;
        while !rows.is_empty() {
            let (mut sql, mut count) = (before.as_bytes().to_vec(), 0);
            for row in rows {
                let length_without = sql.len();
                sql.extend((count > 0).then_some(b','));
                write_tuple(&self.sink.encodings, row.payload(), &mut sql);
                if count > 0 && sql.len() > room.min(INSERT_BYTES) {
                    sql.truncate(length_without);
                    break;
                }
                count += 1;
            }
            if sql.len() > room {
                let (size, limit) = (Size(sql.len()), Size(packet_bytes));
                return Err(surprise(format!(
                    "the row takes {size} as SQL; raise the server's max_allowed_packet of {limit}"
                )));
            }
            sql.extend_from_slice(after.as_bytes());
            let reply = self.connection.run(sql)?;
            ignored += self.audit(&reply, count, self.mode)?;
            rows = &rows[count..];
        }
        Ok(ignored)
    }

    /// Checks that the server took the `sent` rows as they were. Returns how many it ignored.
    fn audit(&mut self, reply: &Reply, sent: usize, mode: Mode) -> Result<usize, SendError> {
        if reply.warnings > 0 {
            let warnings = self.connection.query("SHOW WARNINGS")?;
            for warning in &warnings {
                let code = warning.text(1).parse().unwrap_or(0);
                if matches!(code, DEADLOCK | LOCK_WAIT_TIMEOUT) {
                    return Err(SendError::Fault(refusal(code, String::new(), warning.text(2))));
                }
                if !(HARMLESS_WARNINGS.contains(&code) || code == DUPLICATE_KEY && mode == Mode::Ignore) {
                    return Err(SendError::Rows { code: Some(code), message: warning.text(2) });
                }
            }
            if warnings.len() < reply.warnings {
                return Err(surprise("the server keeps too few of its warnings; raise max_error_count".to_owned()));
            }
        }
        let (sent, affected) = (sent as u64, reply.affected_rows);
        let is_plausible = match mode {
            Mode::Insert | Mode::Overwrite | Mode::Mirror => affected == sent,
            Mode::Ignore => affected <= sent,
            // Each row that it deletes counts too.
            Mode::Replace => affected >= sent,
            // An update counts twice, and one that changes nothing not at all.
            Mode::Upsert => true,
        };
        if !is_plausible || reply.records.is_some_and(|records| records != sent) {
            let received = reply.records.unwrap_or(sent);
            return Err(surprise(format!(
                "of {sent} rows, the server says that it got {received} and wrote {affected}"
            )));
        }
        Ok(if mode == Mode::Ignore { (sent - affected) as usize } else { 0 })
    }
}
