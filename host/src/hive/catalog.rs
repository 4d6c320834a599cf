//! A table as its metastore describes it.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_metastore as metastore;
use rowferry_metastore::{Client, IdList, Kerberos, Options, Parameters, ReadLease, TableKind};
use serde_json::{Map, Value};

use super::acid::{Ids, Snapshot};
use super::filter::{Filter, Written};
use super::formats::{self, Formats};
use super::keys::{Keys, Matching};
use super::table::{Columns, Partition, Table};
use crate::error::{Error, Result, error};
use crate::files::{Format, partitions};
use crate::job::Section;
use crate::storage::{self, Cluster, Storages};

pub struct Catalog<'a> {
    pub keys: &'a Keys,
    pub section: &'a Section,
    pub storages: &'a Storages,
    pub condition: Option<&'a Written>,
}

/// What to read of a table.
struct Extent {
    partition_names: Vec<String>,
    snapshot: Option<Snapshot>,
    lease: Option<ReadLease>,
}

/// All of a storage descriptor that says how its files are read.
type Shape = (Arc<str>, Arc<str>, Parameters, Arc<[metastore::Column]>);

impl From<metastore::Error> for Error {
    fn from(cause: metastore::Error) -> Self {
        match cause {
            metastore::Error::NoSuchDatabase(_) | metastore::Error::NoSuchTable { .. } => {
                Self::new(cause).at_setting("table")
            }
            metastore::Error::KerberosRequired { .. } => {
                error!("{cause} (the key is metastore_principal)").at_setting("metastore")
            }
            _ => Self::new(cause).at_setting("metastore"),
        }
    }
}

impl Catalog<'_> {
    pub fn table(&self, uris: &[String], name: &str, formats: &mut Formats<'_>) -> Result<Table> {
        let at_line = |cause: Error| self.section.locate(cause.or_at_setting("table"));
        let options = options(uris, self.keys.metastore_principal.clone(), &self.storages.cluster).map_err(at_line)?;
        let (mut client, table) =
            describe(&options, name, "copy its rows into an ORC table, and read that").map_err(at_line)?;
        let of_table = |cause: Error| at_line(cause.within(table.full_name()));
        let (columns, partition_columns) =
            (schema(table.columns()).map_err(of_table)?, schema(&table.partition_columns).map_err(of_table)?);
        let filter = self.condition.map(|condition| condition.on(&partition_columns)).transpose().map_err(at_line)?;

        let mut known = HashMap::<Shape, _>::new();
        let mut format_of = |place: &str, stored: &metastore::Storage| {
            let shape = (
                stored.input_format.clone(),
                stored.serde.clone(),
                stored.serde_parameters.clone(),
                stored.columns.clone(),
            );
            if !known.contains_key(&shape) {
                let format = self.format(&table, stored, formats, |cause| at_line(cause.within(place)))?;
                known.insert(shape.clone(), format);
            }
            Ok::<_, Error>(known[&shape].clone())
        };
        // Before any lock is taken, and even if no partition is wanted.
        format_of(&table.full_name(), &table.storage)?;
        if let Ok(root) = self.storages.locate(&table.storage.location) {
            storage::await_publishing(&*root.storage, &root.path()).map_err(of_table)?;
        }
        let Extent { partition_names, snapshot, lease } =
            self.extent(&mut client, &options, &table, filter.as_ref()).map_err(at_line)?;

        let mut partition = |name: &str, stored: &metastore::Storage| {
            let place = format!("{} {name}", table.full_name());
            let here = |cause: Error| at_line(cause.within(place.trim_end()));
            let (format, matching) = format_of(&place, stored)?;
            let values = partitions::along(&format!("{name}/"), &partition_columns).map_err(here)?;
            Ok(Partition { location: self.storages.locate(&stored.location).map_err(here)?, values, format, matching })
        };
        let partitions = if partition_columns.is_empty() {
            vec![partition("", &table.storage)?]
        } else {
            let found = client.partitions(&table, &partition_names).map_err(|cause| at_line(cause.into()))?;
            found.iter().map(|found| partition(&found.name, &found.storage)).collect::<Result<_>>()?
        };
        Ok(Table {
            name: table.full_name(),
            columns: Columns::Metastore(columns),
            partition_columns,
            partitions,
            is_transactional: Some(table.is_transactional()),
            snapshot,
            lease,
        })
    }

    /// The partitions are named after the snapshot is taken, so that none of its writes is missed.
    fn extent(
        &self,
        client: &mut Client,
        options: &Options,
        table: &metastore::Table,
        filter: Option<&Filter>,
    ) -> Result<Extent> {
        let select = |names| match filter {
            Some(filter) => filter.select(names),
            None => Ok(names),
        };
        if !table.is_transactional() || self.keys.lock.is_some_and(|lock| !lock.0) {
            let snapshot = table.is_transactional().then(|| client.snapshot(table)).transpose()?;
            let partition_names = select(client.partition_names(table)?)?;
            return Ok(Extent { partition_names, snapshot: snapshot.as_ref().map(Snapshot::from), lease: None });
        }
        // One that cannot be judged is kept here, to fail the second pass.
        let lease =
            ReadLease::acquire(options, table, |name| filter.is_none_or(|filter| filter.keeps(name).unwrap_or(true)))?;
        let partition_names = select(lease.partition_names().to_vec())?;
        Ok(Extent { partition_names, snapshot: Some(lease.snapshot().into()), lease: Some(lease) })
    }

    fn format(
        &self,
        table: &metastore::Table,
        stored: &metastore::Storage,
        formats: &mut Formats<'_>,
        here: impl Fn(Error) -> Error + Copy,
    ) -> Result<(Arc<Format>, Option<Matching>)> {
        let plugin =
            self.keys.format.as_deref().map_or_else(|| formats::of_input_format(&stored.input_format), formats::of_key);
        let plugin = plugin.map_err(here)?;
        let properties = properties(table, stored);
        let is_set =
            |name| properties.get(name).and_then(Value::as_str).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        // Text has no names, and Hive reads it by the columns that its partition was made with.
        let (columns, matching) = match plugin {
            "text" if stored.columns.is_empty() => (table.columns(), Some(Matching::Position)),
            "text" => (&*stored.columns, Some(Matching::Position)),
            "parquet" if is_set("parquet.column.index.access") => (table.columns(), Some(Matching::Position)),
            "parquet" => (table.columns(), Some(Matching::Name)),
            _ => (table.columns(), is_set("orc.force.positional.evolution").then_some(Matching::Position)),
        };
        Ok((formats.open(plugin, &stored.serde, properties, Some(schema(columns).map_err(here)?))?, matching))
    }
}

