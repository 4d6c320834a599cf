//! The one schema that all files are read as.

use rowferry_columns::{Field, Schema};

use super::DataFile;
use crate::error::{Error, Result, error};
use crate::units::{Strings, counted};

/// Reads the `"name type"` entries of the setting `key`.
pub fn parse(entries: &Strings, key: &str) -> Result<Schema> {
    let mut names = std::collections::HashSet::new();
    let field = |(index, entry): (usize, &String)| {
        let at_entry = |cause: Error| cause.within(key).at_setting(format!("{key}[{index}]"));
        let field: Field = entry.parse().map_err(Error::from).map_err(at_entry)?;
        if !names.insert(field.name.to_lowercase()) {
            return Err(at_entry(error!("\"{}\" is listed twice", field.name)));
        }
        Ok(field)
    };
    entries.0.iter().enumerate().map(field).collect()
}

/// The declared columns, if they suit every file; with none, the columns that all files share.
pub fn agree(declared: Option<&[Field]>, files: &[DataFile]) -> Result<Schema> {
    // Hive leaves files with no rows, and at times no columns, in empty buckets.
    let mut filled = files.iter().filter(|file| !file.chunks.is_empty());
    if let Some(declared) = declared {
        for file in filled.clone() {
            let unsuited =
                |cause| error!("columns does not suit {}: {cause}", file.listed.show()).at_setting("columns");
            check_declared(declared, &file.schema).map_err(unsuited)?;
        }
        if let Some(short) = filled.find(|file| file.schema.len() < declared.len()) {
            let (file, first) = (short.listed.show(), &declared[short.schema.len()].name);
            log::warn!("some files, such as {file}, end before the column {first}; as in Hive, what they lack is NULL");
        }
        return Ok(declared.to_vec());
    }

    let Some(first) = filled.next().or_else(|| files.iter().find(|file| !file.schema.is_empty())) else {
        return Ok(Schema::new());
    };
    match filled.find_map(|file| Some((file, difference(&first.schema, &file.schema)?))) {
        Some((file, how)) => Err(error!(
            "{} and {} differ: {how}; if the table has gained or widened columns, list today's in reader.columns",
            first.listed.show(),
            file.listed.show()
        )),
        None => Ok(first.schema.to_vec()),
    }
}

fn difference(one: &[Field], other: &[Field]) -> Option<String> {
    let differs = |(a, b): &(&Field, &Field)| !a.is_named(&b.name) || a.data_type != b.data_type;
    match one.iter().zip(other).find(differs) {
        Some((a, b)) => Some(format!("the first has \"{a}\" where the second has \"{b}\"")),
        None if one.len() != other.len() => Some(format!("they have {} and {} columns", one.len(), other.len())),
        None => None,
    }
}

fn check_declared(declared: &[Field], stored: &[Field]) -> Result<()> {
    if stored.len() > declared.len() {
        let (stored, listed) = (counted(stored.len(), "column"), declared.len());
        return Err(error!("it has {stored}, not {listed}; list them all, and leave some out with map's select"));
    }
    for (position, wanted) in (1..).zip(declared) {
        let own = stored.get(position - 1);
        // Columns go by position, so a list in another order would swap values in silence.
        if !own.is_some_and(|own| own.is_named(&wanted.name))
            && let Some(elsewhere) = stored.iter().position(|field| field.is_named(&wanted.name))
        {
            let (name, elsewhere) = (&wanted.name, elsewhere + 1);
            return Err(error!("\"{name}\" is its column {elsewhere}, not {position}; list them in the file's order"));
        }
        if let Some(own) = own.filter(|own| !own.data_type.widens_to(&wanted.data_type)) {
            let stored = &own.data_type;
            return Err(error!(
                "its column {position} is {stored}, which \"{wanted}\" cannot hold; declare it {stored}"
            ));
        }
    }
    Ok(())
}
