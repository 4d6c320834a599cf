//! Sending rows within a transaction.
//!
//! They first go by the fastest [`Method`]. If the server objects to any row, the transaction is rolled
//! back and sent again by INSERT, in halves, down to the rows at fault.

mod rejections;
mod sender;
pub mod statements;

use std::collections::HashMap;

use rowferry_core::connector::{Action, CommitResult, Mode, Tolerance};
use rowferry_core::rows::{Record, is_unique};
use rowferry_core::{Result, error};

use super::lookup::{mirroring, skip_unchanged};
use super::schema::foreign_keys;
use super::schema::identity::Identity;
use super::schema::method::Method;
use super::table::MySqlTable;
use crate::mysql::client::{Connection, TableName, with_any_date};
use crate::sql::bisect;
use crate::sql::dialect::RowWriter;
use crate::sql::fault::{Class, Fault};
use sender::{DUPLICATE_KEY, IS_REFERENCED, SendError, Sender};
use statements::Statements;

const NO_PARENT: [u16; 2] = [1216, 1452];

pub struct Writer<'a> {
    sink: &'a MySqlTable,
    /// The target, or its staging copy.
    table: TableName,
    action: Action,
    mode: Mode,
    method: Method,
    statements: Statements,
}

impl RowWriter<Connection> for Writer<'_> {
    fn prepare(&mut self, connection: &mut Connection, is_new_connection: bool) -> Result<(), Fault> {
        match self.method {
            Method::LoadThroughStage if is_new_connection => {
                with_any_date(connection, |connection| connection.run(&self.statements.create_stage)).map(drop)
            }
            Method::LoadThroughStage => connection.run(&self.statements.empty_stage).map(drop),
            _ => Ok(()),
        }
    }

    fn write(
        &mut self,
        connection: &mut Connection,
        replaced: Option<&[Record<'_>]>,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let sink = self.sink;
        if !sink.table.has_transactions {
            return self.write_for_good(connection, rows);
        }
        let result = match (self.action, replaced) {
            (Action::Delete, _) => self.delete(connection, rows, tolerance)?,
            (_, Some(old)) => {
                mirroring::delete(sink, connection, old)?;
                self.send_in_halves(connection, rows, Tolerance::of(u64::MAX), CommitResult::default())?
            }
            _ if sink.skips_unchanged() => {
                let changed = skip_unchanged::changed(sink, connection, rows)?;
                CommitResult { unchanged: rows.len() - changed.len(), ..self.send(connection, &changed, tolerance)? }
            }
            _ if matches!(self.mode, Mode::Insert | Mode::Overwrite) => {
                self.send_each_key_once(connection, rows, tolerance)?
            }
            _ => self.send(connection, rows, tolerance)?,
        };
        if result.rejections.len() as u64 <= tolerance.bad_rows {
            self.check_ids(connection)?;
        }
        Ok(result)
    }
}

impl<'a> Writer<'a> {
    pub fn new(sink: &'a MySqlTable, table: TableName, action: Action) -> Self {
        sink.slower_because.iter().for_each(|why| sink.say_slower(why));
        // It may replace no row, and so the server must object where it would.
        let mode = if sink.cascade.is_some() { Mode::Insert } else { sink.settings.mode.for_action(action) };
        let statements = Statements::new(&table, mode, &sink.mapped, &sink.encodings, &sink.identity, &sink.session);
        let method = match action {
            Action::Write => sink.method,
            Action::Update => sink.update_method,
            Action::Delete => Method::Insert,
        };
        Self { sink, table, action, mode, method, statements }
    }

    /// Refuses only rows that others refer to, and only if it `tolerates` any.
    fn delete(
        &self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let (sink, mut result) = (self.sink, CommitResult::default());
        match mirroring::delete(sink, connection, rows) {
            Err(fault) if fault.code() == Some(IS_REFERENCED) && tolerance.bad_rows > 0 => {}
            deleted => return deleted.map(|()| result),
        }
        connection.run("ROLLBACK")?;
        connection.run("BEGIN")?;
        for row in rows {
            match mirroring::delete(sink, connection, &[*row]) {
                Err(Fault::Refused(no)) if no.code == IS_REFERENCED => {
                    result.rejections.push(rejections::of(sink, &self.table, *row, Some(no.code), &no.message));
                }
                deleted => deleted?,
            }
        }
        Ok(result)
    }

