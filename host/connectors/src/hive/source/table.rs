//! What is known of a table before its files are listed, from its metastore or from its folders.

use std::sync::Arc;

use rowferry_columns::{Column, Schema};

use crate::files::Format;
use crate::hive::config::{Config, Matching};
use crate::hive::filter::Condition;
use crate::hive::formats::Formats;
use crate::storage::Location;

pub struct Table {
    pub name: String,
    pub columns: Columns,
    pub partition_columns: Schema,
    /// Those that the job wants, in order. A table without partitions is one.
    pub partitions: Vec<Partition>,
    /// Whether a declared column that no file has may replace the target's values with NULL.
    pub allows_missing_columns: bool,
    /// If a metastore tells.
    pub is_transactional: Option<bool>,
}

pub enum Columns {
    Metastore(Schema),
    /// Typed by the user, and so checked against the files more closely.
    Declared(Schema),
    Inferred,
    /// Inferred too, but whatever the files name them.
    Positional,
}

pub struct Partition {
    /// Such as `dt=2024-01-31`, or a path that ends so.
    pub name: String,
    pub location: Location,
    /// One row for each partition column.
    pub values: Arc<[Column]>,
    pub format: Arc<Format>,
    /// If Hive has one rule for this format.
    pub matching: Option<Matching>,
}

/// What a `[reader]` with `plugin = "hive"` asks of its table.
pub struct Selection<'a> {
    pub keys: &'a Config,
    pub condition: Option<&'a Condition>,
    pub formats: Formats<'a>,
}
