//! What one instance may use.

use std::time::Duration;

use wasmtime::{Engine, ResourceLimiter, UpdateDeadline};

use super::Run;
use crate::error::error;
use crate::units::Size;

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

/// The time that the present call has computed.
///
/// A running guest notices every tick, and one that waits for storage only the last. So counting
/// the noticed ticks holds neither a slow disk nor a suspended process against a plugin.
#[derive(Default)]
pub struct Stopwatch(Duration);

impl Stopwatch {
    pub fn tick(&mut self, run: &Run) -> wasmtime::Result<UpdateDeadline> {
        run.stop.check()?;
        let limit = run.settings.plugin_timeout;
        if self.0 > limit.0 {
            let advice = "if it needs longer, raise settings.plugin_timeout";
            return Err(error!("was stopped after computing for {limit} in one call; {advice}").into());
        }
        self.0 += TICK;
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

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }
}
