//! The file's types as ours, with the levels that place each value.
//!
//! Only leaves are stored. Each entry of a leaf has a definition level, which counts the optional
//! and repeated fields above it that are there, and a repetition level, which says in which list
//! it starts a new item (0 for a new row).

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::schema::types::Type;
use rowferry_sdk::{DataType, Error, Field, MAX_DEPTH, MAX_FIELDS, Result};

use crate::metadata::kind::{self, Kind};
use crate::metadata::thrift::{too_deep, too_wide};
use crate::time::rules::TimeRules;

/// Picks the entries that start an item of some list, or that start a row.
#[derive(Clone, Copy, Default)]
pub struct Slots {
    pub least_definition: i16,
    pub most_repetition: i16,
}

#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub data_type: DataType,
    /// The entries at which it has a value or a null.
    pub slots: Slots,
    /// The definition level from which it is not null.
    pub defined: i16,
    pub shape: Shape,
    pub children: Vec<Node>,
}

#[derive(Clone)]
pub enum Shape {
    /// With its place among the file's leaves.
    Leaf(usize, Kind),
    Struct,
    /// A list or a map.
    Repeated,
    /// With what it is. It is listed as binary, and cannot be read.
    Unsupported(String),
}

impl Node {
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone())
    }

    /// Calls `visit` for the nodes at and below this one that have no children, with their depth below it.
    pub fn visit_ends<'a>(&'a self, depth: usize, visit: &mut impl FnMut(&'a Self, usize)) {
        if self.children.is_empty() {
            visit(self, depth);
        }
        self.children.iter().for_each(|child| child.visit_ends(depth + 1, visit));
    }

    fn count(&self) -> usize {
        1 + self.children.iter().map(Self::count).sum::<usize>()
    }
}

pub fn columns(root: &Type, rules: &TimeRules) -> Result<Vec<Node>> {
    let columns = Builder { rules, leaves: 0 }.members(root, Place::default());
    let mut depth = 0;
    columns.iter().for_each(|column| column.visit_ends(1, &mut |_, own| depth = depth.max(own)));
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    if columns.iter().map(Node::count).sum::<usize>() > MAX_FIELDS { Err(too_wide()) } else { Ok(columns) }
}

/// The column or struct member at `path`, under its full name. Its levels tell where a struct above it is null.
pub fn find(columns: &[Node], path: &[usize]) -> Result<Node> {
    let missing = || Error::new(format!("the file has no column at {path:?}"));
    let (mut members, mut found, mut names) = (columns, None, Vec::new());
    for &position in path {
        let node = members.get(position).ok_or_else(missing)?;
        members = if matches!(node.shape, Shape::Struct) { &node.children } else { &[] };
        names.push(node.name.as_str());
        found = Some(node);
    }
    Ok(Node { name: names.join("."), ..found.ok_or_else(missing)?.clone() })
}

#[derive(Clone, Copy, Default)]
struct Place {
    slots: Slots,
    defined: i16,
}

impl Place {
    /// Inside a repeated field.
    fn of_items(self) -> Self {
        let defined = self.defined + 1;
        Self { slots: Slots { least_definition: defined, most_repetition: self.slots.most_repetition + 1 }, defined }
    }

    fn node(self, stored: &Type, data_type: DataType, shape: Shape, children: Vec<Node>) -> Node {
        Node { name: stored.name().into(), data_type, slots: self.slots, defined: self.defined, shape, children }
    }

    fn list(self, stored: &Type, item: Node) -> Node {
        self.node(stored, DataType::List(item.data_type.clone().into()), Shape::Repeated, vec![item])
    }

    fn unsupported(self, stored: &Type, what: impl Into<String>) -> Node {
        self.node(stored, DataType::Binary, Shape::Unsupported(what.into()), Vec::new())
    }
}

struct Builder<'a> {
    rules: &'a TimeRules,
    /// How many have been passed.
    leaves: usize,
}

impl Builder<'_> {
    fn members(&mut self, group: &Type, place: Place) -> Vec<Node> {
        group.get_fields().iter().map(|member| self.field(member, place)).collect()
    }

    fn field(&mut self, stored: &Type, place: Place) -> Node {
        match stored.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(stored, place),
            Repetition::OPTIONAL => self.value(stored, Place { defined: place.defined + 1, ..place }),
            Repetition::REPEATED => place.list(stored, self.value(stored, place.of_items())),
        }
    }

    /// One value of a field, whose own repetition `place` already counts.
    fn value(&mut self, stored: &Type, place: Place) -> Node {
        if stored.is_primitive() {
            self.leaves += 1;
            return match kind::of(stored, self.rules) {
                Ok((data_type, kind)) => place.node(stored, data_type, Shape::Leaf(self.leaves - 1, kind), Vec::new()),
                Err(what) => place.unsupported(stored, what),
            };
        }
        let info = stored.get_basic_info();
        let repeated = match stored.get_fields() {
            [only] if is_repeated(only) => Some(&**only),
            _ => None,
        };
        let logical = info.logical_type_ref();
        match (logical.map_or(info.converted_type(), |logical| Some(logical.clone()).into()), repeated) {
            (ConvertedType::LIST, Some(repeated)) => place.list(stored, self.item(stored, repeated, place.of_items())),
            // Old writers put MAP_KEY_VALUE where MAP belongs.
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, Some(entries)) if entries.is_group() => {
                self.map(stored, entries, place)
            }
            (annotation, _) => {
                let members = self.members(stored, place);
                match (annotation, logical) {
                    _ if members.is_empty() => place.unsupported(stored, "a group with no fields"),
                    (ConvertedType::NONE | ConvertedType::MAP_KEY_VALUE, None) => {
                        let fields = members.iter().map(Node::field).collect();
                        place.node(stored, DataType::Struct(fields), Shape::Struct, members)
                    }
                    (_, Some(LogicalType::Variant(_))) => place.unsupported(stored, "VARIANT"),
                    (ConvertedType::NONE, _) => place.unsupported(stored, "a group of an unknown logical type"),
                    _ => place.unsupported(stored, format!("a malformed {annotation}")),
                }
            }
        }
    }

    /// The format's rules for lists of every age: the repeated field is either the item or a wrapper around it.
    fn item(&mut self, list: &Type, repeated: &Type, place: Place) -> Node {
        let is_named_as_item =
            repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(list.name());
        if repeated.is_group()
            && let [item] = repeated.get_fields()
            && !is_repeated(item)
            && !is_named_as_item
        {
            return self.field(item, place);
        }
        self.value(repeated, place)
    }

    fn map(&mut self, stored: &Type, entries: &Type, place: Place) -> Node {
        let mut members = self.members(entries, place.of_items());
        match &members[..] {
            [key, value] => {
                let data_type = DataType::Map(key.data_type.clone().into(), value.data_type.clone().into());
                place.node(stored, data_type, Shape::Repeated, members)
            }
            [_keys] => place.list(stored, members.remove(0)),
            _ => place.unsupported(stored, "a malformed MAP"),
        }
    }
}

fn is_repeated(stored: &Type) -> bool {
    stored.get_basic_info().repetition() == Repetition::REPEATED
}
