//! How one column's values are made.

use fastrand::Rng;
use rowferry_sdk::{Column, DataType, Decimal, Error, Field, Result, Timestamp, Value, zones};

use crate::scale;
use crate::settings::{ColumnSettings, Scalar, number};

const MAX_LENGTH: usize = 1 << 20;
const USUAL_LENGTHS: (usize, usize) = (4, 12);
/// The most that a value takes in a batch, besides its text.
const SLOT_BYTES: usize = 32;

#[derive(Clone)]
pub struct Generator {
    pub field: Field,
    rule: Rule,
    nulls: f64,
}

#[derive(Clone)]
enum Rule {
    OneOf(Column),
    Sequence {
        start: i128,
        step: i128,
    },
    /// `least`, and up to that many steps more.
    Counted {
        least: i128,
        step: i128,
        steps: u128,
    },
    Float(f64, f64),
    Letters(usize, usize),
    Odds(f64),
}

impl Generator {
    /// `rows` is the number in all the splits together.
    pub fn new(settings: &ColumnSettings, rows: u64, time_zone: &str) -> Result<Self> {
        let data_type = settings.data_type.as_deref().unwrap_or("string").parse::<DataType>();
        let data_type = data_type.map_err(|error| setting_error("type", error))?;
        let rule = RuleParser { settings, data_type: &data_type, time_zone }.rule(rows)?;
        let nulls = number("nulls", &settings.nulls, 0.0..=1.0)?.unwrap_or(0.0);
        Ok(Self { field: Field::new(&settings.name, data_type), rule, nulls })
    }

    /// The most that one value adds to a batch.
    pub fn bytes(&self) -> usize {
        let length =
            |value: Value<'_>| if let Value::Binary(bytes) = value { bytes.len() } else { value.to_string().len() };
        SLOT_BYTES
            + match &self.rule {
                Rule::OneOf(choices) => choices.iter().map(length).max().unwrap_or(0),
                Rule::Letters(_, most) => *most,
                _ => 0,
            }
    }

    /// The values of those rows, which count through all the splits.
    pub fn make(&self, rows: std::ops::Range<u64>, random: &mut Rng) -> Result<Column> {
        let data_type = &self.field.data_type;
        let (mut column, mut letters) = (Column::empty(data_type.clone()), String::new());
        let at = |position| scale::value_at(position, data_type).ok_or_else(|| Error::new("a value is out of range"));
        for row in rows {
            column.push(match self.rule {
                _ if self.nulls > 0.0 && random.f64() < self.nulls => Value::Null,
                Rule::OneOf(ref choices) => choices.get(random.u32(..choices.len() as u32) as usize),
                Rule::Sequence { start, step } => at(start + step * i128::from(row))?,
                Rule::Counted { least, step, steps } => {
                    // Wide random numbers are slow in WASM.
                    let taken = u64::try_from(steps).map(|steps| random.u64(..=steps).into());
                    at(least.wrapping_add(
                        step.wrapping_mul(taken.unwrap_or_else(|_| random.u128(..=steps)).cast_signed()),
                    ))?
                }
                Rule::Float(least, most) => {
                    let share = random.f64();
                    let float = (least * (1.0 - share) + most * share).clamp(least, most);
                    if *data_type == DataType::Float32 { Value::Float32(float as f32) } else { Value::Float64(float) }
                }
                Rule::Letters(least, most) => {
                    letters.clear();
                    letters.extend((0..random.u32(least as u32..=most as u32)).map(|_| random.alphanumeric()));
                    if data_type.is_text() { Value::Text(&letters) } else { Value::Binary(letters.as_bytes()) }
                }
                Rule::Odds(odds) => Value::Boolean(random.f64() < odds),
            })?;
        }
        Ok(column)
    }
}

struct RuleParser<'a> {
    settings: &'a ColumnSettings,
    data_type: &'a DataType,
    time_zone: &'a str,
}

