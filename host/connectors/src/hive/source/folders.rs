//! A table as its folders show it.

use rowferry_columns::{DataType, Field, Schema};
use rowferry_core::tasks::waiters;
use rowferry_core::{CancelToken, Error, ErrorKind, Result, error};
use serde_json::Map;

use super::table::{Columns, Partition, Selection, Table};
use super::view::ReadView;
use crate::files::transactional::is_write;
use crate::files::{columns, is_on, partitions};
use crate::hive::filter::Condition;
use crate::hive::formats;
use crate::storage::{self, Entry, Location};

/// More than any table has. A link that leads back up ends here.
const MAX_LEVELS: usize = 32;

/// The partitions that the job wants.
struct Leaves {
    columns: Schema,
    folders: Vec<String>,
    are_transactional: bool,
}

pub fn table(
    path: &str,
    Selection { keys, condition, formats }: &mut Selection<'_>,
    view: &mut ReadView<'_>,
) -> Result<Table> {
    let section = &view.job.reader;
    let at_line = |cause: Error| section.locate(cause.or_at_setting("path"));
    let parse =
        |list: &Option<_>, key| list.as_ref().map(|list| columns::parse(list, key)).transpose().map_err(at_line);
    let (columns, declared) = (parse(&keys.columns, "columns")?, parse(&keys.partition_columns, "partition_columns")?);
    let plugin = formats::of_key(keys.format.as_deref().unwrap_or("orc")).map_err(at_line)?;
    let format = formats.open(plugin, formats::DEFAULT_TEXT_SERDE, Map::new(), columns.clone())?;

    let root = view.storages.locate(path).map_err(at_line)?;
    let mut leaves = walk(&root, declared.clone(), *condition, view.cancel).map_err(at_line)?;
    let wanted = leaves.folders.iter().map(|folder| root.with_path(folder));
    // A write in the snapshot may have made a partition since the first walk.
    if leaves.are_transactional && view.look_up(wanted).map_err(at_line)? {
        leaves = walk(&root, declared, *condition, view.cancel).map_err(at_line)?;
    }
    let Leaves { columns: partition_columns, folders, .. } = leaves;
    let partition = |folder: &String| {
        let values = partitions::values_in_path(&format!("{folder}/"), &partition_columns);
        let values = values.map_err(|cause| at_line(cause.within(root.storage.show(folder))))?;
        let (name, location) = (folder.clone(), root.with_path(folder));
        Ok(Partition { name, location, values, format: format.clone(), matching: None })
    };
    Ok(Table {
        name: root.show(),
        columns: columns.map_or(Columns::Inferred, Columns::Declared),
        partitions: folders.iter().map(partition).collect::<Result<_>>()?,
        partition_columns,
        allows_missing_columns: is_on(keys.allow_missing_columns),
        is_transactional: None,
    })
}

/// Goes down the `name=value` folders a level at a time, and prunes as soon as it can.
fn walk(
    root: &Location,
    declared: Option<Schema>,
    condition: Option<&Condition>,
    cancel: &CancelToken,
) -> Result<Leaves> {
    let (storage, path) = (&*root.storage, root.path());
    match storage.stat(&path)? {
        Some(entry) if entry.is_folder => {}
        Some(_) => return Err(error!("{} is a file; name the table's folder", root.show())),
        None if path.contains(['*', '?']) => return Err(error!("path takes no wildcards here; use partitions")),
        None => return Err(error!("{} does not exist", root.show()).with_kind(ErrorKind::NotReady)),
    }
    storage::refuse_other_tables(storage, [path.as_str()].into_iter())?;
    // The path may lead into a partition, whose declared columns are then known already.
    let is_in_path =
        |field: &&Field| partitions::text_in(&format!("{path}/"), field).is_ok_and(|found| found.is_some());
    let mut known: Schema = declared.iter().flatten().filter(is_in_path).cloned().collect();
    let (mut folders, mut condition) = (vec![path.clone()], condition);
    for _ in 0..MAX_LEVELS {
        // As soon as it names no column but those that are known.
        if let Some(filter) = condition.and_then(|condition| condition.on(&known).ok()) {
            (folders, condition) = (filter.select(folders)?, None);
        }
        let below = cancel.map(waiters(), &folders, |(): &mut (), folder| {
            let inside = storage::visible(storage, folder)?;
            // Of a partition's own files, one is enough to tell that it is the last level.
            let (mut levels, rest): (Vec<_>, Vec<_>) = inside.into_iter().partition(|entry| column_of(entry).is_some());
            let write = rest.iter().find(|entry| is_write(entry));
            levels.extend(write.or_else(|| rest.iter().find(|entry| entry.is_folder || entry.size > 0)).cloned());
            Ok(levels)
        })?;
        let below = below.concat();
        let Some((first, name)) = below.iter().find_map(|entry| Some((entry, column_of(entry)?))) else {
            let columns = declared.unwrap_or_else(|| known.clone());
            let filter = condition.filter(|_| !below.is_empty() || !columns.is_empty()).map(|left| left.on(&columns));
            filter.transpose()?;
            let has_no_leaves = below.is_empty() && known.len() < columns.len();
            let folders = if has_no_leaves { Vec::new() } else { folders };
            return Ok(Leaves { columns, folders, are_transactional: below.iter().any(is_write) });
        };
        let field = match &declared {
            None => Field::new(name, DataType::Text),
            Some(declared) => declared.iter().find(|field| field.is_named(&name)).cloned().ok_or_else(|| {
                error!("{} is a partition, but {name} is not listed", storage.show(&first.path))
                    .at_setting("partition_columns")
            })?,
        };
        if let Some(other) = below.iter().find(|entry| column_of(entry).is_none_or(|name| !field.is_named(&name))) {
            let (other, name) = (storage.show(&other.path), &field.name);
            return Err(error!("{other} stands where only {name}=… folders should; move it, or use the metastore"));
        }
        if known.iter().any(|known| known.is_named(&field.name)) {
            return Err(error!("{} has {} twice in its path", storage.show(&first.path), field.name));
        }
        known.push(field);
        folders = below.into_iter().map(|entry| entry.path).collect();
    }
    Err(error!("{} has over {MAX_LEVELS} levels of partitions", root.show()))
}

fn column_of(entry: &Entry) -> Option<String> {
    partitions::column_of(entry.name()).filter(|_| entry.is_folder).map(String::from)
}
