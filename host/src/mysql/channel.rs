//! One connection's transactions.
//!
//! A transaction first goes by the fastest method. If the server objects to any row, it is rolled
//! back and sent again by INSERT, in halves, down to the row at fault. After a lock conflict or a
//! lost connection it starts again whole.

use super::MySqlSink;
use super::connection::{Connection, Fault};
use super::encoding::fields;
use super::methods::{DUPLICATE_KEY, Method, Setback};
use super::settings::Mode;
use crate::error::{Result, error};
use crate::network;
use crate::records::{BadRow, Record, Records};
use crate::sink::{Channel, Outcome};
use crate::tally::Tally;

const DEADLOCK: u16 = 1213;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// What servers and proxies answer when they do not allow LOAD DATA LOCAL.
const LOAD_FORBIDDEN: [u16; 4] = [1148, 1235, 3948, 4166];

/// A deadlock is found at once and passes quickly. The other faults each cost a long wait.
const ATTEMPTS_AFTER_DEADLOCKS: u32 = 30;
const ATTEMPTS_AFTER_WAITS: u32 = 6;

pub struct MySqlChannel<'a> {
    sink: &'a MySqlSink,
    connection: Connection,
    method: Method,
    has_stage: bool,
}

impl Channel for MySqlChannel<'_> {
    fn commit(&mut self, records: &Records, tally: &Tally) -> Result<Outcome> {
        let rows: Vec<Record<'_>> = records.iter().collect();
        if !self.sink.table.has_transactions {
            return self.write_for_good(&rows);
        }
        let (mut deadlocks, mut waits) = (0, 0);
        loop {
            let fault = match self.attempt(&rows) {
                Ok(outcome) => return Ok(outcome),
                Err(fault) => fault,
            };
            self.roll_back();
            match (&fault, fault.code()) {
                (_, Some(DEADLOCK)) => {
                    tally.deadlocks.add(1);
                    deadlocks += 1;
                }
                (Fault::Lost(_), _) | (_, Some(LOCK_WAIT_TIMEOUT)) => waits += 1,
                (Fault::Refused(_), _) => return Err(error!("cannot write to {}: {fault}", self.sink.settings.table)),
                _ => return Err(fault.into()),
            }
            let attempts = deadlocks + waits;
            if deadlocks == ATTEMPTS_AFTER_DEADLOCKS || waits == ATTEMPTS_AFTER_WAITS {
                let advice = if fault.code().is_some() { "see what else writes to it" } else { "check the server" };
                let table = &self.sink.settings.table;
                return Err(error!("gave up writing to {table} after {attempts} attempts: {fault}; {advice}"));
            }
            let level = if fault.code() == Some(DEADLOCK) { log::Level::Debug } else { log::Level::Warn };
            log::log!(level, "{fault}; trying the transaction again");
            tally.retries.add(1);
            network::back_off(attempts);
        }
    }
}

impl<'a> MySqlChannel<'a> {
    pub fn new(sink: &'a MySqlSink, connection: Connection) -> Self {
        Self { sink, connection, method: sink.method, has_stage: false }
    }

