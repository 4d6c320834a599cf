//! The host's keys in a MySQL `[writer]`.

use rowferry_core::connector::{MODES, Mode};
use rowferry_core::job::keys_of;
use rowferry_core::rows::MAX_SHARDS;
use rowferry_core::units::{Allowance, Strings, Switch, Timeout, choice};
use rowferry_core::{Job, Result, Section, error};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mysql::client::TableName;
use crate::mysql::client::server::{self, Server, statements};

const PROGRESS_TABLE: &str = "_rowferry_progress";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `table` or `database.table`.
    table: String,
    /// Whether to create the table from the source's columns, if it does not exist. Default: `false`.
    create_table: Option<Switch>,
    /// The columns of the created table's primary key.
    #[serde(default)]
    primary_key: Strings,
    /// What becomes of the rows that are there. Default: `"insert"`.
    #[schemars(extend("enum" = MODES.map(|(name, _)| name)))]
    mode: Option<String>,
    /// For `mirror`: a condition in SQL for the part of the table that the source stands for. Default: the whole table.
    r#where: Option<String>,
    /// For `mirror`: how many rows it may delete, or what share of those compared. Default: `"50%"`.
    max_deletes: Option<Allowance>,
    /// For `upsert`: whether to look rows up first, and leave out those that have not changed. Default: `true`.
    skip_unchanged: Option<Switch>,
    /// The target's columns by position, in place of meeting by name. `["*"]` is all that are visible.
    columns: Option<Strings>,
    /// Whether one channel writes in source order wherever that could show, as in generated ids; with `false`, not
    /// even for a trigger. Default: only where the rows that the table ends with may depend on it.
    keep_order: Option<Switch>,
    /// Whether NULL and 0 in an AUTO_INCREMENT column take a new id. Default: `false`.
    generate_ids: Option<Switch>,
    /// Whether a TIMESTAMP column takes a wall clock, in the zone of the server's session. Default: `false`.
    timestamp_as_datetime: Option<Switch>,
    /// Statements to run before the first row is written.
    #[serde(default)]
    pre_sql: Strings,
    /// Statements to run after the last row is committed.
    #[serde(default)]
    post_sql: Strings,
    /// Whether `pre_sql` and `overwrite` may run although there are no rows. Default: `false`.
    allow_empty: Option<Switch>,
    /// Whether to use LOAD DATA where the server allows it. Default: `true`.
    load_data: Option<Switch>,
    /// How long to wait for each statement of `pre_sql` and `post_sql`. Default: `"1h"`.
    sql_timeout: Option<Timeout>,
    /// How long `overwrite` keeps trying to swap a table that others have in use. Default: `"5m"`.
    swap_timeout: Option<Timeout>,
    /// The URLs of replicas to pause for. Without an account, they take the writer's.
    #[serde(default)]
    replicas: Strings,
    /// How far a replica may be behind. Default: `"10s"`.
    max_lag: Option<Timeout>,
    /// How long to pause for a replica. Default: `"1h"`.
    lag_timeout: Option<Timeout>,
}

/// What a shard may have of its own, beside the keys that reach its server.
pub const SHARD_KEYS: [&str; 5] = ["table", "pre_sql", "post_sql", "where", "replicas"];

pub fn keys() -> Vec<String> {
    [
        keys_of::<server::Config>(),
        keys_of::<Config>(),
        vec!["shards".to_owned()],
        keys_of::<rowferry_core::connector::RouteConfig>(),
    ]
    .concat()
}

#[derive(Clone)]
pub struct Settings {
    pub section: Section,
    pub server: Server,
    pub table: TableName,
    pub create_table: bool,
    pub primary_key: Vec<String>,
    pub mode: Mode,
    pub condition: Option<String>,
    pub max_deletes: Allowance,
    pub skip_unchanged: bool,
    /// Its place among the job's shards, if there are any.
    pub shard: Option<usize>,
    pub columns: Option<Vec<String>>,
    pub keep_order: Option<bool>,
    pub generate_ids: bool,
    pub timestamp_as_datetime: bool,
    pub pre_sql: Vec<String>,
    pub post_sql: Vec<String>,
    pub allow_empty: bool,
    pub load_data: bool,
    pub sql_timeout: Timeout,
    pub swap_timeout: Timeout,
    pub replicas: Vec<Server>,
    pub max_lag: Timeout,
    pub lag_timeout: Timeout,
    /// None if the job wants no progress kept.
    pub state_table: Option<TableName>,
    /// Whether any column is sensitive.
    pub has_secrets: bool,
    pub allows_bad_rows: bool,
}

