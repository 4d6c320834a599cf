//! A Hive table as a target. The metastore says where its files go and in which format, and is told
//! of them while they can still be taken back.

mod columns;
mod partitions;
mod replaced;

use std::collections::BTreeMap;

use rowferry_core::connector::export::{ExportInput, ExportTarget, Exporter};
use rowferry_core::error::{Error, Result, error};
use rowferry_core::job::{Job, Section, keys_of};
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::Strings;
use rowferry_metastore::{self as metastore, TableKind};
use rowferry_sandbox::Sandbox;
use schemars::JsonSchema;
use serde::Deserialize;

use super::catalog;
use super::discovery::Metastore;
use crate::export::files::{self, Files, Mode, Options, Scope};
use crate::export::publish::Site;
use crate::storage::{self, Storages};
use partitions::Partitions;

const WAY_OUT: &str = "write to a plain ORC, Parquet or text table, and INSERT from that in Hive";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `thrift://HOST:PORT`, or a list of them to fail over between. Default: the site's, else that of `hive-site.xml`.
    metastore: Option<Strings>,
    /// `database.table` in the metastore.
    table: String,
    /// The metastore's Kerberos principal, such as `hive/_HOST@EXAMPLE.COM`.
    metastore_principal: Option<String>,
    /// The partition columns that have one value for all rows.
    #[serde(default)]
    partition: BTreeMap<String, serde_json::Value>,
    /// The table's columns that the source's go to, by position. Default: they meet by name.
    columns: Option<Strings>,
}

fn host_keys() -> Vec<String> {
    [keys_of::<Config>(), keys_of::<files::Config>(), keys_of::<storage::Config>()].concat()
}

pub struct HiveTarget {
    keys: Config,
    options: Options,
    context: Context,
    client: metastore::Client,
}

/// All that it takes to write any partition.
struct Context {
    table: metastore::Table,
    section: Section,
    sandbox: Sandbox,
    storages: Storages,
}

impl HiveTarget {
    pub fn new(job: &Job, section: &Section, sandbox: &Sandbox) -> Result<Self> {
        let at_line = |cause: Error| section.locate(cause.or_at_setting("table"));
        section.refuse_misspellings(&["metastore", "table"], &host_keys())?;
        let (keys, storages): (Config, _) = (section.read()?, Storages::new(section, &job.folder)?);
        if section.get("mode").is_none() {
            section.refuse_misspellings(&["mode"], &host_keys())?;
            return Err(section.locate(error!(
                "[writer] needs the key \"mode\": \"append\" adds rows, \"overwrite\" replaces all the rows of each \
                 partition that gets one, and \"create\" fills only empty ones"
            )));
        }
        let own = (keys.metastore.as_ref(), keys.metastore_principal.as_deref());
        let found = Metastore::require(own, section, &job.settings, &storages.cluster);
        let (client, table) =
            found.and_then(|found| catalog::describe(&found.options, &keys.table, WAY_OUT)).map_err(at_line)?;
        let location = refuse_unwritable(&table).and_then(|()| storages.locate(&table.storage.location));
        let mut site = Site::at(&location.map_err(|cause| at_line(cause.within(table.full_name())))?);
        let is_set = |name| table.parameters.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        site.has_outposts = true;
        site.skips_trash = is_set("auto.purge");

        let options = Options::new(job, section, site, Scope::Table, Mode::Create)?;
        // Hive's INSERT INTO fills such a table only while it is empty.
        if options.mode == Mode::Append && is_set("immutable") {
            return Err(section
                .locate(error!("{} is immutable; use create or overwrite", table.full_name()).at_setting("mode")));
        }
        let context = Context { table, section: section.clone(), sandbox: sandbox.clone(), storages };
        Ok(Self { keys, options, context, client })
    }
}

impl ExportTarget for HiveTarget {
    fn repair(&self, cancel: &CancelToken) -> Result<()> {
        self.options.site.repair(cancel)
    }

    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>> {
        let Self { keys, options, context, client } = *self;
        let section = context.section.clone();
        let at_line = |cause: Error| section.locate(cause.or_at_setting("table"));
        let shape = columns::shape(&keys, &context.table, input.schema, &options).map_err(at_line)?;
        let partitions = Partitions::new(context, client, &options)?;
        Ok(Box::new(Files::plan(options, shape, Box::new(partitions), input).map_err(at_line)?))
    }
}

fn refuse_unwritable(table: &metastore::Table) -> Result<()> {
    let provider = table.parameters.get("spark.sql.sources.provider").map(str::to_lowercase);
    let fault = match &table.kind {
        _ if table.is_transactional() => "it is transactional, so only Hive may write it".to_owned(),
        TableKind::MaterializedView => "it is a materialized view".to_owned(),
        TableKind::Other(kind) => format!("it is a {kind}"),
        _ if table.parameters.get("spark.sql.sources.schema.numBuckets").is_some() => {
            "Spark has bucketed it".to_owned()
        }
        _ => match provider.filter(|provider| !["hive", "orc", "parquet"].contains(&provider.as_str())) {
            Some(provider) => format!("Spark keeps it as {provider}"),
            None => return format_of(&table.storage).map(drop),
        },
    };
    Err(error!("{fault}; {WAY_OUT}"))
}

/// The name of the plugin for a table's or a partition's files.
fn format_of(stored: &metastore::Storage) -> Result<&'static str> {
    let fault = match super::formats::plugin_of(&stored.input_format) {
        _ if stored.buckets > 0 => {
            "it is bucketed, and Hive would look for each row in the file of its hash".to_owned()
        }
        _ if stored.stored_as_sub_directories => "it is skewed into directories".to_owned(),
        // Spark's tables may name their true place only here.
        _ if stored.location.contains("__PLACEHOLDER__") => "only Spark knows where it is".to_owned(),
        None => format!("it is stored with {}, which rowferry does not write", stored.input_format),
        Some(plugin) if plugin != "text" && !stored.serde.to_lowercase().contains(plugin) => {
            format!("it is stored as {plugin}, but with the serde {}", stored.serde)
        }
        Some(plugin) => return Ok(plugin),
    };
    Err(error!("{fault}; {WAY_OUT}"))
}
