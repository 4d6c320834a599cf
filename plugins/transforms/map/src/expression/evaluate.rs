//! Works out an expression for some rows of a batch.

use std::cmp::Ordering;

use rowferry_sdk::{Column, DataType, Error, Reject, Result, Value};

use super::{Expr, Node, Output, Vector};
use crate::values::compare;

pub struct Evaluation<'a> {
    input: &'a [Column],
    /// In the order in which they were found, and perhaps several for a row.
    pub rejects: Vec<Reject>,
}

impl Expr {
    /// The value of an expression that reads no column.
    pub(super) fn fold(self) -> Result<Self> {
        let mut evaluation = Evaluation::new(&[]);
        let column = evaluation.of(&self, &[0])?.into_column(1)?;
        match evaluation.rejects.pop() {
            // Without the value, which may be a secret from a variable.
            Some(Reject { reason, .. }) => Err(Error::new(reason)),
            None => Ok(Self::holding(column)),
        }
    }
}

impl<'a> Evaluation<'a> {
    pub fn new(input: &'a [Column]) -> Self {
        Self { input, rejects: Vec::new() }
    }

    /// One value for each of `rows`.
    pub fn of(&mut self, expr: &'a Expr, rows: &[u32]) -> Result<Vector<'a>> {
        let computed = match &expr.node {
            Node::Constant(column) => return Ok(Vector::Constant(column)),
            Node::Input(position) => return Ok(Vector::Rows(&self.input[*position], rows.to_vec())),
            Node::Null => Column::repeat(expr.data_type.clone(), &Value::Null, rows.len())?,
            Node::Call { arguments, kernel, is_lenient } => {
                let arguments = arguments.iter().map(|argument| self.of(argument, rows)).collect::<Result<Vec<_>>>()?;
                let mut output = Output::new(&expr.data_type, rows.len());
                kernel(&arguments, &mut output)?;
                for (index, fault) in output.faults.into_iter().filter(|_| !is_lenient) {
                    self.rejects.push(Reject::new(rows[index] as usize, fault.0).with_value(show(&arguments, index)));
                }
                output.column
            }
            Node::Logic { terms, decisive } => self.logic(terms, *decisive, rows)?,
            Node::Coalesce(choices) => self.coalesce(choices, rows)?.merge(&expr.data_type)?,
            Node::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise, rows)?.merge(&expr.data_type)?
            }
        };
        Ok(Vector::Computed(computed))
    }

    /// For the `rows` at these `places`.
    fn of_some(&mut self, expr: &'a Expr, rows: &[u32], places: &[usize]) -> Result<Vector<'a>> {
        self.of(expr, &Vec::from_iter(places.iter().map(|&place| rows[place])))
    }

    fn logic(&mut self, terms: &'a [Expr], decisive: bool, rows: &[u32]) -> Result<Column> {
        let mut truths = vec![Some(!decisive); rows.len()];
        let mut open = Vec::from_iter(0..rows.len());
        for term in terms {
            let values = self.of_some(term, rows, &open)?;
            for (index, &place) in open.iter().enumerate() {
                match values.get(index) {
                    Value::Boolean(truth) if truth == decisive => truths[place] = Some(decisive),
                    Value::Boolean(_) => {}
                    _ => truths[place] = None,
                }
            }
            open.retain(|&place| truths[place] != Some(decisive));
        }
        let values = truths.into_iter().map(|truth| truth.map_or(Value::Null, Value::Boolean));
        Ok(Column::from_values(DataType::Boolean, values)?)
    }

    fn coalesce(&mut self, choices: &'a [Expr], rows: &[u32]) -> Result<Picks<'a>> {
        let (mut picks, mut open) = (Picks::new(rows.len()), Vec::from_iter(0..rows.len()));
        for choice in choices {
            picks.add(self.of_some(choice, rows, &open)?, &open);
            open.retain(|&place| matches!(picks.get(place), Value::Null));
        }
        Ok(picks)
    }

    fn case(
        &mut self,
        operand: Option<&'a Expr>,
        branches: &'a [(Expr, Expr)],
        otherwise: &'a Expr,
        rows: &[u32],
    ) -> Result<Picks<'a>> {
        let operand = operand.map(|operand| self.of(operand, rows)).transpose()?;
        let (mut picks, mut open) = (Picks::new(rows.len()), Vec::from_iter(0..rows.len()));
        for (condition, result) in branches {
            let (tests, mut index) = (self.of_some(condition, rows, &open)?, 0);
            let is_taken = |place: &mut usize| {
                let wanted = operand.as_ref().map_or(Value::Boolean(true), |operand| operand.get(*place));
                index += 1;
                compare(&wanted, &tests.get(index - 1)) == Some(Ordering::Equal)
            };
            let taken = Vec::from_iter(open.extract_if(.., is_taken));
            picks.add(self.of_some(result, rows, &taken)?, &taken);
        }
        picks.add(self.of_some(otherwise, rows, &open)?, &open);
        Ok(picks)
    }
}

/// The arguments that tell this row from others.
fn show(arguments: &[Vector<'_>], index: usize) -> String {
    let shown = arguments.iter().filter(|argument| !matches!(argument, Vector::Constant(_)));
    Vec::from_iter(shown.map(|argument| argument.get(index).abridged())).join(", ")
}

/// For each place in a result, the vector that has its value and the index there.
struct Picks<'a> {
    vectors: Vec<Vector<'a>>,
    sources: Vec<(usize, usize)>,
}

impl<'a> Picks<'a> {
    fn new(rows: usize) -> Self {
        Self { vectors: Vec::new(), sources: vec![(0, 0); rows] }
    }

    fn add(&mut self, values: Vector<'a>, places: &[usize]) {
        for (index, &place) in places.iter().enumerate() {
            self.sources[place] = (self.vectors.len(), index);
        }
        self.vectors.push(values);
    }

    fn get(&self, place: usize) -> Value<'_> {
        let (vector, index) = self.sources[place];
        self.vectors[vector].get(index)
    }

    fn merge(&self, data_type: &DataType) -> Result<Column> {
        Ok(Column::from_values(data_type.clone(), (0..self.sources.len()).map(|place| self.get(place)))?)
    }
}
