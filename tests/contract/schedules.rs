//! Seeded fault schedules: a random job meets random failures, and is run again as a scheduler would, until it
//! succeeds. The table must then hold the model's rows.
//!
//! A seed fixes the job and the failures. With several threads, which call a failure meets may vary.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use rowferry_core::connector::{MODES, Mode, OnRepeat, OpenRegistry};
use rowferry_core::error::{Error, ErrorKind, Recovery, Result};
use rowferry_core::job::Job;
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::tasks::{CancelToken, cores, lock};
use rowferry_core::units::{Allowance, Size};
use rowferry_engine::{Part, PlanFile};
use serde_json::{Value, json};

use crate::fakes::server::{Failure, KILLED, Process, Script, Server};
use crate::fakes::source::MemorySource;
use crate::fakes::{self, Connectors, shard_of};
use crate::model::{Row, expected, sorted};

const SCHEDULES: u64 = 10_000;
/// So many processes of a schedule meet failures, at most.
const FAILING_PROCESSES: usize = 5;
const UNREADABLE: &str = "the source cannot be read";

/// How often each thing has happened.
type Events = Mutex<BTreeMap<&'static str, u64>>;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sharding {
    None,
    ById,
    /// So that a row moves when its name changes.
    ByName,
}

#[derive(Debug)]
struct Case {
    mode: Mode,
    has_key: bool,
    has_pre_sql: bool,
    sharding: Sharding,
    sorts: bool,
    hides_keys: bool,
    /// None is 0.
    workers: usize,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let mode = MODES[rng.usize(..MODES.len())].1;
        let workers = if mode != Mode::Mirror && rng.u8(..6) == 0 { rng.usize(1..=3) } else { 0 };
        let sharding = match rng.u8(..8) {
            0 => Sharding::ById,
            1 if workers == 0 && !matches!(mode, Mode::Insert | Mode::Ignore) => Sharding::ByName,
            _ => Sharding::None,
        };
        let (has_key, has_pre_sql) = (mode.meets_old_rows() || rng.bool(), !mode.owns_table() && rng.u8(..4) == 0);
        Self { mode, has_key, has_pre_sql, sharding, sorts: rng.u8(..4) > 0, hides_keys: rng.u8(..6) == 0, workers }
    }

    fn writer(&self) -> Value {
        let mut keys = json!({"mode": self.mode.to_string()});
        if self.has_pre_sql {
            keys["pre_sql"] = "DELETE".into();
        }
        if self.sharding != Sharding::None {
            keys["shards"] = 2.into();
            keys["shard_by"] = if self.sharding == Sharding::ByName { "name" } else { "id" }.into();
            keys["key_scope"] = "all_shards".into();
        }
        keys
    }

    fn tables(&self, rows: &[Row]) -> BTreeMap<String, Vec<Row>> {
        let (shards, by_name) = (1 + usize::from(self.sharding != Sharding::None), self.sharding == Sharding::ByName);
        let own = |shard| sorted(rows.iter().filter(|row| shard_of(row, by_name) % shards == shard).cloned());
        (0..shards).map(|shard| (format!("t{shard}"), own(shard))).collect()
    }
}

#[derive(Clone)]
enum Command {
    Run { restarts: bool },
    Plan { restarts: bool },
    Work(usize),
    Finish,
}

/// What changes as a schedule goes on.
struct State {
    rng: Rng,
    source: MemorySource,
    /// The table's rows that no run has written.
    old: Vec<Row>,
    edits: u32,
    failing_processes: usize,
    plan: Vec<u8>,
    rivals: usize,
    has_succeeded: bool,
    rival_has_panicked: bool,
    log: Vec<String>,
}

struct Schedule {
    case: Case,
    server: Arc<Mutex<Server>>,
    state: Mutex<State>,
    folder: PathBuf,
    events: Arc<Events>,
}

