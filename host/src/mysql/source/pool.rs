//! A site's connections, which splits take turns with. One that is lost is not replaced, since a new one
//! would not see the same snapshot.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::crew::{POLL, Stop, lock};
use crate::error::{Result, error};
use crate::mysql::connection::Connection;

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    lent: usize,
    /// The splits that wait. The first goes first, since its rows may be wanted first.
    waiting: BTreeSet<u32>,
}

/// A connection that is out of the pool. Unless it is given back, it is closed.
pub struct Loan {
    pool: Arc<Pool>,
}

impl Pool {
    /// Closes those that it had.
    pub fn fill(&self, connections: Vec<Connection>) {
        let _closed_unlocked = std::mem::replace(&mut lock(&self.state).idle, connections);
    }

    pub fn borrow(self: &Arc<Self>, split: u32, stop: &Stop) -> Result<(Connection, Loan)> {
        let mut state = lock(&self.state);
        state.waiting.insert(split);
        let taken = loop {
            if state.waiting.first().is_none_or(|&first| first >= split)
                && let Some(connection) = state.idle.pop()
            {
                state.lent += 1;
                break Ok((connection, Loan { pool: self.clone() }));
            }
            if let Err(reason) = stop.check() {
                break Err(reason);
            }
            if state.lent == 0 && state.idle.is_empty() {
                // The split that lost the last connection is about to say why.
                let (waited, _) = self.returned.wait_timeout(state, 10 * POLL).unwrap_or_else(PoisonError::into_inner);
                state = waited;
                break stop.check().and(Err(error!("the connections that held the snapshot are gone; run again")));
            }
            (state, _) = self.returned.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner);
        };
        state.waiting.remove(&split);
        taken
    }
}

impl Loan {
    pub fn give_back(self, connection: Connection) {
        lock(&self.pool.state).idle.push(connection);
        self.pool.returned.notify_all();
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.pool.state).lent -= 1;
    }
}
