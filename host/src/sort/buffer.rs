//! Records in memory. Sorting orders an index, and moves none of them.

use crate::records::{Record, Records};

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
        for (batch, records) in (0..).zip(&self.batches) {
            let mut offset = 0;
            for record in records.iter() {
                let mut start = [0; 16];
                start.iter_mut().zip(record.rank()).for_each(|(to, from)| *to = *from);
                let start = u128::from_be_bytes(start);
                slots.push(Slot { rank_start: [(start >> 64) as u64, start as u64], batch, offset });
                offset += record.bytes().len() as u32;
            }
        }
        let rank = |slot: &Slot| slot.record(&self.batches).rank();
        slots.sort_unstable_by(|a, b| a.rank_start.cmp(&b.rank_start).then_with(|| rank(a).cmp(rank(b))));
        SortedBuffer { batches: self.batches, slots }
    }
}

impl Slot {
    fn record<'a>(&self, batches: &'a [Records]) -> Record<'a> {
        let bytes = &batches[self.batch as usize].bytes()[self.offset as usize..];
        Record::first(bytes).expect("a slot points at a record")
    }
}

pub struct SortedBuffer {
    batches: Vec<Records>,
    slots: Vec<Slot>,
}

impl SortedBuffer {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn records_from(&self, index: usize) -> impl Iterator<Item = Record<'_>> + Send {
        self.slots[index..].iter().map(|slot| slot.record(&self.batches))
    }
}
