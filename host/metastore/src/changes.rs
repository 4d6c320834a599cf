//! Telling the metastore of new files. What it says of a table is sent back whole but for the fields
//! that change, so that nothing is lost which a later version of Hive has added.

use crate::client::{Client, PAGE, request};
use crate::thrift::{Map, Struct};
use crate::{error::Result, partition::partition_values, table::Table};

/// What Hive and Impala note of the rows. Without the last, the metastore notes the time of the change.
const STATISTICS: [&str; 8] = [
    "COLUMN_STATS_ACCURATE",
    "STATS_GENERATED_VIA_STATS_TASK",
    "STATS_GENERATED",
    "numRows",
    "rawDataSize",
    "numFiles",
    "totalSize",
    "transient_lastDdlTime",
];
const SPARKS_STATISTICS: &str = "spark.sql.statistics.";
/// The metastore nests a condition for each name, so a long list can overflow its stack.
const DROP_PAGE: usize = 50;

impl Client {
    /// Adds those of the partitions that the table lacks, in its format and in the folders of their names.
    pub fn add_partitions(&mut self, table: &Table, names: &[impl AsRef<str>]) -> Result<()> {
        let whole = self.whole_table(&table.database, &table.name)?;
        let (descriptor, catalog): (&Struct, Option<&str>) = (whole.get(7, "sd")?, whole.optional(17, "catName")?);
        let partition = |name: &str| {
            let location = format!("{}/{name}", table.storage.location.trim_end_matches('/'));
            let values = partition_values(name);
            let named = Struct::new().with(1, Vec::from_iter(values.iter().map(String::as_str)));
            let owned = named.with(2, &*table.database).with(3, &*table.name);
            let placed = owned.with(6, descriptor.clone().with_new(2, &*location));
            placed.with(7, Map::<&str, &str>::default()).with_optional(9, catalog)
        };
        for page in names.chunks(PAGE) {
            let partitions = Vec::from_iter(page.iter().map(|name| partition(name.as_ref())));
            let (if_not_exists, need_result) = (true, false);
            let arguments = table.as_arguments().with(3, partitions).with(4, if_not_exists).with(5, need_result);
            self.call("add_partitions_req", request(arguments.with_optional(6, catalog)))?;
        }
        Ok(())
    }

    /// Drops those of the partitions that the table has, and leaves their files.
    pub fn drop_partitions(&mut self, table: &Table, names: &[impl AsRef<str>]) -> Result<()> {
        for page in names.chunks(DROP_PAGE) {
            let named = Struct::new().with(1, Vec::from_iter(page.iter().map(AsRef::as_ref)));
            let (delete_data, if_exists, need_result) = (false, true, false);
            let arguments = table.as_arguments().with(3, named).with(4, delete_data).with(5, if_exists);
            self.call("drop_partitions_req", request(arguments.with(8, need_result)))?;
        }
        Ok(())
    }

    /// Withdraws the statistics of these partitions, or of the table if it has none, so that no query is
    /// answered from them. The metastore counts the files and their bytes anew.
    pub fn forget_statistics(&mut self, table: &Table, names: &[impl AsRef<str>]) -> Result<()> {
        for page in names.chunks(PAGE).filter(|_| !table.partition_columns.is_empty()) {
            let page = Vec::from_iter(page.iter().map(AsRef::as_ref));
            let found = self.call("get_partitions_by_names", table.as_arguments().with(3, page))?;
            let partitions = found.get::<Vec<&Struct>>(0, "the partitions")?.into_iter();
            let partitions =
                partitions.map(|partition| without_statistics(partition, 7)).collect::<Result<Vec<_>>>()?;
            self.call("alter_partitions", table.as_arguments().with(3, partitions))?;
        }
        // Spark keeps those of a partitioned table in the table.
        let has_sparks = || table.parameters.iter().any(|(key, _)| key.starts_with(SPARKS_STATISTICS));
        if table.partition_columns.is_empty() || has_sparks() {
            let whole = without_statistics(&self.whole_table(&table.database, &table.name)?, 9)?;
            self.call("alter_table", table.as_arguments().with(3, whole))?;
        }
        Ok(())
    }
}

/// Of a table or a partition, whose parameters are in this `field`.
fn without_statistics(whole: &Struct, field: i16) -> Result<Struct> {
    let mut parameters: Map<&str, &str> = whole.or_default(field, "parameters")?;
    parameters.0.retain(|(key, _)| !STATISTICS.contains(key) && !key.starts_with(SPARKS_STATISTICS));
    Ok(whole.clone().with_new(field, parameters))
}
