//! Makes an expression of a function's arguments and its code.

use std::borrow::Cow;

use rowferry_sdk::{Column, Context, DataType, Error, Result, Value};

use super::{Expr, Node, Row, Vector};

/// Why a row has no value, and what to do about it. It never holds the value, which may be sensitive.
pub struct Fault(pub Cow<'static, str>);

impl From<&'static str> for Fault {
    fn from(reason: &'static str) -> Self {
        Self(reason.into())
    }
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self(reason.into())
    }
}

pub type Outcome<T> = Result<T, Fault>;

/// The column that a call is filling.
pub struct Output {
    pub rows: usize,
    pub(super) column: Column,
    pub(super) faults: Vec<(usize, Fault)>,
}

impl Output {
    pub(super) fn new(data_type: &DataType, rows: usize) -> Self {
        Self { rows, column: Column::empty(data_type.clone()), faults: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, outcome: Outcome<Value<'_>>) -> Result<()> {
        match outcome.map(|value| self.column.push(value)) {
            Ok(Ok(())) => Ok(()),
            failure => self.fail(failure.err()),
        }
    }

    /// With no fault, the value did not fit.
    #[cold]
    fn fail(&mut self, fault: Option<Fault>) -> Result<()> {
        let out_of_range = || format!("the result is out of range for {}", self.column.data_type()).into();
        self.faults.push((self.column.len(), fault.unwrap_or_else(out_of_range)));
        Ok(self.column.push(Value::Null)?)
    }
}

pub struct Call<'a> {
    pub arguments: Vec<Expr>,
    pub context: &'a Context,
    pub is_lenient: bool,
}

impl<'a> Call<'a> {
    pub fn new(arguments: impl Into<Vec<Expr>>, context: &'a Context) -> Self {
        Self { arguments: arguments.into(), context, is_lenient: false }
    }

    pub fn type_of(&self, argument: usize) -> &DataType {
        &self.arguments[argument].data_type
    }

    /// An argument that is prepared once, such as a pattern. None if it was left out.
    pub fn fixed(&self, argument: usize, noun: &str) -> Result<Option<Value<'_>>> {
        match self.arguments.get(argument).map(Expr::as_constant) {
            Some(None | Some(Value::Null)) => Err(Error::new(format!("{noun} must be a constant, and not NULL"))),
            given => Ok(given.flatten()),
        }
    }

    pub fn fixed_text(&self, argument: usize, noun: &str) -> Result<String> {
        Ok(self.fixed(argument, noun)?.map(|text| text.to_string()).unwrap_or_default())
    }

    /// A function that gives NULL if any argument is NULL.
    pub fn strict(
        self,
        data_type: DataType,
        compute: impl for<'r> Fn(Row<'r>) -> Outcome<Value<'r>> + 'static,
    ) -> Result<Expr> {
        self.strict_with(data_type, (), move |row, ()| compute(row))
    }

    /// A strict function that writes text.
    pub fn text(self, write: impl Fn(Row<'_>, &mut String) -> Outcome<()> + 'static) -> Result<Expr> {
        self.strict_with(DataType::Text, String::new(), move |row, text| {
            text.clear();
            write(row, text).map(|()| Value::Text(text))
        })
    }

    /// A strict function whose result may borrow from a buffer.
    pub fn strict_with<Buffer: Clone + 'static>(
        self,
        data_type: DataType,
        buffer: Buffer,
        compute: impl for<'r> Fn(Row<'r>, &'r mut Buffer) -> Outcome<Value<'r>> + 'static,
    ) -> Result<Expr> {
        self.by_columns(data_type, move |arguments, output| {
            let (mut buffer, nullable) =
                (buffer.clone(), Vec::from_iter(arguments.iter().filter(|argument| argument.may_be_null())));
            (0..output.rows).try_for_each(|index| {
                let has_null = nullable.iter().any(|argument| argument.is_null(index));
                output.push(if has_null { Ok(Value::Null) } else { compute(Row { arguments, index }, &mut buffer) })
            })
        })
    }

    pub fn seeing_nulls<Buffer: Clone + 'static>(
        self,
        data_type: DataType,
        buffer: Buffer,
        compute: impl for<'r> Fn(Row<'r>, &'r mut Buffer) -> Outcome<Value<'r>> + 'static,
    ) -> Result<Expr> {
        self.by_columns(data_type, move |arguments, output| {
            let mut buffer = buffer.clone();
            (0..output.rows).try_for_each(|index| output.push(compute(Row { arguments, index }, &mut buffer)))
        })
    }

    /// A call on constants is worked out at once, so that a mistake in one refuses the job.
    pub fn by_columns(
        self,
        data_type: DataType,
        kernel: impl Fn(&[Vector<'_>], &mut Output) -> Result<()> + 'static,
    ) -> Result<Expr> {
        let Self { arguments, is_lenient, .. } = self;
        let is_constant = arguments.iter().all(|argument| argument.as_constant().is_some());
        let call = Expr { data_type, node: Node::Call { arguments, kernel: Box::new(kernel), is_lenient } };
        if is_constant { call.fold() } else { Ok(call) }
    }
}
