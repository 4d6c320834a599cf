//! The host's keys in a MySQL `[writer]`.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Deserialize;

use super::progress::USUAL_NAME;
use super::server::{self, Server, statements};
use super::sql::TableName;
use crate::error::{Result, error};
use crate::job::{Job, Section, keys_of};
use crate::units::{Strings, Switch, Timeout, choice};

#[derive(Deserialize, JsonSchema)]
struct Keys {
    /// `table` or `database.table`.
    table: String,
    /// Whether to create the table from the source's columns, if it does not exist.
    create_table: Option<Switch>,
    /// The columns of the created table's primary key.
    #[serde(default)]
    primary_key: Strings,
    /// `insert`, `ignore`, `upsert`, `replace` or `overwrite`.
    mode: Option<String>,
    /// The target's columns by position, in place of meeting by name. `["*"]` is all of them.
    columns: Option<Strings>,
    /// Whether NULL and 0 in an AUTO_INCREMENT column take a new id.
    generate_ids: Option<Switch>,
    /// Whether a TIMESTAMP column takes a wall clock, in the zone of the server's session.
    timestamp_as_datetime: Option<Switch>,
    /// Statements to run before the first row is written.
    #[serde(default)]
    pre_sql: Strings,
    /// Statements to run after the last row is committed.
    #[serde(default)]
    post_sql: Strings,
    /// Whether `pre_sql` and `overwrite` may run although there are no rows.
    allow_empty: Option<Switch>,
    /// Whether to use LOAD DATA where the server allows it.
    load_data: Option<Switch>,
    /// How long to wait for each statement of `pre_sql` and `post_sql`.
    sql_timeout: Option<Timeout>,
    /// How long to keep trying a server that is down or read-only.
    reconnect_timeout: Option<Timeout>,
    /// How long `overwrite` keeps trying to swap a table that others have in use.
    swap_timeout: Option<Timeout>,
}

pub fn keys() -> Vec<String> {
    [keys_of::<server::Keys>(), keys_of::<Keys>()].concat()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Insert,
    Ignore,
    Upsert,
    Replace,
    Overwrite,
}

const MODES: [(&str, Mode); 5] = [
    ("insert", Mode::Insert),
    ("ignore", Mode::Ignore),
    ("upsert", Mode::Upsert),
    ("replace", Mode::Replace),
    ("overwrite", Mode::Overwrite),
];

impl Mode {
    /// Whether a row may meet its key in the table, with no error.
    pub fn meets_old_rows(self) -> bool {
        !matches!(self, Self::Insert | Self::Overwrite)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MODES[*self as usize].0)
    }
}

#[derive(Clone)]
pub struct Settings {
    pub section: Section,
    pub server: Server,
    pub table: TableName,
    pub create_table: bool,
    pub primary_key: Vec<String>,
    pub mode: Mode,
    pub columns: Option<Vec<String>>,
    pub generate_ids: bool,
    pub timestamp_as_datetime: bool,
    pub pre_sql: Vec<String>,
    pub post_sql: Vec<String>,
    pub allow_empty: bool,
    pub load_data: bool,
    pub sql_timeout: Timeout,
    pub reconnect_timeout: Timeout,
    pub swap_timeout: Timeout,
    /// None if the job wants no progress kept.
    pub state_table: Option<TableName>,
    /// Whether any column is sensitive.
    pub has_secrets: bool,
}

impl Settings {
    pub fn read(section: &Section, job: &Job) -> Result<Self> {
        let server = Server::read(section, &job.folder)?;
        Self::from_keys(section.read()?, server, section, job).map_err(|cause| section.locate(cause))
    }

    fn from_keys(keys: Keys, server: Server, section: &Section, job: &Job) -> Result<Self> {
        if keys.create_table.is_none() && !keys.primary_key.0.is_empty() {
            return Err(error!("primary_key is used only with create_table = true").at_setting("primary_key"));
        }
        let table = TableName::parse(&keys.table, server.address.database.as_deref());
        let table = table.map_err(|cause| cause.at_setting("table"))?;
        let state_table =
            Some(job.settings.state_table.as_deref().unwrap_or(USUAL_NAME)).filter(|name| !name.is_empty());
        let state_table = state_table.map(|name| TableName::parse(name, Some(&table.database))).transpose();
        Ok(Self {
            section: section.clone(),
            state_table: state_table.map_err(|cause| cause.within("settings.state_table"))?,
            has_secrets: !job.settings.sensitive.is_empty(),
            table,
            server,
            create_table: keys.create_table.is_some_and(|switch| switch.0),
            primary_key: keys.primary_key.0,
            mode: keys.mode.map_or(Ok(Mode::Insert), |mode| read_mode(&mode))?,
            columns: keys.columns.map(|names| names.0),
            generate_ids: keys.generate_ids.is_some_and(|switch| switch.0),
            timestamp_as_datetime: keys.timestamp_as_datetime.is_some_and(|switch| switch.0),
            pre_sql: statements(keys.pre_sql),
            post_sql: statements(keys.post_sql),
            allow_empty: keys.allow_empty.is_some_and(|switch| switch.0),
            load_data: keys.load_data.is_none_or(|switch| switch.0),
            sql_timeout: keys.sql_timeout.unwrap_or(Timeout::seconds(3600)),
            reconnect_timeout: keys.reconnect_timeout.unwrap_or(Timeout::seconds(120)),
            swap_timeout: keys.swap_timeout.unwrap_or(Timeout::seconds(300)),
        })
    }
}

fn read_mode(name: &str) -> Result<Mode> {
    if name.trim().eq_ignore_ascii_case("mirror") {
        let advice = "\"overwrite\" gives the same table";
        return Err(error!("this version has no mode \"{name}\"; {advice}").at_setting("mode"));
    }
    choice("mode", name, &MODES)
}
