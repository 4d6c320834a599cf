//! How a table's files are stored: their columns, their serde, and the plugins that decode them.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::{DataType, Field, Schema};
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::{Error, Result, Section, error};
use rowferry_sandbox::{Plugin, Sandbox};
use serde_json::{Map, Value};

use super::config::Matching;
use crate::files::Format;

/// Exact names, since other table formats derive classes from these and keep deleted rows in their files.
const INPUT_FORMATS: [(&str, &str); 5] = [
    ("org.apache.hadoop.hive.ql.io.orc.OrcInputFormat", "orc"),
    ("org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat", "parquet"),
    ("parquet.hive.DeprecatedParquetInputFormat", "parquet"),
    ("parquet.hive.MapredParquetInputFormat", "parquet"),
    ("org.apache.hadoop.mapred.TextInputFormat", "text"),
];
const UNREAD: [(&str, &str); 3] = [("sequencefile", "SequenceFile"), ("rcfile", "RCFile"), ("avro", "Avro")];
const ADVICE: &str = "copy the table into an ORC one, or name a reader plugin's file as format";

const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";
pub const DEFAULT_TEXT_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// The plugin for the Java class that Hive reads the files with.
pub fn plugin_of(class: &str) -> Option<&'static str> {
    INPUT_FORMATS.iter().find(|(name, _)| *name == class).map(|(_, plugin)| *plugin)
}

/// The same for reading.
fn of_input_format(class: &str) -> Result<&'static str> {
    let known = UNREAD.iter().find(|(word, _)| class.to_lowercase().contains(word));
    let how = known.map_or(format!("with {class}"), |(_, format)| format!("as {format}"));
    plugin_of(class).ok_or_else(|| error!("it is stored {how}, which rowferry does not read; {ADVICE}"))
}

/// The plugin for the job's `format`.
pub fn of_key(format: &str) -> Result<&str> {
    match UNREAD.iter().find(|(word, _)| format.eq_ignore_ascii_case(word)) {
        Some((_, format)) => Err(error!("rowferry does not read {format}; {ADVICE}").at_setting("format")),
        None if format.eq_ignore_ascii_case("textfile") => Ok("text"),
        None => Ok(format),
    }
}

/// Compiles each plugin once. The keys of `[reader]` that are not the host's are theirs.
pub struct Formats<'a> {
    sandbox: &'a Sandbox,
    section: &'a Section,
    host_keys: Vec<String>,
    plugins: HashMap<String, Plugin>,
}

impl<'a> Formats<'a> {
    pub fn new(sandbox: &'a Sandbox, section: &'a Section, host_keys: Vec<String>) -> Self {
        Self { sandbox, section, host_keys, plugins: HashMap::new() }
    }

    /// The first that is asked for is the table's own, and must know all other keys. Errors have their line.
    pub fn open(
        &mut self,
        name: &str,
        serde: &str,
        properties: Map<String, Value>,
        columns: Option<Schema>,
    ) -> Result<Arc<Format>> {
        if !self.plugins.contains_key(name) {
            let plugin =
                self.sandbox.load_named(name, "format", self.section, Kind::Reader, |_| self.host_keys.clone())?;
            if plugin.interface().is_for_a_system() {
                let cause = error!("\"{name}\" reads no files, so it is no format");
                return Err(self.section.locate(cause.at_setting("format")));
            } else if self.plugins.is_empty() {
                plugin.refuse_unknown_keys(self.host_keys.clone())?;
            }
            self.plugins.insert(name.to_owned(), plugin);
        }
        let plugin = self.plugins[name].clone().with_default("serde", serde.into());
        let plugin = plugin.with_default("serde_properties", properties.into());
        Format::new(plugin, columns).map_err(|cause| self.section.locate(cause))
    }
}

/// How the files of a table or a partition are read. The job may name the `plugin`.
pub fn format(
    table: &metastore::Table,
    stored: &metastore::Storage,
    plugin: Option<&str>,
    formats: &mut Formats<'_>,
    here: impl Fn(Error) -> Error + Copy,
) -> Result<(Arc<Format>, Option<Matching>)> {
    let plugin = plugin.map_or_else(|| of_input_format(&stored.input_format), of_key).map_err(here)?;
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

use rowferry_metastore as metastore;
