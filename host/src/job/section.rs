//! One section of a job, whose keys the host and a plugin share.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Error, Result, error, suggestion};

#[derive(Clone, Default)]
pub struct Section {
    pub(super) file: String,
    /// As it is written: `[reader]`.
    pub(super) title: String,
    pub(super) values: Map<String, Value>,
    /// The line of each path, such as `rename.city` or `pre_sql[1]`. The empty path is the heading.
    pub(super) lines: HashMap<String, usize>,
}

/// The keys that a settings struct reads.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

impl Section {
    /// Reads the keys that `T` has, and passes over the others.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.values).map_err(|cause| {
            let (path, message) = (cause.path(), cause.inner().to_string());
            self.locate(match message.strip_prefix("missing field `") {
                Some(key) => error!("{} needs the key \"{}\"", self.title, key.trim_end_matches('`')),
                None => error!("{path}: {message}").at_setting(path.to_string()),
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
        let mut section = self.clone();
        section.values.insert("plugin".to_owned(), name.into());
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
        error!("unknown key \"{key}\" in {}{advice}", self.title).at_setting(key)
    }

    /// Those of the `keys` that it has, as the JSON object that a plugin is opened with.
    pub fn values_of<'a>(&self, keys: impl Iterator<Item = &'a String>) -> Map<String, Value> {
        keys.filter_map(|key| Some((key.clone(), self.values.get(key)?.clone()))).collect()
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
        error!("{}:{}: {cause}", self.file, self.lines.get(path).unwrap_or(&1))
    }

    /// Like [`locate`](Self::locate), but leaves alone an error that is about no setting.
    pub fn locate_setting(&self, cause: Error) -> Error {
        if cause.setting().is_some() { self.locate(cause) } else { cause }
    }
}
