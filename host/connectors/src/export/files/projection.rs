//! From the source's columns to those of the files, and to the names of partitions.

use std::collections::BTreeMap;

use rowferry_columns::{Batch, Column, DataType, Field, Schema, Value, Zone};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Result, Rows, error};

use crate::files::convert::Conversion;
use crate::files::convert::scalars::java_text;
use crate::files::partitions::{NULL, escape};

/// What HDFS and most local file systems allow.
const MAX_NAME_BYTES: usize = 255;

/// One level of `name=value` folders.
#[derive(PartialEq)]
pub enum Level {
    /// The folder's whole name.
    Fixed(String),
    /// The position of the input's column that has the values.
    Column(usize),
}

/// The files' columns, each with its position in the input. None is NULL.
type Stored = Vec<(Field, Option<usize>)>;

pub struct Projection {
    /// What each of the input's columns is named and converted to.
    wanted: Schema,
    stored: Stored,
    levels: Vec<Level>,
    conversion: Conversion,
}

impl Projection {
    pub fn new(input: &[Field], wanted: Schema, stored: Stored, levels: Vec<Level>, zone: Zone) -> Result<Self> {
        let conversion = Conversion::for_writing(zone);
        for (position, (own, field)) in input.iter().zip(&wanted).enumerate() {
            let is_level = levels.contains(&Level::Column(position));
            if !conversion.allows(&own.data_type, &field.data_type) {
                let cause = error!("the column \"{own}\" cannot be written as \"{field}\"; make it that with map");
                return Err(cause.at_setting(format!("columns[{position}]")));
            } else if is_level
                && (field.data_type.is_nested() || field.data_type == DataType::Binary || field.name.starts_with('.'))
            {
                return Err(error!("the column \"{field}\" cannot name folders; make one that can with map")
                    .at_setting("partition_by"));
            } else if wanted[..position].iter().any(|earlier| earlier.is_named(&field.name)) {
                let cause = error!("two columns are named \"{}\"; name them all in columns", field.name);
                return Err(cause.at_setting("columns"));
            }
        }
        Ok(Self { wanted, stored, levels, conversion })
    }

    pub fn stored(&self) -> Schema {
        self.stored.iter().map(|(field, _)| field.clone()).collect()
    }

    pub(super) fn has_columns(&self) -> bool {
        !self.stored.is_empty()
    }

    pub(super) fn names(&self) -> Vec<&String> {
        self.wanted.iter().map(|field| &field.name).collect()
    }

    /// If the rows have no say in it.
    pub(super) fn only_partition(&self) -> Option<String> {
        let fixed = self.levels.iter().map(|level| if let Level::Fixed(name) = level { Some(&**name) } else { None });
        fixed.collect::<Option<Vec<_>>>().map(|names| names.join("/"))
    }

    /// How the names of its folders start.
    pub(super) fn outermost_level(&self) -> String {
        let mut name = String::new();
        match self.levels.first() {
            Some(Level::Column(position)) => escape(&self.wanted[*position].name, &mut name),
            Some(Level::Fixed(fixed)) => name.clone_from(fixed),
            None => {}
        }
        name
    }

    pub(super) fn describe_levels(&self) -> Option<String> {
        let name = |level: &Level| match level {
            Level::Fixed(name) => name.clone(),
            Level::Column(position) => format!("{}=…", self.wanted[*position].name),
        };
        (!self.levels.is_empty()).then(|| Vec::from_iter(self.levels.iter().map(name)).join("/"))
    }

