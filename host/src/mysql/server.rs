//! The keys that say how to reach a server, in a `[reader]` or a `[writer]`.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, Error as _};
use serde_json::Value;

use super::address::Address;
use crate::error::{Result, error};
use crate::job::{Section, read_text};
use crate::units::{Strings, Timeout, choice};

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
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
    /// Whether to encrypt, and what to verify. Default: `"preferred"`, and `"verify_ca"` with `tls_ca`.
    #[schemars(extend("enum" = TLS_LEVELS.map(|(name, _)| name)))]
    tls: Option<String>,
    /// The certificates to trust, in place of the public authorities.
    tls_ca: Option<PathBuf>,
    /// How long to wait for a connection. Default: `"10s"`.
    connect_timeout: Option<Timeout>,
    /// How long to wait for each statement of rowferry's. Default: `"5m"`.
    timeout: Option<Timeout>,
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
pub struct Server {
    pub address: Address,
    pub tls: Tls,
    pub tls_ca: Option<String>,
    pub session: Vec<String>,
    pub connect_timeout: Timeout,
    pub timeout: Timeout,
}

impl Server {
    pub fn read(section: &Section, job_folder: &Path) -> Result<Self> {
        Self::from_keys(section.read()?, job_folder).map_err(|cause| section.locate(cause))
    }

    /// Reached in the same way, and with the same account unless the URL has its own.
    pub fn replica(&self, url: &str) -> Result<Self> {
        let mut address = Address::parse(url, (!url.contains('@')).then_some(&self.address.user))?;
        if address.user == self.address.user {
            address.password = address.password.or_else(|| self.address.password.clone());
        }
        Ok(Self { address, session: Vec::new(), ..self.clone() })
    }

    fn from_keys(keys: Keys, job_folder: &Path) -> Result<Self> {
        let mut address = Address::parse(&keys.url.0, keys.user.as_deref()).map_err(|cause| cause.at_setting("url"))?;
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
        Ok(Self {
            address,
            tls,
            tls_ca,
            session: statements(keys.session),
            connect_timeout: keys.connect_timeout.unwrap_or(Timeout::seconds(10)),
            timeout: keys.timeout.unwrap_or(Timeout::seconds(300)),
        })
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
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}
