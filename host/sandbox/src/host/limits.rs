//! What one instance may use.

use std::time::Duration;

use rowferry_core::error::error;
use rowferry_core::units::Size;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Config, Engine, ResourceLimiter, UpdateDeadline};

use crate::{Run, address_space};

const TICK: Duration = Duration::from_millis(100);

/// An instance reserves all 4 GiB that it can address, so that its code needs no bounds checks. Where
/// address space is limited, the code checks, and a memory moves when it outgrows its room.
pub fn fit_address_space(config: &mut Config) {
    if *address_space::IS_LIMITED {
        config.memory_reservation(16 << 20).memory_reservation_for_growth(64 << 20).memory_guard_size(64 << 10);
    }
}

/// Advances the engine's epoch for as long as it lives.
pub fn start_clock(engine: &Engine) {
    let engine = engine.weak();
    std::thread::spawn(move || {
        while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    });
}

/// The processor time of the present call, which stays on one thread. Neither waiting nor a busy machine adds to it.
pub struct Stopwatch {
    started: Duration,
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { started: thread_time() }
    }

    pub fn tick(&self, run: &Run) -> wasmtime::Result<UpdateDeadline> {
        run.cancel.check()?;
        let limit = run.settings.plugin_timeout;
        if thread_time().saturating_sub(self.started) > limit.0 {
            let advice = "if it needs longer, raise settings.plugin_timeout";
            return Err(error!("was stopped after computing for {limit} in one call; {advice}").into());
        }
        Ok(UpdateDeadline::Continue(1))
    }
}

/// Caps the sum of an instance's memories and tables, since a component may have many.
pub struct MemoryCap {
    limit: Size,
    pub used: usize,
}

impl MemoryCap {
    pub fn new(limit: Size) -> Self {
        Self { limit, used: 0 }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit.0 {
            let advice = "if it needs more, raise settings.plugin_memory";
            return Err(error!("was stopped at its memory limit of {}; {advice}", self.limit).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryCap {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        // Otherwise the plugin is at its own maximum, and is told so.
        if cause.root_cause().is::<rustix::io::Errno>() { Err(cause) } else { Ok(()) }
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }
}
