//! `+ - * / % DIV`. Integers and decimals stay exact, and overflow is a bad row.

use rowferry_sdk::{Context, DataType as T, Decimal, Error, Result, Value};

use crate::cast;
use crate::exact::{Digits, Rounding, times_power_of_ten};
use crate::expression::{Call, Expr, Outcome};
use crate::types::{coerce, is_number};

const OVERFLOW: &str = "the result is out of range; CAST a bigint to decimal, or a decimal to double";
const BY_ZERO: &str = "division by zero; to get NULL, divide by nullif(x, 0)";
const QUOTIENT_SCALES: [u32; 2] = [6, 38];

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Its sign is the dividend's.
    Remainder,
    /// A remainder that is never negative.
    Modulus,
    /// The quotient without its fraction.
    WholeDivide,
}

use Operator::*;

pub fn apply(operator: Operator, operands: Vec<Expr>, context: &Context) -> Result<Expr> {
    let as_number = |operand: Expr| match &operand.data_type {
        _ if operand.is_bare_null() => Expr::constant(T::Int64, Value::Null),
        data_type if is_number(data_type) => Ok(operand),
        other => Err(Error::new(format!(
            "arithmetic needs numbers, not {other}; use CAST, or || for text, or INTERVAL and datediff() for dates"
        ))),
    };
    let operands = operands.into_iter().map(as_number).collect::<Result<Vec<_>>>()?;
    let all_as = |operands: Vec<Expr>, data_type: T| {
        let coerced = operands.into_iter().map(|operand| coerce(operand, &data_type, context));
        coerced.collect::<Result<Vec<_>>>().map(|coerced| Call::new(coerced, context))
    };
    if operator != Divide && operands.iter().all(|operand| operand.data_type.widens_to(&T::Int64)) {
        let call = all_as(operands, T::Int64)?;
        return call.strict(T::Int64, move |row| operator.on_integers(row.int(0), row.int(1)).map(Value::Int));
    }
    let (Some(left), Some(right)) = (Digits::of(&operands[0]), Digits::of(&operands[1])) else {
        let call = all_as(operands, T::Float64)?;
        let result = call.strict(T::Float64, move |row| operator.on_doubles(row.double(0), row.double(1)))?;
        return if operator == WholeDivide { cast::cast(result, &T::Int64, context) } else { Ok(result) };
    };
    let digits = operator.digits(left, right);
    if digits.scale > Decimal::MAX_DIGITS.into() {
        return Err(Error::new("the product would have over 76 digits after the point; round() a factor first"));
    }
    Call::new(operands, context).strict(digits.to_type(), move |row| {
        let (left, right) = (row.exact(0), row.exact(1));
        operator.check_divisor(right.unscaled == 0)?;
        Ok(Value::Decimal(operator.on_decimals(left, right, digits.scale as u8).ok_or(OVERFLOW)?))
    })
}

impl Operator {
    fn check_divisor(self, is_zero: bool) -> Outcome<()> {
        if is_zero && !matches!(self, Add | Subtract | Multiply) { Err(BY_ZERO.into()) } else { Ok(()) }
    }

    fn digits(self, left: Digits, right: Digits) -> Digits {
        let (whole, scale) = match self {
            Add | Subtract => (left.whole.max(right.whole) + 1, left.scale.max(right.scale)),
            Multiply => (left.whole + right.whole, left.scale + right.scale),
            Remainder | Modulus => (right.whole, left.scale.max(right.scale)),
            WholeDivide => (left.whole + right.scale, 0),
            // Hive's rule, up to its greatest scale.
            Divide => {
                let [least, most] = QUOTIENT_SCALES;
                let scale = (left.scale + right.whole + right.scale + 1).clamp(least, most.max(left.scale));
                (left.whole + right.scale, scale)
            }
        };
        Digits { whole, scale }
    }

    fn on_integers(self, left: i64, right: i64) -> Outcome<i64> {
        self.check_divisor(right == 0)?;
        let result = match self {
            Add => left.checked_add(right),
            Subtract => left.checked_sub(right),
            Multiply => left.checked_mul(right),
            Divide | WholeDivide => left.checked_div(right),
            Remainder => Some(left.wrapping_rem(right)),
            Modulus => Some(left.wrapping_rem_euclid(right)),
        };
        Ok(result.ok_or(OVERFLOW)?)
    }

    fn on_doubles(self, left: f64, right: f64) -> Outcome<Value<'static>> {
        self.check_divisor(right == 0.0)?;
        let result = match self {
            Add => left + right,
            Subtract => left - right,
            Multiply => left * right,
            Divide => left / right,
            WholeDivide => (left / right).trunc(),
            Remainder => left % right,
            Modulus => left.rem_euclid(right),
        };
        let has_overflowed = !result.is_finite() && left.is_finite() && right.is_finite();
        if has_overflowed { Err("the result is out of range for double".into()) } else { Ok(Value::Float64(result)) }
    }

    /// The result has this `scale`.
    fn on_decimals(self, left: Decimal, right: Decimal, scale: u8) -> Option<Decimal> {
        let aligned = || {
            let scale = left.scale.max(right.scale);
            Some((left.with_scale(scale)?.unscaled, right.with_scale(scale)?.unscaled))
        };
        let unscaled = match self {
            Multiply => return left.checked_mul(right),
            Add => aligned().and_then(|(left, right)| left.checked_add(right)),
            Subtract => aligned().and_then(|(left, right)| left.checked_sub(right)),
            Remainder => aligned().and_then(|(left, right)| left.checked_rem(right)),
            Modulus => aligned().and_then(|(left, right)| left.checked_rem_euclid(right)),
            WholeDivide => aligned().and_then(|(left, right)| left.checked_div(right)),
            Divide => times_power_of_ten(left.unscaled, (scale + right.scale - left.scale).into())
                .map(|dividend| Rounding::HalfAwayFromZero.divide(dividend, right.unscaled)),
        };
        unscaled.map(|unscaled| Decimal::new(unscaled, scale))
    }
}
