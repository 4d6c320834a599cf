//! Time-zone rules, from a database built into the program: the machine's own plays no part.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::{Invalid, invalid};

/// A time zone. Offsets are seconds east of UTC, and times are seconds since 1970.
#[derive(Debug, Clone)]
pub struct Zone(TimeZone);

impl Zone {
    /// Finds an IANA name, or reads a fixed offset as Java does: `+08:00`, `GMT+8`, `UTC-0530`.
    pub fn parse(name: &str) -> Result<Self, Invalid> {
        fixed_offset(name).map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok()).map(Self).ok_or_else(|| {
            invalid!("\"{name}\" is not a time zone; use a name such as Asia/Shanghai, or an offset such as +08:00")
        })
    }

    /// The offset in force at an instant.
    pub fn offset_at_instant(&self, seconds: i64) -> i32 {
        self.0.to_offset(clamped(seconds)).seconds()
    }

    /// The offsets before and after a wall-clock time. They differ only around a change of the
    /// clocks: the first is less if the time was skipped, and greater if it came twice.
    pub fn offsets_at_wall_clock(&self, seconds: i64) -> (i32, i32) {
        match self.0.to_ambiguous_timestamp(Offset::UTC.to_datetime(clamped(seconds))).offset() {
            AmbiguousOffset::Unambiguous { offset } => (offset.seconds(), offset.seconds()),
            AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
                (before.seconds(), after.seconds())
            }
        }
    }
}

fn clamped(seconds: i64) -> jiff::Timestamp {
    let nearest_end = if seconds < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    jiff::Timestamp::from_second(seconds).unwrap_or(nearest_end)
}

fn fixed_offset(name: &str) -> Option<Offset> {
    let name = name.to_ascii_uppercase();
    let signed = name.strip_prefix("GMT").or(name.strip_prefix("UTC")).unwrap_or(&name);
    let digits = signed.strip_prefix(['+', '-']).filter(|digits| digits.is_ascii())?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at(digits.len() - 2),
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * 60;
    let offset = Offset::from_seconds(if signed.starts_with('-') { -seconds } else { seconds }).ok();
    offset.filter(|_| hours < 24 && minutes < 60)
}
