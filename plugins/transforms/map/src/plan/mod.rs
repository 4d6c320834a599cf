//! Works out, from the settings and the input's schema, where each output column comes from.

mod constant;

use std::collections::{BTreeMap, BTreeSet};

use rowferry_sdk::{Context, Error, Field, Result, same_name};

use crate::expression::Expr;
use crate::functions::Parameter;
use crate::names::{nearest, unknown};
use crate::settings::{Entries, Settings};
use crate::sql;

pub enum Source {
    /// The input column at this position.
    Input(usize),
    Computed(Expr),
}

pub struct Output {
    pub field: Field,
    pub source: Source,
    /// The positions of the input columns that go into it.
    pub made_from: Vec<usize>,
}

impl Output {
    fn computed(name: &str, expr: Expr, made_from: Vec<usize>) -> Self {
        Self { field: Field::new(name, expr.data_type.clone()), source: Source::Computed(expr), made_from }
    }
}

pub struct Plan {
    pub filter: Option<Expr>,
    pub outputs: Vec<Output>,
    /// The input columns that it needs, if not all. Planning with these alone gives the same output.
    pub reads: Option<Vec<usize>>,
}

impl Plan {
    pub fn new(settings: &Settings, input: &[Field], context: &Context) -> Result<Self> {
        let passed = |(position, field): (usize, &Field)| Output {
            field: field.clone(),
            source: Source::Input(position),
            made_from: vec![position],
        };
        let mut columns = Columns(input.iter().enumerate().map(passed).collect());
        columns.add_constants(&settings.constants)?;
        let filter = settings.filter.as_ref().map(|sql| {
            let (condition, named) = columns.compile(sql, settings, context)?;
            Ok((Parameter::Boolean.convert(condition, context)?, named))
        });
        let (filter, named) = filter.transpose().map_err(|error: Error| error.at_setting("filter"))?.unzip();
        let mut reads = BTreeSet::from_iter(named.into_iter().flatten());
        reads.extend(columns.set(settings, context)?);
        let renamed = columns.rename(&settings.rename)?;
        let Some(select) = &settings.select else { return Ok(Self { filter, outputs: columns.0, reads: None }) };
        let selected = columns.select(select, &settings.rename).map_err(|error| error.at_setting("select"))?;

        // A column that a setting names is needed even if it is then dropped, or the setting would not find it.
        reads.extend(selected.iter().chain(&renamed).flat_map(|&index| &columns.0[index].made_from));
        let mut columns = Vec::from_iter(columns.0.into_iter().map(Some));
        Ok(Self {
            filter,
            outputs: selected.iter().filter_map(|&index| columns[index].take()).collect(),
            reads: (reads.len() < input.len()).then(|| reads.into_iter().collect()),
        })
    }
}

/// The columns so far. Those of the input keep their positions, and new ones follow.
struct Columns(Vec<Output>);

impl Columns {
    fn add_constants(&mut self, constants: &Entries) -> Result<()> {
        for (name, setting) in constants {
            let at = |error: Error| error.at_setting(format!("constants.{name}"));
            check_new_name(name).map_err(at)?;
            if self.named(name).next().is_some() {
                return Err(at(Error::new(format!("there is a column \"{name}\" already; `set` can replace it"))));
            }
            let value = Expr::holding(constant::from_setting(setting).map_err(at)?);
            self.0.push(Output::computed(name, value, Vec::new()));
        }
        Ok(())
    }

    /// Also gives the positions of the input columns that it names. `set` has not been applied yet.
    fn compile(&self, sql: &str, settings: &Settings, context: &Context) -> Result<(Expr, Vec<usize>)> {
        let mut named = BTreeSet::new();
        let mut column = |name: &str| match self.find(name)?.map(|index| &self.0[index]) {
            Some(&Output { source: Source::Input(position), ref field, .. }) => {
                named.insert(position);
                Ok(Expr::input(position, field.data_type.clone()))
            }
            Some(Output { field, .. }) => constant::from_setting(&settings.constants[&field.name]).map(Expr::holding),
            None if settings.set.keys().chain(settings.rename.values()).any(|new| same_name(new, name)) => {
                Err(Error::new(format!("expressions see the input, which has no \"{name}\" yet; use a second `map`")))
            }
            None => Err(unknown("column", name, self.0.iter().map(|output| output.field.name.as_str()))),
        };
        Ok((sql::compile(sql, &mut column, context)?, named.into_iter().collect()))
    }

