//! Records in memory. Sorting orders an index, and moves none of them.

use crate::rows::{Record, Records};

/// In sorted order each record is a cache miss. Touching several before the first is read overlaps those.
const TOUCHED_RECORDS: usize = 16;
const TOUCHED_LINES: usize = 4;
const CACHE_LINE_BYTES: usize = 64;

#[derive(Default)]
pub struct Buffer {
    batches: Vec<Records>,
    cost: usize,
}

/// A record's place, with the start of its rank so that few comparisons leave the index.
struct Slot {
    rank_start: [u64; 2],
    batch: u32,
    offset: u32,
}

impl Buffer {
    pub fn push(&mut self, mut records: Records) {
        records.shrink();
        self.cost += size_of::<Records>() + records.bytes().len() + records.count() * size_of::<Slot>();
        self.batches.push(records);
    }

    /// The bytes that it will hold once sorted.
    pub fn cost(&self) -> usize {
        self.cost
    }

    pub fn sort(self) -> SortedBuffer {
        let mut slots = Vec::with_capacity(self.batches.iter().map(Records::count).sum());
        let mut widest = 0;
        for (batch, records) in (0..).zip(&self.batches) {
            let mut offset = 0;
            for record in records.iter() {
                let mut start = [0; 16];
                start.iter_mut().zip(record.rank()).for_each(|(to, from)| *to = *from);
                let start = u128::from_be_bytes(start);
                slots.push(Slot { rank_start: [(start >> 64) as u64, start as u64], batch, offset });
                offset += record.bytes().len() as u32;
                widest = record.bytes().len().max(widest);
            }
        }
        let rank = |slot: &Slot| slot.record(&self.batches).rank();
        slots.sort_unstable_by(|a, b| a.rank_start.cmp(&b.rank_start).then_with(|| rank(a).cmp(rank(b))));
        SortedBuffer { batches: self.batches, slots, widest }
    }
}

impl Slot {
    fn record<'a>(&self, batches: &'a [Records]) -> Record<'a> {
        Record::first(self.onwards(batches)).expect("a slot points at a record")
    }

    fn onwards<'a>(&self, batches: &'a [Records]) -> &'a [u8] {
        &batches[self.batch as usize].bytes()[self.offset as usize..]
    }

    fn touch(&self, batches: &[Records]) {
        let lines = self.onwards(batches).iter().step_by(CACHE_LINE_BYTES).take(TOUCHED_LINES);
        std::hint::black_box(lines.fold(0, |all, byte| all ^ byte));
    }
}

pub struct SortedBuffer {
    batches: Vec<Records>,
    slots: Vec<Slot>,
    /// The size of the largest record.
    pub widest: usize,
}

impl SortedBuffer {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn record(&self, index: usize) -> Record<'_> {
        self.slots[index].record(&self.batches)
    }

    pub fn records_from(&self, index: usize) -> impl Iterator<Item = Record<'_>> + Send {
        self.slots[index..].chunks(TOUCHED_RECORDS).flat_map(|slots| {
            slots.iter().for_each(|slot| slot.touch(&self.batches));
            slots.iter().map(|slot| slot.record(&self.batches))
        })
    }
}
