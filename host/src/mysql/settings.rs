//! The host's keys in a MySQL `[writer]`.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, Error as _};
use serde_json::Value;

use super::address::Address;
use super::progress::USUAL_NAME;
use super::sql::TableName;
use crate::error::{Result, error, suggestion};
use crate::job::{Job, Section, read_text};
use crate::units::{Strings, Switch, Timeout};

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// `mysql://USER:PASSWORD@HOST:PORT/DATABASE`
    url: Secret,
    /// The password, if it is not in the URL.
    password: Option<Secret>,
    /// A file that holds the password.
    password_file: Option<PathBuf>,
    /// `table` or `database.table`.
    table: String,
    /// Whether to create the table from the source's columns, if it does not exist.
    create_table: Option<Switch>,
    /// The columns of the created table's primary key.
    #[serde(default)]
    primary_key: Strings,
    /// `insert`, `ignore`, `upsert`, `replace` or `overwrite`.
    mode: Option<String>,
    /// The target's columns by position, in place of meeting by name.
    columns: Option<Strings>,
    /// Statements to run before the first row is written.
    #[serde(default)]
    pre_sql: Strings,
    /// Statements to run after the last row is committed.
    #[serde(default)]
    post_sql: Strings,
    /// Statements to run on every connection.
    #[serde(default)]
    session: Strings,
    /// Whether `pre_sql` and `overwrite` may run although there are no rows.
    allow_empty: Option<Switch>,
    /// `off`, `preferred`, `required`, `verify_ca` or `verify_identity`.
    tls: Option<String>,
    /// The certificates to trust, in place of the public authorities.
    tls_ca: Option<PathBuf>,
    /// Whether to use LOAD DATA where the server allows it.
    load_data: Option<Switch>,
    /// How long to wait for a connection.
    connect_timeout: Option<Timeout>,
    /// How long to wait for each statement of rowferry's.
    timeout: Option<Timeout>,
    /// How long to wait for each statement of `pre_sql` and `post_sql`.
    sql_timeout: Option<Timeout>,
    /// How long to keep trying a server that is down or read-only.
    reconnect_timeout: Option<Timeout>,
    /// How long `overwrite` keeps trying to swap a table that others have in use.
    swap_timeout: Option<Timeout>,
}

/// A string that not even the error about its type may show.
#[derive(JsonSchema)]
struct Secret(String);

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(secret) => Ok(Self(secret)),
            _ => Err(D::Error::custom("expected a string; put it in quotes")),
        }
    }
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tls {
    Off,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

const TLS_LEVELS: [(&str, Tls); 5] = [
    ("off", Tls::Off),
    ("preferred", Tls::Preferred),
    ("required", Tls::Required),
    ("verify_ca", Tls::VerifyCa),
    ("verify_identity", Tls::VerifyIdentity),
];

#[derive(Clone)]
pub struct Settings {
    pub section: Section,
    pub address: Address,
    pub table: TableName,
    pub create_table: bool,
    pub primary_key: Vec<String>,
    pub mode: Mode,
    pub columns: Option<Vec<String>>,
    pub pre_sql: Vec<String>,
    pub post_sql: Vec<String>,
    pub session: Vec<String>,
    pub allow_empty: bool,
    pub tls: Tls,
    pub tls_ca: Option<String>,
    pub load_data: bool,
    pub connect_timeout: Timeout,
    pub timeout: Timeout,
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
        Self::from_keys(section.read()?, section, job).map_err(|cause| section.locate(cause))
    }

    fn from_keys(keys: Keys, section: &Section, job: &Job) -> Result<Self> {
        let job_folder = &job.folder;
        let mut address = Address::parse(&keys.url.0).map_err(|cause| cause.at_setting("url"))?;
        let from_file = keys.password_file.map(|path| read_password(&job_folder.join(path))).transpose()?;
        let mut passwords =
            [address.password.take(), keys.password.map(|secret| secret.0), from_file].into_iter().flatten();
        address.password = passwords.next();
        if passwords.next().is_some() {
            return Err(error!("the password is given twice; keep one of url's, password and password_file"));
        }

        let tls_ca = keys.tls_ca.map(|path| read_file(&job_folder.join(path), "tls_ca")).transpose()?;
        let usual_tls = if tls_ca.is_some() { Tls::VerifyCa } else { Tls::Preferred };
        let tls = keys.tls.map_or(Ok(usual_tls), |level| choice("tls", &level, &TLS_LEVELS))?;
        if tls_ca.is_some() && !matches!(tls, Tls::VerifyCa | Tls::VerifyIdentity) {
            return Err(error!("tls_ca is used only with tls = \"verify_ca\" or \"verify_identity\"").at_setting("tls"));
        }
        if keys.create_table.is_none() && !keys.primary_key.0.is_empty() {
            return Err(error!("primary_key is used only with create_table = true").at_setting("primary_key"));
        }
        let table = TableName::parse(&keys.table, address.database.as_deref());
        let table = table.map_err(|cause| cause.at_setting("table"))?;
        let state_table =
            Some(job.settings.state_table.as_deref().unwrap_or(USUAL_NAME)).filter(|name| !name.is_empty());
        let state_table = state_table.map(|name| TableName::parse(name, Some(&table.database))).transpose();
        Ok(Self {
            section: section.clone(),
            state_table: state_table.map_err(|cause| cause.within("settings.state_table"))?,
            has_secrets: !job.settings.sensitive.is_empty(),
            table,
            address,
            create_table: keys.create_table.is_some_and(|switch| switch.0),
            primary_key: keys.primary_key.0,
            mode: keys.mode.map_or(Ok(Mode::Insert), |mode| read_mode(&mode))?,
            columns: keys.columns.map(|names| names.0),
            pre_sql: statements(keys.pre_sql),
            post_sql: statements(keys.post_sql),
            session: statements(keys.session),
            allow_empty: keys.allow_empty.is_some_and(|switch| switch.0),
            tls,
            tls_ca,
            load_data: keys.load_data.is_none_or(|switch| switch.0),
            connect_timeout: keys.connect_timeout.unwrap_or(Timeout::seconds(10)),
            timeout: keys.timeout.unwrap_or(Timeout::seconds(300)),
            sql_timeout: keys.sql_timeout.unwrap_or(Timeout::seconds(3600)),
            reconnect_timeout: keys.reconnect_timeout.unwrap_or(Timeout::seconds(120)),
            swap_timeout: keys.swap_timeout.unwrap_or(Timeout::seconds(300)),
        })
    }
}

/// Blank ones, as from a variable with an empty default, are none.
fn statements(given: Strings) -> Vec<String> {
    given.0.into_iter().filter(|statement| !statement.trim().is_empty()).collect()
}

fn read_mode(name: &str) -> Result<Mode> {
    if name.trim().eq_ignore_ascii_case("mirror") {
        let advice = "\"overwrite\" gives the same table";
        return Err(error!("this version has no mode \"{name}\"; {advice}").at_setting("mode"));
    }
    choice("mode", name, &MODES)
}

fn choice<T: Copy>(key: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let spelling = given.trim().to_lowercase().replace('-', "_");
    choices.iter().find(|(name, _)| *name == spelling).map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let advice = suggestion(given, names.clone()).unwrap_or_else(|| format!("; use one of {}", names.join(", ")));
        error!("{key} cannot be \"{given}\"{advice}").at_setting(key)
    })
}

fn read_file(path: &Path, key: &str) -> Result<String> {
    read_text(path).map_err(|cause| cause.within(key).at_setting(key))
}

fn read_password(path: &Path) -> Result<String> {
    let text = read_file(path, "password_file")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}
