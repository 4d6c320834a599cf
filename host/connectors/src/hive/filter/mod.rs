//! `partitions`: a condition in SQL on the partition columns, judged by the names of folders.

mod listed;

use std::cmp::Ordering;

use rowferry_columns::{DataType, Decimal, Field, Timestamp};
use rowferry_core::error::suggestion;
use rowferry_core::{Error, Result, error};
use sqlparser::ast::{self, BinaryOperator as Operator, Expr, UnaryOperator};
use sqlparser::dialect::MySqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::files::partitions;

/// Of names, keywords and operators, which bound how deep the condition nests. Values are free.
const MAX_WORDS: usize = 1000;

/// Of how a folder's value stands to a written one.
type Test = fn(Ordering) -> bool;

/// A condition that has been parsed, before the table's columns are known.
pub struct Condition(Expr);

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    IsNull(Field),
    Compare(Field, Test, Scalar),
    Like(Field, Vec<char>),
}

pub enum Scalar {
    Null,
    Text(String),
    Number(Decimal),
    Time(Timestamp),
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        // Like Hive's, this dialect has names in backticks, and strings in either quotes.
        let dialect = MySqlDialect {};
        let tokens = Tokenizer::new(&dialect, text).tokenize_with_location().map_err(Error::new)?;
        let is_free = |token: &Token| {
            use Token::*;
            matches!(token, Whitespace(_) | Comma | Number(..) | SingleQuotedString(_) | DoubleQuotedString(_))
        };
        if tokens.iter().filter(|token| !is_free(&token.token)).count() > MAX_WORDS {
            return Err(error!("it has over {MAX_WORDS} names and operators; list values with IN"));
        }
        let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
        let condition = parser.parse_expr().and_then(|condition| parser.expect_token(&Token::EOF).map(|_| condition));
        condition.map(Self).map_err(|cause| Error::new(cause.to_string().trim_start_matches("sql parser error: ")))
    }

    pub fn on(&self, columns: &[Field]) -> Result<Filter> {
        Filter::new(&self.0, columns).map_err(at_partitions_key)
    }
}

pub fn at_partitions_key(cause: Error) -> Error {
    cause.within("partitions").at_setting("partitions")
}

impl Filter {
    fn new(condition: &Expr, columns: &[Field]) -> Result<Self> {
        let part = |condition| Self::new(condition, columns);
        let unless = |is_negated: bool, filter| if is_negated { Self::Not(Box::new(filter)) } else { filter };
        let compare = |left, test, right| Self::compare(column(left, columns)?, test, right);
        Ok(match condition {
            Expr::Nested(inner) => part(inner)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => unless(true, part(expr)?),
            Expr::BinaryOp { left, op: Operator::And, right } => Self::All(vec![part(left)?, part(right)?]),
            Expr::BinaryOp { left, op: Operator::Or, right } => Self::Any(vec![part(left)?, part(right)?]),
            Expr::BinaryOp { left, op, right } => match (tests_of(op), &**left) {
                (Some([test, _]), Expr::Identifier(_)) => compare(left, test, right)?,
                (Some([_, mirrored]), _) if matches!(**right, Expr::Identifier(_)) => compare(right, mirrored, left)?,
                _ => return Err(unsupported(condition)),
            },
            Expr::IsNull(name) => Self::IsNull(column(name, columns)?),
            Expr::IsNotNull(name) => unless(true, Self::IsNull(column(name, columns)?)),
            Expr::Between { expr, negated, low, high } => unless(
                *negated,
                Self::All(vec![compare(expr, Ordering::is_ge, low)?, compare(expr, Ordering::is_le, high)?]),
            ),
            Expr::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                let each = list.iter().map(|value| compare(expr, Ordering::is_eq, value));
                unless(*negated, Self::Any(each.collect::<Result<_>>()?))
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => match Scalar::of(pattern)? {
                Scalar::Text(pattern) => {
                    unless(*negated, Self::Like(column(expr, columns)?, pattern.chars().collect()))
                }
                _ => return Err(unsupported(condition)),
            },
            _ => return Err(unsupported(condition)),
        })
    }

