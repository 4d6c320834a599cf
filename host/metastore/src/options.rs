use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};

const DEFAULT_PORT: u16 = 9083;

/// Where the metastore is, and who we are to it.
#[derive(Clone, Debug)]
pub struct Options {
    /// `thrift://host:port` of each server, tried in order. An entry may hold several with commas between them,
    /// as `hive.metastore.uris` does.
    pub uris: Vec<String>,
    /// The name shown beside our locks and, without Kerberos, the user that the metastore acts for.
    pub user: String,
    /// How to authenticate, if the metastore is secured.
    pub kerberos: Option<Kerberos>,
    /// The longest that one call to one server may take.
    pub timeout: Duration,
    /// The longest to wait for a read lock while a statement holds the table exclusively.
    pub lock_wait: Duration,
    /// How long to go on trying while no server can be reached.
    pub outage_wait: Duration,
}

impl Options {
    /// No Kerberos, two minutes for a call and five for a lock, and no wait for a server that is down.
    pub fn new(uris: impl IntoIterator<Item = impl Into<String>>, user: impl Into<String>) -> Self {
        Self {
            uris: uris.into_iter().map(Into::into).collect(),
            user: user.into(),
            kerberos: None,
            timeout: Duration::from_secs(120),
            lock_wait: Duration::from_secs(300),
            outage_wait: Duration::ZERO,
        }
    }

    pub(crate) fn addresses(&self) -> Result<Vec<Address>> {
        let uris = self.uris.iter().flat_map(|uris| uris.split(',')).map(str::trim).filter(|uri| !uri.is_empty());
        let addresses = uris.map(Address::parse).collect::<Result<Vec<_>>>()?;
        if addresses.is_empty() {
            return Err(Error::InvalidOptions("no metastore is named; give one as thrift://host:9083".into()));
        }
        Ok(addresses)
    }
}

/// Kerberos credentials. The system's `libgssapi_krb5` and `krb5.conf` do the work.
#[derive(Clone, Debug)]
pub struct Kerberos {
    /// The metastore's principal, such as `hive/_HOST@EXAMPLE.COM`. `_HOST` stands for the URI's host.
    pub service_principal: String,
    /// Our principal; by default the keytab's first, or the ticket cache's.
    pub principal: Option<String>,
    /// Where our keys are. Without it the ticket cache is used, as `kinit` left it.
    pub keytab: Option<PathBuf>,
}

impl Kerberos {
    pub(crate) fn service_at(&self, address: &Address) -> String {
        self.service_principal.replace("/_HOST", &format!("/{}", address.host.to_lowercase()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    fn parse(uri: &str) -> Result<Self> {
        Self::try_parse(uri).ok_or_else(|| {
            // A JDBC URL given by mistake may carry a password.
            let shown = if uri.contains(['@', ';', '?']) { "the address".into() } else { format!("`{uri}`") };
            Error::InvalidOptions(format!(
                "{shown} is not a metastore URI; write thrift://host:9083, as in hive.metastore.uris"
            ))
        })
    }

    fn try_parse(uri: &str) -> Option<Self> {
        let (scheme, rest) = uri.split_once("://").unwrap_or(("thrift", uri));
        let rest = rest.trim_end_matches('/');
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if !rest.ends_with(']') => (host, port.parse().ok()?),
            _ => (rest, DEFAULT_PORT),
        };
        let (host, marks) = match host.strip_prefix('[') {
            Some(inner) => (inner.strip_suffix(']')?, ":."),
            None => (host, ".-_"),
        };
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        (is_host && scheme.eq_ignore_ascii_case("thrift")).then(|| Self { host: host.into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_read_as_people_write_them() {
        let options = Options::new(["thrift://a:1, THRIFT://b.example.com/,", "c:2", "thrift://[::1]:3", "[::2]"], "");
        let addresses: Vec<_> = options.addresses().unwrap().iter().map(Address::to_string).collect();
        assert_eq!(addresses, ["a:1", "b.example.com:9083", "c:2", "[::1]:3", "[::2]:9083"]);
    }

    #[test]
    fn other_uris_are_refused_without_their_passwords() {
        for uri in
            ["", "http://a:1", "thrift://", "a:99999", "thrift://u:secret@a", "jdbc:hive2://a:1/;password=secret"]
        {
            let message = Options::new([uri], "").addresses().unwrap_err().to_string();
            assert!(message.contains("thrift://host:9083") && !message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn the_host_is_filled_in_in_lower_case() {
        let kerberos = Kerberos { service_principal: "hive/_HOST@MY_HOST.COM".into(), principal: None, keytab: None };
        let address = Address::parse("thrift://HMS.Example.com").unwrap();
        assert_eq!(kerberos.service_at(&address), "hive/hms.example.com@MY_HOST.COM");
    }
}
