//! Which column of a file is which column of the table, after years of ALTER TABLE.

use rowferry_columns::{DataType, Field, Schema, Zone};
use rowferry_core::{Result, error};
use rowferry_sandbox::Stored;

use super::table::Columns;
use crate::files::columns::{self, is_nameless};
use crate::files::convert::Conversion;
use crate::files::transactional::is_events;
use crate::files::{DataFile, Mapping};
use crate::hive::config::Matching;

/// The fields of a file's rows, and the path at which they are.
fn rows_of(file: &DataFile) -> (&'static [u32], &[Field]) {
    match &file.schema[..] {
        [.., Field { data_type: DataType::Struct(members), .. }] if is_events(&file.schema) => (&[5], members),
        fields => (&[], fields),
    }
}

/// The columns of the file that has the most, each as wide as in any file.
pub fn infer<'a>(files: impl Iterator<Item = &'a DataFile> + Clone, origin: &Columns) -> Schema {
    let all = files.map(|file| rows_of(file).1);
    let mut schema = all.clone().max_by_key(|fields| (fields.len(), !is_nameless(fields))).unwrap_or_default().to_vec();
    if is_nameless(&schema) {
        schema.iter_mut().enumerate().for_each(|(position, field)| field.name = format!("_col{position}"));
    }
    for fields in all {
        let has_names = !is_nameless(fields) && !matches!(origin, Columns::Positional);
        for (column, own) in schema.iter_mut().zip(fields) {
            let is_other = column.data_type != own.data_type && (!has_names || own.is_named(&column.name));
            let is_wider = column.data_type.widens_to(&own.data_type)
                || matches!((&column.data_type, &own.data_type), (DataType::Float32, DataType::Float64));
            if is_other && is_wider {
                column.data_type = own.data_type.clone();
            }
        }
    }
    schema
}

/// Every column that some file names, each as wide as in any file.
pub fn all_names<'a>(files: impl Iterator<Item = &'a DataFile> + Clone) -> Schema {
    let mut schema = infer(files.clone(), &Columns::Inferred);
    for own in files.map(|file| rows_of(file).1).filter(|fields| !is_nameless(fields)).flatten() {
        match schema.iter_mut().find(|column| own.is_named(&column.name)) {
            Some(column) if column.data_type.widens_to(&own.data_type) => column.data_type = own.data_type.clone(),
            Some(_) => {}
            None => schema.push(own.clone()),
        }
    }
    schema
}

/// By position, a column that has moved would swap values with another. One that was renamed stays in its place.
pub fn refuse_moved<'a>(files: impl Iterator<Item = &'a DataFile>) -> Result<()> {
    let mut kinds = Vec::<&DataFile>::new();
    for file in files.filter(|file| !is_events(&file.schema) && !is_nameless(&file.schema)) {
        if kinds.iter().any(|known| known.schema == file.schema) {
            continue;
        }
        if let Some((other, name)) = kinds.iter().find_map(|other| Some((other, moved(&other.schema, &file.schema)?))) {
            return Err(error!(
                "{} and {} have \"{name}\" in different places, so by position values would be swapped; set \
                 match_columns = \"name\", or in a DataX job \"supportAddMiddleColumn\": true with a \"name\" in \
                 each column",
                other.listed.show(),
                file.listed.show()
            ));
        }
        kinds.push(file);
    }
    Ok(())
}

/// A column, or a struct's member, that both have in different places.
fn moved<'a>(one: &'a [Field], other: &'a [Field]) -> Option<&'a str> {
    fn within<'a>(one: &'a DataType, other: &'a DataType) -> Option<&'a str> {
        match (one, other) {
            (DataType::Struct(one), DataType::Struct(other)) => moved(one, other),
            _ => one.children().into_iter().zip(other.children()).find_map(|(one, other)| within(one, other)),
        }
    }
    one.iter().enumerate().find_map(|(position, field)| match other.get(position) {
        Some(own) if own.is_named(&field.name) => within(&field.data_type, &own.data_type),
        _ if other.iter().any(|own| own.is_named(&field.name)) => Some(&*field.name),
        own => within(&field.data_type, &own?.data_type),
    })
}

/// The events of a DELETE in Hive 1 and 2 have a row with no columns.
pub fn holds_only_deletes(file: &DataFile) -> bool {
    rows_of(file).1.is_empty()
}

pub struct Matcher<'a> {
    pub table: &'a [Field],
    pub origin: &'a Columns,
    pub zone: Zone,
}

impl Matcher<'_> {
    /// With no `rule` it goes by name where the file has names, as Hive does since 2.2.
    pub fn map(&self, file: &DataFile, rule: Option<Matching>) -> Result<Mapping> {
        let (within, fields) = rows_of(file);
        let stored: Vec<Stored> = columns::stored(within, fields).collect();
        let by_name = rule.map_or(!is_nameless(fields), |rule| rule == Matching::Name);
        let source = |(position, column): (usize, &Field)| match by_name {
            true => stored.iter().find(|own| own.field.is_named(&column.name)).cloned(),
            false => stored.get(position).cloned(),
        };
        let sources = Vec::from_iter(self.table.iter().enumerate().map(source));
        if by_name {
            self.check_names(fields, &sources, rule.is_some())?;
        } else if !matches!(self.origin, Columns::Metastore(_) | Columns::Positional) {
            columns::check_positions(self.table, fields)?;
        }

        let conversion = Conversion::for_reading(by_name, self.zone.clone());
        let mut pairs =
            self.table.iter().zip(&sources).filter_map(|(column, own)| Some((column, &own.as_ref()?.field)));
        match pairs.find(|(column, own)| !conversion.allows(&own.data_type, &column.data_type)) {
            Some((column, own)) => {
                Err(error!("its column \"{own}\" cannot be read as \"{column}\"; give the column the file's type"))
            }
            None => Ok(Mapping { sources, conversion }),
        }
    }

    fn is_in_table(&self, own: &Field) -> bool {
        self.table.iter().any(|column| own.is_named(&column.name))
    }

    fn check_names(&self, fields: &[Field], sources: &[Option<Stored>], is_ruled: bool) -> Result<()> {
        let is_inferred = matches!(self.origin, Columns::Inferred);
        if let Some(unknown) = fields.iter().find(|own| is_inferred && !self.is_in_table(own)) {
            return Err(error!("it has a column \"{}\" that other files lack; list today's in columns", unknown.name));
        }
        // Hive's versions disagree on such a file, and by name a renamed column would be all NULL.
        let mut pairs = self.table.iter().zip(sources).zip(fields);
        let renamed = pairs.find(|((_, source), own)| source.is_none() && !self.is_in_table(own));
        match renamed {
            Some(((column, _), own)) if !is_ruled || sources.iter().all(Option::is_none) => Err(error!(
                "it has \"{}\" where the table has \"{}\"; set match_columns = \"position\" if that column was renamed, \
                 or \"name\" if it was replaced",
                own.name, column.name
            )),
            _ => Ok(()),
        }
    }
}
