//! What a run knows of the table that it writes: whether it can, in which formats, and what is there already.

use std::collections::HashMap;
use std::sync::Arc;

use rowferry_columns::{Field, Schema, Zone};
use rowferry_core::connector::{FileManifest, Source};
use rowferry_core::job::keys_of;
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::tasks::cores;
use rowferry_core::{CancelToken, Error, Result, Section, error};
use rowferry_metastore::{Client, Storage, Table, TableKind, partition_values};
use rowferry_sandbox::Sandbox;

use super::columns;
use crate::export::publish::TargetFolder;
use crate::export::{Encoding, files};
use crate::files::convert::Conversion;
use crate::files::{FileSource, Mapping, TableFile, inspect};
use crate::hive::config::WriterConfig;
use crate::hive::formats::{self, Formats};
use crate::storage::{self, ListedFile, Listing, Storages};

pub const ADVICE: &str = "write to a plain ORC, Parquet or text table, and INSERT from that in Hive";

/// For each name as a run spells it, those that the metastore has for the same values.
pub type Names = HashMap<String, Vec<String>>;

/// All that it takes to write any partition.
pub struct TableContext {
    pub table: Table,
    pub section: Section,
    pub sandbox: Sandbox,
    pub storages: Storages,
    pub target: TargetFolder,
    pub zone: Zone,
}

impl TableContext {
    /// Errors have their line.
    pub fn encoding(&self, stored: &Storage) -> Result<Encoding> {
        let at_line = |cause: Error| self.section.locate(cause.within(self.table.full_name()).at_setting("table"));
        let (format, columns) = (format_of(stored).map_err(at_line)?, formats::columns(&self.table).map_err(at_line)?);
        let plugin = self.sandbox.load_named(format, "table", &self.section, Kind::Writer, |_| host_keys())?;
        let plugin = plugin.with_default("serde", (*stored.serde).into());
        let plugin = plugin.with_default("serde_properties", formats::properties(&self.table, stored).into());
        let encoding = Encoding::new(plugin, &columns, self.zone.clone())?;
        // Text has no types, but in other formats Hive reads a column as the table declares it.
        let is_other = |(own, held): &(&Field, &Field)| format != "text" && !own.data_type.widens_to(&held.data_type);
        let Some((column, _)) = columns.iter().zip(&encoding.format.schema).find(is_other) else { return Ok(encoding) };
        Err(at_line(error!("rowferry cannot write \"{column}\" to {format}; give it another type")))
    }

    pub fn names(&self, client: &mut Client) -> Result<Names> {
        let (columns, mut names) = (columns::partition_columns(&self.table)?, Names::new());
        for name in client.partition_names(&self.table)? {
            let levels = columns.iter().zip(&self.table.partition_columns).zip(partition_values(&name));
            let levels = levels.map(|((column, declared), value)| {
                let is_padded = declared.hive_type.starts_with("char");
                columns::folder_of(column, if is_padded { value.trim_end_matches(' ') } else { &value }, &self.zone)
            });
            // No row can go to one whose name is not of its columns' types.
            if let Ok(levels) = levels.collect::<Result<Vec<_>>>() {
                let usual = levels.join("/");
                // A run keeps the spaces that end a text, even for a `char`.
                if usual != name {
                    names.insert(name.clone(), vec![name.clone()]);
                }
                names.entry(usual).or_default().push(name);
            }
        }
        Ok(names)
    }

    /// The rows that `overwrite` is about to remove, since the metastore's statistics may be absent or stale. None if
    /// the folder has no files. ORC and Parquet tell in their footers, while text is read.
    pub fn count_rows(
        &self,
        folder: &str,
        stored: &Storage,
        formats: &mut Formats<'_>,
        cancel: &CancelToken,
    ) -> Result<Option<u64>> {
        let (storage, mut listing) = (&self.target.storage, Listing::default());
        listing.add(&**storage, storage.list_unhidden(folder)?, 0)?;
        if listing.files.is_empty() {
            return Ok(None);
        }
        let (format, _) = formats::format(&self.table, stored, None, formats, |cause| cause)?;
        let listed = listing.files.into_values().map(|entry| (ListedFile::whole(storage, entry), format.clone()));
        let conversion = Conversion::for_reading(false, self.zone.clone());
        let no_columns = Arc::new(Mapping { sources: Vec::new(), conversion });
        let file = |data| TableFile { data, mapping: no_columns.clone(), partition: Arc::default() };
        let files = inspect(&Vec::from_iter(listed), cancel)?.into_iter().map(file).collect();
        let source = FileSource::new(Schema::new(), &[], files, FileManifest::default());
        let counts =
            cancel.map(cores(), &Vec::from_iter((0..).zip(source.splits())), |(): &mut (), &(split, size)| {
                size.rows.map_or_else(|| read_through(&source, split, cancel), Ok)
            })?;
        Ok(Some(counts.into_iter().fold(0, u64::saturating_add)))
    }
}

fn read_through(source: &FileSource, split: u32, cancel: &CancelToken) -> Result<u64> {
    let (mut reader, mut count) = (source.read(split, &[])?, 0);
    while let Some(rows) = reader.next()? {
        cancel.check()?;
        count += (rows.ordinals.len() + rows.bad.len()) as u64;
    }
    Ok(count)
}

pub fn host_keys() -> Vec<String> {
    [keys_of::<WriterConfig>(), keys_of::<files::Config>(), keys_of::<storage::Config>()].concat()
}

pub fn refuse_unwritable(table: &Table) -> Result<()> {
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
    Err(error!("{fault}; {ADVICE}"))
}

/// The name of the plugin for a table's or a partition's files.
pub fn format_of(stored: &Storage) -> Result<&'static str> {
    let fault = match formats::plugin_of(&stored.input_format) {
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
    Err(error!("{fault}; {ADVICE}"))
}
