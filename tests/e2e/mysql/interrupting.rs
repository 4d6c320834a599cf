//! Jobs that are stopped at a chosen statement.

use std::process::Child;
use std::sync::mpsc::Sender;

use crate::support::{Database, Fate, Statement, Trap, Workspace, wait_until};

/// One channel, so that what is committed at a statement is known.
pub const SMALL_STEPS: &str = "[settings]\ntransaction_rows = 10\nchannels = 1\n";
pub const NO_KEY: &str = "CREATE TABLE t (id INT, name VARCHAR(8))";

/// With the progress table that `check` prints, which not every account may create.
pub fn with_progress(work: &Workspace, schema: &str) -> Database {
    let db = Database::new(schema);
    work.write("none/_SUCCESS", "");
    let plan = work.check(&("[reader]\nplugin = 'orc'\npath = 'none'\n".to_owned() + &db.writer(""))).succeeds().stdout;
    db.execute(&plan[plan.find("CREATE TABLE").unwrap()..]);
    db
}

/// A run that waits for the answer to one of its statements.
pub struct Held {
    pub child: Child,
    pub release: Sender<Fate>,
    _trap: Trap,
}

pub fn hold(work: &Workspace, db: &Database, job: &str, nth: usize, cue: fn(Statement<'_>) -> bool) -> Held {
    let trap = Trap::new(db.port, nth, cue);
    let job = job.replace(&format!(":{}/", db.port), &format!(":{}/", trap.proxy.port));
    let child = work.start(&job.replace("[writer]\n", "[writer]\ntls = 'off'\n"));
    Held { child, release: trap.wait(), _trap: trap }
}

impl Held {
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Takes the proxy away, so that the server is out of reach.
    pub fn unplug(self) -> Child {
        self.child
    }

    /// Kills the run, and returns once the server is done with the statement.
    pub fn die(mut self, db: &Database, fate: Fate) {
        self.kill();
        self.release.send(fate).unwrap();
        let others = format!("SELECT COUNT(*) FROM information_schema.processlist WHERE db = '{}'", db.name);
        wait_until("its connections have ended", || db.value(&(others.clone() + " AND id <> CONNECTION_ID()")) == "0");
    }
}

/// Leaves a run with so many transactions committed.
pub fn kill_after(work: &Workspace, db: &Database, job: &str, transactions: usize) {
    hold(work, db, job, transactions, |statement| statement.commits_rows()).die(db, Fate::CutAfter);
}

/// Each id below `count` is there once.
#[track_caller]
pub fn assert_has_each(db: &Database, count: u32) {
    assert_eq!(db.rows(super::ALL_ROWS), Vec::from_iter((0..count).map(|id| format!("{id}|n{id}"))));
}
