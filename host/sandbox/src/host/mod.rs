//! The host's side: what a plugin may call and use.

pub mod grants;
pub mod http;
pub mod imports;
pub mod limits;
pub mod state;
pub mod wasi;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Engine, ProfilingStrategy};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;

use crate::{address_space, bindings};

/// With an engine of its own.
pub fn linker() -> wasmtime::Result<Linker<state::State>> {
    let mut config = Config::new();
    config.epoch_interruption(true).relaxed_simd_deterministic(true);
    // An instance reserves all 4 GiB that it can address, so that its code needs no bounds checks. Where
    // address space is limited, the code checks, and a memory moves when it outgrows its room.
    if *address_space::IS_LIMITED {
        config.memory_reservation(16 << 20).memory_reservation_for_growth(64 << 20).memory_guard_size(64 << 10);
    }
    if std::env::var_os("ROWFERRY_PERF_MAP").is_some() {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    let mut linker = Linker::new(&Engine::new(&config)?);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |state| state)?;
    bindings::counts::Counting::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    bindings::reader::ReaderPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    limits::start_clock(linker.engine());
    Ok(linker)
}
