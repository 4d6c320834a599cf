//! The reader plugins that decode a table's files.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::Schema;
use rowferry_core::error::{Result, error};
use rowferry_core::job::Section;
use rowferry_core::metrics::plugins::Kind;
use rowferry_sandbox::{Plugin, Sandbox};
use serde_json::{Map, Value};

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
const WAY_OUT: &str = "copy the table into an ORC one, or name a reader plugin's file as format";

pub const DEFAULT_TEXT_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// The plugin for the Java class that Hive reads the files with.
pub fn plugin_of(class: &str) -> Option<&'static str> {
    INPUT_FORMATS.iter().find(|(name, _)| *name == class).map(|(_, plugin)| *plugin)
}

/// The same for reading.
pub fn of_input_format(class: &str) -> Result<&'static str> {
    plugin_of(class).ok_or_else(|| match UNREAD.iter().find(|(word, _)| class.to_lowercase().contains(word)) {
        Some((_, format)) => error!("it is stored as {format}, which rowferry does not read; {WAY_OUT}"),
        None => error!("it is stored with {class}, which rowferry does not read; {WAY_OUT}"),
    })
}

/// The plugin for the job's `format`.
pub fn of_key(format: &str) -> Result<&str> {
    match UNREAD.iter().find(|(word, _)| format.eq_ignore_ascii_case(word)) {
        Some((_, format)) => Err(error!("rowferry does not read {format}; {WAY_OUT}").at_setting("format")),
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
                return Err(self
                    .section
                    .locate(error!("\"{name}\" reads no files, so it is no format").at_setting("format")));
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
