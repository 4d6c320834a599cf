//! What the host keeps for an instance, and what instances share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rowferry_core::checkpoint::ClockAndSeed;
use rowferry_core::connector::ChangedValues;
use rowferry_core::logging::log_at;
use rowferry_core::rows::without_quotations;
use rowferry_core::{CancelToken, Settings, ensure, lock};
use tracing::level_filters::LevelFilter;
use wasmtime::UpdateDeadline;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::WasiCtx;

use super::grants::Grants;
use super::limits::{MemoryCap, thread_time};

const MAX_LOG_LINES: usize = 1000;

/// What all instances of a command share.
pub struct Run {
    pub settings: Settings,
    pub clock_and_seed: Mutex<ClockAndSeed>,
    pub cancel: CancelToken,
}

pub struct State {
    pub wasi: WasiCtx,
    /// WASI's monotonic clock. Only reading it and sleeping move it.
    pub nanos: u64,
    pub resources: ResourceTable,
    pub run: Arc<Run>,
    pub grants: Arc<Grants>,
    pub log: Arc<PluginLog>,
    /// Bytes, shown or not.
    pub logged: usize,
    /// As the plugin has counted them.
    pub changed: ChangedValues,
    /// For storage and the network, in the present call.
    pub waited: Duration,
    /// Its `fatal` log line.
    pub fatal_message: Option<String>,
    pub memory: MemoryCap,
    /// In processor time, since a call stays on one thread.
    pub call_started: Duration,
}

impl State {
    /// Called at each tick of the engine's clock.
    pub fn check_deadline(&self) -> wasmtime::Result<UpdateDeadline> {
        self.run.cancel.check()?;
        let limit = self.run.settings.plugin_timeout;
        let advice = "if it needs longer, raise settings.plugin_timeout";
        let spent = thread_time().saturating_sub(self.call_started);
        ensure!(spent <= limit.0, "was stopped after computing for {limit} in one call; {advice}");
        Ok(UpdateDeadline::Continue(1))
    }
}

/// The log of all instances of a plugin. A line is shown once, though each split may say it.
pub struct PluginLog {
    plugin: String,
    /// Whether what a line quotes may be sensitive.
    is_sensitive: bool,
    shown: Mutex<HashSet<String>>,
}

impl PluginLog {
    pub fn new(plugin: &str, is_sensitive: bool) -> Self {
        Self { plugin: plugin.to_owned(), is_sensitive, shown: Mutex::default() }
    }

    pub fn write(&self, level: tracing::Level, line: &str) {
        let mut shown = lock(&self.shown);
        if level <= LevelFilter::current() && shown.len() < MAX_LOG_LINES && shown.insert(line.to_owned()) {
            let line = if self.is_sensitive { &without_quotations(line) } else { line };
            log_at(level, format_args!("plugin {}: {line}", self.plugin));
            if shown.len() == MAX_LOG_LINES {
                tracing::warn!("plugin {} has logged {MAX_LOG_LINES} lines; the rest are not shown", self.plugin);
            }
        }
    }
}
