//! A compiled plugin, with its settings and grants from the job.

use std::sync::Arc;
use std::time::Duration;

use rowferry_core::error::{Error, Recovery, Result, error};
use rowferry_core::job::{Section, keys_of};
use rowferry_core::metrics::plugins::{Kind, Usage};
use rowferry_core::tasks::lock;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use wasmtime::component::InstancePre;

use crate::about::About;
use crate::catalog::{self, WasmFile};
use crate::guest::instance::State;
use crate::host::grants::{self, Grants};
use crate::host::imports::PluginLog;
use crate::interface::{Interface, compile};
use crate::{Run, Sandbox};

const MAX_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// The host's keys in every plugin's section, beside `plugin`.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Refuses a plugin whose file has another hash.
    sha256: Option<String>,
    /// What the plugin may reach.
    #[serde(default)]
    grants: grants::Config,
}

pub(crate) type Compiled = (Arc<WasmFile>, Interface, InstancePre<State>);

#[derive(Clone)]
pub struct Plugin {
    /// As the job spells it, and with `-writer` if that was found.
    name: String,
    section: Arc<Section>,
    found: Arc<WasmFile>,
    interface: Interface,
    about: Arc<About>,
    pub(crate) linked: InstancePre<State>,
    pub(crate) settings: Map<String, Value>,
    pub(crate) grants: Arc<Grants>,
    /// Its place in the pipeline, which gives it randomness of its own.
    pub stage: u32,
    pub(crate) log: Arc<PluginLog>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) run: Arc<Run>,
}

impl Sandbox {
    /// Compiles the section's plugin, and refuses keys that are neither its own nor the `connector`'s.
    pub fn load(&self, section: &Section, kind: Kind, connector: Vec<String>) -> Result<Plugin> {
        self.load_any(section, kind, |_| connector.clone())
    }

    /// The same where the plugin's interface says which connector it has.
    pub fn load_any(
        &self,
        section: &Section,
        kind: Kind,
        connector: impl Fn(Interface) -> Vec<String>,
    ) -> Result<Plugin> {
        let connector =
            |interface: Interface| if interface.is_for_a_system() { Vec::new() } else { connector(interface) };
        let plugin = self.load_named(section.plugin()?, "plugin", section, kind, connector)?;
        plugin.refuse_unknown_keys(connector(plugin.interface))?;
        Ok(plugin)
    }

    /// Compiles a plugin that the section's `key` chose. Its settings are the section's keys that it knows.
    pub fn load_named(
        &self,
        name: &str,
        key: &str,
        section: &Section,
        kind: Kind,
        connector: impl Fn(Interface) -> Vec<String>,
    ) -> Result<Plugin> {
        let keys: Config = section.read()?;
        let at_its_line = |cause: Error| section.locate(cause.or_at_setting(key));
        let component = if kind == Kind::Writer { catalog::writer_name(name, &self.folder) } else { name.to_owned() };
        let mut plugin = self.compile(&component, keys.sha256.as_deref(), section).map_err(at_its_line)?;
        if plugin.interface.kind() != kind {
            let ([noun, heading], [wanted, _]) = (plugin.interface.kind().names(), kind.names());
            return Err(at_its_line(error!("\"{name}\" is a {noun}, not a {wanted}; name it under {heading}")));
        }
        let hosts = [connector(plugin.interface), Plugin::common_keys()].concat();
        plugin.settings = section.values_of(plugin.about.settings.iter().filter(|(key, _)| !hosts.contains(key)))?;
        for (key, value) in &mut plugin.settings {
            plugin.about.prepare(key, value, &self.folder).map_err(at_its_line)?;
        }
        plugin.grants = Grants::new(keys.grants, &self.folder).map_err(at_its_line)?.into();
        Ok(plugin)
    }

    /// With no settings and no grants.
    pub fn load_alone(&self, name: &str) -> Result<Plugin> {
        self.compile(name, None, &Section::default())
    }

    fn compile(&self, name: &str, pin: Option<&str>, section: &Section) -> Result<Plugin> {
        let known = lock(&self.compiled).get(name).cloned();
        let found = match &known {
            Some((found, ..)) => found.clone(),
            None => Arc::new(catalog::find(name, &self.folder)?),
        };
        if pin.is_some_and(|pin| !pin.trim().eq_ignore_ascii_case(&found.sha256)) {
            let cause = error!(
                "\"{name}\" ({}) is not the pinned plugin, since its sha256 is {}; \
                 restore the pinned file, or pin this one if you trust it",
                found.origin(),
                found.sha256
            );
            return Err(cause.at_setting("sha256"));
        }
        let (interface, linked) = match known {
            Some((_, interface, linked)) => (interface, linked),
            None => compile(&self.linker, &found.bytes).map_err(|cause| error!("\"{name}\" {cause}"))?,
        };
        lock(&self.compiled).insert(name.to_owned(), (found.clone(), interface, linked.clone()));
        let usage = self.usages.enter(name, interface.kind(), found.origin(), &found.sha256);
        let mut plugin = Plugin {
            name: name.to_owned(),
            section: Arc::new(section.clone()),
            found,
            interface,
            about: Arc::default(),
            linked,
            settings: Map::new(),
            grants: Arc::default(),
            stage: interface.kind() as u32,
            log: Arc::new(PluginLog::new(name, !self.run.settings.sensitive.is_empty())),
            usage,
            run: self.run.clone(),
        };
        plugin.about = About::ask(&plugin)?.into();
        Ok(plugin)
    }
}

impl Plugin {
    fn common_keys() -> Vec<String> {
        ["plugin".to_owned()].into_iter().chain(keys_of::<Config>()).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn about(&self) -> &About {
        &self.about
    }

    pub fn interface(&self) -> Interface {
        self.interface
    }

    pub fn bytes(&self) -> &[u8] {
        &self.found.bytes
    }

    pub fn sha256(&self) -> String {
        self.found.sha256.clone()
    }

    /// Its file's path, or `bundled`.
    pub fn origin(&self) -> String {
        self.found.origin()
    }

    /// For the plan: its name, where that was found, and what it is granted.
    pub fn describe(&self) -> String {
        let is_dropped_in = self.found.path.is_some() && !catalog::is_path(&self.name);
        let place = if is_dropped_in { format!(" ({})", self.origin()) } else { String::new() };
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
