//! Runs plugins as WASM components, trusting neither their code nor their answers.
//!
//! A [`Sandbox`] loads a job's section as a [`Plugin`]. A [`Reader`], a [`FileWriter`] and the like
//! are each one fresh instance of it, for one task. The generated bindings stay inside this module.

mod about;
pub mod address_space;
mod bindings;
pub mod catalog;
mod code_cache;
mod guest;
mod host;
mod interface;
mod plugin;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rowferry_core::checkpoint::ClockAndSeed;
use rowferry_core::error::{Result, error};
use rowferry_core::job::Settings;
use rowferry_core::metrics::plugins::Usages;
use rowferry_core::tasks::CancelToken;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, ProfilingStrategy};

pub use bindings::{pack, unpack};
pub use guest::file_writer::{FileFormat, FileWriter};
use guest::instance::State;
pub use guest::reader::{Chunk, Layout, Reader, Stored};
pub use guest::system_reader::{Split, SystemReader};
pub use guest::system_writer::SystemWriter;
pub use host::imports::GuestFile;
use host::{imports, limits, wasi};
pub use interface::Interface;
use plugin::Compiled;
pub use plugin::{Config as PluginConfig, Plugin};

#[derive(Clone)]
pub struct Sandbox {
    linker: Linker<State>,
    /// Where the paths of plugins start.
    folder: PathBuf,
    run: Arc<Run>,
    /// By name, so that sections with one plugin share its code.
    compiled: Arc<Mutex<HashMap<String, Compiled>>>,
    pub usages: Usages,
}

/// What all instances of a command share.
struct Run {
    settings: Settings,
    clock_and_seed: Mutex<ClockAndSeed>,
    cancel: CancelToken,
}

impl Sandbox {
    pub fn new(settings: &Settings, folder: &Path, cancel: &CancelToken) -> Result<Self> {
        let linker = linker().map_err(|cause| error!("cannot start the plugin sandbox: {cause:#}"))?;
        limits::start_clock(linker.engine());
        let run = Arc::new(Run {
            settings: settings.clone(),
            clock_and_seed: Mutex::new(ClockAndSeed::fresh()),
            cancel: cancel.clone(),
        });
        Ok(Self { linker, folder: folder.to_owned(), run, compiled: Arc::default(), usages: Usages::default() })
    }

    /// That of the instances that start from now on.
    pub fn clock_and_seed(&self) -> &Mutex<ClockAndSeed> {
        &self.run.clock_and_seed
    }
}

fn linker() -> wasmtime::Result<Linker<State>> {
    let mut config = Config::new();
    config.epoch_interruption(true).relaxed_simd_deterministic(true);
    limits::fit_address_space(&mut config);
    if std::env::var_os("ROWFERRY_PERF_MAP").is_some() {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    let mut linker = Linker::new(&Engine::new(&config)?);
    wasi::link(&mut linker)?;
    imports::link(&mut linker)?;
    Ok(linker)
}
