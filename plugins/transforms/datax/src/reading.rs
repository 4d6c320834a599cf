//! `columns`: what DataX's readers make of a row.

use rowferry_casts::{Casts, Kind, ReadFrom};
use rowferry_sdk::{Batch, Column, DataType, Error, Field, Result, Schema, Value, Values};

use crate::parser::{Method, Parser};
use crate::row_filter::{Location, RowFilter};
use crate::settings::{ColumnEntry, Settings};
use crate::{StageColumn, at_entry};

pub struct Reading {
    sources: Vec<Source>,
    null: Option<String>,
    pub reads: Option<Vec<usize>>,
}

enum Source {
    /// Of one row.
    Constant(Column),
    Input {
        position: usize,
        name: String,
        method: Method,
        is_last_use: bool,
    },
}

impl Reading {
    pub fn new(settings: &Settings, input: &Schema, casts: &Casts) -> Result<(Self, Vec<StageColumn>)> {
        let mut reading = Self { sources: Vec::new(), null: settings.null.clone(), reads: None };
        let mut slots = Vec::new();
        match &settings.columns {
            Some(_) if settings.as_text => {
                return Err(Error::new("as_text takes the place of columns; leave one out").at_setting("as_text"));
            }
            Some(entries) => {
                for (position, entry) in entries.iter().enumerate() {
                    slots.push(reading.add(entry, input, casts).map_err(|cause| at_entry(cause, "columns", position))?);
                }
                reading.reads = reading.needed(entries, input);
            }
            None => {
                for (position, field) in input.iter().enumerate() {
                    let parser = settings.as_text.then(|| Parser::new("string", None, casts)).transpose()?;
                    slots.push(reading.add_input(position, field, parser, casts)?);
                }
            }
        }
        slots.iter_mut().enumerate().for_each(|(position, slot)| slot.field.name = format!("c{position}"));
        let mut is_used = vec![false; input.len()];
        for source in reading.sources.iter_mut().rev() {
            if let Source::Input { position, is_last_use, .. } = source {
                *is_last_use = !std::mem::replace(&mut is_used[*position], true);
            }
        }
        Ok((reading, slots))
    }

    fn add(&mut self, entry: &ColumnEntry, input: &Schema, casts: &Casts) -> Result<StageColumn> {
        let parser = |name| Parser::new(name, entry.format.as_deref(), casts);
        let type_name = entry.r#type.as_deref();
        let position = match (&entry.index, &entry.name, &entry.value) {
            (Some(index), None, None) => Some(index.position()?).filter(|&position| position < input.len()),
            (None, Some(name), None) => Some(input.iter().position(|field| field.is_named(name)).ok_or_else(|| {
                let names = Vec::from_iter(input.iter().map(|field| field.name.as_str())).join(", ");
                Error::new(format!("the input has no column {name:?}; it has {}", Value::Text(&names).abridged()))
            })?),
            (None, None, Some(_)) => None,
            _ => return Err(Error::new("a column needs exactly one of index, name and value")),
        };
        if let Some(position) = position {
            return self.add_input(position, &input[position], type_name.map(parser).transpose()?, casts);
        }
        let (parser, mut scratch) = (parser(type_name.unwrap_or("string"))?, String::new());
        let text = Value::from(entry.value.as_ref().map(|value| value.0.as_str()));
        let value = parser.parse(text, self.null.as_deref(), casts, &mut scratch).map_err(|fault| {
            Error::new(format!("the constant cannot be read as {}: {}", parser.kind.name(), fault.reason()))
        })?;
        self.sources.push(Source::Constant(Column::repeat(parser.data_type(), &value, 1)?));
        Ok(StageColumn { field: Field::new("", parser.data_type()), kind: parser.kind, read_from: parser.read_from })
    }

