//! Building a column, flat or nested, from the levels and values of its leaves.

use rowferry_sdk::{Bitmap, Column, Offsets, Reject, Result, Values};

use crate::damaged;
use crate::decode::convert::Converter;
use crate::decode::leaf::Stored;
use crate::decode::levels::Levels;
use crate::metadata::schema::{Node, Shape, Slots};

/// `leaves` gives those of `node` in order, all for the same rows.
pub fn assemble(
    node: &Node,
    leaves: &mut impl Iterator<Item = (Levels, Stored)>,
    rejects: &mut Vec<Reject>,
) -> Result<Column> {
    build(node, leaves, &mut Vec::new(), rejects)
}

/// Leaves the levels of the node's leaves at the end of `seen`.
fn build(
    node: &Node,
    leaves: &mut impl Iterator<Item = (Levels, Stored)>,
    seen: &mut Vec<Levels>,
    rejects: &mut Vec<Reject>,
) -> Result<Column> {
    let data_type = &node.data_type;
    if let Shape::Leaf(_, kind) = &node.shape {
        let (levels, stored) = leaves.next().ok_or_else(|| damaged("a leaf column is missing"))?;
        let validity = validity(node, &levels);
        let mut converter = Converter { data_type, validity: validity.as_ref(), rejects: Vec::new() };
        let values = converter.convert(kind, stored)?;
        rejects.extend(place_in_rows(converter.rejects, node.defined, &levels));
        seen.push(levels);
        return Ok(Column::new(data_type.clone(), validity, values)?);
    }

    let first_leaf = seen.len();
    let children = node.children.iter().map(|child| build(child, leaves, seen, rejects));
    let children = children.collect::<Result<Vec<_>>>()?;
    let (levels, others) = (&seen[first_leaf], &seen[first_leaf + 1..]);
    let inner = node.children[0].slots;
    // Every leaf repeats what is above it. If they differed, values would go to the wrong rows.
    if others.iter().any(|other| !outline(node, inner, other).eq(outline(node, inner, levels))) {
        return Err(damaged("its fields disagree on where its values are"));
    }
    let values = match node.shape {
        Shape::Struct => Values::Struct(children[0].len(), children),
        _ => Values::Repeated(offsets(node.slots, inner, levels)?, children),
    };
    Column::new(data_type.clone(), validity(node, levels), values).map_err(damaged)
}

/// The levels as far as they speak of `node`, whose children have the slots `inner`.
fn outline(node: &Node, inner: Slots, levels: &Levels) -> impl Iterator<Item = (i16, i16)> {
    let deepest = node.defined.max(inner.least_definition);
    let own = levels.starting_at(0).filter(move |&(_, repetition)| repetition <= inner.most_repetition);
    own.map(move |(definition, repetition)| (definition.min(deepest), repetition))
}

fn starts(slots: Slots, (definition, repetition): (i16, i16)) -> bool {
    definition >= slots.least_definition && repetition <= slots.most_repetition
}

/// None if no slot is null.
fn validity(node: &Node, levels: &Levels) -> Option<Bitmap> {
    let nulls = node.slots.least_definition..node.defined;
    let has_nulls = levels.definitions.iter().fold(false, |found, definition| found | nulls.contains(definition));
    let slots = levels.starting_at(0).filter(|&entry| starts(node.slots, entry));
    has_nulls.then(|| slots.map(|(definition, _)| definition >= node.defined).collect())
}

fn offsets(lists: Slots, items: Slots, levels: &Levels) -> Result<Offsets> {
    let (mut offsets, mut count) = (Vec::new(), 0_u32);
    for entry @ (_, repetition) in levels.starting_at(0) {
        let is_item = starts(items, entry);
        if starts(lists, entry) {
            offsets.push(count);
        } else if repetition == items.most_repetition
            && !(is_item && offsets.last().is_some_and(|&first| first < count))
        {
            return Err(damaged("a list goes on that has not begun"));
        }
        count += u32::from(is_item);
    }
    offsets.push(count);
    Offsets::new(offsets).map_err(damaged)
}

/// Turns the rejects' indexes among a leaf's values into rows.
fn place_in_rows(mut rejects: Vec<Reject>, defined: i16, levels: &Levels) -> Vec<Reject> {
    if !rejects.is_empty() {
        let (mut rows_of_values, mut rows) = (Vec::new(), 0);
        for (definition, repetition) in levels.starting_at(0) {
            rows += usize::from(repetition == 0);
            rows_of_values.extend((definition == defined).then(|| rows - 1));
        }
        rejects.iter_mut().for_each(|reject| reject.row = rows_of_values[reject.row]);
    }
    rejects
}
