//! The keys that say how to reach a server, in a `[reader]` or a `[writer]`.

use std::path::{Path, PathBuf};

use rowferry_columns::Zone;
use rowferry_core::job::read_text;
use rowferry_core::units::{Strings, Switch, Timeout, choice};
use rowferry_core::{Job, Result, Section, error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, Error as _};
use serde_json::Value;

use super::address::Address;
use super::tls::{Level, Tls};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `mysql://USER:PASSWORD@HOST:PORT/DATABASE`
    url: Secret,
    /// The account, if it is not in the URL.
    user: Option<String>,
    /// The password, if it is not in the URL.
    password: Option<Secret>,
    /// A file that holds the password.
    password_file: Option<PathBuf>,
    /// Statements to run on every connection.
    #[serde(default)]
    session: Strings,
    /// Whether to encrypt, and what to verify. Default: `"preferred"`; `"required"` with `tls_cert`, and `"verify_ca"` with `tls_ca`.
    #[schemars(extend("enum" = TLS_LEVELS.map(|(name, _)| name)))]
    tls: Option<String>,
    /// The certificates to trust, in place of the public authorities.
    tls_ca: Option<PathBuf>,
    /// The client's certificate, for an account that requires one.
    tls_cert: Option<PathBuf>,
    /// Its private key. Default: the file of `tls_cert`.
    tls_key: Option<PathBuf>,
    /// How long to wait for a connection. Default: `"10s"`.
    connect_timeout: Option<Timeout>,
    /// How long to wait for each statement of rowferry's. Default: `"5m"`.
    timeout: Option<Timeout>,
    /// How long to keep trying a server that is down, or a target that is read-only. Default: `"2m"`.
    reconnect_timeout: Option<Timeout>,
}

/// The reader and the writer each describe this key, which bears on the session too.
#[derive(Deserialize)]
struct WallClocks {
    timestamp_as_datetime: Option<Switch>,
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

const TLS_LEVELS: [(&str, Level); 5] = [
    ("off", Level::Off),
    ("preferred", Level::Preferred),
    ("required", Level::Required),
    ("verify_ca", Level::VerifyCa),
    ("verify_identity", Level::VerifyIdentity),
];

#[derive(Clone)]
pub struct Server {
    pub address: Address,
    pub tls: Tls,
    pub session: Vec<String>,
    /// Whether the job takes a TIMESTAMP as the server shows it, so that sessions keep the server's zone.
    pub shows_wall_clocks: bool,
    /// The one that sessions are to take.
    pub zone: Option<NamedZone>,
    pub connect_timeout: Timeout,
    pub timeout: Timeout,
    pub reconnect_timeout: Timeout,
}

/// The job's `time_zone`.
#[derive(Clone)]
pub struct NamedZone {
    pub name: String,
    pub zone: Zone,
}

impl Server {
    pub fn read(section: &Section, job: &Job) -> Result<Self> {
        let shows_wall_clocks = section.read::<WallClocks>()?.timestamp_as_datetime.is_some_and(|switch| switch.0);
        Self::from_keys(section.read()?, shows_wall_clocks, job).map_err(|cause| section.locate(cause))
    }

    /// Reached in the same way, and with the same account unless the URL has its own.
    pub fn replica(&self, url: &str) -> Result<Self> {
        let mut address = Address::parse(url, (!url.contains('@')).then_some(&self.address.user))?;
        if address.user == self.address.user {
            address.password = address.password.or_else(|| self.address.password.clone());
        }
        Ok(Self { address, session: Vec::new(), ..self.clone() })
    }

    fn from_keys(keys: Config, shows_wall_clocks: bool, job: &Job) -> Result<Self> {
        let tls = keys.tls(&job.folder)?;
        let mut address = Address::parse(&keys.url.0, keys.user.as_deref()).map_err(|cause| cause.at_setting("url"))?;
        let from_file = keys.password_file.map(|path| read_password(&job.folder.join(path))).transpose()?;
        let mut passwords =
            [address.password.take(), keys.password.map(|secret| secret.0), from_file].into_iter().flatten();
        address.password = passwords.next();
        if passwords.next().is_some() {
            return Err(error!("the password is given twice; keep one of url's, password and password_file"));
        }

        let zone = NamedZone { name: job.settings.time_zone.clone(), zone: job.settings.zone()? };
        Ok(Self {
            address,
            tls,
            session: statements(keys.session),
            shows_wall_clocks,
            zone: (job.settings.is_time_zone_stated && !shows_wall_clocks).then_some(zone),
            connect_timeout: keys.connect_timeout.unwrap_or(Timeout::seconds(10)),
            timeout: keys.timeout.unwrap_or(Timeout::seconds(300)),
            reconnect_timeout: keys.reconnect_timeout.unwrap_or(Timeout::seconds(120)),
        })
    }
}

impl Config {
    fn tls(&self, job_folder: &Path) -> Result<Tls> {
        let read =
            |path: &Option<PathBuf>, key| path.as_ref().map(|path| read_file(&job_folder.join(path), key)).transpose();
        let authorities = read(&self.tls_ca, "tls_ca")?;
        let identity = match (read(&self.tls_cert, "tls_cert")?, read(&self.tls_key, "tls_key")?) {
            (None, Some(_)) => return Err(error!("tls_key is used only with tls_cert").at_setting("tls_key")),
            (cert, key) => cert.map(|cert| (cert.clone(), key.unwrap_or(cert))),
        };
        let (least, rule) = match (&authorities, &identity) {
            (Some(_), _) => {
                (Level::VerifyCa, Some("tls_ca is used only with tls = \"verify_ca\" or \"verify_identity\""))
            }
            (None, Some(_)) => (Level::Required, Some("tls_cert is used only with tls = \"required\" or above")),
            (None, None) => (Level::Preferred, None),
        };
        let level = self.tls.as_ref().map_or(Ok(least), |level| choice("tls", level, &TLS_LEVELS))?;
        let tls = Tls { level, authorities, identity };
        match rule {
            Some(rule) if level < least => Err(error!("{rule}").at_setting("tls")),
            Some(_) => tls.config().map(|_| tls),
            None => Ok(tls),
        }
    }
}

/// Blank ones, as from a variable with an empty default, are none.
pub fn statements(given: Strings) -> Vec<String> {
    given.0.into_iter().filter(|statement| !statement.trim().is_empty()).collect()
}

fn read_file(path: &Path, key: &str) -> Result<String> {
    read_text(path).map_err(|cause| cause.within(key).at_setting(key))
}

fn read_password(path: &Path) -> Result<String> {
    let text = read_file(path, "password_file")?;
    let password = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
    rowferry_core::secrets::register_secret("password_file", &password);
    Ok(password)
}