    fn add_input(
        &mut self,
        position: usize,
        field: &Field,
        parser: Option<Parser>,
        casts: &Casts,
    ) -> Result<StageColumn> {
        let stored = &field.data_type;
        let (kind, read_from, method) = match parser {
            None if *stored == DataType::Bit(1) => (Kind::Boolean, ReadFrom::Mysql, Method::BitAsBoolean),
            None => (Kind::of(stored), ReadFrom::Mysql, Method::Keep),
            // Bytes stay bytes, where DataX gives a listing of them.
            Some(Parser { kind: Kind::String, .. }) if *stored == DataType::Binary => {
                (Kind::Bytes, ReadFrom::Files, Method::Keep)
            }
            Some(parser) => (parser.kind, parser.read_from, parser.method(stored, self.null.as_deref(), casts)),
        };
        let data_type = match &method {
            Method::Keep | Method::KeepButNull => stored.clone(),
            Method::BitAsBoolean => DataType::Boolean,
            Method::AtMidnight => DataType::Timestamp,
            Method::Parse(parser) => parser.data_type(),
        };
        self.sources.push(Source::Input { position, name: field.name.clone(), method, is_last_use: false });
        Ok(StageColumn { field: Field::new("", data_type), kind, read_from })
    }

    /// The host opens the plugin again with these alone, so all up to the last `index` have to stay.
    fn needed(&self, entries: &[ColumnEntry], input: &Schema) -> Option<Vec<usize>> {
        let last_index = entries.iter().filter_map(|entry| entry.index.as_ref()?.position().ok()).max();
        let used = self.lineage().concat();
        let needed = (0..input.len()).filter(|position| Some(*position) <= last_index || used.contains(position));
        Some(Vec::from_iter(needed)).filter(|needed| (1..input.len()).contains(&needed.len()))
    }

    pub fn lineage(&self) -> Vec<Vec<usize>> {
        let of_source = |source: &Source| match source {
            Source::Input { position, .. } => vec![*position],
            Source::Constant(_) => Vec::new(),
        };
        self.sources.iter().map(of_source).collect()
    }

    pub fn apply(&self, batch: Batch, casts: &Casts, row_filter: &mut RowFilter) -> Result<Vec<Column>> {
        let (rows, null) = (batch.rows(), self.null.as_deref());
        let mut inputs = batch.into_columns();
        let read = |source: &Source| {
            let (input, name, method, is_last_use) = match source {
                Source::Constant(one) => return Ok(Column::repeat(one.data_type().clone(), &one.get(0), rows)?),
                Source::Input { position, name, method, is_last_use } => {
                    (&mut inputs[*position], name, method, *is_last_use)
                }
            };
            let own = |input: &mut Column| match is_last_use {
                true => std::mem::replace(input, Column::empty(DataType::Boolean)),
                false => input.clone(),
            };
            let location = Location { stage: "reading", column: name };
            match method {
                Method::Keep => Ok(own(input)),
                Method::KeepButNull => with_nulls(own(input), null),
                Method::BitAsBoolean => row_filter.convert(input, &DataType::Boolean, location, &|value, _| {
                    Ok(if let Value::Bit(bit) = value { Value::Boolean(bit != 0) } else { value })
                }),
                Method::AtMidnight => row_filter.convert(input, &DataType::Timestamp, location, &|value, _| {
                    Ok(if let Value::Date(date) = value { date.midnight().into() } else { value })
                }),
                Method::Parse(parser) => row_filter.convert(input, &parser.data_type(), location, &|value, scratch| {
                    parser.parse(value, null, casts, scratch)
                }),
            }
        };
        self.sources.iter().map(read).collect()
    }
}

fn with_nulls(column: Column, null: Option<&str>) -> Result<Column> {
    let (Values::Text(texts), Some(null)) = (column.values(), null) else { return Ok(column) };
    let is_null = |row| texts.offsets().range(row).len() == null.len() && texts.get(row) == null;
    if !(0..column.len()).any(is_null) {
        return Ok(column);
    }
    let validity = (0..column.len()).map(|row| !column.is_null(row) && !is_null(row)).collect();
    Ok(Column::new(column.data_type().clone(), Some(validity), column.into_parts().1)?)
}
