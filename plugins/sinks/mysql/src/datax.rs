//! `conversions = "datax"`: what DataX sends for each family of columns, and what a strict server makes of it.
//!
//! A [`Cast`] gives values that the column's target then judges as it judges any others.

use std::rc::Rc;

use rowferry_casts::numeral::Numeral;
use rowferry_casts::{Casts, Fault, Fit, HIVE_NULL, Kind, LONG, ReadFrom};
use rowferry_sdk::{Column, Context, DataType, Error, Result, Table, Time, Timestamp, Value, Values};

use crate::conversion::Conversion;
use crate::fit_error::FitError;
use crate::settings::{Conversions, Settings};
use crate::target::calendar::CalendarKind;
use crate::target::text::{Text, unpadded};
use crate::target::time::{NANOS_PER_SECOND, Tick};
use crate::target::{Family, Target, all_fit};

type Sent<'a> = Result<Fit<Value<'a>>, FitError>;

/// What all the columns share.
pub struct Datax {
    casts: Casts,
    read_from: ReadFrom,
    empty_as_null: bool,
    is_mariadb: bool,
}

impl Datax {
    /// None with the exact conversions.
    pub fn new(settings: &Settings, context: &Context, table: &Table) -> Result<Option<Rc<Self>>> {
        let Settings { conversions, empty_as_null, formats, read_from, .. } = settings;
        if *conversions == Conversions::Exact {
            let keys = [
                ("empty_as_null", empty_as_null.is_some()),
                ("formats", formats.is_some()),
                ("read_from", read_from.is_some()),
            ];
            return match keys.into_iter().find(|&(_, is_given)| is_given) {
                Some((key, _)) => Err(Error::new(format!("{key} needs conversions = \"datax\"")).at_setting(key)),
                None => Ok(None),
            };
        }
        Ok(Some(Rc::new(Self {
            casts: Casts::new(&formats.clone().unwrap_or_default(), context)?,
            read_from: read_from.unwrap_or_default(),
            empty_as_null: empty_as_null.unwrap_or(true),
            is_mariadb: table.database == "mariadb",
        })))
    }
}

pub struct Cast {
    datax: Rc<Datax>,
    family: Family,
    input: DataType,
    output: DataType,
}

impl Cast {
    pub fn new(datax: &Rc<Datax>, input: &DataType, family: Family) -> Result<Self> {
        use {DataType as T, Family as F};
        let kind = Kind::of(input);
        let is_integer = kind == Kind::Long || matches!(input, T::Bit(_));
        let (sent_as, output) = match family {
            F::Number | F::Unsigned | F::TinyInt if is_integer => (kind, input.clone()),
            F::Number if kind == Kind::Double => (kind, input.clone()),
            F::TinyInt if kind == Kind::Boolean => (kind, input.clone()),
            F::Json if input.is_nested() => (kind, input.clone()),
            F::Text(_) | F::Json if input.is_text() => (kind, input.clone()),
            F::Number | F::Unsigned | F::Text(_) | F::Members(_) | F::Json => (Kind::String, T::Text),
            F::TinyInt => (Kind::Long, LONG),
            F::Year if kind == Kind::Date => return Err(Error::new("DataX converts no date to a year; use a long")),
            // As a number, the year 0 would be taken for 2000.
            F::Year => (Kind::Long, T::Text),
            F::Bit(_) => (Kind::Boolean, LONG),
            F::Binary { .. } => (Kind::Bytes, T::Binary),
            F::Calendar(CalendarKind::Date, _) => (Kind::Date, T::Date),
            F::Calendar(CalendarKind::DateTime, _) => (Kind::Date, T::Timestamp),
            F::Calendar(CalendarKind::Timestamp, _) => (Kind::Date, T::Instant),
            F::Time(_) => (Kind::Date, T::Time),
        };
        datax.casts.check(kind, sent_as)?;
        Ok(Self { datax: datax.clone(), family, input: input.clone(), output })
    }

    pub fn output(&self) -> &DataType {
        &self.output
    }

    /// What stands in for the column's own target, which would refuse some text that the server takes.
    pub fn target(&self) -> Option<Box<dyn Target>> {
        matches!(self.family, Family::Year | Family::Members(_)).then(|| Box::new(Text::PARSED_BY_SERVER) as _)
    }

