//! Mode `overwrite`: the rows go into a copy of the table, which then takes its name.

use std::time::{Duration, Instant};

use rowferry_core::checkpoint::fingerprint;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, error};

use crate::mysql::client::fault::LOCK_WAIT_TIMEOUT;
use crate::mysql::client::{Connection, TableName, on_primary, quote_text, with_any_date};
use crate::mysql::sink::schema::grants::can_see_triggers;
use crate::sql::fault::Fault;

/// New queries queue behind a RENAME that waits, so it gives way after the least that servers allow.
const LOCK_WAIT_SECONDS: u32 = 1;
const PAUSE: Duration = Duration::from_secs(2);
/// A foreign key refers to the table.
const IS_REFERENCED: [u16; 3] = [1217, 1451, 3730];

pub struct Staging {
    target: TableName,
    /// Of the tables of all runs on this target.
    prefix: String,
    pub new: TableName,
    pub old: TableName,
}

impl Staging {
    pub fn new(target: &TableName, run: &str) -> Self {
        let prefix = format!("_rowferry_{}_", &fingerprint(&target.table)[..12]);
        let name = |age| TableName { table: format!("{prefix}{run}_{age}"), ..target.clone() };
        Self { target: target.clone(), new: name("new"), old: name("old"), prefix }
    }

    /// Refuses what a swap would break, and an account that could not make it.
    pub fn check_possible(connection: &mut Connection, target: &TableName) -> Result<(), Fault> {
        let refuse = |why: String| {
            let advice = "use mode upsert, or insert with a pre_sql that deletes the old rows";
            Err(Fault::Final(error!("mode overwrite cannot swap {target}: {why}; {advice}").at_setting("mode")))
        };
        let (database, table) = (quote_text(&target.database), quote_text(&target.table));
        let foreign_keys = "CONCAT(CONSTRAINT_NAME, ' of ', CONSTRAINT_SCHEMA, '.', TABLE_NAME) FROM \
                            information_schema.REFERENTIAL_CONSTRAINTS";
        for (source, [of_database, of_table], why) in [
            ("'view' FROM information_schema.VIEWS", ["TABLE_SCHEMA", "TABLE_NAME"], "it is a"),
            (foreign_keys, ["CONSTRAINT_SCHEMA", "TABLE_NAME"], "it would lose the foreign key"),
            (foreign_keys, ["UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME"], "that would break the foreign key"),
            (
                "TRIGGER_NAME FROM information_schema.TRIGGERS",
                ["EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE"],
                "it would lose the trigger",
            ),
        ] {
            let query = format!("SELECT {source} WHERE {of_database} = {database} AND {of_table} = {table}");
            if let Some(name) = connection.value::<String>(&query)? {
                return refuse(format!("{why} {name}"));
            }
        }
        // The server checks the grants before it finds that there is no such table.
        let Self { new, old, .. } = Self::new(target, "none");
        let lacking = match connection.run(format!("RENAME TABLE {} TO {}", new.quoted(), old.quoted())) {
            Err(fault) if fault.is_denied() => "CREATE, DROP, ALTER and INSERT",
            Ok(_) | Err(Fault::Refused(_)) if can_see_triggers(connection, target)? => return Ok(()),
            Ok(_) | Err(Fault::Refused(_)) => "TRIGGER, without which triggers are hidden,",
            Err(fault) => return Err(fault),
        };
        refuse(format!("it needs the grant {lacking} on all of {}", target.database))
    }

    /// Drops what earlier runs have left.
    pub fn create(&self, connection: &mut Connection) -> Result<(), Fault> {
        let left = connection.query(&format!(
            "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND TABLE_NAME LIKE {}",
            quote_text(&self.target.database),
            quote_text(&format!("{}%", self.prefix.replace('_', "\\_")))
        ))?;
        for row in left {
            self.drop(connection, &TableName { table: row.text(0), ..self.target.clone() })?;
        }
        let copy = format!("CREATE TABLE {} LIKE {}", self.new.quoted(), self.target.quoted());
        with_any_date(connection, |connection| connection.run(copy)).map(drop)
    }

    /// A digest of the table's.
    pub fn definition(connection: &mut Connection, table: &TableName) -> Result<String, Fault> {
        let shown = connection.query(&format!("SHOW CREATE TABLE {}", table.quoted()))?;
        let shown = shown.first().map(|row| row.text(1)).unwrap_or_default();
        Ok(fingerprint(String::from_iter(shown.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT=")))))
    }

    /// The target must still have this [`definition`](Self::definition).
    pub fn swap(
        &self,
        connection: &mut Connection,
        definition: &str,
        limit: Timeout,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let (target, started) = (&self.target, Instant::now());
        let [current, new, old] = [target, &self.new, &self.old].map(TableName::quoted);
        // Or the first readers would get the plans of an empty table.
        connection.run(format!("ANALYZE TABLE {new}"))?;
        connection.run(format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}"))?;
        for attempt in 0.. {
            Self::check_possible(connection, target)?;
            if on_primary(connection, |open| Self::definition(open, target))? != definition {
                return Err(Fault::Final(error!(
                    "{target} was altered during the run, and is left as it is; run again"
                )));
            }
            match connection.run(format!("RENAME TABLE {current} TO {old}, {new} TO {current}")) {
                Err(fault) if fault.code() == Some(LOCK_WAIT_TIMEOUT) => {}
                renamed => return renamed.map(drop),
            }
            if started.elapsed() > limit.0 {
                return Err(Fault::Final(error!(
                    "for {limit}, the writer's swap_timeout, others had {target} in use, and it is left as it is; \
                     end their transactions, and run again to swap"
                )));
            }
            if attempt == 0 {
                tracing::info!("others have {target} in use; trying to swap it for up to {limit}");
            }
            cancel.sleep(PAUSE).map_err(Fault::Final)?;
        }
        Ok(())
    }

    pub fn drop(&self, connection: &mut Connection, table: &TableName) -> Result<(), Fault> {
        // The job's session may have turned them off.
        connection.run("SET foreign_key_checks = 1")?;
        match connection.run(format!("DROP TABLE IF EXISTS {}", table.quoted())) {
            Err(fault) if fault.code().is_some_and(|code| IS_REFERENCED.contains(&code)) => Err(Fault::Final(error!(
                "a foreign key that this account cannot see has followed the old {} to its new name {table}; \
                 point it back, or rename that table back",
                self.target
            ))),
            dropped => dropped.map(drop),
        }
    }
}
