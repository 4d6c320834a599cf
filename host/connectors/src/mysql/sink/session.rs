//! Puts each connection into the state that the write path relies on.

use std::collections::HashMap;
use std::time::Instant;

use rowferry_core::connector::clock::{self, Reliance, ServerClock};
use rowferry_core::{Result, error};

use super::settings::Settings;
use crate::mysql::client::{
    Connection, Connector, Family, Product, Table, quote_text, run_users_statements, unlimit, zone,
};
use crate::sql::fault::Fault;

/// The modes that say which values a table takes. Others change how SQL is read, or values stored.
const KEPT_MODES: [&str; 5] =
    ["NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ALLOW_INVALID_DATES", "ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION"];

/// What the server is like, after the job's `session`.
pub struct Session {
    /// `mysql` or `mariadb`.
    pub database: &'static str,
    product: Product,
    keeps_progress: bool,
    sql_mode: String,
    pub allows_load_data: bool,
    /// Whether the binary log takes statements, with which InnoDB refuses READ COMMITTED.
    pub logs_statements: bool,
    pub max_packet_bytes: usize,
    /// How many warnings of a statement can be read back.
    pub warnings_kept: usize,
    pub auto_increment_step: u64,
    /// Whether bulk statements reserve generated ids side by side, as by default from MySQL 8.0 on.
    pub interleaves_ids: bool,
    /// Of the session's time zone, now, in seconds.
    pub utc_offset: i32,
    /// Whether to hold the zone at that offset, so that the text of an instant has one meaning.
    /// UTC would also do, but would shift columns that default to the current time.
    pub pins_zone: bool,
    /// As it is before that.
    clock: ServerClock,
    server_id: String,
    /// Whether a crash keeps all that was committed.
    is_durable: bool,
    learnt_at: Instant,
}

impl Session {
    pub fn learn(connection: &mut Connection, connector: &Connector, settings: &Settings) -> Result<Self, Fault> {
        let product = connector.product.clone();
        run_users_statements(connection, &settings.server)?;
        unlimit(connection)?;
        keep_more_warnings(connection)?;
        let rows = connection.query(
            "SHOW VARIABLES WHERE Variable_name IN ('sql_mode', 'local_infile', 'log_bin', 'sql_log_bin', \
             'binlog_format', 'max_allowed_packet', 'max_error_count', 'auto_increment_increment', \
             'innodb_autoinc_lock_mode', 'server_id', 'innodb_flush_log_at_trx_commit')",
        )?;
        let variables: HashMap<String, String> = rows.iter().map(|row| (row.text(0), row.text(1))).collect();
        let text = |name: &str| variables.get(name).map_or("", String::as_str);
        let number = |name, usual: usize| text(name).parse().unwrap_or(usual);

        let kept_modes = text("sql_mode").split(',').filter(|mode| KEPT_MODES.contains(mode));
        // A mapped 0 in an AUTO_INCREMENT column is a value like any other.
        let sql_mode: Vec<_> = kept_modes.chain(["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"]).collect();
        let utc_offset = connection.value::<i32>("SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())")?;
        Ok(Self {
            database: if product.family == Family::MariaDb { "mariadb" } else { "mysql" },
            keeps_progress: settings.state_table.is_some(),
            sql_mode: sql_mode.join(","),
            allows_load_data: text("local_infile") == "ON" && product.is_genuine(),
            logs_statements: [text("log_bin"), text("sql_log_bin"), text("binlog_format")] == ["ON", "ON", "STATEMENT"],
            max_packet_bytes: number("max_allowed_packet", 4 << 20),
            warnings_kept: number("max_error_count", 64),
            auto_increment_step: number("auto_increment_increment", 1) as u64,
            interleaves_ids: text("innodb_autoinc_lock_mode") == "2",
            // Older servers take no offset beyond 13 hours.
            utc_offset: utc_offset.filter(|minutes| minutes.abs() <= 13 * 60).unwrap_or(0) * 60,
            pins_zone: false,
            clock: zone::clock_of(connection, &settings.server, &settings.section)?,
            product,
            server_id: text("server_id").to_owned(),
            is_durable: text("innodb_flush_log_at_trx_commit") == "1",
            learnt_at: Instant::now(),
        })
    }

    /// Comes after the job's `session`, which thus cannot undo any of it.
    pub fn apply(&self, connection: &mut Connection) -> Result<(), Fault> {
        unlimit(connection)?;
        let mut set = format!("SET sql_notes = 1, sql_mode = {}", quote_text(&self.sql_mode));
        if self.pins_zone {
            set += &format!(", time_zone = '{}'", clock::spell(self.utc_offset.into()));
        }
        connection.run(set)?;
        keep_more_warnings(connection)?;
        // Planning has refused a target that lacks these, unless it is only read.
        for statement in self.product.needs(self.keeps_progress) {
            connection.run_if_allowed(statement)?;
        }
        let isolation = if self.logs_statements { "REPEATABLE READ" } else { "READ COMMITTED" };
        connection.run(format!("SET SESSION TRANSACTION ISOLATION LEVEL {isolation}")).map(drop)
    }

    /// Whether a new connection has reached another server, or one that has restarted and is not durable.
    pub fn may_have_lost_commits(&self, connection: &mut Connection, has_transactions: bool) -> Result<bool, Fault> {
        let known_for = self.learnt_at.elapsed().as_secs();
        let uptime =
            connection.query("SHOW GLOBAL STATUS LIKE 'Uptime'")?.first().and_then(|row| row.text(1).parse().ok());
        let has_restarted = uptime.is_some_and(|uptime: u64| uptime < known_for);
        Ok(has_restarted && !(self.is_durable && has_transactions)
            || connection.value("SELECT @@server_id")?.as_ref() != Some(&self.server_id))
    }

    /// Whether `INSERT … AS new` is there. Where it is, `VALUES(column)` draws a warning.
    pub fn has_row_aliases(&self) -> bool {
        self.product.family == Family::MySql && self.product.version >= [8, 0, 19]
    }

    pub fn product(&self) -> String {
        self.product.describe()
    }

    /// With how much the job's SQL relies on it.
    pub fn clock(&self, settings: &Settings, table: &Table) -> ServerClock {
        let (mut clock, instants) = (self.clock.clone(), table.timestamp_columns());
        let all_sql = settings.pre_sql.iter().chain(&settings.post_sql).chain(&settings.condition);
        clock.reliance = all_sql.map(|sql| Reliance::of(sql, &instants)).fold(Reliance::None, Reliance::max);
        clock
    }

    /// Held at today's offset, a zone would move a mirror's slice of another season by an hour.
    pub fn check_slice(&self, settings: &Settings, table: &Table) -> Result<()> {
        let reliance = settings.condition.as_ref().map(|sql| Reliance::of(sql, &table.timestamp_columns()));
        if self.pins_zone && !self.clock.is_fixed() && reliance == Some(Reliance::Any) {
            let cause = error!(
                "where depends on the session's time zone, whose offset changes, and TIMESTAMP columns are written \
                 at a fixed one; give its times in UTC, with session = \"SET time_zone = '+00:00'\""
            );
            return Err(cause.at_setting("where"));
        }
        Ok(())
    }
}

/// Newer servers allow this only to administrators; `ignore` then writes in smaller statements.
fn keep_more_warnings(connection: &mut Connection) -> Result<(), Fault> {
    connection.run_if_allowed("SET max_error_count = 65535").map(drop)
}
