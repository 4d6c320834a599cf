//! `+ - * / % DIV`, with the result types of Hive 2.3. Overflow is a bad row.

use rowferry_sdk::{Context, DataType as T, Decimal, Error, Result, Value};

use crate::cast;
use crate::cast::coerce::coerce;
use crate::expression::{Call, Expr, Outcome};
use crate::values::exact::{self, Digits, HIVE_DIGITS, Rounding, times_power_of_ten};
use crate::values::{common_integer, is_number};

const OVERFLOW: &str = "the result is out of range; CAST an int to bigint, a bigint to decimal, or a decimal to double";
const BY_ZERO: &str = "division by zero; to get NULL, divide by nullif(x, 0)";
/// A quotient has so many places, and a result that is short of digits keeps them.
const LEAST_SCALE: u32 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Its sign is the dividend's.
    Remainder,
    /// Its sign is the divisor's.
    Modulus,
    /// The quotient without its fraction.
    WholeDivide,
}

use Operator::*;

pub fn apply(operator: Operator, operands: Vec<Expr>, context: &Context) -> Result<Expr> {
    let operands = operands.into_iter().map(as_number).collect::<Result<Vec<_>>>()?;
    let all_as = |operands: Vec<Expr>, data_type: T| {
        let coerced = operands.into_iter().map(|operand| coerce(operand, &data_type, context));
        coerced.collect::<Result<Vec<_>>>().map(|coerced| Call::new(coerced, context))
    };
    if let Some(common) = common_integer(operands.iter().map(|operand| &operand.data_type)) {
        return operator.of_integers(all_as(operands, T::Int64)?, common);
    }
    if let (Some(left), Some(right)) = (operand_digits(&operands[0]), operand_digits(&operands[1])) {
        return operator.of_decimals(Call::new(operands, context), left, right);
    }
    if matches!(operator, Divide | WholeDivide) || operands.iter().any(|operand| operand.data_type == T::Float64) {
        let result = all_as(operands, T::Float64)?.strict(T::Float64, move |row| {
            operator.on_floats(row.double(0), row.double(1), |exact| exact).map(Value::Float64)
        })?;
        return if operator == WholeDivide { cast::cast(result, &T::Int64, context) } else { Ok(result) };
    }
    // A double has over twice a float's digits, so rounding each step gives what floats would.
    all_as(operands, T::Float32)?.strict(T::Float32, move |row| {
        let result = operator.on_floats(row.float(0).into(), row.float(1).into(), |wide| (wide as f32).into())?;
        Ok(Value::Float32(result as f32))
    })
}

/// `-x`
pub fn negate(operand: Expr, context: &Context) -> Result<Expr> {
    let operand = as_number(operand)?;
    let data_type = match (common_integer([&operand.data_type]), Digits::of_type(&operand.data_type)) {
        (Some(signed), _) => signed,
        (None, digits) => digits.map_or(operand.data_type.clone(), Digits::to_type),
    };
    Call::new([coerce(operand, &data_type, context)?], context).strict(data_type, |row| {
        Ok(match row.get(0) {
            Value::Int(number) => Value::Int(number.checked_neg().ok_or(OVERFLOW)?),
            Value::Float32(number) => Value::Float32(-number),
            Value::Float64(number) => Value::Float64(-number),
            _ => Value::Decimal(Decimal { unscaled: -row.exact(0).unscaled, ..row.exact(0) }),
        })
    })
}

pub fn as_number(operand: Expr) -> Result<Expr> {
    match &operand.data_type {
        _ if operand.is_bare_null() => Expr::constant(T::Int64, Value::Null),
        data_type if is_number(data_type) => Ok(operand),
        other => Err(Error::new(format!(
            "arithmetic needs numbers, not {other}; use CAST, or || for text, or INTERVAL and datediff() for dates"
        ))),
    }
}

/// None if a double lacks some of its digits.
#[inline]
pub fn exact_double(integer: i64) -> Option<f64> {
    (integer.unsigned_abs() <= 1 << 53 || integer as f64 as i128 == i128::from(integer)).then_some(integer as f64)
}

impl Operator {
    fn check_divisor(self, is_zero: bool) -> Outcome<()> {
        if is_zero && !matches!(self, Add | Subtract | Multiply) { Err(BY_ZERO.into()) } else { Ok(()) }
    }

    fn of_integers(self, call: Call<'_>, common: T) -> Result<Expr> {
        if self == Divide {
            return call.strict(T::Float64, |row| {
                let (left, right) = (exact_double(row.int(0)).zip(exact_double(row.int(1))))
                    .ok_or("/ works with doubles, which lack this number's last digits; use DIV, or CAST to decimal")?;
                Divide.on_floats(left, right, |exact| exact).map(Value::Float64)
            });
        }
        let data_type = if self == WholeDivide { T::Int64 } else { common };
        let range_of = |integer: &T| integer.integer_range().map_or(i64::MAX, |(_, most)| most as i64);
        // Java has no arithmetic narrower than int's.
        let (most, most_on_the_way) = (range_of(&data_type), range_of(&data_type).max(i32::MAX.into()));
        call.strict(data_type, move |row| {
            let (left, right) = (row.int(0), row.int(1));
            self.check_divisor(right == 0)?;
            let within = |most: i64| move |number: &i64| (!most..=most).contains(number);
            let result = match self {
                Add => left.checked_add(right),
                Subtract => left.checked_sub(right),
                Multiply => left.checked_mul(right),
                Divide | WholeDivide => left.checked_div(right),
                Remainder => Some(left.wrapping_rem(right)),
                Modulus => (left.wrapping_rem(right).checked_add(right).filter(within(most_on_the_way)))
                    .map(|sum| sum.wrapping_rem(right)),
            };
            Ok(Value::Int(result.filter(within(most)).ok_or(OVERFLOW)?))
        })
    }

