//! What plugins may call: the interfaces of `wit/host.wit` that need no grant, and `wit/counts`.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Instant;

use rowferry_columns::Zone;
use rowferry_core::error::{Result, error};
use rowferry_core::logging::log_at;
use rowferry_core::rows::redact::without_quotations;
use rowferry_core::tasks::lock;
use tracing::level_filters::LevelFilter;
use wasmtime::component::{HasSelf, Linker, Resource};

use crate::bindings::log::Level;
use crate::bindings::{self, changed_values, files, types, zones};
use crate::guest::instance::{HostFailure, State};

const MAX_LOG_LINES: usize = 1000;
const MAX_LOG_LINE_BYTES: usize = 2000;
const MAX_READ_BYTES: u32 = 16 << 20;

pub type HostResult<T> = wasmtime::Result<Result<T, types::Error>>;

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    bindings::counts::Counting::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    bindings::reader::ReaderPlugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub fn fatal_error(message: impl ToString) -> types::Error {
    types::Error { kind: types::ErrorKind::Fatal, message: message.to_string(), setting: None }
}

impl types::Host for State {}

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

impl bindings::log::Host for State {
    fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        let limit = self.run.settings.plugin_log;
        self.logged = self.logged.saturating_add(message.len() + 1);
        if self.logged > limit.0 {
            return Err(error!("was stopped after logging {limit}; if it needs to, raise settings.plugin_log").into());
        }
        let message = rowferry_core::secrets::hide(&message);
        let line = &message[..message.floor_char_boundary(MAX_LOG_LINE_BYTES)];
        match level {
            Level::Debug => self.log.write(tracing::Level::DEBUG, line),
            Level::Info => self.log.write(tracing::Level::INFO, line),
            Level::Warning => self.log.write(tracing::Level::WARN, line),
            Level::Fatal => self.fatal_message = Some(line.to_owned()),
        }
        Ok(())
    }
}

fn each_in_zone<T>(zone: &str, seconds: &[i64], look_up: impl Fn(&Zone, i64) -> T) -> HostResult<Vec<T>> {
    Ok(Zone::parse(zone).map(|zone| seconds.iter().map(|&time| look_up(&zone, time)).collect()).map_err(fatal_error))
}

impl zones::Host for State {
    fn at_instants(&mut self, zone: String, seconds: Vec<i64>) -> HostResult<Vec<i32>> {
        each_in_zone(&zone, &seconds, Zone::offset_at_instant)
    }

    fn at_wall_clocks(&mut self, zone: String, seconds: Vec<i64>) -> HostResult<Vec<zones::Offsets>> {
        each_in_zone(&zone, &seconds, |zone, time| {
            let (before, after) = zone.offsets_at_wall_clock(time);
            zones::Offsets { before, after }
        })
    }
}

impl changed_values::Host for State {
    fn add(&mut self, nulled: u64, cut: u64, rounded: u64) {
        let all = &mut self.changed;
        for (sum, more) in [(&mut all.nulled, nulled), (&mut all.cut, cut), (&mut all.rounded, rounded)] {
            *sum = sum.saturating_add(more);
        }
    }
}

/// A file that a reader has been handed.
pub struct GuestFile {
    pub name: String,
    pub size: u64,
    /// Takes an offset and a length, both within `size`.
    pub read: Box<dyn FnMut(u64, usize) -> Result<Vec<u8>> + Send>,
}

impl files::Host for State {}

impl files::HostFile for State {
    fn name(&mut self, file: Resource<GuestFile>) -> wasmtime::Result<String> {
        Ok(self.resources.get(&file)?.name.clone())
    }

    fn size(&mut self, file: Resource<GuestFile>) -> wasmtime::Result<u64> {
        Ok(self.resources.get(&file)?.size)
    }

    fn read(&mut self, file: Resource<GuestFile>, offset: u64, length: u32) -> HostResult<Vec<u8>> {
        let file = self.resources.get_mut(&file)?;
        if length > MAX_READ_BYTES {
            return Ok(Err(fatal_error(format_args!("one read may ask for at most {MAX_READ_BYTES} bytes"))));
        }
        if offset.saturating_add(length.into()) > file.size {
            return Ok(Err(fatal_error(format_args!("{length} bytes at offset {offset} pass the end of the file"))));
        }
        // A trap, so that no plugin can take failed storage for the end of its rows.
        let started = Instant::now();
        let bytes = if length == 0 { Ok(Vec::new()) } else { (file.read)(offset, length as usize) };
        self.waited += started.elapsed();
        Ok(Ok(bytes.map_err(HostFailure)?))
    }

    fn drop(&mut self, file: Resource<GuestFile>) -> wasmtime::Result<()> {
        Ok(self.resources.delete(file).map(drop)?)
    }
}
