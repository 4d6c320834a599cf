//! Gives each part of a parsed expression its meaning and its type.

use std::cmp::Ordering;

use rowferry_sdk::{Context, DataType, Error, Result, Value};
use sqlparser::ast::{self, BinaryOperator as Binary, Expr as Sql, UnaryOperator as Unary};
use sqlparser::tokenizer::Location;

use super::{MAX_DEPTH, at, literal, too_deep};
use crate::cast::{cast, try_cast};
use crate::expression::{Call, Expr};
use crate::functions::times::{self, Unit};
use crate::functions::{self, Parameter, conditions, nested, patterns};
use crate::operators::arithmetic::{self, Operator};
use crate::operators::comparison;

pub struct Binder<'a> {
    pub column: &'a mut dyn FnMut(&str) -> Result<Expr>,
    pub context: &'a Context,
    pub depth: usize,
    /// Whether the error on its way out has been given a position.
    pub has_pointed: bool,
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(format!("{what} cannot be used in `map`; docs/reference/expressions.md lists what can"))
}

impl Binder<'_> {
    pub fn bind(&mut self, sql: &Sql) -> Result<Expr> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let bound = self.bind_value(sql);
        self.depth -= 1;
        bound.map_err(|error| match start(sql).filter(|_| !self.has_pointed) {
            Some(place) => {
                self.has_pointed = true;
                at(error, place)
            }
            None => error,
        })
    }

    fn all<'s>(&mut self, parts: impl IntoIterator<Item = &'s Sql>) -> Result<Vec<Expr>> {
        parts.into_iter().map(|part| self.bind(part)).collect()
    }

    fn all_as<'s>(&mut self, parameter: Parameter, parts: impl IntoIterator<Item = &'s Sql>) -> Result<Vec<Expr>> {
        self.all(parts)?.into_iter().map(|part| parameter.convert(part, self.context)).collect()
    }

    fn call<'s>(&mut self, name: &str, arguments: impl IntoIterator<Item = &'s Sql>) -> Result<Expr> {
        functions::call(name, self.all(arguments)?, self.context)
    }

    fn bind_value(&mut self, sql: &Sql) -> Result<Expr> {
        let context = self.context;
        match sql {
            Sql::Nested(inner) => self.bind(inner),
            Sql::Value(value) => literal::value(&value.value),
            Sql::TypedString(typed) => literal::typed(&typed.data_type, &typed.value.value),
            Sql::Identifier(name) => (self.column)(&name.value),
            Sql::CompoundIdentifier(names) if names.len() <= MAX_DEPTH => {
                let root = (self.column)(&names[0].value)?;
                names[1..].iter().try_fold(root, |whole, name| nested::member(whole, &name.value, context))
            }
            Sql::CompoundFieldAccess { root, access_chain } => {
                let root = self.bind(root)?;
                access_chain.iter().try_fold(root, |whole, access| self.access(whole, access))
            }
            Sql::UnaryOp { op, expr } => self.unary(op, expr),
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),
            Sql::Cast { kind, expr, data_type, format: None } => {
                let is_lenient = matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
                (if is_lenient { try_cast } else { cast })(self.bind(expr)?, &literal::type_named(data_type)?, context)
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                let operand = operand.as_ref().map(|operand| self.bind(operand)).transpose()?;
                let tests = self.all(conditions.iter().map(|branch| &branch.condition))?;
                let mut results =
                    self.all(conditions.iter().map(|branch| &branch.result).chain(else_result.as_deref()))?;
                results.resize_with(tests.len() + 1, Expr::null);
                conditions::case(operand, tests, results, context)
            }
            Sql::Function(function) => self.function(function),
            _ => self.bind_special_call(sql),
        }
    }

    /// The functions that have a syntax of their own.
    fn bind_special_call(&mut self, sql: &Sql) -> Result<Expr> {
        const NO_UNIT: ast::CeilFloorKind = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        match sql {
            Sql::Ceil { expr, field } if *field == NO_UNIT => self.call("ceil", [&**expr]),
            Sql::Floor { expr, field } if *field == NO_UNIT => self.call("floor", [&**expr]),
            Sql::Position { expr, r#in } => self.call("locate", [&**expr, r#in]),
            Sql::Substring { expr, substring_from: Some(start), substring_for, .. } => {
                self.call("substr", [&**expr, start].into_iter().chain(substring_for.as_deref()))
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.call(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                )
            }
            Sql::Extract { field, expr, .. } => match field.to_string().to_lowercase().as_str() {
                "week" => self.call("weekofyear", [&**expr]),
                name @ ("year" | "quarter" | "month" | "day" | "dayofweek" | "hour" | "minute" | "second") => {
                    self.call(name, [&**expr])
                }
                _ => Err(unsupported("EXTRACT of this part")),
            },
            Sql::Interval(_) => Err(Error::new("an INTERVAL must follow a date or time and + or -")),
            _ => self.bind_predicate(sql),
        }
    }

    fn bind_predicate(&mut self, sql: &Sql) -> Result<Expr> {
        let context = self.context;
        let (holds, is_negated) = match sql {
            Sql::IsNull(value) | Sql::IsNotNull(value) if is_comparison(value) => {
                return Err(Error::new("Hive would test only the right side for NULL; put the comparison in brackets"));
            }
            Sql::IsNull(value) | Sql::IsNotNull(value) => {
                (comparison::is_null(self.bind(value)?, context)?, matches!(sql, Sql::IsNotNull(_)))
            }
            Sql::IsTrue(value) | Sql::IsNotTrue(value) | Sql::IsFalse(value) | Sql::IsNotFalse(value) => {
                let wanted = Value::Boolean(matches!(sql, Sql::IsTrue(_) | Sql::IsNotTrue(_)));
                let same = comparison::same(self.bind(value)?, Expr::constant(DataType::Boolean, wanted)?, context)?;
                (same, matches!(sql, Sql::IsNotTrue(_) | Sql::IsNotFalse(_)))
            }
            Sql::IsDistinctFrom(left, right) | Sql::IsNotDistinctFrom(left, right) => (
                comparison::same(self.bind(left)?, self.bind(right)?, context)?,
                matches!(sql, Sql::IsDistinctFrom(..)),
            ),
            Sql::Between { expr, negated, low, high } => {
                (comparison::between(self.bind(expr)?, self.bind(low)?, self.bind(high)?, context)?, *negated)
            }
            Sql::In { expr, target: ast::InTarget::List(items), negated, .. } => {
                (comparison::is_in(self.all([&**expr].into_iter().chain(items))?, context)?, *negated)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                let parts =
                    self.all_as(Parameter::Text, [&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
                (patterns::like(Call::new(parts, context), matches!(sql, Sql::ILike { .. }))?, *negated)
            }
            Sql::RLike { negated, expr, pattern, .. } => (self.call("regexp_like", [&**expr, pattern])?, *negated),
            Sql::In { .. } | Sql::Exists { .. } | Sql::Subquery(_) => return Err(unsupported("a subquery")),
            _ => return Err(unsupported("this kind of SQL")),
        };
        if is_negated { self.not(holds) } else { Ok(holds) }
    }

    fn not(&self, truth: Expr) -> Result<Expr> {
        let call = Call::new([Parameter::Boolean.convert(truth, self.context)?], self.context);
        call.strict(DataType::Boolean, |row| Ok(Value::Boolean(!row.truth(0))))
    }

    fn access(&mut self, whole: Expr, access: &ast::AccessExpr) -> Result<Expr> {
        match access {
            ast::AccessExpr::Dot(Sql::Identifier(name)) => nested::member(whole, &name.value, self.context),
            ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                nested::item(whole, self.bind(index)?, self.context)
            }
            _ => Err(unsupported("this way into a nested value")),
        }
    }

    fn unary(&mut self, operator: &Unary, operand: &Sql) -> Result<Expr> {
        match (operator, operand) {
            // The least bigint has no positive twin to negate.
            (Unary::Minus, Sql::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, is_long), .. })) => {
                literal::number(&format!("-{digits}"), *is_long)
            }
            (Unary::Not, _) => self.bind(operand).and_then(|truth| self.not(truth)),
            (Unary::Minus, _) => arithmetic::negate(self.bind(operand)?, self.context),
            (Unary::Plus, _) => arithmetic::as_number(self.bind(operand)?),
            _ => Err(unsupported("this operator")),
        }
    }

    fn binary(&mut self, left: &Sql, operator: &Binary, right: &Sql) -> Result<Expr> {
        let context = self.context;
        let mut compare = |test| comparison::binary(self.bind(left)?, test, self.bind(right)?, context);
        let arithmetic = match (operator, right) {
            (Binary::Eq, _) => return compare(Ordering::is_eq),
            (Binary::NotEq, _) => return compare(Ordering::is_ne),
            (Binary::Lt, _) => return compare(Ordering::is_lt),
            (Binary::LtEq, _) => return compare(Ordering::is_le),
            (Binary::Gt, _) => return compare(Ordering::is_gt),
            (Binary::GtEq, _) => return compare(Ordering::is_ge),
            (Binary::Spaceship, _) => return comparison::same(self.bind(left)?, self.bind(right)?, context),
            (Binary::And, _) => return self.all_as(Parameter::Boolean, chain(left, operator, right)).map(Expr::all),
            (Binary::Or, _) => return self.all_as(Parameter::Boolean, chain(left, operator, right)).map(Expr::any),
            (Binary::StringConcat, _) => return self.call("concat", chain(left, operator, right)),
            (Binary::Plus | Binary::Minus, Sql::Interval(interval)) => {
                let moved = self.shift(left, interval, *operator == Binary::Minus)?;
                // In Hive only months and years leave a date one.
                let is_timestamp = moved.data_type == DataType::Date && matches!(unit(interval)?, Unit::Seconds(_));
                return if is_timestamp { cast(moved, &DataType::Timestamp, context) } else { Ok(moved) };
            }
            (Binary::Plus, _) => Operator::Add,
            (Binary::Minus, _) => Operator::Subtract,
            (Binary::Multiply, _) => Operator::Multiply,
            (Binary::Divide, _) => Operator::Divide,
            (Binary::Modulo, _) => Operator::Remainder,
            (Binary::MyIntegerDivide, _) => Operator::WholeDivide,
            _ => return Err(unsupported("this operator")),
        };
        arithmetic::apply(arithmetic, self.all([left, right])?, context)
    }

    /// `time + INTERVAL 1 DAY`. An instant moves by the calendar of the job's zone, or by hours as they pass.
    fn shift(&mut self, time: &Sql, interval: &ast::Interval, is_backwards: bool) -> Result<Expr> {
        let (unit, time, context) = (unit(interval)?, self.bind(time)?, self.context);
        let time = match (&time.data_type, unit.is_of_calendar()) {
            (DataType::Date, true) | (DataType::Instant, _) => time,
            _ => Parameter::AnyTimestamp.convert(time, context)?,
        };
        let count = cast(self.bind(&interval.value)?, &DataType::Int64, context)?;
        times::shift(Call::new([time, count], context), if is_backwards { unit.backwards() } else { unit })
    }

    fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let name = function.name.to_string();
        let refusal = || unsupported("this form of a call");
        let is_plain = function.over.is_none() && function.filter.is_none() && function.within_group.is_empty();
        let arguments = match &function.args {
            ast::FunctionArguments::None if is_plain => &[][..],
            ast::FunctionArguments::List(list)
                if is_plain && list.clauses.is_empty() && list.duplicate_treatment.is_none() =>
            {
                &list.args
            }
            _ => return Err(refusal()),
        };
        let arguments = arguments.iter().map(|argument| match argument {
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument)) => Ok(argument),
            _ => Err(refusal()),
        });
        match (name.to_lowercase().as_str(), &arguments.collect::<Result<Vec<_>>>()?[..]) {
            (name @ ("date_add" | "date_sub"), [time, Sql::Interval(interval)]) => {
                self.shift(time, interval, name == "date_sub")
            }
            (name, arguments) => self.call(name, arguments.iter().copied()),
        }
    }
}

