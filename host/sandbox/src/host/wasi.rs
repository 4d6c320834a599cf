//! WASI with only the folders and variables that the job grants: no network, real clock or real randomness.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{FsPerms, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::grants::Grants;
use crate::guest::instance::State;

const NANOS_PER_READING: u64 = 1000;

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |state| state)
}

pub struct Wasi {
    context: WasiCtx,
    /// The monotonic clock, in nanoseconds. Only reading it and sleeping move it.
    elapsed: u64,
}

impl Wasi {
    pub fn new(started_at: u64, seed: u64, grants: &Grants) -> wasmtime::Result<Self> {
        let mut context = WasiCtx::builder();
        context
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .wall_clock(StoppedClock(Duration::from_secs(started_at)))
            .secure_random(StdRng::seed_from_u64(seed))
            .insecure_random(StdRng::seed_from_u64(!seed))
            .insecure_random_seed(seed.into());
        for (name, value) in grants.variables.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
            context.env(name, value);
        }
        for (spelling, real) in &grants.folders {
            context.preopened_dir(real, spelling, FsPerms::ReadOnly)?;
        }
        Ok(Self { context: context.build(), elapsed: 0 })
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.resources }
    }
}

struct StoppedClock(Duration);

impl HostWallClock for StoppedClock {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

/// A sleep ends at once, since no deadline could interrupt a real one.
impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.wasi.elapsed = self.wasi.elapsed.saturating_add(NANOS_PER_READING);
        Ok(self.wasi.elapsed)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(NANOS_PER_READING)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.wasi.elapsed = self.wasi.elapsed.max(when);
        self.clocks().subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_instant(self.wasi.elapsed.saturating_add(nanos))
    }
}
