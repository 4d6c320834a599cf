//! What one instance may use.

use std::time::Duration;

use rowferry_core::ensure;
use rowferry_core::units::Size;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Engine, ResourceLimiter};

const TICK: Duration = Duration::from_millis(100);

/// Advances the engine's epoch for as long as it lives.
pub fn start_clock(engine: &Engine) {
    let engine = engine.weak();
    std::thread::spawn(move || {
        while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    });
}

/// Neither waiting nor a busy machine adds to it.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Caps the sum of an instance's memories and tables, since a component may have many.
pub struct MemoryCap {
    pub limit: Size,
    pub used: usize,
}

impl MemoryCap {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        let advice = "if it needs more, raise settings.plugin_memory";
        ensure!(self.used <= self.limit.0, "was stopped at its memory limit of {}; {advice}", self.limit);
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