fn unit(interval: &ast::Interval) -> Result<Unit> {
    match (&interval.leading_field, &interval.last_field) {
        (Some(unit), None) => Unit::named(&unit.to_string()),
        _ => Err(Error::new("write an INTERVAL with one unit, as INTERVAL 1 DAY")),
    }
}

fn is_comparison(sql: &Sql) -> bool {
    use Binary::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Spaceship};
    matches!(sql, Sql::BinaryOp { op: Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship, .. })
}

/// Where its first name or value stands.
fn start(mut sql: &Sql) -> Option<Location> {
    loop {
        sql = match sql {
            Sql::Identifier(name) => return Some(name.span.start),
            Sql::CompoundIdentifier(names) => return Some(names.first()?.span.start),
            Sql::Value(value) | Sql::TypedString(ast::TypedString { value, .. }) => return Some(value.span.start),
            Sql::Function(function) => return Some(function.name.0.first()?.as_ident()?.span.start),
            Sql::Nested(first)
            | Sql::BinaryOp { left: first, .. }
            | Sql::CompoundFieldAccess { root: first, .. }
            | Sql::UnaryOp { expr: first, .. }
            | Sql::Cast { expr: first, .. }
            | Sql::Between { expr: first, .. }
            | Sql::In { expr: first, .. }
            | Sql::Like { expr: first, .. }
            | Sql::RLike { expr: first, .. }
            | Sql::Substring { expr: first, .. } => first,
            _ => return None,
        };
    }
}

/// The operands of `a AND b AND c`, which is long rather than deep.
fn chain<'s>(mut left: &'s Sql, operator: &Binary, right: &'s Sql) -> Vec<&'s Sql> {
    let mut operands = vec![right];
    while let Sql::BinaryOp { left: before, op, right } = left
        && op == operator
    {
        operands.push(right);
        left = before;
    }
    operands.push(left);
    operands.reverse();
    operands
}
