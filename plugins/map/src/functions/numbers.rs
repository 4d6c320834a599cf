//! Functions of numbers.

use rowferry_sdk::{DataType as T, Decimal, Error, Result, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::arithmetic::{self, Operator};
use crate::cast;
use crate::exact::{Digits, Rounding};
use crate::expression::{Call, Expr, Row};
use crate::types::coerce;

const OUT_OF_RANGE: &str = "the result is out of range";

pub const ALL: &[Function] = &[
    function(&["abs"], &[Number], |call| {
        let (call, data_type) = widened(call)?;
        call.strict(data_type, |row| match row.get(0) {
            Value::Int(number) => Ok(Value::UInt(number.unsigned_abs())),
            Value::Float64(number) => Ok(Value::Float64(number.abs())),
            _ => Ok(Value::Decimal(Decimal { unscaled: row.exact(0).unscaled.abs(), ..row.exact(0) })),
        })
    }),
    function(&["sign"], &[Double], |call| {
        call.strict(T::Int32, |row| Ok(Value::Int(row.double(0).partial_cmp(&0.0).ok_or("NaN has no sign")? as i64)))
    }),
    function(&["round"], &[Number, Optional(&Integer)], |call| round(call, Rounding::HalfAwayFromZero)),
    function(&["truncate"], &[Number, Optional(&Integer)], |call| round(call, Rounding::TowardZero)),
    function(&["floor"], &[Number], |call| whole(call, Rounding::Down)),
    function(&["ceil", "ceiling"], &[Number], |call| whole(call, Rounding::Up)),
    function(&["mod"], &[Number, Number], |call| arithmetic::apply(Operator::Remainder, call.arguments, call.context)),
    function(&["pmod"], &[Number, Number], |call| arithmetic::apply(Operator::Modulus, call.arguments, call.context)),
    function(&["power", "pow"], &[Double, Double], |call| real(call, |row| row.double(0).powf(row.double(1)))),
    function(&["sqrt"], &[Double], |call| real(call, |row| row.double(0).sqrt())),
    function(&["exp"], &[Double], |call| real(call, |row| row.double(0).exp())),
    function(&["ln"], &[Double], |call| real(call, |row| row.double(0).ln())),
    function(&["log10"], &[Double], |call| real(call, |row| row.double(0).log10())),
];

/// Makes the first argument a bigint, a decimal or a double.
fn widened(mut call: Call<'_>) -> Result<(Call<'_>, T)> {
    let number = call.arguments.remove(0);
    let data_type = match Digits::of(&number) {
        _ if number.data_type.widens_to(&T::Int64) => T::Int64,
        Some(digits) => digits.to_type(),
        None => T::Float64,
    };
    call.arguments.insert(0, coerce(number, &data_type, call.context)?);
    Ok((call, data_type))
}

fn round(call: Call<'_>, rounding: Rounding) -> Result<Expr> {
    let places = match call.fixed(1, "the number of places")? {
        None => 0,
        Some(Value::Int(places @ -75..=75)) => places as i8,
        Some(_) => return Err(Error::new("the number of places must be from -75 to 75")),
    };
    let (call, data_type) = widened(call)?;
    let data_type = match data_type {
        T::Decimal { precision, scale } => {
            Digits { whole: u32::from(precision - scale) + 1, scale: scale.min(places.max(0) as u8).into() }.to_type()
        }
        other => other,
    };
    if matches!(data_type, T::Decimal { .. }) {
        return call.strict(data_type, move |row| {
            Ok(Value::Decimal(rounding.apply(row.exact(0), places).ok_or(OUT_OF_RANGE)?))
        });
    }
    call.strict_with(data_type, String::new(), move |row, buffer| {
        buffer.clear();
        // A double that no decimal holds has no digits to lose.
        let Some(number) = cast::number(row.get(0), buffer) else { return Ok(row.get(0)) };
        let rounded = rounding.apply(number, places).ok_or(OUT_OF_RANGE)?;
        buffer.clear();
        match row.get(0) {
            Value::Int(_) => cast::integer(rounded),
            _ => Ok(Value::Float64(cast::double(Value::Decimal(rounded), buffer).ok_or(OUT_OF_RANGE)?)),
        }
    })
}

/// As in Hive, a double gives a bigint.
fn whole(call: Call<'_>, rounding: Rounding) -> Result<Expr> {
    let context = call.context;
    let rounded = round(call, rounding)?;
    if rounded.data_type == T::Float64 { cast::cast(rounded, &T::Int64, context) } else { Ok(rounded) }
}

fn real(call: Call<'_>, compute: fn(Row<'_>) -> f64) -> Result<Expr> {
    call.strict(T::Float64, move |row| {
        let result = Some(compute(row)).filter(|result| result.is_finite());
        Ok(Value::Float64(result.ok_or("the result is not a finite number; guard the function with CASE")?))
    })
}
