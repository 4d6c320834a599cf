//! Which slots of a column hold a value.

use rowferry_sdk::{Bitmap, Offsets, Reject, Result};

use crate::damaged;

pub struct Presence {
    slots: usize,
    values: usize,
    /// None if every slot holds a value.
    mask: Option<Vec<bool>>,
}

impl Presence {
    pub fn all(slots: usize) -> Self {
        Self { slots, values: slots, mask: None }
    }

    pub fn of(mask: Vec<bool>) -> Self {
        let (slots, values) = (mask.len(), count(&mask));
        Self { slots, values, mask: (values < slots).then_some(mask) }
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn values(&self) -> usize {
        self.values
    }

    /// Keeps the values for which `kept` is set.
    pub fn narrow(&self, kept: &[bool]) -> Self {
        Self::of(self.spread(kept.to_vec()))
    }

    /// Moves each value to its slot, and fills the other slots with the default.
    pub fn spread<T: Copy + Default>(&self, mut values: Vec<T>) -> Vec<T> {
        let Some(mask) = &self.mask else { return values };
        // Nulls fall at random, so this avoids a branch. A null after the last value reads the extra one.
        values.push(T::default());
        let mut next = 0;
        let slot = |&is_present: &bool| {
            let value = values[next];
            next += usize::from(is_present);
            std::hint::select_unpredictable(is_present, value, T::default())
        };
        mask.iter().map(slot).collect()
    }

    /// The offsets of all slots, given the length of each value.
    pub fn offsets(&self, lengths: &[u32]) -> Result<Offsets> {
        let mut offsets = Vec::with_capacity(self.slots + 1);
        let (mut end, mut next) = (0_u32, 0_usize);
        offsets.push(end);
        // A sum that wraps falls, which `Offsets` refuses.
        let mut add = |length: u32| {
            end = end.wrapping_add(length);
            end
        };
        match &self.mask {
            None => offsets.extend(lengths.iter().map(|&length| add(length))),
            Some(mask) => offsets.extend(mask.iter().map(|&is_present| {
                let length = lengths.get(next).map_or(0, |length| length.wrapping_mul(is_present.into()));
                next = next.wrapping_add(is_present.into());
                add(length)
            })),
        }
        Offsets::new(offsets).map_err(|_| damaged("lengths add up to over 4 GiB"))
    }

    pub fn validity(&self) -> Result<Option<Bitmap>> {
        self.mask.as_deref().map(bitmap).transpose()
    }

    /// Renumbers rejects from values to slots.
    pub fn move_to_slots(&self, rejects: &mut [Reject]) {
        if let Some(mask) = self.mask.as_ref().filter(|_| !rejects.is_empty()) {
            let slots: Vec<_> = (0..self.slots).filter(|&slot| mask[slot]).collect();
            rejects.iter_mut().for_each(|reject| reject.row = slots[reject.row]);
        }
    }
}

pub fn count(bits: &[bool]) -> usize {
    bits.iter().fold(0, |count: usize, &bit| count.wrapping_add(bit.into()))
}

pub fn bitmap(bits: &[bool]) -> Result<Bitmap> {
    let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
    let (whole, rest) = bits.as_chunks::<8>();
    Ok(Bitmap::new(whole.iter().map(|eight| byte(eight)).chain([byte(rest)]).collect(), bits.len())?)
}