impl RuleParser<'_> {
    fn rule(&self, rows: u64) -> Result<Rule> {
        let ColumnSettings { value, choices, min, max, start, step, odds, .. } = self.settings;
        let (has_range, is_sequence) = (min.is_some() || max.is_some(), start.is_some() || step.is_some());
        if [value.is_some(), choices.is_some(), has_range, is_sequence, odds.is_some()].iter().filter(|is| **is).count()
            > 1
        {
            return Err(setting_error("name", "give only one of value, choices, min and max, start and step, or odds"));
        }
        if min.is_some() != max.is_some() {
            return Err(setting_error(if min.is_some() { "min" } else { "max" }, "give both min and max"));
        }
        match self.data_type {
            nested if nested.is_nested() => Err(setting_error("type", "nested values cannot be generated; use json")),
            _ if value.is_some() => self.values("value", value.as_slice()).map(Rule::OneOf),
            _ if let Some(choices) = choices => self.values("choices", choices).map(Rule::OneOf),
            _ if is_sequence => self.sequence(rows),
            DataType::Boolean if !has_range => Ok(Rule::Odds(number("odds", odds, 0.0..=1.0)?.unwrap_or(0.5))),
            _ if odds.is_some() => Err(setting_error("odds", "only a boolean has odds")),
            DataType::Boolean => Err(setting_error("min", "a boolean has no range; give odds")),
            DataType::Json => Err(setting_error("type", "json needs a value or choices")),
            DataType::Float32 | DataType::Float64 => {
                let most = if *self.data_type == DataType::Float32 { f32::MAX.into() } else { f64::MAX };
                let bound = |key, bound| {
                    number(key, bound, -most..=most)
                        .map_err(|_| setting_error(key, "it must be a finite number of that type"))
                };
                let (least, most) = in_order(bound("min", min)?.unwrap_or(0.0), bound("max", max)?.unwrap_or(1.0))?;
                Ok(Rule::Float(least, most))
            }
            DataType::Text | DataType::Binary => self.letters(MAX_LENGTH),
            DataType::Varchar(length) | DataType::Char(length) => self.letters(MAX_LENGTH.min(*length as usize)),
            _ => self.counted(),
        }
    }

    fn letters(&self, longest: usize) -> Result<Rule> {
        let least = number("min", &self.settings.min, 0..=longest)?.unwrap_or(USUAL_LENGTHS.0.min(longest));
        let most = number("max", &self.settings.max, 0..=longest)?.unwrap_or(USUAL_LENGTHS.1.min(longest));
        in_order(least, most).map(|(least, most)| Rule::Letters(least, most))
    }

    fn counted(&self) -> Result<Rule> {
        let usual = scale::usual_range(self.data_type).unwrap_or_default();
        let least = self.position("min", &self.settings.min)?.unwrap_or(usual.0);
        let (least, most) = in_order(least, self.position("max", &self.settings.max)?.unwrap_or(usual.1))?;
        // Times have no finer fractions than their bounds, so that they fit where those would.
        let is_time = matches!(self.data_type, DataType::Time | DataType::Timestamp | DataType::Instant);
        let mut units = [scale::NANOS_PER_SECOND, 1_000_000, 1000].into_iter().filter(|_| is_time);
        let step = units.find(|unit| least % unit == 0 && most % unit == 0).unwrap_or(1);
        Ok(Rule::Counted { least, step, steps: most.abs_diff(least) / step.cast_unsigned() })
    }

    fn sequence(&self, rows: u64) -> Result<Rule> {
        if scale::usual_range(self.data_type).is_none() {
            return Err(setting_error("type", "a sequence needs an integer, decimal, date or time type"));
        }
        let start =
            self.position("start", &self.settings.start)?.ok_or_else(|| setting_error("step", "give start too"))?;
        let step = self.settings.step.as_ref().map_or_else(|| Ok("1".into()), |step| self.exact_text("step", step))?;
        let step = Decimal::parse(step.trim()).and_then(|step| step.with_scale(scale::places(self.data_type)));
        let step = step.and_then(|step| i128::try_from(step.unscaled).ok());
        let step = step.ok_or_else(|| setting_error("step", format!("{} cannot take that step", self.data_type)))?;
        let last = step.checked_mul(rows.saturating_sub(1).into()).and_then(|span| span.checked_add(start));
        let last = last.and_then(|last| scale::value_at(last, self.data_type));
        if last.is_none_or(|last| Column::empty(self.data_type.clone()).push(last).is_err()) {
            return Err(setting_error(
                "start",
                format!("{rows} rows take the sequence past the end of {}", self.data_type),
            ));
        }
        Ok(Rule::Sequence { start, step })
    }

    fn position(&self, key: &str, scalar: &Option<Scalar>) -> Result<Option<i128>> {
        let position = |scalar| {
            let values = self.values(key, std::slice::from_ref(scalar))?;
            scale::position(&values.get(0)).ok_or_else(|| setting_error(key, "it may have at most 38 digits"))
        };
        scalar.as_ref().map(position).transpose()
    }

    fn values(&self, key: &str, scalars: &[Scalar]) -> Result<Column> {
        let mut column = Column::empty(self.data_type.clone());
        for scalar in scalars {
            let text = self.exact_text(key, scalar)?;
            if self.parse(&text).is_none_or(|value| column.push(value).is_err()) {
                return Err(setting_error(key, format!("{text:?} is not a valid {}", self.data_type)));
            }
        }
        if column.is_empty() { Err(setting_error(key, "give at least one")) } else { Ok(column) }
    }

    fn exact_text(&self, key: &str, scalar: &Scalar) -> Result<String> {
        if scalar.may_be_rounded() && !matches!(self.data_type, DataType::Float32 | DataType::Float64) {
            return Err(setting_error(key, "TOML rounds a number of over 15 digits; put it in quotes"));
        }
        Ok(scalar.text())
    }

    fn parse<'a>(&self, text: &'a str) -> Option<Value<'a>> {
        match self.data_type {
            DataType::Binary => Some(Value::Binary(text.as_bytes())),
            DataType::Instant if !text.ends_with('Z') => {
                let time = Timestamp::parse(text)?;
                let offsets = zones::offsets_at_wall_clocks(self.time_zone, &[time.seconds]).ok()?;
                // The clocks may have skipped it.
                let &(offset, _) = offsets.first().filter(|(before, after)| before >= after)?;
                Some(Value::Instant(Timestamp { seconds: time.seconds - i64::from(offset), ..time }))
            }
            _ => Value::parse(text, self.data_type).filter(|value| {
                // Digits that read as infinity have overflowed.
                let is_float = matches!(value, Value::Float32(_) | Value::Float64(_));
                !(is_float
                    && value.to_string().ends_with("Infinity")
                    && text.contains(|sign: char| sign.is_ascii_digit()))
            }),
        }
    }
}

fn in_order<T: PartialOrd>(least: T, most: T) -> Result<(T, T)> {
    if least <= most { Ok((least, most)) } else { Err(setting_error("min", "min is greater than max")) }
}

fn setting_error(key: &str, message: impl std::fmt::Display) -> Error {
    Error::new(message).at_setting(key)
}