    /// The sort has brought a key's rows together, so the server need not refuse each repeat in its turn.
    fn send_each_key_once(
        &mut self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let is_repeat = |one: &Record<'_>, other: &Record<'_>| one.key() == other.key() && is_unique(one.key());
        let (sink, firsts) = (self.sink, Vec::from_iter(rows.chunk_by(is_repeat).map(|rows| rows[0])));
        let mut result = self.send(connection, &firsts, tolerance)?;
        if firsts.len() == rows.len() || result.rejections.len() as u64 > tolerance.bad_rows {
            return Ok(result);
        }
        // Whether each has met its key. If it was refused for another cause, the next may yet take the key.
        let refused = HashMap::<_, _>::from_iter(
            result
                .rejections
                .iter()
                .map(|rejection| (rejection.rank.clone(), rejections::has_met_key(sink, rejection))),
        );
        let mut undecided = Vec::new();
        for rows in rows.chunk_by(is_repeat) {
            match refused.get(rows[0].rank()) {
                Some(false) => undecided.extend_from_slice(&rows[1..]),
                _ => result.rejections.extend(rows[1..].iter().map(|row| rejections::of_repeat(sink, *row))),
            }
        }
        let mut result = self.send_in_halves(connection, &undecided, tolerance, result)?;
        let places = HashMap::<_, _>::from_iter(rows.iter().enumerate().map(|(place, row)| (row.rank(), place)));
        result.rejections.sort_by_cached_key(|rejection| places.get(&rejection.rank[..]).copied());
        Ok(result)
    }

    fn send(
        &mut self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        match self.sender(connection).send(self.method, rows) {
            Ok(ignored) => Ok(CommitResult { ignored, ..CommitResult::default() }),
            Err(error) => {
                self.note(error)?;
                connection.run("ROLLBACK")?;
                connection.run("BEGIN")?;
                self.send_in_halves(connection, rows, tolerance, CommitResult::default())
            }
        }
    }

    fn check_ids(&self, connection: &mut Connection) -> Result<(), Fault> {
        self.sink.id_limit.iter().try_for_each(|limit| limit.check(connection))
    }

    fn sender<'s>(&'s self, connection: &'s mut Connection) -> Sender<'s> {
        Sender { sink: self.sink, mode: self.mode, statements: &self.statements, connection }
    }

    /// Passes on the faults that INSERT would meet as well.
    fn note(&mut self, error: SendError) -> Result<(), Fault> {
        match error {
            SendError::Rows { code: Some(IS_REFERENCED), .. } if self.method == Method::LoadReplacing => {
                self.sink.say_slower("rows go by INSERT, since a foreign key refers to the table");
                self.method = Method::Insert;
            }
            SendError::Rows { code, .. } => {
                tracing::debug!("looking for the row that the server objects to (code {code:?})")
            }
            // Each server and proxy has its own way to forbid it. INSERT meets the real fault, if there is one.
            SendError::Fault(fault @ Fault::Refused(_))
                if self.method != Method::Insert && matches!(fault.class(), Class::Denied | Class::Other) =>
            {
                self.sink.say_slower(&format!("rows go by INSERT, since LOAD DATA was refused: {fault}"));
                self.method = Method::Insert;
            }
            SendError::Fault(fault) => return Err(fault),
        }
        Ok(())
    }

    /// Adds to a `result`.
    fn send_in_halves(
        &self,
        connection: &mut Connection,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
        result: CommitResult,
    ) -> Result<CommitResult, Fault> {
        let send =
            |connection: &mut Connection, rows: &[Record<'_>]| match self.sender(connection).send(Method::Insert, rows)
            {
                Ok(ignored) => Ok(Ok(ignored)),
                Err(SendError::Rows { code, message }) => Ok(Err((code, message))),
                Err(SendError::Fault(fault)) => Err(fault),
            };
        bisect(connection, rows, tolerance, result, send, |row, (code, message)| {
            match self.sink.cascade.as_ref().filter(|_| code == Some(DUPLICATE_KEY)) {
                Some(foreign_key) => Err(Fault::Final(foreign_keys::cascade_error(&self.sink.settings, foreign_key))),
                None => {
                    Ok((rejections::of(self.sink, &self.table, row, code, &message), self.is_blocked(code, &message)))
                }
            }
        })
    }

    /// Whether the row might be taken once another has been written.
    fn is_blocked(&self, code: Option<u16>, message: &str) -> bool {
        self.mode == Mode::Upsert && (code == Some(DUPLICATE_KEY) || Identity::is_mismatch(code, message))
            || self.sink.has_parents && code.is_some_and(|code| NO_PARENT.contains(&code))
    }

    /// For a table where nothing can be undone, and so nothing may be sent twice.
    fn write_for_good(&self, connection: &mut Connection, rows: &[Record<'_>]) -> Result<CommitResult, Fault> {
        let sent = self.sender(connection).send(Method::Insert, rows).and_then(|ignored| {
            self.check_ids(connection)?;
            Ok(CommitResult { ignored, ..CommitResult::default() })
        });
        sent.map_err(|error| {
            let cause = match error {
                SendError::Rows { code, message } => rejections::reason(self.sink, code, &message),
                SendError::Fault(fault) => fault.to_string(),
            };
            let table = &self.sink.settings.table;
            Fault::Final(error!(
                "cannot write to {table}: {cause}; with no transactions, it may hold more rows than were counted"
            ))
        })
    }
}
