//! Column types.

use crate::{Decimal, Invalid, invalid};

/// How deep types may nest.
pub const MAX_DEPTH: usize = 64;
/// How many fields a schema may have, nested ones included.
pub const MAX_FIELDS: usize = 100_000;

/// The columns of a table, in order.
pub type Schema = Vec<Field>;

/// A named column, or a member of a nested type. Any field may hold nulls.
///
/// It parses from and prints as Hive's spelling, such as `tags array<string>`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// As the source spells it.
    pub name: String,
    /// The type of its values.
    pub data_type: DataType,
}

impl Field {
    /// A field of that name and type.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type }
    }

    /// Columns meet by name, ignoring case, as in Hive and MySQL.
    pub fn is_named(&self, name: &str) -> bool {
        same_name(&self.name, name)
    }
}

/// Whether two column names are the same but for case.
pub fn same_name(a: &str, b: &str) -> bool {
    let lower = |name| str::chars(name).flat_map(char::to_lowercase);
    lower(a).eq(lower(b))
}

/// The type of a column. It parses from and prints as Hive's spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum DataType {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// Up to 76 digits, `scale` of them after the point.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    /// Text declared with a greatest length. The length describes the source; nothing enforces it.
    Varchar(u32),
    /// Text declared with a fixed length.
    Char(u32),
    Binary,
    /// The text of one JSON value.
    Json,
    /// A field of 1 to 64 bits.
    Bit(u8),
    Date,
    /// A time of day, or a signed span.
    Time,
    /// A wall-clock time in no zone.
    Timestamp,
    /// A point in time.
    Instant,
    List(Box<DataType>),
    /// Keys, then values.
    Map(Box<DataType>, Box<DataType>),
    Struct(Vec<Field>),
    Union(Vec<DataType>),
}

impl DataType {
    /// Whether this is a list, map, struct or union.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(..) | Self::Struct(_) | Self::Union(_))
    }

    /// Whether this is text, with or without a declared length.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Char(_))
    }

    /// The least and greatest value of an integer type.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        Some(match self {
            Self::Int8 => (i8::MIN.into(), i8::MAX.into()),
            Self::Int16 => (i16::MIN.into(), i16::MAX.into()),
            Self::Int32 => (i32::MIN.into(), i32::MAX.into()),
            Self::Int64 => (i64::MIN.into(), i64::MAX.into()),
            Self::UInt8 => (0, u8::MAX.into()),
            Self::UInt16 => (0, u16::MAX.into()),
            Self::UInt32 => (0, u32::MAX.into()),
            Self::UInt64 => (0, u64::MAX.into()),
            _ => return None,
        })
    }

    /// The types directly below a nested type.
    pub fn children(&self) -> Vec<&DataType> {
        match self {
            Self::List(item) => vec![item],
            Self::Map(key, value) => vec![key, value],
            Self::Struct(fields) => fields.iter().map(|field| &field.data_type).collect(),
            Self::Union(variants) => variants.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Checks this type's own parameters, not those of the types below it.
    pub fn check(&self) -> Result<(), Invalid> {
        match *self {
            Self::Decimal { precision, scale }
                if !(1..=Decimal::MAX_DIGITS).contains(&precision) || scale > precision =>
            {
                Err(invalid!("{self} needs a precision of 1 to 76, and a scale no larger"))
            }
            Self::Bit(bits) if !(1..=64).contains(&bits) => Err(invalid!("{self} needs 1 to 64 bits")),
            Self::Union(ref variants) if !(1..=256).contains(&variants.len()) => {
                Err(invalid!("a union needs 1 to 256 variants"))
            }
            _ => Ok(()),
        }
    }
}
