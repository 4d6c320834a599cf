//! Reading text by a pattern's parts.

use super::{MONTHS, Part, WEEKDAYS};
use crate::{Date, Timestamp};

/// How many digits a number may have.
#[derive(Clone, Copy, PartialEq)]
pub enum Widths {
    Exact,
    /// As many as there are, after any blanks.
    Any,
}

/// What the text says, whether or not the calendar has it.
#[derive(Default)]
pub struct Fields {
    year: u32,
    month: u32,
    day: u32,
    hour: u32,
    is_afternoon: bool,
    minute: u32,
    second: u32,
    nanos: u32,
    pub offset: Option<i32>,
}

impl Fields {
    /// Gives the rest of the text too.
    pub fn read<'a>(parts: &[Part], mut text: &'a [u8], widths: Widths) -> Option<(Self, &'a [u8])> {
        let mut fields = Self { year: 1970, month: 1, day: 1, ..Self::default() };
        let is_number = |index: usize| matches!(parts.get(index), Some(Part::Number(..) | Part::ShortYear(_)));
        for (index, part) in parts.iter().enumerate() {
            if widths == Widths::Any && !matches!(part, Part::Literal(_)) {
                text = &text[leading(text, |byte| matches!(byte, b' ' | b'\t'))..];
            }
            // Numbers that touch are told apart by their widths alone.
            let digits = |letter: u8, count: usize| {
                let present = leading(text, u8::is_ascii_digit);
                let length = match widths {
                    _ if is_number(index + 1) => count,
                    Widths::Any => present,
                    Widths::Exact if letter == b'S' => present.min(9),
                    Widths::Exact if letter == b'y' || is_number(index.wrapping_sub(1)) => count,
                    Widths::Exact => present.min(2),
                };
                (1..=present).contains(&length).then(|| &text[..length])
            };
            let length = match *part {
                Part::Literal(sign) => {
                    text.starts_with(sign.encode_utf8(&mut [0; 4]).as_bytes()).then(|| sign.len_utf8())?
                }
                Part::MonthName { .. } => {
                    let (position, length) = name(text, &MONTHS)?;
                    fields.month = position as u32 + 1;
                    length
                }
                Part::Weekday { .. } => name(text, &WEEKDAYS)?.1,
                Part::Meridiem => {
                    let word = text.get(..2)?;
                    fields.is_afternoon = word.eq_ignore_ascii_case(b"pm");
                    (fields.is_afternoon || word.eq_ignore_ascii_case(b"am")).then_some(2)?
                }
                Part::Offset(..) => {
                    let (offset, length) = offset(text)?;
                    fields.offset = Some(offset);
                    length
                }
                Part::ShortYear(first) => {
                    let digits = digits(b'y', 2)?;
                    let year = number(digits);
                    fields.year = if digits.len() == 2 { first + (year + 100 - first % 100) % 100 } else { year };
                    digits.len()
                }
                Part::Number(letter, count) => {
                    let digits = digits(letter, count)?;
                    fields.set(letter, digits, widths)?;
                    digits.len()
                }
            };
            text = &text[length..];
        }
        Some((fields, text))
    }

    fn set(&mut self, letter: u8, digits: &[u8], widths: Widths) -> Option<()> {
        match (letter, number(digits)) {
            (b'y', year) => self.year = year,
            (b'M', month) => self.month = month,
            (b'd', day) => self.day = day,
            (b'h', 0 | 13..) if widths == Widths::Exact => return None,
            (b'h', 12) | (b'k', 24) => self.hour = 0,
            (b'H' | b'h' | b'k' | b'K', hour) => self.hour = hour,
            (b'm', minute) => self.minute = minute,
            (b's', second) => self.second = second,
            _ => self.set_fraction(digits),
        }
        Some(())
    }

    /// From the digits that the text starts with.
    pub fn set_fraction(&mut self, text: &[u8]) {
        let length = leading(text, u8::is_ascii_digit).min(9);
        self.nanos = number(&text[..length]) * 10_u32.pow(9 - length as u32);
    }

    pub fn time(&self, widths: Widths) -> Option<Timestamp> {
        let Self { year, month, day, hour, is_afternoon, minute, second, nanos, .. } = *self;
        let is_simple = widths == Widths::Any;
        let hour = if is_afternoon && !(is_simple && hour >= 12) { hour.saturating_add(12) } else { hour };
        let ends_day = is_simple && (hour, minute, second, nanos) == (24, 0, 0, 0);
        let is_on_clock = (hour < 24 || ends_day) && minute < 60 && second < 60;
        if !is_on_clock || year > 9999 || is_simple && year == 0 {
            return None;
        }
        let midnight = Date::from_ymd(year as i32, month, day)?.midnight().seconds;
        Some(Timestamp { seconds: midnight + i64::from(hour * 3600 + minute * 60 + second), nanos })
    }
}

fn leading(text: &[u8], is_of_kind: impl Fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| is_of_kind(byte)).count()
}

fn number(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |sum: u32, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

/// Which of the names the text starts with, whole or as three letters, and the length.
fn name(text: &[u8], names: &[&str]) -> Option<(usize, usize)> {
    let word = &text[..leading(text, u8::is_ascii_alphabetic)];
    let is_it = |name: &&str| [*name, &name[..3]].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
    Some((names.iter().position(is_it)?, word.len()))
}

/// Reads `Z`, `UTC`, `GMT`, `GMT+08:00`, `+08`, `+0800` or `+08:00`, and gives the length too.
fn offset(text: &[u8]) -> Option<(i32, usize)> {
    let prefix = [&b"Z"[..], b"UTC", b"GMT"].iter().find(|name| text.starts_with(name)).map_or(0, |name| name.len());
    let [sign @ (b'+' | b'-'), size @ ..] = &text[prefix..] else { return (prefix > 0).then_some((0, prefix)) };
    let pair = |at: usize| size.get(at..at + 2).filter(|pair| pair.iter().all(u8::is_ascii_digit)).map(number);
    let minutes_at = if size.get(2) == Some(&b':') { 3 } else { 2 };
    let (hours, (minutes, length)) = (pair(0)?, pair(minutes_at).map_or((0, 2), |minutes| (minutes, minutes_at + 2)));
    let seconds = (hours * 3600 + minutes * 60) as i32;
    (hours < 24 && minutes < 60).then_some((if *sign == b'-' { -seconds } else { seconds }, prefix + 1 + length))
}
