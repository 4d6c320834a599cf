//! Times by Java's patterns, such as `dd/MM/yyyy HH:mm`, as in Hive's `timestamp.formats`.

use crate::temporal::digits;
use crate::{Date, Invalid, Timestamp, invalid};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// A spelling of times. It is made of `yyyy`, `M`, `MMM` (English names), `d`, `H`, `h`, `a`, `m`, `s`
/// and `S`, with other letters in single quotes; or it is `millis`, for milliseconds since 1970.
#[derive(Debug, Clone)]
pub struct TimePattern(Option<Vec<Part>>);

#[derive(Debug, Clone, Copy)]
enum Part {
    Literal(char),
    /// The pattern's letter, and how many times it stands there.
    Number(u8, usize),
    MonthName {
        is_short: bool,
    },
    Meridiem,
}

impl TimePattern {
    /// Checks the pattern's letters.
    pub fn new(format: &str) -> Result<Self, Invalid> {
        if format.eq_ignore_ascii_case("millis") {
            return Ok(Self(None));
        }
        let (mut parts, mut is_quoted) = (Vec::new(), false);
        for run in Vec::from_iter(format.chars()).chunk_by(|a, b| a == b) {
            match (run[0], run.len()) {
                ('\'', count) => {
                    parts.extend(std::iter::repeat_n(Part::Literal('\''), count / 2));
                    is_quoted ^= count % 2 == 1;
                }
                (sign, count) if is_quoted || !sign.is_ascii_alphabetic() => {
                    parts.extend(std::iter::repeat_n(Part::Literal(sign), count));
                }
                ('y' | 'Y' | 'u', 4) => parts.push(Part::Number(b'y', 4)),
                ('M', count @ 3..) => parts.push(Part::MonthName { is_short: count == 3 }),
                ('a', _) => parts.push(Part::Meridiem),
                (letter @ ('M' | 'd' | 'H' | 'h' | 'm' | 's'), count @ ..=2) | (letter @ 'S', count @ ..=9) => {
                    parts.push(Part::Number(letter as u8, count));
                }
                _ => {
                    let (run, known) = (String::from_iter(run), "yyyy, M, MMM, d, H, h, a, m, s and S");
                    return Err(invalid!("the time pattern {format:?} has {run}; only {known} can be used"));
                }
            }
        }
        Ok(Self(Some(parts)))
    }

    /// Refuses the usual slips of case, with which Java gives a wrong time and no error.
    pub fn check_sense(&self, is_for_reading: bool) -> Result<(), Invalid> {
        let parts = || self.0.iter().flatten();
        let has = |letters: &str| {
            parts().any(|part| matches!(part, Part::Number(letter, _) if letters.contains(char::from(*letter))))
        };
        if has("m") && has("yd") && !has("Hh") {
            Err(invalid!("the time pattern has minutes (mm) but no hour; the month is MM"))
        } else if is_for_reading && has("h") && !parts().any(|part| matches!(part, Part::Meridiem)) {
            Err(invalid!("the time pattern has hours from 1 to 12 (hh) but no AM or PM (a); those up to 23 are HH"))
        } else {
            Ok(())
        }
    }

    /// The time that all of the text spells.
    pub fn read(&self, text: &[u8]) -> Option<Timestamp> {
        match &self.0 {
            Some(parts) => read_parts(parts, text),
            None => {
                let millis: i64 = str::from_utf8(text).ok()?.parse().ok()?;
                Some(Timestamp { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as u32 * 1_000_000 })
            }
        }
    }

    /// Appends a time. None if its year is not from 1 to 9999.
    pub fn write(&self, time: Timestamp, out: &mut String) -> Option<()> {
        let (year, month, day) = time.date()?.ymd();
        let Some(parts) = &self.0 else {
            out.push_str(itoa::Buffer::new().format(time.seconds * 1000 + i64::from(time.nanos / 1_000_000)));
            return Some(());
        };
        let seconds = time.seconds_of_day();
        for part in parts {
            match *part {
                Part::Literal(sign) => out.push(sign),
                Part::MonthName { is_short } => {
                    let name = MONTHS[month as usize - 1];
                    out.push_str(if is_short { &name[..3] } else { name });
                }
                Part::Meridiem => out.push_str(if seconds < 12 * 3600 { "AM" } else { "PM" }),
                Part::Number(letter, width) => {
                    let mut buffer = itoa::Buffer::new();
                    let digits = buffer.format(match letter {
                        b'y' => year as u32,
                        b'M' => month,
                        b'd' => day,
                        b'H' => seconds / 3600,
                        b'h' => (seconds / 3600 + 11) % 12 + 1,
                        b'm' => seconds / 60 % 60,
                        b's' => seconds % 60,
                        _ => time.nanos / 10_u32.pow(9 - width as u32),
                    });
                    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
                    out.push_str(digits);
                }
            }
        }
        Some(())
    }
}

fn read_parts(parts: &[Part], mut text: &[u8]) -> Option<Timestamp> {
    let (mut year, mut month, mut day, mut seconds, mut nanos) = (1970, 1, 1, 0, 0);
    let is_number = |index: usize| matches!(parts.get(index), Some(Part::Number(..)));
    for (index, part) in parts.iter().enumerate() {
        let leading = |is_of_kind: fn(&u8) -> bool| text.iter().take_while(|byte| is_of_kind(byte)).count();
        let length = match *part {
            Part::Literal(sign) => {
                text.starts_with(sign.encode_utf8(&mut [0; 4]).as_bytes()).then(|| sign.len_utf8())?
            }
            Part::MonthName { .. } => {
                let word = &text[..leading(u8::is_ascii_alphabetic)];
                let is_it =
                    |name: &&str| [*name, &name[..3]].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
                month = MONTHS.iter().position(is_it)? as u32 + 1;
                word.len()
            }
            Part::Meridiem => {
                let half = [b"am", b"pm"]
                    .iter()
                    .position(|name| text.get(..2).is_some_and(|word| word.eq_ignore_ascii_case(*name)));
                seconds += half? as u32 * 12 * 3600;
                2
            }
            Part::Number(letter, count) => {
                // Numbers that touch are told apart by their widths alone.
                let is_fixed =
                    letter == b'y' || is_number(index + 1) || letter != b'S' && is_number(index.wrapping_sub(1));
                let most = if letter == b'S' { 9 } else { 2 };
                let length = if is_fixed { count } else { leading(u8::is_ascii_digit).min(most) };
                match (letter, digits(str::from_utf8(text.get(..length)?).ok()?, 1..=9)?) {
                    (b'y', number) => year = number as i32,
                    (b'M', number) => month = number,
                    (b'd', number) => day = number,
                    (b'H', number @ ..24) => seconds += number * 3600,
                    (b'h', number @ 1..=12) => seconds += number % 12 * 3600,
                    (b'm', number @ ..60) => seconds += number * 60,
                    (b's', number @ ..60) => seconds += number,
                    (b'S', number) => nanos = number * 10_u32.pow(9 - length as u32),
                    _ => return None,
                }
                length
            }
        };
        text = &text[length..];
    }
    let midnight = Date::from_ymd(year, month, day)?.midnight().seconds;
    (text.is_empty() && seconds < 86_400).then_some(Timestamp { seconds: midnight + i64::from(seconds), nanos })
}
