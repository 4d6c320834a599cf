//! Seeded schedules of runs that publish files, alone or two at once, while the storage fails and processes die.
//!
//! `ROWFERRY_TEST_SEEDS` says how many to play, and `ROWFERRY_TEST_SEED` plays one.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use rowferry_connectors::export::publish::receipt::Receipt;
use rowferry_connectors::export::publish::{Change, Staging};
use rowferry_core::checkpoint::{Acknowledgement, Digest};
use rowferry_core::{CancelToken, ErrorKind, Result, ensure, error, lock};

use super::memory::{Fault, TRASH};
use super::world::{Commit, Files, Process, ROOT, World};

const SCHEDULES: u64 = 2000;
const ROUNDS: usize = 4;
/// About as many as a run makes, with a repair before it.
const CALLS: u32 = 70;
const FAULTS: [Fault; 3] = [Fault::Refused, Fault::LostAnswer, Fault::Death];
const ONE_FILE: &str = "data.csv";
const IS_THERE: &str = "a file is there already";
const NOT_REGISTERED: &str = "the metastore refused";

/// What a whole set of schedules must have come to, lest it pass by testing nothing.
const EVENTS: [&str; 12] = [
    "created",
    "appended",
    "overwritten",
    "one file written",
    "create refused",
    "failed and left the lock",
    "failed in a repair",
    "failed after its commit",
    "retry found its rows published",
    "other rows refused after a kill",
    "two at once succeeded",
    "failed for being taken for dead",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Create,
    Append,
    Overwrite,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Layout {
    OneFile,
    Folder,
    Partitions,
}

/// The work of a run, which its retries repeat.
#[derive(Debug, Clone)]
struct Task {
    job: usize,
    /// Stands for its rows.
    number: u64,
    mode: Mode,
    /// The partition of each file, with a `/` at its end unless it is `""`.
    files: Vec<&'static str>,
    restarts: bool,
}

#[derive(Debug)]
struct Run {
    task: Task,
    /// Whether the step after the files have moved succeeds.
    registers: bool,
    /// Those of the commit and of the calls after it, which chance alone would seldom hit in a row.
    faults_at_commit: Vec<Fault>,
}

struct Schedule<'a> {
    world: Arc<World>,
    layout: Layout,
    has_trash: bool,
    /// By job, the appends that were committed, but whose receipt may still be there.
    unacknowledged: Mutex<BTreeSet<(usize, u64)>>,
    /// By job, the last append that was committed by a run that did not report it.
    killed: Mutex<BTreeMap<usize, u64>>,
    events: &'a Mutex<BTreeMap<&'static str, u64>>,
}

