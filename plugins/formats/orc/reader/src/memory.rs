//! How the plugin's memory is shared out, and what reading a stripe holds.

use rowferry_columnar::memory::limit;
use rowferry_sdk::Context;

use crate::tail::Tail;

/// Hive's usual stripes of 64 MiB fit, and so are read in as few requests as can be.
const MAX_STREAM_BYTES: u64 = 72 << 20;

#[derive(Clone, Copy)]
pub struct Shares {
    /// For the streams of a stripe, as they are stored.
    pub streams: u64,
    /// For its dictionaries, unpacked.
    pub dictionaries: u64,
}

impl Shares {
    pub fn of(context: &Context) -> Self {
        Self { streams: MAX_STREAM_BYTES.min(limit(context) / 4), dictionaries: limit(context) / 3 }
    }

    /// About the most that is held for a stripe of this file, given its length.
    pub fn estimate(self, tail: &Tail) -> impl Fn(u64) -> u64 + use<> {
        // The tail lists neither streams nor dictionaries, so these are guesses: three streams to a
        // column, each with a block unpacked, and dictionaries half as large as the packed stripe.
        const STREAMS_PER_COLUMN: u64 = 3;
        const HIGH_COMPRESSION_RATIO: u64 = 16;
        let block_bytes = tail.compression.map_or(0, |compression| compression.block_bytes as u64);
        let columns = tail.root.subtree();
        let blocks = columns.len() as u64 * STREAMS_PER_COLUMN * block_bytes;
        let dictionaries = if columns.iter().any(|node| node.data_type.is_text()) { self.dictionaries } else { 0 };
        move |length| {
            let unpacked = blocks.min(length.saturating_mul(HIGH_COMPRESSION_RATIO));
            length.min(self.streams) + unpacked + dictionaries.min(length / 2)
        }
    }
}
