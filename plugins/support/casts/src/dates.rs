//! Dates to and from text and epoch milliseconds.

use rowferry_sdk::{Context, Date, Error, Result, Time, TimePattern, Timestamp, Value};

use crate::Fault;
use crate::zone::{Zone, shifted};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const USUAL_FORMATS: [&str; 3] = ["yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd", "HH:mm:ss"];
/// After a day and a `T` or a space. The usual formats would drop such a time of day, its offset or its PM.
const OTHER_TIMES: [&str; 7] =
    ["HH:mm:ss.SSSXXX", "HH:mm:ssXXX", "hh:mm:ss a", "HH:mm:ss", "HH:mmXXX", "hh:mm a", "HH:mm"];

/// DataX's `common.column`, but for its zone.
#[derive(Debug, Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Formats {
    /// The Java pattern of a date with a time of day.
    pub datetime: String,
    /// The Java pattern of a day.
    pub date: String,
    /// The Java pattern of a time of day.
    pub time: String,
    /// More patterns, for text that fits none of those.
    pub extra: Vec<String>,
    /// How text and bytes convert. Only UTF-8 can be used.
    pub encoding: String,
}

impl Default for Formats {
    fn default() -> Self {
        let [datetime, date, time] = USUAL_FORMATS.map(str::to_owned);
        Self { datetime, date, time, extra: vec!["yyyyMMdd".to_owned()], encoding: "UTF-8".to_owned() }
    }
}

pub struct Dates {
    /// In the order that text is tried: datetime, date, time, and the extra ones.
    patterns: Vec<TimePattern>,
    /// Tried before those, if the first two are the usual ones.
    other_times: Vec<TimePattern>,
    /// For each of the first three.
    is_usual: [bool; 3],
    this_year: u32,
    zone: Zone,
}

impl Dates {
    pub fn new(formats: &Formats, context: &Context) -> Result<Self> {
        let today = Timestamp { seconds: context.started_at, nanos: 0 }.date().unwrap_or(Date(0));
        let named = [("datetime", &formats.datetime), ("date", &formats.date), ("time", &formats.time)];
        let mut dates = Self {
            patterns: Vec::new(),
            other_times: Vec::new(),
            is_usual: [0, 1, 2].map(|index| named[index].1 == USUAL_FORMATS[index]),
            this_year: today.ymd().0 as u32,
            zone: Zone::new(&context.time_zone)?,
        };
        for (key, format) in named.into_iter().chain(formats.extra.iter().map(|format| ("extra", format))) {
            dates.patterns.push(dates.pattern(format).map_err(|cause| cause.at_setting(format!("formats.{key}")))?);
        }
        if dates.has_usual_formats() {
            let formats =
                OTHER_TIMES.iter().flat_map(|time| ["'T'", " "].map(|sign| format!("yyyy-MM-dd{sign}{time}")));
            dates.other_times = formats.map(|format| dates.pattern(&format)).collect::<Result<_>>()?;
        }
        Ok(dates)
    }

    pub fn pattern(&self, format: &str) -> Result<TimePattern> {
        if format.trim().is_empty() {
            return Err(Error::new("the time pattern is empty"));
        }
        Ok(TimePattern::simple(format, self.this_year)?)
    }

    /// Whether a date's text is read back as that date.
    pub fn has_usual_formats(&self) -> bool {
        self.is_usual[0] && self.is_usual[1]
    }

    /// By the first of the job's formats that the text starts like.
    pub fn parse(&self, text: &str) -> Result<Timestamp, Fault> {
        // DataX reads these with another parser than a column's own format, one that skips no blanks.
        if text.starts_with([' ', '\t']) {
            return Err(Fault::NotADate);
        }
        // Nearly all text is spelled by a usual format, and is spared these tries.
        let is_usual = match text.as_bytes().get(10..) {
            None | Some([]) => true,
            Some([b' ', time @ ..]) => time.len() >= 8 && !time.iter().any(|sign| b"Z+-Mm".contains(sign)),
            Some(_) => false,
        };
        match if is_usual { Err(Fault::NotADate) } else { self.parse_by(&self.other_times, text) } {
            Err(Fault::NotADate) => self.parse_by(&self.patterns, text),
            read => read,
        }
    }

    pub fn parse_by(&self, patterns: &[TimePattern], text: &str) -> Result<Timestamp, Fault> {
        match patterns.iter().find_map(|pattern| pattern.read_start(text.as_bytes())).ok_or(Fault::NotADate)? {
            Ok((time, None)) => Ok(time),
            Ok((time, Some(offset))) => self.zone.wall_clock(shifted(time, -offset)?),
            Err(_) => Err(Fault::NoSuchDate),
        }
    }

    /// What the job's clocks show at a date, its text, or a count of milliseconds since 1970.
    pub fn wall_clock(&self, value: &Value<'_>) -> Result<Timestamp, Fault> {
        match *value {
            Value::Timestamp(time) => Ok(time),
            Value::Date(date) => Ok(date.midnight()),
            Value::Time(Time(nanos)) => Ok(Timestamp {
                seconds: nanos.div_euclid(NANOS_PER_SECOND),
                nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32,
            }),
            Value::Text(text) | Value::Json(text) => self.parse(text),
            _ => self.zone.wall_clock(self.instant(value)?),
        }
    }

    /// The same on a clock that shows UTC.
    pub fn instant(&self, value: &Value<'_>) -> Result<Timestamp, Fault> {
        let millis: Option<i64> = match *value {
            Value::Instant(time) => return Ok(time),
            Value::Timestamp(_) | Value::Date(_) | Value::Time(_) | Value::Text(_) | Value::Json(_) => {
                return self.zone.instant(self.wall_clock(value)?);
            }
            Value::Int(millis) => Some(millis),
            Value::UInt(millis) | Value::Bit(millis) => millis.try_into().ok(),
            Value::Decimal(millis) if millis.scale == 0 => millis.unscaled.try_into().ok(),
            _ => return Err(Fault::NotADate),
        };
        let millis = millis.ok_or(Fault::OutOfRange)?;
        Ok(Timestamp { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as u32 * 1_000_000 })
    }

    pub fn epoch_millis(&self, value: &Value<'_>) -> Result<i128, Fault> {
        self.instant(value).map(|time| i128::from(time.seconds) * 1000 + i128::from(time.nanos / 1_000_000))
    }

    /// By the format for its type. The usual ones are followed by any fraction of a second.
    pub fn write(&self, value: &Value<'_>, out: &mut String) -> Result<(), Fault> {
        let format = match value {
            Value::Date(_) => 1,
            Value::Time(_) => 2,
            _ => 0,
        };
        match value {
            _ if !self.is_usual[format] => return self.write_by(&self.patterns[format], value, out),
            Value::Instant(_) => self.wall_clock(value)?.write_text(out),
            _ => value.write_text(out),
        }
        Ok(())
    }

    pub fn write_by(&self, pattern: &TimePattern, value: &Value<'_>, out: &mut String) -> Result<(), Fault> {
        let time = self.wall_clock(value)?;
        let offset = match value {
            _ if !pattern.has_offset() => 0,
            Value::Instant(instant) => (time.seconds - instant.seconds) as i32,
            _ => self.zone.offset(time)?,
        };
        pattern.write_with_offset(time, offset, out).ok_or(Fault::OutOfRange)
    }
}