    fn compare(column: Field, test: Test, value: &Expr) -> Result<Self> {
        let scalar = match (Scalar::of(value)?, &column.data_type) {
            // How Hive's users name the partition of NULL.
            (Scalar::Text(text), _) if text == partitions::NULL && test(Ordering::Less) == test(Ordering::Greater) => {
                let is_null = Self::IsNull(column);
                return Ok(if test(Ordering::Equal) { is_null } else { Self::Not(Box::new(is_null)) });
            }
            (Scalar::Null, _) => Some(Scalar::Null),
            (scalar, text) if text.is_text() => Some(scalar),
            (Scalar::Text(text), DataType::Boolean) => Some(Scalar::Text(text.to_lowercase())),
            (Scalar::Text(text), DataType::Date | DataType::Timestamp) => Timestamp::parse(&text).map(Scalar::Time),
            (Scalar::Time(time), DataType::Date | DataType::Timestamp) => Some(Scalar::Time(time)),
            (Scalar::Time(_), _) | (_, DataType::Date | DataType::Timestamp | DataType::Boolean) => None,
            (Scalar::Text(text), _) => Decimal::parse(&text).map(Scalar::Number),
            (number, _) => Some(number),
        };
        let scalar = scalar.ok_or_else(|| error!("{value} cannot be compared with the column \"{column}\""))?;
        Ok(Self::Compare(column, test, scalar))
    }

    /// Whether it is true of the partition with this name, such as `dt=2024-01-31/hour=7`.
    pub fn keeps(&self, partition: &str) -> Result<bool> {
        let truth = self.truth(&format!("{partition}/"));
        truth.map(|truth| truth == Some(true)).map_err(|cause| at_partitions_key(cause.within(partition)))
    }

    pub fn select(&self, partitions: Vec<String>) -> Result<Vec<String>> {
        let kept = |name: String| self.keeps(&name).map(|keeps| keeps.then_some(name)).transpose();
        partitions.into_iter().filter_map(kept).collect()
    }

    /// None is SQL's unknown.
    fn truth(&self, path: &str) -> Result<Option<bool>> {
        let value = |column: &Field| {
            let text = partitions::text_in(path, column)?.ok_or_else(|| error!("it has no {}", column.name))?;
            Ok::<_, Error>(text.filter(|text| !is_null_in_hive(text, &column.data_type)))
        };
        Ok(match self {
            Self::All(parts) | Self::Any(parts) => {
                let decisive = matches!(self, Self::Any(_));
                let mut otherwise = Some(!decisive);
                for part in parts {
                    match part.truth(path)? {
                        Some(truth) if truth == decisive => return Ok(Some(decisive)),
                        Some(_) => {}
                        None => otherwise = None,
                    }
                }
                otherwise
            }
            Self::Not(inner) => inner.truth(path)?.map(|truth| !truth),
            Self::IsNull(column) => Some(value(column)?.is_none()),
            Self::Like(column, pattern) => value(column)?.map(|text| is_like(&text, pattern)),
            Self::Compare(column, test, scalar) => match value(column)? {
                Some(text) if column.data_type == DataType::Boolean => scalar.order_of(&text.to_lowercase())?.map(test),
                Some(text) => scalar.order_of(&text)?.map(test),
                None => None,
            },
        })
    }
}

impl Scalar {
    fn of(value: &Expr) -> Result<Self> {
        let scalar = match value {
            Expr::Value(value) => match &value.value {
                ast::Value::Null => Some(Self::Null),
                ast::Value::Boolean(truth) => Some(Self::Text(truth.to_string())),
                ast::Value::Number(digits, _) => Decimal::parse(digits).map(Self::Number),
                ast::Value::SingleQuotedString(text) | ast::Value::DoubleQuotedString(text) => {
                    Some(Self::Text(text.clone()))
                }
                _ => None,
            },
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => Decimal::parse(&format!("-{expr}")).map(Self::Number),
            Expr::TypedString(typed)
                if matches!(typed.data_type, ast::DataType::Date | ast::DataType::Timestamp(..)) =>
            {
                typed.value.value.clone().into_string().and_then(|text| Timestamp::parse(&text)).map(Self::Time)
            }
            _ => None,
        };
        scalar.ok_or_else(|| error!("{value} is not a plain value; put a date or a string in quotes"))
    }

