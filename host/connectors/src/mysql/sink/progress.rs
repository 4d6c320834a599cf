//! The progress table's definition and statements.

use std::fmt::{self, Display};
use std::time::Duration;

use rowferry_core::checkpoint::{Acknowledgement, VERSION};
use rowferry_core::error;

use crate::mysql::client::{Connection, Table, TableName, TextRow, quote_text};
use crate::sql::dialect::{Connection as _, Lock, ProgressRow, ProgressTable, Select};
use crate::sql::fault::Fault;
use crate::sql::progress::{FINISHED, FINISHED_DAYS, SUPERSEDED, UNFINISHED_DAYS, WRITING};

const COLUMNS: &str = "job, entry, version, epoch, run, status, target, updated_at, body";
/// Unlike UNIX_TIMESTAMP(NOW()), it has no hour that comes twice.
const MICROSECONDS: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
const UPDATED_AT: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', updated_at)";
const IS_UNREPORTED: &str = "LOCATE('\"unreported\":', body)";
/// The sum keeps the server from reading a range of the key, which would lock the row after it too, and that
/// is another job's head.
const AFTER_HEAD: &str = "entry + 0 >= 1";

pub struct MySqlProgress {
    pub name: TableName,
    pub target: TableName,
}

impl Display for MySqlProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl MySqlProgress {
    /// `FROM … WHERE …` for some of a job's rows.
    fn rows(&self, job: &str, condition: &str) -> String {
        format!("FROM {} WHERE job = {} AND {condition}", self.name.quoted(), quote_text(job))
    }

    fn head_update(&self, job: &str, assignments: &str) -> String {
        format!("UPDATE {} SET {assignments} WHERE job = {} AND entry = 0", self.name.quoted(), quote_text(job))
    }
}

impl ProgressTable for MySqlProgress {
    type Connection = Connection;

    const NOT_DURABLE: &str = "innodb_flush_log_at_trx_commit other than 1";

    fn open(&self, connection: &mut Connection) -> Result<Option<String>, Fault> {
        let mut found = readiness(connection, &self.name)?;
        if matches!(found, Readiness::Missing) {
            found = match connection.run(definition(&self.name)) {
                Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Readiness::Unusable(fault.to_string()),
                created => created.and_then(|_| readiness(connection, &self.name))?,
            };
        }
        Ok(match found {
            Readiness::Usable => None,
            Readiness::Missing => Some("it is not there".to_owned()),
            Readiness::Unusable(why) => Some(why),
        })
    }

    fn read(
        &self,
        connection: &mut Connection,
        job: &str,
        rows: Select,
        lock: Lock,
    ) -> Result<Vec<ProgressRow>, Fault> {
        let body = if matches!(rows, Select::HeadWithoutBody | Select::OpenHeads) { "''" } else { "body" };
        let other_heads = |condition: String| {
            let [job, target] = [job, &self.target.to_string()].map(quote_text);
            format!(
                "FROM {} WHERE entry = 0 AND job <> {job} AND target = {target} AND ({condition})",
                self.name.quoted()
            )
        };
        let rows = match rows {
            Select::All => self.rows(job, "entry + 0 >= 0 ORDER BY entry"),
            Select::Entry(entry) => self.rows(job, &format!("entry = {entry}")),
            Select::HeadWithoutBody => self.rows(job, "entry = 0"),
            Select::OpenHeads => {
                other_heads(format!("status = '{WRITING}' OR status = '{FINISHED}' AND {IS_UNREPORTED}"))
            }
            Select::HeadsSince(time) => other_heads(format!("{UPDATED_AT} > {}", time.as_micros())),
        };
        let lock = match lock {
            Lock::None => "",
            Lock::Shared => " LOCK IN SHARE MODE",
            Lock::Exclusive => " FOR UPDATE",
        };
        let times = format!("{UPDATED_AT}, TIMESTAMPDIFF(MICROSECOND, updated_at, UTC_TIMESTAMP(6))");
        let row = |row: &TextRow| {
            let [entry, version, epoch, updated_at, idle] = [1, 2, 3, 6, 7].map(|at| row.text(at).parse().unwrap_or(0));
            let [job, run, status, body] = [0, 4, 5, 8].map(|at| row.text(at));
            let [updated_at, idle] = [updated_at, idle].map(Duration::from_micros);
            ProgressRow { job, entry, version: version as u32, epoch, run, status, updated_at, idle, body }
        };
        let query = format!("SELECT job, entry, version, epoch, run, status, {times}, {body} {rows}{lock}");
        Ok(connection.query(&query)?.iter().map(row).collect())
    }

    fn count_entries(&self, connection: &mut Connection, job: &str) -> Result<u64, Fault> {
        Ok(connection.value(&format!("SELECT COUNT(*) {} FOR UPDATE", self.rows(job, AFTER_HEAD)))?.unwrap_or(0))
    }

    fn insert(
        &self,
        connection: &mut Connection,
        job: &str,
        entry: u64,
        epoch: u64,
        body: &str,
        if_absent: bool,
    ) -> Result<(), Fault> {
        let [job, target, body] = [job, &self.target.to_string(), body].map(quote_text);
        let values = format!("{job}, {entry}, {VERSION}, {epoch}, '', '', {target}, UTC_TIMESTAMP(6), {body}");
        let otherwise = if if_absent { " ON DUPLICATE KEY UPDATE epoch = epoch" } else { "" };
        connection.run(format!("INSERT INTO {} ({COLUMNS}) VALUES ({values}){otherwise}", self.name.quoted())).map(drop)
    }

