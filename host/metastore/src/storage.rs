//! Where and how a table or partition is stored. Partitions mostly say the same, so all but the location is shared.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use crate::error::Result;
use crate::thrift::{Map, Struct};

/// A column, or a partition column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type in Hive's spelling, such as `decimal(19,4)` or `array<struct<a:int>>`.
    pub hive_type: String,
}

impl Column {
    pub(crate) fn read_all(schemas: Vec<&Struct>) -> Result<Vec<Self>> {
        let read = |schema: &Struct| Ok(Self { name: schema.get(1, "name")?, hive_type: schema.get(2, "type")? });
        schemas.into_iter().map(read).collect()
    }
}

type Entry = (Arc<str>, Arc<str>);

/// The properties of a table, a partition or a serde. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameters(Arc<[Entry]>);

impl Parameters {
    /// The value of exactly this key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// The keys in order, with their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<K: Into<Arc<str>>, V: Into<Arc<str>>> FromIterator<(K, V)> for Parameters {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<Entry> = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        entries.sort();
        Self(entries.into())
    }
}

/// Hive's storage descriptor. What Hive leaves unset, such as a view's location, is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// The folder's URI as Hadoop prints it, which is not percent-encoded: a `%` in it is part of a name.
    pub location: String,
    /// The Java class that reads the files, such as `org.apache.hadoop.hive.ql.io.orc.OrcInputFormat`.
    pub input_format: Arc<str>,
    /// The Java class that decodes rows, such as `org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe`.
    pub serde: Arc<str>,
    /// Its settings, such as `field.delim`. Hive lays a table's parameters over its own, and a partition's over both.
    pub serde_parameters: Parameters,
    /// The columns, without partition columns. A partition keeps those that the table had when it was made.
    pub columns: Arc<[Column]>,
    /// How many buckets its rows are hashed into, if that is above zero.
    pub buckets: i32,
    /// Whether skewed values have folders of their own (`STORED AS DIRECTORIES`).
    pub stored_as_sub_directories: bool,
}

/// Reads descriptors, and keeps one copy of whatever recurs among them.
#[derive(Default)]
pub(crate) struct Interner {
    texts: HashSet<Arc<str>>,
    columns: HashSet<Arc<[Column]>>,
    parameters: HashSet<Arc<[Entry]>>,
}

impl Interner {
    pub fn storage(&mut self, descriptor: Option<&Struct>) -> Result<Storage> {
        let Some(descriptor) = descriptor else { return Ok(Storage::default()) };
        let unset = Struct::new();
        let serde = descriptor.optional(7, "serdeInfo")?.unwrap_or(&unset);
        let serde_parameters = self.parameters(serde.or_default(3, "parameters")?);
        Ok(Storage {
            location: descriptor.or_default(2, "location")?,
            input_format: intern(&mut self.texts, descriptor.or_default(3, "inputFormat")?),
            serde: intern(&mut self.texts, serde.or_default(2, "serializationLib")?),
            serde_parameters: Parameters(intern(&mut self.parameters, &serde_parameters.0)),
            columns: intern(&mut self.columns, &Column::read_all(descriptor.or_default(1, "cols")?)?),
            buckets: descriptor.or_default(6, "numBuckets")?,
            stored_as_sub_directories: descriptor.or_default(12, "storedAsSubDirectories")?,
        })
    }

    pub fn parameters(&mut self, map: Map<&str, &str>) -> Parameters {
        map.0.into_iter().map(|(key, value)| (intern(&mut self.texts, key), intern(&mut self.texts, value))).collect()
    }
}

fn intern<T: Eq + Hash + ?Sized>(interner: &mut HashSet<Arc<T>>, value: &T) -> Arc<T>
where
    Arc<T>: for<'a> From<&'a T>,
{
    interner.get(value).cloned().unwrap_or_else(|| {
        let shared = Arc::from(value);
        interner.insert(Arc::clone(&shared));
        shared
    })
}
