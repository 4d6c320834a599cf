//! Works out, from the settings and the input's schema, where each output column comes from.

use std::collections::BTreeMap;

use rowferry_sdk::{Error, Field, Result, same_name};

use crate::constant::Constant;
use crate::literal;
use crate::settings::{Entries, Settings};

#[derive(Debug, Clone)]
pub enum Source {
    /// The input column at this position.
    Input(usize),
    Constant(Constant),
}

#[derive(Debug, Clone)]
pub struct Output {
    pub field: Field,
    pub source: Source,
}

impl Output {
    fn constant(name: &str, constant: Constant) -> Self {
        Self { field: Field::new(name, constant.data_type().clone()), source: Source::Constant(constant) }
    }
}

pub struct Plan {
    pub outputs: Vec<Output>,
    /// The input columns that it needs, if not all. Planning with these alone gives the same output.
    pub reads: Option<Vec<usize>>,
}

impl Plan {
    pub fn new(settings: &Settings, input: &[Field]) -> Result<Self> {
        let passed =
            |(position, field): (usize, &Field)| Output { field: field.clone(), source: Source::Input(position) };
        let mut columns = Columns(input.iter().enumerate().map(passed).collect());
        columns.add_constants(&settings.constants)?;
        columns.set(&settings.set, &settings.constants)?;
        let renamed = columns.rename(&settings.rename)?;
        let Some(select) = &settings.select else { return Ok(Self { outputs: columns.0, reads: None }) };
        let selected = columns.select(select, &settings.rename).map_err(|error| error.at_setting("select"))?;

        // A renamed column is needed even if it is then dropped, or `rename` would not find it.
        let is_needed = |index: &usize| selected.contains(index) || renamed.contains(index);
        let reads: Vec<_> = (0..input.len())
            .filter(|index| is_needed(index) && matches!(columns.0[*index].source, Source::Input(_)))
            .collect();
        Ok(Self {
            outputs: selected.iter().map(|&index| columns.0[index].clone()).collect(),
            reads: (reads.len() < input.len()).then_some(reads),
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
            self.0.push(Output::constant(name, Constant::from_setting(setting).map_err(at)?));
        }
        Ok(())
    }

    fn set(&mut self, set: &Entries, constants: &Entries) -> Result<()> {
        for (earlier, (name, setting)) in set.iter().enumerate() {
            let at = |error: Error| error.at_setting(format!("set.{name}"));
            check_new_name(name).map_err(at)?;
            if constants.keys().chain(set.keys().take(earlier)).any(|other| same_name(other, name)) {
                return Err(at(Error::new(format!("column \"{name}\" is given two values; remove one"))));
            }
            let sql = setting.as_str().ok_or_else(|| Error::new("`set` takes SQL in a string, such as \"42\""));
            let output = Output::constant(name, sql.and_then(literal::parse).map_err(at)?);
            match self.find(name).map_err(at)? {
                Some(index) => self.0[index] = output,
                None => self.0.push(output),
            }
        }
        Ok(())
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
        let wrong = name.to_lowercase();
        let names = self.0.iter().map(|output| &output.field.name);
        let nearest = names.min_by_key(|known| strsim::damerau_levenshtein(&wrong, &known.to_lowercase()));
        let hint = nearest.map(|nearest| format!("; the nearest is \"{nearest}\"")).unwrap_or_default();
        Error::new(format!("there is no column \"{name}\"{hint}"))
    }
}

fn check_new_name(name: &str) -> Result<()> {
    if name.is_empty() { Err(Error::new("a column's name cannot be empty")) } else { Ok(()) }
}
