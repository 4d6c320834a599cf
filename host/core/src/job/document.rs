//! A TOML file, cut into sections that remember their lines.
//!
//! Errors give a line's number and never its text, which may hold a password.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::variables::Filling;
use super::{Section, Variables, mistakes};
use crate::error::{Error, Result, error};
use crate::units::Size;

/// A transformer's other keys are its plugin's, which says how each is filled once it is loaded.
const TRANSFORMERS_HOST_KEYS: [&str; 3] = ["plugin", "sha256", "grants"];
const MAX_BYTES: usize = 4 << 20;

/// Gives the string that stands for one which is written at a path.
type Fill<'a> = &'a dyn Fn(&str, &str) -> Result<String>;
type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

/// A job, or a small file that one names.
pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(std::fs::File::open(path), path)?).map_err(|_| not_utf8(path))
}

pub fn not_utf8(path: &Path) -> Error {
    error!("{} is not UTF-8 text; save it as UTF-8", path.display())
}

/// `path` is its name in errors.
pub fn read_bytes(opened: std::io::Result<impl Read>, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match opened.and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(cause) => Err(error!("{} cannot be read: {cause}", path.display())),
        Ok(length) if length > MAX_BYTES => {
            Err(error!("{} is larger than the limit of {}", path.display(), Size(MAX_BYTES)))
        }
        Ok(_) => Ok(bytes),
    }
}

pub struct Document<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
    root: DeTable<'a>,
    /// The plugins whose `query` and `columns` are SQL.
    pub databases: &'a [&'a str],
    variables: &'a Variables,
}

impl<'a> Document<'a> {
    pub fn parse(path: &'a Path, text: &'a str, variables: &'a Variables) -> Result<Self> {
        let line_ends = text.match_indices('\n').map(|(end, _)| end).collect();
        let document = Self { path, line_ends, root: DeTable::default(), variables, databases: &[] };
        match DeTable::parse(text) {
            Ok(root) => Ok(Self { root: root.into_inner(), ..document }),
            Err(cause) => {
                let offset = cause.span().map_or(0, |span| span.start);
                let (before, after) = text.split_at(text.floor_char_boundary(offset));
                let before = before.trim_start_matches('\u{feff}').rsplit('\n').next().unwrap_or_default();
                let advice = mistakes::advice(before, after.lines().next().unwrap_or_default());
                Err(document.at(offset, error!("this is not valid TOML: {}", advice.unwrap_or(cause.message()))))
            }
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The `keys` at the top of the file. Anything that is neither those nor `sections` is an error.
    pub fn top_level(&self, keys: &[&str], sections: &[&str]) -> Result<Section> {
        let mut top = self.section("the file", 0, self.root.iter().filter(|(key, _)| keys.contains(&name(key))))?;
        for key in self.root.keys().filter(|key| !keys.contains(&name(key))) {
            top.values.insert(name(key).to_owned(), Value::Null);
            top.lines.insert(name(key).to_owned(), self.line(key.span().start));
        }
        top.refuse_unknown_keys(keys.iter().chain(sections).map(|&key| key.to_owned()))?;
        Ok(top)
    }

    pub fn optional(&self, title: &str) -> Result<Option<Section>> {
        let Some(value) = self.root.get(title) else { return Ok(None) };
        match value.get_ref() {
            DeValue::Table(table) => self.section(&format!("[{title}]"), value.span().start, table.iter()).map(Some),
            _ => Err(self.at(value.span().start, error!("\"{title}\" must be one section, headed [{title}]"))),
        }
    }

    pub fn required(&self, title: &str) -> Result<Section> {
        self.optional(title)?.ok_or_else(|| error!("{}: the job has no [{title}] section", self.path.display()))
    }

    /// The `[[title]]` sections. One with single brackets can mean nothing else, so it counts.
    pub fn repeated(&self, title: &str) -> Result<Vec<Section>> {
        let values = match self.root.get(title) {
            Some(value) => value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array),
            None => &[],
        };
        let section = |value: &Spanned<DeValue<'_>>| match value.get_ref() {
            DeValue::Table(table) => self.section(&format!("[[{title}]]"), value.span().start, table.iter()),
            _ => Err(self.at(value.span().start, error!("each {title} must be a section, headed [[{title}]]"))),
        };
        values.iter().map(section).collect()
    }

    fn section<'t>(&self, title: &str, offset: usize, entries: impl Iterator<Item = Entry<'t>>) -> Result<Section> {
        let mut lines = HashMap::from([(String::new(), self.line(offset))]);
        let entries = Vec::from_iter(entries);
        let plugin =
            entries.iter().find(|(key, _)| name(key) == "plugin").and_then(|(_, value)| value.get_ref().as_str());
        let is_database = plugin.is_some_and(|name| self.databases.iter().any(|own| own.eq_ignore_ascii_case(name)));
        let is_transformer = title == "[[transformer]]";
        let fill = |path: &str, text: &str| match self.variables.fill(Filling::of_key(path, is_database), text) {
            Err(_) if is_transformer && !TRANSFORMERS_HOST_KEYS.contains(&path.split('.').next().unwrap_or(path)) => {
                Ok(text.to_owned())
            }
            filled => filled,
        };
        let values = self.table(&fill, "", entries.iter().copied(), &mut lines)?;
        let written = self.table(&|_, text| Ok(text.to_owned()), "", entries.into_iter(), &mut lines)?;
        let templates = is_transformer.then(|| (written, self.variables.clone()));
        Ok(Section { file: self.path.display().to_string(), title: title.to_owned(), values, lines, templates })
    }

    fn table<'t>(
        &self,
        fill: Fill<'_>,
        prefix: &str,
        entries: impl Iterator<Item = Entry<'t>>,
        lines: &mut HashMap<String, usize>,
    ) -> Result<Map<String, Value>> {
        let entry = |(key, value)| {
            Ok((name(key).to_owned(), self.value(fill, format!("{prefix}{}", name(key)), value, lines)?))
        };
        entries.map(entry).collect()
    }

    /// Converts a value to JSON with its variables filled in, noting the line of each path in it.
    fn value(
        &self,
        fill: Fill<'_>,
        path: String,
        value: &Spanned<DeValue<'_>>,
        lines: &mut HashMap<String, usize>,
    ) -> Result<Value> {
        let here = |cause| self.at(value.span().start, cause);
        let json = match value.get_ref() {
            DeValue::String(text) => fill(&path, text).map_err(here)?.into(),
            DeValue::Boolean(switch) => (*switch).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix())
                .map_err(|_| here(error!("{path} is too large a number; put it in quotes")))?
                .into(),
            DeValue::Float(digits) => (digits.as_str().parse().ok().and_then(serde_json::Number::from_f64))
                .ok_or_else(|| here(error!("{path} is not a finite number")))?
                .into(),
            DeValue::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.value(fill, format!("{path}[{index}]"), item, lines))
                .collect::<Result<Value>>()?,
            DeValue::Table(table) => self.table(fill, &format!("{path}."), table.iter(), lines)?.into(),
        };
        lines.insert(path, self.line(value.span().start));
        Ok(json)
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn at(&self, offset: usize, cause: Error) -> Error {
        cause.within(format_args!("{}:{}", self.path.display(), self.line(offset)))
    }
}

fn name<'a>(key: &'a Spanned<DeString<'_>>) -> &'a str {
    key.get_ref()
}
