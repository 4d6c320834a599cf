//! How `settings.memory` is shared out.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::crew::{POLL, Stop, lock};
use crate::error::Result;
use crate::units::Size;

/// For the program itself, its compiled plugins and its connections.
const RESERVED: usize = 64 << 20;

/// A transaction is held as records, with room to grow, and again as it is sent.
const COPIES_OF_A_TRANSACTION: usize = 3;

/// A sorted run first holds `reading` and `sorting`, and then half of `sorting`, `merging` and
/// `writing`. A streamed run holds `reading`, `queueing` and `writing` at once.
pub struct Shares {
    pub reading: usize,
    /// The part of `reading` that goes to the coming splits, if the source fetches ahead.
    pub fetching: usize,
    pub sorting: usize,
    pub merging: usize,
    pub queueing: usize,
    writing: usize,
}

impl Shares {
    pub fn of(memory: Size) -> Self {
        let percent = memory.0.saturating_sub(RESERVED).max(memory.0 / 2) / 100;
        Self {
            reading: 50 * percent,
            fetching: 10 * percent,
            sorting: 45 * percent,
            merging: 25 * percent,
            queueing: 10 * percent,
            writing: 40 * percent,
        }
    }

    /// A split that is larger than its share goes through all the same, so the sort makes way for it.
    pub fn with_room_for(self, split: usize) -> Self {
        let excess = split.saturating_sub(self.reading - self.fetching);
        Self { sorting: self.sorting.saturating_sub(excess).max(self.sorting / 4), ..self }
    }

    /// How many channels can each hold a record of this size.
    pub fn channels_for(&self, widest: usize) -> usize {
        (self.writing / COPIES_OF_A_TRANSACTION / widest.max(1)).max(1)
    }

    pub fn transaction_bytes(&self, channels: usize) -> usize {
        self.writing / COPIES_OF_A_TRANSACTION / channels
    }
}

/// Bytes that threads wait for. What is larger than all of them is let through alone.
pub struct Budget {
    limit: usize,
    used: Mutex<usize>,
    freed: Condvar,
}

pub struct Reservation<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: Mutex::new(0), freed: Condvar::new() }
    }

    pub fn reserve(&self, bytes: usize, stop: &Stop) -> Result<Reservation<'_>> {
        let bytes = bytes.min(self.limit);
        let mut used = lock(&self.used);
        while *used + bytes > self.limit {
            stop.check()?;
            (used, _) = self.freed.wait_timeout(used, POLL).unwrap_or_else(PoisonError::into_inner);
        }
        *used += bytes;
        Ok(Reservation { budget: self, bytes })
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *lock(&self.budget.used) -= self.bytes;
        self.budget.freed.notify_all();
    }
}