    /// Whether a quick look at the buffers shows that no value changes.
    pub fn keeps(&self, column: &Column) -> bool {
        self.input == self.output
            && match (&self.family, column.values()) {
                (Family::Text(text), _) => text.holds(column),
                (Family::Number, Values::Text(texts)) => {
                    all_fit(column, 0..column.len(), |row| texts.get(row).ends_with(|last: char| last.is_ascii_digit()))
                }
                (Family::Calendar(_, tick), Values::Timestamp(_, nanos)) => {
                    all_fit(column, nanos, |&nanos| tick.divides(nanos))
                }
                (Family::Json | Family::Binary { padded_to: 0 }, _) => true,
                (Family::Number | Family::Unsigned | Family::TinyInt | Family::Calendar(..), _) => {
                    !self.input.is_text()
                }
                _ => false,
            }
    }

    pub fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let Family::Binary { padded_to } = self.family else {
            return conversion.run(|_, value, scratch| self.send(value, scratch));
        };
        let bytes = conversion.run(|_, value, scratch| self.send(value, scratch))?;
        let (mut output, mut padded) = (Column::empty(DataType::Binary), Vec::new());
        for value in bytes.iter() {
            output.push(match value {
                Value::Binary(short) if short.len() < padded_to => {
                    short.clone_into(&mut padded);
                    padded.resize(padded_to, 0);
                    Value::Binary(&padded)
                }
                _ => value,
            })?;
        }
        Ok(output)
    }

    fn send<'a>(&self, value: Value<'a>, scratch: &'a mut String) -> Sent<'a> {
        let Datax { casts, .. } = &*self.datax;
        let exact = |value| Ok(Fit::exact(value));
        let takes_text = matches!(self.family, Family::Text(_) | Family::Members(_) | Family::Binary { .. });
        if !takes_text && self.datax.read_from == ReadFrom::Files && matches!(value, Value::Text(HIVE_NULL)) {
            return exact(Value::Null);
        }
        match &self.family {
            Family::Number | Family::Unsigned => self.number(value, scratch).map(|sent| self.unsigned(sent)),
            Family::TinyInt => Ok(casts.long(&value).map_err(FitError::Fatal)?.map(Value::Decimal)),
            Family::Year => self.year(&value, scratch),
            Family::Bit(bits) => self.bits(&value, *bits),
            Family::Text(column) => self.characters(value, column, scratch),
            Family::Members(members) => {
                let (mut written, mut spelled) = (String::new(), String::new());
                scratch.push_str(members.match_loosely(self.text(value, &mut written)?, &mut spelled)?);
                exact(Value::Text(scratch))
            }
            Family::Json => exact(self.text(value, scratch)?.into()),
            Family::Binary { .. } if matches!(value, Value::Binary(_)) => exact(value),
            Family::Binary { .. } => exact(self.text(value, scratch)?.as_bytes().into()),
            Family::Calendar(kind, tick) => self.calendar(&value, *kind, *tick),
            Family::Time(tick) => self.time(&value, *tick),
        }
    }

    fn text<'a>(&self, value: Value<'a>, scratch: &'a mut String) -> Result<&'a str, Fault> {
        let value = match value {
            Value::Bit(bit) if self.input == DataType::Bit(1) => Value::Boolean(bit != 0),
            value => value,
        };
        self.datax.casts.text(value, self.datax.read_from, scratch)
    }

    fn number<'a>(&self, value: Value<'a>, scratch: &'a mut String) -> Result<Value<'a>, FitError> {
        let is_word = |text: &str| self.datax.casts.boolean(&text.trim_ascii().into()).is_ok();
        match self.text(value, scratch)? {
            "" if self.datax.empty_as_null => Ok(Value::Null),
            text if is_word(text) => Err(FitError::BooleanAsWord),
            text => Ok(Value::Text(text)),
        }
    }

    /// An unsigned integer takes a negative number that rounds to zero.
    fn unsigned<'a>(&self, value: Value<'a>) -> Fit<Value<'a>> {
        let negative = value.as_text().filter(|text| matches!(self.family, Family::Unsigned) && text.contains('-'));
        match negative.and_then(|text| Numeral::parse(text.trim_ascii())?.round(0)) {
            Some(rounded) if rounded.value.unscaled == 0 => rounded.map(|_| Value::Text("0")),
            _ => Fit::exact(value),
        }
    }

    fn year<'a>(&self, value: &Value<'_>, scratch: &'a mut String) -> Sent<'a> {
        let Fit { value: long, is_rounded } = self.datax.casts.long(value).map_err(FitError::Fatal)?;
        match long.unscaled.try_into() {
            Ok(0) => scratch.push_str("0000"),
            Ok(short @ 1..70) => Value::Int(2000 + short).write_text(scratch),
            Ok(short @ 70..100) => Value::Int(1900 + short).write_text(scratch),
            Ok(year @ 1901..=2155) => Value::Int(year).write_text(scratch),
            _ => return Err(FitError::OutOfRange),
        }
        Ok(Fit { value: Value::Text(scratch), is_rounded })
    }

    /// DataX sends only true or false. A wider field keeps its number.
    fn bits(&self, value: &Value<'_>, bits: u8) -> Sent<'static> {
        let casts = &self.datax.casts;
        match casts.boolean(value) {
            Ok(bit) if bits == 1 || matches!(value, Value::Text(_)) => Ok(Fit::exact(Value::Int(bit.into()))),
            _ => match casts.long(value) {
                Ok(Fit { value, is_rounded: false }) => Ok(Fit::exact(value.into())),
                _ => Err(FitError::Fatal(Fault::NotABoolean)),
            },
        }
    }

    fn characters<'a>(&self, value: Value<'a>, column: &Text, scratch: &'a mut String) -> Sent<'a> {
        let is_date = Kind::of(&self.input) == Kind::Date;
        let text = self.text(value, scratch)?;
        let kept = match column.kept_of(text) {
            // DataX's own text had no fraction of a second, and fitted.
            long if is_date && self.datax.casts.dates.has_usual_formats() && !column.has_room_for(long) => {
                long.split_once('.').map_or(long, |(seconds, _)| seconds)
            }
            kept => kept,
        };
        Ok(Fit { value: Value::Text(kept), is_rounded: kept.len() < unpadded(text, &self.input).len() })
    }

    fn calendar(&self, value: &Value<'_>, kind: CalendarKind, tick: Tick) -> Sent<'static> {
        let Datax { casts, read_from, is_mariadb, .. } = &*self.datax;
        let time = match kind {
            CalendarKind::Timestamp => casts.dates.instant(value)?,
            _ => casts.dates.wall_clock(value)?,
        };
        // Only milliseconds reached the server, and none from text or files. MariaDB cuts those too.
        let had_millis = Kind::of(&self.input) == Kind::Long || !self.input.is_text() && *read_from == ReadFrom::Mysql;
        let is_left_to_round = had_millis && !is_mariadb && tick.nanos() > NANOS_PER_SECOND / 1000;
        let cut = if is_left_to_round { 0 } else { time.nanos % tick.nanos() };
        let kept = Fit { value: Timestamp { nanos: time.nanos - cut, ..time }, is_rounded: cut > 0 };
        Ok(match kind {
            CalendarKind::Timestamp => kept.map(Value::Instant),
            CalendarKind::DateTime => kept.map(Value::Timestamp),
            CalendarKind::Date => {
                let date = time.date().ok_or(FitError::OutOfRange)?;
                Fit { value: date.into(), is_rounded: date.midnight() != time }
            }
        })
    }

    fn time(&self, value: &Value<'_>, tick: Tick) -> Sent<'static> {
        // A span past one day, or a negative one, is no date.
        let span = match *value {
            Value::Time(span) => Some(span),
            Value::Text(text) if text.matches(':').count() == 2 => Time::parse(text),
            _ => None,
        };
        let of_day =
            |time: Timestamp| i64::from(time.seconds_of_day()) * i64::from(NANOS_PER_SECOND) + i64::from(time.nanos);
        let nanos = span.map_or_else(|| self.datax.casts.dates.wall_clock(value).map(of_day), |span| Ok(span.0))?;
        let cut = nanos % i64::from(tick.nanos());
        Ok(Fit { value: Time(nanos - cut).into(), is_rounded: cut != 0 })
    }
}