impl Schedule {
    fn new(seed: u64, folder: &Path, events: &Arc<Events>) -> Arc<Self> {
        let mut rng = Rng::with_seed(seed);
        let case = Case::random(&mut rng);
        // Which of two rows with one key wins is promised only for a sorted run of one process.
        let repeats_keys = case.sorts && case.workers == 0 && case.sharding != Sharding::ByName && rng.bool();
        let mut ids = Vec::from_iter((0..rng.i64(2..30)).map(|id| if repeats_keys { rng.i64(0..20) } else { id }));
        rng.shuffle(&mut ids);
        let bad = if rng.bool() { rng.i64(1..9) } else { 0 };
        let name =
            |id: i64, rng: &mut Rng| format!("{}{}", if bad > 0 && id % 9 == bad { "!" } else { "" }, rng.lowercase());
        let mut rows = Vec::from_iter(ids.into_iter().map(|id| (id, name(id, &mut rng))));
        rows.push((-1, "never bad".to_owned()));
        let old = Vec::from_iter((0..rng.i64(0..20)).map(|id| (2 * id, rng.char('a'..'d').to_string())));

        let mut server = Server::default();
        (server.data.tables, server.has_key, server.evicts_channels) = (case.tables(&old), case.has_key, rng.bool());
        let (source, failing_processes) =
            (MemorySource::new(&rows, rng.usize(4..30)), rng.usize(1..=FAILING_PROCESSES));
        let state = State {
            rng,
            source,
            old,
            edits: 0,
            failing_processes,
            plan: Vec::new(),
            rivals: 0,
            has_succeeded: false,
            rival_has_panicked: false,
            log: Vec::new(),
        };
        Arc::new(Self {
            case,
            server: Arc::new(server.into()),
            state: state.into(),
            folder: folder.into(),
            events: events.clone(),
        })
    }

    fn note(&self, event: &'static str) {
        *lock(&self.events).entry(event).or_default() += 1;
        lock(&self.state).log.push(event.to_owned());
    }

    /// Its tuning differs from one process to the next.
    fn job(&self, rng: &mut Rng) -> Job {
        let mut job = fakes::job(json!({"edits": lock(&self.state).edits}), self.case.writer());
        let settings = &mut job.settings;
        (settings.sort, settings.max_rejects) = (self.case.sorts, Allowance::Rows(1000));
        (settings.transaction_rows, settings.channels) = (rng.usize(1..9), [1, 1, 1, 3][rng.usize(..4)]);
        settings.reject_file = Some(self.folder.join("rejects"));
        settings.sensitive.extend(self.case.hides_keys.then(|| "id".to_owned()));
        if rng.u8(..20) == 0 {
            (settings.memory, settings.spill_dir) = (Size(4 << 10), self.folder.clone());
        }
        job
    }

    fn script(self: &Arc<Self>, rng: &mut Rng, command: &Command) -> Script {
        let (mut script, mut call) = (Script::default(), 0);
        for _ in 0..rng.usize(1..6) {
            call += rng.usize(1..60);
            let (own, command) = (self.clone(), command.clone());
            let failure = match rng.u8(..10) {
                0..3 => Failure::Kill,
                3..5 => Failure::Disconnect,
                5 => Failure::Deadlock,
                6 => Failure::Crash(rng.usize(..4)),
                // A scheduler has taken it for dead. It gives --restart only to one process.
                _ if matches!(command, Command::Run { restarts: false } | Command::Work(_)) => {
                    Failure::Pause(Box::new(move || own.run_rival(&command)))
                }
                _ => Failure::Kill,
            };
            script.failures.insert(call, (failure, rng.bool()));
        }
        script
    }

    fn run_rival(self: &Arc<Self>, command: &Command) {
        if !lock(&self.state).has_succeeded {
            lock(&self.state).rivals += 1;
            self.note("a rival runs");
            // This is a thread of the engine, which would make an error of the panic.
            let has_panicked = catch_unwind(AssertUnwindSafe(|| self.start(command))).is_err();
            lock(&self.state).rival_has_panicked |= has_panicked;
        }
    }