    #[inline]
    fn on_floats(self, left: f64, right: f64, round: impl Fn(f64) -> f64) -> Outcome<f64> {
        self.check_divisor(right == 0.0)?;
        let result = round(match self {
            Add => left + right,
            Subtract => left - right,
            Multiply => left * right,
            Divide => left / right,
            WholeDivide => (left / right).trunc(),
            Remainder => left % right,
            Modulus => round(left % right + right) % right,
        });
        let has_overflowed = !result.is_finite() && left.is_finite() && right.is_finite();
        if has_overflowed { Err("the result is out of range for its type of float".into()) } else { Ok(result) }
    }

    fn of_decimals(self, call: Call<'_>, left: Digits, right: Digits) -> Result<Expr> {
        let (whole, scale) = match self {
            Add | Subtract => (left.whole.max(right.whole) + 1, left.scale.max(right.scale)),
            Multiply => (left.whole + right.whole + 1, left.scale + right.scale),
            Remainder => (left.whole.min(right.whole), left.scale.max(right.scale)),
            Modulus => (left.whole.max(right.whole), left.scale.max(right.scale)),
            WholeDivide => (left.whole + right.scale, 0),
            Divide => {
                let scale = left.scale + right.whole + right.scale + 1;
                (left.whole + right.scale, scale.clamp(LEAST_SCALE, HIVE_DIGITS.max(left.scale)))
            }
        };
        // Wider decimals than Hive's stay exact, which is how a job asks for that.
        let is_hives = left.fit_hive() && right.fit_hive() && self != WholeDivide;
        let digits = if is_hives { Digits { whole, scale }.cut_to_hive(LEAST_SCALE) } else { Digits { whole, scale } };
        let may_outgrow_hive = is_hives && whole + scale >= HIVE_DIGITS;
        if digits.scale > Decimal::MAX_DIGITS.into() {
            return Err(Error::new("the product would have over 76 digits after the point; round() a factor first"));
        }
        call.strict(digits.to_type(), move |row| {
            let (left, right, scale) = (row.exact(0), row.exact(1), digits.scale as u8);
            self.check_divisor(right.unscaled == 0)?;
            if may_outgrow_hive && self.outgrows_hive(left, right) {
                return Err(
                    "Hive cannot work this out in 38 digits; round() an operand, or CAST it to 39 digits".into()
                );
            }
            let result = self.on_decimals(left, right, scale).and_then(|exact| exact.round(scale));
            Ok(Value::Decimal(result.ok_or(OVERFLOW)?))
        })
    }

    /// Whether a step on the way has more digits than Hive works with.
    fn outgrows_hive(self, left: Decimal, right: Decimal) -> bool {
        let step = match self {
            Multiply => left.checked_mul(right),
            Modulus => Remainder.on_decimals(left, right, 0).and_then(|rest| Add.on_decimals(rest, right, 0)),
            _ => None,
        };
        step.is_some_and(|step| !step.fits(HIVE_DIGITS as u8) && !exact::trimmed(step).fits(HIVE_DIGITS as u8))
    }

    /// It is exact, but for a quotient, which has this `scale`.
    #[inline]
    fn on_decimals(self, left: Decimal, right: Decimal, scale: u8) -> Option<Decimal> {
        let common = left.scale.max(right.scale);
        let aligned = || Some((left.with_scale(common)?.unscaled, right.with_scale(common)?.unscaled));
        let (unscaled, scale) = match self {
            Multiply => return left.checked_mul(right),
            Add => (aligned().and_then(|(left, right)| left.checked_add(right))?, common),
            Subtract => (aligned().and_then(|(left, right)| left.checked_sub(right))?, common),
            Remainder => (aligned().and_then(|(left, right)| left.checked_rem(right))?, common),
            Modulus => {
                let (left, right) = aligned()?;
                (left.checked_rem(right)?.checked_add(right)?.checked_rem(right)?, common)
            }
            WholeDivide => (aligned().and_then(|(left, right)| left.checked_div(right))?, 0),
            Divide => {
                let dividend =
                    times_power_of_ten(left.unscaled, (scale + right.scale).checked_sub(left.scale)?.into())?;
                (Rounding::HalfAwayFromZero.divide(dividend, right.unscaled), scale)
            }
        };
        Some(Decimal::new(unscaled, scale))
    }
}

/// A constant integer counts with its own digits.
fn operand_digits(number: &Expr) -> Option<Digits> {
    match number.as_constant() {
        Some(Value::Int(constant)) => Some(Digits { whole: constant.unsigned_abs().max(1).ilog10() + 1, scale: 0 }),
        _ => Digits::of_type(&number.data_type),
    }
}
