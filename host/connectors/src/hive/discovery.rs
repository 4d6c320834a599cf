//! Finds the metastore that a job, its site or its machine names, and asks it for a table.

use std::path::PathBuf;
use std::time::Duration;

use rowferry_core::units::Strings;
use rowferry_core::{Job, Result, Section, error};
use rowferry_metastore::{Client, Kerberos, Options, Table, TableKind};

use crate::storage::{Cluster, Configuration, Storages};

/// For a metastore that is down, as while it restarts.
const OUTAGE_WAIT: Duration = Duration::from_secs(15);

/// A section's `metastore` and `metastore_principal`.
pub type SectionKeys<'a> = (Option<&'a Strings>, Option<&'a str>);

pub struct Metastore {
    pub options: Options,
    /// Such as `the metastore of /etc/hive/conf/hive-site.xml`.
    pub description: String,
}

struct Address {
    uris: Vec<String>,
    principal: Option<String>,
    named_by: String,
}

impl Metastore {
    pub fn find(own: SectionKeys<'_>, section: &Section, job: &Job, storages: &Storages) -> Result<Option<Self>> {
        let (settings, cluster) = (&job.settings, &storages.cluster);
        let address = match (own.0, &settings.metastore) {
            (Some(uris), _) => Some(Address { uris: uris.0.clone(), principal: None, named_by: "the job".into() }),
            (None, Some(uris)) => Some(Address { uris: uris.clone(), principal: None, named_by: "[settings]".into() }),
            (None, None) => configured(section, cluster)?,
        };
        let Some(address) = address.filter(|address| address.uris.iter().any(|uri| !uri.trim().is_empty())) else {
            return Ok(None);
        };
        // The site's principal is that of the site's metastore.
        let sites = settings.metastore_principal.clone().filter(|_| own.0.is_none());
        let options = options(&address.uris, own.1.map(str::to_owned).or(sites).or(address.principal), cluster)?;
        Ok(Some(Self { options, description: format!("the metastore of {}", address.named_by) }))
    }

    pub fn require(own: SectionKeys<'_>, section: &Section, job: &Job, storages: &Storages) -> Result<Self> {
        Self::find(own, section, job, storages)?.ok_or_else(|| {
            let cause = "neither the job, the site file nor a hive-site.xml names a metastore";
            error!("{cause}; set metastore = \"thrift://HOST:9083\", or HIVE_CONF_DIR").at_setting("metastore")
        })
    }

    /// Refuses a table whose files are not its rows.
    pub fn describe(&self, name: &str, advice: &str) -> Result<(Client, Table)> {
        let parts: Vec<&str> = name.split('.').map(|part| part.trim().trim_matches('`')).collect();
        let (database, table) = match parts[..] {
            [table] if !table.is_empty() => ("default", table),
            [database, table] => (database, table),
            _ => return Err(error!("\"{name}\" is no table's name; write it as database.table")),
        };
        let mut client = Client::connect(&self.options)?;
        let table = client.table(database, table)?;
        let other_kind = table
            .storage_handler()
            .or(table.parameters.get("table_type").filter(|kind| kind.eq_ignore_ascii_case("iceberg")));
        let fault = match other_kind {
            _ if table.kind == TableKind::View => "is a view, which has no files".to_owned(),
            Some(kind) => format!("is kept by {kind}, whose files are not its rows"),
            None if table.columns().is_empty() => "has no columns in the metastore".to_owned(),
            None => return Ok((client, table)),
        };
        Err(error!("{} {fault}; {advice}", table.full_name()))
    }
}

fn options(uris: &[String], principal: Option<String>, cluster: &Cluster) -> Result<Options> {
    let user =
        cluster.user.clone().or_else(|| std::env::var("HADOOP_USER_NAME").ok()).or_else(|| whoami::username().ok());
    let user =
        user.ok_or_else(|| error!("this account has no name; give one as the key user").at_setting("metastore"))?;
    let kerberos = principal.map(|service_principal| Kerberos {
        service_principal,
        principal: cluster.keytab.as_ref().map(|keytab| keytab.principal.clone()),
        keytab: cluster.keytab.as_ref().map(|keytab| keytab.path.clone()),
    });
    let timeout = cluster.timeout.0;
    Ok(Options { kerberos, timeout, outage_wait: OUTAGE_WAIT.min(timeout), ..Options::new(uris, user) })
}

/// By the job's Hadoop properties, or else by the first `hive-site.xml` that names one.
fn configured(section: &Section, cluster: &Cluster) -> Result<Option<Address>> {
    if section.get("hadoop").is_some()
        && let Some(address) = address_in(cluster.configuration()?, "the job's Hadoop properties".into())
    {
        return Ok(Some(address));
    }
    for file in folders(section, cluster).into_iter().map(|folder| [folder.join("hive-site.xml")]) {
        if let Some(address) = address_in(&Configuration::read(&file, &[])?, file[0].display().to_string()) {
            return Ok(Some(address));
        }
    }
    Ok(None)
}

fn folders(section: &Section, cluster: &Cluster) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let below = |name| Some(variable(name)?.join("conf"));
    let jobs = cluster.conf_dir.clone().filter(|_| section.get("hadoop_conf_dir").is_some());
    let machines = match variable("HIVE_CONF_DIR") {
        Some(folder) => vec![Some(folder)],
        None => vec![
            below("HIVE_HOME"),
            cluster.conf_dir.clone(),
            variable("SPARK_CONF_DIR").or_else(|| below("SPARK_HOME")),
            Some("/etc/hive/conf".into()),
            Some("/etc/hadoop/conf".into()),
            Some("/etc/spark/conf".into()),
        ],
    };
    jobs.into_iter().chain(machines.into_iter().flatten()).collect()
}

fn address_in(configuration: &Configuration, named_by: String) -> Option<Address> {
    // Hive 3 has a second name for each.
    let get = |name: &str| configuration.get(name).or_else(|| configuration.get(&format!("hive.{name}")));
    let is = |name, value| get(name).is_some_and(|own: &str| own.eq_ignore_ascii_case(value));
    let uris = get("metastore.thrift.uris").or_else(|| get("metastore.uris"));
    // Then those are the addresses of ZooKeeper.
    let uris = uris.filter(|_| !is("metastore.service.discovery.mode", "zookeeper"))?;
    let principal = get("metastore.kerberos.principal").filter(|_| is("metastore.sasl.enabled", "true"));
    Some(Address { uris: vec![uris.to_owned()], principal: principal.map(str::to_owned), named_by })
}
