//! The functions that expressions can call. `docs/reference/expressions.md` lists them.

pub mod conditions;
mod hashes;
mod java_regex;
mod json;
mod masks;
pub mod nested;
mod numbers;
pub mod patterns;
mod text;
pub mod times;
mod zones;

use rowferry_sdk::{Context, DataType as T, Error, Result, Value};

use crate::cast;
use crate::cast::coerce::coerce;
use crate::cast::spelling::Spellings;
use crate::expression::{Call, Expr};
use crate::names::unknown;
use crate::values::{is_dated, is_exact, is_number};

/// What a function takes. An argument is converted where only one result could be meant.
#[derive(Debug, Clone, Copy)]
pub enum Parameter {
    Any,
    Boolean,
    Integer,
    /// Of any type, which it keeps.
    Number,
    Double,
    Text,
    /// Binary or text.
    Bytes,
    Date,
    Timestamp,
    /// A timestamp in any spelling, for the functions that Hive lacks.
    AnyTimestamp,
    Instant,
    Json,
    Optional(&'static Parameter),
    /// None or more.
    Many(&'static Parameter),
}

pub struct Function {
    /// Its name and other spellings.
    pub names: &'static [&'static str],
    pub parameters: &'static [Parameter],
    build: fn(Call<'_>) -> Result<Expr>,
}

const fn function(
    names: &'static [&'static str],
    parameters: &'static [Parameter],
    build: fn(Call<'_>) -> Result<Expr>,
) -> Function {
    Function { names, parameters, build }
}

pub fn all() -> impl Iterator<Item = &'static Function> + Clone {
    [conditions::ALL, numbers::ALL, text::ALL, patterns::ALL, times::ALL, zones::ALL, json::ALL, nested::ALL]
        .into_iter()
        .chain([hashes::ALL, masks::ALL])
        .flatten()
}

pub fn call(name: &str, arguments: Vec<Expr>, context: &Context) -> Result<Expr> {
    let name = name.to_lowercase();
    let Some(function) = all().find(|function| function.names.contains(&&*name)) else {
        return Err(unknown("function", &name, all().flat_map(|function| function.names).copied()));
    };
    let built =
        function.convert(arguments, context).and_then(|arguments| (function.build)(Call::new(arguments, context)));
    built.map_err(|error| error.within(format_args!("{name}({})", function.signature())))
}

impl Function {
    fn signature(&self) -> String {
        Vec::from_iter(self.parameters.iter().map(|parameter| parameter.name())).join(", ")
    }

    fn convert(&self, arguments: Vec<Expr>, context: &Context) -> Result<Vec<Expr>> {
        let is_required = |parameter: &&Parameter| !matches!(parameter, Parameter::Optional(_) | Parameter::Many(_));
        let repeated = self.parameters.last().filter(|last| matches!(last, Parameter::Many(_)));
        let count = arguments.len();
        if count < self.parameters.iter().filter(is_required).count() {
            return Err(Error::new("an argument is missing"));
        } else if count > self.parameters.len() && repeated.is_none() {
            return Err(Error::new("it has too many arguments"));
        }
        let parameters = self.parameters.iter().chain(repeated.into_iter().cycle());
        parameters.zip(arguments).map(|(parameter, argument)| parameter.convert(argument, context)).collect()
    }
}

impl Parameter {
    fn name(self) -> String {
        match self {
            Self::Optional(parameter) => format!("[{}]", parameter.name()),
            Self::Many(parameter) => format!("{}…", parameter.name()),
            Self::AnyTimestamp => Self::Timestamp.name(),
            plain => format!("{plain:?}").to_lowercase(),
        }
    }

    pub fn convert(self, argument: Expr, context: &Context) -> Result<Expr> {
        let given = &argument.data_type;
        let is_a_time = is_dated(given) || given.is_text();
        let (is_taken, data_type) = match self {
            Self::Optional(parameter) | Self::Many(parameter) => return parameter.convert(argument, context),
            Self::Any => return Ok(argument),
            Self::Number if is_number(given) => return Ok(argument),
            Self::Bytes if *given == T::Binary => return Ok(argument),
            Self::Number => (false, T::Int64),
            Self::Boolean => (*given == T::Boolean, T::Boolean),
            Self::Integer => (is_exact(given) && !matches!(given, T::Decimal { scale: 1.., .. }), T::Int64),
            Self::Double => (is_number(given), T::Float64),
            // Hive and MySQL spell floats and booleans in ways of their own, so those need a CAST.
            Self::Text | Self::Bytes => (is_a_time || is_exact(given) || matches!(given, T::Time | T::Json), T::Text),
            Self::Date => (is_a_time, T::Date),
            Self::Timestamp | Self::AnyTimestamp => (is_a_time, T::Timestamp),
            Self::Instant => (is_a_time, T::Instant),
            Self::Json => (given.is_text() || given.is_nested() || *given == T::Json, T::Json),
        };
        if is_taken && matches!(self, Self::Date) {
            cast::read(argument, &data_type, Spellings::Day, context)
        } else if is_taken && matches!(self, Self::Instant | Self::AnyTimestamp) {
            cast::read(argument, &data_type, Spellings::All, context)
        } else if is_taken || argument.is_bare_null() {
            coerce(argument, &data_type, context)
        } else {
            let has_fraction = matches!(self, Self::Integer) && is_number(given);
            let advice = if has_fraction { "use round() or floor(), or DIV in place of /" } else { "use CAST" };
            Err(Error::new(format!("{} is wanted, not {given}; {advice}", self.name())))
        }
    }
}

fn count(count: usize) -> Value<'static> {
    Value::Int(count as i64)
}
