//! From a stripe's streams to columns.
//!
//! ORC stores nothing for a null, nor for anything inside one, while a column has a slot for every
//! row. So a [`Decoder`] reads the null bitmap, has its [`Content`] decode the values that are
//! there, and spreads them over the slots. Before that, [`Decoder::measure`] looks ahead at bitmaps
//! and lengths, so that a batch's size is known before any of it is built.

mod decimals;
mod dictionary;
mod nested;
mod numbers;
mod presence;
mod strings;
mod times;

use rowferry_sdk::{Column, DataType, Reject, Result, Values};

pub use self::presence::Presence;
use crate::encoding::{RleVersion, Runs, Sign, Stream};
use crate::metadata::messages::{EncodingKind, StreamKind};
use crate::metadata::types::Node;
use crate::stripe::Stripe;
use crate::time_rules::{Clock, TimeRules};
use crate::{damaged, in_column};

/// The bytes that a batch may still take.
pub struct BatchBudget(Option<u64>);

impl BatchBudget {
    pub fn new(bytes: usize) -> Self {
        Self(Some(bytes as u64))
    }

    pub fn is_overdrawn(&self) -> bool {
        self.0.is_none()
    }

    fn spend(&mut self, bytes: u64) {
        self.0 = self.0.and_then(|left| left.checked_sub(bytes));
    }
}

/// The values of one column that are not null.
trait Content {
    /// What each slot takes, null or not.
    fn slot_bytes(&self) -> u64;

    /// Spends what the next `values` take beyond their slots, without consuming them.
    fn measure(&mut self, _values: usize, _budget: &mut BatchBudget) -> Result<()> {
        Ok(())
    }

    /// A value that cannot be given gets a stand-in, and a reject with its index among the values.
    fn read(&mut self, presence: &Presence, rejects: &mut Vec<Reject>) -> Result<Values>;

    /// Whether every stream has been read to its end.
    fn is_finished(&mut self) -> Result<bool>;
}

#[allow(clippy::large_enum_variant, reason = "there is one for each column")]
enum Body {
    Flat(Box<dyn Content>),
    Nested(nested::Shape, Vec<Decoder>),
    /// A struct that is read only for one member, and stands for that member.
    Around(Box<Decoder>),
}

/// Reads one column of one stripe.
pub struct Decoder {
    name: String,
    data_type: DataType,
    /// None if the column has no nulls of its own.
    present: Option<Runs<bool>>,
    body: Body,
}

impl Decoder {
    /// For `column`, which is null wherever one of the `structs` around it is.
    pub fn new(structs: &[&Node], column: &Node, stripe: &Stripe, rules: &TimeRules) -> Result<Self> {
        let node = structs.first().copied().unwrap_or(column);
        let source = Source { id: node.id, stripe };
        let placed = |error| in_column(node.name(), error);
        let body = if let [_, inner @ ..] = structs {
            Body::Around(Self::new(inner, column, stripe, rules)?.into())
        } else if node.data_type.is_nested() {
            let children = node.children.iter().map(|child| Self::new(&[], child, stripe, rules));
            Body::Nested(nested::Shape::new(node, &source).map_err(placed)?, children.collect::<Result<_>>()?)
        } else {
            Body::Flat(content(&node.data_type, &source, rules).map_err(placed)?)
        };
        let has_nulls = stripe.has_stream(node.id, StreamKind::Present);
        Ok(Self {
            name: node.name().into(),
            data_type: column.data_type.clone(),
            present: has_nulls.then(|| Runs::booleans(source.stream(StreamKind::Present))),
            body,
        })
    }

    /// The name of the column that it gives.
    pub fn wanted_name(&self) -> &str {
        if let Body::Around(member) = &self.body { member.wanted_name() } else { &self.name }
    }

    /// Spends what the next `slots` would take, `entries` of them inside a parent that is not null.
    /// It stops once the budget is overdrawn, which also bounds how far it looks ahead.
    pub fn measure(&mut self, slots: usize, entries: usize, budget: &mut BatchBudget) -> Result<()> {
        let placed = |error| in_column(&self.name, error);
        budget.spend(
            slots as u64
                * match &self.body {
                    Body::Flat(content) => content.slot_bytes(),
                    Body::Nested(shape, _) => shape.slot_bytes(),
                    Body::Around(_) => 0,
                },
        );
        if budget.is_overdrawn() {
            return Ok(());
        }
        let values = match &mut self.present {
            Some(present) => presence::count(present.peek(entries).map_err(placed)?),
            None => entries,
        };
        match &mut self.body {
            Body::Flat(content) => content.measure(values, budget).map_err(placed),
            Body::Around(member) => member.measure(slots, values, budget),
            Body::Nested(shape, children) => {
                let sizes = shape.child_sizes(slots, values).map_err(placed)?;
                let mut children = children.iter_mut().zip(sizes);
                children.try_for_each(|(child, (slots, entries))| child.measure(slots, entries, budget))
            }
        }
    }

