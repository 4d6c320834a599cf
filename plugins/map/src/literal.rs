//! Reads the SQL literals of `set`.

use rowferry_sdk::{DataType, Date, Decimal, Error, Result, Time, Timestamp, Value};

use crate::constant::Constant;

/// The value of exactly one literal. Any other expression is refused.
pub fn parse(sql: &str) -> Result<Constant> {
    let sql = sql.trim();
    let (word, rest) = sql.split_at(sql.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(sql.len()));
    let invalid = |form: &str| Error::new(format!("{sql} is not a valid literal; write it as {form}"));
    let (data_type, value) = match (word.to_ascii_uppercase().as_str(), unquote(rest.trim_start())) {
        ("NULL", _) if rest.is_empty() => return Constant::null(),
        (truth @ ("TRUE" | "FALSE"), _) if rest.is_empty() => (DataType::Boolean, Value::Boolean(truth == "TRUE")),
        ("", None) => number(sql).ok_or_else(|| not_a_literal(sql))?,
        // Hive and MySQL read it as an escape and standard SQL as itself; a guess could be wrong data.
        ("", Some(text)) if text.contains('\\') => {
            return Err(Error::new("a backslash in an SQL string is ambiguous; give this text in `constants`"));
        }
        ("", Some(text)) => return Constant::new(DataType::Text, Value::Text(&text)),
        ("X", Some(digits)) if rest.starts_with('\'') => {
            let bytes = hex::decode(digits).map_err(|_| invalid("X'00ff'"))?;
            return Constant::new(DataType::Binary, Value::Binary(&bytes));
        }
        ("DATE", Some(text)) => {
            (DataType::Date, Value::Date(Date::parse(&text).ok_or_else(|| invalid("DATE '2024-01-31'"))?))
        }
        ("TIME", Some(text)) => {
            (DataType::Time, Value::Time(Time::parse(&text).ok_or_else(|| invalid("TIME '08:00:00'"))?))
        }
        ("TIMESTAMP", Some(text)) => {
            let time = Timestamp::parse(&text).ok_or_else(|| invalid("TIMESTAMP '2024-01-31 08:00:00'"))?;
            (DataType::Timestamp, Value::Timestamp(time))
        }
        _ => return Err(not_a_literal(sql)),
    };
    Constant::new(data_type, value)
}

fn not_a_literal(sql: &str) -> Error {
    Error::new(format!(
        "\"{sql}\" is not an SQL literal, and `set` takes no other expression; \
         use one such as 'text' (in single quotes), 42, 1.50, TRUE, NULL or DATE '2024-01-31'"
    ))
}

/// The text of `'it''s'`. None for `'a' || 'b'`, which also starts and ends with a quote.
fn unquote(sql: &str) -> Option<String> {
    let inside = sql.strip_prefix('\'')?.strip_suffix('\'')?;
    inside.split("''").all(|part| !part.contains('\'')).then(|| inside.replace("''", "'"))
}

/// As in SQL, a number is exact unless it has an exponent.
fn number(sql: &str) -> Option<(DataType, Value<'static>)> {
    if let Ok(integer) = sql.parse() {
        return Some((DataType::Int64, Value::Int(integer)));
    }
    if let Some((significand, _)) = sql.split_once(['e', 'E']) {
        let is_zero = Decimal::parse(significand)?.unscaled == 0;
        let float = sql.parse().ok().filter(|float: &f64| float.is_finite() && (*float == 0.0) == is_zero)?;
        return Some((DataType::Float64, Value::Float64(float)));
    }
    let decimal = Decimal::parse(sql)?;
    let precision = (decimal.scale.max(1)..=Decimal::MAX_DIGITS).find(|&precision| decimal.fits(precision))?;
    Some((DataType::Decimal { precision, scale: decimal.scale }, Value::Decimal(decimal)))
}
