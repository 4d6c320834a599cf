//! The run-length encodings of bytes and, in version 2, of integers. Each call writes whole runs.

use rowferry_columnar::{write_varint, zigzag};

const MIN_REPEAT: usize = 3;
const MAX_BYTE_REPEAT: usize = 127 + MIN_REPEAT;
const MAX_BYTE_LITERALS: usize = 128;

const MAX_RUN: usize = 512;
/// A shorter progression saves less than it costs to end the literals around it.
const MIN_PROGRESSION: usize = 12;
const DIRECT: u8 = 1;
const DELTA: u8 = 3;
/// Bit widths and their codes: those that keep to the bounds of bytes, and so compress well.
const WIDTHS: [(u32, u8); 11] =
    [(1, 0), (2, 1), (4, 3), (8, 7), (16, 15), (24, 23), (32, 27), (40, 28), (48, 29), (56, 30), (64, 31)];

pub fn bytes(mut values: &[u8], out: &mut Vec<u8>) {
    while let Some(&first) = values.first() {
        let repeats = values.iter().take(MAX_BYTE_REPEAT).take_while(|&&value| value == first).count();
        let taken = if repeats >= MIN_REPEAT {
            out.extend([(repeats - MIN_REPEAT) as u8, first]);
            repeats
        } else {
            let near = &values[..values.len().min(MAX_BYTE_LITERALS)];
            let count = near.windows(MIN_REPEAT).position(|run| run == [run[0]; MIN_REPEAT]).unwrap_or(near.len());
            out.push((count as u8).wrapping_neg());
            out.extend_from_slice(&near[..count]);
            count
        };
        values = &values[taken..];
    }
}

pub fn signed(values: &[i64], out: &mut Vec<u8>) {
    integers(values, zigzag, out);
}

/// Of values that are not negative.
pub fn unsigned(values: &[i64], out: &mut Vec<u8>) {
    integers(values, i64::cast_unsigned, out);
}

fn integers(mut values: &[i64], store: impl Fn(i64) -> u64 + Copy, out: &mut Vec<u8>) {
    while !values.is_empty() {
        let near = &values[..values.len().min(MAX_RUN)];
        let run = match first_progression(near) {
            Some((0, step)) => {
                let length = 1 + near.windows(2).take_while(|pair| pair[1].checked_sub(pair[0]) == Some(step)).count();
                write_header(DELTA, 0, length, out);
                write_varint(store(near[0]), out);
                write_varint(zigzag(step), out);
                length
            }
            later => literals(&near[..later.map_or(near.len(), |(start, _)| start)], store, out),
        };
        values = &values[run..];
    }
}

/// Its start and its step. A step that overflows makes none, since not all readers wrap.
fn first_progression(values: &[i64]) -> Option<(usize, i64)> {
    let (mut start, mut step) = (0, None);
    for (index, pair) in values.windows(2).enumerate() {
        let this = pair[1].checked_sub(pair[0]).filter(|&step| step != i64::MIN);
        start = if this == step { start } else { index };
        step = this;
        if let (Some(step), true) = (step, index + 2 - start >= MIN_PROGRESSION) {
            return Some((start, step));
        }
    }
    None
}

/// As they are, or as their steps if they rise. Gives their count.
fn literals(values: &[i64], store: impl Fn(i64) -> u64, out: &mut Vec<u8>) -> usize {
    let steps = values.windows(2).map(|pair| pair[1].checked_sub(pair[0]).and_then(|step| u64::try_from(step).ok()));
    match steps.collect::<Option<Vec<_>>>().as_deref() {
        // The first step's sign gives the direction, and a width of one bit would mean a fixed step.
        Some([first @ 1..=u64::MAX, rest @ ..]) if rest.len() >= MIN_PROGRESSION => {
            let (width, code) = width_of(rest, 2);
            write_header(DELTA, code, values.len(), out);
            write_varint(store(values[0]), out);
            write_varint(zigzag(first.cast_signed()), out);
            pack(rest, width, out);
        }
        _ => {
            let stored: Vec<_> = values.iter().map(|&value| store(value)).collect();
            let (width, code) = width_of(&stored, 1);
            write_header(DIRECT, code, values.len(), out);
            pack(&stored, width, out);
        }
    }
    values.len()
}

fn width_of(numbers: &[u64], least: u32) -> (u32, u8) {
    let needed = least.max(u64::BITS - numbers.iter().fold(0, |bits, number| bits | number).leading_zeros());
    WIDTHS[WIDTHS.partition_point(|&(width, _)| width < needed)]
}

fn write_header(kind: u8, width_code: u8, length: usize, out: &mut Vec<u8>) {
    out.extend([kind << 6 | width_code << 1 | ((length - 1) >> 8) as u8, (length - 1) as u8]);
}

/// The highest bits first.
fn pack(numbers: &[u64], width: u32, out: &mut Vec<u8>) {
    if width <= 8 {
        let per_byte = 8 / width as usize;
        let join = |group: &[u64]| group.iter().fold(0, |byte, number| byte << width | number);
        let padding = |group: &[u64]| (per_byte - group.len()) as u32 * width;
        return out.extend(numbers.chunks(per_byte).map(|group| (join(group) << padding(group)) as u8));
    }
    for number in numbers {
        let end = out.len() + width as usize / 8;
        out.extend_from_slice(&(number << (64 - width)).to_be_bytes());
        out.truncate(end);
    }
}
