//! An endpoint's connections, which splits take turns with. One that is lost is not replaced, since a new one
//! would not see the same snapshot.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use rowferry_core::tasks::POLL;
use rowferry_core::{CancelToken, ErrorKind, Result, error, lock};

use crate::mysql::client::Connection;

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    lent: usize,
}

/// A connection that is out of the pool. Unless it is given back, it is closed.
pub struct Checkout {
    pool: Arc<Pool>,
}

impl Pool {
    /// Closes those that it had.
    pub fn fill(&self, connections: Vec<Connection>) {
        let _closed_unlocked = std::mem::replace(&mut lock(&self.state).idle, connections);
    }

    pub fn borrow(self: &Arc<Self>, cancel: &CancelToken) -> Result<(Connection, Checkout)> {
        let mut state = lock(&self.state);
        while state.idle.is_empty() && state.lent > 0 {
            cancel.check()?;
            (state, _) = self.returned.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner);
        }
        let Some(connection) = state.idle.pop() else {
            drop(state);
            // The split that lost the last one is about to say why.
            cancel.sleep(10 * POLL)?;
            return Err(
                error!("the connections that held the snapshot are gone; run again").with_kind(ErrorKind::Unavailable)
            );
        };
        state.lent += 1;
        Ok((connection, Checkout { pool: self.clone() }))
    }
}

impl Checkout {
    pub fn give_back(self, connection: Connection) {
        lock(&self.pool.state).idle.push(connection);
        self.pool.returned.notify_all();
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        lock(&self.pool.state).lent -= 1;
    }
}
