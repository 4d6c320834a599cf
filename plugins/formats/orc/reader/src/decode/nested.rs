//! Structs, lists, maps and unions: how their slots map to those of the columns below.

use rowferry_sdk::{DataType, Offsets, Reject, Result, Values};

use super::{Decoder, Presence, Source, total_length};
use crate::damaged;
use crate::encoding::{Runs, Sign};
use crate::metadata::messages::StreamKind;
use crate::metadata::types::Node;

/// A nested column's own streams.
pub struct Shape {
    kind: Kind,
    children: usize,
}

enum Kind {
    Struct,
    /// A list or a map, with the number of items in each.
    Repeated(Runs<i64>),
    Union(Runs<u8>),
}

/// The shape of one batch, still without the columns below.
pub enum Frame {
    Struct,
    Repeated(Offsets),
    Union(Vec<u8>, Vec<Presence>),
}

impl Shape {
    pub(super) fn new(node: &Node, source: &Source) -> Result<Self> {
        let kind = match node.data_type {
            DataType::Struct(_) => Kind::Struct,
            DataType::Union(_) => Kind::Union(Runs::bytes(source.stream(StreamKind::Data))),
            _ => Kind::Repeated(source.integers(StreamKind::Length, Sign::Unsigned)?),
        };
        Ok(Self { kind, children: node.children.len() })
    }

    pub fn slot_bytes(&self) -> u64 {
        if matches!(self.kind, Kind::Repeated(_)) { 4 } else { 1 }
    }

    /// For each column below, the slots that the next `slots` give it, and how many of those are
    /// inside one of the `values`.
    pub fn child_sizes(&mut self, slots: usize, values: usize) -> Result<Vec<(usize, usize)>> {
        Ok(match &mut self.kind {
            Kind::Struct => vec![(slots, values); self.children],
            Kind::Repeated(lengths) => {
                // Any number that has to be cut is beyond every budget.
                let items = total_length(lengths.peek(values)?)?.min(u32::MAX.into()) as usize;
                vec![(items, items); self.children]
            }
            Kind::Union(tags) => {
                let mut sizes = vec![(slots, 0); self.children];
                for &tag in tags.peek(values)? {
                    sizes.get_mut(usize::from(tag)).ok_or_else(|| damaged("a union's tag names no variant"))?.1 += 1;
                }
                sizes
            }
        })
    }

    pub fn read(&mut self, presence: &Presence) -> Result<Frame> {
        Ok(match &mut self.kind {
            Kind::Struct => Frame::Struct,
            Kind::Repeated(lengths) => {
                let lengths = lengths.take(presence.values())?;
                total_length(lengths)?;
                Frame::Repeated(presence.offsets(&Vec::from_iter(lengths.iter().map(|&length| length as u32)))?)
            }
            Kind::Union(tags) => {
                let tags = tags.take(presence.values())?;
                let variants = (0..self.children).map(|variant| {
                    presence.narrow(&tags.iter().map(|&tag| usize::from(tag) == variant).collect::<Vec<_>>())
                });
                Frame::Union(presence.spread(tags.to_vec()), variants.collect())
            }
        })
    }

    pub fn is_finished(&mut self) -> Result<bool> {
        match &mut self.kind {
            Kind::Struct => Ok(true),
            Kind::Repeated(lengths) => lengths.is_finished(),
            Kind::Union(tags) => tags.is_finished(),
        }
    }
}

impl Frame {
    /// Reads the columns below.
    pub fn fill(self, presence: &Presence, children: &mut [Decoder], rejects: &mut Vec<Reject>) -> Result<Values> {
        let children = children.iter_mut();
        Ok(match self {
            Self::Struct => {
                let members = children.map(|member| member.read(presence, rejects));
                Values::Struct(presence.slots(), members.collect::<Result<_>>()?)
            }
            Self::Union(tags, presences) => {
                let variants = children.zip(&presences).map(|(variant, presence)| variant.read(presence, rejects));
                Values::Union(tags, variants.collect::<Result<_>>()?)
            }
            Self::Repeated(offsets) => {
                let (items, earlier) = (Presence::all(offsets.end()), rejects.len());
                let columns = children.map(|child| child.read(&items, rejects)).collect::<Result<_>>()?;
                for reject in &mut rejects[earlier..] {
                    reject.row = offsets.as_slice()[1..].partition_point(|&end| end as usize <= reject.row);
                }
                Values::Repeated(offsets, columns)
            }
        })
    }
}