pub fn options(uris: &[String], principal: Option<String>, cluster: &Cluster) -> Result<Options> {
    let user =
        cluster.user.clone().or_else(|| std::env::var("HADOOP_USER_NAME").ok()).or_else(|| whoami::username().ok());
    let user =
        user.ok_or_else(|| error!("this account has no name; give one as the key user").at_setting("metastore"))?;
    let kerberos = principal.map(|service_principal| Kerberos {
        service_principal,
        principal: cluster.keytab.as_ref().map(|keytab| keytab.principal.clone()),
        keytab: cluster.keytab.as_ref().map(|keytab| keytab.path.clone()),
    });
    Ok(Options { kerberos, timeout: cluster.timeout.0, ..Options::new(uris, user) })
}

/// Those of a table's or a partition's serde, as Hive overlays them: the last one counts.
pub fn properties(table: &metastore::Table, stored: &metastore::Storage) -> Map<String, Value> {
    let layers = [&table.storage.serde_parameters, &stored.serde_parameters, &table.parameters];
    layers.into_iter().flat_map(Parameters::iter).map(|(name, value)| (name.to_owned(), value.into())).collect()
}

/// Refuses a table whose files are not its rows.
pub fn describe(options: &Options, name: &str, way_out: &str) -> Result<(Client, metastore::Table)> {
    let parts: Vec<&str> = name.split('.').map(|part| part.trim().trim_matches('`')).collect();
    let (database, table) = match parts[..] {
        [table] if !table.is_empty() => ("default", table),
        [database, table] => (database, table),
        _ => return Err(error!("\"{name}\" is no table's name; write it as database.table")),
    };
    let mut client = Client::connect(options)?;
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
    Err(error!("{} {fault}; {way_out}", table.full_name()))
}

pub fn schema(columns: &[metastore::Column]) -> Result<Schema> {
    let field = |metastore::Column { name, hive_type }: &metastore::Column| match hive_type.parse() {
        Ok(data_type) => Ok(Field::new(name, data_type)),
        Err(cause) => Err(error!("the column {name} has a type that rowferry does not know: {cause}")),
    };
    columns.iter().map(field).collect()
}

impl From<&metastore::Snapshot> for Snapshot {
    fn from(snapshot: &metastore::Snapshot) -> Self {
        let ids = |list: &IdList| Ids::new(list.high_watermark, &list.open, &list.aborted);
        Self {
            writes: ids(snapshot.writes()),
            transactions: ids(&snapshot.transactions),
            has_write_ids: snapshot.write_ids.is_some(),
        }
    }
}
