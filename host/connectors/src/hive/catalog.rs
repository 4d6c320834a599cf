//! A table as its metastore describes it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rowferry_columns::{DataType, Field, Schema};
use rowferry_core::error::{Error, Result, error};
use rowferry_core::job::Job;
use rowferry_metastore::{self as metastore, Client, IdList, Options, Parameters, TableKind};
use serde_json::{Map, Value};

use super::acid::{Ids, Snapshot};
use super::config::{Config, Matching};
use super::discovery::Metastore;
use super::filter::Written;
use super::formats::{self, Formats};
use super::table::{Columns, Partition, Table};
use super::view::View;
use crate::files::{Format, partitions};
use crate::storage::{self, Location, OtherTable, Storages};

const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";

pub struct Catalog<'a> {
    pub keys: &'a Config,
    pub job: &'a Job,
    pub storages: &'a Storages,
    pub condition: Option<&'a Written>,
}

/// All of a storage descriptor that says how its files are read.
type Shape = (Arc<str>, Arc<str>, Parameters, Arc<[metastore::Column]>);

impl Catalog<'_> {
    pub fn table(&self, name: &str, formats: &mut Formats<'_>, view: &mut View<'_>) -> Result<Table> {
        let (section, settings) = (&self.job.reader, &self.job.settings);
        let at_line = |cause: Error| section.locate(cause.or_at_setting("table"));
        let own = (view.keys.metastore.as_ref(), view.keys.metastore_principal.as_deref());
        let options = Metastore::require(own, section, settings, &self.storages.cluster).map_err(at_line)?.options;
        let (mut client, table) =
            describe(&options, name, "copy its rows into an ORC table, and read that").map_err(at_line)?;
        let of_table = |cause: Error| at_line(cause.within(table.full_name()));
        let (columns, partition_columns) =
            (columns(&table).map_err(of_table)?, schema(&table.partition_columns).map_err(of_table)?);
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
                let plugin = self.keys.format.as_deref();
                let format = format(&table, stored, plugin, formats, |cause| at_line(cause.within(place)))?;
                known.insert(shape.clone(), format);
            }
            Ok::<_, Error>(known[&shape].clone())
        };
        // Before any lock is taken, and even if no partition is wanted.
        format_of(&table.full_name(), &table.storage)?;
        if let Ok(root) = self.storages.locate(&table.storage.location) {
            storage::refuse_other_tables(&*root.storage, [&*root.path()].into_iter()).map_err(of_table)?;
        }
        // One that cannot be judged is kept here, to fail the second pass.
        let wanted = |name: &str| filter.as_ref().is_none_or(|filter| filter.keeps(name).unwrap_or(true));
        let mut partition_names = view.of_named(&mut client, &options, &table, wanted).map_err(at_line)?;
        if let Some(filter) = &filter {
            partition_names = filter.select(partition_names).map_err(at_line)?;
        }

        let mut partition = |name: &str, stored: &metastore::Storage| {
            let place = format!("{} {name}", table.full_name());
            let here = |cause: Error| at_line(cause.within(place.trim_end()));
            let (format, matching) = format_of(&place, stored)?;
            let values = partitions::along(&format!("{name}/"), &partition_columns).map_err(|_| {
                here(error!("its name is not of its columns' types; rename it, or leave it out with partitions"))
            })?;
            let location = self.storages.locate(&stored.location).map_err(here)?;
            Ok(Partition { name: name.to_owned(), location, values, format, matching })
        };
        let partitions = if partition_columns.is_empty() {
            vec![partition("", &table.storage)?]
        } else {
            let found = client.partitions(&table, &partition_names).map_err(|cause| at_line(cause.into()))?;
            found.iter().map(|found| partition(&found.name, &found.storage)).collect::<Result<_>>()?
        };
        refuse_other_tables(partitions.iter().map(|partition| &partition.location)).map_err(of_table)?;
        Ok(Table {
            name: table.full_name(),
            columns: Columns::Metastore(columns),
            partition_columns,
            partitions,
            // NULL is then Hive's own answer.
            allows_missing_columns: true,
            is_transactional: Some(table.is_transactional()),
        })
    }
}

/// A partition may lie anywhere. Its own folder is looked into as it is listed, and those above it here.
fn refuse_other_tables<'a>(partitions: impl Iterator<Item = &'a Location>) -> Result<()> {
    let mut by_storage = BTreeMap::new();
    for location in partitions {
        let (_, parents) =
            by_storage.entry(location.storage.show("")).or_insert((&location.storage, Vec::<String>::new()));
        parents.extend(location.path().rsplit_once('/').map(|(parent, _)| parent.to_owned()));
    }
    for (storage, parents) in by_storage.into_values() {
        if let Some(table) = OtherTable::around(&**storage, parents.iter().map(String::as_str))? {
            return Err(table.refusal());
        }
    }
    Ok(())
}

/// How the files of a table or a partition are read. The job may name the `plugin`.
pub fn format(
    table: &metastore::Table,
    stored: &metastore::Storage,
    plugin: Option<&str>,
    formats: &mut Formats<'_>,
    here: impl Fn(Error) -> Error + Copy,
) -> Result<(Arc<Format>, Option<Matching>)> {
    let plugin =
        plugin.map_or_else(|| formats::of_input_format(&stored.input_format), formats::of_key).map_err(here)?;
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

/// Those of a table's or a partition's serde, as Hive overlays them: the last one counts. A new partition
/// copies the serde of its table, which so goes over the table's own parameters.
pub fn properties(table: &metastore::Table, stored: &metastore::Storage) -> Map<String, Value> {
    // Hive skips a header or a footer before the serde sees it, and asks only the table.
    let is_partitions = |(name, _): &(&str, &str)| !table.partition_columns.is_empty() && !name.starts_with("skip.");
    let tables = table.storage.serde_parameters.iter().chain(table.parameters.iter());
    let layers = tables.chain(stored.serde_parameters.iter().filter(is_partitions));
    layers.map(|(name, value)| (name.to_owned(), value.into())).collect()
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

/// As Hive's queries see them, without the partition columns.
pub fn columns(table: &metastore::Table) -> Result<Schema> {
    match &*table.storage.serde {
        OPEN_CSV => Ok(table.columns().iter().map(|column| Field::new(&column.name, DataType::Text)).collect()),
        _ => schema(table.columns()),
    }
}

pub fn schema(columns: &[metastore::Column]) -> Result<Schema> {
    let field = |metastore::Column { name, hive_type }: &metastore::Column| match quote_members(hive_type).parse() {
        Ok(data_type) => Ok(Field::new(name, data_type)),
        Err(cause) => Err(error!("the column {name} has a type that rowferry does not know: {cause}")),
    };
    columns.iter().map(field).collect()
}

/// The metastore holds the names of a struct's members bare, whatever is in them: `struct<given name:string>`.
fn quote_members(hive_type: &str) -> String {
    let quote = |part: &str| match part.split_once(':') {
        Some((name, rest)) if !hive_type.contains('`') => format!("`{}`:{rest}", name.trim()),
        _ => part.to_owned(),
    };
    hive_type.split_inclusive(['<', ',']).map(quote).collect()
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
