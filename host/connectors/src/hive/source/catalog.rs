//! A table as its metastore describes it.

use std::collections::{BTreeMap, HashMap};

use rowferry_core::{Error, Result, error};

use super::table::{Columns, Partition, Selection, Table};
use super::view::ReadView;
use crate::files::partitions;
use crate::hive::discovery::Metastore;
use crate::hive::formats;
use crate::storage::{self, Location, other_table_around, refuse_other_table};

use rowferry_metastore as metastore;

pub fn table(
    name: &str,
    Selection { keys, condition, formats }: &mut Selection<'_>,
    view: &mut ReadView<'_>,
) -> Result<Table> {
    let (job, storages) = (view.job, view.storages);
    let at_line = |cause: Error| job.reader.locate(cause.or_at_setting("table"));
    let own = (view.keys.metastore.as_ref(), view.keys.metastore_principal.as_deref());
    let found = Metastore::require(own, &job.reader, job, storages).map_err(at_line)?;
    let (mut client, table) =
        found.describe(name, "copy its rows into an ORC table, and read that").map_err(at_line)?;
    let of_table = |cause: Error| at_line(cause.within(table.full_name()));
    let (columns, partition_columns) =
        (formats::columns(&table).map_err(of_table)?, formats::schema(&table.partition_columns).map_err(of_table)?);
    let filter = condition.map(|condition| condition.on(&partition_columns)).transpose().map_err(at_line)?;

    // By all of a storage descriptor that says how its files are read.
    let mut known = HashMap::new();
    let mut format_of = |place: &str, stored: &metastore::Storage| {
        let metastore::Storage { input_format, serde, serde_parameters, columns, .. } = stored;
        let shape = (input_format.clone(), serde.clone(), serde_parameters.clone(), columns.clone());
        if !known.contains_key(&shape) {
            let plugin = keys.format.as_deref();
            let format = formats::format(&table, stored, plugin, formats, |cause| at_line(cause.within(place)))?;
            known.insert(shape.clone(), format);
        }
        Ok::<_, Error>(known[&shape].clone())
    };
    // Before any lock is taken, and even if no partition is wanted.
    format_of(&table.full_name(), &table.storage)?;
    if let Ok(root) = storages.locate(&table.storage.location) {
        storage::refuse_other_tables(&*root.storage, [&*root.path()].into_iter()).map_err(of_table)?;
    }
    // One that cannot be judged is kept here, to fail the second pass.
    let wanted = |name: &str| filter.as_ref().is_none_or(|filter| filter.keeps(name).unwrap_or(true));
    let mut partition_names = view.of_named(&mut client, &table, &wanted).map_err(at_line)?;
    if let Some(filter) = &filter {
        partition_names = filter.select(partition_names).map_err(at_line)?;
    }

    let mut partition = |name: &str, stored: &metastore::Storage| {
        let place = format!("{} {name}", table.full_name());
        let here = |cause: Error| at_line(cause.within(place.trim_end()));
        let (format, matching) = format_of(&place, stored)?;
        let values = partitions::values_in_path(&format!("{name}/"), &partition_columns).map_err(|_| {
            here(error!("its name is not of its columns' types; rename it, or leave it out with partitions"))
        })?;
        let location = storages.locate(&stored.location).map_err(here)?;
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

/// A partition may lie anywhere. Its own folder is looked into as it is listed, and those above it here.
fn refuse_other_tables<'a>(partitions: impl Iterator<Item = &'a Location>) -> Result<()> {
    let mut by_storage = BTreeMap::new();
    for location in partitions {
        let (_, parents) = by_storage.entry(location.storage.show("")).or_insert((&location.storage, Vec::new()));
        parents.extend(location.path().rsplit_once('/').map(|(parent, _)| parent.to_owned()));
    }
    for (storage, parents) in by_storage.into_values() {
        refuse_other_table(other_table_around(&**storage, parents.iter().map(String::as_str))?)?;
    }
    Ok(())
}