    fn attempt(&mut self, rows: &[Record<'_>]) -> Result<Outcome, Fault> {
        if self.connection.is_lost() {
            (self.connection, self.has_stage) = (self.sink.connect()?, false);
        }
        if self.method == Method::LoadThroughStage {
            let statements = &self.sink.statements;
            self.connection.run(if self.has_stage { &statements.empty_stage } else { &statements.create_stage })?;
            self.has_stage = true;
        }
        self.connection.run("BEGIN")?;
        let outcome = match self.method.send(self.sink, &mut self.connection, rows) {
            Ok(ignored) => Outcome::Committed { ignored },
            Err(setback) => {
                self.note(setback)?;
                self.connection.run("ROLLBACK")?;
                self.connection.run("BEGIN")?;
                self.send_in_halves(rows)?
            }
        };
        match outcome {
            Outcome::Committed { .. } => self.finish_transaction()?,
            Outcome::Refused(_) => self.roll_back(),
        }
        Ok(outcome)
    }

    /// Passes on the faults that INSERT would meet as well.
    fn note(&mut self, setback: Setback) -> Result<(), Fault> {
        match setback {
            Setback::Rows { code, .. } => log::debug!("looking for the row that the server objects to (code {code:?})"),
            Setback::Fault(fault) if fault.code().is_some_and(|code| LOAD_FORBIDDEN.contains(&code)) => {
                self.sink.say_slower(&format!("rows go by INSERT, since LOAD DATA was refused: {fault}"));
                self.method = Method::Insert;
            }
            Setback::Fault(fault) => return Err(fault),
        }
        Ok(())
    }

    fn send_in_halves(&mut self, rows: &[Record<'_>]) -> Result<Outcome, Fault> {
        let (mut pending, mut ignored) = (vec![rows], 0);
        while let Some(rows) = pending.pop() {
            self.connection.run("SAVEPOINT rowferry")?;
            match (Method::Insert.send(self.sink, &mut self.connection, rows), rows) {
                (Ok(more), _) => ignored += more,
                (Err(Setback::Fault(fault)), _) => return Err(fault),
                (Err(Setback::Rows { code, message }), [row]) => {
                    return Ok(Outcome::Refused(self.bad_row(*row, code, &message)));
                }
                (Err(Setback::Rows { .. }), _) => {
                    self.connection.run("ROLLBACK TO SAVEPOINT rowferry")?;
                    let (first, second) = rows.split_at(rows.len() / 2);
                    pending.extend([second, first]);
                }
            }
        }
        Ok(Outcome::Committed { ignored })
    }

    fn finish_transaction(&mut self) -> Result<(), Fault> {
        self.sink.id_limit.iter().try_for_each(|limit| limit.check(&mut self.connection))?;
        self.connection.commit().map_err(|fault| match fault {
            // Sending the rows again could double them.
            Fault::Lost(how) => Fault::Final(error!(
                "the connection was lost during COMMIT ({how}), so some rows may or may not be in {}; \
                 run again in mode upsert or replace, or empty the table first",
                self.sink.settings.table
            )),
            fault => fault,
        })
    }

    /// Frees the locks now. A connection that cannot is closed, which rolls back too.
    fn roll_back(&mut self) {
        if self.connection.run("ROLLBACK").is_err() {
            self.connection.abandon();
        }
    }

    /// For a table where nothing can be undone, and so nothing may be sent twice.
    fn write_for_good(&mut self, rows: &[Record<'_>]) -> Result<Outcome> {
        let cause = match Method::Insert.send(self.sink, &mut self.connection, rows) {
            Ok(ignored) => return Ok(self.finish_transaction().map(|()| Outcome::Committed { ignored })?),
            Err(Setback::Rows { message, .. }) => message,
            Err(Setback::Fault(fault)) => fault.to_string(),
        };
        let table = &self.sink.settings.table;
        Err(error!("cannot write to {table}: {cause}; with no transactions, it may hold more rows than were counted"))
    }

    fn bad_row(&self, row: Record<'_>, code: Option<u16>, message: &str) -> BadRow {
        // The server counts rows within the statement.
        let message = message.trim_end_matches(" at row 1");
        let is_named =
            |name: &str| message.ends_with(&format!("olumn '{name}'")) || message.ends_with(&format!(".`{name}`"));
        let mut columns = self.sink.mapped.columns.iter().zip(fields(row.payload()));
        let (column, field) = columns.find(|(column, _)| is_named(&column.name)).unzip();
        let advice = match (code, self.sink.settings.mode) {
            (Some(DUPLICATE_KEY), Mode::Insert) => {
                "; to allow keys that are there already, use mode upsert, replace or ignore"
            }
            _ => "",
        };
        BadRow {
            origin: row.origin(),
            column: column.map(|column| column.name.clone()),
            value: field.flatten().map(|field| String::from_utf8_lossy(field).into_owned()),
            reason: code.map_or(message.to_owned(), |code| format!("{message} (MySQL error {code}){advice}")),
        }
    }
}
