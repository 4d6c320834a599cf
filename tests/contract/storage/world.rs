//! Simulated processes that publish to one folder, and the model of what it must hold.
//!
//! One process runs at a time, and hands over to another only at a call of the storage. So a seed decides
//! every interleaving and every fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use rowferry_connectors::export::publish::{Owner, TargetFolder};
use rowferry_connectors::storage::{self, Location, PUBLISHING};
use rowferry_core::lock;

use super::memory::{Call, Fault, Faults, Memory};

pub const ROOT: &str = "/table";

/// The text of each, by its path from the root on.
pub type Files = BTreeMap<String, String>;

/// What a run does to the model if its next call, the commit, takes effect.
pub struct Commit {
    /// The files whose paths start so are replaced.
    pub replaced: Vec<String>,
    pub added: Files,
}

pub struct World {
    /// A client with no faults.
    pub storage: Memory,
    /// Whether a run takes the holder of the lock for dead, as when that is on another machine and its heartbeat is old.
    pub steals_locks: bool,
    state: Mutex<State>,
    turn_changed: Condvar,
}

pub struct State {
    random: Rng,
    processes: Vec<ProcessState>,
    turn: usize,
    /// What readers must see.
    pub visible: Files,
    /// The texts of the files that were replaced.
    pub replaced: BTreeSet<String>,
    /// The first. A panic where it is found would only fail a run.
    pub violation: Option<String>,
    pub log: Vec<String>,
}

#[derive(Default)]
struct ProcessState {
    /// By the number of the call, from 0.
    faults: BTreeMap<u32, Fault>,
    calls: u32,
    /// The paths that it has made, which hold the names of its owners.
    made: String,
    /// Whether its last call asked who has the lock.
    saw_lock: bool,
    awaited: Option<usize>,
    commit: Option<Commit>,
    has_committed: bool,
    has_ended: bool,
}

/// It ends when it is dropped.
pub struct Process {
    world: Arc<World>,
    pub number: usize,
    pub storage: Memory,
    pub target: TargetFolder,
}

struct Hooks(Arc<World>, usize);