    /// The rows of each partition, with the files' columns. Adds those that have none to the `bad`.
    pub(super) fn partition_rows(&self, split: u32, rows: Rows, bad: &mut Vec<BadRow>) -> Result<Vec<(String, Rows)>> {
        let advice = |own: &DataType| format!("give the column a type that holds this {own}, or change it with map");
        let (mut rows, _) = self.conversion.fit(split, rows, &self.wanted, &advice)?;
        bad.append(&mut rows.bad);
        let count = rows.batch.rows();
        let groups = match self.only_partition() {
            _ if count == 0 => return Ok(Vec::new()),
            Some(only) => BTreeMap::from([(only, Vec::from_iter(0..count as u32))]),
            None => self.group(split, &rows, bad),
        };

        let mut columns = Vec::from_iter(rows.batch.into_columns().into_iter().map(Some));
        let column =
            |(field, source): &(Field, Option<usize>)| match source.and_then(|position| columns[position].take()) {
                Some(column) => Ok(column),
                None => Column::repeat(field.data_type.clone(), &Value::Null, count),
            };
        let batch = Batch::new(count, self.stored.iter().map(column).collect::<Result<_, _>>()?)?;
        if let Some((partition, _)) = groups.iter().find(|(_, members)| members.len() == count) {
            return Ok(vec![(partition.clone(), Rows { batch, ..rows })]);
        }
        let share = |(partition, members): (String, Vec<u32>)| {
            let ordinals = members.iter().map(|&row| rows.ordinals[row as usize]).collect();
            Ok((partition, Rows::new(batch.take(&members)?, ordinals)))
        };
        groups.into_iter().map(share).collect()
    }

    fn group(&self, split: u32, rows: &Rows, bad: &mut Vec<BadRow>) -> BTreeMap<String, Vec<u32>> {
        let (mut groups, mut name) = (BTreeMap::<String, Vec<u32>>::new(), String::new());
        for row in 0..rows.batch.rows() {
            name.clear();
            let named = self.levels.iter().try_for_each(|level| {
                name.extend((!name.is_empty()).then_some('/'));
                match *level {
                    Level::Fixed(ref folder) => name.push_str(folder),
                    Level::Column(position) => {
                        let (column, value) = (&self.wanted[position].name, rows.batch.columns()[position].get(row));
                        name += &folder_name(column, &value).map_err(|reason| (column, value, reason))?;
                    }
                }
                Ok(())
            });
            match (named, groups.get_mut(&name)) {
                (Ok(()), Some(members)) => members.push(row as u32),
                (Ok(()), None) => drop(groups.insert(name.clone(), vec![row as u32])),
                (Err::<_, (&String, Value<'_>, &str)>((column, value, reason)), _) => {
                    let origin = Origin { split, ordinal: rows.ordinals[row] };
                    let (column, value) = (Some(column.clone()), Some(value.to_string()));
                    let found = BadRow { origin, column, value, reason: reason.to_owned(), values: Vec::new() };
                    bad.push(found.with_values(&self.wanted, &rows.batch, row));
                }
            }
        }
        groups
    }
}

/// `name=value`, or why no folder can stand for that value.
pub fn folder_name(column: &str, value: &Value<'_>) -> Result<String, &'static str> {
    let mut name = String::new();
    escape(column, &mut name);
    name.push('=');
    match value {
        Value::Null => name.push_str(NULL),
        Value::Text("" | NULL) => {
            return Err("as a partition, this text would read back as NULL; make it NULL or another text with map");
        }
        _ => escape(&hive_text(value), &mut name),
    }
    if name.len() > MAX_NAME_BYTES { Err("it is too long for a folder's name; shorten it with map") } else { Ok(name) }
}

/// Under another spelling, Hive would make a second partition of the same value.
fn hive_text(value: &Value<'_>) -> String {
    let text = value.to_string();
    match value {
        Value::Decimal(_) if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        Value::Float32(_) | Value::Float64(_) => match text.parse::<f64>() {
            Ok(number) if number.is_finite() => java_text(number),
            _ => text,
        },
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::partitions::text_in;

    #[test]
    fn any_text_is_one_folder_and_reads_back() {
        let signs = Vec::from_iter("ab./\\%2F=:*? \0\n\u{7f}北🙂{}[]^#\"'+".chars());
        let (mut random, field) = (fastrand::Rng::with_seed(1), Field::new("a=b", DataType::Text));
        for _ in 0..2000 {
            let text = String::from_iter((0..random.usize(1..8)).map(|_| signs[random.usize(..signs.len())]));
            let path = format!("/t/{}/file", folder_name(&field.name, &Value::Text(&text)).unwrap());
            assert_eq!(path.matches('/').count(), 3, "{path}");
            assert_eq!(text_in(&path, &field).unwrap().flatten().as_deref(), Some(&*text));
        }
    }
}
