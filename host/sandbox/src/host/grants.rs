//! What a job lets one plugin reach: hosts, read-only folders and environment variables.

use std::path::{Component, Path, PathBuf};

use rowferry_core::units::{Strings, Timeout};
use rowferry_core::{Error, Result, error, secrets};
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Origin, Url};

const HTTP_TIMEOUT: Timeout = Timeout::seconds(60);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Hosts, as `https://host:port`. The scheme and the port may be left out.
    http: Strings,
    /// How long one request may take. Default: `"60s"`.
    http_timeout: Option<Timeout>,
    /// Folders that it may read, with all below them.
    folders: Strings,
    /// Names of environment variables.
    env: Strings,
}

#[derive(Default)]
pub struct Grants {
    origins: Vec<Origin>,
    http_timeout: Option<Timeout>,
    /// Each as the job spells it, and where it really is.
    pub folders: Vec<(String, PathBuf)>,
    pub variables: Vec<(String, Option<String>)>,
}

/// Stops the plugin, so that it cannot take the refusal for an empty answer and go on.
fn not_granted(what: std::fmt::Arguments<'_>, key: &str) -> Error {
    error!("asked for {what}, which the job does not grant; if you trust it with that, add it to grants.{key}")
}

impl Grants {
    pub fn new(keys: Config, job_folder: &Path) -> Result<Self> {
        let folder = |spelling: String| match job_folder.join(&spelling).canonicalize() {
            Ok(real) if real.is_dir() && !spelling.is_empty() => Ok((spelling, real)),
            _ => Err(error!("grants.folders has \"{spelling}\", which is no folder").at_setting("grants.folders")),
        };
        let variable = |name: String| {
            let value = std::env::var(&name).ok().inspect(|value| secrets::register_secret(&name, value));
            (name, value)
        };
        Ok(Self {
            origins: keys.http.0.iter().map(|host| origin(host)).collect::<Result<_>>()?,
            http_timeout: keys.http_timeout,
            folders: keys.folders.0.into_iter().map(folder).collect::<Result<_>>()?,
            variables: keys.env.0.into_iter().map(variable).collect(),
        })
    }

    /// The end of a line of the plan.
    pub fn describe(&self) -> String {
        let hosts = self.origins.iter().map(Origin::ascii_serialization);
        let folders = self.folders.iter().map(|(_, real)| real.display().to_string());
        let all = Vec::from_iter(hosts.chain(folders).chain(self.variables.iter().map(|(name, _)| format!("${name}"))));
        if all.is_empty() { String::new() } else { format!(", granted {}", all.join(", ")) }
    }

    pub fn variable(&self, name: &str) -> Result<Option<String>> {
        let granted = self.variables.iter().find(|(granted, _)| granted == name);
        Ok(granted.ok_or_else(|| not_granted(format_args!("the variable {name}"), "env"))?.1.clone())
    }

    pub fn http_timeout(&self) -> Timeout {
        self.http_timeout.unwrap_or(HTTP_TIMEOUT)
    }

    pub fn check_host(&self, url: &Url) -> Result<()> {
        let origin = url.origin();
        let refusal = || not_granted(format_args!("the host {}", origin.ascii_serialization()), "http");
        if self.origins.contains(&origin) { Ok(()) } else { Err(refusal()) }
    }

    /// The inner error is that of a path within a granted folder. Neither `..` nor a link leads out of one.
    pub fn resolve(&self, path: &str) -> Result<std::io::Result<PathBuf>> {
        let refusal = || not_granted(format_args!("the path {path}"), "folders");
        let plain =
            |path: &str| PathBuf::from_iter(Path::new(path).components().filter(|part| *part != Component::CurDir));
        let wanted = plain(path);
        let below = self.folders.iter().find_map(|(spelling, real)| {
            let rest = wanted.strip_prefix(plain(spelling)).ok()?;
            rest.components().all(|part| matches!(part, Component::Normal(_))).then(|| real.join(rest))
        });
        match below.ok_or_else(refusal)?.canonicalize() {
            Ok(real) if !self.folders.iter().any(|(_, folder)| real.starts_with(folder)) => Err(refusal()),
            real => Ok(real),
        }
    }
}

fn origin(host: &str) -> Result<Origin> {
    let url = Url::parse(&if host.contains("://") { host.to_owned() } else { format!("https://{host}") }).ok();
    let is_bare = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/" && !host.contains('*');
    url.filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url)).map(|url| url.origin()).ok_or_else(|| {
        error!("grants.http takes hosts such as \"api.example.com\" or \"http://10.0.0.5:8080\", with no path or wildcard")
            .at_setting("grants.http")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_granted_with_one_scheme_and_port() {
        let grants = Grants { origins: vec![origin("API.example.com").unwrap()], ..Grants::default() };
        for (url, is_granted) in [
            ("https://api.example.com:443/rows?a=1", true),
            ("http://api.example.com/", false),
            ("https://api.example.com:444/", false),
            ("https://api.example.com.example.net/", false),
            ("https://api.example.com@example.net/", false),
        ] {
            assert_eq!(grants.check_host(&Url::parse(url).unwrap()).is_ok(), is_granted, "{url}");
        }
        for host in ["*.example.com", "example.com/rows", "ftp://example.com", "user@example.com", ""] {
            assert!(origin(host).is_err(), "{host}");
        }
    }
}
