use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use crate::client::{Client, PAGE};
use crate::error::{Error, Result};
use crate::storage::{Interner, Parameters, Storage};
use crate::{table::Table, thrift::Struct};

/// The value that stands for NULL, and for an empty string, in a partition column.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// One partition of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Its escaped name, such as `dt=2024/city=a%2Fb`.
    pub name: String,
    /// A value for each partition column, not escaped; NULL is [`DEFAULT_PARTITION`].
    pub values: Vec<String>,
    /// Its properties, mostly statistics.
    pub parameters: Parameters,
    /// Its folder, format and columns, any of which may differ from the table's.
    pub storage: Storage,
}

/// The values in a partition's name: `dt=2024/city=a%2Fb` has `2024` and `a/b`.
pub fn partition_values(name: &str) -> Vec<String> {
    let values = name.split('/').map(|part| part.split_once('=').map_or(part, |(_, value)| value));
    values.map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned()).collect()
}

impl Client {
    /// The escaped names of all partitions, in order; none if the table is not partitioned.
    pub fn partition_names(&mut self, table: &Table) -> Result<Vec<String>> {
        if table.partition_columns.is_empty() {
            return Ok(Vec::new());
        }
        let no_limit = -1_i16;
        let result = self.call("get_partition_names", table.as_arguments().with(3, no_limit))?;
        let mut names: Vec<String> = result.get(0, "the partitions' names")?;
        names.sort_unstable();
        Ok(names)
    }

    /// The partitions with these names, in the same order. One that does not exist is an error.
    pub fn partitions(&mut self, table: &Table, names: &[impl AsRef<str>]) -> Result<Vec<Partition>> {
        let mut interner = Interner::default();
        let mut partitions = Vec::with_capacity(names.len());
        for page in names.chunks(PAGE) {
            let page: Vec<&str> = page.iter().map(AsRef::as_ref).collect();
            let result = self.call("get_partitions_by_names", table.as_arguments().with(3, page.clone()))?;
            let found = by_values(result.get(0, "the partitions")?)?;
            for name in page {
                let values = partition_values(name);
                let missing = || Error::NoSuchPartition { table: table.full_name(), partition: name.into() };
                let partition = found.get(&values).ok_or_else(missing)?;
                partitions.push(Partition {
                    name: name.into(),
                    values,
                    storage: interner.storage(partition.optional(6, "sd")?)?,
                    parameters: interner.parameters(partition.or_default(7, "parameters")?),
                });
            }
        }
        Ok(partitions)
    }
}

/// The answer has no names and an order of its own, so partitions are known by their values.
fn by_values(partitions: Vec<&Struct>) -> Result<HashMap<Vec<String>, &Struct>> {
    let as_named = |value: &str| if value.is_empty() { DEFAULT_PARTITION } else { value }.to_owned();
    let entries = partitions.into_iter().map(|partition| {
        let values: Vec<&str> = partition.get(1, "values")?;
        Ok((values.into_iter().map(as_named).collect(), partition))
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_unescaped_once() {
        assert_eq!(partition_values("dt=2024/city=a%2Fb%3Dc"), ["2024", "a/b=c"]);
        assert_eq!(partition_values("a=北京 +1/b=%2541/c=50%"), ["北京 +1", "%41", "50%"]);
    }
}