impl World {
    pub fn new(random: Rng, has_trash: bool, steals_locks: bool) -> Arc<Self> {
        let (processes, visible, replaced, log) = Default::default();
        Arc::new(Self {
            storage: Memory::new(has_trash, Duration::from_secs(if steals_locks { 7200 } else { 0 })),
            steals_locks,
            state: Mutex::new(State { random, processes, turn: 0, visible, replaced, violation: None, log }),
            turn_changed: Condvar::new(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// All that run together are started before the first makes a call.
    pub fn start(self: &Arc<Self>, faults: BTreeMap<u32, Fault>) -> Process {
        let mut state = self.state();
        let number = state.processes.len();
        state.log.push(format!("{number}: faults {faults:?}"));
        state.processes.push(ProcessState { faults, ..ProcessState::default() });
        state.turn = number;
        let storage = self.storage.with_faults(Arc::new(Hooks(self.clone(), number)));
        let (mut target, world) = (TargetFolder::at(&Location::new(Arc::new(storage.clone()), ROOT, "")), self.clone());
        target.threads = 1;
        target.is_alive = Arc::new(move |owner| world.is_alive(number, owner));
        Process { world: self.clone(), number, storage, target }
    }

    /// One that finds the lock held waits here until the holder has ended, and so never sleeps.
    fn is_alive(&self, asker: usize, owner: &Owner) -> Option<bool> {
        let mut state = self.state();
        let number = state.processes.iter().position(|process| process.made.contains(&owner.id)).unwrap();
        let is_locked_out = state.processes[asker].saw_lock && number != asker;
        if is_locked_out && self.steals_locks {
            return None;
        }
        if is_locked_out && !state.processes[number].has_ended {
            state.processes[asker].awaited = Some(number);
            self.hand_over(&mut state);
            state = self.await_turn(state, asker);
        }
        Some(!state.processes[number].has_ended)
    }

    fn hand_over(&self, state: &mut State) {
        let has_ended = |number: usize| state.processes[number].has_ended;
        let is_ready = |&number: &usize| !has_ended(number) && state.processes[number].awaited.is_none_or(has_ended);
        let ready = Vec::from_iter((0..state.processes.len()).filter(is_ready));
        if let Some(next) = state.random.choice(ready).filter(|&next| next != state.turn) {
            state.turn = next;
            self.turn_changed.notify_all();
        }
    }

    fn await_turn<'a>(&self, state: MutexGuard<'a, State>, number: usize) -> MutexGuard<'a, State> {
        self.turn_changed.wait_while(state, |state| state.turn != number).unwrap()
    }

    /// Readers then wait, or give up.
    pub fn is_locked(&self) -> bool {
        storage::lock_holder(&self.storage, ROOT).unwrap().is_some()
    }

    /// Whenever readers may read, they must see the model's files.
    pub fn check_visible(&self, state: &mut State) {
        if !self.is_locked() {
            let mut found = self.storage.files_in(ROOT);
            found.retain(|path, _| !path.starts_with('.') && !path.contains("/."));
            if found != state.visible {
                let violation = format!("readers see {found:?}, and not {:?}", state.visible);
                state.violate(violation);
            }
        }
    }
}

impl State {
    pub fn violate(&mut self, violation: String) {
        self.log.push(format!("violation: {violation}"));
        self.violation.get_or_insert(violation);
    }

    fn apply(&mut self, Commit { replaced, added }: Commit) {
        let old = self.visible.extract_if(.., |path, _| replaced.iter().any(|start| path.starts_with(start)));
        self.replaced.extend(old.map(|(_, text)| text));
        self.visible.extend(added);
    }
}

impl Process {
    /// Its next call is the `commit`. That call has the `faults`, if any, and then the calls that follow.
    pub fn is_about_to(&self, commit: Commit, faults: &[Fault]) {
        let process = &mut self.world.state().processes[self.number];
        process.commit = Some(commit);
        process.faults.extend((process.calls..).zip(faults.iter().copied()));
    }

    pub fn has_committed(&self) -> bool {
        self.world.state().processes[self.number].has_committed
    }

    pub fn met_a_fault(&self) -> bool {
        let process = &self.world.state().processes[self.number];
        process.faults.range(..process.calls).next().is_some()
    }

    /// Before it touches anything that others can see.
    pub fn await_turn(&self) {
        drop(self.world.await_turn(self.world.state(), self.number));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut state = self.world.state();
        state.processes[self.number].has_ended = true;
        self.world.hand_over(&mut state);
    }
}

impl Faults for Hooks {
    fn before(&self, call: Call<'_>) -> Option<Fault> {
        let (Self(world, number), mut state) = (self, self.0.state());
        // A heartbeat comes by the real clock, and so is no part of a schedule.
        if call.name == "touch" {
            return Some(Fault::Refused);
        }
        if state.random.u8(..4) == 0 {
            world.hand_over(&mut state);
        }
        let mut state = world.await_turn(state, *number);
        let process = &mut state.processes[*number];
        process.saw_lock = call.name == "entries" && call.path.ends_with(PUBLISHING);
        if matches!(call.name, "make_folder" | "rename") {
            process.made += call.path;
        }
        process.calls += 1;
        process.faults.get(&(process.calls - 1)).copied()
    }

    fn after(&self, call: Call<'_>, took_effect: bool) {
        let (Self(world, number), mut state) = (self, self.0.state());
        if call.name == "touch" {
            return;
        }
        let process = &mut state.processes[*number];
        let (commit, count) = (process.commit.take().filter(|_| took_effect), process.calls - 1);
        process.has_committed |= commit.is_some();
        state.log.push(format!(
            "{number}: {count} {} {}{}",
            call.name,
            call.path,
            if took_effect { "" } else { " failed" }
        ));
        commit.into_iter().for_each(|commit| state.apply(commit));
        if took_effect && matches!(call.name, "rename" | "remove_folder" | "trash") {
            world.check_visible(&mut state);
        }
    }
}
