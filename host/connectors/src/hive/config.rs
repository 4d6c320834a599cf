//! The keys of a `[reader]` or `[writer]` with `plugin = "hive"`, beside those of the storage and the guards.

use std::collections::BTreeMap;

use rowferry_core::units::{Strings, Switch, Timeout, Whole};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::acid::Ids;

/// Those that a file reader with `as_table` takes too.
#[derive(Deserialize, JsonSchema)]
pub struct TableConfig {
    /// `thrift://HOST:PORT`, or a list of them to fail over between. Default: the site's, else that of `hive-site.xml`.
    pub metastore: Option<Strings>,
    /// The metastore's Kerberos principal, such as `hive/_HOST@EXAMPLE.COM`.
    pub metastore_principal: Option<String>,
    /// Whether to hold a read lock on a transactional table, which keeps Hive's cleaner away. Default: `true`.
    pub lock: Option<Switch>,
    /// The write ids that count, or `"all"`. Default: those that the metastore knows to be committed.
    pub snapshot: Option<SnapshotConfig>,
    /// How the columns of a file that is not transactional meet the table's. Default: as in Hive, and by position with `as_table`.
    pub match_columns: Option<Matching>,
    /// How long to wait for a streaming writer to close a file. Default: `"5m"`.
    pub streaming_wait: Option<Timeout>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `database.table` in the metastore.
    pub table: Option<String>,

    /// The table's folder, in place of its name.
    pub path: Option<String>,
    /// With `path`: the table's columns, as `"name type"`. Default: those of the files.
    pub columns: Option<Strings>,
    /// Whether one of those that no file has may put NULL in place of the target's values. Default: `false`.
    pub allow_missing_columns: Option<Switch>,
    /// With `path`: the partition columns, as `"name type"`. Default: strings named by the folders.
    pub partition_columns: Option<Strings>,

    /// `orc`, `parquet`, `text`, or the path of a reader plugin. Default: the metastore's, else `orc`.
    pub format: Option<String>,
    /// A condition in SQL on the partition columns. Default: all partitions.
    pub partitions: Option<String>,
    /// Whether a condition that no partition meets gives no rows, and not an error. Default: `false`.
    pub allow_no_partitions: Option<Switch>,
    /// Whether a partition that the condition lists, or whose folder is gone, may be missing. Default: `false`.
    pub allow_missing_partitions: Option<Switch>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriterConfig {
    /// `thrift://HOST:PORT`, or a list of them to fail over between. Default: the site's, else that of `hive-site.xml`.
    pub metastore: Option<Strings>,
    /// `database.table` in the metastore.
    pub table: String,
    /// The metastore's Kerberos principal, such as `hive/_HOST@EXAMPLE.COM`.
    pub metastore_principal: Option<String>,
    /// The partition columns that have one value for all rows.
    #[serde(default)]
    pub partition: BTreeMap<String, Value>,
    /// The table's columns that the source's go to, by position. Default: they meet by name.
    pub columns: Option<Strings>,
}

/// None is `"all"`.
#[derive(JsonSchema)]
#[schemars(with = "WriteIds", extend("type" = ["object", "string"], "pattern" = "^all$"))]
pub struct SnapshotConfig(pub Option<WriteIds>);

impl<'de> Deserialize<'de> for SnapshotConfig {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(word) if word == "all" => Ok(Self(None)),
            ids @ Value::Object(_) => WriteIds::deserialize(ids).map(|ids| Self(Some(ids))).map_err(D::Error::custom),
            _ => Err(D::Error::custom("expected \"all\", or a table such as { high_watermark = 55, aborted = [32] }")),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct WriteIds {
    /// The greatest write id that counts.
    high_watermark: Whole,
    /// Write ids that were not committed yet.
    #[serde(default)]
    open: Vec<Whole>,
    /// Write ids that were rolled back.
    #[serde(default)]
    aborted: Vec<Whole>,
}

impl WriteIds {
    pub fn ids(&self) -> Ids {
        let id = |id: &Whole| id.0.try_into().unwrap_or(i64::MAX);
        let ids = |list: &[Whole]| Vec::from_iter(list.iter().map(id));
        Ids::new(id(&self.high_watermark), &ids(&self.open), &ids(&self.aborted))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    Name,
    Position,
}
