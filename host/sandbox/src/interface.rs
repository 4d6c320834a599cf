//! Compiles a `.wasm` file, and tells which of the interfaces in `wit/` it has.

use std::borrow::Cow;

use rowferry_core::metrics::plugins::Kind;
use rowferry_core::{Result, error};
use wasmtime::Module;
use wasmtime::component::{Component, InstancePre, Linker};
use wit_component::ComponentEncoder;

use crate::code_cache;
use crate::host::state::State;
use Interface::*;

const PACKAGE: &str = "rowferry:plugin";
const VERSION: &str = "1.0.0";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interface {
    FileReader,
    SystemReader,
    Transformer,
    TableWriter,
    FileWriter,
    SystemWriter,
}

impl Interface {
    /// As `wit/` has it.
    pub fn name(self) -> &'static str {
        match self {
            FileReader => "file-reader",
            SystemReader => "system-reader",
            Transformer => "transformer",
            TableWriter => "table-writer",
            FileWriter => "file-writer",
            SystemWriter => "system-writer",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            FileReader | SystemReader => Kind::Reader,
            Transformer => Kind::Transformer,
            TableWriter | FileWriter | SystemWriter => Kind::Writer,
        }
    }

    /// Whether it reaches its system itself, and so shares its section with none of the host's connectors.
    pub fn is_for_a_system(self) -> bool {
        matches!(self, SystemReader | SystemWriter)
    }

    fn of(component: &Component) -> Result<Self> {
        let is_exported = |interface: &Self| component.get_export_index(None, full_name(interface.name())).is_some();
        let all = [FileReader, SystemReader, Transformer, TableWriter, FileWriter, SystemWriter];
        if let Some(interface) = all.into_iter().find(is_exported) {
            return Ok(interface);
        }
        let signature = component.component_type();
        let mut exports = signature.exports(component.engine()).map(|(name, _)| name);
        Err(match exports.find_map(|name| name.strip_prefix(PACKAGE)?.split_once('@')) {
            Some((_, version)) if version != VERSION => error!(
                "was built for version {version} of the plugin interface, and this rowferry has {VERSION}; \
                 upgrade rowferry, or build the plugin with this version's SDK"
            ),
            _ => error!(
                "is WASM, but exports no reader, transformer or writer of {PACKAGE}; \
                 `rowferry plugin new` makes a project that does"
            ),
        })
    }
}

pub fn full_name(interface: &str) -> String {
    format!("{PACKAGE}/{interface}@{VERSION}")
}

/// An error is a sentence that lacks its subject.
pub fn compile(linker: &Linker<State>, bytes: &[u8]) -> Result<(Interface, InstancePre<State>)> {
    let engine = linker.engine();
    let component: Cow<[u8]> = match bytes {
        // What plain `cargo build` makes: a core module, which carries its WIT in a custom section.
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            // The encoder panics on a file that is cut short.
            Module::validate(engine, bytes).map_err(|cause| error!("is not a valid WASM module: {cause:#}"))?;
            let wrapped = ComponentEncoder::default().module(bytes).and_then(ComponentEncoder::encode);
            wrapped.map_err(|cause| error!("is a core WASM module that cannot be made a component: {cause:#}"))?.into()
        }
        [0, b'a', b's', b'm', ..] => bytes.into(),
        _ => return Err(error!("is not a WASM file")),
    };
    let component = code_cache::compile(engine, &component);
    let component = component.map_err(|cause| error!("is not a valid WASM component: {cause:#}"))?;
    let interface = Interface::of(&component)?;
    let linked = linker.instantiate_pre(&component);
    Ok((interface, linked.map_err(|cause| error!("needs what this rowferry does not offer: {cause:#}"))?))
}
