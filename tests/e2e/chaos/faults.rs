//! What goes wrong, and when. The seed picks the faults; threads decide which statement meets them.

use std::process::{Child, Command};
use std::sync::Mutex;

use fastrand::Rng;

use crate::support::{Fate, Outcome, Statement, Workspace, environment, signal};

pub struct Faults(Mutex<State>);

struct State {
    rng: Rng,
    left: usize,
    may_crash: bool,
    victim: Option<u32>,
    /// Whether a table has been swapped, or a run recorded as finished.
    has_closed: bool,
    met: Vec<String>,
}

/// Kills the server, and returns once it is back.
pub fn crash() {
    assert!(Command::new(environment("ROWFERRY_TEST_CRASH_MYSQL")).status().unwrap().success());
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        Self(Mutex::new(State {
            left: rng.usize(4..10),
            may_crash: seed.is_multiple_of(3),
            rng,
            victim: None,
            has_closed: false,
            met: Vec::new(),
        }))
    }

    pub fn met(&self) -> Vec<String> {
        self.0.lock().unwrap().met.clone()
    }

    pub fn has_closed(&self) -> bool {
        self.0.lock().unwrap().has_closed
    }

    /// Lets faults befall a process until it ends.
    pub fn expose(&self, work: &Workspace, mut child: Child) -> Outcome {
        self.0.lock().unwrap().victim = Some(child.id());
        // It is not waited for while it is the victim, so its id stays its own.
        let (mut said, mut stderr) = (String::new(), child.stderr.take().unwrap());
        std::io::Read::read_to_string(&mut stderr, &mut said).unwrap();
        self.0.lock().unwrap().victim = None;
        Outcome { stderr: said, ..work.finish(child) }
    }

    pub fn befall(&self, statement: Statement<'_>) -> Fate {
        let state = &mut *self.0.lock().unwrap();
        // The process exits without waiting for the answer.
        if statement.acknowledges_run() {
            return Fate::Pass;
        }
        let finishes = |text: &str| text.starts_with("UPDATE") && text.contains("status = 'finished'");
        let is_swap = statement.text.starts_with("RENAME") && statement.text.contains("`.`t` TO");
        state.has_closed |= is_swap || finishes(statement.text);
        // A server that does not sync its commits may lose a finished run, and nobody is left to notice.
        state.may_crash &= !finishes(statement.text);
        let (place, odds) = match statement.text.split(' ').next().unwrap() {
            _ if statement.commits_rows() => ("at COMMIT of rows", 7),
            _ if is_swap => ("at the swap", 2),
            _ if finishes(statement.previous) || statement.text == "SELECT CONNECTION_ID()" => ("at the very end", 2),
            "COMMIT" => ("at another COMMIT", 50),
            _ => ("elsewhere", 400),
        };
        // However many faults came before, one may come at the end.
        if state.left == usize::from(place != "at the very end") || state.left == 0 || state.rng.u32(..odds) > 0 {
            return Fate::Pass;
        }
        let (arrives, kind) = (state.rng.bool(), state.rng.u8(..10));
        let [cut, stall] = if arrives { [Fate::CutAfter, Fate::StallAfter] } else { [Fate::Cut, Fate::Stall] };
        // The server would take a stalled owner for alive for a while, and so keep the job waiting.
        let stall = if place == "elsewhere" && statement.text.contains("_LOCK(") { cut.clone() } else { stall };
        let (name, fate) = match (kind, state.victim) {
            (0..=4, Some(_)) if std::mem::take(&mut state.may_crash) => {
                crash();
                ("crash of MySQL", Fate::Cut)
            }
            (0..=4, Some(id)) => {
                let name = if kind == 0 { "TERM" } else { "KILL" };
                signal(id, name);
                (name, if kind == 1 { stall } else { cut })
            }
            (..=7, _) => ("cut", cut),
            _ => ("stall", stall),
        };
        state.left -= 1;
        let moment = if matches!(fate, Fate::CutAfter | Fate::StallAfter) { "after" } else { "before" };
        state.met.push(format!("{name} {place}, {moment} it arrives"));
        fate
    }
}
