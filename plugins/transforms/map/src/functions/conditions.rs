//! Functions that choose among their arguments.

use std::cmp::Ordering;

use rowferry_sdk::{Context, DataType, Error, Result, Value};

use super::Parameter::*;
use super::{Function, function};
use crate::cast::coerce::{make_comparable, make_seekable, unify};
use crate::expression::{Call, Expr, Row};
use crate::operators::comparison::is_null;
use crate::values::{compare, is_exact, is_float};

pub const ALL: &[Function] = &[
    function(&["coalesce", "nvl", "ifnull"], &[Any, Many(&Any)], |call| {
        of_one_type(call.arguments, call.context, |choices, data_type| Ok(Expr::coalesce(choices, data_type)))
    }),
    function(&["if"], &[Boolean, Any, Any], |mut call| {
        let results = call.arguments.split_off(1);
        case(None, call.arguments, results, call.context)
    }),
    function(&["isnull"], &[Any], |mut call| is_null(call.arguments.remove(0), call.context)),
    function(&["nullif"], &[Any, Any], |call| {
        if is_exact(call.type_of(0)) && is_float(call.type_of(1)) {
            return Err(Error::new("comparing with a float would round the value; CAST them to one type"));
        }
        pick(call, |row| match compare(&row.get(0), &row.get(1)) {
            Some(Ordering::Equal) => Value::Null,
            _ => row.get(0),
        })
    }),
    function(&["greatest"], &[Any, Many(&Any)], |call| extreme(call, Ordering::Greater)),
    function(&["least"], &[Any, Many(&Any)], |call| extreme(call, Ordering::Less)),
];

/// `results` has one for each test, and then that of ELSE.
pub fn case(operand: Option<Expr>, tests: Vec<Expr>, results: Vec<Expr>, context: &Context) -> Result<Expr> {
    let (operand, tests) = match operand {
        Some(operand) => {
            let mut tests = make_seekable([operand].into_iter().chain(tests).collect(), context)?;
            (Some(tests.remove(0)), tests)
        }
        None => (None, tests.into_iter().map(|test| Boolean.convert(test, context)).collect::<Result<_>>()?),
    };
    of_one_type(results, context, |mut results, data_type| {
        let otherwise = results.remove(tests.len());
        Ok(Expr::case(operand, tests.into_iter().zip(results).collect(), otherwise, data_type))
    })
}

/// A choice among bare NULLs is one too, and still fits any type.
fn of_one_type(
    choices: Vec<Expr>,
    context: &Context,
    build: impl FnOnce(Vec<Expr>, DataType) -> Result<Expr>,
) -> Result<Expr> {
    if choices.iter().all(Expr::is_bare_null) {
        return Ok(Expr::null());
    }
    unify(choices, context).and_then(|(choices, data_type)| build(choices, data_type))
}

fn pick(call: Call<'_>, pick: impl for<'r> Fn(Row<'r>) -> Value<'r> + 'static) -> Result<Expr> {
    if call.arguments.iter().all(Expr::is_bare_null) {
        return Ok(Expr::null());
    }
    let is_text_column = |choice: &Expr| choice.data_type.is_text() && choice.as_constant().is_none();
    let has_text_column = call.arguments.iter().any(is_text_column);
    let (choices, data_type) = make_comparable(call.arguments, call.context)?;
    if has_text_column && !data_type.is_text() {
        return Err(Error::new(format!("string and {data_type} do not go together; CAST them to one type")));
    }
    Call::new(choices, call.context).seeing_nulls(data_type, (), move |row, ()| Ok(pick(row)))
}

fn extreme(call: Call<'_>, side: Ordering) -> Result<Expr> {
    pick(call, move |row| {
        let better = |best, next| compare(&next, &best).map(|order| if order == side { next } else { best });
        row.values().try_fold(row.get(0), better).unwrap_or(Value::Null)
    })
}
