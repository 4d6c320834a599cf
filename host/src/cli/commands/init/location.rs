//! A source or a target, as one word. It may hold a password, so no error repeats it.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowferry_connectors::mysql::{Address, quote_name};
use rowferry_core::{Result, ensure, error};

const IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
const IN_HOSTS: &AsciiSet = &IN_NAMES.remove(b':').remove(b'[').remove(b']');
const MYSQL_FORM: &str = "mysql://USER@HOST:PORT/DATABASE/TABLE";
const HIVE_FORM: &str = "thrift://HOST:PORT/DATABASE.TABLE";

/// `user` and `database_at` are the parts of a URL before and after its password. `path` is as the job must spell it.
pub enum Location {
    MySql { user: String, database_at: String, table: String },
    Hive { metastores: Vec<String>, table: String },
    Files { path: String, local: Option<PathBuf> },
    Generate,
    Print,
}

impl Location {
    /// A job's relative paths start at its file, so they stay relative only if the job `is_here`.
    pub fn parse(word: &str, is_here: bool) -> Result<Self> {
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+:".contains(c));
        let Some((scheme, rest)) = word.trim().split_once(":/").filter(|(scheme, _)| is_scheme(scheme)) else {
            return match word {
                "generate" => Ok(Self::Generate),
                "print" => Ok(Self::Print),
                path => Self::local(path, is_here),
            };
        };
        let has_account = rest.strip_prefix('/').is_some_and(|rest| !rest.starts_with('/') && holds_account(rest));
        match scheme.to_lowercase().as_str() {
            "mysql" | "mariadb" | "jdbc:mysql" | "jdbc:mariadb" => Self::mysql(word),
            "thrift" | "hdfs" | "viewfs" if has_account => Err(error!("only a mysql:// URL takes an account")),
            "thrift" => Self::hive(rest),
            "hdfs" | "viewfs" => Ok(Self::Files { path: word.trim().to_owned(), local: None }),
            "file" if rest.starts_with("//") || !rest.starts_with('/') => {
                Self::local(&format!("/{}", rest.trim_start_matches('/')), is_here)
            }
            _ => {
                Err(error!("this kind of URL is not known; write {MYSQL_FORM}, {HIVE_FORM}, hdfs://… or a local path"))
            }
        }
    }

    fn local(path: &str, is_here: bool) -> Result<Self> {
        let local = Path::new(path);
        ensure!(!path.is_empty(), "it is empty");
        let is_url = !path.starts_with(['/', '.']) && holds_account(path) && !local.exists();
        ensure!(!is_url, "it looks like a URL with no scheme; write {MYSQL_FORM}, or start a path with ./");
        let spelled = if is_here { Ok(local.to_owned()) } else { std::path::absolute(local) };
        let spelled = spelled.map_err(|cause| error!("cannot find the current folder: {cause}"))?;
        let path = spelled.to_str().ok_or_else(|| error!("the current folder's name is not UTF-8"))?;
        Ok(Self::Files { path: path.to_owned(), local: Some(local.to_owned()) })
    }

    fn mysql(url: &str) -> Result<Self> {
        let address = Address::parse(url, None)?;
        let names = address.database.as_deref().and_then(database_and_table);
        let (database, table) = names.ok_or_else(|| error!("it names no table; write {MYSQL_FORM}"))?;
        let host = utf8_percent_encode(&address.to_string(), IN_HOSTS).to_string();
        let is_plain = table.chars().all(|c| c.is_alphanumeric() || c == '_');
        Ok(Self::MySql {
            user: utf8_percent_encode(&address.user, IN_NAMES).to_string(),
            database_at: format!("{host}/{}", utf8_percent_encode(database, IN_NAMES)),
            table: if is_plain { table.to_owned() } else { quote_name(table) },
        })
    }

    /// Several metastores stand between commas, as in `hive.metastore.uris`.
    fn hive(rest: &str) -> Result<Self> {
        let malformed = || error!("it names no metastore and table; write {HIVE_FORM}");
        let rest = rest.strip_prefix('/').unwrap_or_default().replace(",thrift://", ",");
        let (hosts, names) = rest.split_once('/').ok_or_else(malformed)?;
        let names = database_and_table(names.trim_end_matches('/')).filter(|_| !hosts.split(',').any(str::is_empty));
        let (database, table) = names.ok_or_else(malformed)?;
        let metastores = hosts.split(',').map(|host| format!("thrift://{host}")).collect();
        Ok(Self::Hive { metastores, table: format!("{database}.{table}") })
    }
}

/// Whether it starts as `USER@` or `USER:PASSWORD@` does, where the password may hold anything.
fn holds_account(text: &str) -> bool {
    let Some((account, _)) = text.split_once('@') else { return false };
    match account.split_once('/') {
        None => true,
        // Else it is a host and its port, before a path with an `@`.
        Some((start, _)) => start.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err()),
    }
}

fn database_and_table(names: &str) -> Option<(&str, &str)> {
    let pair = names.split_once('/').or_else(|| names.split_once('.'));
    pair.filter(|(database, table)| !database.is_empty() && !table.is_empty())
}
