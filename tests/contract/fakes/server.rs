//! A database server in memory, and the processes that call it. Any call can meet a [`Failure`].
//!
//! One transaction is open at a time, on a copy of the data. Only one process runs at a time: a rival runs while
//! the other stands still.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rowferry_connectors::sql::dialect::{self, CONTROL_SLOT, Control, ProgressRow};
use rowferry_connectors::sql::fault::{Class, Fault, ServerError};
use rowferry_core::error::Error;
use rowferry_core::tasks::lock;

use crate::model::Row;

pub const KILLED: &str = "the process was killed";

#[derive(Clone, Default)]
pub struct Data {
    pub tables: BTreeMap<String, Vec<Row>>,
    /// By job and entry, each with its target.
    pub progress: BTreeMap<(String, u64), Arc<(String, ProgressRow)>>,
}

#[derive(Default)]
pub struct Server {
    pub data: Data,
    pub has_key: bool,
    /// Otherwise only a connection that carries no rows can be ended by another.
    pub evicts_channels: bool,
    /// It goes on with each call, and with [`wait`](Self::wait).
    pub now: Duration,
    /// Its tables change it when they are created anew.
    pub version: u32,
    pub crashes: u32,
    /// The data before each commit that a crash could lose.
    unsynced: Vec<Data>,
    open: Option<Transaction>,
    /// Each live connection's process.
    connections: HashMap<u64, u64>,
    slots: HashMap<(String, usize), u64>,
    pub locked_jobs: HashSet<String>,
    last_id: u64,
}

struct Transaction {
    connection: u64,
    data: Data,
    savepoint: Option<Data>,
    syncs: bool,
    /// The jobs whose heads it has locked.
    heads: HashSet<String>,
}

impl Server {
    pub fn wait(&mut self, time: Duration) {
        self.now += time;
    }

    /// From here on no crash loses what is committed.
    pub fn sync(&mut self) {
        self.unsynced.clear();
    }

    /// The same once the open transaction commits.
    pub fn sync_at_commit(&mut self) {
        self.open.iter_mut().for_each(|open| open.syncs = true);
    }

    pub fn lock_head(&mut self, job: &str) {
        self.open.iter_mut().for_each(|open| _ = open.heads.insert(job.to_owned()));
    }

    /// Here a paused transaction never commits. On a real server only this lock keeps it from doing so too late.
    pub fn check_head_is_locked(&self, job: &str) {
        assert!(
            self.open.as_ref().is_some_and(|open| open.heads.contains(job)),
            "progress changes with no lock on its head"
        );
    }

    /// As a connection sees it.
    pub fn view(&mut self, connection: u64) -> &mut Data {
        self.open.as_mut().filter(|open| open.connection == connection).map_or(&mut self.data, |open| &mut open.data)
    }

    fn end(&mut self, connection: u64) {
        self.connections.remove(&connection);
        self.slots.retain(|_, holder| *holder != connection);
        self.open.take_if(|open| open.connection == connection);
    }

