//! What a plugin says of itself, and a job's values as its settings.

use std::path::Path;

use rowferry_core::Result;
use rowferry_core::job::read_text;
use serde::Deserialize;
use serde_json::{Map, Value, json};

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
