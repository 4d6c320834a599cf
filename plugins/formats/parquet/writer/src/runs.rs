//! Parquet's encoding of small numbers: runs of one number, between groups of eight packed into bits.

use rowferry_columnar::write_varint;

/// Old readers unpack a whole stretch at once, and Parquet's own writer keeps to this.
const MAX_GROUPS: usize = 63;

/// The bits that the numbers up to `max` need.
pub fn width(max: u32) -> u8 {
    (u32::BITS - max.leading_zeros()) as u8
}

pub fn encode<T: Copy + Eq + Into<u32>>(numbers: &[T], width: u8, out: &mut Vec<u8>) {
    let (mut groups, rest) = numbers.as_chunks::<8>();
    while let Some(&[first, ..]) = groups.first() {
        let repeats = groups.iter().take_while(|group| **group == [first; 8]).count();
        let taken = if repeats > 1 {
            repeat(first.into(), 8 * repeats, width, out);
            repeats
        } else {
            let near = &groups[..groups.len().min(MAX_GROUPS)];
            let starts_run = |pair: &[[T; 8]]| pair[0][0] == pair[1][7] && pair == [[pair[0][0]; 8]; 2];
            let mixed = &near[..near.windows(2).position(starts_run).unwrap_or(near.len())];
            out.push((mixed.len() << 1 | 1) as u8);
            pack(mixed, width, out);
            mixed.len()
        };
        groups = &groups[taken..];
    }
    // As runs, so that nothing is padded.
    rest.chunk_by(T::eq).for_each(|run| repeat(run[0].into(), run.len(), width, out));
}

fn repeat(number: u32, count: usize, width: u8, out: &mut Vec<u8>) {
    write_varint(2 * count as u64, out);
    out.extend_from_slice(&number.to_le_bytes()[..usize::from(width).div_ceil(8)]);
}

/// The lowest bits first.
fn pack<T: Copy + Into<u32>>(groups: &[[T; 8]], width: u8, out: &mut Vec<u8>) {
    let (mut bits, mut count) = (0_u64, 0_u8);
    for &number in groups.as_flattened() {
        bits |= u64::from(number.into()).wrapping_shl(count.into());
        count = count.wrapping_add(width);
        if count >= 32 {
            out.extend_from_slice(&(bits as u32).to_le_bytes());
            (bits, count) = (bits >> 32, count - 32);
        }
    }
    out.extend_from_slice(&bits.to_le_bytes()[..usize::from(count / 8)]);
}
