//! Times by Java's patterns, such as `dd/MM/yyyy HH:mm`, as in Hive's `timestamp.formats`.

mod read;

use crate::{Invalid, Timestamp, invalid};
use read::{Fields, Widths};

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
/// From that of 1970-01-01.
const WEEKDAYS: [&str; 7] = ["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"];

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
    /// Two digits, which stand for one of the hundred years from this one on.
    ShortYear(u32),
    Weekday {
        is_short: bool,
    },
    /// `Z` or `X`, and how many times it stands there.
    Offset(u8, usize),
}

impl TimePattern {
    /// Checks the pattern's letters.
    pub fn new(format: &str) -> Result<Self, Invalid> {
        if format.eq_ignore_ascii_case("millis") {
            return Ok(Self(None));
        }
        Self::of_letters(format, None)
    }

    /// A pattern of Java's older `SimpleDateFormat`, which may also have `yy`, `E`, `k`, `K`, `Z` and `X`.
    /// `yy` is read as one of the 80 years before `this_year` or the 20 from it on.
    pub fn simple(format: &str, this_year: u32) -> Result<Self, Invalid> {
        Self::of_letters(format, Some(this_year.saturating_sub(80)))
    }

    fn of_letters(format: &str, first_short_year: Option<u32>) -> Result<Self, Invalid> {
        let is_simple = first_short_year.is_some();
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
                ('y' | 'Y', 2) if is_simple => parts.extend(first_short_year.map(Part::ShortYear)),
                ('E', count) if is_simple => parts.push(Part::Weekday { is_short: count < 4 }),
                (letter @ ('Z' | 'X'), count) if is_simple => parts.push(Part::Offset(letter as u8, count)),
                (letter @ ('y' | 'd' | 'H' | 'h' | 'k' | 'K' | 'm' | 's'), count) if is_simple => {
                    parts.push(Part::Number(letter as u8, count));
                }
                _ => {
                    let run = String::from_iter(run);
                    let known = match is_simple {
                        true => "y, M, d, E, H, h, k, K, a, m, s, S, Z and X",
                        false => "yyyy, M, MMM, d, H, h, a, m, s and S",
                    };
                    return Err(invalid!("the time pattern {format:?} has {run}; only {known} can be used"));
                }
            }
        }
        Ok(Self(Some(parts)))
    }

    /// Refuses the usual mistakes of case, with which Java gives a wrong time and no error.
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
            Some(parts) => match Fields::read(parts, text, Widths::Exact)? {
                (fields, []) => fields.time(Widths::Exact),
                _ => None,
            },
            None => {
                let millis: i64 = str::from_utf8(text).ok()?.parse().ok()?;
                Some(Timestamp { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as u32 * 1_000_000 })
            }
        }
    }

    /// Reads as `SimpleDateFormat` does: numbers have any width, and text may follow. Unlike it, this keeps a
    /// fraction after the seconds, and gives an error for February 31. None if the text is spelled otherwise.
    /// With the time comes its offset from UTC in seconds, if the pattern has one.
    pub fn read_start(&self, text: &[u8]) -> Option<Result<(Timestamp, Option<i32>), Invalid>> {
        let Some(parts) = &self.0 else { return self.read(text).map(|time| Ok((time, Some(0)))) };
        let (mut fields, rest) = Fields::read(parts, text, Widths::Any)?;
        if let (Some(Part::Number(b's', _)), [b'.', fraction @ ..]) = (parts.last(), rest) {
            fields.set_fraction(fraction);
        }
        let time = fields.time(Widths::Any).ok_or_else(|| invalid!("the calendar has no such time"));
        Some(time.map(|time| (time, fields.offset)))
    }

    /// Whether it shows an offset from UTC.
    pub fn has_offset(&self) -> bool {
        self.0.iter().flatten().any(|part| matches!(part, Part::Offset(..)))
    }

    /// Appends a time. None if its year is not from 1 to 9999.
    pub fn write(&self, time: Timestamp, out: &mut String) -> Option<()> {
        self.write_with_offset(time, 0, out)
    }

    /// The same for a clock that is `offset` seconds ahead of UTC.
    pub fn write_with_offset(&self, time: Timestamp, offset: i32, out: &mut String) -> Option<()> {
        let (year, month, day) = time.date()?.ymd();
        let Some(parts) = &self.0 else {
            out.push_str(itoa::Buffer::new().format(time.seconds * 1000 + i64::from(time.nanos / 1_000_000)));
            return Some(());
        };
        let seconds = time.seconds_of_day();
        for part in parts {
            match *part {
                Part::Literal(sign) => out.push(sign),
                Part::MonthName { is_short } => write_name(MONTHS[month as usize - 1], is_short, out),
                Part::Weekday { is_short } => {
                    write_name(WEEKDAYS[time.date()?.0.rem_euclid(7) as usize], is_short, out)
                }
                Part::ShortYear(_) => write_padded(year as u32 % 100, 2, out),
                Part::Offset(letter, count) => write_offset(offset, letter, count, out),
                Part::Meridiem => out.push_str(if seconds < 12 * 3600 { "AM" } else { "PM" }),
                Part::Number(letter, width) => {
                    let number = match letter {
                        b'y' => year as u32,
                        b'M' => month,
                        b'd' => day,
                        b'H' => seconds / 3600,
                        b'h' => (seconds / 3600 + 11) % 12 + 1,
                        b'k' => (seconds / 3600 + 23) % 24 + 1,
                        b'K' => seconds / 3600 % 12,
                        b'm' => seconds / 60 % 60,
                        b's' => seconds % 60,
                        _ => time.nanos / 10_u32.pow(9 - width as u32),
                    };
                    write_padded(number, width, out);
                }
            }
        }
        Some(())
    }
}

fn write_name(name: &str, is_short: bool, out: &mut String) {
    out.push_str(if is_short { &name[..3] } else { name });
}

fn write_padded(number: u32, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// `Z` and `XX` give `+0800`, `X` gives `+08`, and `XXX` gives `+08:00`.
fn write_offset(offset: i32, letter: u8, count: usize, out: &mut String) {
    if letter == b'X' && offset == 0 {
        return out.push('Z');
    }
    let minutes = offset.unsigned_abs() / 60;
    out.push(if offset < 0 { '-' } else { '+' });
    write_padded(minutes / 60, 2, out);
    if (letter, count) != (b'X', 1) {
        out.extend((letter == b'X' && count > 2).then_some(':'));
        write_padded(minutes % 60, 2, out);
    }
}
