//! How `settings.memory` is shared out.

use std::sync::{Condvar, Mutex, PoisonError};

use rowferry_core::tasks::POLL;
use rowferry_core::units::Size;
use rowferry_core::{CancelToken, Result, lock};

/// For the program itself, its compiled plugins and its connections.
const RESERVED: usize = 64 << 20;

/// A transaction is held as records, with room to grow, and again as it is sent.
const COPIES_OF_A_TRANSACTION: usize = 3;

/// A sorted run first holds `reading` and `sorting`, and then half of `sorting`, `merging` and
/// `writing`. A streamed run holds `reading`, `queueing` and `writing` at once.
pub struct MemoryBudget {
    pub reading: usize,
    /// The part of `reading` that goes to the coming splits, if the source fetches ahead.
    pub fetching: usize,
    pub sorting: usize,
    pub merging: usize,
    pub queueing: usize,
    writing: usize,
}

impl MemoryBudget {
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

    /// The sort makes way for so many splits of this size, if it can. If not, it does so for one, which goes
    /// through whatever its size. Its runs are then shorter and more, so merging gets what their last one frees.
    pub fn with_room_for(self, splits: usize, split: usize) -> Self {
        let excess = |splits: usize| self.with_fetched(split).saturating_mul(splits).saturating_sub(self.for_splits());
        let spare = self.sorting - self.sorting / 4;
        let given = if excess(splits) <= spare { excess(splits) } else { excess(1).min(spare) };
        Self { reading: self.reading + given, sorting: self.sorting - given, merging: self.merging + given / 2, ..self }
    }

    /// How many splits of this size are surely read at once.
    pub fn splits_at_once(&self, split: usize) -> usize {
        (self.for_splits() / self.with_fetched(split)).max(1)
    }

    fn for_splits(&self) -> usize {
        self.reading - self.fetching
    }

    /// A split keeps what was fetched for it: up to a quarter of `fetching`, and its file's ends.
    fn with_fetched(&self, split: usize) -> usize {
        split.saturating_add(split.min(self.fetching / 3))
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
pub struct MemoryPool {
    limit: usize,
    used: Mutex<usize>,
    freed: Condvar,
}

pub struct Reservation<'a> {
    pool: &'a MemoryPool,
    bytes: usize,
}

impl MemoryPool {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: Mutex::new(0), freed: Condvar::new() }
    }

    pub fn reserve(&self, bytes: usize, cancel: &CancelToken) -> Result<Reservation<'_>> {
        let bytes = bytes.min(self.limit);
        let mut used = lock(&self.used);
        while *used + bytes > self.limit {
            cancel.check()?;
            (used, _) = self.freed.wait_timeout(used, POLL).unwrap_or_else(PoisonError::into_inner);
        }
        *used += bytes;
        Ok(Reservation { pool: self, bytes })
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *lock(&self.pool.used) -= self.bytes;
        self.pool.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn two_of_hives_usual_stripes_are_read_at_once_by_default() {
        let at_once = |memory, split| {
            MemoryBudget::of(Size(memory * MIB)).with_room_for(2, split * MIB).splits_at_once(split * MIB)
        };
        assert_eq!([at_once(512, 124), at_once(256, 124), at_once(512, 400), at_once(2048, 124)], [2, 1, 1, 4]);
    }

    #[test]
    fn making_room_takes_no_more_memory_in_either_phase() {
        let mut random = fastrand::Rng::with_seed(1);
        let phases = |budget: &MemoryBudget| [budget.reading + budget.sorting, budget.sorting / 2 + budget.merging];
        for _ in 0..1000 {
            let memory = Size(random.usize(64 * MIB..4096 * MIB));
            let split = 1 + (random.usize(..usize::MAX) >> random.u32(..44));
            let (before, after) =
                (MemoryBudget::of(memory), MemoryBudget::of(memory).with_room_for(random.usize(1..=2), split));
            assert!(phases(&after).iter().zip(phases(&before)).all(|(after, before)| *after <= before + 1));
            assert!(after.sorting >= before.sorting / 4);
        }
    }
}
