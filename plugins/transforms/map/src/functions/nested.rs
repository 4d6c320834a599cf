//! Reaching into arrays, maps and structs.

use std::cmp::Ordering;

use rowferry_sdk::{Context, DataType as T, Error, Nested, Result, Value};

use super::Parameter::*;
use super::{Function, count, function};
use crate::cast::cast;
use crate::expression::{Call, Expr};
use crate::names::unknown;
use crate::values::{compare, is_exact, is_float, is_number};

pub const ALL: &[Function] = &[
    function(&["size"], &[Any], |call| match call.type_of(0) {
        T::List(_) | T::Map(..) => call.seeing_nulls(T::Int32, (), |row, ()| match row.get(0) {
            Value::Nested(Nested::List { rows, .. } | Nested::Map { rows, .. }) => Ok(count(rows.len())),
            _ => Ok(Value::Int(-1)),
        }),
        other => Err(Error::new(format!("an array or a map is wanted, not {other}"))),
    }),
    function(&["array_contains"], &[Any, Any], |mut call| {
        let T::List(item) = call.type_of(0).clone() else {
            return Err(Error::new(format!("an array is wanted, not {}", call.type_of(0))));
        };
        let sought = sought(call.arguments.remove(1), &item, call.context)?;
        call.arguments.push(sought);
        call.seeing_nulls(T::Boolean, (), |row, ()| {
            let Value::Nested(Nested::List { items, mut rows }) = row.get(0) else { return Ok(Value::Boolean(false)) };
            Ok(Value::Boolean(rows.any(|item| compare(&items.get(item), &row.get(1)) == Some(Ordering::Equal))))
        })
    }),
];

/// `address.city`
pub fn member(whole: Expr, name: &str, context: &Context) -> Result<Expr> {
    let T::Struct(fields) = &whole.data_type else {
        return Err(Error::new(format!("{} has no members; only a struct has", whole.data_type)));
    };
    let Some(position) = fields.iter().position(|field| field.is_named(name)) else {
        return Err(unknown("member", name, fields.iter().map(|field| field.name.as_str())));
    };
    let data_type = fields[position].data_type.clone();
    Call::new([whole], context).strict(data_type, move |row| match row.get(0) {
        Value::Nested(Nested::Struct { members, row, .. }) => Ok(members[position].get(row)),
        _ => Ok(Value::Null),
    })
}

/// `tags[0]` or `labels['key']`, which is NULL if there is none.
pub fn item(whole: Expr, index: Expr, context: &Context) -> Result<Expr> {
    let (index, data_type) = match &whole.data_type {
        T::List(item) => (Integer.convert(index, context)?, T::clone(item)),
        T::Map(key, value) => (sought(index, key, context)?, T::clone(value)),
        other => return Err(Error::new(format!("{other} has no items; only an array or a map takes []"))),
    };
    Call::new([whole, index], context).strict(data_type, |row| {
        let found = match row.get(0) {
            Value::Nested(Nested::List { items, mut rows }) => {
                usize::try_from(row.int(1)).ok().and_then(|index| rows.nth(index)).map(|item| items.get(item))
            }
            Value::Nested(Nested::Map { keys, values, mut rows }) => {
                let is_it = |&key: &usize| compare(&keys.get(key), &row.get(1)) == Some(Ordering::Equal);
                rows.find(is_it).map(|entry| values.get(entry))
            }
            _ => None,
        };
        Ok(found.unwrap_or(Value::Null))
    })
}

/// Gives a value the type of those that it is sought among, where that cannot round or cut it.
fn sought(value: Expr, among: &T, context: &Context) -> Result<Expr> {
    let scale = |data_type: &T| if let T::Decimal { scale, .. } = data_type { *scale } else { 0 };
    let given = &value.data_type;
    let data_type = match among {
        _ if among.is_nested() || *among == T::Json => None,
        _ if among.is_text() && given.is_text() => Some(&T::Text),
        T::Int8 | T::Int16 | T::Int32 if given.widens_to(&T::Int64) => Some(&T::Int64),
        _ if is_exact(among) && is_exact(given) && scale(given) <= scale(among) => Some(among),
        _ => (given == among || value.is_bare_null() || is_float(among) && is_number(given)).then_some(among),
    };
    let data_type = data_type.ok_or_else(|| Error::new(format!("{given} cannot be sought among {among}; use CAST")))?;
    cast(value, data_type, context)
}
