//! Numbering a column's distinct values.

const FIRST_SLOTS: usize = 64;
/// 2^64 divided by the golden ratio, which spreads any bits into the highest ones.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
struct Entry {
    /// See [`digest`].
    digest: u64,
    start: u32,
    length: u32,
}

/// Byte strings, numbered in the order in which they first came.
///
/// Most values of a table pass through here, and most are short. So the table is our own: it finds
/// a value of up to eight bytes by comparing two numbers.
pub struct Dictionary {
    /// An entry's number plus one, or 0 where there is none. At most a quarter are taken.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    data: Vec<u8>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { slots: vec![0; FIRST_SLOTS], entries: Vec::new(), data: Vec::new() }
    }
}

impl Dictionary {
    /// The value's number.
    #[inline(always)]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        let digest = digest(value);
        let mut slot = self.home(digest);
        while let Some(number) = self.slots[slot].checked_sub(1) {
            let entry = self.entries[number as usize];
            let is_alike = entry.digest == digest && entry.length as usize == value.len();
            if is_alike && (value.len() <= 8 || self.get(number) == value) {
                return number;
            }
            slot = self.after(slot);
        }
        self.add(slot, digest, value)
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, digest: u64, value: &[u8]) -> u32 {
        self.entries.push(Entry { digest, start: self.data.len() as u32, length: value.len() as u32 });
        self.data.extend_from_slice(value);
        self.slots[slot] = self.entries.len() as u32;
        if 4 * self.entries.len() > self.slots.len() {
            self.grow();
        }
        self.entries.len() as u32 - 1
    }

    fn grow(&mut self) {
        self.slots = vec![0; 2 * self.slots.len()];
        for (entry, taken) in self.entries.iter().zip(1..) {
            let mut slot = self.home(entry.digest);
            while self.slots[slot] != 0 {
                slot = self.after(slot);
            }
            self.slots[slot] = taken;
        }
    }

    #[inline]
    fn home(&self, digest: u64) -> usize {
        (mix(digest) >> (self.slots.len() as u64).leading_zeros().wrapping_add(1)) as usize
    }

    #[inline]
    fn after(&self, slot: usize) -> usize {
        (slot + 1) & (self.slots.len() - 1)
    }

    #[inline]
    pub fn get(&self, number: u32) -> &[u8] {
        let Entry { start, length, .. } = self.entries[number as usize];
        &self.data[start as usize..][..length as usize]
    }

    /// The number of values.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count() as u32).map(|number| self.get(number))
    }

    /// All the values, end to end.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of::<Entry>() * self.entries.capacity() + self.data.capacity()
    }
}

/// A hash that tells apart any two values of one length up to eight bytes.
#[inline(always)]
fn digest(value: &[u8]) -> u64 {
    if let Some(&last) = value.last_chunk() {
        let (words, _) = value[..value.len() - 1].as_chunks();
        words.iter().fold(u64::from_le_bytes(last), |digest, &word| mix(digest) ^ u64::from_le_bytes(word))
    } else if let (Some(&first), Some(&last)) = (value.first_chunk(), value.last_chunk()) {
        u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
    } else if let (Some(&first), Some(&last)) = (value.first(), value.last()) {
        u64::from(first) << 16 | u64::from(value[value.len() / 2]) << 8 | u64::from(last)
    } else {
        0
    }
}

#[inline(always)]
fn mix(bits: u64) -> u64 {
    (bits ^ bits >> 29).wrapping_mul(SCATTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_differ_in_one_byte_or_in_length_have_their_own_numbers() {
        let mut values = Vec::new();
        for length in 0..40 {
            values.push(vec![0; length]);
            values.extend((0..length).map(|at| (0..length).map(|index| u8::from(index == at)).collect()));
        }
        let mut dictionary = Dictionary::default();
        for _ in 0..2 {
            assert!(values.iter().map(|value| dictionary.intern(value)).eq(0..values.len() as u32));
        }
        assert!(dictionary.values().eq(&values));
    }
}