    fn end_all(&mut self, is_ended: impl Fn(u64) -> bool) {
        self.connections.clone().into_iter().filter(|&(_, process)| is_ended(process)).for_each(|(id, _)| self.end(id));
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

pub enum Failure {
    /// Of the process.
    Kill,
    Disconnect,
    Deadlock,
    /// Of the server, which loses up to so many commits.
    Crash(usize),
    /// The process stands still for as long as this takes, and its open transaction is ended.
    Pause(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
pub struct Script {
    /// By the number of the call, each with whether that call takes effect first.
    pub failures: BTreeMap<usize, (Failure, bool)>,
    pub calls: usize,
    pub is_dead: bool,
}

pub struct Process {
    id: u64,
    pub server: Arc<Mutex<Server>>,
    /// By the server's clock.
    pub started_at: Duration,
    pub script: Mutex<Script>,
    transaction_ended: Condvar,
}

pub fn refusal(class: Class, message: &str) -> Fault {
    Fault::Refused(ServerError { product: "memory", class, code: 0, state: String::new(), message: message.to_owned() })
}

impl Process {
    pub fn start(server: &Arc<Mutex<Server>>, script: Script) -> Arc<Self> {
        let mut locked = lock(server);
        locked.wait(Duration::from_secs(1));
        let (id, started_at) = (locked.new_id(), locked.now);
        Arc::new(Self {
            id,
            server: server.clone(),
            started_at,
            script: script.into(),
            transaction_ended: Condvar::new(),
        })
    }

    pub fn connect(self: &Arc<Self>) -> Result<Connection, Fault> {
        let mut server = lock(&self.server);
        let id = server.new_id();
        server.connections.insert(id, self.id);
        drop(server);
        let connection = Connection { process: self.clone(), id };
        connection.call(|_| Ok(())).map(|()| connection)
    }
}

pub struct Connection {
    process: Arc<Process>,
    pub id: u64,
}

impl Connection {
    /// One round trip.
    pub fn call<T>(&self, work: impl FnOnce(&mut Server) -> Result<T, Fault>) -> Result<T, Fault> {
        let process = &*self.process;
        let is_busy =
            |_: &mut Script| lock(&process.server).open.as_ref().is_some_and(|open| open.connection != self.id);
        let mut script = process.transaction_ended.wait_while(lock(&process.script), is_busy).unwrap();
        script.calls += 1;
        let call = script.calls;
        let (before, after) = match script.failures.remove(&call).filter(|_| !script.is_dead) {
            Some((failure, false)) => (Some(failure), None),
            failure => (None, failure.map(|(failure, _)| failure)),
        };
        let done = self.meet(before, &mut script).and_then(|()| {
            let mut server = lock(&process.server);
            server.wait(Duration::from_micros(1));
            work(&mut server)
        });
        let met = self.meet(after, &mut script);
        process.transaction_ended.notify_all();
        done.and_then(|done| met.map(|()| done))
    }

    /// Fails if the connection is of no use afterwards.
    fn meet(&self, failure: Option<Failure>, script: &mut Script) -> Result<(), Fault> {
        let mut server = lock(&self.process.server);
        match failure {
            None => {}
            Some(Failure::Kill) => {
                script.is_dead = true;
                server.end_all(|process| process == self.process.id);
            }
            Some(Failure::Disconnect) => server.end(self.id),
            Some(Failure::Deadlock) if server.open.take().is_some() => {
                return Err(refusal(Class::Deadlock, "deadlock"));
            }
            Some(Failure::Deadlock) => {}
            Some(Failure::Crash(commits)) => {
                let kept = server.unsynced.len().saturating_sub(commits);
                if let Some(older) = server.unsynced.split_off(kept).into_iter().next() {
                    server.data = older;
                }
                server.crashes += 1;
                server.sync();
                server.end_all(|_| true);
            }
            Some(Failure::Pause(meanwhile)) => {
                server.open.as_ref().map(|open| open.connection).into_iter().for_each(|holder| server.end(holder));
                server.locked_jobs.clear();
                drop(server);
                meanwhile();
                server = lock(&self.process.server);
            }
        }
        match server.connections.contains_key(&self.id) {
            _ if script.is_dead => Err(Fault::Final(Error::new(KILLED))),
            true => Ok(()),
            false => Err(Fault::Lost("the connection is lost".to_owned())),
        }
    }
}

impl dialect::Connection for Connection {
    fn control(&mut self, control: Control) -> Result<(), Fault> {
        self.call(|server| {
            match (control, server.open.take()) {
                (Control::Begin, open) => {
                    assert!(open.is_none(), "a transaction is begun within another");
                    let data = server.data.clone();
                    server.open = Some(Transaction {
                        connection: self.id,
                        data,
                        savepoint: None,
                        syncs: false,
                        heads: HashSet::new(),
                    });
                }
                (Control::Commit, Some(open)) => {
                    let older = std::mem::replace(&mut server.data, open.data);
                    if open.syncs { server.sync() } else { server.unsynced.push(older) }
                }
                (Control::Commit | Control::Rollback, _) => {}
                (Control::Savepoint, open) => {
                    server.open = open.map(|open| Transaction { savepoint: Some(open.data.clone()), ..open });
                }
                (Control::RollbackToSavepoint, open) => {
                    server.open = open.map(|open| Transaction { data: open.savepoint.clone().unwrap(), ..open });
                }
            }
            Ok(())
        })
    }

    fn abandon(&mut self) {
        let _script = lock(&self.process.script);
        lock(&self.process.server).end(self.id);
        self.process.transaction_ended.notify_all();
    }

    /// Like a real client, it learns that only from a call.
    fn is_lost(&self) -> bool {
        false
    }

    fn is_locked(&mut self, job: &str, slot: Option<usize>) -> Result<bool, Fault> {
        self.call(|server| {
            Ok(slot.map_or(server.locked_jobs.contains(job), |slot| server.slots.contains_key(&(job.to_owned(), slot))))
        })
    }

    fn try_lock(&mut self, job: &str, slot: usize) -> Result<bool, Fault> {
        self.call(|server| Ok(*server.slots.entry((job.to_owned(), slot)).or_insert(self.id) == self.id))
    }

    fn evict(&mut self, job: &str, slots: RangeInclusive<usize>) -> Result<(), Fault> {
        self.call(|server| {
            for ((own, slot), holder) in server.slots.clone() {
                if own == job && slots.contains(&slot) && (server.evicts_channels || slot == CONTROL_SLOT) {
                    server.end(holder);
                }
            }
            Ok(())
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        dialect::Connection::abandon(self);
    }
}
