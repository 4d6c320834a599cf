//! A `mysql://` URL. No error repeats any part that could be its password.

use std::fmt::{self, Display};

use percent_encoding::percent_decode_str;
use rowferry_core::{Error, Result, error};
use url::Url;

#[derive(Clone)]
pub struct Address {
    pub user: String,
    pub password: Option<String>,
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
}

fn malformed(how: impl Display) -> Error {
    error!("url {how}; write it as mysql://USER:PASSWORD@HOST:PORT/DATABASE")
}

fn decoded(part: &str) -> Result<String> {
    percent_decode_str(part).decode_utf8().map(Into::into).map_err(|_| malformed("has a % that is not written %25"))
}

impl Address {
    /// `given_user` is one from outside the URL.
    pub fn parse(url: &str, given_user: Option<&str>) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        if !["mysql", "mariadb"].contains(&scheme.to_lowercase().trim_start_matches("jdbc:")) {
            return Err(malformed("does not start with mysql://"));
        }
        // People leave `@`, `/` and `#` in a password unescaped, so the last `@` ends it.
        let (account, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        if place.contains(['?', '#']) || account.split_once('?').is_some_and(|(_, after)| after.contains("password=")) {
            return Err(error!("url takes no options after \"?\"; use the keys tls, session and timeout instead"));
        }
        let (user, password) = account.split_once(':').map_or((account, None), |(user, rest)| (user, Some(rest)));
        let user = match given_user {
            None if user.is_empty() => return Err(malformed("names no user")),
            None => decoded(user)?,
            Some(given) if user.is_empty() => given.to_owned(),
            Some(_) => return Err(error!("the user is given twice; keep one of url's and the key user")),
        };
        let place =
            Url::parse(&format!("mysql://{place}")).map_err(|cause| malformed(format_args!("has an {cause}")))?;
        let host = place.host_str().filter(|host| !host.is_empty()).ok_or_else(|| malformed("names no host"))?;
        Ok(Self {
            user,
            password: password.filter(|password| !password.is_empty()).map(decoded).transpose()?,
            host: host.trim_matches(['[', ']']).to_owned(),
            port: place.port().unwrap_or(3306),
            database: Some(decoded(place.path().trim_matches('/'))?).filter(|name| !name.is_empty()),
        })
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_urls_as_people_write_them() {
        for (url, password, place, database) in [
            ("mysql://etl:p%40ss@db:3307/crm", Some("p@ss"), "db:3307", Some("crm")),
            (" MySQL://etl:p@s/s#?:100%@db/crm/ ", Some("p@s/s#?:100%"), "db:3306", Some("crm")),
            ("jdbc:mariadb://etl:@[::1]", None, "[::1]:3306", None),
            ("mysql://etl@db/客户", None, "db:3306", Some("客户")),
        ] {
            let address = Address::parse(url, None).unwrap();
            assert_eq!((&*address.user, address.password.as_deref()), ("etl", password), "{url}");
            assert_eq!((&*address.to_string(), address.database.as_deref()), (place, database), "{url}");
        }
    }

    #[test]
    fn errors_hold_no_password() {
        for url in [
            "etl:hunter2@db",
            "postgres://etl:hunter2@db",
            "mysql://etl:hunter2",
            "mysql://etl:hunter2@",
            "mysql://etl:hunter2@db:port",
            "mysql://etl:hunter2%ff@db",
            "mysql://etl@db/crm?password=hunter2",
            "mysql://db:3306/crm?user=etl&password=x@hunter2",
        ] {
            assert!(Address::parse(url, None).is_err_and(|cause| !cause.to_string().contains("hunter2")), "{url}");
        }
    }
}
