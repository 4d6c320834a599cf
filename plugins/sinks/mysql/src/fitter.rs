//! Takes one input column to one table column, and keeps account of the values that do not fit.

use std::collections::BTreeMap;
use std::rc::Rc;

use rowferry_sdk::{Batch, Column, Context, DataType, Error, Field, Fitted, Reject, Result, TargetColumn, Value};

use crate::datax::{Cast, Datax};
use crate::misfit::Misfit;
use crate::settings::Settings;
use crate::sql_type;
use crate::target::{Fit, Target};

pub struct Fitter {
    cast: Option<Cast>,
    target: Box<dyn Target>,
    output: Field,
    /// For messages, and so cut short: an ENUM can list thousands of members.
    type_name: String,
    nullable: bool,
    may_round: bool,
    /// Whether text becomes whole numbers by no rule that says what its point means.
    doubts_points: bool,
}

impl Fitter {
    pub fn new(
        input: &Field,
        column: &TargetColumn,
        settings: &Settings,
        datax: Option<&Rc<Datax>>,
        context: &Context,
    ) -> Result<Self> {
        let TargetColumn { name, nullable, .. } = column;
        let type_name = Value::Text(&column.sql_type).abridged();
        let target = sql_type::target(column, &context.time_zone).ok_or_else(|| {
            Error::new(format!(
                "column {name} is of type {type_name}, which cannot be written; leave it out, or change its type"
            ))
        })?;
        let pair = format!("{} ({}) cannot go into column {name} ({type_name})", input.name, input.data_type);
        let cast = datax.map(|datax| Cast::new(datax, &input.data_type, target.family()));
        let cast = cast.transpose().map_err(|cause| cause.within(&pair))?;
        let target = cast.as_ref().and_then(Cast::target).unwrap_or(target);
        let data_type = (target.output(cast.as_ref().map_or(&input.data_type, Cast::output)))
            .ok_or_else(|| Error::new(format!("{pair}; check which columns meet, or change its type")))?;
        let doubts_points = datax.is_none() && data_type.integer_range().is_some();
        let (output, may_round) = (Field::new(name, data_type), settings.round || datax.is_some());
        Ok(Self { cast, target, output, type_name, nullable: *nullable, may_round, doubts_points })
    }

    pub fn output(&self) -> &Field {
        &self.output
    }

    /// Gives a column of the same length. The slots of rejected rows have no meaning.
    pub fn fit(&self, input: Column, findings: &mut Findings) -> Result<Column> {
        let input = match self.cast.as_ref().filter(|cast| !cast.keeps(&input)) {
            Some(cast) => cast.convert(Conversion { fitter: self, input: &input, output: cast.output(), findings })?,
            None => input,
        };
        if !self.nullable && input.validity().is_some() {
            for row in (0..input.len()).filter(|&row| input.is_null(row)) {
                self.reject(&input, row, Misfit::Null, findings);
            }
        }
        if *input.data_type() == self.output.data_type && self.target.holds(&input) {
            return Ok(input);
        }
        self.target.convert(Conversion { fitter: self, input: &input, output: &self.output.data_type, findings })
    }

    fn reject(&self, input: &Column, row: usize, misfit: Misfit, findings: &mut Findings) {
        findings.rejects.entry(row).or_insert_with(|| {
            Reject::new(row, misfit.reason(&self.type_name))
                .in_column(&self.output.name)
                .with_value(input.get(row).abridged())
        });
    }
}

/// A column that has to be rebuilt value by value.
pub struct Conversion<'a> {
    fitter: &'a Fitter,
    input: &'a Column,
    output: &'a DataType,
    findings: &'a mut Findings,
}

impl<'a> Conversion<'a> {
    pub fn input(&self) -> &'a Column {
        self.input
    }

    /// Calls `fit` with each row that is not null, its value, and an empty string to write in.
    pub fn run(
        self,
        fit: impl for<'v> Fn(usize, Value<'v>, &'v mut String) -> Result<Fit<Value<'v>>, Misfit>,
    ) -> Result<Column> {
        let Self { fitter, input, output, findings } = self;
        let mut output = Column::empty(output.clone());
        let mut scratch = String::new();
        for (row, value) in input.iter().enumerate() {
            scratch.clear();
            let fitted = match value {
                Value::Null => Ok(Fit::exact(Value::Null)),
                Value::Text(text) if fitter.doubts_points && may_be_thousands(text) => Err(Misfit::AmbiguousPoint),
                value => fit(row, value, &mut scratch),
            };
            output.push(match fitted {
                Ok(Fit { value, is_rounded: false }) => value,
                Ok(Fit { value, .. }) if fitter.may_round => {
                    findings.rounded_rows.push(row);
                    value
                }
                Err(misfit @ Misfit::Fatal(_)) if !findings.rejects.contains_key(&row) => {
                    let (name, reason) = (&fitter.output.name, misfit.reason(&fitter.type_name));
                    return Err(Error::new(format!("column {name}: {reason}. As in DataX, this fails the whole job")));
                }
                refused => {
                    fitter.reject(input, row, refused.err().unwrap_or(Misfit::NeedsRounding), findings);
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
pub struct Findings {
    /// For each row, that of its first column at fault.
    rejects: BTreeMap<usize, Reject>,
    /// The row of each rounded value.
    rounded_rows: Vec<usize>,
}

impl Findings {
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
