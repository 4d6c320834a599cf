//! From a job's section to a compiled plugin.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rowferry_core::checkpoint::ClockAndSeed;
use rowferry_core::metrics::plugins::{Kind, Usages};
use rowferry_core::{CancelToken, Error, Result, Section, Settings, error, lock};
use serde_json::Map;
use wasmtime::component::{InstancePre, Linker};

use crate::catalog::{Catalog, WasmFile};
use crate::host::state::{PluginLog, Run, State};
use crate::host::{self, grants::Grants};
use crate::interface::{Interface, compile, full_name};
use crate::plugin::{About, Config, Plugin};
use crate::{bindings::Description, guest::instance::Instance};

type Compiled = (Arc<WasmFile>, Interface, InstancePre<State>);

#[derive(Clone)]
pub struct Sandbox {
    linker: Linker<State>,
    pub catalog: Catalog,
    run: Arc<Run>,
    /// By name, so that sections with one plugin share its code.
    compiled: Arc<Mutex<HashMap<String, Compiled>>>,
    pub usages: Usages,
}

impl Sandbox {
    pub fn new(settings: &Settings, catalog: Catalog, cancel: &CancelToken) -> Result<Self> {
        let linker = host::linker().map_err(|cause| error!("cannot start the plugin sandbox: {cause:#}"))?;
        let clock_and_seed = Mutex::new(ClockAndSeed::fresh());
        let run = Arc::new(Run { settings: settings.clone(), clock_and_seed, cancel: cancel.clone() });
        Ok(Self { linker, catalog, run, compiled: Arc::default(), usages: Usages::default() })
    }

    /// That of the instances that start from now on.
    pub fn clock_and_seed(&self) -> &Mutex<ClockAndSeed> {
        &self.run.clock_and_seed
    }

    /// Compiles the section's plugin, and refuses keys that are neither its own nor those of its interface's connector.
    pub fn load(&self, section: &Section, kind: Kind, connector: impl Fn(Interface) -> Vec<String>) -> Result<Plugin> {
        let connector = |found: Interface| if found.is_for_a_system() { Vec::new() } else { connector(found) };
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
        let component = if kind == Kind::Writer { self.catalog.writer_name(name) } else { name.to_owned() };
        let mut plugin = self.compile(&component, keys.sha256.as_deref(), section).map_err(at_its_line)?;
        if plugin.interface.kind() != kind {
            let ([noun, heading], [wanted, _]) = (plugin.interface.kind().names(), kind.names());
            return Err(at_its_line(error!("\"{name}\" is a {noun}, not a {wanted}; name it under {heading}")));
        }
        let hosts = [connector(plugin.interface), Plugin::common_keys()].concat();
        plugin.settings = section.values_of(plugin.about.settings.iter().filter(|(key, _)| !hosts.contains(key)))?;
        for (key, value) in &mut plugin.settings {
            plugin.about.prepare(key, value, &self.catalog.job_folder).map_err(at_its_line)?;
        }
        plugin.grants = Grants::new(keys.grants, &self.catalog.job_folder).map_err(at_its_line)?.into();
        Ok(plugin)
    }

    /// With no settings and no grants.
    pub fn load_alone(&self, name: &str) -> Result<Plugin> {
        self.compile(name, None, &Section::default())
    }

    fn compile(&self, name: &str, pin: Option<&str>, section: &Section) -> Result<Plugin> {
        let known = lock(&self.compiled).get(name).cloned();
        let file =
            known.as_ref().map_or_else(|| self.catalog.find(name).map(Arc::new), |(file, ..)| Ok(file.clone()))?;
        if pin.is_some_and(|pin| !pin.trim().eq_ignore_ascii_case(&file.sha256)) {
            let (origin, hash) = (file.origin(), &file.sha256);
            let advice = "restore the pinned file, or pin this one if you trust it";
            let cause = error!("\"{name}\" ({origin}) is not the pinned plugin, since its sha256 is {hash}; {advice}");
            return Err(cause.at_setting("sha256"));
        }
        let (interface, linked) = match known {
            Some((_, interface, linked)) => (interface, linked),
            None => compile(&self.linker, &file.bytes).map_err(|cause| error!("\"{name}\" {cause}"))?,
        };
        lock(&self.compiled).insert(name.to_owned(), (file.clone(), interface, linked.clone()));
        let usage = self.usages.enter(name, interface.kind(), file.origin(), &file.sha256);
        let mut plugin = Plugin {
            name: name.to_owned(),
            section: Arc::new(section.clone()),
            file,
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
        plugin.about = ask_about(&plugin)?.into();
        Ok(plugin)
    }
}

fn ask_about(plugin: &Plugin) -> Result<About> {
    let mut instance = Instance::new(plugin, 0, |store, instance| {
        let name = full_name("about");
        let about = instance.get_export_index(&mut *store, None, &name);
        let describe = instance.get_export_index(&mut *store, about.as_ref(), "describe");
        let describe = describe.ok_or_else(|| wasmtime::format_err!("it does not export {name}"))?;
        instance.get_typed_func::<(), (Description,)>(store, describe)
    })?;
    let (Description { name, version, summary, settings_schema },) =
        instance.call(|describe, store| describe.call(store, ()).map(Ok))?;
    let schema = serde_json::from_str(&settings_schema)
        .map_err(|cause| instance.broke_contract(format_args!("its settings schema is not valid: {cause}")))?;
    Ok(About { name, version, summary, ..schema })
}
