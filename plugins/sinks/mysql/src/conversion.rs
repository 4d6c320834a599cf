//! Rebuilds a column value by value, and keeps account of the values that do not fit.

use std::collections::BTreeMap;

use rowferry_casts::Fit;
use rowferry_sdk::{Batch, Column, DataType, Error, Field, Fitted, Reject, Result, Value};

use crate::fit_error::FitError;

/// What a table's column allows, whatever its type.
pub struct ColumnRules {
    pub output: Field,
    /// For messages, and so cut short: an ENUM can list thousands of members.
    pub type_name: String,
    pub nullable: bool,
    pub may_round: bool,
    /// Whether text becomes whole numbers by no rule that says what its point means.
    pub rejects_ambiguous_points: bool,
}

impl ColumnRules {
    pub fn reject(&self, input: &Column, row: usize, error: FitError, report: &mut BatchReport) {
        report.rejects.entry(row).or_insert_with(|| {
            Reject::new(row, error.reason(&self.type_name))
                .in_column(&self.output.name)
                .with_value(input.get(row).abridged())
        });
    }
}

/// A column that has to be rebuilt value by value.
pub struct Conversion<'a> {
    pub rules: &'a ColumnRules,
    pub input: &'a Column,
    pub output: &'a DataType,
    pub report: &'a mut BatchReport,
}

impl Conversion<'_> {
    /// Calls `fit` with each row that is not null, its value, and an empty string to write in.
    pub fn run(
        self,
        fit: impl for<'v> Fn(usize, Value<'v>, &'v mut String) -> Result<Fit<Value<'v>>, FitError>,
    ) -> Result<Column> {
        let Self { rules, input, output, report } = self;
        let mut output = Column::empty(output.clone());
        let mut scratch = String::new();
        for (row, value) in input.iter().enumerate() {
            scratch.clear();
            let fitted = match value {
                Value::Null => Ok(Fit::exact(Value::Null)),
                Value::Text(text) if rules.rejects_ambiguous_points && may_be_thousands(text) => {
                    Err(FitError::AmbiguousPoint)
                }
                value => fit(row, value, &mut scratch),
            };
            output.push(match fitted {
                Ok(Fit { value, is_rounded: false }) => value,
                Ok(Fit { value, .. }) if rules.may_round => {
                    report.rounded_rows.push(row);
                    value
                }
                Err(error @ FitError::Fatal(_)) if !report.rejects.contains_key(&row) => {
                    let (name, reason) = (&rules.output.name, error.reason(&rules.type_name));
                    return Err(Error::new(format!("column {name}: {reason}. As in DataX, this fails the whole job")));
                }
                refused => {
                    rules.reject(input, row, refused.err().unwrap_or(FitError::NeedsRounding), report);
                    Value::Null
                }
            })?;
        }
        Ok(output)
    }
}

/// As `1.000` is in much of the world.
fn may_be_thousands(text: &str) -> bool {
    let Some((before, after)) = text.trim_ascii().trim_start_matches(['+', '-']).split_once('.') else { return false };
    let is_grouped = (1..=3).contains(&before.len()) && after.len() == 3 && !before.starts_with('0');
    is_grouped && before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit())
}

/// What fitting the columns of one batch has found.
#[derive(Default)]
pub struct BatchReport {
    /// For each row, that of its first column at fault.
    rejects: BTreeMap<usize, Reject>,
    /// The row of each rounded value.
    rounded_rows: Vec<usize>,
}

impl BatchReport {
    /// Takes the rejected rows out of the batch, and their rounded values out of the count.
    pub fn apply_to(self, mut batch: Batch) -> Result<Fitted> {
        let is_kept = |row: usize| !self.rejects.contains_key(&row);
        if !self.rejects.is_empty() {
            let kept = (0..u32::try_from(batch.rows())?).filter(|&row| is_kept(row as usize));
            batch = batch.take(&kept.collect::<Vec<_>>())?;
        }
        let mut fitted = Fitted::from(batch);
        fitted.rounded = self.rounded_rows.iter().filter(|&&row| is_kept(row)).count() as u64;
        fitted.rejects = self.rejects.into_values().collect();
        Ok(fitted)
    }
}
