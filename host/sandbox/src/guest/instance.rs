//! One instance of a plugin: starting it, calling it, and putting its failures into words.

use std::fmt::Display;
use std::time::{Duration, Instant};

use rowferry_columns::{Batch, Field, Schema};
use rowferry_core::checkpoint::ClockAndSeed;
use rowferry_core::error::Recovery;
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Error, ErrorKind, Result, error, lock};
use wasmtime::{Store, Trap};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::bindings::{batch_from_wire, schema_from_wire, types};
use crate::host::limits::{MemoryCap, thread_time};
use crate::host::{imports::HostFailure, state::State, wasi};
use crate::plugin::Plugin;

// Fixed, so that a split always falls into the same batches.
const BATCH_ROWS: u32 = 4096;
const BATCH_BYTES: u32 = 2 << 20;

/// `Guest` is the bindings of its exports.
pub struct Instance<'a, Guest> {
    plugin: &'a Plugin,
    pub store: Store<State>,
    guest: Guest,
    /// The number of its split or file.
    task: u32,
    seed: u64,
    started_at: u64,
    pub has_crashed: bool,
}

impl<'a, Guest> Instance<'a, Guest> {
    /// Each `task` gets randomness of its own.
    pub fn new(
        plugin: &'a Plugin,
        task: u32,
        bind: impl FnOnce(&mut Store<State>, &wasmtime::component::Instance) -> wasmtime::Result<Guest>,
    ) -> Result<Self> {
        let run = &plugin.run;
        let ClockAndSeed { started_at, seed } = *lock(&run.clock_and_seed);
        let seed = xxh3_64_with_seed([plugin.stage, task].map(u32::to_be_bytes).as_flattened(), seed);
        let state = State {
            wasi: wasi::context(started_at, seed, &plugin.grants)
                .map_err(|cause| error!("a folder in the grants of {} cannot be opened: {cause:#}", plugin.name()))?,
            nanos: 0,
            resources: Default::default(),
            run: run.clone(),
            grants: plugin.grants.clone(),
            log: plugin.log.clone(),
            logged: 0,
            changed: Default::default(),
            waited: Duration::ZERO,
            fatal_message: None,
            memory: MemoryCap { limit: run.settings.plugin_memory.unwrap_or(run.settings.memory), used: 0 },
            call_started: thread_time(),
        };
        let mut store = Store::new(plugin.linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(run.settings.plugin_output.0);
        store.epoch_deadline_callback(|store| store.data().check_deadline());
        store.set_epoch_deadline(1);

        let guest = plugin.linked.instantiate(&mut store).and_then(|instance| bind(&mut store, &instance));
        let guest = guest.map_err(|cause| explain(plugin, store.data_mut(), &cause))?;
        Ok(Self { plugin, store, guest, task, seed, started_at, has_crashed: false })
    }

    pub fn context(&self) -> types::Context {
        let settings = &self.plugin.run.settings;
        let memory = settings.plugin_memory.map_or(settings.memory.0, |limit| limit.0.min(settings.memory.0));
        let switches =
            [("sensitive", !settings.sensitive.is_empty()), ("time-zone-stated", settings.is_time_zone_stated)];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (name, "true".to_owned()));
        let properties = switches.chain([("memory", memory.to_string())]);
        types::Context {
            settings: serde_json::Value::Object(self.plugin.settings.clone()).to_string(),
            time_zone: settings.time_zone.clone(),
            started_at: self.started_at as i64,
            seed: self.seed,
            batch_rows: BATCH_ROWS,
            batch_bytes: BATCH_BYTES,
            properties: properties.map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }

    pub fn call<T>(
        &mut self,
        call: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<Result<T, types::Error>>,
    ) -> Result<T> {
        self.store.data_mut().call_started = thread_time();
        self.store.set_epoch_deadline(1);
        let started = Instant::now();
        let answer = call(&self.guest, &mut self.store);
        let (plugin, state) = (self.plugin, self.store.data_mut());
        plugin.usage.add_time(started.elapsed().saturating_sub(std::mem::take(&mut state.waited)));
        plugin.usage.note_memory(state.memory.used);
        self.has_crashed = answer.is_err();
        answer.map_err(|cause| explain(plugin, state, &cause))?.map_err(|refusal| {
            let cause = error!("{} (plugin {})", refusal.message, plugin.name());
            let cause = refusal.setting.into_iter().fold(cause, Error::at_setting);
            match refusal.kind == types::ErrorKind::Retryable {
                true => cause.with_recovery(Recovery::Retry).with_kind(ErrorKind::Unavailable),
                false => cause,
            }
        })
    }

    pub fn broke_contract(&self, how: impl Display) -> Error {
        error!("plugin {} gave a wrong answer: {how}; report this to its author", self.plugin.name())
    }

    pub fn checked_schema(&self, fields: Vec<types::Field>) -> Result<Schema> {
        schema_from_wire(fields).map_err(|cause| self.broke_contract(cause))
    }

    pub fn checked_batch(&self, batch: types::Batch, schema: &[Field]) -> Result<Batch> {
        // Without this, a batch with no columns could claim any number of rows for free.
        if batch.rows as usize > self.plugin.run.settings.plugin_output.0 / size_of::<u64>() {
            return Err(self.broke_contract(format_args!("a batch has {} rows", batch.rows)));
        }
        let started = Instant::now();
        let batch = batch_from_wire(batch, schema);
        self.plugin.usage.add_time(started.elapsed());
        batch.map_err(|cause| self.broke_contract(cause))
    }

    /// Divides the rows with these `ordinals` into the indexes of those that go on, and the bad ones,
    /// which get their values from the `input`.
    pub fn partition_rows(
        &self,
        ordinals: &[u64],
        rejects: Vec<types::Reject>,
        input: Option<(types::Batch, &[Field])>,
    ) -> Result<(Vec<u32>, Vec<BadRow>)> {
        let input = input.filter(|_| !rejects.is_empty());
        let input =
            input.map(|(wire, schema)| batch_from_wire(wire, schema).map(|batch| (batch, schema))).transpose()?;
        let mut rejects = rejects.into_iter().peekable();
        let (mut kept, mut bad) = (Vec::with_capacity(ordinals.len()), Vec::new());
        for (row, &ordinal) in (0..).zip(ordinals) {
            let Some(types::Reject { column, value, reason, .. }) = rejects.next_if(|reject| reject.row == row) else {
                kept.push(row);
                continue;
            };
            let found =
                BadRow { origin: Origin { split: self.task, ordinal }, column, value, reason, values: Vec::new() };
            bad.push(input.iter().fold(found, |found, (batch, schema)| found.with_values(schema, batch, row as usize)));
        }
        match rejects.next() {
            Some(reject) => Err(self.broke_contract(format_args!("the reject of row {} is out of place", reject.row))),
            None => Ok((kept, bad)),
        }
    }
}

fn explain(plugin: &Plugin, state: &mut State, cause: &wasmtime::Error) -> Error {
    if let Some(HostFailure(failure)) = cause.downcast_ref() {
        return failure.clone();
    }
    let what = match (cause.downcast_ref::<Error>(), state.fatal_message.take(), cause.downcast_ref::<Trap>()) {
        (Some(limit), ..) => limit.to_string(),
        (_, Some(words), _) => words,
        (.., Some(trap)) => format!("crashed with a {trap}"),
        _ if cause.root_cause().to_string().contains("fuel") => {
            let limit = plugin.run.settings.plugin_output;
            format!("returned over {limit} from one call; make its batches smaller, or raise settings.plugin_output")
        }
        _ if cause.root_cause().downcast_ref() == Some(&rustix::io::Errno::NOMEM) => {
            "was refused memory by the system; lower settings.memory, or raise a limit such as ulimit -v".to_owned()
        }
        _ => format!("failed: {}", cause.root_cause()),
    };
    error!("plugin {} {what}", plugin.name())
}
