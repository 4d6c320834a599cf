//! Comparisons, under SQL's rule that NULL neither equals nor differs from anything.

use std::cmp::Ordering;

use rowferry_sdk::{Column, Context, DataType, Result, Value};

use crate::cast::coerce::{make_comparable, make_seekable};
use crate::expression::{Call, Expr, Row};
use crate::values::compare;

fn truth(truth: Option<bool>) -> Value<'static> {
    truth.map_or(Value::Null, Value::Boolean)
}

fn predicate(
    operands: Vec<Expr>,
    context: &Context,
    holds: impl Fn(Row<'_>) -> Option<bool> + 'static,
) -> Result<Expr> {
    Call::new(operands, context).seeing_nulls(DataType::Boolean, (), move |row, ()| Ok(truth(holds(row))))
}

pub fn binary(left: Expr, test: fn(Ordering) -> bool, right: Expr, context: &Context) -> Result<Expr> {
    let (operands, _) = make_comparable(vec![left, right], context)?;
    predicate(operands, context, move |row| compare(&row.get(0), &row.get(1)).map(test))
}

/// `<=>`, for which NULL equals NULL.
pub fn same(left: Expr, right: Expr, context: &Context) -> Result<Expr> {
    predicate(make_comparable(vec![left, right], context)?.0, context, |row| match (row.get(0), row.get(1)) {
        (Value::Null, Value::Null) => Some(true),
        (left, right) => Some(compare(&left, &right) == Some(Ordering::Equal)),
    })
}

pub fn is_null(value: Expr, context: &Context) -> Result<Expr> {
    predicate(vec![value], context, |row| Some(matches!(row.get(0), Value::Null)))
}

pub fn between(value: Expr, low: Expr, high: Expr, context: &Context) -> Result<Expr> {
    predicate(make_comparable(vec![value, low, high], context)?.0, context, |row| {
        let value = row.get(0);
        let beyond = [(1, Ordering::Less), (2, Ordering::Greater)]
            .map(|(bound, side)| compare(&value, &row.get(bound)).map(|order| order == side));
        any(beyond).map(|is_outside| !is_outside)
    })
}

/// `operands` are the value, then the list. The list's constants are sorted once, since it may be long.
pub fn is_in(operands: Vec<Expr>, context: &Context) -> Result<Expr> {
    let mut operands = make_seekable(operands, context)?;
    let is_sorted = |item: &mut Expr| !matches!(item.as_constant(), None | Some(Value::Null));
    let constants = operands.extract_if(1.., is_sorted).map(Expr::into_constant);
    let mut constants = constants.collect::<Result<Vec<Column>>>()?;
    let order = |item: &Column, value: &Value<'_>| compare(&item.get(0), value).unwrap_or(Ordering::Less);
    constants.sort_by(|a, b| order(a, &b.get(0)));
    predicate(operands, context, move |row| {
        let value = Some(row.get(0)).filter(|value| !matches!(value, Value::Null))?;
        if constants.binary_search_by(|item| order(item, &value)).is_ok() {
            return Some(true);
        }
        any(row.values().skip(1).map(|item| compare(&value, &item).map(Ordering::is_eq)))
    })
}

/// OR, where None is NULL.
fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => so_far = None,
        }
    }
    so_far
}
