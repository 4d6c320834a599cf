//! One schema for all the parts.

use rowferry_columns::{DataType, Field, Schema, same_name};
use rowferry_core::{Result, error};

use super::part::Part;

/// The first part's names, made distinct, with types that hold every part's values.
pub fn unite(parts: &[Part]) -> Result<Schema> {
    let Some(first) = parts.first() else { return Ok(Schema::new()) };
    let mut types = Vec::from_iter(first.columns.iter().map(|_| None::<DataType>));
    for part in parts {
        let differs = |how: String| {
            part.locate(error!("the columns of {} do not agree with those of {}: {how}", part.name, first.name))
        };
        if part.columns.len() != first.columns.len() {
            let (found, wanted) = (part.columns.len(), first.columns.len());
            return Err(differs(format!("it has {found}, not {wanted}; list the ones that they share")));
        }
        for (at, ((name, own), (first_name, _))) in part.columns.iter().zip(&first.columns).enumerate() {
            let is_misplaced = || first.columns.iter().any(|(other, _)| same_name(other, name));
            if !same_name(name, first_name) && (part.has_all_columns || is_misplaced()) {
                let number = at + 1;
                return Err(differs(format!("column {number} is {name}, not {first_name}; list them in one order")));
            }
            types[at] = match (&types[at], own) {
                (Some(so_far), Some(own)) => Some(
                    wider(so_far, own)
                        .ok_or_else(|| differs(format!("{name} is {own}, not {so_far}; CAST it to one type")))?,
                ),
                (one, other) => one.clone().or(other.clone()),
            };
        }
    }

    let mut schema = Schema::new();
    for (at, ((name, _), data_type)) in first.columns.iter().zip(types).enumerate() {
        let mut unique = if name.trim().is_empty() { format!("_col{at}") } else { name.clone() };
        let is_taken = |unique: &str| {
            schema.iter().any(|field| field.is_named(unique))
                || unique != name && first.columns.iter().any(|(other, _)| same_name(other, unique))
        };
        let mut number = 1;
        while is_taken(&unique) {
            number += 1;
            unique = format!("{name}_{number}");
        }
        schema.push(Field::new(unique, data_type.unwrap_or(DataType::Text)));
    }
    Ok(schema)
}

/// The narrowest type that holds the values of both.
fn wider(one: &DataType, other: &DataType) -> Option<DataType> {
    use DataType as T;
    let digits = |data_type: &DataType| match *data_type {
        T::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => data_type.integer_range().map(|(_, greatest)| (greatest.ilog10() as u8 + 1, 0)),
    };
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (T::Varchar(a) | T::Char(a), T::Varchar(b) | T::Char(b)) => Some(T::Varchar(*a.max(b))),
        (T::Bit(a), T::Bit(b)) => Some(T::Bit(*a.max(b))),
        (T::Float32 | T::Float64, T::Float32 | T::Float64) => Some(T::Float64),
        // MariaDB's JSON is text.
        _ if [one, other].iter().all(|either| either.is_text() || **either == T::Json) => Some(T::Text),
        _ => {
            let candidates = [one.clone(), other.clone(), T::Int16, T::Int32, T::Int64];
            candidates.into_iter().find(|wide| one.widens_to(wide) && other.widens_to(wide)).or_else(|| {
                let ((whole, scale), (other_whole, other_scale)) = (digits(one)?, digits(other)?);
                let scale = scale.max(other_scale);
                Some(T::Decimal { precision: whole.max(other_whole) + scale, scale })
                    .filter(|wide| wide.check().is_ok())
            })
        }
    }
}
