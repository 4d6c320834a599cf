//! How to reach a Hadoop cluster, and as whom.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rowferry_core::units::Timeout;
use rowferry_core::{Result, error};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::configuration::Configuration;

/// The keys in `[reader]` and `[writer]`.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// How long to wait for each answer of the storage or the metastore. Default: `"60s"`.
    timeout: Option<Timeout>,
    /// The folder with `core-site.xml` and `hdfs-site.xml`. Default: `HADOOP_CONF_DIR`.
    hadoop_conf_dir: Option<PathBuf>,
    /// Hadoop properties, over those of that folder.
    #[serde(default)]
    hadoop: Map<String, Value>,
    /// Whom to act as on a cluster without Kerberos. Default: `HADOOP_USER_NAME`, else the login.
    user: Option<String>,
    /// Whom to log in to Kerberos as, with `kerberos_keytab`. Default: the ticket cache.
    kerberos_principal: Option<String>,
    /// The file with that principal's keys.
    kerberos_keytab: Option<PathBuf>,
}

pub struct Cluster {
    pub timeout: Timeout,
    pub user: Option<String>,
    pub keytab: Option<Keytab>,
    /// The job's, or else the environment's.
    pub conf_dir: Option<PathBuf>,
    properties: Vec<(String, String)>,
    configuration: OnceLock<Result<Configuration>>,
}

pub struct Keytab {
    pub principal: String,
    pub path: PathBuf,
}

impl Cluster {
    pub fn new(keys: Config, job_folder: &Path) -> Result<Self> {
        // The libraries would pass over a missing file, and fail later for another reason.
        let existing = |path: PathBuf, key: &str| {
            let path = job_folder.join(path);
            let unreadable = |cause| error!("{key}: cannot read {}: {cause}", path.display()).at_setting(key);
            std::fs::File::open(&path).and_then(|_| std::path::absolute(&path)).map_err(unreadable)
        };
        let keytab = match (keys.kerberos_principal, keys.kerberos_keytab) {
            (Some(principal), Some(path)) => Some(Keytab { principal, path: existing(path, "kerberos_keytab")? }),
            (None, None) => None,
            _ => {
                return Err(error!(
                    "give both kerberos_principal and kerberos_keytab, or neither to use the ticket cache"
                ));
            }
        };
        let mut properties = Vec::new();
        keys.hadoop.into_iter().for_each(|(name, value)| flatten(name, value, &mut properties));
        let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || variable("HADOOP_CONF_DIR").or_else(|| Some(variable("HADOOP_HOME")?.join("etc/hadoop")));
        let conf_dir = keys.hadoop_conf_dir.map(|folder| existing(folder, "hadoop_conf_dir")).transpose()?;
        Ok(Self {
            timeout: keys.timeout.unwrap_or(Timeout::seconds(60)),
            user: keys.user,
            keytab,
            conf_dir: conf_dir.or_else(usual),
            properties,
            configuration: OnceLock::new(),
        })
    }

    /// Hadoop's files, under the job's properties. A job that stays on this machine never reads them.
    pub fn configuration(&self) -> Result<&Configuration> {
        let files =
            self.conf_dir.iter().flat_map(|folder| ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name)));
        let read = || Configuration::read(&Vec::from_iter(files), &self.properties);
        self.configuration.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

/// TOML makes nested tables of a dotted name that is not in quotes.
fn flatten(name: String, value: Value, properties: &mut Vec<(String, String)>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Object(inner) => {
            inner.into_iter().for_each(|(key, value)| flatten(format!("{name}.{key}"), value, properties))
        }
        Value::Array(items) => properties.push((name, items.iter().map(text).collect::<Vec<_>>().join(","))),
        scalar => properties.push((name, text(&scalar))),
    }
}