    /// Reads a slot for each of the parent's. A reject's row is its slot.
    pub fn read(&mut self, parent: &Presence, rejects: &mut Vec<Reject>) -> Result<Column> {
        let placed = |error| in_column(&self.name, error);
        let narrowed = match &mut self.present {
            Some(present) => Some(parent.narrow(present.take(parent.values()).map_err(placed)?)),
            None => None,
        };
        let presence = narrowed.as_ref().unwrap_or(parent);
        let values = match &mut self.body {
            Body::Around(member) => return member.read(presence, rejects),
            Body::Nested(shape, children) => shape.read(presence).map_err(placed)?.fill(presence, children, rejects)?,
            Body::Flat(content) => {
                let mut own = Vec::new();
                let values = content.read(presence, &mut own).map_err(placed)?;
                presence.move_to_slots(&mut own);
                rejects.extend(own.into_iter().map(|reject| reject.in_column(&self.name)));
                values
            }
        };
        Column::new(self.data_type.clone(), presence.validity()?, values).map_err(|error| placed(damaged(error)))
    }

    /// Checks that the stripe's rows used up the column. ORC has no checksums, so a run or a
    /// length that went wrong and shifted values into other rows may show only here.
    pub fn finish(&mut self) -> Result<()> {
        self.check_own_streams().map_err(|error| in_column(&self.name, error))?;
        match &mut self.body {
            Body::Flat(_) => Ok(()),
            Body::Around(member) => member.finish(),
            Body::Nested(_, children) => children.iter_mut().try_for_each(Self::finish),
        }
    }

    fn check_own_streams(&mut self) -> Result<()> {
        let is_finished = match &mut self.body {
            Body::Flat(content) => content.is_finished()?,
            Body::Nested(shape, _) => shape.is_finished()?,
            Body::Around(_) => true,
        };
        if is_finished && self.present.as_mut().map_or(Ok(true), Runs::is_finished)? {
            Ok(())
        } else {
            Err(damaged("values are left over after the last row"))
        }
    }
}

fn content(data_type: &DataType, source: &Source, rules: &TimeRules) -> Result<Box<dyn Content>> {
    use DataType as T;
    if source.dictionary_size()?.is_some() && !data_type.is_text() {
        return Err(damaged(format_args!("{data_type} cannot have a dictionary")));
    }
    let zone = source.stripe.writer_zone.as_deref();
    Ok(match *data_type {
        T::Boolean => numbers::booleans(source),
        T::Int8 => numbers::bytes(source),
        T::Int16 => numbers::integers(source, Values::Int16)?,
        T::Int32 => numbers::integers(source, Values::Int32)?,
        T::Int64 => numbers::integers(source, Values::Int64)?,
        T::Float32 => numbers::floats(source, f32::from_le_bytes, Values::Float32),
        T::Float64 => numbers::floats(source, f64::from_le_bytes, Values::Float64),
        T::Decimal { precision, scale } => Box::new(decimals::Decimals::new(source, precision, scale)?),
        T::Date => Box::new(times::Dates::new(source, rules.calendar(zone))?),
        T::Instant | T::Timestamp => {
            // A column of nulls needs no zone.
            let has_zone = *data_type == T::Timestamp && source.stripe.has_stream(source.id, StreamKind::Data);
            let clock = if has_zone { Clock::of_writer(zone, rules)? } else { Clock::UTC };
            Box::new(times::Timestamps::new(source, clock, rules.calendar(zone))?)
        }
        _ => Box::new(strings::Strings::new(source, data_type.is_text())?),
    })
}

/// The streams of one column.
struct Source<'a> {
    id: usize,
    stripe: &'a Stripe,
}

impl Source<'_> {
    fn stream(&self, kind: StreamKind) -> Stream {
        self.stripe.stream(self.id, kind)
    }

    fn integers(&self, kind: StreamKind, sign: Sign) -> Result<Runs<i64>> {
        let version = match self.stripe.encoding(self.id)? {
            EncodingKind::Direct | EncodingKind::Dictionary => RleVersion::V1,
            EncodingKind::DirectV2 | EncodingKind::DictionaryV2 => RleVersion::V2,
        };
        Ok(Runs::integers(self.stream(kind), version, sign))
    }

    /// The number of entries, if the column has a dictionary.
    fn dictionary_size(&self) -> Result<Option<usize>> {
        let encoding = self.stripe.encoding(self.id)?;
        let has_dictionary = matches!(encoding, EncodingKind::Dictionary | EncodingKind::DictionaryV2);
        Ok(has_dictionary.then(|| self.stripe.dictionary_size(self.id)))
    }
}

/// The sum of lengths, each of which must fit a Java `int`.
fn total_length(lengths: &[i64]) -> Result<u64> {
    let add = |(bits, sum): (i64, i64), length: &i64| (bits | length, sum.wrapping_add(*length));
    // Many at a time, since the sandbox checks its deadline in each turn of a loop.
    let (groups, rest) = lengths.as_chunks::<16>();
    let (bits, sum) = groups.iter().fold(rest.iter().fold((0, 0), add), |so_far, group| group.iter().fold(so_far, add));
    if i32::try_from(bits).is_ok_and(|bits| bits >= 0) {
        Ok(sum.cast_unsigned())
    } else {
        Err(damaged("a length is negative or over 2 GiB"))
    }
}
