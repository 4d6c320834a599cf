//! Which column of the table each column of the source goes to.

use std::collections::{HashMap, HashSet};

use rowferry_columns::Field;
use rowferry_core::connector::TargetTable;
use rowferry_core::error::suggestion;
use rowferry_core::{Error, Result, counted, error};

use crate::mysql::client::{Column, Table};

/// By name, or by position if the job has `listed` the table's columns.
pub fn map(input: &[Field], table: &Table, listed: Option<&[String]>, database: &'static str) -> Result<TargetTable> {
    let mut mapped = TargetTable { name: table.name.to_string(), database, columns: Vec::new() };
    if input.is_empty() {
        return Ok(mapped);
    }
    let stored = table.columns.iter().filter(|column| !column.is_generated && !column.is_invisible);
    let all = listed
        .filter(|listed| *listed == ["*"])
        .map(|_| Vec::from_iter(stored.map(|column| column.target.name.clone())));
    let listed = all.as_deref().or(listed);
    if let Some(listed) = listed.filter(|listed| listed.len() != input.len()) {
        let (listed, given) = (counted(listed.len(), "column"), input.len());
        return Err(error!("columns lists {listed}, but the source gives {given}").at_setting("columns"));
    }

    let by_name: HashMap<_, _> =
        table.columns.iter().map(|column| (column.target.name.to_lowercase(), column)).collect();
    let mut filled = HashSet::new();
    for (index, field) in input.iter().enumerate() {
        let name = listed.map_or(&field.name, |listed| &listed[index]);
        let here = |cause: Error| if listed.is_some() { cause.at_setting(format!("columns[{index}]")) } else { cause };
        let column =
            by_name.get(&name.to_lowercase()).ok_or_else(|| here(no_such_column(name, table, listed.is_some())))?;
        if column.is_generated {
            return Err(here(error!("the server computes the column {name}; leave it out with map's select")));
        }
        if !filled.insert(&column.target.name) {
            return Err(here(error!("two columns of the source go to {name}; leave one out, or rename it")));
        }
        mapped.columns.push(column.target.clone());
    }

    let is_missed = |column: &&Column| !column.is_optional && !filled.contains(&column.target.name);
    match table.columns.iter().find(is_missed) {
        Some(column) => Err(error!(
            "the column {} of {} is NOT NULL with no default, and the source does not fill it; \
             give it a default, or add it with map. Rows are written in strict mode, where even an update needs it",
            column.target.name, table.name
        )),
        None => Ok(mapped),
    }
}

fn no_such_column(name: &str, table: &Table, is_listed: bool) -> Error {
    let nearest = suggestion(name, table.columns.iter().map(|column| column.target.name.as_str()));
    let advice = match nearest {
        _ if is_listed => nearest.unwrap_or_default(),
        _ if name.starts_with("_col") => "; the files carry no names, so give them in reader.columns".to_owned(),
        Some(nearest) => format!("{nearest} If so, use map's rename"),
        None => "; add it to the table, or leave it out with map's select".to_owned(),
    };
    error!("{} has no column \"{name}\"{advice}", table.name)
}
