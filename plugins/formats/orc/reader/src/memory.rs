//! How the plugin's memory is shared out.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rowferry_columnar::memory::{limit, shares};
use rowferry_sdk::Context;

/// Hive's usual stripes of 64 MiB fit, and so are read in as few requests as can be.
const MAX_STREAM_BYTES: u64 = 72 << 20;

#[derive(Clone, Copy)]
pub struct MemoryBudget {
    /// For the streams of a stripe, as they are stored.
    pub streams: u64,
    /// For its dictionaries, decompressed.
    pub dictionaries: u64,
}

impl MemoryBudget {
    pub fn of(context: &Context) -> Self {
        Self { streams: MAX_STREAM_BYTES.min(limit(context) / 4), dictionaries: limit(context) / 3 }
    }
}

/// The memory for a stripe's dictionaries. All reserve theirs before the first is read.
pub struct DictionaryBudget {
    bytes: u64,
    needs: RefCell<Vec<u64>>,
    shares: OnceCell<Vec<u64>>,
}

impl DictionaryBudget {
    pub fn new(bytes: u64) -> Rc<Self> {
        Rc::new(Self { bytes, needs: RefCell::default(), shares: OnceCell::new() })
    }

    /// Returns the number of the reservation.
    pub fn reserve(&self, bytes: u64) -> usize {
        let mut needs = self.needs.borrow_mut();
        needs.push(bytes);
        needs.len() - 1
    }

    pub fn share(&self, reservation: usize) -> u64 {
        self.shares.get_or_init(|| shares(&self.needs.borrow(), self.bytes))[reservation]
    }
}