impl Settings {
    /// One for each shard, or else one.
    pub fn read(section: &Section, job: &Job) -> Result<Vec<Self>> {
        let is_sharded = section.get("shards").is_some();
        let read = |(index, section): (usize, &Section)| {
            let server = Server::read(section, job)?;
            let settings =
                Self::from_keys(section.read()?, server, section, job).map_err(|cause| section.locate(cause))?;
            Ok(Self { shard: is_sharded.then_some(index), ..settings })
        };
        let shards = section.shards(&[keys_of::<server::Config>(), SHARD_KEYS.map(str::to_owned).into()].concat())?;
        if shards.len() > MAX_SHARDS {
            return Err(section.locate(error!("a job may have at most {MAX_SHARDS} shards").at_setting("shards")));
        }
        shards.iter().enumerate().map(read).collect()
    }

    /// A condition for the rows that the source stands for. The line break ends a comment.
    pub fn slice(&self) -> String {
        self.condition.as_ref().map_or("TRUE".to_owned(), |condition| format!("({condition}\n)"))
    }

    fn from_keys(keys: Config, server: Server, section: &Section, job: &Job) -> Result<Self> {
        let mode = keys.mode.map_or(Ok(Mode::Insert), |mode| choice("mode", &mode, &MODES))?;
        for (key, is_given) in [("where", keys.r#where.is_some()), ("max_deletes", keys.max_deletes.is_some())] {
            if is_given && mode != Mode::Mirror {
                return Err(error!("{key} is used only with mode = \"mirror\"").at_setting(key));
            }
        }
        if keys.r#where.as_ref().is_some_and(|condition| condition.trim().is_empty()) {
            return Err(error!("where is empty; to mirror the whole table, leave it out").at_setting("where"));
        }
        let keep_order = keys.keep_order.map(|switch| switch.0);
        if keep_order == Some(true) && mode == Mode::Mirror {
            return Err(error!("a mirror writes in the order of its key; remove keep_order").at_setting("keep_order"));
        }
        let replica = |(index, url): (usize, &String)| {
            server.replica(url).map_err(|cause| cause.at_setting(format!("replicas[{index}]")))
        };
        let replicas = keys.replicas.0.iter().enumerate().map(replica).collect::<Result<_>>()?;
        if keys.create_table.is_none() && !keys.primary_key.0.is_empty() {
            return Err(error!("primary_key is used only with create_table = true").at_setting("primary_key"));
        }
        let table = TableName::parse(&keys.table, server.address.database.as_deref());
        let table = table.map_err(|cause| cause.at_setting("table"))?;
        let state_table =
            Some(job.settings.state_table.as_deref().unwrap_or(PROGRESS_TABLE)).filter(|name| !name.is_empty());
        let state_table = state_table.map(|name| TableName::parse(name, Some(&table.database))).transpose();
        Ok(Self {
            section: section.clone(),
            state_table: state_table.map_err(|cause| cause.within("settings.state_table"))?,
            has_secrets: !job.settings.sensitive.is_empty(),
            allows_bad_rows: !job.settings.max_rejects.is_none(),
            table,
            server,
            create_table: keys.create_table.is_some_and(|switch| switch.0),
            primary_key: keys.primary_key.0,
            mode,
            condition: keys.r#where,
            max_deletes: keys.max_deletes.unwrap_or(Allowance::HALF),
            skip_unchanged: keys.skip_unchanged.is_none_or(|switch| switch.0),
            shard: None,
            replicas,
            max_lag: keys.max_lag.unwrap_or(Timeout::seconds(10)),
            lag_timeout: keys.lag_timeout.unwrap_or(Timeout::seconds(3600)),
            columns: keys.columns.map(|names| names.0),
            keep_order,
            generate_ids: keys.generate_ids.is_some_and(|switch| switch.0),
            timestamp_as_datetime: keys.timestamp_as_datetime.is_some_and(|switch| switch.0),
            pre_sql: statements(keys.pre_sql),
            post_sql: statements(keys.post_sql),
            allow_empty: keys.allow_empty.is_some_and(|switch| switch.0),
            load_data: keys.load_data.is_none_or(|switch| switch.0),
            sql_timeout: keys.sql_timeout.unwrap_or(Timeout::seconds(3600)),
            swap_timeout: keys.swap_timeout.unwrap_or(Timeout::seconds(300)),
        })
    }
}
