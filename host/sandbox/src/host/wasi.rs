//! WASI with only the folders and variables that the job grants: no network, real clock or real randomness.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::component::Resource;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{FsPerms, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::grants::Grants;
use super::state::State;

const NANOS_PER_READING: u64 = 1000;

pub fn context(started_at: u64, seed: u64, grants: &Grants) -> wasmtime::Result<WasiCtx> {
    let mut context = WasiCtx::builder();
    context
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .wall_clock(StoppedClock(Duration::from_secs(started_at)))
        .secure_random(StdRng::seed_from_u64(seed))
        .insecure_random(StdRng::seed_from_u64(!seed))
        .insecure_random_seed(seed.into());
    context.envs(&Vec::from_iter(grants.variables.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)))));
    for (spelling, real) in &grants.folders {
        context.preopened_dir(real, spelling, FsPerms::ReadOnly)?;
    }
    Ok(context.build())
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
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
        self.nanos = self.nanos.saturating_add(NANOS_PER_READING);
        Ok(self.nanos)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(NANOS_PER_READING)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.nanos = self.nanos.max(when);
        self.clocks().subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_instant(self.nanos.saturating_add(nanos))
    }
}
