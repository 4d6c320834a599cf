//! Thrift's binary protocol, as a tree of values. Fields that nobody asks for are simply never looked at,
//! which is what lets one client serve every version of Hive.

pub(crate) mod decode;
pub(crate) mod encode;
#[cfg(test)]
mod tests;

use crate::error::{Error, Result};

mod tag {
    pub const STOP: u8 = 0;
    pub const BOOL: u8 = 2;
    pub const BYTE: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const I16: u8 = 6;
    pub const I32: u8 = 8;
    pub const I64: u8 = 10;
    pub const BINARY: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const MAP: u8 = 13;
    pub const SET: u8 = 14;
    pub const LIST: u8 = 15;
}

/// The first two bytes of every message.
pub const VERSION: [u8; 2] = [0x80, 0x01];

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub name: String,
    pub kind: u8,
    pub sequence: i32,
    pub body: Struct,
}

impl Message {
    pub const CALL: u8 = 1;
    pub const REPLY: u8 = 2;
    pub const EXCEPTION: u8 = 3;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Byte(u8),
    /// Its bits.
    Double(u64),
    I16(i16),
    I32(i32),
    I64(i64),
    Binary(Vec<u8>),
    Struct(Struct),
    /// The tags of keys and of values, and the entries.
    Map(u8, u8, Vec<(Value, Value)>),
    /// The items' tag, and the items. A set is read as a list.
    List(u8, Vec<Value>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Struct(pub Vec<(i16, Value)>);

impl Struct {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(mut self, id: i16, value: impl ToValue) -> Self {
        self.0.push((id, value.to_value()));
        self
    }

    /// In place of what the field has.
    pub fn with_new(mut self, id: i16, value: impl ToValue) -> Self {
        self.0.retain(|field| field.0 != id);
        self.with(id, value)
    }

    pub fn with_optional(self, id: i16, value: Option<impl ToValue>) -> Self {
        if let Some(value) = value { self.with(id, value) } else { self }
    }

    /// Field `id`, which errors call `name`.
    pub fn get<'a, T: FromValue<'a>>(&'a self, id: i16, name: &str) -> Result<T> {
        self.optional(id, name)?.ok_or_else(|| Error::Malformed(format!("`{name}` is missing")))
    }

    pub fn optional<'a, T: FromValue<'a>>(&'a self, id: i16, name: &str) -> Result<Option<T>> {
        let Some((_, value)) = self.0.iter().find(|field| field.0 == id) else { return Ok(None) };
        T::from_value(value).map(Some).ok_or_else(|| Error::Malformed(format!("`{name}` has an unexpected type")))
    }

    pub fn or_default<'a, T: FromValue<'a> + Default>(&'a self, id: i16, name: &str) -> Result<T> {
        Ok(self.optional(id, name)?.unwrap_or_default())
    }
}

pub trait ToValue {
    const TAG: u8;
    fn to_value(self) -> Value;
}

pub trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Option<Self>;
}

macro_rules! conversions {
    ($($type:ty: $variant:ident, $tag:ident;)*) => {$(
        impl ToValue for $type {
            const TAG: u8 = tag::$tag;
            fn to_value(self) -> Value {
                Value::$variant(self)
            }
        }

        impl FromValue<'_> for $type {
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(*inner) } else { None }
            }
        }
    )*};
}

conversions! {
    bool: Bool, BOOL;
    i16: I16, I16;
    i32: I32, I32;
    i64: I64, I64;
}

impl ToValue for &str {
    const TAG: u8 = tag::BINARY;
    fn to_value(self) -> Value {
        Value::Binary(self.into())
    }
}

impl ToValue for Struct {
    const TAG: u8 = tag::STRUCT;
    fn to_value(self) -> Value {
        Value::Struct(self)
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    const TAG: u8 = tag::LIST;
    fn to_value(self) -> Value {
        Value::List(T::TAG, self.into_iter().map(T::to_value).collect())
    }
}

/// A map's entries, in the order of the wire.
#[derive(Default)]
pub struct Map<K, V>(pub Vec<(K, V)>);

impl<K: ToValue, V: ToValue> ToValue for Map<K, V> {
    const TAG: u8 = tag::MAP;
    fn to_value(self) -> Value {
        Value::Map(K::TAG, V::TAG, self.0.into_iter().map(|(key, value)| (key.to_value(), value.to_value())).collect())
    }
}

impl<'a> FromValue<'a> for &'a [u8] {
    fn from_value(value: &'a Value) -> Option<Self> {
        if let Value::Binary(bytes) = value { Some(bytes) } else { None }
    }
}

impl<'a> FromValue<'a> for &'a str {
    fn from_value(value: &'a Value) -> Option<Self> {
        str::from_utf8(FromValue::from_value(value)?).ok()
    }
}

impl FromValue<'_> for String {
    fn from_value(value: &Value) -> Option<Self> {
        <&str>::from_value(value).map(Self::from)
    }
}

impl<'a> FromValue<'a> for &'a Struct {
    fn from_value(value: &'a Value) -> Option<Self> {
        if let Value::Struct(fields) = value { Some(fields) } else { None }
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: &'a Value) -> Option<Self> {
        let Value::List(_, items) = value else { return None };
        items.iter().map(T::from_value).collect()
    }
}

impl<'a, K: FromValue<'a>, V: FromValue<'a>> FromValue<'a> for Map<K, V> {
    fn from_value(value: &'a Value) -> Option<Self> {
        let Value::Map(_, _, entries) = value else { return None };
        let entries = entries.iter().map(|(key, value)| Some((K::from_value(key)?, V::from_value(value)?)));
        entries.collect::<Option<_>>().map(Map)
    }
}
