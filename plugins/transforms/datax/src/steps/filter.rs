//! `dx_filter`, which drops the rows that match.

use std::cmp::Ordering;

use regex_lite::Regex;
use rowferry_casts::{Casts, Fault, Kind, ReadFrom, is_double};
use rowferry_sdk::{Decimal, Error, I256, Result, Value};

use super::{java_regex, named};

pub struct Filter {
    operand: Operand,
    /// How a value that matches compares to the operand. A pattern that fits is equal.
    orderings: &'static [Ordering],
    /// For `!=` and `not like`.
    is_negated: bool,
    matches_null: bool,
}

enum Operand {
    Pattern(Regex),
    Text(String),
    Long(I256),
    Double(f64),
    /// Against a number or a date, none of which equals it.
    Null,
}

impl Filter {
    pub fn new(paras: &[&str], kind: Kind) -> Result<Self> {
        use Ordering::*;
        let [operator, text] = named(paras, ["operator", "value"])?;
        if text.is_empty() {
            return Err(Error::new("the value is empty; to drop empty text, use like with ^$"));
        }
        let operator = operator.to_ascii_lowercase();
        let orderings: &[_] = match operator.as_str() {
            "=" | "==" | "!=" | "like" | "not like" => &[Equal],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            _ => return Err(Error::new(format!("{operator:?} is none of like, not like, =, !=, <, <=, > and >="))),
        };
        let (is_pattern, is_negated) = (operator.ends_with("like"), matches!(operator.as_str(), "!=" | "not like"));
        let names_null = !is_pattern && orderings == [Equal] && text.eq_ignore_ascii_case("null");
        let needs = |what| Error::new(format!("a {} is compared with {what}, and {text:?} is not one", kind.name()));
        let whole = || Decimal::parse(text).filter(|_| !text.contains('.')).map(|whole| Operand::Long(whole.unscaled));
        let operand = match kind {
            _ if is_pattern => Operand::Pattern(java_regex::whole(text)?),
            Kind::String | Kind::Bytes | Kind::Boolean => Operand::Text(text.to_owned()),
            _ if names_null => Operand::Null,
            Kind::Long => whole().ok_or_else(|| needs("a whole number"))?,
            Kind::Date => whole().ok_or_else(|| needs("a count of milliseconds since 1970"))?,
            Kind::Double => {
                let number = Some(text.trim_ascii()).filter(|text| is_double(text)).and_then(|text| text.parse().ok());
                Operand::Double(number.ok_or_else(|| needs("a number"))?)
            }
        };
        Ok(Self { operand, orderings, is_negated, matches_null: names_null != is_negated })
    }

    pub fn matches<'a>(
        &self,
        value: Value<'a>,
        read_from: ReadFrom,
        casts: &Casts,
        scratch: &'a mut String,
    ) -> Result<bool, Fault> {
        let ordering = match &self.operand {
            _ if matches!(value, Value::Null) => return Ok(self.matches_null),
            Operand::Pattern(regex) => {
                regex.is_match(casts.text(value, read_from, scratch)?).then_some(Ordering::Equal)
            }
            Operand::Text(text) => Some(casts.text(value, read_from, scratch)?.encode_utf16().cmp(text.encode_utf16())),
            Operand::Long(long) => Some(casts.long(&value)?.value.unscaled.cmp(long)),
            Operand::Double(double) => casts.double(&value)?.partial_cmp(double),
            Operand::Null => None,
        };
        Ok(ordering.is_some_and(|ordering| self.orderings.contains(&ordering)) != self.is_negated)
    }
}
