//! The two run-length encodings of integers. Sums wrap, as they do in the writers.

use rowferry_sdk::Result;

use super::Stream;
use crate::damaged;

const MIN_REPEAT: usize = 3;

/// The bit widths that version 2 can name, by their five-bit code.
const WIDTHS: [usize; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

#[derive(Debug, Clone, Copy)]
pub enum RleVersion {
    V1,
    V2,
}

#[derive(Debug, Clone, Copy)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// What starts a run of bytes, or a run of integers in version 1.
pub enum Header {
    Repeat(usize),
    Literals(usize),
}

impl Header {
    pub fn read(stream: &mut Stream) -> Result<Self> {
        let byte = usize::from(stream.byte()?);
        Ok(if byte < 0x80 { Self::Repeat(byte + MIN_REPEAT) } else { Self::Literals(0x100 - byte) })
    }
}

pub fn run_v1<const SIGNED: bool>(stream: &mut Stream, out: &mut Vec<i64>) -> Result<()> {
    match Header::read(stream)? {
        Header::Repeat(count) => {
            let step = stream.byte()?.cast_signed();
            progression(integer::<SIGNED>(stream.varint()?), step.into(), count, out);
        }
        Header::Literals(count) => {
            for _ in 0..count {
                out.push(integer::<SIGNED>(stream.varint()?));
            }
        }
    }
    Ok(())
}

pub fn run_v2<const SIGNED: bool>(stream: &mut Stream, out: &mut Vec<i64>) -> Result<()> {
    const SHORT_REPEAT: usize = 0;
    const DIRECT: usize = 1;
    const PATCHED_BASE: usize = 2;

    let header = usize::from(stream.byte()?);
    if header >> 6 == SHORT_REPEAT {
        let value = integer::<SIGNED>(big_endian(stream.take((header >> 3) + 1)?));
        out.extend(std::iter::repeat_n(value, (header & 7) + MIN_REPEAT));
        return Ok(());
    }
    let width_code = header >> 1 & 31;
    let count = ((header & 1) << 8 | usize::from(stream.byte()?)) + 1;
    match header >> 6 {
        DIRECT => out.extend(unpack(stream, WIDTHS[width_code], count)?.map(integer::<SIGNED>)),
        PATCHED_BASE => patched_base(stream, WIDTHS[width_code], count, out)?,
        _ => deltas(integer::<SIGNED>(stream.varint()?), stream, width_code, count, out)?,
    }
    Ok(())
}

/// Narrow offsets from a base, then the high bits of the few that did not fit.
fn patched_base(stream: &mut Stream, width: usize, count: usize, out: &mut Vec<i64>) -> Result<()> {
    let (third, fourth) = (usize::from(stream.byte()?), usize::from(stream.byte()?));
    let (base_bytes, patch_width) = ((third >> 5) + 1, WIDTHS[third & 31]);
    let (gap_width, patches) = ((fourth >> 5) + 1, fourth & 31);
    let bad_patch = || damaged("a run of integers has an impossible patch");
    let entry_width = WIDTHS.into_iter().find(|&entry| entry >= gap_width + patch_width).ok_or_else(bad_patch)?;

    // The base has a sign bit and a magnitude, in unsigned streams too.
    let (stored_base, sign_bit) = (big_endian(stream.take(base_bytes)?), 1 << (8 * base_bytes - 1));
    let magnitude = (stored_base & !sign_bit).cast_signed();
    let base = if stored_base & sign_bit == 0 { magnitude } else { -magnitude };

    let start = out.len();
    out.extend(unpack(stream, width, count)?.map(u64::cast_signed));
    let run = &mut out[start..];
    let mut position = 0_u64;
    // A gap too long for one entry is bridged by entries that patch nothing.
    for entry in unpack(stream, entry_width, patches)? {
        position += entry >> patch_width;
        let high_bits = (entry & ((1 << patch_width) - 1)).checked_shl(width as u32).ok_or_else(bad_patch)?;
        *usize::try_from(position).ok().and_then(|at| run.get_mut(at)).ok_or_else(bad_patch)? |=
            high_bits.cast_signed();
    }
    run.iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Ok(())
}

/// A first step, then the sizes of the other steps, which all go the same way.
fn deltas(first: i64, stream: &mut Stream, width_code: usize, count: usize, out: &mut Vec<i64>) -> Result<()> {
    let first_step = integer::<true>(stream.varint()?);
    if width_code == 0 {
        progression(first, first_step, count, out);
        return Ok(());
    }
    let steps = count.checked_sub(2).ok_or_else(|| damaged("a run of integers is too short for its steps"))?;
    let direction = if first_step < 0 { -1 } else { 1 };
    let mut value = first.wrapping_add(first_step);
    out.extend([first, value]);
    out.extend(unpack(stream, WIDTHS[width_code], steps)?.map(|step| {
        value = value.wrapping_add(step.cast_signed().wrapping_mul(direction));
        value
    }));
    Ok(())
}

fn progression(first: i64, step: i64, count: usize, out: &mut Vec<i64>) {
    out.extend((0..count).map(|index| first.wrapping_add(step.wrapping_mul(index as i64))));
}

/// `count` numbers of one of the [`WIDTHS`], high bits first.
#[inline]
fn unpack(stream: &mut Stream, width: usize, count: usize) -> Result<impl Iterator<Item = u64>> {
    let bytes = stream.take((width * count).div_ceil(8))?;
    // Widths over 32 are whole bytes, so a number always lies within eight bytes.
    Ok((0..count).map(move |index| {
        let bit = index * width;
        let rest = &bytes[bit / 8..];
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_be_bytes(word),
            None => big_endian(rest) << (64 - 8 * rest.len()),
        };
        word << (bit % 8) >> (64 - width)
    }))
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Signed numbers are stored in zigzag order: 0, -1, 1, -2.
#[inline]
fn integer<const SIGNED: bool>(stored: u64) -> i64 {
    if SIGNED { (stored >> 1).cast_signed() ^ -(stored & 1).cast_signed() } else { stored.cast_signed() }
}