    /// How a folder's value stands to it.
    fn order_of(&self, text: &str) -> Result<Option<Ordering>> {
        let order = match self {
            Self::Null => return Ok(None),
            Self::Text(own) => Some(text.cmp(own)),
            Self::Time(own) => Timestamp::parse(text).map(|time| time.cmp(own)),
            Self::Number(own) => Decimal::parse(text).and_then(|number| {
                let scale = number.scale.max(own.scale);
                Some(number.with_scale(scale)?.unscaled.cmp(&own.with_scale(scale)?.unscaled))
            }),
        };
        let kind = if matches!(self, Self::Time(_)) { "date" } else { "number" };
        order.map(Some).ok_or_else(|| error!("\"{text}\" is not a {kind}; compare it as text, with LIKE"))
    }
}

/// Whether Hive takes a folder's value for NULL, as it does `all` in an `int` column. Of a value that is nearly
/// of the type, such as `2024-02-30`, its versions make different things.
fn is_null_in_hive(text: &str, data_type: &DataType) -> bool {
    let starts_with_digit = |part: &&str| part.starts_with(|sign: char| sign.is_ascii_digit());
    match data_type {
        DataType::Date | DataType::Timestamp => {
            Timestamp::parse(text).is_none() && text.trim().split('-').filter(starts_with_digit).count() < 3
        }
        DataType::Boolean => false,
        other => !other.is_text() && text.trim().parse::<f64>().is_err(),
    }
}

/// The test of an operator, and that with its sides swapped.
fn tests_of(operator: &Operator) -> Option<[Test; 2]> {
    Some(match operator {
        Operator::Eq => [Ordering::is_eq, Ordering::is_eq],
        Operator::NotEq => [Ordering::is_ne, Ordering::is_ne],
        Operator::Lt => [Ordering::is_lt, Ordering::is_gt],
        Operator::LtEq => [Ordering::is_le, Ordering::is_ge],
        Operator::Gt => [Ordering::is_gt, Ordering::is_lt],
        Operator::GtEq => [Ordering::is_ge, Ordering::is_le],
        _ => return None,
    })
}

fn column(name: &Expr, columns: &[Field]) -> Result<Field> {
    let Expr::Identifier(ast::Ident { value: name, .. }) = name else { return Err(unsupported(name)) };
    columns.iter().find(|column| column.is_named(name)).cloned().ok_or_else(|| {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let advice = match suggestion(name, names.clone()) {
            Some(nearest) => nearest,
            None if names.is_empty() => "; the table has none".to_owned(),
            None => format!("; the table's are {}", names.join(", ")),
        };
        error!("\"{name}\" is no partition column{advice}")
    })
}

fn unsupported(part: &Expr) -> Error {
    error!("cannot judge {part}; compare a partition column with values by =, <>, <, >, BETWEEN, IN, LIKE or IS NULL")
}

/// `%` is any text, `_` any character, and a backslash takes the next as it is.
fn is_like(text: &str, mut pattern: &[char]) -> bool {
    let text: Vec<char> = text.chars().collect();
    // Whether the pattern so far matches the first so many characters.
    let mut matches: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    while let [first, rest @ ..] = pattern {
        let wanted;
        (wanted, pattern) = match (first, rest) {
            ('\\', [escaped, rest @ ..]) => (Some(escaped), rest),
            ('%' | '_', _) => (None, rest),
            _ => (Some(first), rest),
        };
        if *first == '%' {
            (1..matches.len()).for_each(|length| matches[length] |= matches[length - 1]);
        } else {
            let longer =
                text.iter().zip(&matches).map(|(c, &so_far)| so_far && wanted.is_none_or(|wanted| wanted == c));
            matches = [false].into_iter().chain(longer).collect();
        }
    }
    matches[text.len()]
}

#[cfg(test)]
mod tests;
