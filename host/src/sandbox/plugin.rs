//! A compiled plugin, with its settings from the job.

use std::sync::Arc;

use serde_json::{Map, Value};
use wasmtime::component::{Component, InstancePre};

use super::bindings::Description;
use super::imports::PluginLog;
use super::instance::{Instance, State};
use super::{Run, Sandbox, catalog};
use crate::error::{Error, Result, error};
use crate::job::Section;

const PACKAGE: &str = "rowferry:plugin";
const VERSION: &str = "1.0.0";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Reader,
    Transformer,
    Writer,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Reader, Self::Transformer, Self::Writer];

    /// Its noun, the interface that it exports, and its section in a job.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Reader => ["reader", "file-reader", "[reader]"],
            Self::Transformer => ["transformer", "transformer", "[[transformer]]"],
            Self::Writer => ["writer", "table-writer", "[writer]"],
        }
    }

    fn of(component: &Component) -> Result<Self> {
        let is_exported = |kind: &Self| component.get_export_index(None, interface(kind.names()[1])).is_some();
        if let Some(kind) = Self::ALL.into_iter().find(is_exported) {
            return Ok(kind);
        }
        let signature = component.component_type();
        let mut exports = signature.exports(component.engine()).map(|(name, _)| name);
        Err(match exports.find_map(|name| name.strip_prefix(PACKAGE)?.split_once('@')) {
            Some((_, version)) if version != VERSION => error!(
                "was built for version {version} of the plugin interface, and this rowferry has {VERSION}; \
                 upgrade rowferry, or build the plugin with this version's SDK"
            ),
            _ => error!("is a WASM component, but exports no reader, transformer or writer of {PACKAGE}"),
        })
    }
}

fn interface(name: &str) -> String {
    format!("{PACKAGE}/{name}@{VERSION}")
}

/// Variables are filled into strings, so a switch or a number may come as one.
fn unquote(value: &mut Value, schema: &Value) {
    let takes =
        |kind: &str| schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()));
    if !takes("string")
        && ["boolean", "integer", "number"].into_iter().any(takes)
        && let Some(bare) = value.as_str().and_then(|text| text.to_lowercase().parse().ok())
    {
        *value = bare;
    }
}

#[derive(Clone)]
pub struct Plugin {
    /// As the job spells it.
    name: String,
    section: Arc<Section>,
    pub(super) linked: InstancePre<State>,
    /// The settings that it knows, each with its JSON Schema.
    keys: Arc<Map<String, Value>>,
    pub(super) settings: Map<String, Value>,
    /// Its place in the pipeline, which gives it randomness of its own.
    pub stage: u32,
    pub(super) log: Arc<PluginLog>,
    pub(super) run: Arc<Run>,
}

impl Sandbox {
    /// Compiles the section's plugin, and refuses keys that are neither its own nor `host_keys`.
    pub fn load(&self, section: &Section, kind: Kind, host_keys: Vec<String>) -> Result<Plugin> {
        let plugin = self.load_named(section.plugin()?, "plugin", section, kind, &host_keys)?;
        plugin.refuse_unknown_keys(host_keys)?;
        Ok(plugin)
    }

    /// Compiles a plugin that the section's `key` chose. Its settings are the section's keys that it knows.
    pub fn load_named(
        &self,
        name: &str,
        key: &str,
        section: &Section,
        kind: Kind,
        host_keys: &[String],
    ) -> Result<Plugin> {
        let at_its_line = |cause: Error| section.locate(cause.at_setting(key));
        let bytes = catalog::find(name, &self.folder).map_err(at_its_line)?;
        let linked = self.link(&bytes, kind).map_err(|cause| at_its_line(error!("\"{name}\" {cause}")))?;
        let mut plugin = Plugin {
            name: name.to_owned(),
            section: Arc::new(section.clone()),
            linked,
            keys: Arc::default(),
            settings: Map::new(),
            stage: kind as u32,
            log: Arc::new(PluginLog::new(name, !self.run.settings.sensitive.is_empty())),
            run: self.run.clone(),
        };
        plugin.keys = plugin.own_keys().map_err(at_its_line)?.into();
        plugin.settings =
            section.values_of(plugin.keys.keys().filter(|key| *key != "plugin" && !host_keys.contains(key)));
        plugin.settings.iter_mut().for_each(|(key, value)| unquote(value, &plugin.keys[key]));
        Ok(plugin)
    }

    fn link(&self, bytes: &[u8], wanted: Kind) -> Result<InstancePre<State>> {
        match bytes {
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                return Err(error!("is a core WASM module; wrap it as a component with `wasm-tools component new`"));
            }
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(error!("is not a WASM file")),
        }
        let component = Component::from_binary(self.linker.engine(), bytes);
        let component = component.map_err(|cause| error!("is not a valid WASM component: {cause:#}"))?;
        let kind = Kind::of(&component)?;
        if kind != wanted {
            let ([noun, _, section], [wanted, ..]) = (kind.names(), wanted.names());
            return Err(error!("is a {noun}, not a {wanted}; name it under {section}"));
        }
        self.linker.instantiate_pre(&component).map_err(|cause| error!("needs what rowferry does not offer: {cause:#}"))
    }
}

impl Plugin {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Puts the line of the setting at fault, or else of the plugin's section, before an error.
    pub fn locate(&self, cause: Error) -> Error {
        self.section.locate(cause)
    }

    pub fn refuse_unknown_keys(&self, host_keys: Vec<String>) -> Result<()> {
        self.section
            .refuse_unknown_keys(["plugin".to_owned()].into_iter().chain(host_keys).chain(self.keys.keys().cloned()))
    }

    /// The same plugin with a setting more, if it knows that one and the job leaves it open.
    pub fn with_default(mut self, key: &str, value: Value) -> Self {
        if self.keys.contains_key(key) {
            self.settings.entry(key).or_insert(value);
        }
        self
    }

    fn own_keys(&self) -> Result<Map<String, Value>> {
        let mut about = Instance::new(self, 0, |store, instance| {
            let about = instance.get_export_index(&mut *store, None, &interface("about"));
            let describe = instance.get_export_index(&mut *store, about.as_ref(), "describe");
            let describe =
                describe.ok_or_else(|| wasmtime::format_err!("it does not export {}", interface("about")))?;
            instance.get_typed_func::<(), (Description,)>(store, describe)
        })?;
        let (description,) = about.call(|describe, store| describe.call(store, ()).map(Ok))?;
        let schema: Value = serde_json::from_str(&description.settings_schema)
            .map_err(|cause| about.broke_contract(format_args!("its settings schema is not JSON: {cause}")))?;
        Ok(schema["properties"].as_object().cloned().unwrap_or_default())
    }
}