impl Schedule<'_> {
    fn play(&self, random: &mut Rng) {
        // Two jobs, each of which runs once at a time. A task that fails is most often tried again.
        let (mut failed, mut numbers) = ([None, None], 0..);
        for round in 0..ROUNDS {
            let jobs = random.choice([0..1, 0..1, 1..2, 0..2, 0..2]).unwrap();
            let runs = Vec::from_iter(jobs.map(|job| {
                let retry = failed[job].take().filter(|_| random.u8(..4) > 0);
                let task = retry.unwrap_or_else(|| self.task(job, numbers.next().unwrap(), random));
                let count = random.choice([0, 0, 0, 0, 0, 1, 2, 3]).unwrap();
                let faults_at_commit = Vec::from_iter((0..count).map(|_| random.choice(FAULTS).unwrap()));
                let count = if round == 0 { 0 } else { random.choice([0, 1, 1, 2, 4]).unwrap() };
                let faults = (0..count).map(|_| (random.u32(..CALLS), random.choice(FAULTS).unwrap())).collect();
                (Run { task, registers: random.u8(..8) > 0, faults_at_commit }, self.world.start(faults))
            }));
            let (is_alone, mut successes) = (runs.len() == 1, 0);
            std::thread::scope(|scope| {
                let start =
                    |(run, process): (Run, _)| scope.spawn(move || (self.run(&run, process, is_alone), run.task));
                for thread in Vec::from_iter(runs.into_iter().map(start)) {
                    let (succeeded, task) = thread.join().unwrap();
                    let job = task.job;
                    successes += usize::from(succeeded);
                    failed[job] = (!succeeded).then_some(Task { restarts: false, ..task });
                }
            });
            self.note("two at once succeeded", successes == 2);
            self.check();
        }
        self.check_after_cleanup();
    }

    fn task(&self, job: usize, number: u64, random: &mut Rng) -> Task {
        let (modes, partitions, most): (&[_], &[_], _) = match self.layout {
            Layout::OneFile => (&[Mode::Create, Mode::Overwrite, Mode::Overwrite], &[""], 1),
            Layout::Folder => (&[Mode::Create, Mode::Append, Mode::Append, Mode::Overwrite], &[""], 2),
            Layout::Partitions => {
                (&[Mode::Create, Mode::Append, Mode::Append, Mode::Overwrite], &["a=1/b=1/", "a=1/b=2/", "a=2/b=1/"], 3)
            }
        };
        let files = (0..random.usize(1..=most)).map(|_| *random.choice(partitions).unwrap()).collect();
        Task { job, number, mode: *random.choice(modes).unwrap(), files, restarts: random.u8(..6) == 0 }
    }

    /// Plays one process, and judges its outcome. Says whether it reported success.
    fn run(&self, run: &Run, process: Process, is_alone: bool) -> bool {
        let task = &run.task;
        process.await_turn();
        self.world.state().log.push(format!("{}: {run:?}", process.number));
        let repaired = process.target.repair(&CancelToken::default());
        self.note("failed in a repair", repaired.is_err() && self.world.is_locked());
        let outcome = repaired.and_then(|()| self.publish(run, &process));
        let met_a_fault = process.met_a_fault();
        if process.has_committed() && task.mode == Mode::Append {
            lock(&self.unacknowledged).insert((task.job, task.number));
            lock(&self.killed).insert(task.job, task.number);
        }
        let outcome = outcome.map(|acknowledgement| acknowledgement.into_iter().for_each(|send| send()));
        let outcome = if process.storage.is_dead() { Err(error!("killed")) } else { outcome };
        self.world.state().log.push(format!("{}: {outcome:?}", process.number));

        match &outcome {
            Ok(()) => self.judge_success(task, &process),
            Err(cause) if cause.kind() == Some(ErrorKind::CannotResume) => {
                let has_cause = lock(&self.unacknowledged).iter().any(|&(job, _)| job == task.job);
                self.require(has_cause && !task.restarts, "an append is refused, though none was killed");
                self.note("other rows refused after a kill", true);
            }
            Err(cause) if cause.to_string() == IS_THERE => self.note("create refused", true),
            Err(cause) if met_a_fault || process.storage.is_dead() || cause.to_string() == NOT_REGISTERED => {
                self.note("failed after its commit", process.has_committed());
                self.note("failed and left the lock", is_alone && self.world.is_locked());
            }
            Err(_) if self.world.steals_locks && !is_alone => self.note("failed for being taken for dead", true),
            // A file is begun in its partition's folder, which the other run may have made and now takes back.
            Err(cause) if !is_alone && cause.to_string().ends_with(&format!("{ROOT}: its folder is not there")) => {}
            Err(_) => self.require(false, "a run fails with no fault"),
        }
        outcome.is_ok()
    }

    fn judge_success(&self, task: &Task, process: &Process) {
        if task.mode == Mode::Append {
            // Another job may have overwritten them since.
            let state = self.world.state();
            let texts = state.visible.values().chain(&state.replaced);
            let found = texts.filter(|text| is_of(text, task.number)).count();
            drop(state);
            self.require(found >= task.files.len(), "an append reports success, but its rows are lost");
            self.note("retry found its rows published", !process.has_committed());
            lock(&self.killed).remove(&task.job);
            if !process.met_a_fault() {
                lock(&self.unacknowledged).remove(&(task.job, task.number));
            }
        } else {
            self.require(process.has_committed(), "a run reports success with no commit");
        }
        let event = match task.mode {
            _ if self.layout == Layout::OneFile => "one file written",
            Mode::Create => "created",
            Mode::Append => "appended",
            Mode::Overwrite => "overwritten",
        };
        self.note(event, true);
    }

    /// The calls that the exporter of files makes, with a line of text in place of each file's rows.
    fn publish(&self, run: &Run, process: &Process) -> Result<Acknowledgement> {
        let (task, target, cancel) = (&run.task, &process.target, &CancelToken::default());
        let (staging, mut added, mut new) = (Staging::open(target)?, Files::new(), BTreeMap::<_, Vec<_>>::new());
        let folder = |partition: &str| target.path(partition.trim_end_matches('/'));
        for (number, &partition) in (0..).zip(&task.files) {
            let unique = format!("part-{}-{number}", process.number);
            let text = format!("task {} in {unique}", task.number);
            let name = if self.layout == Layout::OneFile { ONE_FILE.to_owned() } else { unique };
            let mut file = staging.create(number, &folder(partition))?;
            file.write(text.clone().into()).and_then(|()| file.close())?;
            added.insert(format!("{partition}{name}"), text);
            new.entry(partition).or_default().push((number, name));
        }
        let change = |(partition, new): (&&str, &Vec<_>)| {
            let there =
                if task.mode == Mode::Append { vec![] } else { target.storage.list_unhidden(&folder(partition))? };
            ensure!(there.is_empty() || task.mode == Mode::Overwrite, "{IS_THERE}");
            let old = there.iter().map(|file| file.name().to_owned()).collect();
            Ok(Change { folder: folder(partition), old, new: new.clone() })
        };
        let changes = || new.iter().map(change).collect::<Result<Vec<_>>>();
        let before_commit = || {
            let replaced = new.keys().filter(|_| task.mode == Mode::Overwrite).map(|&start| start.to_owned()).collect();
            process.is_about_to(Commit { replaced, added: added.clone() }, &run.faults_at_commit);
        };
        let register = || if run.registers { Ok(()) } else { Err(error!("{NOT_REGISTERED}")) };
        let publish = |prefix| staging.publish(prefix, changes, || register().inspect(|()| before_commit()), cancel);
        match (task.mode, self.layout) {
            (Mode::Append, _) => {
                let receipt = Receipt::new(&format!("job {}", task.job), Digest { rows: 1, sum: task.number });
                staging.publish_once(&receipt, task.restarts, cancel, || {
                    self.judge_append(task);
                    publish("")
                })
            }
            (Mode::Overwrite, Layout::OneFile) if target.has_trash()? => publish(ONE_FILE).map(|()| None),
            (_, Layout::OneFile) => {
                staging.publish_one(|| changes().inspect(|_| before_commit()), cancel).map(|()| None)
            }
            _ => publish("").map(|()| None),
        }
    }

    /// For one that has passed the check of receipts, and goes on to add its rows.
    fn judge_append(&self, task: &Task) {
        let is_visible = |number| self.world.state().visible.values().any(|text| is_of(text, number));
        let killed = lock(&self.killed).remove(&task.job);
        self.require(!is_visible(task.number), "an append is doubled");
        self.require(task.restarts || !killed.is_some_and(is_visible), "a killed run's other rows are passed over");
    }

    /// A run with no fault repairs the folder and removes what the others have left.
    fn check_after_cleanup(&self) {
        let process = self.world.start(BTreeMap::new());
        process.target.repair(&CancelToken::default()).unwrap();
        drop(Staging::open(&process.target).unwrap());
        assert!(!self.world.is_locked());
        self.check();

        let files = self.world.storage.files_in(ROOT);
        let mut hidden = files.iter().filter(|(path, text)| path.starts_with('.') && !text.is_empty());
        let has_receipt = |path: &str| files.contains_key(&format!("{}/receipt.json", path.split('/').next().unwrap()));
        assert_eq!(hidden.find(|(path, _)| !has_receipt(path)), None, "a hidden file is left");
        let expected = if self.has_trash { self.world.state().replaced.clone() } else { BTreeSet::new() };
        assert_eq!(BTreeSet::from_iter(self.world.storage.files_in(TRASH).into_values()), expected, "in the trash");
    }

    fn check(&self) {
        let mut state = self.world.state();
        self.world.check_visible(&mut state);
        let violation = state.violation.take();
        drop(state);
        assert_eq!(violation, None);
    }

    fn require(&self, condition: bool, violation: &str) {
        if !condition {
            self.world.state().violate(violation.to_owned());
        }
    }

    fn note(&self, event: &'static str, has_happened: bool) {
        *lock(self.events).entry(event).or_default() += u64::from(has_happened);
    }
}

