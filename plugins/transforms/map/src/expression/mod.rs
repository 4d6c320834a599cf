//! Expressions whose types have been checked, and their evaluation a column at a time.
//!
//! An [`Expr`] is evaluated for a list of rows. CASE, COALESCE, AND and OR hand each of their parts
//! only the rows that reach it, so a guarded division never sees its zero. A row that has no value
//! gets a [`Fault`], goes on as NULL, and is rejected in the end.

mod call;
mod evaluate;
mod vector;

use rowferry_sdk::{Column, DataType, Result, Value};

pub use call::{Call, Fault, Outcome, Output};
pub use evaluate::Evaluation;
pub use vector::{Row, Vector};

type Kernel = Box<dyn Fn(&[Vector<'_>], &mut Output) -> Result<()>>;

pub struct Expr {
    pub data_type: DataType,
    node: Node,
}

enum Node {
    /// A bare NULL, which takes whatever type its place asks for.
    Null,
    /// A column of one row.
    Constant(Column),
    Input(usize),
    Call {
        arguments: Vec<Expr>,
        kernel: Kernel,
        /// Its own faults are NULLs, as in TRY_CAST.
        is_lenient: bool,
    },
    /// AND if `decisive` is false, and OR if it is true.
    Logic {
        terms: Vec<Expr>,
        decisive: bool,
    },
    Coalesce(Vec<Expr>),
    /// With an operand, a branch is taken if its first part equals that, and else if it is true.
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
}

impl Expr {
    /// Left to itself it is text, the one type that goes into a column of any other.
    pub fn null() -> Self {
        Self { data_type: DataType::Text, node: Node::Null }
    }

    pub fn constant(data_type: DataType, value: Value<'_>) -> Result<Self> {
        Ok(Self::holding(Column::from_values(data_type, [value])?))
    }

    /// `column` has one row.
    pub fn holding(column: Column) -> Self {
        Self { data_type: column.data_type().clone(), node: Node::Constant(column) }
    }

    pub fn input(position: usize, data_type: DataType) -> Self {
        Self { data_type, node: Node::Input(position) }
    }

    pub fn all(terms: Vec<Self>) -> Self {
        Self { data_type: DataType::Boolean, node: Node::Logic { terms, decisive: false } }
    }

    pub fn any(terms: Vec<Self>) -> Self {
        Self { data_type: DataType::Boolean, node: Node::Logic { terms, decisive: true } }
    }

    pub fn coalesce(choices: Vec<Self>, data_type: DataType) -> Self {
        Self { data_type, node: Node::Coalesce(choices) }
    }

    pub fn case(operand: Option<Self>, branches: Vec<(Self, Self)>, otherwise: Self, data_type: DataType) -> Self {
        Self { data_type, node: Node::Case { operand: operand.map(Box::new), branches, otherwise: otherwise.into() } }
    }

    pub fn is_bare_null(&self) -> bool {
        matches!(self.node, Node::Null)
    }

    /// The one row of an expression that reads no column.
    pub fn into_constant(self) -> Result<Column> {
        Evaluation::new(&[]).of(&self, &[0])?.into_column(1)
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        match &self.node {
            Node::Null => Some(Value::Null),
            Node::Constant(column) => Some(column.get(0)),
            _ => None,
        }
    }
}
