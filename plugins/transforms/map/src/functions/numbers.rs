//! Functions of numbers.

use rowferry_sdk::{DataType as T, Decimal, Error, Result, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::cast;
use crate::cast::coerce::coerce;
use crate::expression::{Call, Expr, Row};
use crate::operators::arithmetic::{self, Operator, exact_double};
use crate::values::exact::{Digits, HIVE_DIGITS, Rounding};
use crate::values::{common_integer, is_float};

const OUT_OF_RANGE: &str = "the result is out of range";

pub const ALL: &[Function] = &[
    function(&["abs"], &[Number], |call| {
        let data_type = match signed(call.type_of(0)) {
            T::Int8 | T::Int16 => T::Int32,
            T::Float32 => T::Float64,
            other => other,
        };
        with_first_as(call, &data_type)?.strict(data_type, |row| match row.get(0) {
            Value::Int(number) => Ok(Value::UInt(number.unsigned_abs())),
            Value::Float64(number) => Ok(Value::Float64(number.abs())),
            _ => Ok(Value::Decimal(Decimal { unscaled: row.exact(0).unscaled.abs(), ..row.exact(0) })),
        })
    }),
    function(&["sign"], &[Number], |call| match call.type_of(0) {
        T::Decimal { .. } => call.strict(T::Int32, |row| Ok(Value::Int(row.exact(0).unscaled.signum().as_i64()))),
        _ => with_first_as(call, &T::Float64)?.strict(T::Float64, |row| {
            Ok(Value::Float64((row.double(0).partial_cmp(&0.0).ok_or("NaN has no sign")? as i8).into()))
        }),
    }),
    function(&["round"], &[Number, Optional(&Integer)], |call| round(call, Rounding::HalfAwayFromZero)),
    function(&["truncate"], &[Number, Optional(&Integer)], |call| round(call, Rounding::TowardZero)),
    function(&["floor"], &[Number], |call| whole(call, Rounding::Down, f64::floor)),
    function(&["ceil", "ceiling"], &[Number], |call| whole(call, Rounding::Up, f64::ceil)),
    function(&["mod"], &[Number, Number], |call| arithmetic::apply(Operator::Remainder, call.arguments, call.context)),
    function(&["pmod"], &[Number, Number], |call| arithmetic::apply(Operator::Modulus, call.arguments, call.context)),
    function(&["power", "pow"], &[Double, Double], |call| real(call, |row| row.double(0).powf(row.double(1)))),
    function(&["sqrt"], &[Double], |call| real(call, |row| row.double(0).sqrt())),
    function(&["exp"], &[Double], |call| real(call, |row| row.double(0).exp())),
    function(&["ln"], &[Double], |call| real(call, |row| row.double(0).ln())),
    function(&["log10"], &[Double], |call| real(call, |row| row.double(0).log10())),
];

/// A type that holds a number's values and has a sign.
fn signed(number: &T) -> T {
    common_integer([number]).or_else(|| Digits::of_type(number).map(Digits::to_type)).unwrap_or_else(|| number.clone())
}

fn with_first_as<'a>(mut call: Call<'a>, data_type: &T) -> Result<Call<'a>> {
    let number = call.arguments.remove(0);
    call.arguments.insert(0, coerce(number, data_type, call.context)?);
    Ok(call)
}

fn round(call: Call<'_>, rounding: Rounding) -> Result<Expr> {
    let places = match call.fixed(1, "the number of places")? {
        None => 0,
        Some(Value::Int(places @ -75..=75)) => places as i8,
        Some(_) => return Err(Error::new("the number of places must be from -75 to 75")),
    };
    let data_type = signed(call.type_of(0));
    let call = with_first_as(call, &data_type)?;
    if matches!(data_type, T::Decimal { .. }) {
        return round_decimal(call, rounding, places);
    }
    let is_hives = !matches!(rounding, Rounding::TowardZero);
    call.strict_with(data_type, String::new(), move |row, buffer| {
        let (given, digits_of) = match row.get(0) {
            Value::Float32(narrow) if is_hives => (row.get(0), Value::Float64(narrow.into())),
            given => (given.clone(), given),
        };
        buffer.clear();
        // A double that no decimal holds has no digits to lose.
        let Some(number) = cast::number(digits_of, buffer) else { return Ok(given) };
        let rounded = rounding.apply(number, places).ok_or(OUT_OF_RANGE)?;
        buffer.clear();
        match given {
            Value::Int(_) => cast::integer(rounded),
            Value::Float32(_) => Ok(Value::Float32(cast::float(Value::Decimal(rounded), buffer).ok_or(OUT_OF_RANGE)?)),
            _ => Ok(Value::Float64(cast::double(Value::Decimal(rounded), buffer).ok_or(OUT_OF_RANGE)?)),
        }
    })
}

fn round_decimal(call: Call<'_>, rounding: Rounding, places: i8) -> Result<Expr> {
    let given = Digits::of_type(call.type_of(0)).unwrap_or_default();
    let may_carry = i64::from(places) < given.scale.into() || matches!(rounding, Rounding::Down | Rounding::Up);
    let mut digits = Digits { whole: given.whole + u32::from(may_carry), scale: places.max(0) as u32 };
    if matches!(rounding, Rounding::TowardZero) || !given.fit_hive() {
        digits.scale = digits.scale.min(given.scale);
    } else {
        digits = Digits { scale: digits.scale.min(HIVE_DIGITS), ..digits }.cut_to_hive(HIVE_DIGITS);
    }
    call.strict(digits.to_type(), move |row| {
        let rounded = rounding.apply(row.exact(0), places).and_then(|rounded| rounded.with_scale(digits.scale as u8));
        Ok(Value::Decimal(rounded.ok_or(OUT_OF_RANGE)?))
    })
}

/// As in Hive, all but a decimal give a bigint.
fn whole(call: Call<'_>, rounding: Rounding, of_double: fn(f64) -> f64) -> Result<Expr> {
    let (data_type, context) = (signed(call.type_of(0)), call.context);
    if matches!(data_type, T::Decimal { .. }) {
        round_decimal(with_first_as(call, &data_type)?, rounding, 0)
    } else if is_float(&data_type) {
        let call = with_first_as(call, &T::Float64)?;
        let rounded = call.strict(T::Float64, move |row| Ok(Value::Float64(of_double(row.double(0)))))?;
        cast::cast(rounded, &T::Int64, context)
    } else {
        with_first_as(call, &T::Int64)?.strict(T::Int64, |row| {
            exact_double(row.int(0))
                .ok_or("Hive would change its last digits; an integer needs no floor() or ceil()")?;
            Ok(row.get(0))
        })
    }
}

fn real(call: Call<'_>, compute: fn(Row<'_>) -> f64) -> Result<Expr> {
    call.strict(T::Float64, move |row| {
        let result = Some(compute(row)).filter(|result| result.is_finite());
        Ok(Value::Float64(result.ok_or("the result is not a finite number; guard the function with CASE")?))
    })
}
