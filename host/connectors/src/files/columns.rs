//! The one schema that all files are read as.

use std::sync::Arc;

use rowferry_columns::{DataType, Field, MAX_FIELDS, Schema};
use rowferry_core::units::Strings;
use rowferry_core::{Error, Result, counted, ensure, error};
use rowferry_sandbox::Stored;

use super::inspect::{DataFile, Format};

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

/// The `fields` of a file, or of the struct at the path `within`.
pub fn stored<'a>(within: &'a [u32], fields: &'a [Field]) -> impl Iterator<Item = Stored> + 'a {
    (0..)
        .zip(fields)
        .map(move |(position, field)| Stored { path: [within, &[position]].concat(), field: field.clone() })
}

/// For each of the `common` columns, the file's own.
pub fn sources(common: &[Field], fields: &[Field]) -> Vec<Option<Stored>> {
    let own = Vec::from_iter(stored(&[], fields));
    let order = order_by_name(common, fields).unwrap_or_else(|| (0..common.len()).collect());
    order.into_iter().map(|position| own.get(position).cloned()).collect()
}

/// The position of each of the `common` among the `fields`, if both have the same names, in any order.
fn order_by_name(common: &[Field], fields: &[Field]) -> Option<Vec<usize>> {
    if common.len() != fields.len() || is_nameless(fields) {
        return None;
    }
    let mut is_taken = vec![false; fields.len()];
    let find = |(position, column): (usize, &Field)| {
        let mut candidates = std::iter::once(position).chain(0..fields.len());
        candidates.find(|&own| fields[own].is_named(&column.name) && !std::mem::replace(&mut is_taken[own], true))
    };
    common.iter().enumerate().map(find).collect()
}

/// The declared columns, if they suit every file; with none, the columns that all files share.
pub fn common_schema(declared: Option<&[Field]>, files: &mut [DataFile]) -> Result<Schema> {
    if declared.is_none() && files.iter().any(|file| file.sample.is_inferred) {
        return merge_inferred(files);
    }
    // Hive leaves files with no rows, and at times no columns, in empty buckets.
    let mut filled = files.iter().filter(|file| !file.chunks.is_empty());
    if let Some(declared) = declared {
        for file in filled.clone() {
            let unsuited =
                |cause| error!("columns does not suit {}: {cause}", file.listed.show()).at_setting("columns");
            check_declared(declared, &file.schema).map_err(unsuited)?;
        }
        refuse_disagreement(filled.clone())?;
        if let Some(short) = filled.find(|file| file.schema.len() < declared.len()) {
            let (file, first) = (short.listed.show(), &declared[short.schema.len()].name);
            tracing::warn!(
                "some files, such as {file}, end before the column {first}; as in Hive, what they lack is NULL"
            );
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
    let order = order_by_name(one, other).unwrap_or_else(|| (0..other.len()).collect());
    match one.iter().zip(order.into_iter().map(|position| &other[position])).find(differs) {
        Some((a, b)) => Some(format!("the first has \"{a}\" where the second has \"{b}\"")),
        None if one.len() != other.len() => Some(format!("they have {} and {} columns", one.len(), other.len())),
        None => None,
    }
}

/// Checks that `declared` can name the `stored` columns by position.
pub fn check_positions(declared: &[Field], stored: &[Field]) -> Result<()> {
    if stored.len() > declared.len() {
        let (stored, listed) = (counted(stored.len(), "column"), declared.len());
        return Err(error!("it has {stored}, not {listed}; list them all, and leave some out with map's select"));
    }
    if !is_nameless(stored) {
        refuse_other_order(declared, stored, "column")?;
    }
    declared.iter().zip(stored).try_for_each(|(wanted, own)| check_members(&wanted.data_type, &own.data_type))
}

fn check_members(declared: &DataType, stored: &DataType) -> Result<()> {
    if let (DataType::Struct(declared), DataType::Struct(stored)) = (declared, stored) {
        refuse_other_order(declared, stored, "struct's member")?;
    }
    declared.children().into_iter().zip(stored.children()).try_for_each(|(wanted, own)| check_members(wanted, own))
}

/// Hive 1 writes `_col0`, `_col1`… in place of names, and so do later ones in some statements.
pub fn is_nameless(fields: &[Field]) -> bool {
    fields.iter().all(|field| field.name.strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok()))
}

/// A list names all files alike, which is safe only if their own names agree.
fn refuse_disagreement<'a>(files: impl Iterator<Item = &'a DataFile> + Clone) -> Result<()> {
    let named = files.filter(|file| !is_nameless(&file.schema));
    let Some(widest) = named.clone().max_by_key(|file| file.schema.len()) else { return Ok(()) };
    for file in named {
        if let Some((a, b)) = widest.schema.iter().zip(&*file.schema).find(|(a, b)| !a.is_named(&b.name)) {
            return Err(error!(
                "{} has \"{}\" where {} has \"{}\"; read them with plugin = \"hive\" and its match_columns",
                widest.listed.show(),
                a.name,
                file.listed.show(),
                b.name
            ));
        }
    }
    Ok(())
}

