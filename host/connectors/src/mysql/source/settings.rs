//! The keys of a MySQL `[reader]`, checked as far as they can be without a server.

use rowferry_core::job::keys_of;
use rowferry_core::units::{Count, Strings, Switch, Timeout, choice};
use rowferry_core::{Job, Result, Section, error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::mysql::client::TableName;
use crate::mysql::client::server::{self, Server};

const ZERO_DATES: [(&str, ZeroDates); 3] =
    [("reject", ZeroDates::Reject), ("null", ZeroDates::Null), ("null_invalid", ZeroDates::NullInvalid)];

/// Which dates that are no day become NULL.
#[derive(Clone, Copy, PartialEq)]
pub enum ZeroDates {
    Reject,
    /// Those of all zeros, which stand for no date.
    Null,
    /// Also those such as 1985-06-00, which hold something.
    NullInvalid,
}

/// Those that hold for all shards.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `"null"` reads a date of all zeros as NULL, and `"null_invalid"` any that is no day of the calendar. Default: `"reject"`.
    #[schemars(extend("enum" = ZERO_DATES.map(|(name, _)| name)))]
    zero_dates: Option<String>,
    /// Whether to read TIMESTAMP as the wall clock that the server shows, and not as an instant. Default: `false`.
    timestamp_as_datetime: Option<Switch>,
    /// About how many rows a split holds. Default: 100000.
    split_rows: Option<Count>,
    /// The most connections that read from one server. Default: 16.
    connections: Option<Count>,
    /// Whether all of a server's connections must see the same snapshot. Default: `true`.
    consistent: Option<Switch>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ShardConfig {
    /// `table` or `database.table`, or a list of them.
    table: Option<Strings>,
    /// A SELECT, or a list of them.
    query: Option<Strings>,
    /// SQL expressions. Default: all columns.
    columns: Option<Strings>,
    /// An SQL condition.
    #[serde(rename = "where")]
    condition: Option<String>,
    /// The column to split by. Default: the primary key.
    split_by: Option<String>,
}

pub struct Settings {
    pub shards: Vec<Shard>,
    pub zero_dates: ZeroDates,
    pub timestamp_as_datetime: bool,
    pub split_rows: u64,
    pub connections: Option<usize>,
    pub is_consistent: bool,
}

pub struct Shard {
    pub section: Section,
    /// The first that connects is used.
    pub servers: Vec<Server>,
    /// Of these two, one is empty.
    pub tables: Vec<String>,
    pub queries: Vec<String>,
    /// Empty for all.
    pub columns: Vec<String>,
    pub condition: Option<String>,
    pub split_by: Option<String>,
}

impl Settings {
    pub fn read(job: &Job) -> Result<Self> {
        let (section, for_shards) = (&job.reader, [keys_of::<server::Config>(), keys_of::<ShardConfig>()].concat());
        let others = ["plugin", "shards"].map(str::to_owned);
        section.refuse_unknown_keys(for_shards.iter().cloned().chain(keys_of::<Config>()).chain(others))?;
        let keys: Config = section.read()?;
        let zero_dates = keys.zero_dates.as_deref().unwrap_or("reject");
        Ok(Self {
            shards: section.shards(&for_shards)?.into_iter().map(|own| Shard::read(own, job)).collect::<Result<_>>()?,
            zero_dates: choice("zero_dates", zero_dates, &ZERO_DATES).map_err(|cause| section.locate(cause))?,
            timestamp_as_datetime: keys.timestamp_as_datetime.is_some_and(|switch| switch.0),
            split_rows: keys.split_rows.map_or(100_000, |count| count.0.min(1 << 40) as u64),
            connections: keys.connections.map(|count| count.0),
            is_consistent: keys.consistent.is_none_or(|switch| switch.0),
        })
    }

    /// The longest of its servers'.
    pub fn reconnect_timeout(&self) -> Timeout {
        let servers = self.shards.iter().flat_map(|shard| &shard.servers);
        Timeout(servers.map(|server| server.reconnect_timeout.0).max().unwrap_or_default())
    }

    /// Which rows are read. How values are read is left out: correcting that after a failure must not
    /// make a new job, which would add the rows again.
    pub fn identity(&self) -> Value {
        let shard = |shard: &Shard| {
            let place = |server: &Server| (server.address.to_string(), server.address.database.clone());
            let mut places = Vec::from_iter(shard.servers.iter().map(place));
            places.sort();
            let session = shard.servers.first().map(|server| &server.session);
            json!([places, session, shard.tables, shard.queries, shard.columns, shard.condition])
        };
        json!({ "plugin": "mysql", "shards": Vec::from_iter(self.shards.iter().map(shard)) })
    }
}

impl Shard {
    fn read(section: Section, job: &Job) -> Result<Self> {
        let servers = match section.get("url") {
            Some(Value::Array(urls)) if !urls.is_empty() => {
                urls.iter().map(|url| Server::read(&section.with_value("url", url.clone()), job)).collect()
            }
            _ => Server::read(&section, job).map(|server| vec![server]),
        }?;
        let keys: ShardConfig = section.read()?;
        // A blank one, as from a variable with an empty default, is none.
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let columns = keys.columns.map(|list| list.0).filter(|list| !matches!(&list[..], [all] if all.trim() == "*"));
        let shard = Self {
            section,
            servers,
            tables: keys.table.unwrap_or_default().0,
            queries: keys.query.unwrap_or_default().0,
            columns: columns.unwrap_or_default(),
            condition: given(keys.condition),
            split_by: given(keys.split_by),
        };
        shard.check().map_err(|cause| shard.section.locate(cause))?;
        Ok(shard)
    }

    fn check(&self) -> Result<()> {
        let for_tables = [
            ("table", !self.tables.is_empty()),
            ("columns", !self.columns.is_empty()),
            ("where", self.condition.is_some()),
            ("split_by", self.split_by.is_some()),
        ];
        if let Some((key, _)) = for_tables.into_iter().find(|(_, is_given)| *is_given && !self.queries.is_empty()) {
            return Err(error!("{key} does not go with query, which is run as it is; remove one").at_setting(key));
        }
        if self.tables.is_empty() && self.queries.is_empty() {
            return Err(error!("the job does not say what to read; give table or query").at_setting("table"));
        }
        for (server, (index, table)) in
            self.servers.iter().flat_map(|one| std::iter::repeat(one).zip(self.tables.iter().enumerate()))
        {
            let name = TableName::parse(table, server.address.database.as_deref());
            name.map_err(|cause| cause.at_setting(format!("table[{index}]")))?;
        }
        Ok(())
    }
}