    /// Runs one process to its end.
    fn start(self: &Arc<Self>, command: &Command) -> Result<()> {
        let mut state = lock(&self.state);
        let (rng, mut source, fails) = (&mut state.rng.fork(), state.source.clone(), state.failing_processes > 0);
        state.failing_processes -= usize::from(fails);
        let rivals = state.rivals;
        drop(state);
        if fails && rng.u8(..6) == 0 {
            let cause = Error::new(UNREADABLE).with_kind(ErrorKind::Unavailable);
            let cause = if rng.bool() { cause.with_recovery(Recovery::Retry) } else { cause };
            source = source.failing_after(rng.usize(..12), cause);
        }
        let process = Process::start(&self.server, if fails { self.script(rng, command) } else { Script::default() });
        let registry = |_: &Job, _: &CancelToken| {
            let process = process.clone();
            Connectors::open(&source, Box::new(move |job| Ok(fakes::target(&process, job.writer()?))))
        };
        let live = LiveMetrics::default();
        let outcome = self.carry_out(command, &self.job(rng), &registry, &live).and_then(|()| {
            // It may be killed before its last act, but that act and its exit are one.
            let mut script = lock(&process.script);
            if script.is_dead || !std::mem::take(&mut script.failures).is_empty() && rng.u8(..3) == 0 {
                return Err(Error::new(KILLED));
            }
            drop(script);
            live.take_acknowledgement().into_iter().for_each(|acknowledge| acknowledge());
            Ok(())
        });
        // Pauses that were never met hold the schedule.
        lock(&process.script).failures.clear();
        lock(&self.state).log.push(format!("{outcome:?}"));
        if live.metrics().rows_resumed.get() > 0 {
            self.note("a run resumes");
        }
        if let Err(cause) = &outcome {
            self.note(classify(cause));
        }
        assert!(!lock(&self.state).rival_has_panicked);
        self.check_unfinished();
        let is_fenced_off = outcome.as_ref().is_err_and(|cause| cause.kind() == Some(ErrorKind::Busy));
        // Where a second run does no harm, one of two copies may begin it after the other's, and fail in it.
        let may_repeat = self.case.mode.owns_table() || self.case.mode.on_repeat() == OnRepeat::LastWins;
        if may_repeat && !is_fenced_off && self.case.workers == 0 && lock(&self.state).rivals > rivals {
            lock(&self.state).has_succeeded = false;
            return outcome.and(Err(Error::new("it has had a rival")));
        }
        if outcome.is_ok() && matches!(command, Command::Run { .. } | Command::Finish) {
            lock(&self.server).sync();
            lock(&self.state).has_succeeded = true;
            self.check();
        }
        outcome
    }

    fn carry_out(&self, command: &Command, job: &Job, registry: OpenRegistry<'_>, live: &LiveMetrics) -> Result<()> {
        let (cancel, plan) =
            (&CancelToken::default(), || serde_json::from_slice::<PlanFile>(&lock(&self.state).plan).unwrap());
        match *command {
            Command::Run { restarts } => rowferry_engine::run(job, registry, &Part::Whole, restarts, live, cancel),
            Command::Work(index) => {
                let part = Part::WorkerSlice(plan().into(), index, self.case.workers);
                rowferry_engine::run(job, registry, &part, false, live, cancel)
            }
            Command::Plan { restarts } => {
                let plan = rowferry_engine::open(job, registry, restarts, live, cancel)?;
                lock(&self.state).plan = serde_json::to_vec(&plan).unwrap();
                Ok(())
            }
            Command::Finish => rowferry_engine::finish(job, registry, &plan(), live, cancel),
        }
    }

    fn expected(&self) -> BTreeMap<String, Vec<Row>> {
        let (Case { mode, has_key, has_pre_sql, .. }, state) = (&self.case, lock(&self.state));
        let old = if *has_pre_sql { &[][..] } else { &state.old };
        self.case.tables(&expected(*mode, *has_key, old, &state.source.splits.concat()))
    }

    fn stored(&self, table: &str) -> Vec<Row> {
        sorted(lock(&self.server).data.tables[table].clone())
    }

    fn check(&self) {
        for (name, rows) in self.expected() {
            assert_eq!(self.stored(&name), rows, "the rows of {name}");
        }
    }

    /// What holds after any process. It goes by ids, since the source's names may have changed.
    fn check_unfinished(&self) {
        let ids = |rows: &[Row]| Vec::from_iter(rows.iter().map(|row| row.0));
        let (old, source) =
            Some(lock(&self.state)).map(|state| (state.old.clone(), state.source.splits.concat())).unwrap();
        let all = ids(&[&old[..], &source].concat());
        for ((name, new), old) in self.expected().into_iter().zip(self.case.tables(&old).into_values()) {
            let stored = ids(&self.stored(&name));
            for same in stored.chunk_by(|one, other| one == other) {
                assert!(same.len() <= all.iter().filter(|id| **id == same[0]).count(), "{name} has doubled {same:?}");
            }
            if self.case.mode == Mode::Overwrite && self.case.sharding != Sharding::ByName {
                assert!([ids(&old), ids(&new)].contains(&stored), "{name} is partly overwritten");
            }
        }
    }

    /// Leaves the table with the rows that no run has written.
    fn reset_table(&self) {
        let (tables, mut server) = (self.case.tables(&lock(&self.state).old), lock(&self.server));
        server.data.tables.extend(tables);
        server.sync();
    }