fn check_declared(declared: &[Field], stored: &[Field]) -> Result<()> {
    check_positions(declared, stored)?;
    match (1..).zip(declared).zip(stored).find(|((_, wanted), own)| !own.data_type.widens_to(&wanted.data_type)) {
        Some(((position, wanted), Field { data_type: stored, .. })) => {
            Err(error!("its column {position} is {stored}, which \"{wanted}\" cannot hold; declare it {stored}"))
        }
        None => Ok(()),
    }
}

/// Columns go by position, so a list in another order would swap values in silence.
fn refuse_other_order(declared: &[Field], stored: &[Field], noun: &str) -> Result<()> {
    for (position, wanted) in (1..).zip(declared) {
        if !stored.get(position - 1).is_some_and(|own| own.is_named(&wanted.name))
            && let Some(elsewhere) = stored.iter().position(|field| field.is_named(&wanted.name))
        {
            let (name, elsewhere) = (&wanted.name, elsewhere + 1);
            return Err(error!("\"{name}\" is its {noun} {elsewhere}, not {position}; list them in the file's order"));
        }
    }
    Ok(())
}

/// For a reader that infers each file's columns from its first rows, as in JSON Lines. Has it read every file as the
/// columns of all, in the order in which they first appear.
fn merge_inferred(files: &mut [DataFile]) -> Result<Schema> {
    let filled = Vec::from_iter(files.iter().filter(|file| !file.chunks.is_empty()));
    let mut columns = Vec::<(&str, Option<DataType>)>::new();
    let mut positions = std::collections::HashMap::new();
    for file in &filled {
        let known = columns.len();
        for (index, Field { name, data_type, .. }) in file.schema.iter().enumerate() {
            let position = *positions.entry(name.to_lowercase()).or_insert(columns.len());
            if position == columns.len() {
                columns.push((name, None));
            }
            if !file.sample.unseen.contains(&index) {
                let merged = &mut columns[position].1;
                *merged = Some(common_type(merged.as_ref().unwrap_or(data_type), data_type));
            }
        }
        // Such as a manifest, which would give rows with nothing of the table's.
        if known > 0 && columns.len() == known + file.schema.len() {
            return Err(error!(
                "{} shares no column with {}; leave it out of path, or list the columns of both in reader.columns",
                file.listed.show(),
                filled[0].listed.show()
            ));
        }
        ensure!(columns.len() <= MAX_FIELDS, "the files have over {MAX_FIELDS} columns, the most for a table");
    }
    let field = |(name, data_type): (&str, Option<DataType>)| Field::new(name, data_type.unwrap_or(DataType::Text));
    let schema = Arc::new(Schema::from_iter(columns.into_iter().map(field)));
    let Some(first) = filled.first() else { return Ok(Schema::new()) };
    let format = Arc::new(Format { plugin: first.format.plugin.clone(), declared: Some(schema.to_vec()) });
    for file in files {
        (file.format, file.schema) = (format.clone(), schema.clone());
        file.sample.unseen.clear();
    }
    Ok(schema.to_vec())
}

/// The type that one file with the values of both would have had.
fn common_type(one: &DataType, other: &DataType) -> DataType {
    use DataType as T;
    match (one, other) {
        _ if one == other => one.clone(),
        (T::Int64, T::Float64) | (T::Float64, T::Int64) => T::Float64,
        (T::Json, _) | (_, T::Json) => T::Json,
        _ => T::Text,
    }
}

/// `columns` names the rows' columns by position.
pub fn check_count(listed: usize, given: usize) -> Result<()> {
    let cause = error!("columns lists {}, but the rows have {given}; they go by position", counted(listed, "column"));
    if listed == given { Ok(()) } else { Err(cause.at_setting("columns")) }
}
