//! What a plugin says of itself, and a job's values as its settings.

use std::path::Path;

use rowferry_core::error::Result;
use rowferry_core::job::read_text;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Plugin;
use crate::bindings::Description;
use crate::guest::instance::Instance;
use crate::interface::full_name;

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
    pub(crate) fn ask(plugin: &Plugin) -> Result<Self> {
        let mut instance = Instance::new(plugin, 0, |store, instance| {
            let about = instance.get_export_index(&mut *store, None, &full_name("about"));
            let describe = instance.get_export_index(&mut *store, about.as_ref(), "describe");
            let describe =
                describe.ok_or_else(|| wasmtime::format_err!("it does not export {}", full_name("about")))?;
            instance.get_typed_func::<(), (Description,)>(store, describe)
        })?;
        let (Description { name, version, summary, settings_schema },) =
            instance.call(|describe, store| describe.call(store, ()).map(Ok))?;
        let schema = serde_json::from_str(&settings_schema)
            .map_err(|cause| instance.broke_contract(format_args!("its settings schema is not valid: {cause}")))?;
        Ok(Self { name, version, summary, ..schema })
    }

    /// Makes the job's value for one of the settings what the plugin expects.
    pub(crate) fn prepare(&self, key: &str, value: &mut Value, job_folder: &Path) -> Result<()> {
        let (schema, Some(text)) = (&self.settings[key], value.as_str()) else { return Ok(()) };
        let takes = |kind: &str| {
            schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
        };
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
