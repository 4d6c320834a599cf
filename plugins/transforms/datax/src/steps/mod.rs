//! `steps`: DataX's transformers.

mod edit;
mod filter;
mod java_regex;

use rowferry_casts::{Casts, Kind};
use rowferry_sdk::{Column, DataType, Error, Result, Value};

use crate::StageColumn;
use crate::row_filter::{Location, RowFilter};
use crate::settings::StepEntry;
use edit::Edit;
use filter::Filter;

pub struct Step {
    name: String,
    position: usize,
    input: StageColumn,
    action: Action,
}

enum Action {
    Edit(Edit),
    Filter(Filter),
}

impl Step {
    /// Leaves `slots` as they are after it.
    pub fn new(entry: &StepEntry, slots: &mut [StageColumn], casts: &Casts) -> Result<Self> {
        let (position, count) = (entry.column.position()?, slots.len());
        let slot = slots.get_mut(position).ok_or_else(|| {
            Error::new(format!("there is no column {position}; they count from 0, and the reader gives {count}"))
        })?;
        let input = slot.clone();
        casts.check(input.kind, Kind::String)?;
        let paras = Vec::from_iter(entry.paras.iter().map(|para| para.0.as_str()));
        let action = match entry.name.as_str() {
            "dx_filter" => Action::Filter(Filter::new(&paras, input.kind)?),
            name => {
                (slot.kind, slot.field.data_type) = (Kind::String, DataType::Text);
                Action::Edit(Edit::new(name, &paras)?)
            }
        };
        Ok(Self { name: entry.name.clone(), position, input, action })
    }

    pub fn apply(&self, columns: &mut [Column], casts: &Casts, row_filter: &mut RowFilter) -> Result<()> {
        let (column, read_from) = (&mut columns[self.position], self.input.read_from);
        let location = Location { stage: &self.name, column: &self.input.field.name };
        match &self.action {
            Action::Filter(filter) => {
                row_filter.filter(column, location, |value, scratch| filter.matches(value, read_from, casts, scratch));
            }
            Action::Edit(edit) => {
                *column = row_filter.convert(column, &DataType::Text, location, &|value, out| {
                    match value {
                        Value::Null if edit.keeps_null() => return Ok(value),
                        Value::Null => edit.apply("", out)?,
                        _ => edit.apply(casts.text(value, read_from, &mut String::new())?, out)?,
                    }
                    Ok(Value::Text(out))
                })?;
            }
        }
        Ok(())
    }
}

/// The step's parameters, if there is one for each of the names.
fn named<'a, const N: usize>(paras: &[&'a str], names: [&str; N]) -> Result<[&'a str; N]> {
    let wrong_count = |_| Error::new(format!("it takes {N} paras, not {}: {}", paras.len(), names.join(", ")));
    paras.try_into().map_err(wrong_count)
}