    /// Sets all at once, as SQL's UPDATE does. Gives the positions of the input columns that are named.
    fn set(&mut self, settings: &Settings, context: &Context) -> Result<Vec<usize>> {
        let mut changes = Vec::new();
        for (earlier, (name, setting)) in settings.set.iter().enumerate() {
            let at = |error: Error| error.at_setting(format!("set.{name}"));
            check_new_name(name).map_err(at)?;
            if settings.constants.keys().chain(settings.set.keys().take(earlier)).any(|other| same_name(other, name)) {
                return Err(at(Error::new(format!("column \"{name}\" is given two values; remove one"))));
            }
            let sql = setting.as_str().ok_or_else(|| Error::new("`set` takes SQL in a string, such as \"42\""));
            let (expr, made_from) = sql.and_then(|sql| self.compile(sql, settings, context)).map_err(at)?;
            changes.push((self.find(name).map_err(at)?, Output::computed(name, expr, made_from)));
        }
        let named = changes.iter().flat_map(|(_, output)| &output.made_from).copied().collect();
        for (place, output) in changes {
            match place {
                Some(index) => self.0[index] = output,
                None => self.0.push(output),
            }
        }
        Ok(named)
    }

    /// Renames all at once, so that two columns can swap names. Gives their indexes.
    fn rename(&mut self, rename: &BTreeMap<String, String>) -> Result<Vec<usize>> {
        let at = |old: &str, error: Error| error.at_setting(format!("rename.{old}"));
        let mut indexes = Vec::new();
        for (old, new) in rename {
            let index = check_new_name(new).and_then(|()| self.require(old)).map_err(|error| at(old, error))?;
            if indexes.contains(&index) {
                return Err(at(old, Error::new(format!("column \"{old}\" is renamed twice; remove one"))));
            }
            indexes.push(index);
        }
        for (&index, new) in indexes.iter().zip(rename.values()) {
            self.0[index].field.name.clone_from(new);
        }
        match rename.iter().find(|(_, new)| self.named(new).count() > 1) {
            Some((old, new)) => {
                Err(at(old, Error::new(format!("two columns would be named \"{new}\"; give one another name"))))
            }
            None => Ok(indexes),
        }
    }

    /// The indexes of the named columns.
    fn select(&self, names: &[String], rename: &BTreeMap<String, String>) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Err(Error::new("`select` names no column; leave it out to keep them all"));
        }
        let mut indexes = Vec::new();
        for name in names {
            let new_name = rename.iter().find(|(old, _)| same_name(old, name)).map(|(_, new)| new);
            let index = match (self.find(name)?, new_name) {
                (Some(index), _) => index,
                (None, Some(new)) => {
                    return Err(Error::new(format!("column \"{name}\" has been renamed; select it as \"{new}\"")));
                }
                (None, None) => return Err(self.unknown(name)),
            };
            if indexes.contains(&index) {
                return Err(Error::new(format!("column \"{name}\" is selected twice; remove one")));
            }
            indexes.push(index);
        }
        Ok(indexes)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&index| self.0[index].field.is_named(name))
    }

    fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut indexes = self.named(name);
        match (indexes.next(), indexes.next()) {
            (index, None) => Ok(index),
            _ => Err(Error::new(format!(
                "more than one column is named \"{name}\"; tell them apart with `columns` in [reader]"
            ))),
        }
    }

    fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| self.unknown(name))
    }

    fn unknown(&self, name: &str) -> Error {
        let hint = nearest(name, self.0.iter().map(|output| output.field.name.as_str()));
        Error::new(format!("there is no column \"{name}\"{hint}"))
    }
}

fn check_new_name(name: &str) -> Result<()> {
    if name.is_empty() { Err(Error::new("a column's name cannot be empty")) } else { Ok(()) }
}