fn is_of(text: &str, task: u64) -> bool {
    text.starts_with(&format!("task {task} "))
}

#[test]
fn readers_see_the_models_files_in_every_schedule() {
    let number = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let count = number("ROWFERRY_TEST_SEEDS").unwrap_or(SCHEDULES);
    let (seeds, events) = (number("ROWFERRY_TEST_SEED").map_or(0..count, |seed| seed..seed + 1), &Mutex::default());
    for seed in seeds.clone() {
        let mut random = Rng::with_seed(seed);
        let layout = random.choice([Layout::OneFile, Layout::Folder, Layout::Partitions, Layout::Partitions]).unwrap();
        let (has_trash, steals_locks) = (random.bool(), random.u8(..4) == 0);
        let (world, (unacknowledged, killed)) =
            (World::new(random.fork(), has_trash, steals_locks), Default::default());
        let schedule = Schedule { world, layout, has_trash, unacknowledged, killed, events };
        if catch_unwind(AssertUnwindSafe(|| schedule.play(&mut random))).is_err() {
            let log = schedule.world.state().log.join("\n");
            panic!("{log}\nROWFERRY_TEST_SEED={seed} {layout:?}, trash: {has_trash}, steals locks: {steals_locks}");
        }
    }
    let events = lock(events);
    println!("{events:#?}");
    if seeds.end - seeds.start >= SCHEDULES {
        assert_eq!(EVENTS.iter().find(|event| events.get(*event).is_none_or(|count| *count < 10)), None, "too rare");
    }
}