    fn raise_epoch(&self, connection: &mut Connection, job: &str) -> Result<(), Fault> {
        connection.run(self.head_update(job, &format!("epoch = GREATEST(epoch + 1, {MICROSECONDS})"))).map(drop)
    }

    fn update_head(
        &self,
        connection: &mut Connection,
        job: &str,
        status: &str,
        run_and_body: Option<(&str, &str)>,
    ) -> Result<(), Fault> {
        let mut assignments = format!("status = {}", quote_text(status));
        if let Some([run, body]) = run_and_body.map(|(run, body)| [run, body].map(quote_text)) {
            assignments += &format!(", version = {VERSION}, run = {run}, body = {body}, updated_at = UTC_TIMESTAMP(6)");
        }
        connection.run(self.head_update(job, &assignments)).map(drop)
    }

    fn delete_entries(&self, connection: &mut Connection, job: &str) -> Result<(), Fault> {
        connection.run(format!("DELETE {}", self.rows(job, AFTER_HEAD))).map(drop)
    }

    fn delete_old_jobs(&self, connection: &mut Connection) -> Result<(), Fault> {
        let is_open = format!("status IN ('{WRITING}', '{SUPERSEDED}') OR entry = 0 AND {IS_UNREPORTED}");
        let is_unleased = |epoch| format!("{epoch} < {MICROSECONDS} - {FINISHED_DAYS} * 86400000000");
        let old = format!(
            "SELECT job FROM {} GROUP BY job HAVING MAX(version) <= {VERSION} AND {} AND MAX(updated_at) < \
             UTC_TIMESTAMP() - INTERVAL IF(SUM({is_open}), {UNFINISHED_DAYS}, {FINISHED_DAYS}) DAY LIMIT 100",
            self.name.quoted(),
            is_unleased("MAX(epoch)")
        );
        for job in connection.query(&old)?.iter().map(|row| row.text(0)) {
            connection.in_transaction(|connection| {
                // Its owner may have come back meanwhile.
                let head = format!("SELECT {} {} FOR UPDATE", is_unleased("epoch"), self.rows(&job, "entry = 0"));
                if connection.value(&head)? != Some(0) {
                    connection.run(format!("DELETE {}", self.rows(&job, "TRUE")))?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn acknowledgement(
        &self,
        mut connection: Connection,
        job: &str,
        epoch: u64,
        body: &str,
    ) -> Result<Acknowledgement, Fault> {
        let statement =
            format!("{} AND epoch = {epoch}", self.head_update(job, &format!("body = {}", quote_text(body))));
        // A proxy may drop the statement of a client that has left.
        Ok(Some(match connection.is_direct()? {
            true => Box::new(move || connection.send_and_leave(&statement)),
            false => Box::new(move || drop(connection.run(&statement))),
        }))
    }
}

fn definition(name: &TableName) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS {} (
  job CHAR(32) CHARACTER SET ascii NOT NULL,
  entry BIGINT UNSIGNED NOT NULL COMMENT '0 is the run; the others are its transactions',
  version SMALLINT UNSIGNED NOT NULL,
  epoch BIGINT UNSIGNED NOT NULL,
  run VARCHAR(16) NOT NULL,
  status VARCHAR(16) NOT NULL,
  target VARCHAR(160) NOT NULL,
  updated_at DATETIME(6) NOT NULL COMMENT 'UTC',
  body MEDIUMTEXT NOT NULL,
  PRIMARY KEY (job, entry)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT 'How far the runs of rowferry have come'",
        name.quoted()
    )
}

enum Readiness {
    Usable,
    Missing,
    /// Why not.
    Unusable(String),
}

/// Looks at the table, and changes nothing.
fn readiness(connection: &mut Connection, name: &TableName) -> Result<Readiness, Fault> {
    let table = name.quoted();
    let uses = [
        format!("SELECT {COLUMNS} FROM {table}"),
        format!("INSERT INTO {table} ({COLUMNS}) VALUES ('', 0, 0, 0, '', '', '', NOW(), '')"),
        format!("UPDATE {table} SET epoch = 0"),
        format!("DELETE FROM {table}"),
    ];
    for sql in uses {
        match connection.check_statement(&sql) {
            Err(fault) if matches!(fault.code(), Some(1049 | 1146)) => return Ok(Readiness::Missing),
            Err(fault) if fault.is_denied() => return Ok(Readiness::Unusable(fault.to_string())),
            Err(fault) if fault.code() == Some(1054) => {
                return Err(Fault::Final(error!(
                    "{name} is no progress table ({fault}); set state_table to a new name"
                )));
            }
            // Any other refusal may be of preparing alone, as by a proxy.
            Ok(()) | Err(Fault::Refused(_)) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(match Table::has_transactions(connection, name)? {
        Some(true) => Readiness::Usable,
        Some(false) => Readiness::Unusable("its engine has no transactions".to_owned()),
        None => Readiness::Missing,
    })
}

/// Where progress would be kept, in words, and that table's definition unless it is ready for use.
pub fn describe(connection: &mut Connection, name: &TableName) -> Result<(String, Option<String>), Fault> {
    let place = match readiness(connection, name)? {
        Readiness::Usable => return Ok((format!("in {name}"), None)),
        Readiness::Missing => format!("in {name}, which a run creates as shown below, if it has the grant CREATE"),
        Readiness::Unusable(why) => format!("none, so a failed run cannot resume; {name} is of no use: {why}"),
    };
    Ok((place, Some(definition(name))))
}
