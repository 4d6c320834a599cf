//! The file's tree of types.

use rowferry_sdk::{DataType, Error, Field, MAX_DEPTH, MAX_FIELDS, Result, Schema};

use crate::damaged;
use crate::metadata::messages::{Type, TypeKind};

const MAX_DECIMAL_DIGITS: u32 = 38;
/// Hive 0.11 declared no precision. Later versions of Hive read such a column as this.
const UNDECLARED_DECIMAL: DataType = DataType::Decimal { precision: 38, scale: 18 };
/// What Hive would call the only column of a file whose root is not a struct.
const LONE_COLUMN: &str = "_col0";

/// A column as ORC counts them: the root, and every type nested in it.
pub struct Node {
    /// Its place in the footer's list, by which a stripe's streams name it.
    pub id: usize,
    /// Such as `address.city`. The items of a list share the list's.
    path: String,
    pub data_type: DataType,
    pub children: Vec<Node>,
}

impl Node {
    /// The root of the footer's types.
    pub fn tree(types: &[Type]) -> Result<Self> {
        let has_columns = types.first().is_some_and(|root| root.kind == TypeKind::Struct as i32);
        if types.len() - usize::from(has_columns) > MAX_FIELDS {
            return Err(too_complex(format!("has over {MAX_FIELDS} fields")));
        }
        let (path, depth) = if has_columns { ("", 0) } else { (LONE_COLUMN, 1) };
        let mut next_id = 0;
        let root = Self::build(types, &mut next_id, path.into(), depth)?;
        if next_id == types.len() { Ok(root) } else { Err(damaged("the footer has types that belong to no column")) }
    }

    /// The format numbers types parent first. Insisting on that rules out cycles and shared children.
    fn build(types: &[Type], next_id: &mut usize, path: String, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(too_complex(format!("nests over {MAX_DEPTH} deep")));
        }
        let id = *next_id;
        *next_id += 1;
        let declared = types.get(id).ok_or_else(|| damaged(format_args!("the footer lacks type {id}")))?;
        let mut children = Vec::new();
        for (index, &child) in declared.subtypes.iter().enumerate() {
            if child as usize != *next_id {
                return Err(damaged("the footer's types do not form a tree"));
            }
            let child_path = match declared.field_names.get(index) {
                Some(name) if path.is_empty() => name.clone(),
                Some(name) => format!("{path}.{name}"),
                None => path.clone(),
            };
            children.push(Self::build(types, next_id, child_path, depth + 1)?);
        }
        let data_type = data_type(declared, &children).filter(|data_type| data_type.check().is_ok());
        let data_type = data_type.ok_or_else(|| damaged(format_args!("column {path} has no valid ORC type")))?;
        Ok(Self { id, path, data_type, children })
    }

    /// For messages.
    pub fn name(&self) -> &str {
        if self.path.is_empty() { "(root)" } else { &self.path }
    }

    /// The file's columns, if this is its root.
    pub fn schema(&self) -> Schema {
        match &self.data_type {
            DataType::Struct(fields) => fields.clone(),
            lone => vec![Field::new(LONE_COLUMN, lone.clone())],
        }
    }

    /// This node and all below it.
    pub fn subtree(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::subtree)).collect()
    }

    /// Follows a path of the schema from the root.
    pub fn find(&self, path: &[usize]) -> Result<Projection<'_>> {
        let is_struct = |node: &Self| matches!(node.data_type, DataType::Struct(_));
        let missing = || Error::new(format!("the file has no column at position {path:?}"));
        let steps = match path {
            [0] if !is_struct(self) => &[],
            [] => return Err(missing()),
            steps => steps,
        };
        let mut found = Projection { structs: Vec::new(), column: self };
        for &step in steps {
            let parent = found.column;
            found.structs.push(parent);
            found.column = parent.children.get(step).filter(|_| is_struct(parent)).ok_or_else(missing)?;
        }
        Ok(found)
    }
}

/// A wanted column, and the structs around it from the outermost in.
pub struct Projection<'a> {
    pub structs: Vec<&'a Node>,
    pub column: &'a Node,
}

impl Projection<'_> {
    /// The ids of the columns whose streams it needs.
    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.structs.iter().copied().chain(self.column.subtree()).map(|node| node.id)
    }
}

fn data_type(declared: &Type, children: &[Node]) -> Option<DataType> {
    use TypeKind as K;
    let owned = |node: &Node| node.data_type.clone();
    Some(match (K::try_from(declared.kind).ok()?, children) {
        (K::Boolean, []) => DataType::Boolean,
        (K::Byte, []) => DataType::Int8,
        (K::Short, []) => DataType::Int16,
        (K::Int, []) => DataType::Int32,
        (K::Long, []) => DataType::Int64,
        (K::Float, []) => DataType::Float32,
        (K::Double, []) => DataType::Float64,
        (K::String, []) => DataType::Text,
        (K::Varchar | K::Char, []) if declared.maximum_length == 0 => DataType::Text,
        (K::Varchar, []) => DataType::Varchar(declared.maximum_length),
        (K::Char, []) => DataType::Char(declared.maximum_length),
        (K::Binary, []) => DataType::Binary,
        (K::Date, []) => DataType::Date,
        (K::Timestamp, []) => DataType::Timestamp,
        (K::TimestampInstant, []) => DataType::Instant,
        (K::Decimal, []) if declared.precision == 0 => UNDECLARED_DECIMAL,
        (K::Decimal, []) if declared.precision <= MAX_DECIMAL_DIGITS => {
            DataType::Decimal { precision: declared.precision as u8, scale: declared.scale.try_into().ok()? }
        }
        (K::List, [item]) => DataType::List(owned(item).into()),
        (K::Map, [key, value]) => DataType::Map(owned(key).into(), owned(value).into()),
        (K::Struct, members) if members.len() == declared.field_names.len() => DataType::Struct(
            declared.field_names.iter().zip(members).map(|(name, member)| Field::new(name, owned(member))).collect(),
        ),
        (K::Union, variants) => DataType::Union(variants.iter().map(owned).collect()),
        _ => return None,
    })
}

fn too_complex(how: String) -> Error {
    Error::new(format!("the file's schema {how}; copy the columns that you need to a simpler table"))
}
