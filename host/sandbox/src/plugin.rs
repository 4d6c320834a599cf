//! A compiled plugin, with its settings and grants from the job.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowferry_core::error::Recovery;
use rowferry_core::job::{keys_of, read_text};
use rowferry_core::json::strings;
use rowferry_core::metrics::plugins::Usage;
use rowferry_core::{Error, Result, Section};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmtime::component::InstancePre;

use crate::catalog::{self, WasmFile};
use crate::host::grants::{self, Grants};
use crate::host::state::{PluginLog, Run, State};
use crate::interface::Interface;

const MAX_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// The host's keys in every plugin's section, beside `plugin`.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Refuses a plugin whose file has another hash.
    pub(crate) sha256: Option<String>,
    /// What the plugin may reach.
    #[serde(default)]
    pub(crate) grants: grants::Config,
}

#[derive(Clone)]
pub struct Plugin {
    /// As the job spells it, and with `-writer` if that was found.
    pub(crate) name: String,
    pub(crate) section: Arc<Section>,
    pub file: Arc<WasmFile>,
    pub(crate) interface: Interface,
    pub about: Arc<About>,
    pub(crate) linked: InstancePre<State>,
    pub(crate) settings: Map<String, Value>,
    pub(crate) grants: Arc<Grants>,
    /// Its place in the pipeline, which gives it randomness of its own.
    pub stage: u32,
    pub(crate) log: Arc<PluginLog>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) run: Arc<Run>,
}

impl Plugin {
    pub(crate) fn common_keys() -> Vec<String> {
        ["plugin".to_owned()].into_iter().chain(keys_of::<Config>()).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn interface(&self) -> Interface {
        self.interface
    }

    /// For the plan: its name, where that was found, and what it is granted.
    pub fn describe(&self) -> String {
        let is_installed = self.file.path.is_some() && !catalog::is_path(&self.name);
        let place = if is_installed { format!(" ({})", self.file.origin()) } else { String::new() };
        format!("{}{place}{}", self.name, self.grants.describe())
    }

    /// Puts the line of the setting at fault, or else of the plugin's section, before an error.
    pub fn locate(&self, cause: Error) -> Error {
        self.section.locate(cause)
    }

    pub fn refuse_unknown_keys(&self, connector: Vec<String>) -> Result<()> {
        let own = self.about.settings.keys().cloned();
        self.section.refuse_unknown_keys(Self::common_keys().into_iter().chain(connector).chain(own))
    }

    /// The same plugin with a setting more, if it knows that one and the job leaves it open.
    pub fn with_default(mut self, key: &str, value: Value) -> Self {
        if self.about.settings.contains_key(key) {
            self.settings.entry(key).or_insert(value);
        }
        self
    }

    /// Repeats a task, with growing pauses, while the plugin says that a fresh instance may succeed.
    pub fn retrying<T>(&self, mut task: impl FnMut() -> Result<T>) -> Result<T> {
        for attempt in 0..MAX_ATTEMPTS - 1 {
            match task() {
                Err(cause) if cause.recovery() == Some(Recovery::Retry) => {
                    self.log.write(tracing::Level::WARN, &format!("trying again, after: {cause}"));
                    self.run.cancel.sleep(FIRST_PAUSE * (1 << attempt))?;
                }
                outcome => return outcome,
            }
        }
        task()
    }
}

/// What a plugin says of itself.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct About {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub version: String,
    #[serde(skip)]
    pub summary: String,
    /// Each with its JSON Schema.
    #[serde(rename = "properties")]
    pub settings: Map<String, Value>,
    pub required: Vec<String>,
    /// What those schemas refer to.
    #[serde(rename = "$defs")]
    pub definitions: Value,
}

impl About {
    /// Makes the job's value for one of the settings what the plugin expects.
    pub(crate) fn prepare(&self, key: &str, value: &mut Value, job_folder: &Path) -> Result<()> {
        let (schema, Some(text)) = (&self.settings[key], value.as_str()) else { return Ok(()) };
        let takes = |kind: &str| strings(&schema["type"]).any(|taken| taken == kind);
        if schema["format"] == "text-file" {
            let content = read_text(&job_folder.join(text)).map_err(|cause| cause.at_setting(key))?;
            *value = json!({"name": text, "text": content});
        } else if !takes("string")
            && ["boolean", "integer", "number"].into_iter().any(takes)
            && let Ok(bare) = text.to_lowercase().parse()
        {
            // Variables are filled into strings, so a switch or a number may come as one.
            *value = bare;
        }
        Ok(())
    }
}
