//! One section of a job, whose keys the host and a plugin share.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::variables::{Filling, Variables};
use crate::error::{Error, Result, error, suggestion};
use crate::units::shorten;

/// Of a key, or of what is said of its value.
const MAX_QUOTED_BYTES: usize = 400;

#[derive(Clone, Default)]
pub struct Section {
    pub(super) file: String,
    /// As it is written: `[reader]`.
    pub(super) title: String,
    pub(super) values: Map<String, Value>,
    /// The line of each path, such as `rename.city` or `pre_sql[1]`. The empty path is the heading.
    pub(super) lines: HashMap<String, usize>,
    /// The values as they are written, if it is a transformer's.
    pub(super) templates: Option<(Map<String, Value>, Variables)>,
}

/// The keys that a settings struct reads.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

impl Section {
    /// One that was not written as TOML. `lines` are those of its paths, and of the empty path.
    pub fn new(file: &str, title: &str, values: Map<String, Value>, lines: HashMap<String, usize>) -> Self {
        Self { file: file.to_owned(), title: title.to_owned(), values, lines, templates: None }
    }

    /// The path of the file that it is in.
    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key)
    }

    pub fn with_value(&self, key: &str, value: impl Into<Value>) -> Self {
        let mut section = self.clone();
        section.values.insert(key.to_owned(), value.into());
        section
    }

    /// A section with these `values` that one of its keys stands for, and whose errors point at that key.
    pub fn standing_for(&self, key: &str, values: Value) -> Self {
        let lines = HashMap::from_iter(self.lines.get(key).map(|&line| (String::new(), line)));
        Self::new(&self.file, &self.title, values.as_object().cloned().unwrap_or_default(), lines)
    }

    /// One section for each entry of `shards`, whose `allowed` keys override these. With none, itself.
    pub fn shards(&self, allowed: &[String]) -> Result<Vec<Self>> {
        let Some(listed) = self.values.get("shards") else { return Ok(vec![self.clone()]) };
        let malformed =
            || self.locate(error!("shards must be a list of tables, such as [{{ url = \"…\" }}]").at_setting("shards"));
        let shard = |(index, entry): (usize, &Value)| {
            let (own, prefix) = (entry.as_object().ok_or_else(malformed)?, format!("shards[{index}]"));
            let mut shard = Self { values: own.clone(), title: "a shard".to_owned(), ..Self::default() };
            shard.file.clone_from(&self.file);
            let is_shared = |path: &str| {
                !path.starts_with("shards") && !own.contains_key(path.split(['.', '[']).next().unwrap_or_default())
            };
            let shared =
                self.lines.iter().filter(|(path, _)| is_shared(path)).map(|(path, line)| (path.as_str(), line));
            let inner = self
                .lines
                .iter()
                .filter_map(|(path, line)| Some((path.strip_prefix(&prefix)?.trim_start_matches('.'), line)));
            shard.lines = shared.chain(inner).map(|(path, line)| (path.to_owned(), *line)).collect();
            shard.refuse_unknown_keys(allowed.to_vec())?;
            shard.values.extend(
                self.values.iter().filter(|(key, _)| is_shared(key)).map(|(key, value)| (key.clone(), value.clone())),
            );
            Ok(shard)
        };
        let entries = listed.as_array().filter(|entries| !entries.is_empty()).ok_or_else(malformed)?;
        entries.iter().enumerate().map(shard).collect()
    }

    /// Reads the keys that `T` has, and passes over the others.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.values).map_err(|cause| {
            let (path, message) = (cause.path(), cause.inner().to_string());
            self.locate(match message.strip_prefix("missing field `") {
                Some(key) => error!("{} needs the key \"{}\"", self.title, key.trim_end_matches('`')),
                None => {
                    error!("{}: {}", shortened(&path.to_string()), shortened(&message)).at_setting(path.to_string())
                }
            })
        })
    }

    /// The value of `plugin`, which says what the other keys are.
    pub fn plugin(&self) -> Result<&str> {
        let cause = match self.values.get("plugin") {
            Some(Value::String(name)) => return Ok(name),
            Some(_) => error!("plugin must be a name or a path, in quotes").at_setting("plugin"),
            None => match self.values.keys().find(|key| suggestion(key, ["plugin"]).is_some()) {
                Some(key) => self.unknown_key(key, &["plugin".to_owned()]),
                None => error!("{} needs the key \"plugin\"", self.title),
            },
        };
        Err(self.locate(cause))
    }

    /// The same with another plugin, to which no pin applies.
    pub fn with_plugin(&self, name: &str) -> Self {
        let mut section = self.with_value("plugin", name);
        section.values.remove("sha256");
        section
    }

    pub fn refuse_unknown_keys(&self, known: impl IntoIterator<Item = String>) -> Result<()> {
        let known: Vec<String> = known.into_iter().collect();
        match self.values.keys().find(|key| !known.contains(key)) {
            Some(key) => Err(self.locate(self.unknown_key(key, &known))),
            None => Ok(()),
        }
    }

    /// Where not all keys are `known` yet: refuses another that is near one of the `wanted`.
    pub fn refuse_misspellings(&self, wanted: &[&str], known: &[String]) -> Result<()> {
        let is_near = |key: &&String| !known.contains(key) && suggestion(key, wanted.iter().copied()).is_some();
        self.values.keys().find(is_near).map_or(Ok(()), |key| Err(self.locate(self.unknown_key(key, known))))
    }

    fn unknown_key(&self, key: &str, known: &[String]) -> Error {
        let advice = suggestion(key, known.iter().map(String::as_str));
        let advice = advice.unwrap_or_else(|| format!("; its keys are {}", known.join(", ")));
        error!("unknown key \"{}\" in {}{advice}", shortened(key), self.title).at_setting(key)
    }

    /// Those of a plugin's settings that it has, as the JSON object that the plugin is opened with.
    pub fn values_of<'a>(&self, schemas: impl Iterator<Item = (&'a String, &'a Value)>) -> Result<Map<String, Value>> {
        let setting = |(key, schema): (&String, &Value)| {
            let filling = Filling::of_schema(schema).unwrap_or_else(|| Filling::of_key(key, false));
            let value = match &self.templates {
                Some((written, variables)) => fill(written.get(key)?, key, &|text| variables.fill(filling, text)),
                None => Ok(self.values.get(key)?.clone()),
            };
            Some(value.map(|value| (key.clone(), value)).map_err(|cause| self.locate(cause)))
        };
        schemas.filter_map(setting).collect()
    }

    /// Its values but for the `tuning`, in one order. A plugin's folder, pin and grants do not count.
    pub fn identity(&self, tuning: &[String]) -> Value {
        let mut values = self.values.clone();
        values.retain(|key, _| !tuning.contains(key) && key != "sha256" && key != "grants");
        values.sort_keys();
        for key in ["plugin", "format"] {
            if let Some(Value::String(path)) = values.get_mut(key) {
                path.drain(..path.rfind('/').map_or(0, |slash| slash + 1));
            }
        }
        values.into()
    }

    /// Puts the line of an error's setting before it; failing that, the line of the heading.
    pub fn locate(&self, cause: Error) -> Error {
        let mut path = cause.setting().unwrap_or_default();
        while !path.is_empty() && !self.lines.contains_key(path) {
            path = &path[..path.rfind(['.', '[']).unwrap_or(0)];
        }
        let located = error!("{}:{}: {cause}", self.file, self.lines.get(path).unwrap_or(&1));
        cause.kind().into_iter().fold(located, Error::with_kind)
    }

    /// Like [`locate`](Self::locate), but leaves alone an error that is about no setting.
    pub fn locate_setting(&self, cause: Error) -> Error {
        if cause.setting().is_some() { self.locate(cause) } else { cause }
    }
}

fn shortened(text: &str) -> String {
    shorten(text, MAX_QUOTED_BYTES)
}

fn fill(written: &Value, path: &str, string: &dyn Fn(&str) -> Result<String>) -> Result<Value> {
    match written {
        Value::String(text) => string(text).map(Value::from).map_err(|cause| cause.at_setting(path)),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| fill(item, &format!("{path}[{index}]"), string)).collect()
        }
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| Ok((key.clone(), fill(member, &format!("{path}.{key}"), string)?)))
            .collect(),
        other => Ok(other.clone()),
    }
}
