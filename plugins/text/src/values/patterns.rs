//! Times by Java's patterns, such as `dd/MM/yyyy HH:mm`, as in Hive's `timestamp.formats`.

use rowferry_sdk::{Date, Error, Result, Timestamp};

use super::numbers::digits;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Debug, Clone)]
pub enum Pattern {
    /// Milliseconds since 1970.
    Millis,
    Parts(Vec<Part>),
}

#[derive(Debug, Clone, Copy)]
pub enum Part {
    Literal(u8),
    /// The pattern's letter, and how many times it stands there.
    Number(u8, usize),
    MonthName,
    Meridiem,
}

impl Pattern {
    pub fn new(format: &str) -> Result<Self> {
        if format.eq_ignore_ascii_case("millis") {
            return Ok(Self::Millis);
        }
        let (mut parts, mut is_quoted) = (Vec::new(), false);
        for run in format.as_bytes().chunk_by(|a, b| a == b) {
            match (run[0], run.len()) {
                (b'\'', count) => {
                    parts.extend(std::iter::repeat_n(Part::Literal(b'\''), count / 2));
                    is_quoted ^= count % 2 == 1;
                }
                (byte, count) if is_quoted || !byte.is_ascii_alphabetic() => {
                    parts.extend(std::iter::repeat_n(Part::Literal(byte), count));
                }
                (b'y' | b'Y' | b'u', 4) => parts.push(Part::Number(b'y', 4)),
                (b'M', 3..) => parts.push(Part::MonthName),
                (b'a', _) => parts.push(Part::Meridiem),
                (letter @ (b'M' | b'd' | b'H' | b'h' | b'm' | b's'), count @ ..=2) | (letter @ b'S', count @ ..=9) => {
                    parts.push(Part::Number(letter, count));
                }
                _ => {
                    let (run, known) = (String::from_utf8_lossy(run), "yyyy, M, MMM, d, H, h, a, m, s and S");
                    return Err(Error::new(format!("the time pattern {format:?} has {run}; only {known} can be read")));
                }
            }
        }
        Ok(Self::Parts(parts))
    }

    pub fn read(&self, text: &[u8]) -> Option<Timestamp> {
        match self {
            Self::Parts(parts) => read_parts(parts, text),
            Self::Millis => {
                let millis: i64 = str::from_utf8(text).ok()?.parse().ok()?;
                Some(Timestamp { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as u32 * 1_000_000 })
            }
        }
    }
}

fn read_parts(parts: &[Part], mut text: &[u8]) -> Option<Timestamp> {
    let (mut year, mut month, mut day, mut seconds, mut nanos) = (1970, 1, 1, 0, 0);
    let is_number = |index: usize| matches!(parts.get(index), Some(Part::Number(..)));
    for (index, part) in parts.iter().enumerate() {
        let leading = |is_of_kind: fn(&u8) -> bool| text.iter().take_while(|byte| is_of_kind(byte)).count();
        let length = match *part {
            Part::Literal(byte) => text.first().filter(|&&first| first == byte).map(|_| 1)?,
            Part::MonthName => {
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
                seconds += half? as u64 * 12 * 3600;
                2
            }
            Part::Number(letter, count) => {
                // Numbers that touch are told apart by their widths alone.
                let is_fixed =
                    letter == b'y' || is_number(index + 1) || letter != b'S' && is_number(index.wrapping_sub(1));
                let most = if letter == b'S' { 9 } else { 2 };
                let length = if is_fixed { count } else { leading(u8::is_ascii_digit).min(most) };
                match (letter, digits(text.get(..length)?)?) {
                    (b'y', number) => year = number as i32,
                    (b'M', number) => month = number as u32,
                    (b'd', number) => day = number as u32,
                    (b'H', number @ ..24) => seconds += number * 3600,
                    (b'h', number @ 1..=12) => seconds += number % 12 * 3600,
                    (b'm', number @ ..60) => seconds += number * 60,
                    (b's', number @ ..60) => seconds += number,
                    (b'S', number) => nanos = number as u32 * 10_u32.pow(9 - length as u32),
                    _ => return None,
                }
                length
            }
        };
        text = &text[length..];
    }
    let midnight = Date::from_ymd(year, month, day)?.midnight().seconds;
    (text.is_empty() && seconds < 86_400).then_some(Timestamp { seconds: midnight + seconds as i64, nanos })
}
