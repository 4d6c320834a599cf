//! The least and greatest of some values, by which readers skip them.

/// A bound on longer text is cut to about this many bytes.
const MAX_TEXT_BYTES: usize = 256;

/// No value lies outside them. Those of long text lie a little beyond the values.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Bounds {
    /// There are no values, or their type has no bounds.
    #[default]
    None,
    Integers(i128, i128),
    Floats(f64, f64),
    /// There is a NaN, and readers disagree about where that sorts.
    Unordered,
    /// UTF-8, in the order of its bytes.
    Texts(Vec<u8>, Vec<u8>),
}

impl Bounds {
    pub fn of_integers<T: Copy + Ord + Into<i128>>(values: &[T]) -> Self {
        let Some(&first) = values.first() else { return Self::None };
        let (min, max) = values.iter().fold((first, first), |(min, max), &value| (min.min(value), max.max(value)));
        Self::Integers(min.into(), max.into())
    }

    pub fn of_floats<T: Copy + Into<f64>>(values: &[T]) -> Self {
        let (mut min, mut max, mut has_nan) = (f64::INFINITY, f64::NEG_INFINITY, false);
        for value in values.iter().map(|&value| value.into()) {
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
            has_nan |= value.is_nan();
        }
        match values {
            [] => Self::None,
            _ if has_nan => Self::Unordered,
            // Java sorts -0.0 below 0.0, and SQL takes them for equal.
            _ => Self::Floats(if min == 0.0 { -0.0 } else { min }, if max == 0.0 { 0.0 } else { max }),
        }
    }

    pub fn of_texts<'a>(mut values: impl Iterator<Item = &'a [u8]>) -> Self {
        let Some(first) = values.next() else { return Self::None };
        let (mut min, mut max) = (first, first);
        for value in values {
            // The first byte settles most, without a call.
            if value.first() <= min.first() && value < min {
                min = value;
            } else if value.first() >= max.first() && value > max {
                max = value;
            }
        }
        Self::Texts(start_of(min).into(), above(max).unwrap_or_else(|| max.into()))
    }

    /// Takes in the bounds of more values of the same type.
    pub fn widen(&mut self, other: Self) {
        *self = match (std::mem::take(self), other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::Integers(min, max), Self::Integers(low, high)) => Self::Integers(min.min(low), max.max(high)),
            (Self::Floats(min, max), Self::Floats(low, high)) => Self::Floats(min.min(low), max.max(high)),
            (Self::Texts(min, max), Self::Texts(low, high)) => Self::Texts(min.min(low), max.max(high)),
            _ => Self::Unordered,
        };
    }
}

/// The whole characters within the limit.
fn start_of(text: &[u8]) -> &str {
    text[..text.len().min(MAX_TEXT_BYTES)].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Short text that sorts after this one, if this one is long.
fn above(text: &[u8]) -> Option<Vec<u8>> {
    let start = Some(start_of(text)).filter(|start| start.len() < text.len())?;
    start.char_indices().rev().find_map(|(at, last)| {
        let next = char::from_u32(u32::from(last) + 1)?;
        Some(format!("{}{next}", &start[..at]).into_bytes())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_lies_within_short_bounds_that_are_text() {
        for filler in ["a", "é", "北", "\u{7f}", "\u{d7ff}", "\u{10ffff}"] {
            for lead in ["x", "xx", "xxx", "xxxx"] {
                let text = format!("{lead}{}", filler.repeat(300));
                let Bounds::Texts(min, max) = Bounds::of_texts([text.as_bytes()].into_iter()) else { panic!() };
                let (min, max) = (String::from_utf8(min).unwrap(), String::from_utf8(max).unwrap());
                assert!(min < text && text < max && min.len().max(max.len()) <= MAX_TEXT_BYTES + 1, "{lead}{filler}");
            }
        }
        let greatest = "\u{10ffff}".repeat(300).into_bytes();
        assert!(matches!(Bounds::of_texts([&greatest[..]].into_iter()), Bounds::Texts(_, max) if max == greatest));
    }

    #[test]
    fn floats_take_in_both_zeros_and_give_up_at_a_nan() {
        let mut bounds = Bounds::of_floats(&[0.0]);
        assert_eq!(format!("{bounds:?}"), "Floats(-0.0, 0.0)");
        bounds.widen(Bounds::of_floats(&[1.0, f32::NAN]));
        bounds.widen(Bounds::of_floats(&[2.0]));
        assert_eq!(bounds, Bounds::Unordered);
    }
}
