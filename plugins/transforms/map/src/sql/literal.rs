//! SQL's literals and type names.

use rowferry_sdk::{DataType, Date, Decimal, Error, Result, Time, Timestamp, Value};
use sqlparser::ast;

use crate::expression::Expr;
use crate::values::exact;

pub fn value(literal: &ast::Value) -> Result<Expr> {
    match literal {
        ast::Value::Null => Ok(Expr::null()),
        ast::Value::Boolean(truth) => Expr::constant(DataType::Boolean, Value::Boolean(*truth)),
        ast::Value::SingleQuotedString(text) => Expr::constant(DataType::Text, Value::Text(text)),
        ast::Value::Number(digits, is_long) => number(digits, *is_long),
        ast::Value::HexStringLiteral(digits) => {
            let bytes = hex::decode(digits).map_err(|_| invalid("X'00ff'"))?;
            Expr::constant(DataType::Binary, Value::Binary(&bytes))
        }
        _ => Err(invalid("'text', 42, 1.50, TRUE or NULL")),
    }
}

/// `DATE '2024-01-31'`
pub fn typed(data_type: &ast::DataType, literal: &ast::Value) -> Result<Expr> {
    let text = if let ast::Value::SingleQuotedString(text) = literal { text } else { "" };
    let data_type = type_named(data_type)?;
    let (value, form) = match data_type {
        DataType::Time => (Time::parse(text).map(Value::Time), "TIME '08:00:00'"),
        DataType::Timestamp => (Timestamp::parse(text).map(Value::Timestamp), "TIMESTAMP '2024-01-31 08:00:00'"),
        DataType::Date => (Date::parse(text).map(Value::Date), "DATE '2024-01-31'"),
        _ => (None, "CAST('text' AS type)"),
    };
    Expr::constant(data_type, value.ok_or_else(|| invalid(form))?)
}

/// As in Hive 2.3, a number is exact unless it has an exponent. `is_long` is for the `L` of `1000L`.
pub fn number(digits: &str, is_long: bool) -> Result<Expr> {
    let read = || {
        if let Ok(integer) = digits.parse::<i64>() {
            let is_int = !is_long && i32::try_from(integer.unsigned_abs()).is_ok();
            return Some((if is_int { DataType::Int32 } else { DataType::Int64 }, Value::Int(integer)));
        }
        if let Some((significand, _)) = digits.split_once(['e', 'E']) {
            let is_zero = Decimal::parse(significand)?.unscaled == 0;
            let float = digits.parse().ok().filter(|float: &f64| float.is_finite() && (*float == 0.0) == is_zero)?;
            return Some((DataType::Float64, Value::Float64(float)));
        }
        let decimal = exact::trimmed(Decimal::parse(digits)?);
        let precision = (decimal.scale.max(1)..=Decimal::MAX_DIGITS).find(|&precision| decimal.fits(precision))?;
        Some((DataType::Decimal { precision, scale: decimal.scale }, Value::Decimal(decimal)))
    };
    let (data_type, value) = read().ok_or_else(|| Error::new("the number is out of range"))?;
    Expr::constant(data_type, value)
}

/// Hive's names, and those that MySQL's CAST has.
pub fn type_named(data_type: &ast::DataType) -> Result<DataType> {
    Ok(match data_type.to_string().to_lowercase().as_str() {
        "text" | "varchar" | "char" => DataType::Text,
        "signed" | "signed integer" => DataType::Int64,
        "unsigned" | "unsigned integer" => DataType::UInt64,
        "datetime" | "datetime(6)" => DataType::Timestamp,
        "timestamp with time zone" | "timestamptz" => DataType::Instant,
        name => {
            name.parse().map_err(|_| Error::new("there is no such type; write one such as BIGINT or DECIMAL(10,2)"))?
        }
    })
}

fn invalid(form: &str) -> Error {
    Error::new(format!("this is not a valid literal; write it as {form}"))
}
