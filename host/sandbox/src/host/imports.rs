//! What plugins may call: the interfaces of `wit/host.wit` but for HTTP, and `wit/counts`.

use std::io::Read;
use std::time::Instant;

use rowferry_columns::Zone;
use rowferry_core::{Error, ensure};
use wasmtime::component::Resource;

use super::state::State;
use crate::bindings::log::Level;
use crate::bindings::{self, GuestFile, changed_values, files, grants, types, zones};

const MAX_LOG_LINE_BYTES: usize = 2000;
const MAX_READ_BYTES: u32 = 16 << 20;

pub type HostResult<T> = wasmtime::Result<Result<T, types::Error>>;

pub fn fatal_error(message: impl ToString) -> types::Error {
    types::Error { kind: types::ErrorKind::Fatal, message: message.to_string(), setting: None }
}

/// A failure of the host's, such as of storage, that ends a call and is no fault of the plugin's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostFailure(pub Error);

impl types::Host for State {}

impl bindings::log::Host for State {
    fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        let limit = self.run.settings.plugin_log;
        self.logged = self.logged.saturating_add(message.len() + 1);
        ensure!(self.logged <= limit.0, "was stopped after logging {limit}; if it needs to, raise settings.plugin_log");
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

impl grants::Host for State {
    fn variable(&mut self, name: String) -> wasmtime::Result<Option<String>> {
        Ok(self.grants.variable(&name)?)
    }

    fn read_file(&mut self, path: String) -> HostResult<Vec<u8>> {
        let limit = self.run.settings.plugin_output;
        let bytes = self.grants.resolve(&path)?.and_then(|real| {
            // A pipe or a device could keep it waiting for ever.
            if !real.is_file() {
                return Err(std::io::Error::other("it is not a plain file"));
            }
            let mut bytes = Vec::new();
            match std::fs::File::open(real)?.take(limit.0 as u64 + 1).read_to_end(&mut bytes)? > limit.0 {
                true => Err(std::io::Error::other(format!("it is over {limit}; raise settings.plugin_output"))),
                false => Ok(bytes),
            }
        });
        Ok(bytes.map_err(|cause| fatal_error(format_args!("{path} cannot be read: {cause}"))))
    }

    fn list_folder(&mut self, path: String) -> HostResult<Vec<String>> {
        let names = self.grants.resolve(&path)?.and_then(|real| {
            let names = real.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            names.collect::<std::io::Result<std::collections::BTreeSet<_>>>()
        });
        Ok(names.map(Vec::from_iter).map_err(|cause| fatal_error(format_args!("{path} cannot be listed: {cause}"))))
    }
}
