//! The file's schema, laid out as Hive lays out its own.

use rowferry_sdk::{DataType, Error, Result, Schema};

use super::settings::Timestamps;
use super::thrift::Struct;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Physical {
    Boolean = 0,
    Int32 = 1,
    Int64 = 2,
    Int96 = 3,
    Float = 4,
    Double = 5,
    Bytes = 6,
    FixedBytes = 7,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repetition {
    Required = 0,
    Optional = 1,
    Repeated = 2,
}

/// The annotations that every reader knows.
#[derive(Clone, Copy)]
enum Converted {
    Utf8 = 0,
    Map = 1,
    MapKeyValue = 2,
    List = 3,
    Decimal = 5,
    Date = 6,
    TimestampMicros = 10,
}

/// A column that holds values.
pub struct Leaf {
    pub place: Place,
    pub data_type: DataType,
    pub physical: Physical,
}

#[derive(Clone, Default)]
pub struct Place {
    pub path: Vec<String>,
    pub max_definition: u8,
    pub max_repetition: u8,
}

#[derive(Default)]
pub struct Elements {
    /// Each a `SchemaElement`, parent first.
    pub encoded: Vec<Struct>,
    pub leaves: Vec<Leaf>,
}

pub fn elements(schema: &Schema, timestamps: Timestamps) -> Result<Elements> {
    let mut elements = Elements::default();
    elements.encoded.push(Struct::default().binary(4, "schema").i32(5, schema.len() as i32));
    for field in schema {
        elements
            .add(&Place::default(), &field.name, Repetition::Optional, &field.data_type, timestamps)
            .map_err(|error| error.within(format_args!("column {}", field.name)))?;
    }
    Ok(elements)
}

/// The fewest bytes that hold a decimal of this precision, with its sign.
pub fn decimal_bytes(precision: u8) -> usize {
    (10_u128.pow(precision.into()).ilog2() as usize + 2).div_ceil(8)
}

impl Place {
    fn below(&self, name: &str, repetition: Repetition) -> Self {
        Self {
            path: [&self.path[..], &[name.into()]].concat(),
            max_definition: self.max_definition + u8::from(repetition != Repetition::Required),
            max_repetition: self.max_repetition + u8::from(repetition == Repetition::Repeated),
        }
    }
}

impl Elements {
    fn add(&mut self, at: &Place, name: &str, how: Repetition, of: &DataType, timestamps: Timestamps) -> Result<()> {
        use Repetition::{Optional, Repeated, Required};
        match of {
            DataType::List(item) => {
                let list = self.add_group(at, name, how, 1, Some(Converted::List));
                let bag = self.add_group(&list, "bag", Repeated, 1, None);
                self.add(&bag, "array_element", Optional, item, timestamps)
            }
            DataType::Map(key, value) => {
                let map = self.add_group(at, name, how, 1, Some(Converted::Map));
                let entry = self.add_group(&map, "map", Repeated, 2, Some(Converted::MapKeyValue));
                self.add(&entry, "key", Required, key, timestamps)?;
                self.add(&entry, "value", Optional, value, timestamps)
            }
            DataType::Struct(fields) if !fields.is_empty() => {
                let group = self.add_group(at, name, how, fields.len(), None);
                fields
                    .iter()
                    .try_for_each(|field| self.add(&group, &field.name, Optional, &field.data_type, timestamps))
            }
            _ => self.add_leaf(at.below(name, how), name, how, of, timestamps),
        }
    }

    fn add_group(&mut self, at: &Place, name: &str, how: Repetition, size: usize, kind: Option<Converted>) -> Place {
        let element = Struct::default().i32(3, how as i32).binary(4, name).i32(5, size as i32);
        self.encoded.push(element.maybe(kind, |element, kind| element.i32(6, kind as i32)));
        at.below(name, how)
    }

    fn add_leaf(&mut self, place: Place, name: &str, how: Repetition, of: &DataType, times: Timestamps) -> Result<()> {
        use DataType as T;
        let (physical, converted) = match of {
            T::Boolean => (Physical::Boolean, None),
            T::Int8 | T::Int16 | T::Int32 => (Physical::Int32, None),
            T::Int64 => (Physical::Int64, None),
            T::Float32 => (Physical::Float, None),
            T::Float64 => (Physical::Double, None),
            T::Decimal { .. } => (Physical::FixedBytes, Some(Converted::Decimal)),
            T::Text | T::Varchar(_) | T::Char(_) => (Physical::Bytes, Some(Converted::Utf8)),
            T::Binary => (Physical::Bytes, None),
            T::Date => (Physical::Int32, Some(Converted::Date)),
            T::Timestamp if times != Timestamps::Micros => (Physical::Int96, None),
            T::Timestamp => (Physical::Int64, None),
            T::Instant => (Physical::Int64, Some(Converted::TimestampMicros)),
            _ => return Err(Error::new(format!("Parquet has no {of}; write ORC, or leave the column out"))),
        };
        let decimal = if let T::Decimal { precision, scale } = *of { Some((precision, scale)) } else { None };
        let element = Struct::default()
            .i32(1, physical as i32)
            .maybe(decimal, |element, (precision, _)| element.i32(2, decimal_bytes(precision) as i32))
            .i32(3, how as i32)
            .binary(4, name)
            .maybe(converted, |element, converted| element.i32(6, converted as i32))
            .maybe(decimal, |element, (precision, scale)| element.i32(7, scale.into()).i32(8, precision.into()))
            .maybe(logical_type(of, physical), |element, logical| element.nested(10, logical));
        self.encoded.push(element);
        self.leaves.push(Leaf { place, data_type: of.clone(), physical });
        Ok(())
    }
}

/// The newer annotation, where the older will not do. Hive 1.2 fails on a filter of an integer that has the older.
fn logical_type(of: &DataType, physical: Physical) -> Option<Struct> {
    let empty = Struct::default;
    match (of, physical) {
        (DataType::Int8, _) => Some(empty().nested(10, empty().i8(1, 8).bool(2, true))),
        (DataType::Int16, _) => Some(empty().nested(10, empty().i8(1, 16).bool(2, true))),
        (DataType::Timestamp | DataType::Instant, Physical::Int64) => {
            let micros = empty().nested(2, empty());
            Some(empty().nested(8, empty().bool(1, *of == DataType::Instant).nested(2, micros)))
        }
        _ => None,
    }
}