    /// What may happen between a run that has failed and the next. Gives whether anything has.
    fn interfere(&self) -> bool {
        let mut state = lock(&self.state);
        let State { rng, source, old, edits, .. } = &mut *state;
        let event = match rng.u8(..12) {
            0..3 => {
                for (_, name) in source.splits.iter_mut().flatten().filter(|_| rng.u8(..4) == 0) {
                    name.push('+');
                }
                source.fingerprint += u32::from(rng.bool());
                "the source changes"
            }
            3 => {
                *edits += 1;
                "the job is edited"
            }
            4 => {
                lock(&self.server).wait(Duration::from_secs(13 * 3600));
                "a night passes"
            }
            5 => {
                old.clear();
                lock(&self.server).version += u32::from(rng.bool());
                drop(state);
                self.reset_table();
                self.note("the table is emptied");
                return true;
            }
            _ => return false,
        };
        drop(state);
        self.note(event);
        true
    }

    fn play(self: &Arc<Self>) {
        let first =
            |restarts| if self.case.workers == 0 { Command::Run { restarts } } else { Command::Plan { restarts } };
        let (mut command, mut was_disturbed) = (first(false), false);
        for _ in 0..10 * FAILING_PROCESSES {
            let outcome = self.start(&command);
            command = match (outcome, command) {
                // A process that was taken for dead must have done no harm since.
                _ if lock(&self.state).has_succeeded => return self.check(),
                (Ok(()), Command::Plan { .. }) => Command::Work(0),
                (Ok(()), Command::Work(index)) if index + 1 < self.case.workers => Command::Work(index + 1),
                (Ok(()), _) => Command::Finish,
                // As the message advises.
                (Err(cause), _) if cause.kind() == Some(ErrorKind::CannotResume) => {
                    assert!(was_disturbed || lock(&self.server).crashes > 0, "refused for no reason: {cause}");
                    self.reset_table();
                    first(true)
                }
                (Err(_), Command::Run { restarts: true } | Command::Plan { restarts: true }) => first(false),
                (Err(_), Command::Run { .. }) => {
                    was_disturbed |= self.interfere();
                    first(false)
                }
                // A crash may have lost any step.
                (Err(cause), _) if classify(&cause) == "a step of a plan is lost" => first(false),
                (Err(_), same) => same,
            };
        }
        panic!("the job never succeeds");
    }
}

/// Any other error is a fault.
fn classify(cause: &Error) -> &'static str {
    let has = |text| cause.to_string().contains(text);
    match cause.kind() {
        _ if has(KILLED) => "a process is killed",
        Some(ErrorKind::Unavailable) => "a server is unavailable",
        Some(ErrorKind::Busy) => "a process is fenced off",
        _ if has("there is no such table") => "a successor has dropped the staging table",
        _ if has("another copy has just finished") => "a rival has finished from other files",
        Some(ErrorKind::CannotResume) => "a run is refused",
        _ if has("no longer has what it had committed") => "a crash is noticed",
        _ if has("make a new plan") || has("the run lacks") || has("no worker has begun") => "a step of a plan is lost",
        _ => panic!("{cause}"),
    }
}

#[test]
fn every_schedule_ends_with_the_models_rows() {
    let number = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let seeds = number("ROWFERRY_TEST_SEED")
        .map_or(0..number("ROWFERRY_TEST_SEEDS").unwrap_or(SCHEDULES), |seed| seed..seed + 1);
    let (events, is_whole, seeds) = (Arc::<Events>::default(), seeds.end - seeds.start >= SCHEDULES, Mutex::new(seeds));
    let play_all = || {
        let folder = tempfile::tempdir().unwrap();
        while let Some(seed) = { lock(&seeds).next() } {
            let schedule = Schedule::new(seed, folder.path(), &events);
            if catch_unwind(AssertUnwindSafe(|| schedule.play())).is_err() {
                *lock(&seeds) = 0..0;
                panic!("ROWFERRY_TEST_SEED={seed} {:?}\n{}", schedule.case, lock(&schedule.state).log.join("\n"));
            }
        }
    };
    std::thread::scope(|scope| (0..cores()).for_each(|_| drop(scope.spawn(play_all))));
    let events = lock(&events);
    println!("{events:#?}");
    for event in ["a run resumes", "a run is refused", "a process is fenced off", "the source changes"] {
        assert!(!is_whole || events[event] >= SCHEDULES / 100, "too few schedules in which {event}");
    }
}
